//! Decides what becomes of one task, given what became of those before it.

use std::collections::BTreeMap;

use super::compare::in_words;
use super::draft::Draft;
use super::duplicates::check_certainty;
use super::record::{ReusableResult, carried_from, result_of};
use super::report::{Block, BlockCode, Fate};
use super::reuse::Candidate;
use super::supply::supply;
use crate::run::rules::listing::item_files;
use crate::run::rules::readiness::{Readiness, readiness};
use crate::run::{Disposition, Event, Kept, Outcome, Provenance, Refusal, Remedy, Skip, SkipCause};
use crate::workflow::schema::Trigger;
use crate::workflow::template::{self, Root};
use crate::workflow::{Digest, Task, TaskIx, Work};

pub enum TaskDecision {
    /// It executes because an earlier task does.
    Downstream(String),
    /// It executes for a reason of its own. With a block if it succeeded, and nobody has said to run it again.
    Root(String, Option<Block>),
    /// It is settled by these events as the run opens.
    Settled(Fate, String, Vec<Event>),
    Blocked(Block),
}

pub struct Examination<'d, 'a> {
    pub draft: &'d Draft<'a>,
    /// The fate of each task that has been decided.
    pub fates: &'d [Option<Fate>],
    /// Whether it waits only for a list, and whether the operator said to leave it as it is.
    pub awaits_only_its_list: bool,
    pub is_to_keep: bool,
    /// The latest of them that will write to memory afresh.
    pub memory_writer: Option<TaskIx>,
    pub task: TaskIx,
    pub candidate: Option<&'d Candidate<'d, 'a>>,
}

impl Examination<'_, '_> {
    pub fn finding(&self) -> Result<TaskDecision, Refusal> {
        let finding = self.own_finding()?;
        let kept = self.candidate.filter(|_| self.is_to_keep && !matches!(finding, TaskDecision::Settled(..)));
        Ok(kept
            .and_then(|it| Some(self.kept(it, it.as_it_is()?, None, "it is kept as it is".to_owned())))
            .unwrap_or(finding))
    }

    fn own_finding(&self) -> Result<TaskDecision, Refusal> {
        let (draft, definition) = (self.draft, self.definition());
        if draft.preview.task(self.task).superseded_by.is_some() {
            let reason = "a revision that carries over superseded it";
            return Ok(TaskDecision::Settled(Fate::Skip, reason.to_owned(), Vec::new()));
        }
        if let Some(result) = draft.options.supplied(definition) {
            let events = supply(draft, self.task, result)?;
            let supplied = |()| TaskDecision::Settled(Fate::Supply, "it was done by hand".to_owned(), events);
            return Ok(
                check_certainty(draft.situation.history, definition).map_or_else(TaskDecision::Blocked, supplied)
            );
        }
        if let Some(fresh) = definition.needs.iter().find(|need| !stands(draft, self.fates, **need)) {
            return Ok(self.while_listed().unwrap_or_else(|| self.downstream(self.follows(*fresh))));
        }
        Ok(match (readiness(&draft.preview, self.task), self.candidate) {
            (Readiness::Skip(skip), _) => self.unwanted(skip),
            _ if let Some(reason) = draft.orders.redo.get(&definition.id) => TaskDecision::Root(reason.clone(), None),
            _ if draft.options.has_root(definition) => self.root("it was chosen as a root".to_owned(), None),
            (_, None) => self.objection(self.block(BlockCode::NewTaskOutsideRepairClosure, "it is new")),
            (readiness, Some(candidate)) => {
                match (result_of(draft.situation.source, candidate.old), readiness) {
                    (None, _) => self.unfinished(candidate),
                    _ if candidate.was_undone() => self.root("it was compensated".to_owned(), None),
                    (_, Readiness::Broken(why)) => self.objection(self.block(
                        BlockCode::ResolvedInputDigestMismatch,
                        format!("its condition no longer renders: {why}"),
                    )),
                    (Some(result), _) => self.reuse(candidate, result),
                }
            }
        })
    }

    fn definition(&self) -> &Task {
        &self.draft.preview.plan.tasks[self.task]
    }

    fn block(&self, rule: BlockCode, message: impl Into<String>) -> Block {
        Block::rerun(&self.definition().id, rule, message)
    }

    /// A task that must not happen twice keeps its result by a waiver.
    fn downstream(&self, reason: String) -> TaskDecision {
        let waived = self.candidate.filter(|_| self.draft.options.waives(self.definition()));
        let Some((candidate, result)) = waived.and_then(|it| Some((it, it.keep()?))) else {
            return TaskDecision::Downstream(reason);
        };
        let edited = in_words(candidate.comparison.edits()).map(|edits| format!("and {edits}, ")).unwrap_or_default();
        self.kept(candidate, result, None, format!("{reason}, which runs again, {edited}but was waived"))
    }

