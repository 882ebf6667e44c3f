//! One walk over the target in plan order, which records each task's fate and whatever stands in its way.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::duplicates::{Objection, RepairGuard};
use super::examine::{Examination, TaskDecision};
use super::report::{Block, Fate, PlannedTask, label};
use super::reuse::Candidate;
use crate::run::{ChoiceSource, Event, Ladder, Refusal, Signature};
use crate::workflow::{Builtin, Digest, Problem, TaskId, TaskIx, Work, parts};

pub struct Pass<'a> {
    pub draft: Draft<'a>,
    pub guard: RepairGuard<'a>,
    pub tasks: Vec<PlannedTask>,
    pub roots: Vec<TaskId>,
    pub blocks: Vec<Block>,
    pub warnings: Vec<String>,
    /// For each task, whether it lies below a blocked one. Nothing is reported of those, which would be knock-ons.
    overshadowed: Vec<bool>,
    memory_writer: Option<TaskIx>,
}

impl<'a> Pass<'a> {
    /// `draft` holds the revisions that carry over, and nothing else yet.
    pub fn run(mut draft: Draft<'a>) -> Result<Self, Refusal> {
        let plan = draft.preview.plan.clone();
        draft.preview.header.repeats = repeats(&draft);
        draft.preview.header.waived = waived(&draft);
        let mut pass = Self {
            guard: RepairGuard::new(draft.situation, &draft.preview),
            draft,
            tasks: Vec::new(),
            roots: Vec::new(),
            blocks: Vec::new(),
            warnings: Vec::new(),
            overshadowed: Vec::new(),
            memory_writer: None,
        };
        plan.tasks.iter().try_for_each(|(task, _)| pass.decide(task))?;
        Ok(pass)
    }

    pub fn object(&mut self, objection: Option<Objection>) {
        match objection {
            Some(Objection::Block(block)) => self.blocks.push(block),
            Some(Objection::Warning(warning)) => self.warnings.push(warning),
            None => {}
        }
    }

    fn decide(&mut self, task: TaskIx) -> Result<(), Refusal> {
        let (draft, plan) = (&self.draft, self.draft.preview.plan.clone());
        let (source, definition) = (draft.situation.source, &plan.tasks[task]);
        let candidate = Candidate::of(draft, task);
        let (decided, memory_writer) = (&self.tasks, self.memory_writer);
        let finding = Examination { draft, decided, memory_writer, task, candidate: candidate.as_ref() }.finding()?;
        let (old, comparison) = candidate.map(|it| (it.old, it.comparison)).unzip();
        let (disposition, reason) = self.accept(task, old, finding)?;

        let overshadowed =
            disposition == Fate::Blocked || definition.needs.iter().any(|need| self.overshadowed[need.position()]);
        self.overshadowed.push(overshadowed);
        if disposition == Fate::Execute && !overshadowed {
            self.object(self.guard.of_task(&self.draft.preview, task));
        }
        if !disposition.stands() && matches!(definition.work, Work::Builtin(Builtin::MemoryWrite, _)) {
            self.memory_writer = Some(task);
        }
        let fingerprint = || Digest::of(&parts(&plan, definition, None, &plan));
        self.tasks.push(PlannedTask {
            task_id: definition.id.clone(),
            label: label(definition),
            disposition,
            reason,
            source_state: old.map(|old| source.task(old).status()),
            source_fingerprint: comparison.as_ref().map(|it| it.before),
            target_fingerprint: Some(comparison.as_ref().map_or_else(fingerprint, |it| it.after)),
            changes: comparison.iter().flat_map(|it| it.all()).cloned().collect(),
        });
        Ok(())
    }

    fn accept(&mut self, task: TaskIx, old: Option<TaskIx>, finding: TaskDecision) -> Result<(Fate, String), Refusal> {
        Ok(match finding {
            TaskDecision::Downstream(reason) => (Fate::Execute, reason),
            TaskDecision::Root(reason, unacknowledged) => {
                self.blocks.extend(unacknowledged);
                self.roots.push(self.draft.preview.plan.tasks[task].id.clone());
                self.take_action(task, old)?;
                (Fate::Execute, reason)
            }
            TaskDecision::Settled(fate, reason, events) => {
                let Draft { situation, .. } = self.draft;
                let is_stored =
                    fate == Fate::Reuse && old.is_some_and(|old| situation.source.task(old).success().is_some());
                for event in events {
                    self.draft.emit(event);
                }
                let Draft { preview, artifacts, unstored, .. } = &mut self.draft;
                for (path, file) in preview.task(task).success().into_iter().flat_map(|it| &it.proof.artifacts) {
                    artifacts.insert(path.clone(), (task, *file));
                    unstored.extend((!is_stored).then(|| (path.clone(), *file)));
                }
                (fate, reason)
            }
            TaskDecision::Blocked(block) => {
                let reason = block.message.clone();
                self.blocks.push(block);
                (Fate::Blocked, reason)
            }
        })
    }

    /// Opens the recovery ladder of a failed root at the action that the operator picked.
    fn take_action(&mut self, task: TaskIx, old: Option<TaskIx>) -> Result<(), Refusal> {
        let plan = self.draft.preview.plan.clone();
        let definition = &plan.tasks[task];
        let Some(action) = self.draft.options.action(definition) else { return Ok(()) };
        if !plan.recovery.actions.contains_key(action) {
            let problem = Problem::unknown("allowed action", action, plan.recovery.actions.keys().map(String::as_str));
            return Err(Refusal::input("unknown_action", problem.message, problem.hint));
        }
        let Some(before) = old.map(|old| self.draft.situation.source.task(old)) else { return Ok(()) };
        let Some(failure) = before.ladder.as_ref().map(|ladder| &ladder.failure).or(before.failure()) else {
            return Ok(());
        };
        let ladder = Ladder {
            signature: Signature::of(&plan.name, definition, failure),
            failure: failure.clone(),
            checkpoint: before.ladder.as_ref().and_then(|ladder| ladder.checkpoint.clone()),
            rounds: Vec::new(),
            escalation: None,
        };
        self.draft.emit(Event::RecoveryStarted { task, ladder: Box::new(ladder) });
        self.draft.emit(Event::RecoveryChosen { task, action: action.clone(), source: ChoiceSource::Operator });
        Ok(())
    }
}

/// The tasks that `--waive` names and that are gone.
fn waived(Draft { situation, options, preview, .. }: &Draft<'_>) -> Vec<String> {
    let is_gone = |name: &&String| {
        let was_there = situation.source.plan.tasks.find(name).is_some() && preview.plan.tasks.find(name).is_none();
        was_there || situation.elsewhere.gone.iter().any(|gone| gone.change.name == **name)
    };
    options.waive.iter().filter(is_gone).cloned().collect()
}

/// The tasks that `--repeat` names, in order. One that a dropped revision added may be in neither run any more.
fn repeats(Draft { situation, options, preview, .. }: &Draft<'_>) -> Vec<TaskId> {
    let tasks = preview.plan.tasks.iter().chain(situation.source.plan.tasks.iter());
    let present = tasks.filter(|(_, task)| options.repeats(task)).map(|(_, task)| task.id.clone());
    let past = situation
        .history
        .all()
        .iter()
        .map(|past| &past.task)
        .filter(|id| options.repeat.contains(id.as_str()))
        .cloned();
    present.chain(past).collect::<BTreeSet<_>>().into_iter().collect()
}
