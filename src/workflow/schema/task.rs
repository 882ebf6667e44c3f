//! A task as it is written.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::Schema;
use serde_json::{Value, json};

use super::agent::{MemoryScope, Payload, Requires, Verify};
use super::command::{Env, Program, Safety};
use super::form::{Data, choice, section};
use super::policy::Asking;
use crate::workflow::document::TextOr;

section! {
    /// A task has exactly one of `run`, `prompt` and `uses`.
    #[derive(Default)]
    #[schemars(transform = add_aliases)]
    pub struct TaskSpec {
        /// A letter, then letters, digits, `_` and `-`.
        #[serde(alias = "key")]
        pub id: String,
        pub title: Option<String>,
        /// The id that this task had before, so that what it did under that id is not done again.
        pub renamed_from: Option<String>,
        /// The tasks that must end first.
        #[serde(alias = "dependsOn")]
        pub needs: Vec<String>,

        /// A string for the shell, or an argument list that no shell sees.
        pub run: Option<Program>,
        /// What runs the task's shell strings, in place of the workflow's `shell`.
        pub shell: Option<Program>,
        pub env: Env,
        /// A template for the command's standard input.
        pub stdin: Option<String>,
        pub cwd: Option<String>,
        /// `json` makes the parsed standard output the task's output.
        pub output: Option<OutputFormat>,
        pub effect: Option<Safety>,
        /// A business key, such as `${{ vars.item.id }}`. The command is applied once for each key, whatever the run.
        pub once_per: Option<String>,
        /// Exit codes by which an `effect: once` command says that it changed nothing.
        pub not_applied_exit_codes: Vec<i32>,
        /// Asks the outside world whether an uncertain effect was applied: exit 0 is yes, and 10 is no.
        pub probe: Option<Program>,
        /// `probe` has omatui ask the probe by itself, rather than wait for a person.
        pub reconcile: Option<Reconciler>,
        /// How long after a timeout or a crash the request could still land. The default is 60.
        pub settle_seconds: Option<f64>,
        /// A template that names something in the whole ledger, which one task or run holds at a time.
        pub lock: Option<String>,
        /// A Temporal task queue.
        pub runs_on: Option<String>,

        /// What to ask of an agent.
        #[serde(alias = "description")]
        pub prompt: Option<String>,
        #[serde(alias = "assignee")]
        pub agent: Option<String>,
        pub requires: Option<Box<Requires>>,
        pub dependency_payload: Option<Payload>,
        pub memory_scope: Option<MemoryScope>,
        pub verify: Option<Box<Verify>>,

        /// `ask`, `wait`, `http`, `router`, `action:NAME`, `agent:NAME`, `workflow:NAME`, or a built-in such as
        /// `builtin.assign`.
        pub uses: Option<String>,
        pub with: Data,
        pub route: Option<Box<Router>>,
        /// The memory keys that a task with a templated key may write.
        pub memory_writes: Vec<String>,

        pub vars: Data,
        /// YAML or JSON files of variables, which lie beneath `vars`.
        pub vars_files: Vec<String>,
        #[schemars(with = "Option<Value>")]
        pub when: Option<TextOr<Condition>>,
        pub trigger: Option<Trigger>,
        pub foreach: Option<Box<Foreach>>,
        pub matrix: Option<Box<Matrix>>,
        #[serde(rename = "loop")]
        pub repeat: Option<Box<Loop>>,

        /// A JSON Schema that the task's output must satisfy.
        pub output_schema: Option<Value>,
        /// Globs of the files that the task depends on, beside those that its command names. Without this, a command
        /// depends on the whole workspace.
        pub reads: Option<Vec<TextOr<Read>>>,
        /// Globs of the files that the task produces.
        pub artifacts: Vec<String>,
        pub checkpoint: Option<Box<Checkpoint>>,
        /// The step that undoes this task.
        pub compensate: Option<Box<UndoSpec>>,
        /// The tasks whose work this one takes down, and which a repair must therefore do again.
        pub undoes: Option<Vec<String>>,
        pub timeout_seconds: Option<f64>,
        pub retry: Option<Retry>,
        pub failure: Option<OnFailure>,
        pub approval: Option<Asking>,
        pub priority: Option<Priority>,
        /// The business function, as opposed to the agent that performs it.
        pub role: Option<String>,
        pub metadata: Data,
    }

    /// One pattern of `reads`. `path` alone may stand for the whole.
    pub struct Read {
        /// A glob, which may hold templates.
        pub path: String,
        /// Unless this is true, the task fails if nothing matches.
        pub optional: Option<bool>,
    }

    /// A condition, as the file has it and as it is evaluated.
    pub struct Condition {
        pub written: String,
        pub template: String,
    }

    #[derive(Copy)]
    #[serde(default)]
    pub struct Retry {
        /// Counting the first.
        pub max_attempts: NonZeroU32,
        pub backoff_ms: u64,
        pub backoff_factor: f64,
    }

    pub struct Router {
        /// One whole `${{ }}`, whose value picks the case.
        pub select: String,
        pub cases: Vec<Case>,
        pub default: Vec<String>,
    }

    pub struct Case {
        #[serde(default)]
        pub equals: Value,
        pub tasks: Vec<String>,
    }

    /// `items` alone may stand for the whole.
    #[schemars(extend("type" = ["object", "array", "string"]))]
    pub struct Foreach {
        /// A list, or one `${{ }}` that gives a list. It may read the task's needs.
        pub items: Value,
        /// The variable that holds the item. The default is `item`.
        #[serde(rename = "as")]
        pub name: Option<String>,
        /// What an item is known by, such as `vars.item.id`. The default is its whole value.
        pub key: Option<String>,
        pub max_items: Option<u32>,
        /// The most items that are in flight at a time.
        pub max_parallel: Option<NonZeroU32>,
        /// No more items are started once this many have failed.
        pub max_failures: Option<NonZeroU32>,
    }

    pub struct Matrix {
        pub axes: BTreeMap<String, Vec<Value>>,
        pub max_items: Option<u32>,
    }

    pub struct Loop {
        pub max_iterations: NonZeroU32,
        #[serde(rename = "while")]
        #[schemars(with = "Value")]
        pub condition: TextOr<Condition>,
        /// `vars.loopPrevious` of the first iteration.
        #[serde(default)]
        pub initial: Value,
    }

    /// A JSON file in which a step keeps its progress.
    pub struct Checkpoint {
        pub path: String,
        /// A JSON pointer to the number of iterations done.
        pub iteration: String,
        pub schema: Option<Value>,
    }

    /// An undo step has `run` or `uses`. Its templates also see the output of the task that it undoes.
    pub struct UndoSpec {
        pub run: Option<Program>,
        /// Added to the task's own `env`.
        pub env: Env,
        pub effect: Option<Safety>,
        pub not_applied_exit_codes: Vec<i32>,
        pub probe: Option<Program>,
        pub uses: Option<String>,
        pub with: Data,
        pub retry: Option<Retry>,
        pub timeout_seconds: Option<f64>,
    }
}

