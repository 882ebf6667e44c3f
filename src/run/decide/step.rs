//! One round of deciding: events are applied as they are emitted, and handed out together at the end.

use super::locks::OtherClaims;
use super::queues::Queues;
use crate::run::facts::{
    ApprovalNo, Blocker, EffectId, Event, Order, Outcome, Reconciliation, Recorded, StopCause, Subject, Time, Verdict,
};
use crate::run::guard::{History, Orphans, OtherRuns};
use crate::run::rules::dependence::CurrentFiles;
use crate::run::rules::patch::is_heard;
use crate::run::state::RunState;
use crate::workflow::schema::{FailureKind, OnFailure};
use crate::workflow::{Digest, TaskIx};

/// What to do once the events that go with it are committed.
#[derive(Clone, Debug, PartialEq)]
pub enum OwnerAction {
    Perform(Order),
    /// Learn how a remote command ended that a dead owner had started.
    Reattach(Order),
}

impl OwnerAction {
    pub fn order(&self) -> &Order {
        let (Self::Perform(order) | Self::Reattach(order)) = self;
        order
    }
}

/// A probe to ask for a task, about an effect of any run.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeOrder {
    pub task: TaskIx,
    pub effect: EffectId,
    pub settle_seconds: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Decided {
    pub events: Vec<Recorded>,
    /// Verdicts on other runs' effects, which a compensation has undone. They belong in the same commit.
    pub verdicts: Vec<(EffectId, Reconciliation)>,
    pub actions: Vec<OwnerAction>,
    pub probes: Vec<ProbeOrder>,
}

pub struct Deciding<'a> {
    pub state: &'a mut RunState,
    pub queues: &'a mut Queues,
    pub history: &'a History,
    pub orphans: &'a Orphans,
    pub others: &'a dyn OtherRuns,
    pub files: &'a dyn CurrentFiles,
    pub claims: &'a dyn OtherClaims,
    /// How many tasks may run at once.
    pub slots: usize,
    pub now: Time,
    /// Why revisions cannot be saved at the moment.
    pub unsaveable: Option<String>,
    pub decided: Decided,
}

impl Deciding<'_> {
    pub fn emit(&mut self, event: Event) {
        let recorded = self.state.advance(self.now, event);
        self.queues.note(self.state, &recorded.event);
        self.decided.events.push(recorded);
    }

    /// Starts to drain, unless the run already does.
    pub fn stop(&mut self, cause: StopCause) {
        if self.state.stop.is_none() {
            self.emit(Event::StopRequested { cause });
        }
    }

    pub fn ask(&mut self, subject: Subject, digest: Digest) -> ApprovalNo {
        let approval = self.state.next_approval();
        self.emit(Event::ApprovalRequested { approval, subject: Box::new(subject), digest });
        approval
    }

    pub fn block(&mut self, task: TaskIx, on: Blocker) {
        self.emit(Event::TaskBlocked { task, on });
    }

    /// Gives a task its outcome. In a repairable run the outcome first goes to the barrier.
    pub fn conclude(&mut self, task: TaskIx, outcome: Outcome) {
        let heard = outcome.kind().is_some_and(|kind| is_heard(&self.state.plan, task, kind));
        let out_of_budget = outcome.failure().is_some_and(|failure| failure.kind == FailureKind::Budget);
        if heard && !out_of_budget && self.state.stop.is_none() {
            self.emit(Event::OutcomeHeld { task, outcome });
        } else {
            self.settle(task, outcome);
        }
    }

    /// Makes an outcome final, which releases or skips the task's dependents.
    pub fn settle(&mut self, task: TaskIx, outcome: Outcome) {
        if outcome.success().is_some() {
            self.confirm_undone(task);
        }
        self.emit(Event::TaskSettled { task, outcome });
        if self.state.failed.contains(&task) && self.state.plan.tasks[task].failure == Some(OnFailure::Stop) {
            self.stop(StopCause::Failure(task));
        }
    }

    fn confirm_undone(&mut self, task: TaskIx) {
        let header = &self.state.header;
        let Some(undone) = header.undoes.get(&self.state.plan.tasks[task].id) else { return };
        let verdict = Reconciliation {
            verdict: Verdict::Compensated,
            actor: header.signed.actor.clone(),
            reason: header.signed.reason.clone().unwrap_or_else(|| format!("undone by run {}", header.id)),
            evidence: None,
            answer: None,
            compensation: self.state.effects_of(task).next_back().map(|(number, _)| self.state.effect_id(number)),
        };
        self.decided.verdicts.extend(undone.iter().map(|effect| (effect.clone(), verdict.clone())));
    }
}
