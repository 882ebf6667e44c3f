//! An agent's tools: how each is offered to a model, and which call its use becomes.

use std::path::Path;

use serde_json::{Value, json};

use super::journal::{Halt, Intent, Journal};
use crate::run::facts::{Answer, ByAgent, Call, Chore, FileCall, FileOperation, Invocation, McpCall, ToolOffer};
use crate::run::rules::job::{agents_invocation, invocation, render_command};
use crate::run::rules::scope::TaskScope;
use crate::run::state::RunState;
use crate::workflow::schema::{Agent, Env, Safety};
use crate::workflow::shell::Shell;
use crate::workflow::{Command, TextOr, Tool, ToolKind, contract, limits, spelling};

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
    let mut input_schema =
        tool.input_schema.clone().or(input_schema).filter(Value::is_object).unwrap_or_else(|| json!({}));
    // Every provider refuses a tool that does not say so.
    input_schema["type"] = "object".into();
    Ok(ToolOffer {
        name: name.to_owned(),
        description: tool.description.clone().or(description).unwrap_or_default(),
        input_schema,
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
        Intent::new(
            Call::File(FileCall { operation, path, fences: fences.into_iter().flatten().collect(), by_agent: true }),
            safety,
        )
    };
    let rendered = |it: Command| render_command(&Command { cwd: it.cwd.clone().or(agent.cwd.clone()), ..it }, scope);
    let run = |command: Command| Intent::aside(state, &command, within(tool.timeout_seconds));
    let intent = match &tool.kind {
        ToolKind::Command(command) => run(rendered(command.clone().told(&spelling::json(arguments)))?),
        ToolKind::Bash => {
            let command = rendered(Command {
                shell: Some(Shell::Default),
                ..Command::new(TextOr::Text(text("command")), Safety::Undeclared)
            })?;
            let call = agents_invocation(
                &state.plan,
                agent,
                invocation(&state.plan, &command, within(tool.timeout_seconds)),
                &Env::new(),
            );
            // Enough that each end is whole characters beyond what the model is shown of it.
            let capture_bytes = Some((agent.tool_output_limit() as u64 * 4).min(limits::CAPTURE_BYTES));
            Intent::new(
                Call::Command(Invocation { capture_bytes, by_agent: Some(ByAgent::Bash.into()), ..call }),
                Safety::Undeclared,
            )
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
