//! An effect: one call, recorded before it starts, with how it ended and the verdicts on it.

use serde::{Deserialize, Serialize};

use super::answer::{Answer, Ending, Exited};
use super::call::Call;
use super::ids::{EffectId, Time};
use super::{Failure, RunStatus};
use crate::workflow::schema::{FailureKind, Program, Safety, choice, record};
use crate::workflow::{Digest, TaskId, TaskIx};

/// The part of a task's journal that a call belongs to. Within a part, calls are numbered steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Default)]
#[serde(rename_all = "snake_case")]
pub enum JournalPart {
    /// Done once, before the first attempt.
    #[default]
    Prologue,
    /// Done afresh by each attempt.
    Attempt(u32),
    /// An agent's turns and tool calls, which later attempts replay rather than repeat.
    Conversation,
    /// What the first `covers` messages come to, of the thread that began after step `thread` of the conversation.
    Summary {
        thread: u32,
        covers: u32,
    },
    /// A look at the file that this step of the conversation would replace, for whoever approves that.
    Preview(u32),
    Diagnosis,
    /// A recovery action, and its validation, in the given round.
    Remedy(u32),
    Validation(u32),
    Replan,
    PatchGate,
}

impl JournalPart {
    /// Work that an operator did in place of any attempt.
    pub const BY_HAND: Self = Self::Attempt(0);

    /// Whether the task itself is at work here, as opposed to its recovery.
    pub fn is_work(self) -> bool {
        matches!(self, Self::Prologue | Self::Attempt(_) | Self::Conversation | Self::Summary { .. } | Self::Preview(_))
    }
}

record! {
    #[derive(Default)]
    pub struct Request {
        pub task: TaskIx,
        pub attempt: u32,
        #[serde(rename = "lane")]
        pub part: JournalPart,
        pub step: u32,
        pub call: Call,
        pub safety: Safety,
        pub not_applied_exit_codes: Vec<i32>,
        pub probe: Option<Program>,
        /// The tool that an agent called.
        pub tool: Option<String>,
        /// The recovery action that it is.
        pub action: Option<String>,
        pub idempotency_key: String,
        pub business_key: Option<BusinessKey>,
        /// Set if it is never made, because it is this effect's part of a conversation that the run goes on with.
        pub continues: Option<EffectId>,
    }

    /// What `oncePer` rendered to.
    #[derive(Eq)]
    pub struct BusinessKey {
        pub text: String,
        /// Of the text, with the name of the task or tool that it is a key of.
        pub digest: Digest,
    }

    /// A verdict on an effect. It is added beside the effect, which never changes.
    pub struct Reconciliation {
        pub verdict: Verdict,
        pub actor: String,
        pub reason: String,
        pub evidence: Option<String>,
        /// With `applied`: what the call answered.
        pub answer: Option<Answer>,
        /// With `compensated`: the effect that undid it.
        pub compensation: Option<EffectId>,
    }
}

choice! {
    pub enum Verdict in "kebab-case" {
        Applied,
        NotApplied,
        Compensated,
    }

    /// An effect's own record, before any verdict.
    pub enum EffectStatus in "snake_case" {
        Requested,
        Started,
        Succeeded,
        Failed,
        Cancelled,
        Uncertain,
    }

    /// What is known to have happened in the world, verdicts included.
    pub enum EffectOutcome in "snake_case" {
        NotApplied,
        Applied,
        /// It ran and reported failure, so it may have done part of its work.
        Failed,
        Unknown,
        Compensated,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// Waiting for approval.
    Requested,
    /// Never dispatched.
    Cancelled,
    Started,
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    pub request: Request,
    pub phase: Phase,
    pub requested_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub verdicts: Vec<(Time, Reconciliation)>,
    /// It is idempotent, and the workflow's own retry or recovery took over, so its unknown outcome needs no verdict.
    pub overtaken: bool,
    /// The session that an external agent had for it.
    pub session: Option<String>,
}

/// A call to be made now that its record is committed.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    pub effect: EffectId,
    pub task: TaskId,
    pub idempotency_key: String,
    pub call: Call,
}

impl Reconciliation {
    /// The actor of a verdict that no person gave.
    pub const PROBE: &str = "probe";
}

impl Effect {
    /// Chores are journalled like effects, but are not shown as such.
    pub fn is_chore(&self) -> bool {
        matches!(self.request.call, Call::Chore(_))
    }

    pub fn is_mutation(&self) -> bool {
        self.request.safety != Safety::None
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let Phase::Ended(ending) = &self.phase { Some(ending) } else { None }
    }

    pub fn failure(&self) -> Option<Failure> {
        self.ending()?.failure()
    }

