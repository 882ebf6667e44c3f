//! Named uses of the built-in actions.

use super::command::Env;
use super::form::{Data, choice, section};

section! {
    pub struct ActionSpec {
        pub kind: ActionKind,
        pub description: Option<String>,
        /// Defaults, which a task's own keys replace one by one.
        pub with: Data,
        /// The keys from here on are for `builtin.shell.exec`, and are never templates.
        pub command: Option<String>,
        pub args: Vec<String>,
        pub cwd: Option<String>,
        pub env: Env,
        pub timeout_seconds: Option<f64>,
        pub stdout_limit_bytes: Option<u64>,
        pub stderr_limit_bytes: Option<u64>,
        pub combined_output_limit_bytes: Option<u64>,
        pub isolation: Option<Isolation>,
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
    }

    pub enum Isolation in "snake_case" {
        Process,
    }
}

impl ActionKind {
    /// The keys that `with` must have.
    pub fn required(self) -> &'static [&'static str] {
        match self {
            Self::Assign | Self::Shell => &[],
            Self::Assert => &["that"],
            Self::Read => &["path"],
            Self::Write => &["path", "content"],
            Self::MemoryRead | Self::MemoryWrite => &["key"],
        }
    }
}
