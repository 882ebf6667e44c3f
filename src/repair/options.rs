//! What the planner is given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::run::guard::Elsewhere;
use crate::run::{FileRecord, Files, Header, History, RunState, Survey, Vouched};
use crate::workflow::{Plan, Task};

/// What the operator asks for. Tasks are named as they were typed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RepairOptions {
    /// Empty lets the planner find the roots.
    pub from: BTreeSet<String>,
    pub restart_successful: bool,
    pub waive: BTreeSet<String>,
    pub supply: BTreeMap<String, Vouched>,
    pub repeat: BTreeSet<String>,
    /// Recovery actions to take before a task runs again.
    pub actions: BTreeMap<String, String>,
}

/// The files as they are now. Looking changes nothing, and gives the same answer each time.
pub trait Observations {
    fn survey(&self, survey: &Survey) -> Result<Files, String>;

    /// `None` if the workspace has no such file.
    fn file(&self, path: &str) -> Result<Option<FileRecord>, String>;

    /// Whether a file holds one of the run's secrets, so that no copy of it may be stored.
    fn holds_secret(&self, path: &str) -> bool;

    /// What is wrong with the stored copy of a file, if anything.
    fn blob_fault(&self, file: &FileRecord) -> Option<String>;
}

pub struct Situation<'a> {
    pub source: &'a RunState,
    /// Every run of the lineage, the source too.
    pub history: &'a History,
    pub elsewhere: &'a Elsewhere,
    /// The corrected plan, and the header that its run would have.
    pub target: Arc<Plan>,
    pub header: &'a Header,
    pub observations: &'a dyn Observations,
}

impl RepairOptions {
    pub(super) fn has_root(&self, task: &Task) -> bool {
        is_among(&self.from, task)
    }

    pub(super) fn waives(&self, task: &Task) -> bool {
        is_among(&self.waive, task)
    }

    pub(super) fn repeats(&self, task: &Task) -> bool {
        is_among(&self.repeat, task)
    }

    /// A result is for one task, so the name of a fan-out means only the task that gathers it.
    pub(super) fn supplied(&self, task: &Task) -> Option<&Vouched> {
        task.own_names().find_map(|name| self.supply.get(&*name))
    }

    pub(super) fn action(&self, task: &Task) -> Option<&String> {
        task.names().find_map(|name| self.actions.get(&*name))
    }
}

fn is_among(typed: &BTreeSet<String>, task: &Task) -> bool {
    !typed.is_empty() && task.names().any(|name| typed.contains(&*name))
}

/// Whether an operator who types `name` means `task`.
pub fn means(name: &str, task: &Task) -> bool {
    task.names().any(|known| known == name)
}
