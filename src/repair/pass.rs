//! One walk over the target, needs first, which records each task's fate and whatever stands in its way.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::compare::Comparison;
use super::continuation;
use super::draft::Draft;
use super::duplicates::{Objection, RepairGuard};
use super::examine::{Examination, TaskDecision, awaits_only_its_list};
use super::planner::may_mutate;
use super::report::{Block, Fate, PlannedTask, label};
use super::reuse::Candidate;
use crate::run::{ChoiceSource, Event, Ladder, Refusal, Remedy, Signature, Unrelated};
use crate::workflow::schema::Secret;
use crate::workflow::{Builtin, Digest, Problem, Task, TaskId, TaskIx, Work, parts};

pub struct Pass<'a> {
    pub draft: Draft<'a>,
    pub guard: RepairGuard<'a>,
    pub tasks: Vec<PlannedTask>,
    pub roots: Vec<TaskId>,
    pub blocks: Vec<Block>,
    pub warnings: Vec<String>,
    pub continuable: Vec<TaskId>,
    /// The files that are put back or have a block of their own, and those that the operator called unrelated.
    pub seen_to: BTreeSet<String>,
    pub unrelated: Unrelated,
    /// The names of the run's secrets.
    pub secrets: BTreeSet<String>,
    fates: Vec<Option<Fate>>,
    /// For each task, whether it lies below a blocked one. Nothing is reported of those, which would be knock-ons.
    overshadowed: Vec<bool>,
    memory_writer: Option<TaskIx>,
    /// The tasks that `--keep` names, and their descendants.
    to_keep: BTreeSet<TaskIx>,
    /// Those that come after a fan-out which is gathered anew, and for which `--keep` is a way on.
    follows_a_fan_out: BTreeSet<TaskIx>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Conversing {
    Anew,
    CouldContinue,
    Continued,
}

impl<'a> Pass<'a> {
    /// `draft` holds the revisions that carry over, and nothing else yet.
    pub fn run(mut draft: Draft<'a>) -> Result<Self, Refusal> {
        let plan = draft.preview.plan.clone();
        draft.preview.header.repeats = repeats(&draft);
        draft.preview.header.waived = waived(&draft);
        let taken_down =
            draft.orders.taken_down.iter().filter_map(|(id, run)| Some((plan.tasks.find(id.as_str())?, run)));
        draft
            .preview
            .header
            .taken_down
            .extend(taken_down.map(|(task, run)| (plan.tasks[task].identity().clone(), run.clone())));
        draft.preview.header.asked_again.clone_from(&draft.orders.asked_again);
        draft.preview.header.kept = draft.options.keep.iter().cloned().collect();
        let kept = Vec::from_iter(plan.tasks.iter().filter(|(_, it)| draft.options.keeps(it)).map(|(task, _)| task));
        let order = order(&draft);
        let mut pass = Self {
            guard: RepairGuard::new(draft.situation, &draft.preview),
            secrets: draft.preview.secrets().iter().map(Secret::name).collect(),
            draft,
            seen_to: BTreeSet::new(),
            unrelated: Unrelated::new(),
            fates: vec![None; order.len()],
            tasks: Vec::new(),
            roots: Vec::new(),
            blocks: Vec::new(),
            warnings: Vec::new(),
            continuable: Vec::new(),
            overshadowed: vec![false; order.len()],
            memory_writer: None,
            follows_a_fan_out: BTreeSet::new(),
            to_keep: plan.tasks.after(&kept).into_iter().chain(kept).collect(),
        };
        order.into_iter().try_for_each(|task| pass.decide(task))?;
        pass.tasks.sort_by_cached_key(|planned| plan.tasks.find(planned.task_id.as_str()));
        pass.roots.sort_by_cached_key(|root| plan.tasks.find(root.as_str()));
        Ok(pass)
    }

    pub fn fate(&self, task: TaskIx) -> Fate {
        self.tasks[task.position()].disposition
    }

