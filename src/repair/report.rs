//! A repair plan, as it is shown and as `--plan` prints it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::options::RepairOptions;
use super::timeline::FileChange;
use crate::run::{EffectId, Event, Files, Remedy, RunId, RunState, TaskStatus, Unrelated};
use crate::workflow::schema::choice;
use crate::workflow::{Digest, Task, TaskId};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RepairPlan {
    pub compatible: bool,
    pub source_run_id: RunId,
    pub source_workflow_digest: Digest,
    pub target_workflow_digest: Digest,
    /// Equal digests are the same plan, so a commit can tell that what was shown still holds.
    pub plan_digest: Digest,
    pub repair_roots: Vec<TaskId>,
    pub restart_successful: bool,
    pub reused_tasks: Vec<TaskId>,
    pub rerun_tasks: Vec<TaskId>,
    pub supplied_tasks: Vec<TaskId>,
    pub new_tasks: Vec<TaskId>,
    pub removed_tasks: Vec<TaskId>,
    pub changed_tasks: Vec<TaskId>,
    pub changed_inputs: Vec<Change>,
    /// The fan-outs whose lists are made anew. Their items here are those that they had in the source.
    pub unknown_lists: Vec<TaskId>,
    /// The tasks that run, and whose conversations go on or could.
    pub continuable: Vec<TaskId>,
    pub blocked_reuse: Vec<Block>,
    /// What the first block is about, if that is the one for results which cannot be proven.
    pub unproven: Option<Unproven>,
    /// The scripts that have changed, and that only tasks which run again start.
    pub assumed: BTreeSet<String>,
    /// Each glob of `--unrelated`, with what it matched.
    pub unrelated: Unrelated,
    pub warnings: Vec<String>,
    /// The target's tasks in plan order, then the removed ones.
    pub tasks: Vec<PlannedTask>,
    pub estimated_provider_tasks: usize,
    /// The tasks that will reach the outside world.
    pub estimated_fresh_effects: usize,
    pub estimated_approvals: usize,
    /// Those of them that may change something there.
    pub mutating_tasks: Vec<TaskId>,
    /// The effects in doubt whose probes are asked before the repair starts.
    pub probes: Vec<EffectId>,
    /// Artifacts that are missing from the workspace, and will be put back.
    pub restored_artifacts: Files,
    /// Artifacts of work that was done by hand or confirmed late, which will be stored from the workspace.
    pub collected_artifacts: Files,
    pub savings: Savings,
    #[serde(skip)]
    pub options: RepairOptions,
    /// The new run as it would begin, and the events that make it so.
    #[serde(skip)]
    pub preview: RunState,
    #[serde(skip)]
    pub opening: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedTask {
    pub task_id: TaskId,
    /// For one item of a fan-out or a loop, what tells it from the others.
    pub label: Option<String>,
    pub disposition: Fate,
    pub reason: String,
    pub source_state: Option<TaskStatus>,
    pub source_fingerprint: Option<Digest>,
    pub target_fingerprint: Option<Digest>,
    pub changes: Vec<Change>,
}

/// The results that would be reused, and what has changed that they may rest on.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unproven {
    pub tasks: Vec<TaskId>,
    pub files: Vec<FileChange>,
    pub variables: Vec<String>,
    pub clean_ups: Vec<TaskId>,
    /// The workspace was too large to be looked through.
    #[serde(rename = "unseen")]
    pub is_unseen: bool,
    /// What to write in the workflow so as not to be asked.
    pub hints: Vec<String>,
    /// Of the first few files, where git has what they held.
    #[serde(skip)]
    pub diffs: Vec<Change>,
}

/// One named part that differs. A side that lacks it is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    pub part: String,
    pub before: String,
    pub after: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Savings {
    pub millis: u64,
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    pub task_id: TaskId,
    pub rule: BlockCode,
    pub message: String,
    /// The roots to give with `--from`, if more roots are a way past this.
    pub suggested_repair_roots: Vec<TaskId>,
    /// The best first. There is always one.
    pub remedies: Vec<Remedy>,
}

choice! {
    pub enum Fate in "snake_case" {
        Reuse,
        Execute,
        Supply,
        /// Its condition or route leaves it out again, or a revision that carries over superseded it.
        Skip,
        Blocked,
        Removed,
    }

    pub enum BlockCode in "snake_case" {
        RepairRootMissing,
        SuccessfulRootRequiresAcknowledgement,
        DefinitionFingerprintMismatch,
        DependencySetMismatch,
        ResolvedInputDigestMismatch,
        MissingOutputContract,
        OutputContractMismatch,
        OutputDigestMismatch,
        StateDeltaMissing,
        StateDeltaInvalid,
        ArtifactIntegrity,
        UnresolvedReusedEffect,
        LegacyTaskMetadata,
        NewTaskOutsideRepairClosure,
        UnreconciledEffect,
        SourceTaskNotSuccessful,
    }
}

pub(super) fn label(task: &Task) -> Option<String> {
    task.as_item().map(|origin| origin.label.clone())
}

impl Fate {
    /// Whether the task gives its dependents no reason to run again.
    pub(super) fn stands(self) -> bool {
        matches!(self, Self::Reuse | Self::Skip)
    }
}

impl BlockCode {
    /// Whether this is an ordinary reason to run a task again, so that the planner may make it a root by itself.
    /// Damage and doubt are not: a person should see those.
    pub(super) fn makes_a_root(self) -> bool {
        matches!(
            self,
            Self::DefinitionFingerprintMismatch
                | Self::DependencySetMismatch
                | Self::ResolvedInputDigestMismatch
                | Self::OutputContractMismatch
                | Self::NewTaskOutsideRepairClosure
                | Self::SourceTaskNotSuccessful
        )
    }
}

impl Block {
    pub(super) fn new(task: &TaskId, rule: BlockCode, message: String, remedies: Vec<Remedy>) -> Self {
        Self { task_id: task.clone(), rule, message, suggested_repair_roots: Vec::new(), remedies }
    }

    /// A block that running the task again gets past.
    pub(super) fn rerun(task: &TaskId, rule: BlockCode, message: impl Into<String>) -> Self {
        Self::new(task, rule, message.into(), vec![Remedy::AddRoot { task: task.clone() }])
    }

    pub(super) fn or(mut self, remedy: Remedy) -> Self {
        self.remedies.push(remedy);
        self
    }
}
