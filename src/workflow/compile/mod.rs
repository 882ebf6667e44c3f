//! A workflow as it is written becomes a [`Plan`]. Everything that can be checked before a run is checked here.

mod action;
mod agents;
mod expand;
mod fanout;
mod growth;
mod hooks;
mod inputs;
mod lower;
mod metadata;
mod order;
mod recovery;
mod steps;
mod tools;
mod values;
mod vars;
mod visible;
mod work;

use std::collections::BTreeMap;

use self::expand::Expander;
pub(super) use self::inputs::declarations;
pub(super) use self::vars::Folders;
use self::visible::{Names, VisibleNames};
use super::dialect::Dialect;
use super::document::Place;
use super::env_file::read_env_file;
use super::inputs_read::named_in;
use super::limits;
use super::plan::{Plan, secrets_in};
use super::problem::Problem;
use super::schema::{AgentDefaults, TaskSpec, WorkflowSpec};
use super::site::{ProblemSite, Problems};
use super::task::Task;
use crate::workflow::calendar::{self, Timetable};
use crate::workflow::declared::Declared;
use crate::workflow::schema::{ActionKind, Data};

/// The plan is whole only if no error was reported to `site`.
pub(super) fn compile(
    mut spec: WorkflowSpec,
    dialect: Dialect,
    folders: Folders<'_>,
    given_vars: &Data,
    site: ProblemSite<'_>,
) -> Plan {
    let (workspace, vars_files) = (folders.workspace, vars::read_files(&mut spec, folders, site));
    vars::check_names(given_vars, site.nowhere());
    let given_vars = vars::escaped(given_vars);
    let input_names: Vec<String> = spec.inputs.keys().cloned().collect();
    let inputs = Names::of(&input_names).into_inputs(dialect);
    let visible = VisibleNames::of_any_task(&inputs);
    check_declarations(&spec, site);
    visible.data(&spec.vars, site.key("vars"));
    let nothing = Names::of([]);
    let of_run = VisibleNames { vars: &nothing, needs: &nothing, ..visible };
    values::env(&spec.env, of_run, site.key("env"));
    values::lock(spec.lock.as_deref(), of_run, site.key("lock"));
    if let Some(Err(problem)) = spec.env_file.as_ref().map(|file| read_env_file(&workspace.join(&file.path))) {
        site.key("envFile").report(problem);
    }

    let mut tools = tools::builtin();
    for (name, tool) in &spec.tools {
        tools
            .insert(name.clone(), tools::declared(name, tool, &spec.mcp_servers, visible, site.key("tools").key(name)));
    }
    let context =
        agents::AgentContext { providers: &spec.providers, tools: &tools, runtime: &spec.runtime, workspace, visible };
    for (name, agent) in &mut spec.agents {
        context.resolve(name, agent, site.key("agents").key(name));
    }
    tools.retain(|name, _| spec.agents.values().any(|agent| agent.grants().contains(name)));

    let listed_from = spec.tasks.iter().filter_map(|task| {
        let read = named_in(task.foreach.as_ref()?.items.as_str()?, &spec.inputs);
        (!read.is_empty()).then(|| ((&task.id).into(), Vec::from_iter(read)))
    });
    let hook_vars = spec.hooks.iter().next().map(|_| vars::settings(&spec.vars, &given_vars)).unwrap_or_default();
    let has_agents = !spec.agents.is_empty();
    let calls_mcp = spec.actions.values().any(|action| action.kind == ActionKind::McpCall);
    let mut plan = Plan {
        agent_defaults: if dialect == Dialect::Native && has_agents {
            AgentDefaults::Roomy
        } else {
            AgentDefaults::Tight
        },
        listed_from: listed_from.collect(),
        name: spec.name,
        description: spec.description,
        inputs: spec.inputs,
        declared: Declared::new(),
        outputs: spec.outputs,
        schedule: spec.schedule,
        lock: spec.lock,
        hooks: hooks::lower(&spec.hooks, &hook_vars, of_run, site.key("hooks")),
        shell: Some(values::shell(spec.shell.as_ref(), site.key("shell")).unwrap_or_default()),
        env: spec.env,
        env_file: spec.env_file,
        memory: spec.memory.working,
        long_term: spec.memory.long_term,
        runtime: spec.runtime,
        scheduling: spec.scheduling,
        gate: spec.gate,
        policy: spec.policy,
        compensation: spec.compensation,
        recovery: spec.recovery,
        providers: spec.providers,
        agents: spec.agents,
        tools,
        unused_secrets: Vec::new(),
        mcp_servers: if calls_mcp { spec.mcp_servers.clone() } else { BTreeMap::new() },
        a2a_peers: spec.a2a_peers,
        vars: spec.vars,
        given_vars,
        vars_files,
        hook_vars,
        actions: spec.actions,
        subworkflows: spec.subworkflows,
        tasks: Default::default(),
    };
    let servers = spec.mcp_servers.values().flat_map(|server| [&server.env, &server.headers]);
    let (declared, used) = (secrets_in(spec.tools.values().map(|tool| &tool.env).chain(servers)), plan.secrets());
    plan.unused_secrets = declared.filter(|secret| !used.contains(secret)).collect();
    let tasks = Expander::new(&plan, dialect, site.key("subworkflows")).add(&spec.tasks, &[], site.key("tasks"));
    plan.tasks = tasks.try_into().expect("expansion places a task after its needs");
    if let Some(outputs) = &plan.outputs {
        let written = spec.tasks.iter().map(|task| task.id.as_str());
        let tasks = Names::Only(written.chain(plan.tasks.ids()).collect());
        // A patch may add the task that an output reads.
        let tasks = if plan.recovery.is_repairable() { &Names::Any } else { &tasks };
        let vars = Names::of(plan.vars.keys().chain(plan.given_vars.keys()));
        VisibleNames { vars: &vars, tasks, ..visible }.data(outputs, site.key("outputs"));
    }
    if !plan.given_vars.is_empty() {
        vars::check_given(&plan, site.nowhere());
    }
    recovery::check(&plan, visible, site);
    plan
}

