//! A workflow, compiled: everything that a run needs, so that it never reads the file again.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::declared::Declared;
use super::digest::Digest;
use super::document::TextOr;
use super::schema::{
    A2aPeer, ActionSpec, Agent, Compensation, Data, Env, EnvFile, Gate, LongTerm, McpServer, Policy, Provider,
    Recovery, Runtime, Scheduling, Secret, SubWorkflow, record,
};
use super::shell::Shell;
use super::task::TaskId;
use super::tasks::Tasks;
use super::work::{Builtin, Command, Hook, ToolKind, Tools, Work};
use crate::workflow::schema::{AgentDefaults, HookName, Schedule};

record! {
    #[derive(Default)]
    pub struct Plan {
        pub name: String,
        pub description: Option<String>,
        /// The defaults, with what was given laid over them.
        pub inputs: Data,
        #[serde(default, skip_serializing_if = "Declared::is_empty")]
        pub declared: Declared,
        pub outputs: Option<Data>,
        pub schedule: Option<Schedule>,
        /// A template over `inputs` and `run`.
        pub lock: Option<String>,
        pub hooks: BTreeMap<HookName, Hook>,
        /// `None` only in a plan of format 1.
        pub shell: Option<Shell>,
        /// Beneath every command's own. Text values are templates over the workflow's inputs.
        pub env: Env,
        pub env_file: Option<EnvFile>,
        /// Working memory as the run begins.
        pub memory: Data,
        pub long_term: Option<LongTerm>,
        pub runtime: Runtime,
        pub scheduling: Scheduling,
        pub gate: Option<Gate>,
        pub policy: Policy,
        pub compensation: Compensation,
        pub recovery: Recovery,
        pub providers: BTreeMap<String, Provider>,
        /// `instructions` holds the content of any `instructionsFile`, and `tools` is the final grant.
        pub agents: IndexMap<String, Agent>,
        #[serde(default, skip_serializing_if = "AgentDefaults::is_tight")]
        pub agent_defaults: AgentDefaults,
        /// Every tool that some agent was granted, built-in ones too.
        pub tools: Tools,
        /// The secrets of the tools and MCP servers that no agent was granted.
        pub unused_secrets: Vec<Secret>,
        /// These two are kept for the tasks that a patch may add.
        pub actions: BTreeMap<String, ActionSpec>,
        pub subworkflows: BTreeMap<String, SubWorkflow>,
        /// The servers that `mcp.call` actions may name, if there are any such actions.
        pub mcp_servers: BTreeMap<String, McpServer>,
        pub a2a_peers: BTreeMap<String, A2aPeer>,
        /// Each task has those of these that it reads.
        pub vars: Data,
        /// What `--var` and `--vars-file` gave, which wins over every other variable.
        pub given_vars: Data,
        /// Those of both that hooks may read, if there are any hooks.
        pub hook_vars: Data,
        /// Every `varsFiles` entry, from the workspace.
        pub vars_files: BTreeSet<String>,
        /// The inputs that each fan-out took its items from, by the id of the task that gathers them.
        pub listed_from: BTreeMap<TaskId, Vec<String>>,
        pub tasks: Tasks,
    }
}

impl Plan {
    /// Its agents, limits and policy, for other tasks to run under.
    pub fn without_tasks(self) -> Self {
        Self {
            outputs: None,
            gate: None,
            schedule: None,
            recovery: Recovery::default(),
            tasks: Tasks::default(),
            ..self
        }
    }

    /// All that running its hooks takes.
    pub fn for_hooks(&self) -> Self {
        Self {
            name: self.name.clone(),
            inputs: self.inputs.clone(),
            shell: self.shell.clone(),
            env: self.env.clone(),
            env_file: self.env_file.clone(),
            policy: self.policy.clone(),
            hooks: self.hooks.clone(),
            vars: self.hook_vars.clone(),
            unused_secrets: self.secrets().into_iter().collect(),
            ..Self::default()
        }
    }

