//! A no, and the ways on from it.

use serde::Serialize;

use super::{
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
