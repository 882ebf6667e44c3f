//! A run at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::locks::LockQueue;
use super::task_run::{Counts, Needs, TaskRun};
use crate::run::facts::{
    Approval, ApprovalId, ApprovalNo, BlobSource, Blocker, Effect, EffectId, EffectNo, Failure, Header, JournalPart,
    Output, Revision, RunKind, RunStatus, StopCause, Subject, Time, Usage,
};
use crate::run::{LockHolder, Signal, Signed};
use crate::workflow::schema::{Data, FailureKind, OnRunFailure, Secret};
use crate::workflow::template::Printed;
use crate::workflow::{Digest, InputsRead, Plan, Task, TaskIx, Work};

/// What a run has used of its budgets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spent {
    pub provider_requests: u64,
    /// The requests that were answered.
    pub turns: u64,
    pub tool_calls: u64,
    pub process_output_bytes: u64,
    pub artifact_bytes: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

/// What an operator has done to a run as a whole.
#[derive(Clone, Debug, PartialEq)]
pub enum Intervention {
    Resume { actor: String },
    Cancel(Signed),
    Kill { actor: String },
}

/// The fold of a run's events. Only [`RunState::apply`] changes it.
#[derive(Clone, Debug, PartialEq)]
pub struct RunState {
    pub header: Header,
    /// The plan with every revision's tasks appended.
    pub plan: Arc<Plan>,
    pub blobs: BlobSource,
    pub inputs_read: InputsRead,
    /// The last event applied, and the latest time that any has had.
    pub seq: u64,
    pub updated_at: Time,
    /// Never `Interrupted`, which takes a look at the run's lock to tell.
    pub status: RunStatus,
    pub output: Output,
    pub error: Option<String>,
    pub ended_at: Option<Time>,
    pub stop: Option<StopCause>,
    pub killing: bool,
    pub interventions: Vec<(Time, Intervention)>,
    /// The tasks that still run although the run stops.
    pub clean_ups: BTreeSet<TaskIx>,
    /// The first approval that was asked for after the latest request to stop.
    pub first_approval_since_stop: ApprovalNo,
    pub printed: Arc<Printed>,
    pub memory: Data,
    pub counts: Counts,
    pub spent: Spent,
    pub revisions: Vec<(Time, Revision)>,
    /// With `gate: round`, the tasks of the latest round that have not settled. `None` before the first.
    pub round: Option<BTreeSet<TaskIx>>,
    /// The effects that are under way, and those that await a verdict.
    pub in_flight: BTreeSet<EffectNo>,
    pub uncertain: BTreeSet<EffectNo>,
    pub open_approvals: BTreeSet<ApprovalNo>,
    /// The effects that were requested under each business key.
    pub keyed: BTreeMap<Digest, Vec<EffectNo>>,
    /// If the plan may be patched: the effects by their call and by their task's shape, and whether a repeat would harm.
    pub alike: BTreeMap<(Digest, bool), Vec<EffectNo>>,
    /// The tasks that failed and were not recovered.
    pub failed: BTreeSet<TaskIx>,
    /// The tasks that wait for something.
    pub waiting: BTreeSet<TaskIx>,
    /// Oldest first.
    pub signals: Vec<Signal>,
    pub locks: BTreeMap<String, LockQueue>,
    /// Whether it has got the workflow's lock, and until then who was last seen to have that.
    pub(super) has_turn: bool,
    pub turn_of: Option<LockHolder>,
    /// How many tasks each agent is running, and how many tasks a strategy has assigned.
    pub load: BTreeMap<String, u32>,
    pub assignments: usize,
    /// Time spent running before the current stretch, and when that stretch began.
    pub(super) ran_millis: u64,
    pub running_since: Option<Time>,
    pub(super) tasks: Vec<TaskRun>,
    /// Boxed, because a B-tree's nodes are half empty.
    pub(super) effects: BTreeMap<EffectNo, Box<Effect>>,
    pub(super) approvals: BTreeMap<ApprovalNo, Approval>,
}

