//! An agent's tools: how each is offered to a model, and which call its use becomes.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::journal::{Halt, Intent, Journal, Setback};
use crate::run::facts::{Answer, Call, Captured, Chore, FileCall, FileOperation, Flaw, McpCall, ToolOffer};
use crate::run::rules::job::render_command;
use crate::run::rules::scope::TaskScope;
use crate::run::state::RunState;
use crate::workflow::schema::{Agent, Safety};
use crate::workflow::shell::Shell;
use crate::workflow::template::as_text;
use crate::workflow::{Command, Digest, TextOr, Tool, ToolKind, contract, spelling};

/// The timeout of a tool that sets none.
const TIMEOUT_SECONDS: f64 = 120.0;

pub fn offer(journal: &mut Journal<'_>, name: &str, tool: &Tool) -> Result<ToolOffer, Halt> {
    let described = match &tool.kind {
        ToolKind::Mcp { server, name, .. } if tool.description.is_none() || tool.input_schema.is_none() => {
            match journal.chore(Chore::Describe { server: server.clone(), name: name.clone() })? {
                Answer::Offer(offer) => Some(offer.clone()),
                _ => return Err(Journal::mismatch()),
            }
        }
        _ => None,
    };
    let (description, input_schema) = described.map(|offer| (offer.description, offer.input_schema)).unzip();
    Ok(ToolOffer {
        name: name.to_owned(),
        description: tool.description.clone().or(description).unwrap_or_default(),
        input_schema: tool.input_schema.clone().or(input_schema).unwrap_or_else(|| json!({ "type": "object" })),
    })
}

/// The model's arguments, if they are what the tool takes.
pub fn arguments(offer: &ToolOffer, tool: &Tool, written: &str) -> Result<Value, String> {
    let written = if written.trim().is_empty() { "{}" } else { written };
    let arguments = spelling::parse(written).map_err(|error| format!("the arguments are not JSON: {error}"))?;
    // A call is the same call however the model spells its numbers.
    let arguments = spelling::respelled(&arguments).into_owned();
    if matches!(tool.kind, ToolKind::Mcp { .. }) && *spelling::plain(&arguments) != arguments {
        return Err("a number in the arguments has too many digits to be sent; give it as a string".to_owned());
    }
    contract::satisfies(&offer.input_schema, &arguments).map_err(|why| format!("invalid arguments: {why}"))?;
    Ok(arguments)
}

pub fn intent(
    state: &RunState,
    scope: &TaskScope<'_>,
    agent: &Agent,
    tool: &Tool,
    arguments: &Value,
    time_left: Option<f64>,
) -> Result<Intent, Halt> {
    let within = |own: Option<f64>| Some(own.unwrap_or(TIMEOUT_SECONDS).min(time_left.unwrap_or(f64::INFINITY)));
    let text = |key: &str| arguments[key].as_str().unwrap_or_default().to_owned();
    let folder = agent.cwd.as_deref().unwrap_or(".");
    let file = |operation: FileOperation, safety| {
        let writable = state.plan.policy.writable_roots.clone().filter(|_| operation.writes());
        let fences = [Some(vec![".".to_owned()]), agent.cwd.clone().map(|cwd| vec![cwd]), writable];
        let path = match (agent.cwd.is_some(), arguments["path"].as_str()) {
            (_, None) => folder.to_owned(),
            (true, Some(path)) => Path::new(folder).join(path).to_string_lossy().into_owned(),
            (false, Some(path)) => path.to_owned(),
        };
        Intent::new(Call::File(FileCall { operation, path, fences: fences.into_iter().flatten().collect() }), safety)
    };
    let rendered = |it: Command| render_command(&Command { cwd: it.cwd.clone().or(agent.cwd.clone()), ..it }, scope);
    let run = |command: Command| Intent::aside(state, &command, within(tool.timeout_seconds));
    let intent = match &tool.kind {
        ToolKind::Command(command) => run(rendered(command.clone().told(&spelling::json(arguments)))?),
        ToolKind::Bash => {
            // What a model writes is for bash, whatever the workflow's own strings are for, and gets no secret.
            let shell = state.plan.shell.as_ref().map(|_| Shell::Default);
            let mut command =
                rendered(Command { shell, ..Command::new(TextOr::Text(text("command")), Safety::Undeclared) })?;
            command.env.retain(|_, value| matches!(value, TextOr::Text(_)));
            run(command)
        }
        ToolKind::Mcp { server, name, safety } => {
            let mut call = McpCall { server: server.clone(), name: name.clone(), arguments: arguments.clone() };
            call.server.timeout_seconds = within(tool.timeout_seconds.or(server.timeout_seconds));
            Intent::new(Call::Mcp(Box::new(call)), *safety)
        }
        ToolKind::Echo | ToolKind::Delegate => Intent::new(Call::Note(arguments.clone()), Safety::None),
        ToolKind::Read => file(FileOperation::Read, Safety::None),
        ToolKind::Grep => file(FileOperation::Grep { pattern: text("pattern") }, Safety::None),
        ToolKind::Glob => file(FileOperation::Glob { pattern: text("pattern") }, Safety::None),
        ToolKind::Write => file(FileOperation::Write { content: text("content") }, Safety::Idempotent),
        ToolKind::Edit => {
            let all = arguments["replace_all"] == true;
            file(FileOperation::Edit { old: text("old_string"), new: text("new_string"), all }, Safety::Undeclared)
        }
    };
    Ok(Intent { asking: tool.approval, risk: tool.risk, ..intent })
}

