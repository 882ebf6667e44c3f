//! Everything that can happen to a run. Events are the ledger's format: a change here needs a migration.

use serde::{Deserialize, Serialize};

use super::{
    answer::Ending,
    approval::{Proposal, Proposer, Revision, Ruling, Subject},
    effect::{Reconciliation, Request},
    failure::Failure,
    header::RunStatus,
    ids::{ApprovalNo, EffectId, EffectNo, Signed, Time},
    ladder::{ChoiceSource, Episode, Ladder},
    outcome::{Outcome, Provenance, Success},
    output::Output,
};
use crate::workflow::{
    Digest, TaskIx,
    schema::{Data, Patch},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
    RunStarted {},
    RunPaused {},
    RunResumed {
        actor: String,
    },
    /// Nothing new is admitted from here on.
    StopRequested {
        cause: StopCause,
    },
    KillRequested {
        actor: String,
    },
    RunFinished {
        status: RunStatus,
        output: Output,
        error: Option<String>,
    },
    RoundOpened {
        tasks: Vec<TaskIx>,
    },

    TaskAssigned {
        task: TaskIx,
        agent: String,
    },
    /// `memory` is what the attempt read of working memory, so that it renders the same however often it is replayed.
    TaskStarted {
        task: TaskIx,
        attempt: u32,
        #[serde(default, skip_serializing_if = "Data::is_empty")]
        memory: Data,
    },
    TaskBlocked {
        task: TaskIx,
        on: Blocker,
    },
    TaskContinued {
        task: TaskIx,
    },
    /// With no failure, the last attempt is known to have done nothing, and costs none of the task's retries.
    RetryScheduled {
        task: TaskIx,
        at: Time,
        failure: Option<Box<Failure>>,
    },
    /// The task has an outcome, but its dependents wait until the replanner has had its say.
    OutcomeHeld {
        task: TaskIx,
        outcome: Outcome,
    },
    TaskSettled {
        task: TaskIx,
        outcome: Outcome,
    },
    /// The outcome comes from another run, or from an operator.
    TaskCarried {
        task: TaskIx,
        outcome: Outcome,
        assignee: Option<String>,
        provenance: Box<Provenance>,
        /// What it read of working memory, which its undo step sees too.
        #[serde(default, skip_serializing_if = "Data::is_empty")]
        memory: Data,
    },
    /// The probe that the task waited for gave no answer that could be recorded, so a person must.
    ProbeUnclear {
        task: TaskIx,
        why: String,
    },
    /// The outcome that the task is about to have rests on another effect with its business key.
    ResultTaken {
        task: TaskIx,
        effect: EffectId,
    },

    EffectRequested {
        effect: EffectNo,
        request: Box<Request>,
    },
    EffectStarted {
        effect: EffectNo,
    },
    EffectEnded {
        effect: EffectNo,
        ending: Box<Ending>,
    },
    EffectCancelled {
        effect: EffectNo,
    },
    /// It is idempotent and its processes are dead, so its task may fail with no verdict on it.
    EffectOvertaken {
        effect: EffectNo,
    },
    EffectReconciled {
        effect: EffectNo,
        reconciliation: Box<Reconciliation>,
    },

    ApprovalRequested {
        approval: ApprovalNo,
        subject: Box<Subject>,
        digest: Digest,
    },
    ApprovalDecided {
        approval: ApprovalNo,
        ruling: Ruling,
        signed: Signed,
    },

    PatchProposed {
        trigger: Option<TaskIx>,
        proposer: Proposer,
        patch: Box<Patch>,
    },
    PatchValidated {
        trigger: Option<TaskIx>,
        proposal: Box<Proposal>,
    },
    /// The replanner erred, or its patch was invalid or could not be saved. The original outcome stands.
    PatchDropped {
        trigger: TaskIx,
        problems: Vec<String>,
    },
    PlanRevised {
        revision: Box<Revision>,
    },

    RecoveryStarted {
        task: TaskIx,
        ladder: Box<Ladder>,
    },
    RecoveryChosen {
        task: TaskIx,
        action: String,
        source: ChoiceSource,
    },
    /// The task succeeded after an action, which has yet to be validated.
    RecoveryApplied {
        task: TaskIx,
        success: Box<Success>,
    },
    RecoveryValidated {
        task: TaskIx,
        episode: Box<Episode>,
    },
    RecoveryEscalated {
        task: TaskIx,
        reason: String,
    },
}

/// Why a run drains.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopCause {
    Cancel(Signed),
    Budget(String),
    Rejection(ApprovalNo),
    /// A task with `failure: stop` failed.
    Failure(TaskIx),
}

/// What a task cannot go on without.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blocker {
    Approval(ApprovalNo),
    /// A verdict on an effect of its own.
    Effect(EffectNo),
    /// The end of another effect with its business key, or the verdict on that.
    Key {
        key: Digest,
        effect: EffectId,
        is_running: bool,
    },
    /// The answer of a probe, which is not asked before `after` since a request may still land until then.
    Probe {
        effect: EffectId,
        after: Option<Time>,
    },
}

/// An event as the ledger holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    /// From 1, within its run.
    pub seq: u64,
    pub at: Time,
    pub event: Event,
}
