//! Where one task of a run stands.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::locks::LockClaim;
use crate::run::Remark;
use crate::run::facts::{
    ApprovalNo, Blocker, Disposition, EffectId, EffectNo, Failure, Kept, Ladder, Outcome, Output, Provenance, Success,
    Time, Usage,
};
use crate::workflow::schema::{Data, choice};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stage {
    #[default]
    Pending,
    Working,
    /// Its next attempt is due at this time.
    Backoff(Time),
    /// The three rungs of the recovery ladder that take time.
    Diagnosing,
    Remedying,
    Validating(Box<Success>),
    /// At the outcome barrier.
    Held(Outcome),
    Settled(Outcome),
}

choice! {
    pub enum TaskStatus in "snake_case" {
        Pending,
        Running,
        Waiting,
        Succeeded,
        Failed,
        Skipped,
        Cancelled,
    }

    /// What a waiting task waits for.
    pub enum Wait in "snake_case" {
        Answer,
        Approval,
        Effect,
        Key,
        Lock,
        Patch,
        Probe,
        Recovery,
        Retry,
        Signal,
        Time,
    }
}

impl TaskStatus {
    pub fn of(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Succeeded(_) => Self::Succeeded,
            Outcome::Failed(_) => Self::Failed,
            Outcome::Skipped(_) => Self::Skipped,
            Outcome::Cancelled => Self::Cancelled,
        }
    }
}

/// How a task's needs have ended so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub open: u32,
    pub broken: u32,
    /// Skipped because they were not wanted.
    pub skipped: u32,
}

