//! What a written task does: which one of `run`, `prompt` and `uses` it has, and the keys that go with that.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::visible::VisibleNames;
use super::{action, steps, values};
use crate::workflow::plan::Plan;
use crate::workflow::schema::{Payload, Router, Safety, TaskSpec, UndoSpec, Verify};
use crate::workflow::site::ProblemSite;
use crate::workflow::task::Undo;
use crate::workflow::template::OPEN;
use crate::workflow::work::{Ask, Builtin, Command, Work};

const PROMPT: [&str; 2] = ["prompt", "description"];
const AGENT: [&str; 2] = ["agent", "assignee"];

/// The name in a `uses` such as `agent:NAME`.
pub fn used<'a>(spec: &'a TaskSpec, kind: &str) -> Option<&'a str> {
    Some(spec.uses.as_ref()?.strip_prefix(kind)?.strip_prefix(':')?.trim())
}

/// The task's work, and the timeout that its action sets. A sub-workflow's call binds its `with`.
pub fn lower(
    plan: &Plan,
    spec: &TaskSpec,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<(Work, Option<f64>)> {
    let mut timeout = None;
    let mut work = match (&spec.run, &spec.prompt, spec.uses.as_deref()) {
        (Some(program), None, None) => {
            values::program(program, visible, site.key("run"));
            Work::Command(Command::new(program.clone(), Safety::Undeclared).into())
        }
        (None, Some(prompt), None) => {
            visible.text(prompt, site.either(PROMPT));
            ask(plan, spec, spec.agent.as_deref(), prompt.as_str().into(), site)
        }
        (None, None, Some("ask")) => steps::ask(&spec.with, visible, site)?,
        (None, None, Some("wait")) => steps::wait(&spec.with, visible, site)?,
        (None, None, Some("http")) => Work::Command(steps::http(&spec.with, None, visible, site)?.into()),
        (None, None, Some("router")) => Work::Route(router(spec.route.as_deref(), visible, site)?),
        (None, None, Some(_)) if let Some(agent) = used(spec, "agent") => {
            visible.data(&spec.with, site.key("with"));
            let prompt = spec.with.get("prompt").filter(|prompt| prompt.is_string()).cloned();
            ask(plan, spec, Some(agent), prompt.unwrap_or_else(|| spec.with.clone().into()), site)
        }
        (None, None, Some(_)) if used(spec, "workflow").is_some() => {
            visible.data(&spec.with, site.key("with"));
            Work::Bind(spec.with.clone())
        }
        (None, None, Some(uses)) => {
            let work;
            (work, timeout) = action::lower(plan, uses, &spec.with, visible, site)?;
            work
        }
        (None, None, None) => {
            site.invalid(format!("task `{}` has nothing to do", spec.id), "give it one of `run`, `prompt` and `uses`");
            return None;
        }
        (_, prompt, _) => {
            let site = if prompt.is_some() { site.either(PROMPT) } else { site.key("uses") };
            let hint = "keep one; `description` is another name for `prompt`, and `title` describes a task";
            site.invalid("a task has only one of `run`, `prompt` and `uses`", hint);
            return None;
        }
    };
    misfits(spec, &work, site);
    match &mut work {
        Work::Command(command) => settle_command(Arc::make_mut(command), spec, visible, site),
        Work::Builtin(Builtin::MemoryWrite, with) => memory_key(with.get("key"), spec, site),
        _ => {}
    }
    Some((work, timeout))
}

/// Reports the keys that this kind of task would ignore.
fn misfits(spec: &TaskSpec, work: &Work, site: ProblemSite<'_>) {
    let what = match work {
        Work::Command(command) if command.http.is_some() => "an `http` step",
        Work::Command(_) => "a command",
        Work::Ask(_) => "a question",
        Work::Wait(_) => "a wait",
        Work::Agent(_) => "an agent's task",
        Work::Route(_) => "a router",
        Work::Bind(_) => "the call of a sub-workflow",
        _ => "this action",
    };
    if !matches!(work, Work::Command(_)) {
        let keys = [
            ("env", !spec.env.is_empty()),
            ("shell", spec.shell.is_some()),
            ("stdin", spec.stdin.is_some()),
            ("cwd", spec.cwd.is_some()),
            ("output", spec.output.is_some()),
            ("effect", spec.effect.is_some()),
            ("oncePer", spec.once_per.is_some()),
            ("notAppliedExitCodes", !spec.not_applied_exit_codes.is_empty()),
            ("probe", spec.probe.is_some()),
            ("runsOn", spec.runs_on.is_some()),
            ("checkpoint", spec.checkpoint.is_some()),
        ];
        site.misplaced(what, &keys, "remove it: it is for a task with `run`");
    }
    if work.command().is_some_and(|command| command.http.is_some()) {
        let of_probe = [("env", !spec.env.is_empty()), ("shell", spec.shell.is_some()), ("cwd", spec.cwd.is_some())];
        site.misplaced(
            what,
            &of_probe.map(|(key, is_set)| (key, is_set && spec.probe.is_none())),
            "only its `probe` would use it",
        );
        let keys = [
            ("stdin", spec.stdin.is_some()),
            ("output", spec.output.is_some()),
            ("notAppliedExitCodes", !spec.not_applied_exit_codes.is_empty()),
            ("runsOn", spec.runs_on.is_some()),
            ("checkpoint", spec.checkpoint.is_some()),
        ];
        site.misplaced(what, &keys, "remove it: it is for a task with `run`");
    }
    if work.command().is_some_and(|command| command.exchange.is_some()) {
        let keys =
            [("stdin", spec.stdin.is_some()), ("output", spec.output.is_some()), ("runsOn", spec.runs_on.is_some())];
        site.misplaced("this action", &keys, "remove it: it is for a task with `run`");
    }
    if work.only_waits() {
        let keys = [
            ("reads", spec.reads.is_some()),
            ("artifacts", !spec.artifacts.is_empty()),
            ("compensate", spec.compensate.is_some()),
        ];
        site.misplaced(what, &keys, "remove it");
    }
    if !matches!(work, Work::Command(_) | Work::Agent(_) | Work::Builtin(Builtin::Read | Builtin::Write, _)) {
        site.misplaced(
            what,
            &[("lock", spec.lock.is_some())],
            "put it on the workflow, or on the task that does the work",
        );
    }
    if !matches!(work, Work::Agent(_)) {
        let keys = [
            ("requires", spec.requires.is_some()),
            ("dependencyPayload", spec.dependency_payload.is_some()),
            ("memoryScope", spec.memory_scope.is_some()),
            ("verify", spec.verify.is_some()),
        ];
        site.misplaced(what, &keys, "remove it: it is for an agent's task");
    }
    if matches!(work, Work::Bind(_)) {
        let keys = [
            ("outputSchema", spec.output_schema.is_some()),
            ("reads", spec.reads.as_ref().is_some_and(|reads| !reads.is_empty())),
            ("artifacts", !spec.artifacts.is_empty()),
            ("compensate", spec.compensate.is_some()),
            ("timeoutSeconds", spec.timeout_seconds.is_some()),
            ("retry", spec.retry.is_some()),
        ];
        site.misplaced(what, &keys, "set it inside the sub-workflow");
    }
    if spec.agent.is_some() && spec.prompt.is_none() {
        site.either(AGENT).invalid("only a task with `prompt` names its `agent`", "remove it, or write a `prompt`");
    }
    let takes_with = spec.uses.is_some() && !matches!(work, Work::Route(_));
    let writes_memory = matches!(work, Work::Builtin(Builtin::MemoryWrite, _));
    site.misplaced(what, &[("with", !spec.with.is_empty() && !takes_with)], "use `env` or `vars` to pass values");
    site.misplaced(what, &[("route", spec.route.is_some() && !matches!(work, Work::Route(_)))], "write `uses: router`");
    let memory_writes = [("memoryWrites", !spec.memory_writes.is_empty() && !writes_memory)];
    site.misplaced(what, &memory_writes, "remove it: it is for `builtin.memory.write`");
}

fn settle_command(command: &mut Command, spec: &TaskSpec, visible: VisibleNames<'_>, site: ProblemSite<'_>) {
    let resumable = spec.checkpoint.as_ref().map(|_| Safety::Idempotent);
    let declared = values::once_per(spec.once_per.as_deref(), spec.effect, visible, site);
    command.safety = declared.or(resumable).unwrap_or(command.safety);
    command.env.extend(spec.env.clone());
    command.shell = values::shell(spec.shell.as_ref(), site.key("shell"));
    command.stdin = command.stdin.take().or(spec.stdin.clone());
    visible.text(spec.stdin.as_deref().unwrap_or_default(), site.key("stdin"));
    command.cwd = spec.cwd.clone().or(command.cwd.take());
    command.not_applied_exit_codes.clone_from(&spec.not_applied_exit_codes);
    command.probe.clone_from(&spec.probe);
    command.output = command.output.or(spec.output);
    command.runs_on.clone_from(&spec.runs_on);
    values::env(&spec.env, visible, site.key("env"));
    values::effect(command, visible, site);
    values::plain(spec.cwd.as_deref().unwrap_or_default(), "`cwd`", site.key("cwd"));
    if let Some(queue) = &spec.runs_on {
        values::plain(queue, "`runsOn`", site.key("runsOn"));
        let keys = [
            ("reads", spec.reads.as_ref().is_some_and(|reads| !reads.is_empty())),
            ("artifacts", !spec.artifacts.is_empty()),
            ("checkpoint", spec.checkpoint.is_some()),
        ];
        site.misplaced("a task with `runsOn`", &keys, "its files are on the worker: remove this, or run the task here");
    }
}

fn memory_key(key: Option<&Value>, spec: &TaskSpec, site: ProblemSite<'_>) {
    let Some(key) = key.and_then(Value::as_str) else { return };
    let site = site.key("with").key("key");
    if key.contains(OPEN) && spec.memory_writes.is_empty() {
        site.invalid("a templated memory key needs `memoryWrites`", "list there the keys that it may come to");
    } else if !key.contains(OPEN) && !spec.memory_writes.is_empty() && !spec.memory_writes.iter().any(|k| k == key) {
        site.invalid(format!("`memoryWrites` does not list `{key}`"), "add it there, or remove `memoryWrites`");
    }
}

fn ask(plan: &Plan, spec: &TaskSpec, agent: Option<&str>, prompt: Value, site: ProblemSite<'_>) -> Work {
    let requires = spec.requires.as_deref();
    if let Err(problem) = plan.check_assignee(&spec.id, agent, requires) {
        let named = if spec.uses.is_some() { site.key("uses") } else { site.either(AGENT) };
        if agent.is_some() { named } else { site.key("requires") }.report(problem);
    }
    if let Some(verify) = &spec.verify {
        judges(plan, verify, site.key("verify"));
    }
    let payload = if spec.prompt.is_some() { Payload::Output } else { Payload::None };
    Work::Agent(Box::new(Ask {
        agent: agent.map(str::to_owned),
        prompt,
        requires: requires.cloned(),
        payload: spec.dependency_payload.unwrap_or(payload),
        memory_scope: spec.memory_scope.unwrap_or_default(),
        verify: spec.verify.as_deref().cloned(),
        is_plain: false,
    }))
}

fn judges(plan: &Plan, verify: &Verify, site: ProblemSite<'_>) {
    let mut seen = HashSet::new();
    for (position, judge) in verify.judges.iter().enumerate() {
        let site = site.key("judges").item(position);
        if !plan.agents.contains_key(judge) {
            site.unknown("agent", judge, plan.agents.keys());
        } else if !seen.insert(judge) {
            site.invalid(format!("`{judge}` is a judge twice"), "name each judge once");
        }
    }
    if verify.judges.is_empty() {
        site.invalid("`verify` has no judges", "list the agents that judge the answer in `judges`");
    } else if verify.quorum() > verify.judges.len() {
        let message = format!("a quorum of {} cannot be met by {} judges", verify.quorum(), verify.judges.len());
        site.key("quorum").invalid(message, "lower it, or add judges");
    }
}

fn router(route: Option<&Router>, visible: VisibleNames<'_>, site: ProblemSite<'_>) -> Option<Box<Router>> {
    let Some(route) = route else {
        site.key("uses").invalid("a router needs `route`", "add `route` with `select` and `cases`");
        return None;
    };
    let site = site.key("route");
    let select = route.select.trim().to_owned();
    visible.expression(&select, "`select`", site.key("select"));
    if route.cases.is_empty() {
        site.invalid("this router has no `cases`", "add one, as in `{ equals: ship, tasks: [deploy] }`");
    }
    let mut seen = HashSet::new();
    for (position, case) in route.cases.iter().enumerate().filter(|(_, case)| !seen.insert(&case.equals)) {
        let site = site.key("cases").item(position).key("equals");
        site.invalid(format!("two cases equal {}", case.equals), "list all of its tasks under one case");
    }
    Some(Box::new(Router { select, ..route.clone() }))
}

/// The step that undoes `work`. A command takes on the shell, folder, variables and queue of the one that it undoes.
pub fn undo(
    plan: &Plan,
    spec: &UndoSpec,
    work: &Work,
    visible: VisibleNames<'_>,
    site: ProblemSite<'_>,
) -> Option<Undo> {
    values::timeout(spec.timeout_seconds, site.key("timeoutSeconds"));
    values::retry(spec.retry, site.key("retry"));
    let (mut undo, timeout) = match (&spec.run, &spec.uses) {
        (Some(program), None) => {
            values::program(program, visible, site.key("run"));
            site.misplaced("a command", &[("with", !spec.with.is_empty())], "use `env` to pass values");
            let mut command = Command::new(program.clone(), Safety::Undeclared);
            if let Work::Command(done) = work {
                let Command { shell, env, cwd, runs_on, .. } = Command::clone(done);
                command = Command { shell, env, cwd, runs_on, ..command };
            }
            (Work::Command(command.into()), None)
        }
        (None, Some(uses)) if uses == "http" => {
            (Work::Command(steps::http(&spec.with, None, visible, site)?.into()), None)
        }
        (None, Some(uses)) if uses.starts_with("action:") || uses.starts_with("builtin.") => {
            action::lower(plan, uses, &spec.with, visible, site)?
        }
        _ => {
            site.invalid(
                "`compensate` is one command or one action",
                "give it one of `run`, `uses: http` and `uses: action:NAME`",
            );
            return None;
        }
    };
    if let Work::Command(command) = &mut undo {
        let command = Arc::make_mut(command);
        // An undo step that declares nothing is run as `once`, so it may have these codes without saying so.
        let implied = (!spec.not_applied_exit_codes.is_empty()).then_some(Safety::Once);
        command.safety = spec.effect.or(implied).unwrap_or(command.safety);
        command.env.extend(spec.env.clone());
        command.not_applied_exit_codes.clone_from(&spec.not_applied_exit_codes);
        command.probe.clone_from(&spec.probe);
        values::env(&spec.env, visible, site.key("env"));
        values::effect(command, visible, site);
    } else {
        let keys = [("env", !spec.env.is_empty()), ("effect", spec.effect.is_some()), ("probe", spec.probe.is_some())];
        site.misplaced("this action", &keys, "remove it: it is for a step with `run`");
    }
    let timeout_seconds = spec.timeout_seconds.or(timeout).or(plan.runtime.default_timeout_seconds);
    Some(Undo { work: undo, retry: spec.retry, timeout_seconds })
}
