//! An approval stands only while the files that its command names are as they were when it was requested.

use std::collections::BTreeSet;

use super::step::Deciding;
use crate::run::facts::{Approval, Bound, Call, FileCall, FileOperation};
use crate::run::rules::dependence::{commands_of, named_by, named_in_scripts};
use crate::run::state::RunState;
use crate::workflow::TaskIx;
use crate::workflow::shell::Named;

/// The files of these names as they are now, and which have changed since `earlier` was requested.
pub fn bind(step: &Deciding<'_>, names: &BTreeSet<String>, earlier: Option<&Approval>) -> Bound {
    let (files, then) = (step.files.digests(names), earlier.and_then(|earlier| earlier.subject.bound()));
    let changed = names.iter().filter(|name| then.is_some_and(|then| then.files.get(*name) != files.get(*name)));
    Bound { changed: changed.cloned().collect(), files }
}

/// A write names the file that it replaces, whose content the reviewer saw. An edit leaves the rest of its file alone.
pub fn named(state: &RunState, call: Option<&Call>) -> Named {
    match call.map(|call| (call, named_by(call, &state.header.workspace))) {
        Some((Call::Command(_), named)) => named,
        Some((Call::File(FileCall { operation: FileOperation::Write { .. }, .. }), named)) => {
            Named { read: named.written, ..Named::default() }
        }
        _ => Named::default(),
    }
}

/// All that a command names, and the single files that its scripts name. One of those that has changed before, as a
/// log does all the time, is left out, or nobody could ever say yes in time.
pub fn all_named(step: &Deciding<'_>, call: Option<&Call>, earlier: Option<&Approval>) -> BTreeSet<String> {
    let named = named(step.state, call);
    let mut mentioned = call.map(|call| named_in_scripts(call, &named, step.files).read).unwrap_or_default();
    let then = earlier.and_then(|earlier| earlier.subject.bound());
    mentioned.retain(|name| step.files.is_file(name) && then.is_none_or(|then| !then.changed.contains(name)));
    &named.read | &mentioned
}

/// A go-ahead is a yes to the scripts of the tasks that wait on it too.
pub fn scripts_behind(state: &RunState, task: TaskIx) -> BTreeSet<String> {
    let behind = state.plan.is_go_ahead(&state.plan.tasks[task]).then(|| state.plan.tasks.after(&[task]));
    let commands = behind.into_iter().flatten().flat_map(|task| commands_of(state, task));
    commands.flat_map(|command| named_by(&command, &state.header.workspace).scripts).collect()
}
