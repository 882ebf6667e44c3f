//! A no, and the ways on from it.

use derive_more::Display;
use serde::Serialize;

use super::NextStep;
use super::ids::{EffectId, RunId};
use super::next_step::Hint;
use crate::workflow::TaskId;

/// Why something was not done, and the way forward.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub ground: Ground,
    pub code: &'static str,
    pub message: String,
    pub hint: Hint,
    /// The best first, where there are several.
    pub ways: Vec<Way>,
}

/// A remedy, with the command that takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Way {
    #[serde(flatten)]
    pub remedy: Remedy,
    pub command: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    /// What was given is wrong.
    Input,
    /// It would not be safe, or comes too late.
    Safety,
    /// What was named does not exist.
    Unknown,
}

impl Refusal {
    pub fn input(code: &'static str, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self { ground: Ground::Input, code, message: message.into(), hint: hint.into(), ways: Vec::new() }
    }

    pub fn safety(code: &'static str, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self { ground: Ground::Safety, ..Self::input(code, message, hint) }
    }

    pub fn unknown(what: &str, name: impl std::fmt::Display, hint: impl Into<Hint>) -> Self {
        Self { ground: Ground::Unknown, ..Self::input("unknown_id", format!("there is no {what} `{name}`"), hint) }
    }
}

/// A way past a block or a refusal. It is displayed in a few words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remedy {
    #[display("run {task} again, as a root")]
    AddRoot { task: TaskId },
    #[display("leave {name} out of the roots")]
    DropRoot { name: String },
    #[display("run it again, though it succeeded")]
    RestartSuccessful,
    /// All that it takes to be rid of results that are unproven.
    #[serde(rename = "restart_successful")]
    #[display("{}", if *restart { "run them again" } else { "reuse them all the same, since they must not happen twice" })]
    RunAgain { restart: bool, repeat: Vec<String>, waive: Vec<String> },
    /// `repeat` has the clean-ups among them that run again.
    #[display("say that this does not matter to them")]
    Unrelated { globs: Vec<String>, repeat: Vec<String> },
    #[display("reuse {task} all the same")]
    Waive { task: TaskId },
    #[display("leave {task}, and what follows it, as they are")]
    Keep { task: TaskId },
    #[display("go on with the conversation of {task}")]
    Continue { task: TaskId },
    #[display("give the result of {task} by hand")]
    Supply { task: TaskId },
    #[display("say that {task} is safe to run twice")]
    Repeat { task: TaskId },
    #[display("settle effect {effect}")]
    Reconcile { effect: EffectId },
    /// `manual` if the task declares no undo step in that run.
    #[display("undo {task} {}", if *manual { "by hand, and record that" } else { "first" })]
    Compensate { run: RunId, task: TaskId, manual: bool },
    /// Another run has already done the work, so go on from there.
    #[display("repair run {run} instead")]
    RepairInstead { run: RunId },
    #[display("go on with run {run}")]
    Resume { run: RunId },
    #[display("watch run {run} to its end")]
    Watch { run: RunId },
    #[display("cancel run {run}")]
    Cancel { run: RunId },
    #[display("wait for the command of effect {effect}, or end it")]
    Kill { effect: EffectId },
    #[display("say that this is new work, to be done again")]
    Again,
    #[display("if it is the same task, give {task} the key `renamedFrom: {from}`")]
    Rename { task: TaskId, from: String },
    /// Undo the edit that took a task away, or changed its business key.
    #[display("put {name} back as it was")]
    PutBack { name: String },
    /// Waive a task that is gone.
    #[display("say that nothing here repeats what {name} has done")]
    Forget { name: String },
    #[display("move {path} away, so that the stored copy is put back")]
    MoveFile { path: String },
    /// The work is known to have been done, but its artifact is neither stored nor in the workspace.
    #[display("put {path} in the workspace, and plan again")]
    ProvideFile { path: String },
}

impl Remedy {
    /// Whether taking it could have a mutation made a second time.
    pub fn may_repeat(&self) -> bool {
        match self {
            Self::Repeat { .. } | Self::Again | Self::Forget { .. } => true,
            Self::RunAgain { repeat, .. } | Self::Unrelated { repeat, .. } => !repeat.is_empty(),
            _ => false,
        }
    }

    /// The step that takes it, unless it is a flag of the refused command or an edit.
    pub fn step(&self) -> Option<NextStep> {
        Some(match self.clone() {
            Self::Reconcile { effect } => NextStep::Reconcile { effect, probed: None },
            Self::Compensate { run, task, manual: true } => NextStep::CompensateByHand { run, task },
            Self::Compensate { run, task, .. } => NextStep::Compensate { run, task: Some(task) },
            Self::RepairInstead { run } => NextStep::Repair { file: None, run },
            Self::Resume { run } => NextStep::Resume { run: Some(run) },
            Self::Watch { run } => NextStep::Open { run: Some(run) },
            Self::Cancel { run } => NextStep::Cancel { run },
            Self::Kill { effect } => NextStep::KillEffect { effect },
            _ => return None,
        })
    }
}
