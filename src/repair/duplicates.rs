//! The effect guard at planning time: what running a task again would repeat.

use std::collections::HashMap;

use super::{
    compensation::undo_id,
    report::{Block, Remedy, Rule},
    wish::Situation,
};
use crate::{
    run::{
        History, Mutation, Risk, RunState,
        rules::{guard::shape, job::resolve},
    },
    workflow::{Digest, TaskId, TaskIx},
};

pub enum Objection {
    Block(Block),
    Warning(String),
}

pub struct Guard<'a> {
    situation: &'a Situation<'a>,
    /// By call and by shape, the mutations of the tasks that the new run no longer has: a rename must not slip past.
    /// Of those that carry the same risk one is enough, which keeps many identical commands from costing by the square.
    orphans: HashMap<Digest, Vec<&'a Mutation>>,
}

impl<'a> Guard<'a> {
    pub fn new(situation: &'a Situation<'a>, preview: &RunState) -> Self {
        let mut orphans = HashMap::<_, Vec<&Mutation>>::new();
        for past in situation.history.all().iter().filter(|past| past.is_orphan_in(&preview.plan)) {
            for digest in [past.call].into_iter().chain(past.shape) {
                let alike = orphans.entry(digest).or_default();
                if !alike
                    .iter()
                    .any(|it| (it.safety, it.standing, &it.tool) == (past.safety, past.standing, &past.tool))
                {
                    alike.push(past);
                }
            }
        }
        Self { situation, orphans }
    }

    /// The worst that executing `task` could repeat, of all that its lineage has done.
    pub fn of_task(&self, preview: &RunState, task: TaskIx) -> Option<Objection> {
        let (plan, definition) = (&*preview.plan, &preview.plan.tasks[task]);
        let past = self.situation.history.of_task(definition.id.as_str()).chain(self.renamed(preview, task));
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
    pub fn of_dropped(&self, preview: &RunState, id: &TaskId) -> Option<Objection> {
        let past = self.situation.history.of_task(id.as_str());
        let (risk, mutation) =
            past.filter_map(|past| Some((past.risk(past.safety)?, past))).max_by_key(|(risk, _)| *risk)?;
        Some(weigh(self.situation, preview, id, mutation, risk))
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
        likenesses.filter_map(|digest| self.orphans.get(&digest)).flatten().copied().collect()
    }
}

/// For a result to stand, no effect of its task in any run of the lineage, and no attempt to undo one, may be in doubt.
pub fn check_certainty(history: &History, id: &TaskId) -> Result<(), Block> {
    let undo = undo_id(id);
    let mut related = history.of_task(id.as_str()).chain(history.of_task(undo.as_str()));
    related.find(|it| it.is_in_doubt()).map_or(Ok(()), |doubtful| {
        let message = format!("nobody knows whether effect {} of `{}` happened", doubtful.effect, doubtful.task);
        let remedies = vec![Remedy::Reconcile { effect: doubtful.effect.clone() }];
        Err(Block::new(id, Rule::UnresolvedReusedEffect, message, remedies))
    })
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
        Risk::Repeat if preview.header.repeats.binary_search(id).is_ok() => {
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
