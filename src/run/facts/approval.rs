//! Questions put to an operator, each bound to a digest of what was shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::call::{Call, PermissionRequest};
use super::ids::{EffectId, EffectNo, Signed, Time};
use crate::workflow::schema::{Data, OutcomeKind, Patch, choice, record};
use crate::workflow::{Digest, Task, TaskId, TaskIx};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Subject {
    /// May this task start? `shown` is exactly what it will do.
    Task {
        task: TaskIx,
        shown: Shown,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        bound: Option<Bound>,
    },
    /// May this effect start? For a write, `before` is what the file holds now.
    Effect {
        task: TaskIx,
        effect: EffectNo,
        before: Option<String>,
        /// The effect by which this tool was already applied, for an answer that is being redone.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        redoes: Option<EffectId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        bound: Option<Bound>,
    },
    /// May the external agent that this effect is waiting for do this?
    Permission { task: TaskIx, effect: EffectNo, request: Box<PermissionRequest> },
    /// What an `ask` step asks. An answer is refused from `due` on.
    Question { task: TaskIx, message: String, due: Option<Time> },
    /// May the next round, of these tasks, start?
    Round { tasks: Vec<TaskIx> },
    /// May the plan change? With no proposal, the operator is the replanner and is asked for one.
    Patch { trigger: TaskIx, proposal: Option<Box<Proposal>> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    /// The one call that the task amounts to.
    Call(Box<Call>),
    /// What an agent will be asked.
    Prompt { agent: String, prompt: String },
    /// The task only computes this output.
    Value(serde_json::Value),
}

record! {
    /// The files that a command names, as they were when its approval was requested. Format 1 has none on record.
    #[derive(Default)]
    pub struct Bound {
        /// By each name that leads to any.
        pub files: BTreeMap<String, Digest>,
        /// Those that have changed since it was last approved.
        pub changed: Vec<String>,
    }

    pub struct Proposal {
        pub patch: Patch,
        pub proposer: Proposer,
        /// Every task that it would supersede, those that could then no longer run included.
        pub superseded: Vec<TaskId>,
    }

    /// An accepted patch, compiled.
    #[derive(Default)]
    pub struct Revision {
        /// From 1.
        pub number: u32,
        /// The task whose outcome led to it. An operator's own patch may have none.
        pub trigger: Option<TaskIx>,
        pub outcome: Option<OutcomeKind>,
        pub patch: Patch,
        pub proposer: Proposer,
        pub approver: String,
        pub added: Vec<Task>,
        pub superseded: Vec<TaskIx>,
        pub retargeted: Vec<(TaskIx, String)>,
        /// The fan-out, and its item, for which the last added task stands in.
        pub replaces: Option<(TaskIx, TaskIx)>,
    }
}

choice! {
    #[derive(Default)]
    pub enum Proposer in "snake_case" {
        Rules,
        Command,
        Agent,
        #[default]
        Operator,
    }

    pub enum Ruling in "snake_case" {
        Approved,
        Rejected,
        /// What was shown no longer stands, so nobody is asked any more.
        Withdrawn,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub subject: Subject,
    pub digest: Digest,
    pub requested_at: Time,
    pub decision: Option<(Ruling, Signed)>,
    pub decided_at: Option<Time>,
    /// The values of a question's fields.
    pub answer: Data,
}

impl Approval {
    /// Whether the task that asked for it may go on, if only to ask again.
    pub fn lets_through(&self) -> bool {
        matches!(self.ruling(), Some(Ruling::Approved | Ruling::Withdrawn))
    }

    pub fn is_approved(&self) -> bool {
        self.ruling() == Some(Ruling::Approved)
    }

    pub fn ruling(&self) -> Option<Ruling> {
        self.decision.as_ref().map(|(ruling, _)| *ruling)
    }
}

impl Subject {
    /// The task that waits for the answer.
    pub fn task(&self) -> Option<TaskIx> {
        match self {
            Self::Task { task, .. }
            | Self::Effect { task, .. }
            | Self::Permission { task, .. }
            | Self::Question { task, .. }
            | Self::Patch { trigger: task, .. } => Some(*task),
            Self::Round { .. } => None,
        }
    }

    pub fn bound(&self) -> Option<&Bound> {
        match self {
            Self::Task { bound, .. } | Self::Effect { bound, .. } => bound.as_ref(),
            Self::Permission { .. } | Self::Question { .. } | Self::Round { .. } | Self::Patch { .. } => None,
        }
    }

    /// To an operator, one effect's approval is its task's.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Task { .. } | Self::Effect { .. } => "task",
            Self::Question { .. } => "question",
            Self::Permission { .. } => "permission",
            Self::Round { .. } => "round",
            Self::Patch { .. } => "patch",
        }
    }
}

impl Revision {
    /// A failure counts as recovered only if a replacement was added.
    pub fn recovers(&self) -> Option<TaskIx> {
        self.trigger.filter(|_| self.outcome != Some(OutcomeKind::Success) && !self.added.is_empty())
    }
}
