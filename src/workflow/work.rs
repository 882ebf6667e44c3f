//! What a compiled task does. Every string that may hold `${{ }}` says so.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use derive_more::Display;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::declared::Declared;
use super::digest::Digest;
use super::document::TextOr;
use super::exchange::{Exchange, Peer};
use super::listing::ItemList;
use super::problem::Problem;
use super::schema::{
    Asking, Condition, Data, Env, McpServer, MemoryScope, OutputFormat, Payload, Program, Requires, Risk, Router,
    Safety, Verify, choice, record,
};
use super::shell::Shell;
use super::template::escape;
use super::{calendar, limits};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Default)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// The items of a fan-out share it.
    Command(Arc<Command>),
    Agent(Box<Ask>),
    /// A built-in action, with its templated arguments.
    Builtin(Builtin, Data),
    /// Its destinations are named as they are written, without the prefix of a sub-workflow.
    Route(Box<Router>),
    /// Finds the items of a fan-out whose list only the run can know.
    List(Box<ItemList>),
    /// Waits for a person's answer.
    Ask(Box<AskStep>),
    /// Waits for a time or a signal.
    Wait(WaitFor),
    /// Lists how the [items](super::Tasks::items_of) of a fan-out ended.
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
        /// Set for an `http` step, whose `program` is its method and its URL, and whose `stdin` is its body. Its `env`,
        /// `shell` and `cwd` are its probe's.
        pub http: Option<Box<Http>>,
        pub exchange: Option<Box<Exchange>>,
    }

    /// Templates. Rendering moves `query` into the URL, and `json` into the body.
    #[derive(Default)]
    pub struct Http {
        pub headers: Env,
        pub query: Data,
        pub json: Option<Value>,
    }

    pub struct AskStep {
        /// A template.
        pub message: String,
        #[serde(default)]
        pub fields: Declared,
    }

    pub struct Hook {
        pub command: Command,
        pub timeout_seconds: f64,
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
        /// Whether `outputSchema` is held against `{text, usage}`, as in agentctl, and not against the reply itself.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub is_plain: bool,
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

/// Each holds a template, and then what that renders to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum WaitFor {
    #[display("{_0} seconds")]
    Seconds(String),
    #[display("{_0}")]
    Until(String),
    #[display("the signal {_0}")]
    Signal(String),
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

impl WaitFor {
    pub fn text(&self) -> &str {
        let (Self::Seconds(text) | Self::Until(text) | Self::Signal(text)) = self;
        text
    }

    pub fn with_text(&self, text: String) -> Self {
        match self {
            Self::Seconds(_) => Self::Seconds(text),
            Self::Until(_) => Self::Until(text),
            Self::Signal(_) => Self::Signal(text),
        }
    }

    /// When a wait that is rendered ends, if it begins at `start`. `None` for a signal.
    pub fn end(&self, start: Timestamp, zone: Option<&str>) -> Result<Option<Timestamp>, Problem> {
        match self {
            Self::Seconds(text) => {
                let seconds = text.trim().parse().ok().filter(|it| (0.0..=limits::TIMEOUT_SECONDS).contains(it));
                let end = seconds.and_then(|it| start.checked_add(Duration::from_secs_f64(it)).ok());
                let wrong = || {
                    Problem::invalid(format!("`{text}` is not a number of seconds"), "write one from 0 to ten years")
                };
                end.map(Some).ok_or_else(wrong)
            }
            Self::Until(text) => calendar::moment(text, &calendar::zone(zone)?).map(Some),
            Self::Signal(name) if name.trim().is_empty() => {
                Err(Problem::invalid("this signal has no name", "give it one"))
            }
            Self::Signal(_) => Ok(None),
        }
    }
}

impl Work {
    /// Whether all that it does is wait, for which it needs no slot.
    pub fn only_waits(&self) -> bool {
        matches!(self, Self::Ask(_) | Self::Wait(_))
    }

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

    /// The command as one would type it, or a request's method and URL.
    pub fn in_brief(&self) -> String {
        match &self.program {
            TextOr::Other(words) if self.http.is_some() => words.join(" "),
            program => program.to_string(),
        }
    }

    /// Its variables, and its headers.
    pub fn envs(&self) -> impl Iterator<Item = &Env> {
        let of_peer = self.peer().into_iter().flat_map(Peer::envs);
        [&self.env].into_iter().chain(self.http.iter().map(|http| &http.headers)).chain(of_peer)
    }

    pub fn peer(&self) -> Option<&Peer> {
        self.exchange.as_ref().map(|exchange| &exchange.peer)
    }

    /// The MCP server whose tool it calls.
    pub fn server(&self) -> Option<&McpServer> {
        self.peer()?.server()
    }

    /// Whether it is sent somewhere, and starts no process of its own.
    pub fn is_sent(&self) -> bool {
        self.http.is_some() || self.peer().is_some_and(Peer::is_sent_to)
    }

    /// Whether it starts a process on the owner's machine.
    pub fn is_local_process(&self) -> bool {
        self.runs_on.is_none() && !self.is_sent()
    }

    /// With exactly this text on its standard input.
    pub fn told(self, text: &str) -> Self {
        Self { stdin: Some(escape(text)), ..self }
    }
}
