//! Everything that the core can ask of the outside world.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::FileRecord;
use super::ids::EffectId;
use super::model::ModelCall;
use crate::workflow::schema::{Checkpoint, Env, McpServer, Permission, Program, Risk, record};
use crate::workflow::shell::Shell;
use crate::workflow::{Digest, Peer, TextOr, limits};

/// Paths are from the run's workspace. Nothing in a call is a template any more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    /// Answered with `Exited`.
    Command(Invocation),
    /// Answered with `Reply`.
    Model(Box<ModelCall>),
    /// Answered with `Text`.
    File(FileCall),
    /// Answered with `Tool`.
    Mcp(Box<McpCall>),
    /// Something worth a record that needs nothing done, such as a manual compensation. Answered with `Done`.
    Note(Value),
    Chore(Box<Chore>),
}

record! {
    #[derive(Default)]
    pub struct Invocation {
        pub program: Program,
        /// What runs it, if it is a shell string. With none, that is `sh`, whatever its first line says.
        pub shell: Option<Shell>,
        pub env: Env,
        pub cwd: Option<String>,
        /// The only variables to inherit; `None` inherits all.
        pub inherit: Option<Vec<String>>,
        pub stdin: Option<String>,
        pub timeout_seconds: Option<f64>,
        /// Bytes of each stream to put in the answer; `None` is `limits::OUTPUT_BYTES`.
        pub capture_bytes: Option<u64>,
        /// A Temporal task queue.
        pub runs_on: Option<String>,
        /// As [`Command::digest`](crate::workflow::Command::digest).
        pub digest: Option<Digest>,
        /// Set for a request, as [`Command::http`](crate::workflow::Command::http) is.
        pub headers: Option<Env>,
        /// Set if it is an agent that says what is to be done.
        pub by_agent: Option<Box<ByAgent>>,
        /// Set if `stdin` is JSON for such a peer.
        pub peer: Option<Box<Peer>>,
    }

    /// One prompt to an agent that speaks the Agent Client Protocol. The call's `stdin` is the whole conversation.
    pub struct AcpTurn {
        pub permission: Permission,
        /// A session that has had that conversation, and what is left to tell it.
        pub resumes: Option<(String, String)>,
    }

    /// What an external agent asks to do.
    #[derive(Default)]
    pub struct PermissionRequest {
        pub title: String,
        /// The tool's arguments, unless there are `diffs`.
        pub input: Option<Value>,
        pub diffs: Vec<FileDiff>,
    }

    pub struct FileDiff {
        pub path: String,
        pub before: String,
        pub after: String,
    }

    pub struct FileCall {
        pub operation: FileOperation,
        pub path: String,
        /// Each fence is a list of folders. With links resolved, the path must lie in a folder of every fence.
        pub fences: Vec<Vec<String>>,
        /// An agent is kept from secrets, and from what decides how it is run.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub by_agent: bool,
    }

    pub struct McpCall {
        pub server: McpServer,
        pub name: String,
        pub arguments: Value,
    }
}

/// All that a program which is someone else's, or that a model writes, inherits.
pub const SMALL_ENVIRONMENT: [&str; 8] = ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"];

/// An agent looks at what it has done, so a command of its own that is cut off has only failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ByAgent {
    /// The text is for bash as it is, without `-e`. Of a long stream, both ends are recorded.
    Bash,
    Acp(AcpTurn),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileOperation {
    /// The answer is the content, or nothing if there is no such file.
    Read,
    /// Replaces the file at once, creating its folders.
    Write { content: String },
    /// Replaces `old`, which must occur exactly once unless `all` is set.
    Edit { old: String, new: String, all: bool },
    /// The answer lists `path:line:text` for each match of a regular expression under the path.
    Grep { pattern: String },
    /// The answer lists the files under the path that match a glob.
    Glob { pattern: String },
}

/// omatui's own bookkeeping. It is journalled like an effect, but changes nothing that a workflow is answerable for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    /// Digests what a task reads. Answered with `Files`.
    Survey(Survey),
    /// Reads a file that is about to be written. Answered as the call would be.
    Look(FileCall),
    /// Stores the files that match these globs as blobs; a glob that matches nothing fails. Answered with `Files`.
    Collect { globs: Vec<String> },
    /// Stores those of these files that are there. Answered with `Files`.
    Keep { paths: Vec<String> },
    /// Stores a checkpoint as a blob and reads its iteration. Answered with `Snapshot`.
    Snapshot(Checkpoint),
    /// Puts a stored blob back, or with none removes the file. Answered with `Done`.
    Restore { path: String, file: Option<FileRecord> },
    /// Asks memory and the promoted policy about a failure's signature. Answered with `Recalled`.
    Recall { signature: String },
    /// Asks an MCP server about one of its tools. Answered with `Offer`.
    Describe { server: McpServer, name: String },
    /// Stands in for a call that this effect has already made, and is answered as that was.
    Reuse { effect: EffectId },
}

record! {
    #[derive(Default, Eq, PartialOrd, Ord)]
    pub struct Survey {
        /// A folder stands for everything in it.
        pub globs: Vec<String>,
        /// Those of the globs that must match a file.
        pub required: Vec<String>,
        /// Paths that count only if they are files inside the workspace: the script that a command may start.
        pub scripts: Vec<String>,
    }
}

