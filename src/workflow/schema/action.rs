//! Named uses of the built-in actions.

use serde_json::Value;

use super::command::{Env, Safety};
use super::form::{Data, choice, section};

section! {
    pub struct ActionSpec {
        pub kind: ActionKind,
        pub description: Option<String>,
        /// Defaults, which a task's own keys replace one by one.
        pub with: Data,
        /// For `extension.process` and `mcp.call`: what calling it twice would do.
        pub idempotency: Option<Idempotency>,
        /// The keys from here on are for `builtin.shell.exec` and `extension.process`, and are never templates.
        pub command: Option<String>,
        pub args: Vec<String>,
        pub cwd: Option<String>,
        pub env: Env,
        pub timeout_seconds: Option<f64>,
        pub stdout_limit_bytes: Option<u64>,
        pub stderr_limit_bytes: Option<u64>,
        pub combined_output_limit_bytes: Option<u64>,
        pub isolation: Option<Isolation>,
        /// These four are an extension's contract, which its handshake must repeat.
        pub protocol_version: Option<String>,
        pub input_schema: Option<Value>,
        pub output_schema: Option<Value>,
        pub capabilities: Vec<String>,
    }
}

choice! {
    pub enum ActionKind in "snake_case" {
        #[serde(rename = "builtin.assign")]
        Assign,
        #[serde(rename = "builtin.assert")]
        Assert,
        #[serde(rename = "builtin.read")]
        Read,
        #[serde(rename = "builtin.write")]
        Write,
        #[serde(rename = "builtin.memory.read")]
        MemoryRead,
        #[serde(rename = "builtin.memory.write")]
        MemoryWrite,
        #[serde(rename = "builtin.shell.exec")]
        Shell,
        #[serde(rename = "extension.process")]
        Extension,
        #[serde(rename = "mcp.call")]
        McpCall,
        #[serde(rename = "builtin.long_term_memory.read")]
        LongTermRead,
        #[serde(rename = "builtin.long_term_memory.search")]
        LongTermSearch,
        #[serde(rename = "builtin.long_term_memory.write")]
        LongTermWrite,
        /// The same as `builtin.memory.write`.
        #[serde(rename = "builtin.long_term_memory.promote")]
        LongTermPromote,
    }

    pub enum Idempotency in "snake_case" {
        Pure,
        Idempotent,
        Keyed,
        AtMostOnce,
        Unknown,
    }

    pub enum Isolation in "snake_case" {
        Process,
    }
}

impl ActionKind {
    /// The keys that `with` must have.
    pub fn required(self) -> &'static [&'static str] {
        match self {
            Self::Assign | Self::Shell | Self::Extension => &[],
            Self::McpCall => &["server", "tool"],
            Self::Assert => &["that"],
            Self::Read => &["path"],
            Self::Write => &["path", "content"],
            Self::MemoryRead | Self::MemoryWrite | Self::LongTermRead | Self::LongTermWrite | Self::LongTermPromote => {
                &["key"]
            }
            Self::LongTermSearch => &["query"],
        }
    }
}

impl From<Idempotency> for Safety {
    fn from(idempotency: Idempotency) -> Self {
        match idempotency {
            Idempotency::Pure => Self::None,
            Idempotency::Idempotent | Idempotency::Keyed => Self::Idempotent,
            Idempotency::AtMostOnce => Self::Once,
            Idempotency::Unknown => Self::Undeclared,
        }
    }
}
