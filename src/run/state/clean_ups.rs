//! The tasks that a stop spares, so that what was set up is torn down.

use std::collections::BTreeSet;

use super::run_state::RunState;
use crate::workflow::schema::Trigger;
use crate::workflow::{TaskIx, Work};

/// Each task with `trigger: always` that has a started task upstream of it, and all the tasks of a sub-workflow whose
/// call is such a task.
pub fn clean_ups(state: &RunState) -> BTreeSet<TaskIx> {
    let (tasks, mut found) = (&state.plan.tasks, BTreeSet::new());
    let mut has_begun = vec![false; tasks.len()];
    for task in tasks.in_order() {
        let (definition, run) = (&tasks[task], state.task(task));
        let follows_a_start = definition.needs.iter().any(|need| has_begun[need.position()]);
        has_begun[task.position()] = follows_a_start || run.attempt > 0 || run.success().is_some();
        // A task that only gathers the results of others has its trigger from expansion, not from the file.
        let is_written = match definition.work {
            Work::Gather | Work::Loop(_) => false,
            Work::Bind(_) => tasks.dependents(task).iter().any(|inner| tasks.call_of(*inner) == Some(task)),
            _ => true,
        };
        let is_always = is_written && definition.trigger == Some(Trigger::Always);
        if (is_always && follows_a_start) || tasks.call_of(task).is_some_and(|call| found.contains(&call)) {
            // It may read the results of a fan-out, and gathering those does nothing else.
            found.extend(definition.needs.iter().filter(|need| matches!(tasks[**need].work, Work::Gather)));
            found.insert(task);
        }
        // A list that is wrong fails the task that gathers, which must not have ended by then.
        if tasks.lister_of(task).is_some_and(|(lister, _)| definition.work == Work::Gather && found.contains(&lister)) {
            found.insert(task);
        }
    }
    found
}
