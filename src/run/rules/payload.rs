//! What an agent's prompt is told of the tasks before it.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::run::facts::{Failure, Output, Success};
use crate::run::state::RunState;
use crate::workflow::schema::{FailureKind, MemoryScope, OutputFormat, Payload};
use crate::workflow::{Ask, TaskIx, Work, limits, spelling};

/// The sections to append to a task's prompt.
pub fn payload(state: &RunState, task: TaskIx, ask: &Ask) -> Result<String, Failure> {
    let mut sections = String::new();
    for source in sources(state, task, ask).into_iter().filter(|it| !state.plan.tasks[*it].is_scaffold()) {
        let Some(success) = state.task(source).success() else { continue };
        let (raw, structured) = forms(state, source, success, &*success.output.read(&*state.blobs)?);
        let id = &state.plan.tasks[source].id;
        if let Some(flaw) = told(state, source, success).flaw() {
            let hint = "or leave it out with `dependencyPayload: none`";
            let message =
                format!("the result of `{id}` cannot be added to the prompt: {flaw} ({}, {hint})", flaw.hint());
            return Err(Failure::new(FailureKind::Payload, message));
        }
        let refuse = |code: &str, why: String| Failure::new(FailureKind::Payload, format!("{code}: `{id}` {why}"));
        let missing = || refuse("DEPENDENCY_STRUCTURED_RESULT_MISSING", "has no structured result".to_owned());
        let body = match ask.payload {
            Payload::None | Payload::Output => raw,
            Payload::Structured => structured.ok_or_else(missing)?,
            Payload::Both => format!("Raw output:\n{raw}\n\nStructured result:\n{}", structured.ok_or_else(missing)?),
        };
        if ask.payload != Payload::Output && body.len() > limits::PAYLOAD_BYTES {
            let why = format!("gives {} bytes, and the limit is {}", body.len(), limits::PAYLOAD_BYTES);
            return Err(refuse("DEPENDENCY_PAYLOAD_TOO_LARGE", why));
        }
        sections.push_str(&format!("\n\n## Result of {id}\n{}", body.trim_end()));
    }
    Ok(sections)
}

fn sources(state: &RunState, task: TaskIx, ask: &Ask) -> Vec<TaskIx> {
    let mut unvisited = state.plan.tasks[task].needs.clone();
    match (ask.payload, ask.memory_scope) {
        (Payload::None, _) => Vec::new(),
        (_, MemoryScope::Dependencies) => unvisited,
        (_, MemoryScope::All) => {
            let mut ancestors = BTreeSet::new();
            while let Some(next) = unvisited.pop() {
                if ancestors.insert(next) {
                    unvisited.extend(&state.plan.tasks[next].needs);
                }
            }
            ancestors.into_iter().collect()
        }
    }
}

/// The part of a result that a prompt gets.
fn told(state: &RunState, task: TaskIx, success: &Success) -> Output {
    let prints = state.plan.tasks[task].work.command().is_some_and(|it| it.output != Some(OutputFormat::Json));
    success.output.field("stdout").filter(|_| prints).unwrap_or_else(|| success.output.clone())
}

/// A result as its task said it, and as canonical JSON if it has a structure.
fn forms(state: &RunState, task: TaskIx, success: &Success, output: &Value) -> (String, Option<String>) {
    let field = |key: &str| output[key].as_str().unwrap_or_default().to_owned();
    match (&state.plan.tasks[task].work, &success.text) {
        (_, Some(text)) => (text.clone(), Some(spelling::json(output))),
        (Work::Agent(_), None) if output["text"].is_string() => (field("text"), None),
        (Work::Command(command), None) if command.output != Some(OutputFormat::Json) => (field("stdout"), None),
        _ => (spelling::json(output), Some(spelling::json(output))),
    }
}