    fn follows(&self, need: TaskIx) -> String {
        let tasks = &self.draft.preview.plan.tasks;
        match (&tasks[need].work, &self.definition().work, self.candidate.filter(|_| self.awaits_only_its_list)) {
            (Work::List(_), Work::Gather, _) => "its list is not yet known".to_owned(),
            (.., Some(it)) if let Some(edits) = in_words(it.comparison.all()) => {
                format!("{edits}; it runs if it is still listed")
            }
            (Work::List(_), ..) => "it runs if it is still listed".to_owned(),
            _ => format!("it follows `{}`", tasks[need].name()),
        }
    }

    /// What becomes of a task of an item is settled when its list is known, unless it is sure to run by now.
    fn while_listed(&self) -> Option<TaskDecision> {
        let (draft, definition) = (self.draft, self.definition());
        let is_ordered = draft.orders.redo.contains_key(&definition.id) || draft.options.has_root(definition);
        let candidate = self.candidate.filter(|_| self.awaits_only_its_list && !is_ordered)?;
        let was_left_out = draft
            .situation
            .source
            .task(candidate.old)
            .outcome()
            .is_some_and(|it| it.skip_cause().is_some() && !it.is_broken());
        if was_left_out && candidate.comparison.all().next().is_none() {
            return Some(TaskDecision::Settled(
                Fate::Skip,
                "it was skipped, and is looked at again".to_owned(),
                Vec::new(),
            ));
        }
        let (result, files) =
            (candidate.while_listed()?, item_files(&draft.preview, self.task, draft.situation.observations.current()));
        Some(self.kept(candidate, result, Some(files), "if it is still listed, and unchanged".to_owned()))
    }

    fn kept(
        &self,
        candidate: &Candidate<'_, '_>,
        ReusableResult { success, provenance }: ReusableResult,
        item_files: Option<BTreeMap<String, Digest>>,
        reason: String,
    ) -> TaskDecision {
        let before = self.draft.situation.source.task(candidate.old);
        let (assignee, memory) =
            before.kept.as_ref().map_or((&before.assignee, &before.memory), |it| (&it.assignee, &it.memory));
        let kept =
            Box::new(Kept { success, assignee: assignee.clone(), provenance, memory: memory.clone(), item_files });
        TaskDecision::Settled(Fate::Reuse, reason, vec![Event::TaskKept { task: self.task, kept }])
    }

    /// A condition is evaluated again, and what it leaves out stays out, whatever became of that before.
    fn unwanted(&self, skip: Skip) -> TaskDecision {
        let is_unsettled = |_: &TaskIx| skip.cause == SkipCause::Condition && reads_memory(self.definition());
        if let Some(writer) = self.memory_writer.filter(is_unsettled) {
            let writer = &self.draft.preview.plan.tasks[writer].id;
            return TaskDecision::Downstream(format!("its condition reads memory, which `{writer}` writes again"));
        }
        let reason = format!("it is skipped, since {}", skip.cause.in_words());
        let settled = Event::TaskSettled { task: self.task, outcome: Outcome::Skipped(skip) };
        TaskDecision::Settled(Fate::Skip, reason, vec![settled])
    }

    /// A task for which the source has no result.
    fn unfinished(&self, candidate: &Candidate<'_, '_>) -> TaskDecision {
        let source = self.draft.situation.source;
        match source.task(candidate.old).outcome() {
            Some(failed @ Outcome::Failed(_)) if self.stays_recovered(candidate) => {
                let provenance = carried_from(source, candidate.old, Disposition::Reused);
                self.carry(candidate, "its failure was recovered by a revision".to_owned(), failed.clone(), provenance)
            }
            Some(Outcome::Failed(_)) => {
                let edited = in_words(candidate.comparison.all()).map(|changes| format!(", and {changes}"));
                let block =
                    self.block(BlockCode::SourceTaskNotSuccessful, format!("it failed{}", edited.unwrap_or_default()));
                self.objection(block.or(Remedy::Supply { task: self.definition().id.clone() }))
            }
            Some(Outcome::Cancelled) => self.root("it did not finish".to_owned(), None),
            _ => self.root("it never ran".to_owned(), None),
        }
    }

    /// A recovered failure is history, unless it was corrected or a task that no revision replaced still needs it.
    fn stays_recovered(&self, candidate: &Candidate<'_, '_>) -> bool {
        let preview = &self.draft.preview;
        let does_without = |task: &TaskIx| {
            preview.task(*task).superseded_by.is_some()
                || preview.plan.tasks[*task].trigger == Some(Trigger::Always)
                || (preview.plan.tasks[*task].work == Work::Gather && preview.plan.tasks.is_replaced(self.task))
        };
        preview.task(self.task).recovered_by.is_some()
            && candidate.is_unchanged()
            && preview.plan.tasks.dependents(self.task).iter().all(does_without)
    }

