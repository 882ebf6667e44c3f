//! The address of each screen. Screens open one another by route, so none of them imports another.

use std::path::PathBuf;

use crate::run::{ApprovalNo, EffectId, RunId};
use crate::workflow::TaskId;

/// What the console opens on.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    Home,
    /// Home, with this run's item selected.
    Inbox(RunId),
    Run(RunId),
    /// The form that starts a run of this file.
    Workflow(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Home,
    Run(RunId),
    Launch(PathBuf),
    Repair(RunId),
    Retry(RunId),
    Recover(SelectedTask),
    Reconcile(SelectedTask, Afterwards),
    Review(SelectedTask),
    /// Reviews the proposal that waits under this approval, or with none composes a patch.
    Patch(RunId, Option<ApprovalNo>),
    Kill(EffectId),
    Resume(RunId),
    Cancel(RunId, Afterwards),
    Fork(RunId),
    Replay(RunId),
    Compensate(SelectedTask, Afterwards),
    Promote(String),
    Rollback,
}

/// A run, and the task of it that a person had selected.
#[derive(Clone, Debug, PartialEq)]
pub struct SelectedTask {
    pub run: RunId,
    pub task: Option<TaskId>,
}

/// Where a wizard leads when it is done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Afterwards {
    /// To the run, which goes on.
    Watch,
    /// Back to the wizard that needed it done.
    Return,
}
