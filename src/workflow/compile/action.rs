//! `uses: action:NAME` and `uses: builtin.…`: a built-in action with its arguments.

use serde_json::Value;

use super::values;
use super::visible::VisibleNames;
use crate::workflow::document::{Node, Spelled, TextOr, decode};
use crate::workflow::exchange::{Exchange, Extension, Peer};
use crate::workflow::plan::Plan;
use crate::workflow::problem::{Code, Problem, suggest};
use crate::workflow::schema::{A2aPeer, ActionKind, ActionSpec, Data, MemoryVerb, OutputFormat, Safety};
use crate::workflow::site::ProblemSite;
use crate::workflow::template::{OPEN, escape};
use crate::workflow::work::{Builtin, Command, OutputLimits, Work};
use crate::workflow::{limits, spelling, template};

/// Checks a declared action, whether or not a task uses it.
pub fn check(action: &ActionSpec, site: ProblemSite<'_>) {
    values::timeout(action.timeout_seconds, site.key("timeoutSeconds"));
    let (kind, what) = (action.kind, format!("`{}`", action.kind));
    if !matches!(kind, ActionKind::Shell | ActionKind::Extension) {
        let keys = [
            ("command", action.command.is_some()),
            ("args", !action.args.is_empty()),
            ("cwd", action.cwd.is_some()),
            ("env", !action.env.is_empty()),
        ];
        site.misplaced(&what, &keys, "it is for `builtin.shell.exec` and `extension.process`");
    } else if action.command.as_ref().is_none_or(|command| command.is_empty()) {
        site.invalid("`command` is missing", "name the program to run, and list its arguments in `args`");
    }
    let idempotency = ("idempotency", action.idempotency.is_some());
    if !matches!(kind, ActionKind::Extension | ActionKind::McpCall) {
        site.misplaced(&what, &[idempotency], "it is for `extension.process` and `mcp.call`");
    }
    let contract = [
        ("protocolVersion", action.protocol_version.is_some()),
        ("inputSchema", action.input_schema.is_some()),
        ("outputSchema", action.output_schema.is_some()),
    ];
    if kind != ActionKind::Extension {
        let keys = [&contract[..], &[("capabilities", !action.capabilities.is_empty())]].concat();
        return site.misplaced(&what, &keys, "it is for `extension.process`");
    }
    for (key, _) in contract.into_iter().chain([idempotency]).filter(|(_, is_set)| !is_set) {
        site.invalid(format!("`{key}` is missing"), "an extension's action declares it");
    }
    if action.protocol_version.as_ref().is_some_and(|version| version != Extension::PROTOCOL) {
        site.key("protocolVersion").invalid("there is no such protocol", format!("write `{}`", Extension::PROTOCOL));
    }
    values::schema(action.input_schema.as_ref(), site.key("inputSchema"));
    values::schema(action.output_schema.as_ref(), site.key("outputSchema"));
}

pub fn check_peer(peer: &A2aPeer, site: ProblemSite<'_>) {
    values::url(&peer.card_url, site.key("cardUrl"));
    values::plain_env(&peer.headers, site.key("headers"));
    values::timeout(peer.timeout_seconds, site.key("timeoutSeconds"));
    if peer.protocol_version.as_ref().is_some_and(|version| version != A2aPeer::VERSION) {
        let hint = format!("write `\"{}\"`, or leave it out", A2aPeer::VERSION);
        site.key("protocolVersion").invalid("omatui speaks no such version of A2A", hint);
    }
}

