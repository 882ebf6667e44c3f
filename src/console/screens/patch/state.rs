//! The patch wizard's state, and what each change does to it.

use derive_more::Display;
use tempfile::NamedTempFile;

use super::draft;
use super::preview::{Preview, Side};
use crate::console::graph::GraphPane;
use crate::console::shell::{Commands, Frame, JobQueue, Notice};
use crate::console::widget::{Cursor, Form};
use crate::ops::Store;
use crate::run::{ApprovalNo, RunId, Stage};
use crate::workflow::schema::Patch;
use crate::workflow::{Source, TaskIx};

pub const REASON: &str = "Reason";

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Display)]
pub enum PatchStep {
    Trigger,
    #[display("Changes")]
    Graph,
    /// A side step of the graph.
    #[display("Add a task")]
    Add,
    Commands,
    Decision,
    Reason,
    Confirm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatchDecision {
    Apply,
    Edit,
    Reject,
}

pub struct PatchWizard {
    pub(super) store: Store,
    pub(super) run: RunId,
    pub(super) approval: Option<ApprovalNo>,
    pub(super) frame: Frame<PatchStep>,
    pub(super) preview: Option<Result<Preview, String>>,
    pub(super) is_loading: bool,
    pub(super) graph: GraphPane,
    pub(super) side: Side,
    pub(super) cursor: Cursor,
    pub(super) new_task: Form,
    pub(super) reason: Form,
    /// The file that is being edited. It is kept while it does not parse, so that no edit is lost.
    file: Option<NamedTempFile>,
}

impl PatchWizard {
    pub fn new(store: Store, run: RunId, approval: Option<ApprovalNo>) -> Self {
        Self {
            store,
            run,
            approval,
            frame: Frame::at(if approval.is_some() { PatchStep::Trigger } else { PatchStep::Graph }),
            preview: None,
            is_loading: false,
            graph: GraphPane::default(),
            side: Side::After,
            cursor: Cursor::default(),
            new_task: Form::default(),
            reason: Form::new([(REASON, "")]),
            file: None,
        }
    }

    pub(super) fn preview(&self) -> Option<&Preview> {
        self.preview.as_ref()?.as_ref().ok()
    }

    /// Only what was asked can be rejected.
    pub(super) fn decisions(&self) -> &'static [PatchDecision] {
        &[PatchDecision::Apply, PatchDecision::Edit, PatchDecision::Reject][..2 + usize::from(self.approval.is_some())]
    }

    pub(super) fn decision(&self) -> PatchDecision {
        self.decisions()[self.cursor.index]
    }

    /// The selected task, if it is of the plan and has not started.
    pub(super) fn pending(&self) -> Option<TaskIx> {
        let (run, index) = (&self.preview()?.run, self.graph.selected()?);
        (index < run.plan.tasks.len())
            .then(|| TaskIx::new(index))
            .filter(|task| run.task(*task).stage == Stage::Pending)
    }

    /// Checks a patch against the run as it is now. With none, it is the proposal.
    pub(super) fn check(&mut self, draft: Option<Patch>, commands: &mut Commands) {
        let (run, approval) = (self.run.clone(), self.approval);
        self.is_loading = true;
        let work = move |store: &Store| Preview::new(store, &run, approval, draft);
        commands.attempt(JobQueue::Think, work, |wizard: &mut Self, preview, _| {
            let is_first = wizard.preview.replace(preview).is_none();
            wizard.is_loading = false;
            wizard.turn_to(Side::After);
            let trigger = wizard.preview().and_then(|preview| preview.trigger).filter(|_| is_first);
            if let Some(task) = trigger {
                wizard.graph.select(task.position());
            }
        });
    }

    pub(super) fn change(&mut self, commands: &mut Commands, change: impl FnOnce(&mut Patch, &Preview)) {
        let Some(preview) = self.preview() else { return };
        let mut patch = preview.patch.clone();
        change(&mut patch, preview);
        self.file = None;
        self.check(Some(patch), commands);
    }

    pub(super) fn turn_to(&mut self, side: Side) {
        self.side = side;
        if let Some((layout, marks)) = self.preview().map(|preview| preview.picture(side)) {
            self.graph.show(layout, marks);
        }
    }

    pub(super) fn edit(&mut self, commands: &mut Commands) {
        let Some(patch) = self.preview().map(|preview| preview.patch.clone()) else { return };
        let kept = self.file.take();
        self.is_loading = true;
        let work = move |_: &Store| kept.map_or_else(|| draft::write_file(&patch), Ok);
        commands.job(JobQueue::Think, work, |wizard: &mut Self, file, commands| {
            wizard.is_loading = file.is_ok();
            match file {
                Ok(file) => {
                    commands.edit(wizard.file.insert(file).path().to_owned(), draft::first_line(), Self::read_back)
                }
                Err(error) => {
                    commands.say(Notice::Failed(format!("cannot write the patch to a temporary file: {error}")))
                }
            }
        });
    }

    fn read_back(&mut self, commands: &mut Commands) {
        let Some(path) = self.file.as_ref().map(|file| file.path().to_owned()) else { return };
        let work = move |_: &Store| Source::read(&path)?.value::<Patch>();
        commands.job(JobQueue::Think, work, |wizard: &mut Self, read, commands| {
            wizard.is_loading = false;
            wizard.cursor = Cursor::default();
            match read {
                Ok(edited) => {
                    wizard.frame.go(PatchStep::Graph);
                    wizard.change(commands, |patch, _| *patch = edited);
                }
                Err(diagnostics) => {
                    wizard.frame.refuse(format!("Your edit is kept, but not taken. Edit it again.\n{diagnostics}"))
                }
            }
        });
    }
}
