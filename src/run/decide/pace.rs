//! Holds a fan-out's items back, by `maxParallel` and `maxFailures`.

use std::collections::{BTreeMap, BTreeSet};

use super::step::Deciding;
use crate::run::facts::{Outcome, SkipCause};
use crate::run::state::{RunState, Stage, TaskStatus, Wait};
use crate::workflow::{Pace, Task, TaskIx, Work};

/// By the task that gathers each fan-out. `None` while the plan has no fan-out that is held back.
#[derive(Clone, Debug, Default)]
pub struct Pacers(Option<BTreeMap<TaskIx, Pacer>>);

/// An item is named here by the task whose outcome is the item's.
#[derive(Clone, Debug, Default)]
struct Pacer {
    /// Those that have been let through. Some may have landed since.
    flying: BTreeSet<TaskIx>,
    /// The tasks of each item that are ready, and wait for a place.
    parked: BTreeMap<TaskIx, Vec<TaskIx>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Room {
    Open,
    Full,
    /// So many are in doubt that their verdicts decide whether any more start.
    Doubtful,
    Closed,
}

impl Pacers {
    pub fn new(state: &RunState) -> Self {
        let mut pacers = Self::default();
        pacers.take_in(state.plan.tasks.iter().map(|(_, task)| task));
        if let Some(pacers) = &mut pacers.0 {
            let started = state.tasks().filter(|(.., run)| run.attempt > 0);
            for (gather, item) in started.flat_map(|(task, ..)| paced_items(state, task)) {
                pacers.entry(gather).or_default().flying.insert(item);
            }
        }
        pacers
    }

    pub fn take_in<'a>(&mut self, tasks: impl IntoIterator<Item = &'a Task>) {
        if tasks.into_iter().any(|task| task.pace.is_some()) {
            self.0.get_or_insert_default();
        }
    }

    pub fn concern(&self, state: &RunState, task: TaskIx) -> bool {
        self.0.is_some() && paced_items(state, task).next().is_some()
    }
}

/// Whether a task that wants a slot may have one. If not, it is parked or skipped.
pub fn admits(step: &mut Deciding<'_>, task: TaskIx) -> bool {
    let (state, Some(pacers)) = (&*step.state, &mut step.queues.pacers.0) else { return true };
    let is_new = state.task(task).stage == Stage::Pending;
    let items = Vec::from_iter(paced_items(state, task));
    for &(gather, item) in &items {
        let pacer = pacers.entry(gather).or_default();
        match pacer.room(state, gather) {
            _ if pacer.flying.contains(&item) => {}
            Room::Closed if is_new => {
                step.settle(task, Outcome::skipped(SkipCause::TooManyFailures));
                return false;
            }
            room if room == Room::Full || (room == Room::Doubtful && is_new) => {
                pacer.parked.entry(item).or_default().push(task);
                return false;
            }
            _ => {}
        }
    }
    let mut siblings = Vec::new();
    for (gather, item) in items {
        let pacer = pacers.entry(gather).or_default();
        pacer.flying.insert(item);
        siblings.extend(pacer.parked.remove(&item).into_iter().flatten());
    }
    siblings.into_iter().for_each(|task| step.queues.want_slot(state, task));
    true
}

/// Has the next parked item of each fan-out that has room want a slot again.
pub fn release(step: &mut Deciding<'_>) {
    let (state, mut released) = (&*step.state, Vec::new());
    for (gather, pacer) in step.queues.pacers.0.iter_mut().flatten().filter(|(_, it)| !it.parked.is_empty()) {
        if matches!(pacer.room(state, *gather), Room::Open | Room::Closed) {
            released.extend(pacer.parked.pop_first().into_iter().flat_map(|(_, tasks)| tasks));
        }
    }
    released.into_iter().for_each(|task| step.queues.want_slot(state, task));
}

impl Pacer {
    fn room(&mut self, state: &RunState, gather: TaskIx) -> Room {
        let Some(Pace { max_parallel, max_failures }) = state.plan.tasks[gather].pace else { return Room::Open };
        if max_parallel.is_some() {
            self.flying.retain(|item| is_in_flight(state, *item));
        }
        let failed = state.task(gather).needs.broken as usize;
        let is_within = |task: &TaskIx| paced_items(state, *task).any(|(it, _)| it == gather);
        let in_doubt =
            || state.uncertain.iter().filter_map(|it| Some(state.effect(*it)?.request.task)).filter(is_within).count();
        match max_failures.map(|most| most.get() as usize) {
            _ if max_parallel.is_some_and(|most| self.flying.len() >= most.get() as usize) => Room::Full,
            Some(most) if failed >= most => Room::Closed,
            Some(most) if failed + in_doubt() >= most => Room::Doubtful,
            _ => Room::Open,
        }
    }
}

/// A chain is in flight until all of it has ended. One task is not while it waits for a verdict or for its turn.
fn is_in_flight(state: &RunState, item: TaskIx) -> bool {
    let run = state.task(item);
    match (&state.plan.tasks[item].work, run.wait()) {
        (Work::Bind(_), _) => run.needs.open > 0 || run.outcome().is_none(),
        (_, Some(wait)) => matches!(wait, Wait::Answer | Wait::Recovery | Wait::Retry | Wait::Signal | Wait::Time),
        (_, None) => run.status() == TaskStatus::Running,
    }
}

/// Each fan-out that may hold a task back, and the task's item there.
fn paced_items(state: &RunState, task: TaskIx) -> impl Iterator<Item = (TaskIx, TaskIx)> {
    let tasks = &state.plan.tasks;
    let items = std::iter::successors(tasks.enclosing_item(task), |(gather, _)| tasks.enclosing_item(*gather));
    items.filter(|(gather, _)| tasks[*gather].pace.is_some())
}
