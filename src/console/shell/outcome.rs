//! What a person is told of a decision, and where the console goes next.

use super::route::Destination;
use crate::ops::{self, Owned, Store};
use crate::run::{NextStep, RunId};
use crate::view::fold_alike;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Done(String),
    Refused(String),
    Failed(String),
}

/// A decision was recorded.
pub struct Done {
    pub notice: Notice,
    /// With none, the screen under the wizard comes back.
    pub next: Option<Destination>,
}

/// What to tell the operator, and the step that goes on from there.
pub type Refused = (String, Option<NextStep>);

impl Done {
    pub fn or_refused<T>(store: &Store, result: ops::Result<T>) -> Result<T, Refused> {
        result.map_err(|error| (trouble(store, &error), error.hint().steps().first().cloned()))
    }

    pub fn saying(text: impl Into<String>) -> Self {
        Self { notice: Notice::Done(text.into()), next: None }
    }

    /// After one verb on several things. `done` says what became of those that were not refused.
    pub fn of_each(done: &str, total: usize, refusals: Vec<String>) -> Self {
        let told = format!("{} of {total} {done}", total.saturating_sub(refusals.len()));
        let notice = match refusals.is_empty() {
            true => Notice::Done(told),
            false => Notice::Failed(format!("{told}. Not these:\n{}", fold_alike(refusals).join("\n"))),
        };
        Self { notice, next: None }
    }

    /// Gives a run an owner that outlives the console, and goes to watch it.
    pub fn watching(store: &Store, run: Owned) -> ops::Result<Self> {
        let kind = run.state().header.kind;
        let id = run.detach(store)?;
        Ok(Self { next: Some(Destination::Run(id.clone())), ..Self::saying(format!("{kind} {id} is under way")) })
    }

    /// After a decision on a run: has the run go on if it had stopped, and goes to watch it. The decision stands even
    /// if the run cannot go on.
    pub fn going_on(store: &Store, run: &RunId, decided: &str) -> Self {
        let notice = match store.go_on(run).and_then(|owned| owned.map(|owned| owned.detach(store)).transpose()) {
            Ok(_) => Notice::Done(decided.to_owned()),
            Err(error) => Notice::Failed(format!("{decided}, but the run cannot go on: {}", trouble(store, &error))),
        };
        Self { notice, next: Some(Destination::Run(run.clone())) }
    }
}

/// An error with its next step.
pub fn trouble(store: &Store, error: &ops::Error) -> String {
    match error {
        ops::Error::Invalid(diagnostics) => diagnostics.to_string(),
        _ => format!("{error}\n→ {}", store.spell(&error.hint())),
    }
}
