//! A go-ahead was for the tasks behind it as they were then, so a change to one of them has it asked for again.

use super::orders::Orders;
use super::pass::Pass;
use super::planner::{may_mutate, needs_approval, reaches_out};
use super::report::Fate;
use super::suspicion::Inquiry;
use crate::workflow::TaskIx;
use crate::workflow::schema::Asking;

pub fn ask_again(pass: &Pass<'_>, inquiry: &mut Inquiry<'_, '_>, orders: &mut Orders) {
    let (preview, source) = (&pass.draft.preview, pass.draft.situation.source);
    let (plan, tasks) = (&preview.plan, &preview.plan.tasks);
    let is_gate = |task: TaskIx| {
        pass.reuses(task) && tasks[task].approval == Some(Asking::Always) && !may_mutate(plan, &tasks[task])
    };
    for (gate, definition) in tasks.iter().filter(|(task, _)| is_gate(*task)) {
        let waits = tasks.downstream_of(|task| task == gate);
        let behind = || tasks.iter().map(|(task, _)| task).filter(|task| waits[task.position()]);
        let has_changed = |task: &TaskIx| {
            let planned = &pass.tasks[task.position()];
            let reads_anew = |name: &String| plan.inputs.get(name) != source.plan.inputs.get(name);
            planned.source_state.is_none()
                || !planned.changes.is_empty()
                || preview.inputs_read.by(*task).iter().any(reads_anew)
                || inquiry.has_changed_for(*task, definition)
        };
        let executing = behind().filter(|task| pass.fate(*task) == Fate::Execute && reaches_out(&tasks[*task]));
        let changed = Vec::from_iter(executing.filter(has_changed));
        let Some(first) = changed.first() else { continue };
        // To run the gate again would run again all that has been done behind it. Then the changed tasks ask instead.
        if behind().any(|task| pass.fate(task) == Fate::Reuse) {
            let unasked = changed.iter().map(|task| &tasks[*task]).filter(|task| !needs_approval(plan, task));
            orders.asked_again.extend(unasked.map(|task| task.id.clone()));
        } else {
            orders
                .redo
                .insert(definition.id.clone(), format!("`{}`, which waits on it, has changed", tasks[*first].id));
        }
    }
}
