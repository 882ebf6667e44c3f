//! A no, and the ways on from it.

use std::fmt;

use serde::Serialize;

use super::{
    NextStep,
    ids::{EffectId, RunId},
    next_step::Hint,
};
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remedy {
    AddRoot {
        task: TaskId,
    },
    DropRoot {
        name: String,
    },
    RestartSuccessful,
    Waive {
        task: TaskId,
    },
    Supply {
        task: TaskId,
    },
    Repeat {
        task: TaskId,
    },
    Reconcile {
        effect: EffectId,
    },
    /// `manual` if the task declares no undo step in that run.
    Compensate {
        run: RunId,
        task: TaskId,
        manual: bool,
    },
    /// Another run has already done the work, so go on from there.
    RepairInstead {
        run: RunId,
    },
    Resume {
        run: RunId,
    },
    Watch {
        run: RunId,
    },
    Cancel {
        run: RunId,
    },
    /// End what is left of an effect's command.
    Kill {
        effect: EffectId,
    },
    /// Say that this is new work.
    Again,
    /// Give `task` the key `renamedFrom`.
    Rename {
        task: TaskId,
        from: String,
    },
    /// Undo the edit that took a `once` task away, or changed its business key.
    PutBack {
        name: String,
    },
    /// Waive a `once` task that is gone.
    Forget {
        name: String,
    },
    /// Once the workspace's copy is out of the way, the stored one is put back.
    MoveFile {
        path: String,
    },
    /// The work is known to have been done, but its artifact is neither stored nor in the workspace.
    ProvideFile {
        path: String,
    },
}

impl Remedy {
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

/// In a few words.
impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddRoot { task } => write!(f, "run {task} again, as a root"),
            Self::DropRoot { name } => write!(f, "leave {name} out of the roots"),
            Self::RestartSuccessful => f.write_str("run it again, though it succeeded"),
            Self::Waive { task } => write!(f, "reuse {task} all the same"),
            Self::Supply { task } => write!(f, "give the result of {task} by hand"),
            Self::Repeat { task } => write!(f, "say that {task} is safe to run twice"),
            Self::Reconcile { effect } => write!(f, "settle effect {effect}"),
            Self::Compensate { task, manual: false, .. } => write!(f, "undo {task} first"),
            Self::Compensate { task, manual: true, .. } => write!(f, "undo {task} by hand, and record that"),
            Self::RepairInstead { run } => write!(f, "repair run {run} instead"),
            Self::Resume { run } => write!(f, "go on with run {run}"),
            Self::Watch { run } => write!(f, "watch run {run} to its end"),
            Self::Cancel { run } => write!(f, "cancel run {run}"),
            Self::Kill { effect } => write!(f, "wait for the command of effect {effect}, or end it"),
            Self::Again => f.write_str("say that this is new work, to be done again"),
            Self::Rename { task, from } => {
                write!(f, "if it is the same task, give {task} the key `renamedFrom: {from}`")
            }
            Self::PutBack { name } => write!(f, "put {name} back as it was"),
            Self::Forget { name } => write!(f, "say that nothing here repeats what {name} has done"),
            Self::ProvideFile { path } => write!(f, "put {path} in the workspace, and plan again"),
            Self::MoveFile { path } => write!(f, "move {path} away, so that the stored copy is put back"),
        }
    }
}