    /// Whether it would do just what `other` does, however the items of its fan-outs came to be listed.
    pub fn does_the_same_as(self, other: &Self) -> bool {
        let shell = self.shell.clone().filter(|shell| !(other.is_of_format_1() && shell.is_built_in()));
        let (listed_from, unused_secrets) = (other.listed_from.clone(), other.unused_secrets.clone());
        let mut own = Self { listed_from, unused_secrets, shell, ..self };
        if other.is_of_format_1() {
            own.agent_defaults = other.agent_defaults;
            own.tools.extend(other.tools.clone().into_iter().filter(|(name, tool)| tool.is_built_in(name)));
        }
        if other.is_of_format_1() { Digest::of(&own) == Digest::of(other) } else { own == *other }
    }

    /// Such a plan was compiled with no shell, and with its numbers respelled. Neither is a change of definition.
    pub fn is_of_format_1(&self) -> bool {
        self.shell.is_none()
    }

    pub fn writes_memory(&self) -> bool {
        self.tasks.iter().any(|(_, task)| matches!(task.work, Work::Builtin(Builtin::MemoryWrite, _)))
    }

    /// A command's own variables, over the workflow's.
    pub fn env_under(&self, own: &Env) -> Env {
        self.env.clone().into_iter().chain(own.clone()).collect()
    }

    /// The secrets that its tasks need on the owner's machine.
    pub fn needed_secrets(&self) -> BTreeSet<Secret> {
        let is_local = |command: &&Command| command.runs_on.is_none();
        let commands = self.tasks.iter().filter_map(|(_, task)| task.work.command().filter(is_local));
        let tools = self.tools.values().flat_map(|tool| match &tool.kind {
            ToolKind::Command(command) => vec![&command.env],
            ToolKind::Mcp { server, .. } => vec![&server.env, &server.headers],
            _ => Vec::new(),
        });
        let backends = self.agents.values().filter_map(|agent| Some(&agent.backend.as_ref()?.env));
        let headers = self.providers.values().map(|provider| &provider.headers);
        let envs = commands
            .flat_map(Command::envs)
            .chain([&self.env])
            .chain(tools)
            .chain(backends)
            .chain(self.agents.values().map(|agent| &agent.env))
            .chain(headers);
        secrets_in(envs).chain(self.providers.values().filter_map(Provider::credential)).collect()
    }

    /// Every secret that it names: also those of remote steps, undo steps and recovery, and of what it may never use.
    pub fn secrets(&self) -> BTreeSet<Secret> {
        let works = self.tasks.iter().flat_map(|(_, task)| task.undo.iter().map(|undo| &undo.work).chain([&task.work]));
        let rules = self
            .recovery
            .replanner
            .iter()
            .flat_map(|it| it.rules.iter().flatten())
            .flat_map(|rule| &rule.patch.add_tasks);
        let written = self.subworkflows.values().flat_map(|sub| &sub.tasks).chain(rules);
        let envs = (works
            .filter_map(Work::command)
            .chain(self.hooks.values().map(|hook| &hook.command))
            .flat_map(Command::envs))
        .chain(written.flat_map(|task| task.compensate.iter().map(|undo| &undo.env).chain([&task.env])))
        .chain(self.actions.values().map(|action| &action.env))
        .chain(self.a2a_peers.values().map(|peer| &peer.headers))
        .chain(self.recovery.actions.values().map(|action| &action.env));
        secrets_in(envs).chain(self.needed_secrets()).chain(self.unused_secrets.clone()).collect()
    }
}

pub(super) fn secrets_in<'a>(envs: impl Iterator<Item = &'a Env>) -> impl Iterator<Item = Secret> {
    envs.flat_map(Env::values).filter_map(|value| match value {
        TextOr::Other(secret) => Some(secret.clone()),
        TextOr::Text(_) => None,
    })
}