choice! {
    pub enum OutputFormat in "snake_case" {
        Text,
        Json,
    }

    /// Who finds out whether an effect in doubt happened.
    pub enum Reconciler in "snake_case" {
        Operator,
        Probe,
    }

    /// How its needs must have ended for a task to run.
    #[derive(Default)]
    pub enum Trigger in "kebab-case" {
        #[default]
        AllSucceeded,
        NoneFailed,
        Always,
    }

    /// Whether other branches go on when this task fails.
    #[derive(Default)]
    pub enum OnFailure in "snake_case" {
        #[default]
        Continue,
        Stop,
    }

    #[derive(Default, PartialOrd, Ord)]
    pub enum Priority in "snake_case" {
        Low,
        #[default]
        Normal,
        High,
        Critical,
    }
}

impl TextOr<Read> {
    pub fn pattern(&self) -> &str {
        let (Self::Text(path) | Self::Other(Read { path, .. })) = self;
        path
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Other(Read { optional: Some(true), .. }))
    }
}

impl Foreach {
    pub fn variable(&self) -> &str {
        self.name.as_deref().unwrap_or("item")
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self { max_attempts: NonZeroU32::MIN, backoff_ms: 0, backoff_factor: 2.0 }
    }
}

impl From<&TextOr<Condition>> for Condition {
    /// A condition may be a bare expression.
    fn from(condition: &TextOr<Condition>) -> Self {
        match condition {
            TextOr::Other(condition) => condition.clone(),
            TextOr::Text(text) if text.contains("${{") => {
                Self { written: text.clone(), template: text.trim().to_owned() }
            }
            TextOr::Text(text) => Self { written: text.clone(), template: format!("${{{{ {text} }}}}") },
        }
    }
}

/// The derived schema knows each key by one name only.
fn add_aliases(schema: &mut Schema) {
    for (alias, key) in [("key", "id"), ("dependsOn", "needs"), ("description", "prompt"), ("assignee", "agent")] {
        if let Some(properties) = schema.get_mut("properties") {
            properties[alias] = properties[key].clone();
            properties[alias]["description"] = format!("Another name for `{key}`.").into();
        }
    }
    schema.remove("required");
    schema.insert("anyOf".to_owned(), json!([{ "required": ["id"] }, { "required": ["key"] }]));
}
