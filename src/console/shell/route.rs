//! The address of each screen. Screens open one another by route, so none of them imports another.

use std::path::PathBuf;

use crate::console::keys::Action;
use crate::run::{ApprovalNo, EffectId, NextStep, RunId, Time};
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
    /// Asks the probes of many effects at once, and leaves a single one to `Verdicts`.
    Reconcile(Vec<SelectedTask>, Afterwards),
    /// Walks through the effects in doubt one by one.
    Verdicts(Vec<SelectedTask>, Afterwards),
    /// One verb for several runs.
    Batch(BatchVerb, Vec<RunId>),
    /// The events that hooks have failed to take.
    Hooks(Vec<String>),
    Note(SelectedTask),
    /// With no other run, the last success.
    Compare(RunId, Option<RunId>),
    Report(RunId),
    RunSlot(PathBuf, Time),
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BatchVerb {
    Repair,
    Retry,
    Review,
    Resume,
    Cancel,
    Dismiss,
}

/// A run, and the task of it that a person had selected.
#[derive(Clone, Debug, Default, PartialEq)]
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

impl Destination {
    /// Where the console takes a step, with the key that leads there and what the footer calls that.
    pub fn of(step: NextStep, task: Option<TaskId>, then: Afterwards) -> Option<(Self, Action, &'static str)> {
        use NextStep as Step;
        Some(match step {
            Step::Open { run: Some(run) } | Step::Inspect { run } | Step::ListEffects { run } => {
                (Self::Run(run), Action::OpenSource, "open that run")
            }
            Step::Resume { run } => (Self::Resume(run?), Action::Resume, "resume that run"),
            Step::Cancel { run } | Step::Kill { run } => (Self::Cancel(run, then), Action::Cancel, "cancel that run"),
            Step::Retry { run } | Step::RetryFrom { run, .. } => (Self::Retry(run), Action::Retry, "retry that run"),
            Step::Repair { run, .. } | Step::Continue { run, .. } => {
                (Self::Repair(run), Action::Repair, "repair that run")
            }
            Step::Compensate { run, task } => {
                (Self::Compensate(SelectedTask { run, task }, then), Action::Compensate, "compensate")
            }
            Step::CompensateByHand { run, task } => {
                return Self::of(Step::Compensate { run, task: Some(task) }, None, then);
            }
            Step::InspectEffect { effect } | Step::Probe { effect } | Step::Reconcile { effect, .. } => {
                (Self::Reconcile(vec![SelectedTask { run: effect.run, task }], then), Action::Reconcile, "reconcile")
            }
            Step::Settle { run } => {
                (Self::Reconcile(vec![SelectedTask { run, task }], then), Action::Reconcile, "reconcile")
            }
            Step::KillEffect { effect } => (Self::Kill(effect), Action::Kill, "kill it"),
            Step::ListApprovals { run } | Step::Signal { run, .. } => {
                (Self::Review(SelectedTask { run, task }), Action::Review, "review")
            }
            _ => return None,
        })
    }
}
