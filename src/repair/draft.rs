//! The new run while it is being planned: its opening events, and what its workspace will hold.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::options::{RepairOptions, Situation};
use super::orders::Orders;
use crate::run::rules::job::RenderedWork;
use crate::run::rules::{patch, signals};
use crate::run::{Event, FileRecord, Files, Proposer, Revision, RunState, Survey};
use crate::workflow::schema::Patch;
use crate::workflow::{ItemList, TaskIx};

pub struct Draft<'a> {
    pub situation: &'a Situation<'a>,
    pub options: &'a RepairOptions,
    pub orders: Orders,
    /// The fold of `opening`.
    pub preview: RunState,
    pub opening: Vec<Event>,
    /// The last carried task that wrote each path, and what it left there.
    pub artifacts: BTreeMap<String, (TaskIx, FileRecord)>,
    /// Those of them that are only in the workspace so far.
    pub unstored: Files,
    /// As `artifacts`, for what file actions and file tools wrote.
    pub written: BTreeMap<String, (TaskIx, FileRecord)>,
    moved_source: OnceCell<Cow<'a, RunState>>,
}

pub struct Uncollected {
    pub glob: String,
    pub why: String,
}

impl<'a> Draft<'a> {
    pub fn new(situation: &'a Situation<'a>, options: &'a RepairOptions, orders: Orders) -> Self {
        let mut draft = Self {
            situation,
            options,
            orders,
            written: BTreeMap::new(),
            preview: RunState::new(situation.header.clone(), situation.target.clone(), situation.source.blobs.clone()),
            opening: Vec::new(),
            artifacts: BTreeMap::new(),
            unstored: Files::new(),
            moved_source: OnceCell::new(),
        };
        draft.emit(Event::RunStarted {});
        signals::untaken(situation.source)
            .for_each(|signal| draft.emit(Event::Signalled { signal: signal.clone().into() }));
        draft.carry_lists(0);
        draft
    }

    /// Gives each fan-out from this position on the items that it had in the source, until it lists them anew.
    fn carry_lists(&mut self, mut position: usize) {
        while position < self.preview.plan.tasks.len() {
            let (task, tasks, old) =
                (TaskIx::new(position), &self.preview.plan.tasks, &self.situation.source.plan.tasks);
            let items = |it: &ItemList| it.identify(old.listed_values(old.counterpart(tasks[task].identity())?)?).ok();
            if let Some(items) = tasks.listing(task).and_then(items) {
                self.emit(Event::ItemsListed { task, items });
            }
            position += 1;
        }
    }

    pub fn emit(&mut self, event: Event) {
        self.opening.push(self.preview.advance(self.situation.header.created_at, event).event);
    }

    /// The source, had it been given the new run's inputs. It is copied once at most.
    pub fn source_with_new_inputs(&self) -> &RunState {
        self.moved_source.get_or_init(|| {
            let (mut source, inputs) = (Cow::Borrowed(self.situation.source), &self.preview.plan.inputs);
            if source.plan.inputs != *inputs {
                Arc::make_mut(&mut source.to_mut().plan).inputs.extend(inputs.clone());
            }
            source
        })
    }

    /// The files that a task would read at its place in the run, having read `before` and then `made` some of its own.
    /// The workspace shows the end of the source instead, by when it and later tasks may have written over them.
    pub fn reads(
        &self,
        task: TaskIx,
        job: &RenderedWork,
        before: &Files,
        made: Option<&Files>,
    ) -> Result<Files, String> {
        let Some(survey) = job.survey(&self.preview, task, &self.preview.memory).map_err(|why| why.message)? else {
            return Ok(Files::new());
        };
        // What a pattern no longer matches shows as a change, unless it is an artifact that will be put back.
        let mut files = self.situation.observations.survey(&Survey { required: Vec::new(), ..survey })?;
        for (path, own) in made.into_iter().flatten() {
            if files.get(path).is_none_or(|found| found.digest == own.digest) {
                files.remove(path);
                files.extend(before.get(path).map(|file| (path.clone(), *file)));
            }
        }
        let handed_on = before.keys().filter_map(|path| Some((path.clone(), self.artifacts.get(path)?.1)));
        files.extend(handed_on);
        Ok(files)
    }

    /// The artifacts of a task that ended with nobody there to collect them, as the workspace has them.
    pub fn collect(&self, task: TaskIx) -> Result<Files, Uncollected> {
        let mut artifacts = Files::new();
        for glob in &self.preview.plan.tasks[task].artifacts {
            let uncollected = |why| Uncollected { glob: glob.clone(), why };
            let mut found = self.situation.observations.artifacts(glob).map_err(uncollected)?;
            if found.is_empty() {
                return Err(uncollected(format!("no file matches its artifact `{glob}`")));
            }
            for (path, file) in &mut found {
                file.withheld = file.special.is_none() && self.situation.observations.holds_secret(path);
            }
            artifacts.append(&mut found);
        }
        Ok(artifacts)
    }
}

/// Applies a revision's patch to the corrected plan, and gives its trigger there, or says why it no longer fits.
pub fn carry(draft: &mut Draft<'_>, revision: &Revision) -> Result<Option<TaskIx>, String> {
    let trigger = revision.trigger.map(|old| {
        let old = &draft.situation.source.plan.tasks[old];
        draft.preview.plan.tasks.counterpart(old.identity()).ok_or_else(|| format!("its trigger `{}` is gone", old.id))
    });
    let trigger = trigger.transpose()?;
    // Whoever starts the repair has seen in its plan what a corrected patch changes.
    let (patch, approver) = match corrected(draft, revision, trigger) {
        Some(patch) => (patch, &draft.preview.header.signed.actor),
        None => (&revision.patch, &revision.approver),
    };
    let mut problems = Vec::new();
    let compiled = patch::compile(&draft.preview, patch, revision.proposer, &mut problems);
    if !problems.is_empty() {
        return Err(problems.join("; "));
    }
    let (carried, known) = (
        Revision { trigger, outcome: revision.outcome, approver: approver.clone(), ..compiled },
        draft.preview.plan.tasks.len(),
    );
    let carried = if revision.replaces.is_some() { patch::replacing_item(&draft.preview, carried) } else { carried };
    draft.emit(Event::PlanRevised { revision: Box::new(carried) });
    draft.carry_lists(known);
    Ok(trigger)
}

/// A rule's patch is part of the workflow, so that is where a task that it adds is corrected.
fn corrected<'a>(draft: &'a Draft<'_>, revision: &Revision, trigger: Option<TaskIx>) -> Option<&'a Patch> {
    let plan = &draft.preview.plan;
    let replanner = plan.recovery.replanner.as_ref().filter(|_| revision.proposer == Proposer::Rules)?;
    patch::by_rule(replanner, &plan.tasks[trigger?], revision.outcome?).filter(|patch| **patch != revision.patch)
}
