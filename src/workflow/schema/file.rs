//! A workflow file as a whole.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

use super::action::ActionSpec;
use super::agent::{Agent, Provider};
use super::command::{Env, EnvFile, Program};
use super::form::{Data, section};
use super::policy::Policy;
use super::recovery::Recovery;
use super::runtime::{Compensation, Gate, Runtime, Scheduling};
use super::task::TaskSpec;
use super::tool::{McpServer, ToolSpec};

section! {
    /// An omatui workflow.
    #[derive(Default)]
    #[schemars(title = "omatui workflow", extend("patternProperties" = { "^x-": true }))]
    pub struct WorkflowSpec {
        /// The default is the file's name.
        #[serde(default)]
        pub name: String,
        pub description: Option<String>,
        pub labels: BTreeMap<String, String>,
        /// Inputs and their defaults.
        pub inputs: Data,
        /// The run's output, as templates. The default is every task's output, by id.
        pub outputs: Option<Data>,
        /// What runs shell strings: `bash`, `sh`, or a list such as `[python3, -c]`. The default is bash, if it is there.
        pub shell: Option<Program>,
        /// Variables for every command, beneath its own `env`. Their templates can read `inputs`.
        pub env: Env,
        pub env_file: Option<EnvFile>,
        #[serde(default)]
        pub memory: Memory,
        #[serde(default)]
        pub runtime: Runtime,
        #[serde(default)]
        pub scheduling: Scheduling,
        pub gate: Option<Gate>,
        #[serde(default)]
        pub policy: Policy,
        #[serde(default)]
        pub compensation: Compensation,
        #[serde(default)]
        pub recovery: Recovery,
        pub providers: BTreeMap<String, Provider>,
        /// Strategies take agents in the order written.
        pub agents: IndexMap<String, Agent>,
        pub tools: BTreeMap<String, ToolSpec>,
        pub mcp_servers: BTreeMap<String, McpServer>,
        pub actions: BTreeMap<String, ActionSpec>,
        pub subworkflows: BTreeMap<String, SubWorkflow>,
        pub tasks: Vec<TaskSpec>,
    }

    #[derive(Default)]
    pub struct Memory {
        /// Working memory as the run begins.
        pub working: Data,
    }

    pub struct SubWorkflow {
        pub version: Option<String>,
        pub description: Option<String>,
        pub inputs: Data,
        pub input_schema: Option<Value>,
        pub outputs: Data,
        pub output_schema: Option<Value>,
        pub tasks: Vec<TaskSpec>,
    }
}

/// The JSON Schema of a workflow file, for editors.
pub fn json_schema() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(loosen));
    settings.into_generator().into_root_schema_for::<WorkflowSpec>().into()
}

/// As files are read: one name may stand for a list of names, and a number or a boolean may be one of its words.
fn loosen(schema: &mut Schema) {
    if schema.get("items") == Some(&json!({ "type": "string" })) {
        schema.insert("type".to_owned(), json!(["array", "string", "null"]));
        schema.insert("items".to_owned(), json!({ "type": ["string", "number", "boolean"] }));
    }
}
