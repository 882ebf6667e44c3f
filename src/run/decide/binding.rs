//! An approval stands only while the files that its command names are as they were when it was requested.

use super::step::Deciding;
use crate::run::facts::{Approval, Bound, Call};
use crate::run::rules::dependence::named_by;
use crate::workflow::paths::is_whole_workspace;

/// Which of a command's files count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    AllNamed,
    /// An earlier attempt may itself have changed the others.
    Scripts,
}

/// The files of a call as they are now, and which of them have changed since `earlier` was requested.
pub fn bind(step: &Deciding<'_>, call: &Call, earlier: Option<&Approval>, binding: Binding) -> Option<Bound> {
    let mut named = matches!(call, Call::Command(_)).then(|| named_by(call, &step.state.header.workspace))?;
    named.read.retain(|name| !is_whole_workspace(name));
    let files = step.files.digests(&named.read);
    let counted = if binding == Binding::Scripts { named.scripts } else { named.read };
    let then = earlier.and_then(|earlier| earlier.subject.bound());
    let changed = counted.into_iter().filter(|name| then.is_some_and(|then| then.files.get(name) != files.get(name)));
    Some(Bound { changed: changed.collect(), files })
}

pub fn holds(bound: Option<&Bound>) -> bool {
    bound.is_none_or(|bound| bound.changed.is_empty())
}
