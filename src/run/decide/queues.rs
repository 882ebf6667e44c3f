//! The scheduler's working lists. They follow from a run's state, so they are never stored.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::pace::Pacers;
use super::timers::Timers;
use crate::run::facts::{EffectId, Event, Revision, Time};
use crate::run::program::Bookmarks;
use crate::run::rules::assign::criticality;
use crate::run::state::{ClaimStanding, RunState};
use crate::workflow::TaskIx;
use crate::workflow::schema::Priority;

#[derive(Clone, Debug, Default)]
pub struct Queues {
    /// The tasks to look at, because something happened to them or to their needs.
    agenda: VecDeque<TaskIx>,
    on_agenda: Vec<bool>,
    /// The tasks that want a slot, the most urgent first.
    ready: BTreeSet<(Reverse<Priority>, Reverse<u32>, TaskIx)>,
    criticality: Vec<u32>,
    /// The owner stays for a timer, and lets the run pause though it has a deadline.
    pub timers: Timers,
    pub deadlines: Timers,
    pub pacers: Pacers,
    /// The tasks that wait for a verdict in another run, which nothing will announce.
    pub awaiting_others: BTreeSet<TaskIx>,
    /// The tasks whose probe is being asked, and the probes that this owner has had an answer from.
    pub probing: BTreeSet<TaskIx>,
    pub probed: BTreeSet<(TaskIx, EffectId)>,
    pub bookmarks: BTreeMap<TaskIx, Bookmarks>,
    /// With `gate: round`, the ready tasks that wait for the next round.
    pub next_round: BTreeSet<TaskIx>,
}

impl Queues {
    pub fn new(state: &RunState) -> Self {
        Self {
            agenda: state.plan.tasks.iter().map(|(task, _)| task).collect(),
            on_agenda: vec![true; state.plan.tasks.len()],

            criticality: criticality(&state.plan),
            pacers: Pacers::new(state),
            ..Self::default()
        }
    }

    pub fn look_at(&mut self, task: TaskIx) {
        if !std::mem::replace(&mut self.on_agenda[task.position()], true) {
            self.agenda.push_back(task);
        }
    }

    pub fn next_on_agenda(&mut self) -> Option<TaskIx> {
        let task = self.agenda.pop_front()?;
        self.on_agenda[task.position()] = false;
        Some(task)
    }

    pub fn has_agenda(&self) -> bool {
        !self.agenda.is_empty()
    }

    pub fn wake_those_due(&mut self, now: Time) {
        while let Some(task) = self.timers.take_due(now).or_else(|| self.deadlines.take_due(now)) {
            self.look_at(task);
        }
    }

    pub fn want_slot(&mut self, state: &RunState, task: TaskIx) {
        let priority = state.plan.tasks[task].priority.unwrap_or_default();
        self.ready.insert((Reverse(priority), Reverse(self.criticality[task.position()]), task));
    }

    pub fn next_ready(&mut self) -> Option<TaskIx> {
        self.ready.pop_first().map(|(.., task)| task)
    }

    /// Notes whom an event that has just been applied concerns, whoever wrote it.
    pub fn note(&mut self, state: &RunState, event: &Event) {
        if let Event::TaskSettled { task, .. } = event {
            self.timers.clear(*task);
            self.deadlines.clear(*task);
        }
        let claim = event
            .task()
            .and_then(|task| state.task(task).lock.as_ref())
            .filter(|it| it.standing == ClaimStanding::Freed);
        if let Some(next) = claim.and_then(|claim| state.locks.get(&claim.name)?.first_waiter()) {
            self.look_at(next);
        }
        match event {
            Event::TaskSettled { task, .. } | Event::TaskCarried { task, .. } => self.release(state, *task),
            Event::TaskStarted { task, .. }
            | Event::TaskContinued { task }
            | Event::RetryScheduled { task, .. }
            | Event::OutcomeHeld { task, .. }
            | Event::PatchDropped { trigger: task, .. }
            | Event::RecoveryStarted { task, .. }
            | Event::RecoveryChosen { task, .. }
            | Event::RecoveryApplied { task, .. } => self.look_at(*task),
            Event::EffectEnded { effect, .. } | Event::EffectReconciled { effect, .. } => {
                if let Some(effect) = state.effect(*effect) {
                    if !effect.verdicts.is_empty() {
                        self.bookmarks.remove(&effect.request.task);
                    }
                    self.look_at(effect.request.task);
                }
            }
            Event::ApprovalDecided { approval, .. } => {
                if let Some(task) = state.approval(*approval).and_then(|it| it.subject.task()) {
                    self.look_at(task);
                }
            }
            Event::RoundOpened { tasks } => {
                self.next_round.clear();
                for task in tasks {
                    self.look_at(*task);
                }
            }
            Event::PlanRevised { revision } => self.revise(state, revision),
            Event::ItemsListed { task, .. } => {
                let (known, total) = (self.on_agenda.len(), state.plan.tasks.len());
                let pattern = self.criticality[task.position() + 1..]
                    [..state.plan.tasks.listing(*task).map_or(0, |it| it.size)]
                    .to_vec();
                self.on_agenda.resize(total, false);
                self.criticality.extend(pattern.into_iter().cycle().take(total - known));
            }
            Event::Signalled { signal } => {
                let waiters =
                    state.waiting.iter().filter(|task| state.task(**task).signal.as_deref() == Some(&signal.name));
                waiters.for_each(|task| self.look_at(*task));
            }
            _ => {}
        }
    }

    /// Looks only at the tasks that the revision concerns, since a run may have thousands of revisions' tasks.
    fn revise(&mut self, state: &RunState, revision: &Revision) {
        let (known, total) = (self.on_agenda.len(), state.plan.tasks.len());
        self.on_agenda.resize(total, false);
        self.criticality = criticality(&state.plan);
        self.pacers.take_in(&revision.added);
        let waiting = std::mem::take(&mut self.ready)
            .into_iter()
            .map(|(.., task)| task)
            .chain(std::mem::take(&mut self.next_round));
        let touched = revision.trigger.into_iter().chain(revision.retargeted.iter().map(|(task, _)| *task));
        waiting.chain(touched).chain((known..total).map(TaskIx::new)).for_each(|task| self.look_at(task));
        revision.superseded.iter().for_each(|task| self.release(state, *task));
    }

    fn release(&mut self, state: &RunState, task: TaskIx) {
        for dependent in state.plan.tasks.dependents(task) {
            let needs = state.task(*dependent).needs;
            if needs.open == 0 || needs.broken > 0 {
                self.look_at(*dependent);
            }
        }
    }
}