/// The tasks that a patch adds, indexed to follow those of `plan`. They may need the plan's tasks and one another.
pub fn compile_added(plan: &Plan, specs: &[TaskSpec]) -> Result<Vec<Task>, Vec<Problem>> {
    let report = Problems::default();
    let site = report.at(Place::default());
    let tasks = Expander::new(plan, Dialect::Native, site).add(specs, &[], site);
    let errors: Vec<Problem> = report.into_problems().into_iter().filter(Problem::is_error).collect();
    if errors.is_empty() { Ok(tasks) } else { Err(errors) }
}

fn check_declarations(spec: &WorkflowSpec, site: ProblemSite<'_>) {
    let runtime = site.key("runtime");
    if spec.runtime.concurrency() > limits::CONCURRENCY as usize {
        let message = format!("at most {} tasks may run at once", limits::CONCURRENCY);
        runtime.key("maxConcurrency").past_limit(message, "lower `maxConcurrency`");
    }
    values::timeout(spec.runtime.default_timeout_seconds, runtime.key("defaultTimeoutSeconds"));
    if let Some(schedule) = &spec.schedule
        && let Err(problem) = Timetable::of(schedule)
    {
        let is_of_zone = calendar::zone(schedule.timezone.as_deref()).err().as_ref() == Some(&problem);
        site.key("schedule").key(if is_of_zone { "timezone" } else { "cron" }).report(problem);
    }
    let weights = &spec.scheduling.weights;
    if weights.fit < 0.0 || weights.load < 0.0 || weights.fit + weights.load == 0.0 {
        site.key("scheduling").key("weights").invalid("weights are 0 or more, and not both 0", "correct them");
    }
    for (name, provider) in &spec.providers {
        agents::check_provider(provider, site.key("providers").key(name));
    }
    for (name, server) in &spec.mcp_servers {
        tools::check_server(server, site.key("mcpServers").key(name));
    }
    for (name, peer) in &spec.a2a_peers {
        action::check_peer(peer, site.key("a2aPeers").key(name));
    }
    for (name, action) in &spec.actions {
        action::check(action, site.key("actions").key(name));
    }
}
