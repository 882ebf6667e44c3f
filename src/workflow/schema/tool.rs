//! Tools that a workflow declares for its agents.

use serde_json::Value;

use super::command::{Env, Program, Safety};
use super::form::{choice, section};
use super::policy::Asking;

section! {
    /// A tool has exactly one of `run`, `mcp` and `kind`.
    pub struct ToolSpec {
        /// A command, which gets the call's arguments as JSON on its standard input.
        pub run: Option<Program>,
        /// The MCP server that offers this tool.
        pub mcp: Option<String>,
        /// The tool's name on that server, if it differs.
        pub name: Option<String>,
        pub kind: Option<ToolKindSpec>,
        pub description: Option<String>,
        pub input_schema: Option<Value>,
        pub output_schema: Option<Value>,
        pub env: Env,
        pub effect: Option<Safety>,
        /// A business key, such as `${{ args.invoice }}`. The tool is applied once for each key, whatever the run.
        pub once_per: Option<String>,
        pub not_applied_exit_codes: Vec<i32>,
        /// Asks the outside world whether an uncertain call was applied. It gets the call's arguments too.
        pub probe: Option<Program>,
        pub timeout_seconds: Option<f64>,
        pub approval: Option<Asking>,
        pub risk: Option<Risk>,
        /// These four describe agentctl's built-in tools, whose kind already says as much.
        pub capability: Option<String>,
        pub effect_class: Option<String>,
        pub idempotency: Option<String>,
        pub retry_safe: Option<bool>,
    }

    /// An MCP server: a `command` that speaks over stdio, or a `url` that speaks streamable HTTP.
    pub struct McpServer {
        pub command: Option<String>,
        pub args: Vec<String>,
        pub env: Env,
        pub url: Option<String>,
        pub headers: Env,
        /// For each call. The default is 120.
        pub timeout_seconds: Option<f64>,
    }
}

choice! {
    pub enum ToolKindSpec in "snake_case" {
        #[serde(rename = "builtin.echo")]
        Echo,
        #[serde(rename = "builtin.workspace.read")]
        WorkspaceRead,
        #[serde(rename = "builtin.workspace.write")]
        WorkspaceWrite,
    }

    #[derive(PartialOrd, Ord, Default)]
    pub enum Risk in "snake_case" {
        #[default]
        Low,
        Medium,
        High,
        Critical,
    }
}
