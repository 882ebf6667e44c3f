//! The effect guard at planning time: what running a task again would repeat.

use super::{
    report::{Block, Remedy, Rule},
    wish::Situation,
};
use crate::{
    run::{
        Mutation, Risk, RunState,
        rules::{guard::shape, job::resolve},
    },
    workflow::{TaskId, TaskIx},
};

pub enum Objection {
    Block(Block),
    Warning(String),
}

/// The worst that executing `task` could repeat, of all that its lineage has done.
pub fn of_task(situation: &Situation<'_>, preview: &RunState, task: TaskIx) -> Option<Objection> {
    let (history, plan, definition) = (situation.history, &*preview.plan, &preview.plan.tasks[task]);
    // A task that reads a result which is still to come cannot be rendered, and is known by how it is written.
    let rendered = resolve(preview, task, &preview.memory).ok().and_then(|(job, _)| job.call(plan, definition));
    let likeness = rendered.map(|call| call.digest()).or_else(|| shape(definition));
    let renamed = likeness.into_iter().flat_map(|digest| history.orphans(digest, plan));
    let past = history.of_task(definition.id.as_str()).chain(renamed);
    let (risk, mutation) =
        past.filter_map(|past| Some((past.risk_in(plan, definition)?, past))).max_by_key(|(risk, _)| *risk)?;
    let mut objection = weigh(situation, preview, &definition.id, mutation, risk);
    let can_be_supplied = risk != Risk::Unreconciled && preview.task(task).needs.open == 0;
    if let (Objection::Block(block), true) = (&mut objection, can_be_supplied) {
        block.remedies.push(Remedy::Supply { task: definition.id.clone() });
    }
    Some(objection)
}

/// A task that goes with a dropped revision is judged as though the plan repeated it, since the trigger that runs
/// again may well add it again.
pub fn of_dropped(situation: &Situation<'_>, preview: &RunState, id: &TaskId) -> Option<Objection> {
    let risks = situation.history.of_task(id.as_str()).filter_map(|past| Some((past.risk(past.safety)?, past)));
    let (risk, mutation) = risks.max_by_key(|(risk, _)| *risk)?;
    Some(weigh(situation, preview, id, mutation, risk))
}

fn weigh(situation: &Situation<'_>, preview: &RunState, id: &TaskId, past: &Mutation, risk: Risk) -> Objection {
    let (effect, run) = (&past.effect, &past.effect.run);
    let is_sibling = !situation.history.descends(&situation.source.header.id, run);
    let whose = if past.task == *id { String::new() } else { format!(" (then named `{}`)", past.task) };
    let place = format!("{} {run}{whose}", if is_sibling { "the sibling run" } else { "run" });
    let compensate = Remedy::Compensate { run: run.clone(), task: past.task.clone(), manual: !past.has_undo };
    let (message, mut remedies) = match risk {
        Risk::Partial => {
            return Objection::Warning(format!(
                "`{id}` failed in {place} and declares no `effect`; it may have done part of its work"
            ));
        }
        Risk::Repeat if preview.header.repeats.contains(id) => {
            return Objection::Warning(format!("`{id}` repeats effect {effect}, as the operator allowed"));
        }
        Risk::Repeat => (
            format!("it succeeded in {place} and declares no `effect`, so running it again may repeat effect {effect}"),
            vec![Remedy::Repeat { task: id.clone() }, compensate],
        ),
        Risk::Duplicate => {
            (format!("it is `effect: once`, and effect {effect} was applied in {place}"), vec![compensate])
        }
        Risk::Unreconciled => (
            format!("nobody knows whether effect {effect} of {place} happened"),
            vec![Remedy::Reconcile { effect: effect.clone() }],
        ),
    };
    if is_sibling && risk != Risk::Unreconciled {
        remedies.insert(0, Remedy::RepairInstead { run: run.clone() });
    }
    Objection::Block(Block::new(id, Rule::UnreconciledEffect, message, remedies))
}
