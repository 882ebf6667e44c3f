//! The layers of `vars`. From the lowest, they are the workflow's, the agent's, the task's and the command line's. In
//! each of the first three, `varsFiles` lie beneath what is written in place.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::workflow::document::Source;
use crate::workflow::paths::from_workspace;
use crate::workflow::plan::Plan;
use crate::workflow::problem::{Code, Problem, nearest};
use crate::workflow::schema::{Agent, Condition, Data, Foreach, TaskSpec, WorkflowSpec};
use crate::workflow::site::ProblemSite;
use crate::workflow::template::{self, OPEN, Piece, Root};
use crate::workflow::work::ToolKind;

/// Those that fan-outs and loops set.
const RESERVED: [&str; 5] = ["foreachIndex", "loopIndex", "loopPrevious", "matrix", "matrixIndex"];

#[derive(Clone, Copy)]
pub struct Folders<'a> {
    pub of_file: &'a Path,
    pub workspace: &'a Path,
}

/// Moves what each `varsFiles` holds into the `vars` beside it, and returns the files' paths from the workspace.
pub fn read_files(spec: &mut WorkflowSpec, folders: Folders<'_>, site: ProblemSite<'_>) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    let mut read = |files: &mut Vec<String>, vars: &mut Data, site: ProblemSite<'_>| {
        for (position, file) in files.drain(..).enumerate().rev() {
            let (path, site) = (folders.of_file.join(file), site.key("varsFiles").item(position));
            paths.insert(from_workspace(folders.workspace, &path));
            for (name, value) in values_in(&path, folders.workspace, site) {
                vars.entry(name).or_insert(value);
            }
        }
    };
    check_names(&spec.vars, site.key("vars"));
    read(&mut spec.vars_files, &mut spec.vars, site);
    for (name, agent) in &mut spec.agents {
        read(&mut agent.vars_files, &mut agent.vars, site.key("agents").key(name));
    }
    let library = site.key("subworkflows");
    let bodies = spec.subworkflows.iter_mut().map(|(name, sub)| (&mut sub.tasks, library.key(name)));
    for (tasks, site) in bodies.chain([(&mut spec.tasks, site)]) {
        for (position, task) in tasks.iter_mut().enumerate() {
            read(&mut task.vars_files, &mut task.vars, site.key("tasks").item(position));
        }
    }
    // Where the run chooses a task's agent, what any agent overrides is left to the agents.
    let mut tasks = spec.subworkflows.values().flat_map(|sub| &sub.tasks).chain(&spec.tasks);
    let is_chosen_later = tasks.any(|task| task.prompt.is_some() && task.agent.is_none());
    for (name, value) in spec.vars.iter().filter(|_| is_chosen_later) {
        if spec.agents.values().any(|agent| agent.vars.contains_key(name)) {
            spec.agents.values_mut().for_each(|agent| _ = agent.vars.entry(name).or_insert_with(|| value.clone()));
        }
    }
    paths
}

fn values_in(path: &Path, workspace: &Path, site: ProblemSite<'_>) -> Data {
    if path.canonicalize().is_ok_and(|real| !real.starts_with(workspace)) {
        let hint = "move it into the workspace, or give it with `--vars-file`";
        site.invalid(format!("{} is outside the workspace", path.display()), hint);
        return Data::new();
    }
    let values = Source::read(path).and_then(|source| source.values()).unwrap_or_else(|found| {
        for error in found.errors() {
            let line = error.position.as_ref().map(|at| format!("{}, line {}: ", path.display(), at.line));
            site.report(Problem::new(error.code, line.unwrap_or_default() + &error.message, &error.hint));
        }
        Data::new()
    });
    for key in ["varsFiles", "include", "includes"].into_iter().filter(|key| values.contains_key(*key)) {
        site.invalid(format!("a file of variables cannot have `{key}`"), "list the other files in `varsFiles`");
    }
    check_names(&values, site);
    escaped(&values)
}

/// What comes from a file or a flag is data, whatever it looks like.
pub fn escaped(values: &Data) -> Data {
    values.iter().map(|(name, value)| (name.clone(), template::escape_value(value))).collect()
}

pub fn check_names(vars: &Data, site: ProblemSite<'_>) {
    for name in RESERVED.into_iter().filter(|name| vars.contains_key(*name)) {
        site.key(name).invalid(format!("only a fan-out or a loop sets `vars.{name}`"), "choose another name");
    }
}