    /// Whether the task's success is carried over: as the run opens, or when its item is found to be unchanged.
    pub fn reuses(&self, task: TaskIx) -> bool {
        let run = self.draft.preview.task(task);
        self.fate(task) == Fate::Reuse
            && (run.success().is_some() || run.kept.as_ref().is_some_and(|it| it.item_files.is_some()))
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
        let (awaits_only_its_list, is_to_keep) =
            (awaits_only_its_list(draft, &self.fates, task), self.to_keep.contains(&task));
        let candidate = Candidate::of(draft, task, awaits_only_its_list);
        let (fates, memory_writer) = (&self.fates, self.memory_writer);
        let finding = Examination {
            draft,
            fates,
            awaits_only_its_list,
            is_to_keep,
            memory_writer,
            task,
            candidate: candidate.as_ref(),
        }
        .finding()?;
        let can_be_kept = matches!(finding, TaskDecision::Downstream(_))
            && candidate.as_ref().is_some_and(|it| it.comparison.edits().next().is_none() && it.keep().is_some());
        let is_gathered_anew =
            |need: &TaskIx| plan.tasks[*need].work == Work::Gather && fates[need.position()] == Some(Fate::Execute);
        let can_be_left = matches!(finding, TaskDecision::Downstream(_))
            && may_mutate(&plan, definition)
            && candidate.as_ref().is_some_and(|it| source.task(it.old).success().is_some());
        if definition.needs.iter().any(|need| is_gathered_anew(need) || self.follows_a_fan_out.contains(need)) {
            self.follows_a_fan_out.insert(task);
        }
        let leave = (can_be_left && self.follows_a_fan_out.contains(&task))
            .then(|| Remedy::Keep { task: definition.id.clone() });
        let (old, comparison) = candidate.map(|it| (it.old, it.comparison)).unzip();
        let (disposition, mut reason) = self.accept(task, old, finding)?;
        let conversation = if disposition == Fate::Execute {
            self.converse(task, old.zip(comparison.as_ref()))?
        } else {
            Conversing::Anew
        };
        self.continuable.extend((conversation != Conversing::Anew).then(|| definition.id.clone()));
        if conversation == Conversing::Continued {
            reason = format!("{reason}; its conversation goes on");
        }

        let overshadowed =
            disposition == Fate::Blocked || definition.needs.iter().any(|need| self.overshadowed[need.position()]);
        (self.overshadowed[task.position()], self.fates[task.position()]) = (overshadowed, Some(disposition));
        match (disposition == Fate::Execute && !overshadowed)
            .then(|| self.guard.of_task(&self.draft.preview, task, conversation == Conversing::Continued))
            .flatten()
        {
            Some(Objection::Block(mut block))
                if conversation == Conversing::CouldContinue
                    && !matches!(
                        block.remedies.first(),
                        Some(Remedy::Reconcile { .. } | Remedy::RepairInstead { .. })
                    ) =>
            {
                block.remedies.insert(0, Remedy::Continue { task: definition.id.clone() });
                self.blocks.push(block);
            }
            Some(Objection::Block(block)) if let Some(leave) = leave => self.blocks.push(block.or(leave)),
            Some(Objection::Block(block)) if can_be_kept => {
                self.blocks.push(block.or(Remedy::Waive { task: definition.id.clone() }))
            }
            Some(Objection::Warning(_)) if self.draft.orders.taken_down.contains_key(&definition.id) => {}
            objection => self.object(objection),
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

    /// Carries the conversation of a task that is to run over, if the operator asked for that.
    fn converse(&mut self, task: TaskIx, before: Option<(TaskIx, &Comparison)>) -> Result<Conversing, Refusal> {
        let plan = self.draft.preview.plan.clone();
        let definition = &plan.tasks[task];
        self.draft.preview.header.continued.remove(definition.identity());
        let is_asked = self.draft.options.continues(definition);
        // The name of a fan-out means those of its items that had begun.
        let is_named = definition.own_names().any(|name| self.draft.options.continues.contains(&*name))
            && definition.work != Work::Gather;
        let has_begun = before.is_some_and(|(old, _)| self.draft.situation.source.can_continue(old));
        if !has_begun && !is_named {
            return Ok(Conversing::Anew);
        }
        let obstacle =
            before.map_or(Some("it is new".to_owned()), |(old, it)| continuation::obstacle(&self.draft, task, old, it));
        match (obstacle, before.filter(|_| is_asked)) {
            (Some(why), _) if is_asked => {
                let message = format!("`{}` cannot be continued, because {why}", definition.name());
                Err(Refusal::input("cannot_continue", message, "leave `--continue` out, and it starts afresh"))
            }
            (Some(_), _) => Ok(Conversing::Anew),
            (None, Some((old, _))) => {
                continuation::carry(&mut self.draft, task, old);
                Ok(Conversing::Continued)
            }
            (None, None) => {
                self.warnings.push(format!(
                    "`{0}` starts afresh; `--continue {0}` would go on with its conversation",
                    definition.id
                ));
                Ok(Conversing::CouldContinue)
            }
        }
    }

    fn accept(&mut self, task: TaskIx, old: Option<TaskIx>, finding: TaskDecision) -> Result<(Fate, String), Refusal> {
        Ok(match finding {
            TaskDecision::Downstream(reason) => (Fate::Execute, reason),
            TaskDecision::Root(reason, unacknowledged) => {
                self.blocks.extend(unacknowledged);
                let tasks = &self.draft.preview.plan.tasks;
                self.roots.extend(tasks[task].patterns.is_none().then(|| tasks.id_to_show(&tasks[task])));
                self.take_action(task, old)?;
                (Fate::Execute, reason)
            }
            TaskDecision::Settled(fate, reason, events) => {
                let Draft { situation, .. } = self.draft;
                let before = old.map(|old| situation.source.task(old));
                let is_stored =
                    fate == Fate::Reuse && before.is_some_and(|it| it.success().is_some() || it.kept.is_some());
                for event in events {
                    self.draft.emit(event);
                }
                let Draft { preview, artifacts, unstored, written, .. } = &mut self.draft;
                let run = preview.task(task);
                let proof = run.success().or(run.kept.as_ref().map(|kept| &kept.success)).map(|it| &it.proof);
                written
                    .extend(proof.iter().flat_map(|it| &it.written).map(|(path, file)| (path.clone(), (task, *file))));
                for (path, file) in proof.iter().flat_map(|it| &it.artifacts) {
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

/// Plan order. Where there is working memory, it is the order in which the source read and wrote that.
fn order(Draft { situation, preview, .. }: &Draft<'_>) -> Vec<TaskIx> {
    let (source, tasks, has_memory) = (situation.source, &preview.plan.tasks, preview.plan.writes_memory());
    let ranked = |task: TaskIx| {
        let old = source.plan.tasks.counterpart(tasks[task].identity()).filter(|_| has_memory);
        Reverse((old.and_then(|old| source.task(old).turn).unwrap_or(u64::MAX), task))
    };
    let mut open = Vec::from_iter(tasks.iter().map(|(_, task)| task.needs.len()));
    let mut ready =
        BinaryHeap::from_iter(tasks.iter().filter(|(_, it)| it.needs.is_empty()).map(|(task, _)| ranked(task)));
    let next = || {
        let Reverse((_, task)) = ready.pop()?;
        for dependent in tasks.dependents(task) {
            open[dependent.position()] -= 1;
            ready.extend((open[dependent.position()] == 0).then(|| ranked(*dependent)));
        }
        Some(task)
    };
    std::iter::from_fn(next).collect()
}

/// The tasks that `--waive` names and that are gone.
fn waived(Draft { situation, options, preview, .. }: &Draft<'_>) -> Vec<String> {
    let is_gone = |name: &&String| {
        let was_there = situation.source.plan.tasks.find(name).is_some() && preview.plan.tasks.find(name).is_none();
        was_there || situation.elsewhere.gone.iter().any(|gone| gone.change.name == **name)
    };
    options.waive.iter().filter(is_gone).cloned().collect()
}

/// The tasks that `--repeat` names or that are set up anew, in order. One that a dropped revision added may be in neither run any more.
fn repeats(Draft { situation, options, preview, orders, .. }: &Draft<'_>) -> Vec<TaskId> {
    let tasks = preview.plan.tasks.iter().chain(situation.source.plan.tasks.iter());
    let is_repeated = |task: &Task| {
        options.repeats(task) || (options.continues(task) && situation.source.header.may_repeat(&task.id))
    };
    let present = tasks.filter(|(_, task)| is_repeated(task)).map(|(_, task)| task.id.clone());
    let past = situation
        .history
        .all()
        .iter()
        .map(|past| &past.task)
        .filter(|id| options.repeat.contains(id.as_str()))
        .cloned();
    present.chain(past).chain(orders.taken_down.keys().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
}