impl Chore {
    /// The MCP server that it would start or reach.
    pub fn server(&self) -> Option<&McpServer> {
        if let Self::Describe { server, .. } = self { Some(server) } else { None }
    }
}

impl Invocation {
    /// How much of each stream its result holds.
    pub fn capture_limit(&self) -> u64 {
        self.capture_bytes.unwrap_or(limits::OUTPUT_BYTES)
    }

    pub fn digest_of(program: &Program, env: &Env, cwd: Option<&str>, stdin: Option<&str>) -> Digest {
        Digest::of(&("command", program, env, cwd, stdin))
    }

    /// The method and the URL, if it is a request.
    pub fn request(&self) -> Option<(&str, &str)> {
        match (&self.program, &self.headers) {
            (TextOr::Other(words), Some(_)) if let [method, url] = &words[..] => Some((method, url)),
            _ => None,
        }
    }

    /// The MCP server whose tool it calls.
    pub fn server(&self) -> Option<&McpServer> {
        self.peer.as_ref()?.server()
    }

    /// Whether it is sent somewhere, and starts no process of its own.
    pub fn is_sent(&self) -> bool {
        self.headers.is_some() || self.peer.as_deref().is_some_and(Peer::is_sent_to)
    }

    /// The same call, with a probe in the place of its command or its request.
    pub fn as_probe(&self, program: &Program) -> Self {
        Self { program: program.clone(), headers: None, by_agent: None, peer: None, ..self.clone() }
    }

    pub fn new(program: Program) -> Self {
        Self { program, ..Self::default() }
    }
}

impl Call {
    /// The operation and its input, without limits or placement: equal digests are the same request to the world.
    pub fn digest(&self) -> Digest {
        match self {
            Self::Command(Invocation { program, env, cwd, stdin, digest, .. }) => {
                digest.unwrap_or_else(|| Invocation::digest_of(program, env, cwd.as_deref(), stdin.as_deref()))
            }
            Self::Model(call) => Digest::of(&("model", &call.provider_name, &call.model, &call.recorded().messages)),
            Self::File(call) => Digest::of(&("file", &call.operation, &call.path)),
            Self::Mcp(call) => Digest::of(&("mcp", &call.name, &call.arguments)),
            Self::Note(_) | Self::Chore(_) => Digest::of(self),
        }
    }

    /// The call as the ledger keeps it.
    pub fn recorded(&self) -> Self {
        match self {
            Self::Model(call) => Self::Model(Box::new(call.recorded())),
            other => other.clone(),
        }
    }

    /// The name by which `policy.toolsAllow` and `toolsDeny` know this kind of call.
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Command(call) if call.headers.is_some() => "http.request",
            Self::Command(call) if let Some(peer) = &call.peer => peer.operation(),
            Self::Command(_) => "process.exec",
            Self::Model(_) => "model.call",
            Self::File(call) if call.operation.writes() => "filesystem.write",
            Self::File(_) => "filesystem.read",
            Self::Mcp(_) => "mcp.call",
            Self::Note(_) | Self::Chore(_) => "internal",
        }
    }

    /// Its risk, unless it is a tool's that declares another.
    pub fn risk(&self) -> Risk {
        match self {
            Self::Command(it) if !matches!(it.peer.as_deref(), Some(Peer::Mcp(_) | Peer::Memory(..))) => Risk::High,
            _ => Risk::Low,
        }
    }

    /// The effect whose recorded answer it takes.
    pub fn stands_in_for(&self) -> Option<&EffectId> {
        let Self::Chore(chore) = self else { return None };
        if let Chore::Reuse { effect } = &**chore { Some(effect) } else { None }
    }

    pub fn by_agent(&self) -> Option<&ByAgent> {
        if let Self::Command(call) = self { call.by_agent.as_deref() } else { None }
    }

    /// The queue of a command that runs on another machine.
    pub fn queue(&self) -> Option<&str> {
        if let Self::Command(call) = self { call.runs_on.as_deref() } else { None }
    }
}

impl FileOperation {
    pub fn writes(&self) -> bool {
        matches!(self, Self::Write { .. } | Self::Edit { .. })
    }
}

/// What was sent, in a few words.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(call) if let Some((method, url)) = call.request() => write!(f, "{method} {url}"),
            Self::Command(call) => call.program.fmt(f),
            Self::Model(call) => write!(f, "ask {}/{}", call.provider_name, call.model),
            Self::File(FileCall { operation, path, .. }) => match operation {
                FileOperation::Read => write!(f, "read {path}"),
                FileOperation::Write { .. } => write!(f, "write {path}"),
                FileOperation::Edit { .. } => write!(f, "edit {path}"),
                FileOperation::Grep { pattern } => write!(f, "search {path} for {pattern}"),
                FileOperation::Glob { pattern } => write!(f, "list {pattern} in {path}"),
            },
            Self::Mcp(call) => write!(f, "{} {}", call.name, call.arguments),
            Self::Note(Value::String(text)) => f.write_str(text),
            Self::Note(value) => value.fmt(f),
            Self::Chore(_) => f.write_str("bookkeeping"),
        }
    }
}

impl Default for Call {
    fn default() -> Self {
        Self::Note(Value::Null)
    }
}

impl AcpTurn {
    /// What comes before the prompt of an agent that has worked on it already.
    pub const CUT_OFF: &str = "You were cut off. See what you had done, and go on with this:\n\n";
}
