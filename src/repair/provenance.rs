//! Where a carried outcome first came from.

use crate::{
    run::{Disposition, Provenance, RunState},
    workflow::TaskIx,
};

/// The provenance of a task that is carried out of `source`. It cites the run that executed the task, however many
/// times the result has been handed on since.
pub fn carried_from(source: &RunState, task: TaskIx, disposition: Disposition) -> Provenance {
    let run = source.task(task);
    match run.provenance.as_deref() {
        Some(earlier) => Provenance { disposition, ..earlier.clone() },
        None => Provenance {
            disposition,
            run: source.header.id.clone(),
            attempt: run.attempt,
            millis: run.started_at.zip(run.ended_at).map_or(0, |(start, end)| end.millis_since(start)),
            tokens: run.usage.as_ref().map_or(0, |usage| usage.total_tokens()),
            reconciled: None,
            waiver: None,
            signed: None,
        },
    }
}
