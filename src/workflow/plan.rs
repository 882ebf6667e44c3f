//! A workflow, compiled: everything that a run needs, so that it never reads the file again.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::document::TextOr;
use super::schema::{
    ActionSpec, Agent, Compensation, Data, Env, Gate, Policy, Provider, Recovery, Runtime, Scheduling, Secret,
    SubWorkflow, record,
};
use super::task::{TaskId, Tasks};
use super::work::{ToolKind, Tools, Work};

record! {
    #[derive(Default)]
    pub struct Plan {
        pub name: String,
        pub description: Option<String>,
        /// The defaults, with what was given laid over them.
        pub inputs: Data,
        pub outputs: Option<Data>,
        /// Working memory as the run begins.
        pub memory: Data,
        pub runtime: Runtime,
        pub scheduling: Scheduling,
        pub gate: Option<Gate>,
        pub policy: Policy,
        pub compensation: Compensation,
        pub recovery: Recovery,
        pub providers: BTreeMap<String, Provider>,
        /// `instructions` holds the content of any `instructionsFile`, and `tools` is the final grant.
        pub agents: IndexMap<String, Agent>,
        /// Every tool that some agent was granted, built-in ones too.
        pub tools: Tools,
        /// These two are kept for the tasks that a patch may add.
        pub actions: BTreeMap<String, ActionSpec>,
        pub subworkflows: BTreeMap<String, SubWorkflow>,
        /// The inputs that each fan-out took its items from, by the id of the task that gathers them.
        pub listed_from: BTreeMap<TaskId, Vec<String>>,
        pub tasks: Tasks,
    }
}

impl Plan {
    /// Its agents, limits and policy, for other tasks to run under.
    pub fn without_tasks(self) -> Self {
        Self { outputs: None, gate: None, recovery: Recovery::default(), tasks: Tasks::default(), ..self }
    }

    /// Whether it would do just what `other` does, however the items of its fan-outs came to be listed.
    pub fn does_the_same_as(self, other: &Self) -> bool {
        Self { listed_from: other.listed_from.clone(), ..self } == *other
    }

    /// Every secret that is resolved on the owner's machine.
    pub fn secrets(&self) -> BTreeSet<Secret> {
        let commands = self.tasks.iter().filter_map(|(_, task)| match &task.work {
            Work::Command(command) if command.runs_on.is_none() => Some(&command.env),
            _ => None,
        });
        let tools = self.tools.values().flat_map(|tool| match &tool.kind {
            ToolKind::Command(command) => vec![&command.env],
            ToolKind::Mcp { server, .. } => vec![&server.env, &server.headers],
            _ => Vec::new(),
        });
        let backends = self.agents.values().filter_map(|agent| Some(&agent.backend.as_ref()?.env));
        let envs =
            commands.chain(tools).chain(backends).chain(self.providers.values().map(|provider| &provider.headers));
        let secrets = envs.flat_map(Env::values).filter_map(|value| match value {
            TextOr::Other(secret) => Some(secret.clone()),
            TextOr::Text(_) => None,
        });
        secrets.chain(self.providers.values().filter_map(Provider::credential)).collect()
    }
}
