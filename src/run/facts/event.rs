//! Everything that can happen to a run. Events are the ledger's format: a change here needs a migration.

use serde::{Deserialize, Serialize};

use super::answer::Ending;
use super::approval::{Proposal, Proposer, Revision, Ruling, Subject};
use super::effect::{Reconciliation, Request};
use super::failure::Failure;
use super::header::RunStatus;
use super::ids::{ApprovalNo, EffectId, EffectNo, Signed, Time};
use super::ladder::{ChoiceSource, Episode, Ladder};
use super::lock::LockHolder;
use super::model::Remark;
use super::outcome::{Kept, Outcome, Provenance, Success};
use super::output::Output;
use super::signal::Signal;
use crate::workflow::schema::{Data, Patch};
use crate::workflow::{Digest, Item, TaskIx};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
    /// The first event of every run.
    RunStarted {},
    /// Only an operator can move it on.
    RunPaused {},
    /// It has a new owner.
    RunResumed { actor: String },
    /// Nothing new is admitted from here on, but for clean-ups.
    StopRequested { cause: StopCause },
    /// The calls that are under way are to be ended too.
    KillRequested {
        actor: String,
        #[serde(default)]
        spares_clean_ups: bool,
    },
    /// Only verdicts can follow this.
    RunFinished { status: RunStatus, output: Output, error: Option<String> },
    /// With `gate: round`, these tasks may start.
    RoundOpened { tasks: Vec<TaskIx> },

    /// The run starts nothing while another has its lock.
    TurnAwaited { holder: LockHolder },
    /// A task has its lock for as long as it works. With none, the run has its own until it finishes.
    LockTaken { task: Option<TaskIx>, name: String },
    /// These are the items of the fan-out that `task` lists. A repair opens with its source's, and `task` may list
    /// them anew.
    ItemsListed { task: TaskIx, items: Vec<Item> },
    /// It is kept until a wait takes it.
    Signalled { signal: Box<Signal> },
    /// The values of a question's fields. Its approval follows at once.
    QuestionAnswered { approval: ApprovalNo, answer: Data },
    /// The scheduling strategy chose its agent.
    TaskAssigned { task: TaskIx, agent: String },
    /// `memory` is what the attempt read of working memory, so that it renders the same however often it is replayed.
    TaskStarted {
        task: TaskIx,
        attempt: u32,
        #[serde(default, skip_serializing_if = "Data::is_empty")]
        memory: Data,
    },
    /// The task gives up its slot, and waits.
    TaskBlocked { task: TaskIx, on: Blocker },
    /// What it waited for has come.
    TaskContinued { task: TaskIx },
    /// With no failure, the last attempt is known to have done nothing, and costs none of the task's retries.
    RetryScheduled { task: TaskIx, at: Time, failure: Option<Box<Failure>> },
    /// The task has an outcome, but its dependents wait until the replanner has had its say.
    OutcomeHeld { task: TaskIx, outcome: Outcome },
    /// The outcome is final, so its dependents are released or skipped.
    TaskSettled { task: TaskIx, outcome: Outcome },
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
    /// It will be carried over once its needs have ended, so that what follows it still waits for them.
    TaskKept { task: TaskIx, kept: Box<Kept> },
    /// Its conversation goes on from the effects before this. The operator's remarks are told to its agent.
    ConversationContinued { task: TaskIx, remarks: Vec<Remark> },
    /// The probe that the task waited for gave no answer that could be recorded, so a person must.
    ProbeUnclear { task: TaskIx, why: String },
    /// The outcome that the task is about to have rests on another effect with its business key.
    ResultTaken { task: TaskIx, effect: EffectId },

    /// A call is wanted. It may have to be approved first.
    EffectRequested { effect: EffectNo, request: Box<Request> },
    /// This is committed before the call is made, so from here on the call may have happened.
    EffectStarted { effect: EffectNo },
    /// The external agent that the call is to has opened a session, which a later call may load.
    SessionOpened { effect: EffectNo, session: String },
    /// The call answered, failed, or was lost.
    EffectEnded { effect: EffectNo, ending: Box<Ending> },
    /// It was requested, and will never be started.
    EffectCancelled { effect: EffectNo },
    /// It is idempotent and its processes are dead, so its task may fail with no verdict on it.
    EffectOvertaken { effect: EffectNo },
    /// A person, a probe or a compensation gave a verdict.
    EffectReconciled { effect: EffectNo, reconciliation: Box<Reconciliation> },

    /// `digest` is of what the operator is shown.
    ApprovalRequested { approval: ApprovalNo, subject: Box<Subject>, digest: Digest },
    /// An operator answered, or the question was withdrawn.
    ApprovalDecided { approval: ApprovalNo, ruling: Ruling, signed: Signed },

    /// It has yet to be checked.
    PatchProposed { trigger: Option<TaskIx>, proposer: Proposer, patch: Box<Patch> },
    /// It fits the run, and has yet to be approved.
    PatchValidated { trigger: Option<TaskIx>, proposal: Box<Proposal> },
    /// The replanner erred, or its patch was invalid or could not be saved. The original outcome stands.
    PatchDropped { trigger: TaskIx, problems: Vec<String> },
    /// A patch was accepted.
    PlanRevised { revision: Box<Revision> },

    /// The task failed in a way that its own retries could not mend.
    RecoveryStarted { task: TaskIx, ladder: Box<Ladder> },
    /// A round of recovery begins with this action.
    RecoveryChosen { task: TaskIx, action: String, source: ChoiceSource },
    /// The task succeeded after an action, which has yet to be validated.
    RecoveryApplied { task: TaskIx, success: Box<Success> },
    /// The round ended, whether or not it passed.
    RecoveryValidated { task: TaskIx, episode: Box<Episode> },
    /// Recovery hands the failure to a person.
    RecoveryEscalated { task: TaskIx, reason: String },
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
    /// The guard said this when the run's turn at its lock came.
    Refused(String),
}