    fn reuse(&self, candidate: &Candidate<'_, '_>, result: ReusableResult) -> TaskDecision {
        let (ReusableResult { success, mut provenance }, waiver) = match candidate.check(result) {
            Ok(checked) => checked,
            Err(block) => return self.objection(block),
        };
        let reason = match (waiver, &provenance.reconciled) {
            (Some(waiver), _) => {
                (provenance.waiver, provenance.signed) = (Some(waiver), Some(self.draft.preview.header.signed.clone()));
                in_words(candidate.comparison.all())
                    .or_else(|| self.draft.orders.waived.get(&self.definition().id).cloned())
                    .map_or("its untyped text was waived".to_owned(), |changes| format!("{changes}, which was waived"))
            }
            (None, Some(effect)) => format!("effect {effect} was reconciled as applied"),
            (None, None) => format!("nothing changed since run {}", provenance.run),
        };
        self.carry(candidate, reason, success.into(), provenance)
    }

    fn carry(
        &self,
        candidate: &Candidate<'_, '_>,
        reason: String,
        outcome: Outcome,
        provenance: Provenance,
    ) -> TaskDecision {
        let before = self.draft.situation.source.task(candidate.old);
        let (assignee, memory) = (before.assignee.clone(), before.memory.clone());
        let carried =
            Event::TaskCarried { task: self.task, outcome, assignee, provenance: Box::new(provenance), memory };
        TaskDecision::Settled(Fate::Reuse, reason, vec![carried])
    }

    /// An ordinary reason not to reuse a task makes it a root, unless the operator chose the roots.
    fn objection(&self, block: Block) -> TaskDecision {
        if !self.definition().is_scaffold() && (!self.draft.options.from.is_empty() || !block.rule.makes_a_root()) {
            return TaskDecision::Blocked(block);
        }
        self.root(block.message, block.remedies.into_iter().find(|it| matches!(it, Remedy::Waive { .. })))
    }

    fn root(&self, reason: String, alternative: Option<Remedy>) -> TaskDecision {
        let source = self.draft.situation.source;
        let stands = self.candidate.is_some_and(|it| source.task(it.old).success().is_some() && !it.was_undone());
        let block = (stands && !self.draft.options.restart_successful && !self.definition().is_scaffold()).then(|| {
            let message = format!("it succeeded, and would run again because {reason}");
            let remedies = [Remedy::RestartSuccessful].into_iter().chain(alternative).collect();
            Block::new(&self.definition().id, BlockCode::SuccessfulRootRequiresAcknowledgement, message, remedies)
        });
        TaskDecision::Root(reason, block)
    }
}

/// Whether a task gives its dependents no reason to run again.
fn stands(draft: &Draft<'_>, fates: &[Option<Fate>], task: TaskIx) -> bool {
    fates[task.position()].is_some_and(Fate::stands) && draft.preview.task(task).outcome().is_some()
}

/// Whether a task lies in an item whose list is not yet known, and rests on nothing else that runs again.
pub fn awaits_only_its_list(draft: &Draft<'_>, fates: &[Option<Fate>], task: TaskIx) -> bool {
    let (preview, tasks) = (&draft.preview, &draft.preview.plan.tasks);
    let is_undecided = |need: TaskIx| {
        let kept = preview.task(need).kept.as_ref();
        kept.map_or(fates[need.position()] == Some(Fate::Skip) && !stands(draft, fates, need), |it| {
            it.item_files.is_some()
        })
    };
    let (lister, mut grounds) = (tasks.lister_of(task).map(|(lister, _)| lister), tasks.grounds(task));
    let is_first = lister.is_some_and(|lister| !stands(draft, fates, lister)) && tasks[task].work != Work::Gather;
    grounds.extend(lister.filter(|_| !is_first));
    tasks[task].patterns.is_none()
        && (is_first || grounds.iter().copied().any(is_undecided))
        && grounds.iter().all(|need| stands(draft, fates, *need) || is_undecided(*need))
}

/// Whether a task's condition could read memory, by itself or through its `vars`.
fn reads_memory(task: &Task) -> bool {
    let mut reads = false;
    let mut look = |text: &str| reads |= template::references(text).iter().flatten().any(|it| it.root == Root::Memory);
    if let Some(when) = &task.when {
        look(&when.template);
    }
    task.vars.values().for_each(|value| template::each_text(value, &mut look));
    reads
}
