//! The effect guard at planning time: what running a task again would repeat.

use super::options::Situation;
use super::report::{Block, BlockCode};
use crate::run::guard::{Asker, Caution, Obstacle, Orphans, Permit, Proposed, Question, RepeatRisk, Stopped};
use crate::run::rules::job::resolve;
use crate::run::{EffectOutcome, History, Mutation, Remedy, RunState};
use crate::workflow::{Task, TaskId, TaskIx};

pub enum Objection {
    Block(Block),
    Warning(String),
}

pub struct RepairGuard<'a> {
    situation: &'a Situation<'a>,
    orphans: Orphans,
}

impl<'a> RepairGuard<'a> {
    pub fn new(situation: &'a Situation<'a>, preview: &RunState) -> Self {
        Self { situation, orphans: Orphans::of(situation.history, &preview.plan) }
    }

    /// What the guard says to executing `task`, given its lineage and the other runs of its job.
    pub fn of_task(&self, preview: &RunState, task: TaskIx, is_continued: bool) -> Option<Objection> {
        let (Situation { history, elsewhere, source, .. }, definition) = (self.situation, &preview.plan.tasks[task]);
        // A conversation that goes on makes none of its calls again.
        let is_behind =
            |it: &&Mutation| is_continued && !it.is_in_doubt() && history.descends(&source.header.id, &it.effect.run);
        let past =
            Vec::from_iter(history.of_task(definition).filter(|it| !is_behind(it)).chain(self.renamed(preview, task)))
                .into_iter();
        // Whoever types `--repeat` again must not repeat what the same command did the first time.
        let of_siblings = past.clone().filter(|it| !history.descends(&source.header.id, &it.effect.run));
        let beside = Question::new(Asker::Plan, Proposed::Task(&preview.plan, definition)).given(of_siblings.cloned());
        let is_siblings = matches!(beside, Permit::Blocked(_));
        let permit = if is_siblings { beside } else { elsewhere.permit(preview, task, past.cloned()) };
        let is_done = matches!(&permit, Permit::Blocked(it) if matches!(it.risk(), Some(RepeatRisk::Repeat | RepeatRisk::Duplicate)));
        let mut objection = self.objection(&preview.plan.tasks.id_to_show(definition), permit)?;
        if let Objection::Block(Block { remedies, .. }) = &mut objection {
            remedies.retain(|remedy| *remedy != Remedy::Again || elsewhere.lets_again_pass(preview, task));
            remedies.retain(|remedy| !(is_siblings && matches!(remedy, Remedy::Repeat { .. })));
            let can_be_supplied = is_done && preview.task(task).needs.open == 0;
            remedies.extend(can_be_supplied.then(|| Remedy::Supply { task: definition.id.clone() }));
        }
        Some(objection)
    }

    /// A task that goes with a dropped revision is judged as though the plan repeated it, since the trigger that runs
    /// again may well add it again.
    pub fn of_dropped(&self, preview: &RunState, task: &Task) -> Option<Objection> {
        let may_repeat = preview.header.may_repeat(&task.id);
        self.objection(&task.id, self.repeating(task, may_repeat))
    }

    /// A task that is no longer in the workflow, with an effect in doubt. `newcomer` is a new task that may mutate, and
    /// so may be the same one, both renamed and edited. What was applied is for [`Self::of_renamed`] to block.
    pub fn of_removed(&self, task: &Task, newcomer: Option<&TaskId>) -> Option<Objection> {
        let obstacle = self.repeating(task, false).obstacle()?;
        let effect = obstacle.effect().filter(|_| obstacle.risk() == Some(RepeatRisk::Unreconciled))?;
        let in_doubt = format!("`{}` is gone, but effect {effect} is still in doubt", task.id);
        let Some(new) = newcomer else { return Some(Objection::Warning(in_doubt)) };
        let message = format!("{in_doubt}, and the new `{new}` may do the same");
        let remedies = vec![Remedy::Reconcile { effect: effect.clone() }];
        Some(Objection::Block(Block::new(&task.id, BlockCode::UnreconciledEffect, message, remedies)))
    }

    /// The new tasks among `executing` that may be a mutation that is gone.
    pub fn of_renamed(&self, preview: &RunState, executing: &[TaskIx]) -> Vec<Block> {
        let block =
            |Stopped { task, cause, remedies, .. }| Block::new(&task, BlockCode::UnreconciledEffect, cause, remedies);
        self.situation.elsewhere.renamed(preview, executing).map(block).collect()
    }

    fn repeating(&self, task: &Task, may_repeat: bool) -> Permit {
        let question = Question { asker: Asker::Plan, proposed: Proposed::Same, may_repeat };
        question.given(self.situation.history.of_task(task).cloned())
    }

    fn objection(&self, id: &TaskId, permit: Permit) -> Option<Objection> {
        match permit {
            Permit::Run(caution) => caution.map(|caution| Objection::Warning(warning(id, &caution))),
            Permit::Blocked(obstacle) => Some(Objection::Block(self.block(id, &obstacle))),
            Permit::Ask(_) | Permit::Reuse(_) | Permit::Wait(_) => None,
        }
    }

    fn block(&self, id: &TaskId, obstacle: &Obstacle) -> Block {
        let (Situation { history, source, .. }, run) = (self.situation, obstacle.run());
        let (mut message, mut remedies) = (obstacle.cause(id), obstacle.remedies(id));
        if !obstacle.is_elsewhere() && !history.descends(&source.header.id, run) {
            message = message.replacen(&format!("run {run}"), &format!("the sibling run {run}"), 1);
            if obstacle.risk() != Some(RepeatRisk::Unreconciled) {
                remedies.insert(0, Remedy::RepairInstead { run: run.clone() });
            }
        }
        Block::new(id, BlockCode::UnreconciledEffect, message, remedies)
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
        let likenesses = call.map(|call| call.digest()).into_iter().chain(definition.shape());
        likenesses.flat_map(|digest| self.orphans.like(digest)).collect()
    }
}

/// For a result to stand, no effect of its task in any run of the lineage, and no attempt to undo one, may be in doubt.
pub fn check_certainty(history: &History, task: &Task) -> Result<(), Block> {
    let mut related = history.of_task(task).flat_map(|it| [it].into_iter().chain(history.undoing(&it.effect)));
    related.find_map(|it| Some((it.doubt()?, &it.effect))).map_or(Ok(()), |(message, effect)| {
        let remedies = vec![Remedy::Reconcile { effect: effect.clone() }];
        Err(Block::new(&task.id, BlockCode::UnresolvedReusedEffect, message, remedies))
    })
}

fn warning(id: &TaskId, Caution { past, risk }: &Caution) -> String {
    let (effect, run) = (&past.effect, &past.effect.run);
    match (risk, past.outcome) {
        (RepeatRisk::Partial, EffectOutcome::Unknown) => {
            format!(
                "`{id}` was cut off in run {run}, when it was declared to change nothing; it may have done its work"
            )
        }
        (RepeatRisk::Partial, _) => {
            format!("`{id}` failed in run {run} and declares no `effect`; it may have done part of its work")
        }
        _ => format!("`{id}` repeats effect {effect}, as the operator allowed"),
    }
}