impl RunState {
    /// A run before its first event.
    pub fn new(header: Header, plan: Arc<Plan>, blobs: BlobSource) -> Self {
        let unstarted = |(_, task): (TaskIx, &Task)| TaskRun {
            needs: Needs { open: task.needs.len() as u32, ..Needs::default() },
            ..TaskRun::default()
        };
        let total = plan.tasks.ids().count() as u32;
        Self {
            inputs_read: InputsRead::of(&plan),
            keyed: BTreeMap::new(),
            alike: BTreeMap::new(),
            seq: 0,
            updated_at: header.created_at,
            status: RunStatus::Running,
            output: Output::default(),
            error: None,
            ended_at: None,
            stop: None,
            killing: false,
            interventions: Vec::new(),
            clean_ups: BTreeSet::new(),
            first_approval_since_stop: ApprovalNo(1),
            printed: Arc::default(),
            memory: plan.memory.clone(),
            counts: Counts { total, fresh: total, ..Counts::default() },
            spent: Spent::default(),
            revisions: Vec::new(),
            round: None,
            in_flight: BTreeSet::new(),
            uncertain: BTreeSet::new(),
            open_approvals: BTreeSet::new(),
            failed: BTreeSet::new(),
            waiting: BTreeSet::new(),
            signals: Vec::new(),
            locks: BTreeMap::new(),
            has_turn: false,
            turn_of: None,
            load: BTreeMap::new(),
            assignments: 0,
            ran_millis: 0,
            running_since: None,
            tasks: plan.tasks.iter().map(unstarted).collect(),
            effects: BTreeMap::new(),
            approvals: BTreeMap::new(),
            blobs,
            header,
            plan,
        }
    }

    pub fn task(&self, task: TaskIx) -> &TaskRun {
        &self.tasks[task.position()]
    }

    /// The latest approval that a task has asked for.
    pub fn approval_of(&self, task: TaskIx) -> Option<&Approval> {
        self.approval(self.task(task).approval?)
    }

