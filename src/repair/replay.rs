//! A replay: the recorded outcomes again, with no effects, no files written and no credentials.

use super::record::carried_from;
use crate::run::{Disposition, Event, RunState};

/// Every event of the replay of a finished run, which starts from the same stored plan.
pub fn replay(source: &RunState) -> Vec<Event> {
    let mut events = vec![Event::RunStarted {}];
    events.extend(
        source.revisions.iter().map(|(_, revision)| Event::PlanRevised { revision: Box::new(revision.clone()) }),
    );
    events.extend(source.tasks().filter(|(.., run)| run.superseded_by.is_none()).filter_map(|(task, _, run)| {
        let provenance = Box::new(carried_from(source, task, Disposition::Replayed));
        let (outcome, assignee, memory) = (run.outcome()?.clone(), run.assignee.clone(), run.memory.clone());
        Some(Event::TaskCarried { task, outcome, assignee, provenance, memory })
    }));
    events.push(Event::RunFinished {
        status: source.status,
        output: source.output.clone(),
        error: source.error.clone(),
    });
    events
}