/// A task's own variables, with those of the workflow and the command line that it reads. It has none of the others,
/// so a change to one of those is no change to the task. `agents` are those that may take it.
pub fn of_task(plan: &Plan, spec: &TaskSpec, agents: &[&Agent]) -> Data {
    if plan.vars.is_empty() && plan.given_vars.is_empty() {
        return spec.vars.clone();
    }
    let action = super::work::used(spec, "action").and_then(|name| plan.actions.get(name));
    let undo = spec.compensate.as_ref().and_then(|undo| plan.actions.get(undo.uses.as_ref()?.strip_prefix("action:")?));
    let tools = Vec::from_iter(agents.iter().flat_map(|agent| plan.tools_of(agent)));
    let others_speak = spec.verify.is_some() || tools.iter().any(|tool| tool.kind == ToolKind::Delegate);
    let of_agents = (agents, tools, others_speak.then_some((&plan.agents, &plan.tools)));
    // No item reads the list that it is one of.
    let spec = &TaskSpec { foreach: spec.foreach.clone().filter(|it| it.items.is_array()), ..spec.clone() };
    let conditions = spec.when.iter().chain(spec.repeat.iter().map(|it| &it.condition)).map(Condition::from);
    let conditions = Vec::from_iter(conditions.map(|it| it.template));
    let mut read = Vec::new();
    template::each_text(&json!([spec, action, undo, of_agents, conditions, plan.recovery.actions]), &mut |text| {
        read.extend(text.contains(OPEN).then(|| template::references(text)).into_iter().flatten().flatten());
    });
    let is_read = |(name, _): &(&String, &Value)| {
        read.iter().any(|it| it.root == Root::Vars && it.name().is_none_or(|it| it == *name))
    };
    let defaults = plan.vars.iter().filter(|(name, _)| agents.iter().all(|agent| !agent.vars.contains_key(*name)));
    let layers = defaults.filter(is_read).chain(&spec.vars).chain(plan.given_vars.iter().filter(is_read));
    layers.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The fan-out with its variable's value for its items, if those are `${{ vars.NAME }}`.
pub fn with_items<'a>(plan: &Plan, spec: &TaskSpec, foreach: &'a Foreach) -> Cow<'a, Foreach> {
    let value = || {
        let [Piece::Expression(expression)] = template::pieces(foreach.items.as_str()?.trim())?[..] else {
            return None;
        };
        let name = expression.strip_prefix("vars.")?;
        [&plan.given_vars, &spec.vars, &plan.vars].into_iter().find_map(|vars| vars.get(name))
    };
    value().map_or(Cow::Borrowed(foreach), |items| Cow::Owned(Foreach { items: items.clone(), ..foreach.clone() }))
}

/// In a sub-workflow, `inputs` and `tasks` are its own, so a template of the workflow's would mean something else.
pub fn check_in_subworkflow(plan: &Plan, spec: &TaskSpec, site: ProblemSite<'_>) {
    let is_workflows = |name: &String| !spec.vars.contains_key(name) && !plan.given_vars.contains_key(name);
    for (name, _) in of_task(plan, spec, &[]).iter().filter(|(name, value)| is_workflows(name) && reads_anything(value))
    {
        let message = format!("a sub-workflow cannot read `vars.{name}`, which is a template of the workflow's");
        site.invalid(message, "pass its value in the call's `with`");
    }
}

/// The workflow's variables that mean the same anywhere, since they are plain values.
pub fn settings(own: &Data, given: &Data) -> Data {
    own.iter()
        .chain(given)
        .filter(|(_, value)| !reads_anything(value))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

fn reads_anything(value: &Value) -> bool {
    let mut found = false;
    template::each_text(value, &mut |text| found |= template::references(text).is_ok_and(|it| !it.is_empty()));
    found
}

/// Warns of a given variable that is likely to be a slip for one that the workflow has.
pub fn check_given(plan: &Plan, site: ProblemSite<'_>) {
    let of_tasks = plan.tasks.iter().flat_map(|(_, task)| task.vars.keys());
    let known = BTreeSet::from_iter(plan.vars.keys().chain(of_tasks).map(String::as_str));
    for name in plan.given_vars.keys().filter(|name| !known.contains(name.as_str())) {
        if let Some(meant) = nearest(name, known.iter().copied()) {
            site.report(Problem::new(
                Code::UnusedKey,
                format!("no task reads `vars.{name}`"),
                format!("did you mean `{meant}`?"),
            ));
        }
    }
}
