//! Which of a run's tasks hold a lock, and which wait for one.

use std::collections::BTreeSet;

use super::run_state::RunState;
use super::task_run::Stage;
use crate::run::facts::{Blocker, Call, Effect, EffectNo};
use crate::workflow::TaskIx;

#[derive(Clone, Debug, PartialEq)]
pub struct LockClaim {
    pub name: String,
    pub standing: ClaimStanding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimStanding {
    /// Since the event with this number.
    Waiting(u64),
    Held,
    Freed,
}

/// One lock, as far as this run's tasks go.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LockQueue {
    /// The task that holds it, or that held it last.
    pub latest: Option<TaskIx>,
    waiters: BTreeSet<(u64, TaskIx)>,
}

impl LockQueue {
    pub fn first_waiter(&self) -> Option<TaskIx> {
        self.waiters.first().map(|(_, task)| *task)
    }
}

impl RunState {
    /// Whether the workflow has a lock that the run has yet to get.
    pub fn awaits_turn(&self) -> bool {
        self.header.lock.is_some() && !self.has_turn && !self.status.is_finished()
    }

    pub fn holds_lock(&self, task: TaskIx) -> bool {
        self.task(task).lock.as_ref().is_some_and(|claim| claim.standing == ClaimStanding::Held)
    }

    /// The task of this run that holds a lock.
    pub fn lock_holder(&self, name: &str) -> Option<TaskIx> {
        self.locks.get(name)?.latest.filter(|task| self.holds_lock(*task))
    }

    /// The latest command that a task has started, whose processes may keep its lock from being free.
    pub fn latest_command(&self, task: TaskIx) -> Option<(EffectNo, &Effect)> {
        self.effects_of(task).rfind(|(_, it)| it.started_at.is_some() && matches!(it.request.call, Call::Command(_)))
    }

    /// A task that waits already keeps its place.
    pub(super) fn claim(&mut self, task: TaskIx, name: &str, standing: ClaimStanding) {
        let (queue, claim) = (self.locks.entry(name.to_owned()).or_default(), &mut self.tasks[task.position()].lock);
        match (claim.as_ref().map(|claim| claim.standing), standing) {
            (Some(ClaimStanding::Waiting(_)), ClaimStanding::Waiting(_)) => return,
            (Some(ClaimStanding::Waiting(since)), _) => _ = queue.waiters.remove(&(since, task)),
            (_, ClaimStanding::Waiting(since)) => _ = queue.waiters.insert((since, task)),
            _ => {}
        }
        queue.latest = Some(task).filter(|_| standing == ClaimStanding::Held).or(queue.latest);
        *claim = Some(LockClaim { name: name.to_owned(), standing }.into());
    }

    /// A task has a claim only while it works, or waits for nothing but the lock.
    pub(super) fn free_if_idle(&mut self, task: TaskIx) {
        let run = self.task(task);
        if run.stage != Stage::Working || !matches!(run.blocked, None | Some(Blocker::Lock { .. })) {
            self.free(task);
        }
    }

    /// Others may have had the locks of a dead owner since, unless a worker has gone on with the command.
    pub(super) fn free_after_crash(&mut self) {
        let is_on_worker = |task| self.latest_command(task).is_some_and(|(_, it)| it.is_on_worker());
        let holders = self.locks.keys().filter_map(|name| self.lock_holder(name)).filter(|task| !is_on_worker(*task));
        Vec::from_iter(holders).into_iter().for_each(|task| self.free(task));
    }

    fn free(&mut self, task: TaskIx) {
        if let Some(claim) = self.task(task).lock.clone() {
            self.claim(task, &claim.name, ClaimStanding::Freed);
        }
    }
}