/// What a task cannot go on without.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blocker {
    /// An operator's answer.
    Approval(ApprovalNo),
    /// A verdict on an effect of its own.
    Effect(EffectNo),
    /// The end of another effect with its business key, or the verdict on that.
    Key { key: Digest, effect: EffectId, is_running: bool },
    /// The answer of a probe, which is not asked before `after` since a request may still land until then.
    Probe { effect: EffectId, after: Option<Time> },
    /// A signal or a time. The task fails if neither has come by `due`.
    Wait { signal: Option<String>, until: Option<Time>, due: Option<Time> },
    /// Its turn at a lock.
    Lock { name: String, holder: LockHolder },
}

/// An event as the ledger holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    /// From 1, within its run.
    pub seq: u64,
    pub at: Time,
    pub event: Event,
}

impl Event {
    /// The task that it is about, unless it is about an effect or an approval.
    pub fn task(&self) -> Option<TaskIx> {
        match self {
            Self::TaskAssigned { task, .. }
            | Self::TaskStarted { task, .. }
            | Self::TaskBlocked { task, .. }
            | Self::TaskContinued { task }
            | Self::ItemsListed { task, .. }
            | Self::RetryScheduled { task, .. }
            | Self::OutcomeHeld { task, .. }
            | Self::TaskSettled { task, .. }
            | Self::TaskCarried { task, .. }
            | Self::TaskKept { task, .. }
            | Self::ConversationContinued { task, .. }
            | Self::ResultTaken { task, .. }
            | Self::ProbeUnclear { task, .. }
            | Self::PatchDropped { trigger: task, .. }
            | Self::RecoveryStarted { task, .. }
            | Self::RecoveryChosen { task, .. }
            | Self::RecoveryApplied { task, .. }
            | Self::RecoveryValidated { task, .. }
            | Self::RecoveryEscalated { task, .. } => Some(*task),
            Self::LockTaken { task, .. }
            | Self::PatchProposed { trigger: task, .. }
            | Self::PatchValidated { trigger: task, .. } => *task,
            Self::PlanRevised { revision } => revision.trigger,
            _ => None,
        }
    }
}