/// The work that `uses` names, and the timeout that its action sets. `site` is the step that has `uses` and `with`.
pub fn lower(
    plan: &Plan,
    uses: &str,
    with: &Data,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<(Work, Option<f64>)> {
    visible.data(with, site.key("with"));
    let Some(name) = uses.strip_prefix("action:").map(str::trim) else {
        return Some(timed(builtin(plan, undeclared(uses, site.key("uses"))?, with.clone(), site)?, None));
    };
    let Some(action) = plan.actions.get(name) else {
        site.key("uses").unknown("action", name, plan.actions.keys());
        return None;
    };
    let work = if action.kind == ActionKind::Shell {
        Work::Command(shell(action).into())
    } else {
        let mut arguments = action.with.clone();
        arguments.retain(|key, _| !with.contains_key(key));
        arguments.values().for_each(|default| visible.value(default, site.key("uses")));
        arguments.extend(with.clone());
        match action.kind {
            ActionKind::Extension => Work::Command(extension(action, arguments).into()),
            ActionKind::McpCall => Work::Command(mcp_call(plan, action, arguments, site.key("with"))?.into()),
            kind => builtin(plan, kind, arguments, site)?,
        }
    };
    Some(timed(work, action.timeout_seconds))
}

fn timed(work: Work, of_action: Option<f64>) -> (Work, Option<f64>) {
    let of_peer =
        if let Some(Peer::A2a(peer)) = work.command().and_then(Command::peer) { peer.written_limit() } else { None };
    (work, of_action.or(of_peer))
}

fn undeclared(uses: &str, site: ProblemSite<'_>) -> Option<ActionKind> {
    let mut problems = Vec::new();
    let kind = decode(&Node::from(uses), Spelled::None, &mut problems);
    match problems.pop() {
        None => return kind,
        Some(problem) if problem.code == Code::UnsupportedFeature || uses.starts_with("builtin.") => {
            site.report(problem)
        }
        Some(_) => site.invalid(
            format!("`uses` cannot be `{uses}`"),
            "write `ask`, `wait`, `http`, `router`, `action:NAME`, `agent:NAME`, `workflow:NAME`, or a built-in such as `builtin.assign`",
        ),
    }
    None
}

fn builtin(plan: &Plan, kind: ActionKind, arguments: Data, site: ProblemSite<'_>) -> Option<Work> {
    let (builtin, optional): (_, &[&str]) = match kind {
        ActionKind::Assign => return Some(Work::Builtin(Builtin::Assign, arguments)),
        ActionKind::Assert => (Builtin::Assert, &["message"]),
        ActionKind::Read => (Builtin::Read, &[]),
        ActionKind::Write => (Builtin::Write, &[]),
        ActionKind::MemoryRead => (Builtin::MemoryRead, &[]),
        ActionKind::MemoryWrite | ActionKind::LongTermPromote => (Builtin::MemoryWrite, &["value"]),
        ActionKind::LongTermRead => return Some(long_term(plan, kind, MemoryVerb::Read, arguments, site)),
        ActionKind::LongTermSearch => return Some(long_term(plan, kind, MemoryVerb::Search, arguments, site)),
        ActionKind::LongTermWrite => return Some(long_term(plan, kind, MemoryVerb::Write, arguments, site)),
        ActionKind::Delegate => return delegation(plan, arguments, site.key("with")),
        ActionKind::Extension | ActionKind::McpCall => {
            let hint = "declare one under `actions`, and write `uses: action:NAME`";
            site.key("uses").invalid(format!("`{kind}` needs a declared action"), hint);
            return None;
        }
        ActionKind::Shell => {
            site.key("uses").invalid("`builtin.shell.exec` needs a declared action", "write the command with `run`");
            return None;
        }
    };
    let site = site.key("with");
    for key in kind.required() {
        let (wanted, fits): (_, fn(&Value) -> bool) = if *key == "that" {
            ("a boolean", Value::is_boolean)
        } else {
            ("text", |it| spelling::text_of(it).is_some())
        };
        match arguments.get(*key) {
            None => site.invalid(format!("`{kind}` needs `{key}`"), format!("add `{key}` under `with`")),
            Some(value) if fits(value) || value.as_str().is_some_and(|text| text.contains(OPEN)) => {}
            Some(_) if *key == "that" => site.key(key).invalid("`that` must be a boolean", "write `${{ CONDITION }}`"),
            Some(_) => site.key(key).invalid(format!("`{key}` must be {wanted}"), "put quotes around it"),
        }
    }
    let known = || kind.required().iter().chain(optional).copied();
    for key in arguments.keys().filter(|key| known().all(|known| known != *key)) {
        site.key(key).report(Problem::new(Code::UnusedKey, format!("`{kind}` ignores `{key}`"), suggest(key, known())));
    }
    Some(Work::Builtin(builtin, arguments))
}

/// Nothing in a `builtin.shell.exec` is a template, so its words are escaped.
fn shell(action: &ActionSpec) -> Command {
    let words = action.command.iter().chain(&action.args).map(|word| escape(word)).collect();
    let env = action.env.iter().map(|(name, value)| match value {
        TextOr::Text(text) => (name.clone(), TextOr::Text(escape(text))),
        secret => (name.clone(), secret.clone()),
    });
    let limits = OutputLimits {
        stdout: action.stdout_limit_bytes.unwrap_or(limits::CAPTURE_BYTES),
        stderr: action.stderr_limit_bytes.unwrap_or(limits::CAPTURE_BYTES),
        combined: action.combined_output_limit_bytes.unwrap_or(2 * limits::CAPTURE_BYTES),
    };
    Command {
        env: env.collect(),
        cwd: action.cwd.clone(),
        action: Some(limits),
        ..Command::new(TextOr::Other(words), Safety::Undeclared)
    }
}

fn extension(action: &ActionSpec, input: Data) -> Command {
    let peer = Peer::Extension(Extension {
        input_schema: action.input_schema.clone().unwrap_or_default(),
        output_schema: action.output_schema.clone().unwrap_or_default(),
        capabilities: action.capabilities.clone(),
    });
    exchanging(Command { safety: safety_of(action), ..shell(action) }, input.into(), peer)
}

/// `site` is the step's `with`.
fn mcp_call(plan: &Plan, action: &ActionSpec, mut with: Data, site: ProblemSite<'_>) -> Option<Command> {
    check_keys(ActionKind::McpCall, &["arguments"], &with, site);
    let arguments = with.remove("arguments").unwrap_or_else(|| Data::new().into());
    let [name, tool] = ["server", "tool"].map(|key| with.get(key).map(template::as_text));
    let (name, tool) = name.zip(tool)?;
    let Some(server) = plan.mcp_servers.get(&name) else {
        site.key("server").unknown("MCP server", &name, plan.mcp_servers.keys());
        return None;
    };
    let command = Command::new(TextOr::Other(vec![name, tool]), safety_of(action));
    Some(exchanging(command, arguments, Peer::Mcp(server.clone())))
}

/// `site` is the step's `with`.
fn delegation(plan: &Plan, mut with: Data, site: ProblemSite<'_>) -> Option<Work> {
    check_keys(ActionKind::Delegate, &["messageId"], &with, site);
    let name = template::as_text(&with.remove("peer")?);
    let Some(peer) = plan.a2a_peers.get(&name) else {
        site.key("peer").unknown("A2A peer", &name, plan.a2a_peers.keys());
        return None;
    };
    let command =
        Command::new(TextOr::Other(vec![ActionKind::Delegate.to_string(), escape(&peer.card_url)]), Safety::Once);
    Some(Work::Command(exchanging(command, with.into(), Peer::A2a(peer.clone())).into()))
}

fn long_term(plan: &Plan, kind: ActionKind, verb: MemoryVerb, with: Data, site: ProblemSite<'_>) -> Work {
    let optional: &[&str] = match verb {
        MemoryVerb::Read => &["namespace"],
        MemoryVerb::Search => &["namespace", "mode", "limit", "filters"],
        MemoryVerb::Write => &["namespace", "value", "content", "entry", "text", "metadata", "retentionDays"],
    };
    check_keys(kind, optional, &with, site.key("with"));
    let safety = if verb == MemoryVerb::Write { Safety::Idempotent } else { Safety::None };
    let peer = Peer::Memory(verb, plan.long_term.clone().unwrap_or_default());
    Work::Command(exchanging(Command::new(TextOr::Other(vec![kind.to_string()]), safety), with.into(), peer).into())
}

/// A key that such a call would leave out is an error, since the call would then do something else.
fn check_keys(kind: ActionKind, optional: &[&str], with: &Data, site: ProblemSite<'_>) {
    for key in kind.required().iter().filter(|key| !with.contains_key(**key)) {
        site.invalid(format!("`{kind}` needs `{key}`"), format!("add `{key}` under `with`"));
    }
    let known = || kind.required().iter().chain(optional).copied();
    for key in with.keys().filter(|key| known().all(|known| known != *key)) {
        site.key(key).invalid(format!("`{kind}` takes no `{key}`"), suggest(key, known()));
    }
}

fn safety_of(action: &ActionSpec) -> Safety {
    action.idempotency.map(Safety::from).unwrap_or_default()
}

fn exchanging(command: Command, input: Value, peer: Peer) -> Command {
    Command {
        output: Some(OutputFormat::Json),
        exchange: Some(Exchange { input: Some(input), peer }.into()),
        ..command
    }
}
