//! The tools that agents can be granted: the built-in ones, and those that the file declares.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::values;
use super::visible::VisibleNames;
use crate::workflow::schema::{Asking, Data, McpServer, Risk, ToolKindSpec, ToolPreset, ToolSpec};
use crate::workflow::site::ProblemSite;
use crate::workflow::work::{Command, Tool, ToolKind, Tools};

/// What the providers' APIs allow in a tool's name.
const NAME_CHARS: usize = 64;

impl ToolPreset {
    pub(super) fn tools(self) -> &'static [&'static str] {
        let all = &["file_read", "grep", "glob", "file_write", "file_edit", "bash"];
        match self {
            Self::Readonly => &all[..3],
            Self::Readwrite => &all[..5],
            Self::Full => all,
        }
    }
}

impl Tool {
    /// Whether it is omatui's own tool of this name. How that is described is no part of any workflow.
    pub fn is_built_in(&self, name: &str) -> bool {
        BUILT_IN.iter().any(|(own, kind)| *own == name && *kind == self.kind)
    }
}

const BUILT_IN: [(&str, ToolKind); 7] = [
    ("file_read", ToolKind::Read),
    ("file_write", ToolKind::Write),
    ("file_edit", ToolKind::Edit),
    ("grep", ToolKind::Grep),
    ("glob", ToolKind::Glob),
    ("bash", ToolKind::Bash),
    ("delegate_to_agent", ToolKind::Delegate),
];

pub fn builtin() -> Tools {
    BUILT_IN.into_iter().map(|(name, kind)| (name.to_owned(), with_defaults(kind))).collect()
}

/// A tool as it is offered when the file says nothing more about it.
fn with_defaults(kind: ToolKind) -> Tool {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let count = |description: &str| json!({ "type": "integer", "minimum": 0, "description": description });
    let path = || ("path", text("The file's path, from the workspace."));
    let folder = || ("path", text("The folder to look in. The default is the workspace."));
    let (risk, description, input_schema) = match &kind {
        ToolKind::Read => (
            Risk::Low,
            "Read a text file, or some of its lines.",
            arguments(
                [path()],
                [("offset", count("The first line to read, from 1.")), ("limit", count("How many lines to read."))],
            ),
        ),
        ToolKind::Write => (
            Risk::Medium,
            "Create a text file, or replace all of it.",
            arguments([path(), ("content", text("All that the file is to hold."))], []),
        ),
        ToolKind::Edit => (
            Risk::Medium,
            "Replace some text in a file.",
            arguments(
                [path(), ("old_string", text("The exact text to replace.")), ("new_string", text("Its replacement."))],
                [("replace_all", json!({ "type": "boolean", "description": "Unless true, it must occur only once." }))],
            ),
        ),
        ToolKind::Grep => (
            Risk::Low,
            "List the lines of files that match a regular expression. Files that git ignores are skipped.",
            arguments([("pattern", text("The regular expression."))], [folder()]),
        ),
        ToolKind::Glob => (
            Risk::Low,
            "List the files whose paths match a glob. Files that git ignores are skipped.",
            arguments([("pattern", text("The glob, such as src/**/*.rs."))], [folder()]),
        ),
        ToolKind::Bash => (
            Risk::High,
            "Run a command in a new bash, with no input, and get its output and its exit code.",
            arguments([("command", text("The command."))], []),
        ),
        ToolKind::Delegate => (
            Risk::Low,
            "Ask another agent of the team to do something, and get its answer.",
            arguments([("target_agent", text("The agent's name.")), ("prompt", text("What to ask of it."))], []),
        ),
        ToolKind::Echo => (Risk::Low, "Return the arguments unchanged.", json!({ "type": "object" })),
        ToolKind::Command(_) | ToolKind::Mcp { .. } => (Risk::High, "", json!({ "type": "object" })),
    };
    Tool {
        description: (!description.is_empty()).then(|| description.to_owned()),
        input_schema: (!matches!(kind, ToolKind::Mcp { .. })).then_some(input_schema),
        output_schema: None,
        once_per: None,
        timeout_seconds: None,
        approval: Asking::Policy,
        risk,
        kind,
    }
}

fn arguments<const R: usize, const O: usize>(required: [(&str, Value); R], optional: [(&str, Value); O]) -> Value {
    let names: Vec<&str> = required.iter().map(|(name, _)| *name).collect();
    let properties: Data =
        required.into_iter().chain(optional).map(|(name, schema)| (name.to_owned(), schema)).collect();
    json!({ "type": "object", "properties": properties, "required": names, "additionalProperties": false })
}

