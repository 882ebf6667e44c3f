//! What the planner is given.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use crate::{
    run::{FileRecord, Files, Header, History, RunState, Survey},
    workflow::{Plan, Task},
};

/// What the operator asks for. Tasks are named as they were typed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wish {
    /// Empty lets the planner find the roots.
    pub from: BTreeSet<String>,
    pub restart_successful: bool,
    pub waive: BTreeSet<String>,
    pub supply: BTreeMap<String, Value>,
    pub repeat: BTreeSet<String>,
    /// Recovery actions to take before a task runs again.
    pub actions: BTreeMap<String, String>,
}

/// The files as they are now. Looking changes nothing, and gives the same answer each time.
pub trait Observations {
    fn survey(&self, survey: &Survey) -> Result<Files, String>;

    /// `None` if the workspace has no such file.
    fn file(&self, path: &str) -> Result<Option<FileRecord>, String>;

    /// What is wrong with the stored copy of a file, if anything.
    fn blob_fault(&self, file: &FileRecord) -> Option<String>;
}

pub struct Situation<'a> {
    pub source: &'a RunState,
    /// Every run of the lineage, the source too.
    pub history: &'a History,
    /// The corrected plan, and the header that its run would have.
    pub target: Arc<Plan>,
    pub header: &'a Header,
    pub observations: &'a dyn Observations,
}

/// Whether an operator who types `name` means `task`: by its id, as the whole of a fan-out, or as one item of it,
/// written `test--0002` or `test[linux]`.
pub fn means(name: &str, task: &Task) -> bool {
    task.answers_to(name)
        || task.origin.as_ref().is_some_and(|origin| {
            let numbered =
                !task.bindings.is_empty() && task.id.as_str().rsplit_once('-').is_some_and(|(head, _)| head == name);
            let label =
                name.strip_prefix(origin.parent.as_str()).and_then(|rest| rest.strip_prefix('[')?.strip_suffix(']'));
            numbered || label == Some(&origin.label)
        })
}
