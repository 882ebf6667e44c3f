//! One written task, checked and turned into the pattern from which its compiled tasks are copied.

use std::sync::Arc;

use super::visible::{Names, VisibleNames};
use super::{metadata, values, vars, work};
use crate::workflow::limits;
use crate::workflow::plan::Plan;
use crate::workflow::schema::{Agent, Checkpoint, Condition, Reconciler, TaskSpec};
use crate::workflow::site::ProblemSite;
use crate::workflow::task::Task;
use crate::workflow::template::OPEN;
use crate::workflow::work::{Tool, ToolKind, Work};

/// The task without its needs. One whose work is wrong still stands in, so that those who need it can be checked.
pub fn lower(plan: &Plan, spec: &TaskSpec, outer: VisibleNames<'_>, site: ProblemSite<'_>) -> Task {
    let bindings = bindings(spec);
    let before_vars = Names::Only(bindings.iter().copied().collect());
    let before_vars = VisibleNames { vars: &before_vars, ..outer };
    before_vars.data(&spec.vars, site.key("vars"));
    let agents = candidates(plan, spec);
    if let [only] = agents[..] {
        only.vars.values().for_each(|template| before_vars.value(template, site));
    }
    let own_vars = vars::of_task(plan, spec, &agents);
    for (name, template) in own_vars.iter().filter(|(name, _)| !spec.vars.contains_key(*name)) {
        before_vars.value(template, site.key(name));
    }
    site.misplaced("a task of a patch", &[("varsFiles", !spec.vars_files.is_empty())], "write the values in `vars`");
    let vars = own_vars.keys().chain(plan.vars.keys()).chain(agents.iter().flat_map(|agent| agent.vars.keys()));
    let vars = Names::Only(vars.map(String::as_str).chain(bindings).collect());
    let visible = VisibleNames { vars: &vars, ..outer };

    let (work, action_timeout) = work::lower(plan, spec, visible, site).unwrap_or((Work::Gather, None));
    let when = spec.when.as_ref().map(Condition::from);
    if let Some(when) = &when {
        visible.expression(&when.template, "`when`", site.key("when"));
    }
    if let Some(repeat) = &spec.repeat {
        visible.expression(&Condition::from(&repeat.condition).template, "`while`", site.key("loop").key("while"));
    }
    let undo = spec.compensate.as_ref().and_then(|undo| {
        let needs = Names::of(spec.needs.iter().chain([&spec.id]));
        work::undo(plan, undo, &work, VisibleNames { needs: &needs, ..visible }, site.key("compensate"))
    });
    for (position, read) in spec.reads.iter().flatten().enumerate() {
        let site = site.key("reads").item(position);
        if read.pattern().contains(OPEN) {
            visible.text(read.pattern(), site)
        } else {
            values::glob(read.pattern(), site)
        }
    }
    values::lock(spec.lock.as_deref(), visible, site.key("lock"));
    // A default that suits commands would cut short every wait for a person.
    let default_timeout = plan.runtime.default_timeout_seconds.filter(|_| !work.only_waits());
    settings(spec, site);
    check_probing(plan, spec, &work, site);
    Task {
        title: spec.title.clone(),
        renamed_from: spec.renamed_from.as_ref().map(Into::into),
        lock: spec.lock.clone(),
        once_per: spec.once_per.clone(),
        reconcile: spec.reconcile,
        settle_seconds: spec.settle_seconds,
        trigger: spec.trigger,
        when: when.map(Box::new),
        vars: own_vars.clone(),
        memory_writes: spec.memory_writes.clone(),
        output_schema: spec.output_schema.clone().map(Arc::new),
        reads: spec.reads.clone(),
        artifacts: spec.artifacts.clone(),
        checkpoint: spec.checkpoint.clone(),
        undo: undo.map(Box::new),
        undoes: spec.undoes.clone(),
        timeout_seconds: spec.timeout_seconds.or(action_timeout).or(default_timeout),
        retry: spec.retry,
        failure: spec.failure,
        approval: spec.approval,
        priority: spec.priority,
        role: spec.role.clone(),
        metadata: metadata::bounded(&spec.metadata, site.key("metadata")),
        ..Task::new((&spec.id).into(), work)
    }
}

/// The variables that expansion will give the task.
fn bindings(spec: &TaskSpec) -> Vec<&str> {
    let each = spec.foreach.iter().map(|foreach| [foreach.variable(), "foreachIndex"]);
    let matrix = spec.matrix.iter().map(|_| ["matrix", "matrixIndex"]);
    let repeat = spec.repeat.iter().map(|_| ["loopPrevious", "loopIndex"]);
    each.chain(matrix).chain(repeat).flatten().collect()
}

/// The agents that may come to do the task.
fn candidates<'a>(plan: &'a Plan, spec: &'a TaskSpec) -> Vec<&'a Agent> {
    match spec.agent.as_deref().or(work::used(spec, "agent")) {
        Some(name) => plan.agents.get(name).into_iter().collect(),
        None if spec.prompt.is_some() => plan.eligible(spec.requires.as_deref()).map(|(_, agent)| agent).collect(),
        None => Vec::new(),
    }
}

fn settings(spec: &TaskSpec, site: ProblemSite<'_>) {
    values::schema(spec.output_schema.as_ref(), site.key("outputSchema"));
    values::globs(&spec.artifacts, site.key("artifacts"));
    values::timeout(spec.timeout_seconds, site.key("timeoutSeconds"));
    values::retry(spec.retry, site.key("retry"));
    if let Some(checkpoint) = &spec.checkpoint {
        check_checkpoint(checkpoint, site.key("checkpoint"));
    }
    for name in bindings(spec).into_iter().filter(|name| spec.vars.contains_key(*name)) {
        site.key("vars").key(name).invalid(format!("expansion already sets `vars.{name}`"), "choose another name");
    }
}

/// An agent's task may have its tools' probes asked.
fn check_probing(plan: &Plan, spec: &TaskSpec, work: &Work, site: ProblemSite<'_>) {
    let is_probed = |tool: &Tool| matches!(&tool.kind, ToolKind::Command(command) if command.probe.is_some());
    if spec.probe.is_none() && !(matches!(work, Work::Agent(_)) && plan.tools.values().any(is_probed)) {
        let keys = [
            ("reconcile", spec.reconcile == Some(Reconciler::Probe)),
            ("settleSeconds", spec.settle_seconds.is_some()),
        ];
        site.misplaced("a task with no `probe`", &keys, "add a `probe` that exits 0 if it happened, and 10 if not");
    }
    if spec.settle_seconds.is_some_and(|seconds| !(0.0..=limits::TIMEOUT_SECONDS).contains(&seconds)) {
        site.key("settleSeconds")
            .invalid("`settleSeconds` is from 0 to ten years", "correct it, or remove it to have 60");
    }
}

fn check_checkpoint(checkpoint: &Checkpoint, site: ProblemSite<'_>) {
    values::inside_workspace(&checkpoint.path, site.key("path"));
    values::schema(checkpoint.schema.as_ref(), site.key("schema"));
    let pointer = &checkpoint.iteration;
    if !pointer.is_empty() && !pointer.starts_with('/') {
        site.key("iteration")
            .invalid("`iteration` is a JSON pointer", format!("write `/{}`", pointer.replace('.', "/")));
    }
}