pub fn declared(
    name: &str,
    spec: &ToolSpec,
    servers: &BTreeMap<String, McpServer>,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Tool {
    if !(1..=NAME_CHARS).contains(&name.len())
        || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')
    {
        let hint = format!("models allow letters, digits, `_` and `-`, up to {NAME_CHARS} in all");
        site.invalid(format!("`{name}` cannot be a tool's name"), hint);
    }
    values::schema(spec.input_schema.as_ref(), site.key("inputSchema"));
    values::schema(spec.output_schema.as_ref(), site.key("outputSchema"));
    values::timeout(spec.timeout_seconds, site.key("timeoutSeconds"));
    let tool = with_defaults(kind(name, spec, servers, visible, site).unwrap_or(ToolKind::Echo));
    Tool {
        description: spec.description.clone().or(tool.description),
        input_schema: spec.input_schema.clone().or(tool.input_schema),
        output_schema: spec.output_schema.clone(),
        once_per: spec.once_per.clone(),
        timeout_seconds: spec.timeout_seconds,
        approval: spec.approval.unwrap_or_default(),
        risk: spec.risk.unwrap_or(tool.risk),
        kind: tool.kind,
    }
}

fn kind(
    name: &str,
    spec: &ToolSpec,
    servers: &BTreeMap<String, McpServer>,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<ToolKind> {
    let with_args = VisibleNames { has_args: true, ..visible };
    let safety = values::once_per(spec.once_per.as_deref(), spec.effect, with_args, site).unwrap_or_default();
    if spec.run.is_none() {
        let keys = [
            ("env", !spec.env.is_empty()),
            ("probe", spec.probe.is_some()),
            ("notAppliedExitCodes", !spec.not_applied_exit_codes.is_empty()),
            ("effect", spec.effect.is_some() && spec.mcp.is_none()),
            ("oncePer", spec.once_per.is_some() && spec.mcp.is_none()),
        ];
        site.misplaced("this tool", &keys, "remove it: it is for a tool with `run`");
    }
    site.misplaced("this tool", &[("name", spec.name.is_some() && spec.mcp.is_none())], "a tool's name is its key");
    match (&spec.run, &spec.mcp, spec.kind) {
        (Some(program), None, None) => {
            let command = Command {
                env: spec.env.clone(),
                not_applied_exit_codes: spec.not_applied_exit_codes.clone(),
                probe: spec.probe.clone(),
                ..Command::new(program.clone(), safety)
            };
            values::program(program, visible, site.key("run"));
            values::env(&spec.env, visible, site.key("env"));
            values::effect(&command, visible, site);
            return Some(ToolKind::Command(command));
        }
        (None, Some(server), None) if let Some(server) = servers.get(server) => {
            let name = spec.name.as_deref().unwrap_or(name).to_owned();
            return Some(ToolKind::Mcp { server: server.clone(), name, safety });
        }
        (None, Some(server), None) => site.key("mcp").unknown("MCP server", server, servers.keys()),
        (None, None, Some(ToolKindSpec::Echo)) => return Some(ToolKind::Echo),
        (None, None, Some(ToolKindSpec::WorkspaceRead)) => return Some(ToolKind::Read),
        (None, None, Some(ToolKindSpec::WorkspaceWrite)) => return Some(ToolKind::Write),
        _ => site.invalid("a tool has exactly one of `run`, `mcp` and `kind`", "give it one of them"),
    }
    None
}

pub fn check_server(server: &McpServer, site: ProblemSite<'_>) {
    values::timeout(server.timeout_seconds, site.key("timeoutSeconds"));
    values::plain_env(&server.env, site.key("env"));
    values::plain_env(&server.headers, site.key("headers"));
    match (&server.command, &server.url) {
        (Some(command), None) => {
            values::plain_words(command, &server.args, site);
            site.misplaced("a server with `command`", &[("headers", !server.headers.is_empty())], "use `env`");
        }
        (None, Some(url)) => {
            values::url(url, site.key("url"));
            let keys = [("args", !server.args.is_empty()), ("env", !server.env.is_empty())];
            site.misplaced("a server with `url`", &keys, "remove it, or use `headers`");
        }
        _ => site.invalid("an MCP server has exactly one of `command` and `url`", "give it one of them"),
    }
}