    /// Every task in plan order, with its definition.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = (TaskIx, &Task, &TaskRun)> {
        self.plan.tasks.iter().map(|(ix, task)| (ix, task, self.task(ix)))
    }

    /// The tasks to show, each after its needs. Scaffolds are left out.
    pub fn listed_tasks(&self) -> impl Iterator<Item = (TaskIx, &Task, &TaskRun)> {
        let tasks = self.plan.tasks.in_order().into_iter().map(|task| (task, &self.plan.tasks[task], self.task(task)));
        tasks.filter(|(_, task, _)| !task.is_scaffold())
    }

    /// An output for a person or a program to see. One that cannot be read says so in its place.
    pub fn shown(&self, output: &Output) -> Arc<Value> {
        output.read(&*self.blobs).unwrap_or_else(|why| Arc::new(format!("[{why}]").into()))
    }

    /// The agent that has the task, or that the workflow names for it.
    pub fn assignee(&self, task: TaskIx) -> Option<&str> {
        match &self.plan.tasks[task].work {
            Work::Agent(ask) => self.task(task).assignee.as_deref().or(ask.agent.as_deref()),
            _ => None,
        }
    }

    /// Whether an agent was at work on the task, and stopped short of an answer.
    pub fn can_continue(&self, task: TaskIx) -> bool {
        let run = self.task(task);
        let has_answered =
            |it: &Failure| matches!(it.kind, FailureKind::Validation | FailureKind::VerificationRejected);
        let has_said = |it: &Effect| {
            it.request.part == JournalPart::Conversation && (it.answer().is_some() || it.session.is_some())
        };
        run.success().is_none()
            && !run.failure().is_some_and(has_answered)
            && self.effects_of(task).any(|(_, it)| has_said(it))
    }

    pub fn effect(&self, effect: EffectNo) -> Option<&Effect> {
        self.effects.get(&effect).map(AsRef::as_ref)
    }

    /// Every effect, oldest first, without chores.
    pub fn effects(&self) -> impl DoubleEndedIterator<Item = (EffectNo, &Effect)> {
        self.effects.iter().map(|(number, effect)| (*number, &**effect)).filter(|(_, effect)| !effect.is_chore())
    }

    /// A task's effects and chores, oldest first.
    pub fn journal(&self, task: TaskIx) -> impl DoubleEndedIterator<Item = (EffectNo, &Effect)> {
        self.task(task).effects.iter().filter_map(|number| Some((*number, self.effect(*number)?)))
    }

    /// A task's effects, oldest first, without chores.
    pub fn effects_of(&self, task: TaskIx) -> impl DoubleEndedIterator<Item = (EffectNo, &Effect)> {
        self.journal(task).filter(|(_, effect)| !effect.is_chore())
    }

    pub fn approval(&self, approval: ApprovalNo) -> Option<&Approval> {
        self.approvals.get(&approval)
    }

    pub fn approvals(&self) -> impl Iterator<Item = (ApprovalNo, &Approval)> {
        self.approvals.iter().map(|(number, approval)| (*number, approval))
    }

    /// Whether an approval is of something that an agent wants to do, so that the agent can hear a no and go on.
    pub fn is_asked_by_agent(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Effect { effect, .. } => self.effect(*effect).is_some_and(|it| it.request.tool.is_some()),
            other => matches!(other, Subject::Permission { .. }),
        }
    }

    pub fn effect_id(&self, number: EffectNo) -> EffectId {
        EffectId { run: self.header.id.clone(), number }
    }

    pub fn approval_id(&self, number: ApprovalNo) -> ApprovalId {
        ApprovalId { run: self.header.id.clone(), number }
    }

    /// Whether some process has driven it before, as opposed to only creating it.
    pub fn has_had_owner(&self) -> bool {
        self.status == RunStatus::Paused
            || self
                .effects
                .values()
                .any(|effect| effect.request.part != JournalPart::BY_HAND && effect.request.continues.is_none())
            || !self.approvals.is_empty()
            || !self.locks.is_empty()
            || !self.waiting.is_empty()
            || self.has_turn
            || self.turn_of.is_some()
    }

    /// Whether the run's stopping keeps this task from going on.
    pub fn stops(&self, task: TaskIx) -> bool {
        self.stop.is_some() && !self.clean_ups.contains(&task)
    }

    /// Whether this task's calls are to be ended.
    pub fn kills(&self, task: TaskIx) -> bool {
        self.killing && self.stops(task)
    }

    /// Every secret that its effects may come across.
    pub fn secrets(&self) -> BTreeSet<Secret> {
        self.plan.secrets().into_iter().chain(self.header.secrets.clone()).collect()
    }

    /// The header of a run that follows from this one, with the secrets of this one that its plan does not name.
    pub fn hand_secrets_to(&self, header: Header, plan: &Plan) -> Header {
        let files =
            self.plan.env_file.iter().chain(&self.header.env_files).filter(|it| plan.env_file.as_ref() != Some(it));
        let env_files = Vec::from_iter(BTreeSet::from_iter(files.cloned()));
        Header { secrets: self.secrets().difference(&plan.secrets()).cloned().collect(), env_files, ..header }
    }

    /// Whether it failed, and its workflow says that what it did is then undone.
    pub fn owes_compensation(&self) -> bool {
        let is_automatic = self.plan.compensation.on_failure == OnRunFailure::Automatic;
        self.status == RunStatus::Failed
            && is_automatic
            && self.header.kind != RunKind::Replay
            && self.refusal().is_none()
    }

    /// What the guard had against it, if its turn at a lock came to that.
    pub fn refusal(&self) -> Option<&str> {
        if let Some(StopCause::Refused(why)) = &self.stop { Some(why) } else { None }
    }

    /// When a task that waits for an answer or a signal times out.
    pub fn deadline(&self, task: TaskIx) -> Option<Time> {
        match (self.task(task).blocked.as_ref()?, self.approval_of(task)) {
            (Blocker::Wait { due, .. }, _) => *due,
            (Blocker::Approval(_), Some(Approval { subject: Subject::Question { due, .. }, decision: None, .. })) => {
                *due
            }
            _ => None,
        }
    }

    pub fn next_effect(&self) -> EffectNo {
        EffectNo(self.effects.last_key_value().map_or(0, |(last, _)| last.0) + 1)
    }

    pub fn next_approval(&self) -> ApprovalNo {
        ApprovalNo(self.approvals.last_key_value().map_or(0, |(last, _)| last.0) + 1)
    }

    /// How long it has run, without the time that it spent paused or interrupted.
    pub fn wall_millis(&self, now: Time) -> u64 {
        self.ran_millis + self.running_since.map_or(0, |since| now.millis_since(since))
    }
}