    /// What it answered: by the latest `applied` verdict, or else by its own record.
    pub fn answer(&self) -> Option<&Answer> {
        self.verdicts.iter().rev().find_map(|(_, verdict)| verdict.answer.as_ref()).or(match self.ending() {
            Some(Ending::Answered(answer)) => Some(answer),
            _ => None,
        })
    }

    /// Whether it is under way on a worker, which goes on with it whatever becomes of the run's owner.
    pub fn is_on_worker(&self) -> bool {
        self.phase == Phase::Started && self.request.call.queue().is_some()
    }

    /// The remote worker that ran it to its exit.
    pub fn worker(&self) -> Option<&str> {
        if let Ending::Answered(Answer::Exited(exited)) = self.ending()? { exited.worker.as_deref() } else { None }
    }

    pub fn outcome(&self) -> EffectOutcome {
        match self.verdicts.last().map(|(_, last)| last.verdict) {
            Some(Verdict::Applied) => EffectOutcome::Applied,
            Some(Verdict::NotApplied) => EffectOutcome::NotApplied,
            Some(Verdict::Compensated) => EffectOutcome::Compensated,
            None => self.recorded_outcome(),
        }
    }

    /// Whether its call was made, in this run or in one whose conversation this run goes on with.
    pub fn was_made(&self) -> bool {
        self.started_at.is_some() || self.request.continues.is_some()
    }

    /// Whether only a verdict can say what happened.
    pub fn is_uncertain(&self) -> bool {
        self.verdicts.is_empty() && self.status() == EffectStatus::Uncertain
    }

    /// When a request that it sent can no longer land, if it ended with no word from the other side.
    pub fn settles_at(&self, settle_seconds: Option<f64>, last_seen: Option<Time>) -> Option<Time> {
        const SETTLE_SECONDS: f64 = 60.0;
        let is_cut_off = match self.ending()? {
            Ending::Answered(Answer::Exited(exited)) => Exited::BY_SIGNAL.contains(&exited.exit_code),
            ending => matches!(ending, Ending::Unknown(_)),
        };
        let millis = (settle_seconds.unwrap_or(SETTLE_SECONDS) * 1000.0) as u64;
        Some(self.ended_at.max(last_seen)?.after(millis)).filter(|_| is_cut_off)
    }

    /// As an onlooker sees it, in a run of this status: a mutation that a dead owner started is uncertain.
    pub fn status_in(&self, run: RunStatus) -> EffectStatus {
        let is_abandoned =
            run == RunStatus::Interrupted && self.phase == Phase::Started && self.request.call.queue().is_none();
        if is_abandoned && self.is_mutation() { EffectStatus::Uncertain } else { self.status() }
    }

    pub fn status(&self) -> EffectStatus {
        match (&self.phase, self.recorded_outcome()) {
            (Phase::Requested, _) => EffectStatus::Requested,
            (Phase::Cancelled, _) => EffectStatus::Cancelled,
            (Phase::Started, _) => EffectStatus::Started,
            (_, EffectOutcome::Applied) => EffectStatus::Succeeded,
            (_, EffectOutcome::Unknown) if self.is_mutation() => EffectStatus::Uncertain,
            _ => EffectStatus::Failed,
        }
    }

    /// The columns of the effect table: succeeded, exited non-zero, or unknown.
    fn recorded_outcome(&self) -> EffectOutcome {
        let outcome = match &self.phase {
            Phase::Requested | Phase::Cancelled | Phase::Ended(Ending::Failed(_)) => EffectOutcome::NotApplied,
            Phase::Started | Phase::Ended(Ending::Unknown(_)) => EffectOutcome::Unknown,
            Phase::Ended(Ending::Answered(Answer::Exited(exited))) => match exited.exit_code {
                0 => EffectOutcome::Applied,
                code if self.request.not_applied_exit_codes.contains(&code) => EffectOutcome::NotApplied,
                code if Exited::BY_SIGNAL.contains(&code) => EffectOutcome::Unknown,
                _ => EffectOutcome::Failed,
            },
            Phase::Ended(Ending::Answered(Answer::Tool(Err(_)))) => EffectOutcome::Failed,
            Phase::Ended(Ending::Answered(_)) => EffectOutcome::Applied,
        };
        let has_stopped = |why: &Failure| !matches!(why.kind, FailureKind::Lost | FailureKind::Io);
        let is_seen_through =
            self.request.call.by_agent().is_some() && self.failure().as_ref().is_some_and(has_stopped);
        let outcome =
            if outcome == EffectOutcome::Unknown && is_seen_through { EffectOutcome::Failed } else { outcome };
        match (outcome, self.request.safety) {
            (EffectOutcome::Failed, Safety::Once) => EffectOutcome::Unknown,
            (EffectOutcome::Unknown, Safety::Idempotent) if self.overtaken => EffectOutcome::Failed,
            _ => outcome,
        }
    }
}
