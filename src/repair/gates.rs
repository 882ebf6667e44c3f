//! A go-ahead was for the tasks behind it as they were then, so a change to one of them has it asked for again.

use std::collections::BTreeSet;

use super::orders::Orders;
use super::pass::Pass;
use super::planner::{needs_approval, reaches_out};
use super::report::Fate;
use super::suspicion::Inquiry;
use crate::workflow::TaskIx;

pub fn ask_again(pass: &Pass<'_>, inquiry: &mut Inquiry<'_, '_>, orders: &mut Orders) {
    let (plan, source) = (&pass.draft.preview.plan, pass.draft.situation.source);
    let tasks = &plan.tasks;
    // What the source was to ask, and got no yes for, is still to be asked.
    let asked = source.header.asked_again.iter().filter_map(|id| source.plan.tasks.find(id.as_str()));
    let unanswered = asked.filter(|old| source.approval_of(*old).is_none_or(|it| !it.is_approved()));
    let unanswered = unanswered.filter_map(|old| tasks.counterpart(source.plan.tasks[old].identity()));
    orders.asked_again.extend(unanswered.map(|task| tasks[task].id.clone()));

    for (gate, definition) in tasks.iter().filter(|(task, it)| pass.reuses(*task) && plan.is_go_ahead(it)) {
        let behind = tasks.after(&[gate]);
        let changed = changed_among(pass, inquiry, gate, &behind);
        let Some(first) = changed.first() else { continue };
        // To run the gate again would run again all that has been done behind it. Then the changed tasks ask instead.
        if behind.iter().any(|task| pass.fate(*task) == Fate::Reuse) {
            let unasked = changed.iter().map(|task| &tasks[*task]).filter(|task| !needs_approval(plan, task));
            orders.asked_again.extend(unasked.map(|task| task.id.clone()));
        } else {
            orders.redo.insert(
                definition.id.clone(),
                format!("`{}`, which waits on it, has changed", tasks.id_to_show(&tasks[*first])),
            );
        }
    }
}

/// The tasks behind a gate that will do something else than they would have. A change to a task that only computes
/// counts for those that it hands its result to.
fn changed_among(
    pass: &Pass<'_>,
    inquiry: &mut Inquiry<'_, '_>,
    gate: TaskIx,
    behind: &BTreeSet<TaskIx>,
) -> Vec<TaskIx> {
    let (preview, source) = (&pass.draft.preview, pass.draft.situation.source);
    let (tasks, mut changed) = (&preview.plan.tasks, BTreeSet::new());
    for task in tasks.in_order().into_iter().filter(|task| pass.fate(*task) == Fate::Execute) {
        let definition = &tasks[task];
        let planned = &pass.tasks[task.position()];
        let reads_anew = |name: &String| preview.plan.inputs.get(name) != source.plan.inputs.get(name);
        if planned.source_state.is_none()
            || !planned.changes.is_empty()
            || preview.inputs_read.by(task).iter().any(reads_anew)
            || definition.needs.iter().any(|need| changed.contains(need) && !reaches_out(&tasks[*need]))
            || (behind.contains(&task) && inquiry.has_changed_for(task, &tasks[gate]))
        {
            changed.insert(task);
        }
    }
    changed.intersection(behind).copied().filter(|task| reaches_out(&tasks[*task])).collect()
}
