//! A workflow file as a whole.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::action::{A2aPeer, ActionSpec};
use super::agent::{Agent, Provider};
use super::command::{Env, EnvFile, Program};
use super::form::{Data, section};
use super::hook::HooksSpec;
use super::input::InputSpec;
use super::long_term::LongTerm;
use super::policy::Policy;
use super::recovery::Recovery;
use super::runtime::{Compensation, Gate, Runtime, Scheduling};
use super::schedule::Schedule;
use super::steps::{AskWith, HttpWith, WaitWith};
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
        /// Each input has a default, or a declaration of what it takes.
        #[schemars(schema_with = "inputs")]
        pub inputs: Data,
        /// Values that every task can read as `vars.NAME`, unless it or its agent has its own.
        pub vars: Data,
        /// YAML or JSON files of variables, which lie beneath `vars`. A later file wins.
        pub vars_files: Vec<String>,
        pub schedule: Option<Schedule>,
        /// A template that names something in the whole ledger, which one run holds at a time.
        pub lock: Option<String>,
        #[serde(default)]
        pub hooks: HooksSpec,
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
        pub a2a_peers: BTreeMap<String, A2aPeer>,
        pub actions: BTreeMap<String, ActionSpec>,
        pub subworkflows: BTreeMap<String, SubWorkflow>,
        pub tasks: Vec<TaskSpec>,
    }

    #[derive(Default)]
    pub struct Memory {
        /// Working memory as the run begins.
        pub working: Data,
        pub long_term: Option<LongTerm>,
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
    let mut generator = settings.into_generator();
    let steps = [
        ("ask", generator.subschema_for::<AskWith>()),
        ("wait", generator.subschema_for::<WaitWith>()),
        ("http", generator.subschema_for::<HttpWith>()),
    ];
    let by_step = steps.map(|(uses, with)| {
        let is_it = json!({ "properties": { "uses": { "const": uses } }, "required": ["uses"] });
        json!({ "if": is_it, "then": { "properties": { "with": with } } })
    });
    let mut schema = Value::from(generator.into_root_schema_for::<WorkflowSpec>());
    for step in ["TaskSpec", "UndoSpec", "HookSpec"] {
        schema["definitions"][step]["allOf"] = json!(by_step);
    }
    schema
}

fn inputs(generator: &mut SchemaGenerator) -> Schema {
    let input = json!({ "anyOf": [generator.subschema_for::<InputSpec>(), true] });
    json_schema!({ "type": ["object", "null"], "additionalProperties": input })
}

/// As files are read: one name may stand for a list of names, and a number or a boolean may be one of its words.
fn loosen(schema: &mut Schema) {
    if schema.get("items") == Some(&json!({ "type": "string" })) {
        schema.insert("type".to_owned(), json!(["array", "string", "null"]));
        schema.insert("items".to_owned(), json!({ "type": ["string", "number", "boolean"] }));
    }
}
