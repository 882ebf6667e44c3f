//! Short ways to load a workflow, and to look at what came of it.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::workflow::diagnostic::Diagnostic;
use crate::workflow::{Diagnostics, Given, Plan, Source, Task, Workflow, load_source};

pub fn load_with(text: &str, given: &Given) -> Result<Workflow, Diagnostics> {
    load_source(Source::named("flow.yaml", text), given)
}

#[track_caller]
pub fn plan(text: &str) -> Plan {
    load_with(text, &Given::default()).unwrap_or_else(|errors| panic!("{errors}")).plan
}

#[track_caller]
pub fn errors(text: &str) -> Vec<Diagnostic> {
    load_with(text, &Given::default()).err().unwrap_or_else(|| panic!("accepted:\n{text}")).errors().cloned().collect()
}

/// Asserts that `text` has one error, and that its message or hint says `expected`.
#[track_caller]
pub fn refused(text: &str, expected: &str) -> Diagnostic {
    let mut found = errors(text);
    let said: Vec<String> = found.iter().map(|error| format!("{} ({})", error.message, error.hint)).collect();
    assert!(said.len() == 1 && said[0].contains(expected), "expected `{expected}`, got {said:#?}\nfor {text:.400}");
    found.remove(0)
}

pub fn task<'a>(plan: &'a Plan, id: &str) -> &'a Task {
    &plan.tasks[plan.tasks.find(id).unwrap_or_else(|| panic!("no `{id}` in {:?}", ids(plan)))]
}

pub fn ids(plan: &Plan) -> Vec<&str> {
    plan.tasks.ids().collect()
}

pub fn needs<'a>(plan: &'a Plan, task: &Task) -> Vec<&'a str> {
    task.needs.iter().map(|need| plan.tasks[*need].id.as_str()).collect()
}

/// The tasks that were expanded from `parent`.
pub fn children<'a>(plan: &'a Plan, parent: &str) -> Vec<&'a Task> {
    let tasks = plan.tasks.iter().map(|(_, task)| task);
    tasks.filter(|task| task.origin.as_ref().is_some_and(|origin| origin.parent.as_str() == parent)).collect()
}

pub fn write(folder: &TempDir, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    path
}