impl Needs {
    pub(super) fn close(&mut self, outcome: &Outcome) {
        self.open = self.open.saturating_sub(1);
        match outcome {
            Outcome::Succeeded(_) => {}
            _ if outcome.is_broken() => self.broken += 1,
            _ => self.skipped += 1,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskRun {
    pub stage: Stage,
    pub blocked: Option<Blocker>,
    pub needs: Needs,
    /// 0 until it starts, and for good if it is carried over.
    pub attempt: u32,
    /// How many of its own retries it has used.
    pub retries: u32,
    /// Why the attempt before this one failed.
    pub last_failure: Option<Box<Failure>>,
    pub assignee: Option<String>,
    /// What the current attempt read of working memory.
    pub memory: Data,
    /// Its effects and chores, oldest first.
    pub effects: Vec<EffectNo>,
    /// The latest approval that it asked for.
    pub approval: Option<ApprovalNo>,
    /// Whether that approval is the question of an `ask` step.
    pub has_asked: bool,
    pub lock: Option<Box<LockClaim>>,
    /// The name of the signal that it waits for, or has waited for.
    pub signal: Option<Box<str>>,
    /// How many signals of each name were taken, one after another, by the waits that it comes after.
    pub signals_before: Option<Arc<BTreeMap<String, usize>>>,
    pub usage: Option<Box<Usage>>,
    pub remarks: Box<[Remark]>,
    pub ladder: Option<Box<Ladder>>,
    /// Why a patch for its outcome came to nothing.
    pub patch_problems: Vec<String>,
    pub provenance: Option<Box<Provenance>>,
    pub kept: Option<Box<Kept>>,
    /// The number of the event at which it read working memory or, if it did, wrote to it.
    pub turn: Option<u64>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// Numbers of plan revisions.
    pub added_by: Option<u32>,
    pub recovered_by: Option<u32>,
    pub superseded_by: Option<u32>,
}

impl TaskRun {
    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.stage {
            Stage::Settled(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn success(&self) -> Option<&Success> {
        self.outcome()?.success()
    }

    pub fn output(&self) -> Option<&Output> {
        self.outcome()?.output()
    }

    /// Why it failed, even while that outcome is held or being recovered from.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.stage {
            Stage::Settled(outcome) | Stage::Held(outcome) => outcome.failure(),
            Stage::Backoff(_) => self.last_failure.as_deref(),
            Stage::Diagnosing | Stage::Remedying => self.ladder.as_ref().map(|ladder| &ladder.failure),
            Stage::Pending | Stage::Working | Stage::Validating(_) => None,
        }
    }

    /// Whether it failed, and no revision replaced it.
    pub fn is_unrecovered(&self) -> bool {
        self.status() == TaskStatus::Failed && self.recovered_by.is_none()
    }

    /// Whether recovery handed its failure on.
    pub fn is_escalated(&self) -> bool {
        self.ladder.as_ref().is_some_and(|ladder| ladder.escalation.is_some())
    }

    pub fn status(&self) -> TaskStatus {
        match self.outcome() {
            Some(outcome) => TaskStatus::of(outcome),
            None if self.wait().is_some() => TaskStatus::Waiting,
            None if self.stage == Stage::Pending => TaskStatus::Pending,
            None => TaskStatus::Running,
        }
    }

    pub fn wait(&self) -> Option<Wait> {
        match (&self.stage, &self.blocked) {
            (Stage::Settled(_), _) | (Stage::Pending | Stage::Working, None) => None,
            (Stage::Held(_), _) => Some(Wait::Patch),
            (_, Some(Blocker::Approval(_))) if self.has_asked => Some(Wait::Answer),
            (_, Some(Blocker::Approval(_))) => Some(Wait::Approval),
            (_, Some(Blocker::Wait { signal: Some(_), .. })) => Some(Wait::Signal),
            (_, Some(Blocker::Wait { .. })) => Some(Wait::Time),
            (_, Some(Blocker::Lock { .. })) => Some(Wait::Lock),
            (_, Some(Blocker::Key { is_running: true, .. })) => Some(Wait::Key),
            (_, Some(Blocker::Effect(_) | Blocker::Key { .. })) => Some(Wait::Effect),
            (_, Some(Blocker::Probe { .. })) => Some(Wait::Probe),
            (Stage::Backoff(_), None) => Some(Wait::Retry),
            (Stage::Diagnosing | Stage::Remedying | Stage::Validating(_), None) => Some(Wait::Recovery),
        }
    }

    /// Whether its result is that of one of these effects, which had its business key.
    pub fn has_taken(&self, effects: &BTreeSet<EffectId>) -> bool {
        self.provenance.as_ref().and_then(|it| it.taken.as_ref()).is_some_and(|taken| effects.contains(taken))
    }

    /// Which of the signals of this name is for this task, from 0.
    pub fn place_among(&self, name: &str) -> usize {
        self.signals_before.as_ref().and_then(|counts| counts.get(name)).copied().unwrap_or(0)
    }

    /// `signals_before` as it is for what comes after this task.
    pub fn signals_through(&self) -> Option<Arc<BTreeMap<String, usize>>> {
        let mut counts = self.signals_before.clone();
        if let Some(name) = self.success().and(self.signal.as_deref()) {
            Arc::make_mut(counts.get_or_insert_default()).insert(name.to_owned(), self.place_among(name) + 1);
        }
        counts
    }

    pub(super) fn come_after(&mut self, signals: Option<&Arc<BTreeMap<String, usize>>>) {
        for (name, count) in signals.into_iter().flat_map(|counts| counts.iter()) {
            if *count > self.place_among(name) {
                Arc::make_mut(self.signals_before.get_or_insert_default()).insert(name.clone(), *count);
            }
        }
    }

    pub fn disposition(&self) -> Disposition {
        self.provenance.as_ref().map_or(Disposition::Executed, |provenance| provenance.disposition)
    }
}

/// How many of a run's tasks stand where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Counts {
    pub total: u32,
    pub running: u32,
    pub waiting: u32,
    pub succeeded: u32,
    pub failed: u32,
    pub skipped: u32,
    pub cancelled: u32,
    /// Those that succeeded in another run, or were supplied.
    pub reused: u32,
    /// Those that are this run's own to execute: neither carried over nor superseded.
    pub fresh: u32,
}

impl Counts {
    pub fn settled(&self) -> u32 {
        self.succeeded + self.failed + self.skipped + self.cancelled
    }

    pub fn pending(&self) -> u32 {
        self.total.saturating_sub(self.settled() + self.running + self.waiting)
    }

    pub(super) fn of(&mut self, status: TaskStatus) -> Option<&mut u32> {
        match status {
            TaskStatus::Pending => None,
            TaskStatus::Running => Some(&mut self.running),
            TaskStatus::Waiting => Some(&mut self.waiting),
            TaskStatus::Succeeded => Some(&mut self.succeeded),
            TaskStatus::Failed => Some(&mut self.failed),
            TaskStatus::Skipped => Some(&mut self.skipped),
            TaskStatus::Cancelled => Some(&mut self.cancelled),
        }
    }
}
