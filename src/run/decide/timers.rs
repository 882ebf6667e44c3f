//! When each task is to be looked at again.

use std::collections::{BTreeMap, BTreeSet};

use crate::run::facts::Time;
use crate::workflow::TaskIx;

/// A task has one timer at most.
#[derive(Clone, Debug, Default)]
pub struct Timers {
    in_order: BTreeSet<(Time, TaskIx)>,
    due: BTreeMap<TaskIx, Time>,
}

impl Timers {
    pub fn set(&mut self, task: TaskIx, due: Time) {
        self.clear(task);
        self.due.insert(task, due);
        self.in_order.insert((due, task));
    }

    pub fn clear(&mut self, task: TaskIx) {
        if let Some(due) = self.due.remove(&task) {
            self.in_order.remove(&(due, task));
        }
    }

    pub fn next(&self) -> Option<Time> {
        self.in_order.first().map(|(due, _)| *due)
    }

    pub fn take_due(&mut self, now: Time) -> Option<TaskIx> {
        let (_, task) = self.in_order.first().copied().filter(|(due, _)| *due <= now)?;
        self.clear(task);
        Some(task)
    }
}
