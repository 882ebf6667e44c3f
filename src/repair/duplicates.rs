//! The effect guard at planning time: what running a task again would repeat.

use super::{
    report::{Block, Remedy, Rule},
    wish::Situation,
};
use crate::{
    run::{
        History, Mutation, Risk, RunState, Standing,
        rules::{
            guard::{Orphans, shape, tolerated},
            job::resolve,
        },
    },
    workflow::{Task, TaskId, TaskIx},
};

pub enum Objection {
    Block(Block),
    Warning(String),
}

pub struct Guard<'a> {
    situation: &'a Situation<'a>,
    orphans: Orphans,
}

impl<'a> Guard<'a> {
    pub fn new(situation: &'a Situation<'a>, preview: &RunState) -> Self {
        Self { situation, orphans: Orphans::of(situation.history, &preview.plan) }
    }

    /// The worst that executing `task` could repeat, of all that its lineage has done.
    pub fn of_task(&self, preview: &RunState, task: TaskIx) -> Option<Objection> {
        let (plan, definition) = (&*preview.plan, &preview.plan.tasks[task]);
        let past = self.situation.history.of_task(definition).chain(self.renamed(preview, task));
        let (risk, mutation) =
            past.filter_map(|past| Some((past.risk_in(plan, definition)?, past))).max_by_key(|(risk, _)| *risk)?;
        let mut objection = weigh(self.situation, preview, &definition.id, mutation, risk);
        let can_be_supplied = risk != Risk::Unreconciled && preview.task(task).needs.open == 0;
        if let (Objection::Block(block), true) = (&mut objection, can_be_supplied) {
            block.remedies.push(Remedy::Supply { task: definition.id.clone() });
        }
        Some(objection)
    }

    /// A task that goes with a dropped revision is judged as though the plan repeated it, since the trigger that runs
    /// again may well add it again.
    pub fn of_dropped(&self, preview: &RunState, task: &Task) -> Option<Objection> {
        let (risk, mutation) = self.worst_of(task)?;
        Some(weigh(self.situation, preview, &task.id, mutation, risk))
    }

    /// A task that is no longer in the workflow. `newcomer` is a new task that may mutate, and so may be the same one,
    /// both renamed and edited.
    pub fn of_removed(&self, task: &Task, newcomer: Option<&TaskId>) -> Option<Objection> {
        let (risk, Mutation { effect, .. }) = self.worst_of(task)?;
        let in_doubt = format!("`{}` is gone, but effect {effect} is still in doubt", task.id);
        match (risk, newcomer) {
            (Risk::Unreconciled, None) => Some(Objection::Warning(in_doubt)),
            (Risk::Unreconciled, Some(new)) => {
                let message = format!("{in_doubt}, and the new `{new}` may do the same");
                let remedies = vec![Remedy::Reconcile { effect: effect.clone() }];
                Some(Objection::Block(Block::new(&task.id, Rule::UnreconciledEffect, message, remedies)))
            }
            (Risk::Repeat | Risk::Duplicate, Some(new)) => Some(Objection::Warning(format!(
                "`{}` is gone, and its effect {effect} stands; make sure that the new `{new}` does not do the same",
                task.id
            ))),
            _ => None,
        }
    }

    fn worst_of(&self, task: &Task) -> Option<(Risk, &Mutation)> {
        let past = self.situation.history.of_task(task);
        past.filter_map(|past| Some((past.risk(past.safety)?, past))).max_by_key(|(risk, _)| *risk)
    }

    /// What `task` did under another name. It is known by how it is written too, since it may read a result that is
    /// still to come.
    fn renamed(&self, preview: &RunState, task: TaskIx) -> Vec<&Mutation> {
        if self.orphans.is_empty() {
            return Vec::new();
        }
        let definition = &preview.plan.tasks[task];
        let call =
            resolve(preview, task, &preview.memory).ok().and_then(|(job, _)| job.call(&preview.plan, definition));
        let likenesses = call.map(|call| call.digest()).into_iter().chain(shape(definition));
        likenesses.flat_map(|digest| self.orphans.like(digest)).collect()
    }
}

/// For a result to stand, no effect of its task in any run of the lineage, and no attempt to undo one, may be in doubt.
pub fn check_certainty(history: &History, task: &Task) -> Result<(), Block> {
    let mut related = history.of_task(task).flat_map(|it| [it].into_iter().chain(history.undoing(&it.effect)));
    related.find_map(|it| Some((it.doubt()?, &it.effect))).map_or(Ok(()), |(message, effect)| {
        let remedies = vec![Remedy::Reconcile { effect: effect.clone() }];
        Err(Block::new(&task.id, Rule::UnresolvedReusedEffect, message, remedies))
    })
}

fn weigh(situation: &Situation<'_>, preview: &RunState, id: &TaskId, past: &Mutation, risk: Risk) -> Objection {
    let (effect, run) = (&past.effect, &past.effect.run);
    let is_sibling = !situation.history.descends(&situation.source.header.id, run);
    let whose = if past.task == *id { String::new() } else { format!(" (then named `{}`)", past.task) };
    let place = format!("{} {run}{whose}", if is_sibling { "the sibling run" } else { "run" });
    let compensate = Remedy::Compensate { run: run.clone(), task: past.task.clone(), manual: !past.has_undo };
    let (message, mut remedies) = match risk {
        Risk::Partial if past.standing == Standing::Unknown => {
            return Objection::Warning(format!(
                "`{id}` was cut off in {place}, when it was declared to change nothing; it may have done its work"
            ));
        }
        Risk::Partial => {
            return Objection::Warning(format!(
                "`{id}` failed in {place} and declares no `effect`; it may have done part of its work"
            ));
        }
        Risk::Repeat if tolerated(&preview.header, id) == Risk::Repeat => {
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
