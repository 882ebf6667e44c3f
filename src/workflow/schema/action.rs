//! Named uses of the built-in actions.

use std::num::NonZeroU32;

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

    /// An agent that is reached by the JSON-RPC binding of A2A 1.0.
    pub struct A2aPeer {
        /// Where its agent card is.
        pub card_url: String,
        pub headers: Env,
        /// A delegation may take this long, and `maxPolls` times `pollIntervalMs` more. The default is 120.
        pub timeout_seconds: Option<f64>,
        /// The default is 100.
        pub max_polls: Option<NonZeroU32>,
        /// The least time between two questions about a task. The default is 100.
        pub poll_interval_ms: Option<NonZeroU32>,
        pub protocol_version: Option<String>,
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
        #[serde(rename = "a2a.delegate")]
        Delegate,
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
            Self::Delegate => &["peer", "message"],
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

impl A2aPeer {
    pub const VERSION: &str = "1.0";

    pub fn poll_seconds(&self) -> f64 {
        f64::from(self.poll_interval_ms.map_or(100, NonZeroU32::get)) / 1000.0
    }

    /// How long a delegation may take.
    pub fn limit_seconds(&self) -> f64 {
        let polls = f64::from(self.max_polls.map_or(100, NonZeroU32::get));
        self.timeout_seconds.unwrap_or(120.0) + polls * self.poll_seconds()
    }

    /// That limit, if the workflow sets it. It then wins over the run's default.
    pub fn written_limit(&self) -> Option<f64> {
        (self.timeout_seconds.is_some() || self.max_polls.is_some()).then(|| self.limit_seconds())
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
