//! How a run may recover by itself: allowed actions, and patches to its plan.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::command::{Env, Program, Safety};
use super::form::{choice, section};
use super::task::TaskSpec;
use crate::workflow::document::TextOr;

section! {
    #[derive(Default)]
    pub struct Recovery {
        #[serde(default)]
        pub mode: RecoveryMode,
        /// The default is 3.
        pub max_plan_revisions: Option<u32>,
        /// Over all revisions. The default is 20.
        pub max_added_tasks: Option<u32>,
        /// `operator` (the default), `auto`, or a command that reads the proposal and exits 0 to approve.
        pub approval: Option<TextOr<PatchGate>>,
        pub replanner: Option<Replanner>,
        /// The only things that recovery may ever run.
        pub actions: BTreeMap<String, RecoveryAction>,
        /// Which action fits which failure. The first match counts.
        pub diagnostics: Vec<Diagnosis>,
    }

    pub struct PatchGate {
        pub run: Program,
    }

    /// A replanner has exactly one of `rules`, `run`, `agent` and `operator`.
    pub struct Replanner {
        pub rules: Option<Vec<Rule>>,
        /// A command that reads the outcome as JSON, and prints a patch or nothing.
        pub run: Option<Program>,
        pub agent: Option<String>,
        pub operator: Option<bool>,
        /// What the command or the agent is asked about. The default is everything for a command, and all but
        /// `success` for an agent.
        pub outcomes: Vec<OutcomeKind>,
        /// For the command or the agent, and for the approval command. The default is 60.
        pub timeout_seconds: Option<f64>,
    }

    pub struct Rule {
        pub task: String,
        #[serde(default)]
        pub outcome: OutcomeKind,
        pub patch: Patch,
    }

    /// A change to the part of a plan that has not run.
    #[derive(Default)]
    pub struct Patch {
        pub reason: String,
        pub supersede_pending: Vec<String>,
        pub retarget_pending: Vec<Retarget>,
        pub add_tasks: Vec<TaskSpec>,
    }

    pub struct Retarget {
        pub task_id: String,
        pub assignee: String,
    }

    /// An action has `run` or `uses: resume-checkpoint`.
    pub struct RecoveryAction {
        pub description: Option<String>,
        pub run: Option<Program>,
        pub uses: Option<BuiltinRecovery>,
        /// Must exit 0 after the task has run again. Without it, a `run` action is only proposed.
        pub validate: Option<Program>,
        /// Added to the task's own `env`.
        pub env: Env,
        pub effect: Option<Safety>,
        /// The default is 1.
        pub max_attempts: Option<NonZeroU32>,
        pub timeout_seconds: Option<f64>,
    }

    pub struct Diagnosis {
        #[serde(rename = "match", default)]
        pub pattern: FailurePattern,
        pub action: String,
    }

    /// Every key that is given must match.
    #[derive(Default)]
    pub struct FailurePattern {
        pub task: Option<String>,
        pub kind: Option<FailureKind>,
        pub exit_code: Option<i32>,
        /// A regular expression.
        pub stderr: Option<String>,
    }
}

choice! {
    #[derive(Default)]
    pub enum RecoveryMode in "snake_case" {
        #[default]
        Fixed,
        Repairable,
    }

    #[derive(Default)]
    pub enum OutcomeKind in "snake_case" {
        #[default]
        Failure,
        Success,
        VerificationRejected,
    }

    pub enum BuiltinRecovery in "kebab-case" {
        ResumeCheckpoint,
    }

    /// Why a task failed.
    pub enum FailureKind in "snake_case" {
        /// A command exited non-zero.
        Exit,
        Timeout,
        /// A command died by a signal.
        Signal,
        /// The run's owner, or a remote worker, died while the effect was under way.
        Lost,
        /// A command could not be started.
        Spawn,
        /// A file or a secret could not be read or written.
        Io,
        Template,
        /// An output broke its contract.
        Validation,
        Assertion,
        Policy,
        Budget,
        /// An agent used up its turns, tool calls or tokens.
        Limit,
        Network,
        RateLimit,
        Server,
        /// An `http` step was turned down with a status that trying again would not change.
        Http,
        /// A provider refused the request.
        Provider,
        /// A dependency's result could not be handed over.
        Payload,
        VerificationRejected,
        /// An operator said no.
        Rejected,
        /// It would have repeated a mutation.
        Guard,
        Cancelled,
    }
}

/// Who approves a proposed patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatchApproval<'a> {
    Operator,
    Auto,
    Command(&'a Program),
}

impl Recovery {
    pub fn is_repairable(&self) -> bool {
        self.mode == RecoveryMode::Repairable
    }

    pub fn revision_limit(&self) -> usize {
        self.max_plan_revisions.unwrap_or(3) as usize
    }

    pub fn added_task_limit(&self) -> usize {
        self.max_added_tasks.unwrap_or(20) as usize
    }

    pub fn approver(&self) -> PatchApproval<'_> {
        match &self.approval {
            Some(TextOr::Text(word)) if word == "auto" => PatchApproval::Auto,
            Some(TextOr::Other(gate)) => PatchApproval::Command(&gate.run),
            _ => PatchApproval::Operator,
        }
    }
}
