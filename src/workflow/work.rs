//! What a compiled task does. Every string that may hold `${{ }}` says so.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest::Digest;
use super::schema::{
    Asking, Condition, Data, Env, McpServer, MemoryScope, OutputFormat, Payload, Program, Requires, Risk, Router,
    Safety, Verify, choice, record,
};
use super::shell::Shell;
use super::template::escape;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Default)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Command(Box<Command>),
    Agent(Box<Ask>),
    /// A built-in action, with its templated arguments.
    Builtin(Builtin, Data),
    /// Its destinations are named as they are written, without the prefix of a sub-workflow.
    Route(Box<Router>),
    /// Lists how the children of a fan-out ended. They are its needs, in order.
    #[default]
    Gather,
    /// As `Gather`, for a loop, which fails if this condition still holds after its last child.
    Loop(Condition),
    /// Its output is these templates, rendered: a sub-workflow's inputs, or its outputs.
    Bind(Data),
    /// Stands for something that an operator did by hand, for this reason.
    Manual(String),
}

record! {
    #[derive(Default)]
    pub struct Command {
        /// The words of an argument list are templates. A shell string never is.
        pub program: Program,
        /// `None` is the workflow's.
        pub shell: Option<Shell>,
        /// Text values are templates.
        pub env: Env,
        /// A template.
        pub stdin: Option<String>,
        /// From the workspace.
        pub cwd: Option<String>,
        #[serde(default)]
        pub safety: Safety,
        pub not_applied_exit_codes: Vec<i32>,
        /// As `program`, and it gets the same `env`.
        pub probe: Option<Program>,
        pub output: Option<OutputFormat>,
        /// Set for `builtin.shell.exec`, whose output also has `status` and `changed`.
        pub action: Option<OutputLimits>,
        pub runs_on: Option<String>,
        /// Once it is rendered: the digest of its call, if that is not worked out from the values that it now has.
        pub digest: Option<Digest>,
    }

    /// The most that a command may print before its task fails.
    #[derive(Copy)]
    pub struct OutputLimits {
        pub stdout: u64,
        pub stderr: u64,
        pub combined: u64,
    }

    pub struct Ask {
        /// `None` leaves the choice to the scheduling strategy.
        pub agent: Option<String>,
        /// Templates. What does not render to text is sent as compact JSON.
        pub prompt: Value,
        pub requires: Option<Requires>,
        pub payload: Payload,
        pub memory_scope: MemoryScope,
        pub verify: Option<Verify>,
    }

    /// A tool as an agent is offered it.
    pub struct Tool {
        pub kind: ToolKind,
        /// An MCP tool may leave this and its schema to its server.
        pub description: Option<String>,
        pub input_schema: Option<Value>,
        pub output_schema: Option<Value>,
        /// A template, which also sees the call's `args`.
        pub once_per: Option<String>,
        pub timeout_seconds: Option<f64>,
        pub approval: Asking,
        pub risk: Risk,
    }
}

choice! {
    pub enum Builtin in "snake_case" {
        Assign,
        Assert,
        Read,
        Write,
        MemoryRead,
        MemoryWrite,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// Its `env` and arguments are templates, rendered for the calling task.
    Command(Command),
    /// One of a server's tools.
    Mcp { server: McpServer, name: String, safety: Safety },
    /// Returns its input.
    Echo,
    /// `{path}`: `file_read` and `builtin.workspace.read`.
    Read,
    /// `{path, content}`: `file_write` and `builtin.workspace.write`.
    Write,
    /// `{path, old_string, new_string, replace_all}`.
    Edit,
    /// `{pattern, path}`.
    Grep,
    /// `{pattern, path}`.
    Glob,
    /// `{command}`.
    Bash,
    /// `{target_agent, prompt}`.
    Delegate,
}

pub type Tools = BTreeMap<String, Tool>;

impl Work {
    pub fn command(&self) -> Option<&Command> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }
}

impl ToolKind {
    /// What calling it twice would do. A delegate's calls are each judged by themselves.
    pub fn safety(&self) -> Safety {
        match self {
            Self::Command(Command { safety, .. }) | Self::Mcp { safety, .. } => *safety,
            Self::Write => Safety::Idempotent,
            Self::Edit | Self::Bash => Safety::Undeclared,
            Self::Echo | Self::Read | Self::Grep | Self::Glob | Self::Delegate => Safety::None,
        }
    }
}

impl Command {
    pub fn new(program: Program, safety: Safety) -> Self {
        Self { program, safety, ..Self::default() }
    }

    /// With exactly this text on its standard input.
    pub fn told(self, text: &str) -> Self {
        Self { stdin: Some(escape(text)), ..self }
    }
}