/// What the model is told of a call that was answered.
pub fn result(agent: &Agent, tool: &Tool, arguments: &Value, answer: &Answer) -> Result<String, String> {
    let path = &arguments["path"];
    let about =
        |content: &str| json!({ "path": path, "bytes": content.len(), "sha256": Digest::of_bytes(content).hex() });
    let value = match (&tool.kind, answer) {
        (ToolKind::Read, Answer::Text(None)) => return Err(format!("there is no file {path}")),
        (ToolKind::Read, _) if let Some(content) = answer.text() => {
            let mut value = about(content);
            value["content"] = content.into();
            value
        }
        (ToolKind::Write, _) => about(arguments["content"].as_str().unwrap_or_default()),
        (ToolKind::Grep | ToolKind::Glob, _) if let Some(found) = answer.text() => as_seen_by(agent, found).into(),
        (_, Answer::Text(_) | Answer::MaskedText(_)) => answer.text().unwrap_or("done").into(),
        (_, Answer::Exited(exited)) => {
            let parsed = tool.output_schema.as_ref().and_then(|_| spelling::parse(&exited.stdout.text).ok());
            parsed.unwrap_or_else(|| printed(&exited.stdout).into())
        }
        (_, Answer::Tool(result)) => result.clone()?,
        _ => arguments.clone(),
    };
    if let Some(schema) = &tool.output_schema {
        contract::satisfies(schema, &value)
            .map_err(|why| format!("the tool ran, but its result breaks its schema: {why}"))?;
    }
    Ok(as_text(&value))
}

/// What the model is told of a call that went wrong.
pub fn complaint(setback: &Setback<'_>) -> String {
    match setback {
        Setback::Exited(it) => format!("exited {}\n{}{}", it.exit_code, printed(&it.stdout), printed(&it.stderr)),
        Setback::Failed(failure) => format!("{failure}\n{}", failure.stderr.as_deref().unwrap_or_default()),
    }
}

fn printed(stream: &Captured) -> String {
    match stream.flaw() {
        Some(Flaw::Cut(size)) => format!("{}\n[cut from {size} bytes]\n", stream.text),
        Some(Flaw::NotUtf8) => format!("{}\n[some of it was not UTF-8, and is not shown as it was]\n", stream.text),
        Some(Flaw::Masked(_) | Flaw::Unfinished) | None => stream.text.clone(),
    }
}

/// A search's lines start with paths from the workspace, but an agent's paths start from its own folder.
fn as_seen_by(agent: &Agent, found: &str) -> String {
    if found.is_empty() {
        return "nothing matches".to_owned();
    }
    let parts = Path::new(agent.cwd.as_deref().unwrap_or_default()).components();
    let folder = format!("{}/", parts.filter(|part| *part != Component::CurDir).collect::<PathBuf>().display());
    found
        .split_inclusive('\n')
        .map(|line| line.strip_prefix(&folder).filter(|_| folder != "/").unwrap_or(line))
        .collect()
}
