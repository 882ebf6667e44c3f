//! Whether a pending task should wait, run or be skipped.

use serde_json::{Value, json};

use super::scope::TaskScope;
use crate::run::facts::{EffectOutcome, Failure, Outcome, Skip, SkipCause};
use crate::run::state::RunState;
use crate::workflow::schema::{Condition, Trigger};
use crate::workflow::template::{self, Reading, Root, TemplateError};
use crate::workflow::{Digest, Task, TaskIx, Work};

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Waiting,
    Ready,
    Skip(Skip),
    /// Its condition could not be evaluated.
    Broken(Failure),
}

pub fn readiness(state: &RunState, task: TaskIx) -> Readiness {
    let (definition, needs) = (&state.plan.tasks[task], state.task(task).needs);
    let skip = |cause| Readiness::Skip(Skip { cause, output: None });
    match definition.trigger.unwrap_or_default() {
        Trigger::AllSucceeded | Trigger::NoneFailed if needs.broken > 0 => skip(SkipCause::UpstreamFailed),
        // Waiting out the other needs keeps the cause of a skip from depending on which of them ends first.
        _ if needs.open > 0 => Readiness::Waiting,
        _ if let Some(inputs) = unmade_call(state, task) => {
            skip(if inputs.is_broken() { SkipCause::UpstreamFailed } else { SkipCause::UpstreamSkipped })
        }
        _ if let Some(cause) = unlisted(state, task) => skip(cause),
        Trigger::AllSucceeded if needs.skipped > 0 => skip(SkipCause::UpstreamSkipped),
        Trigger::NoneFailed if stands_for_skipped_work(state, definition) => skip(SkipCause::UpstreamSkipped),
        _ => match untaken_route(state, definition).map_or_else(|| false_condition(state, task), |skip| Ok(Some(skip)))
        {
            Ok(Some(skip)) => Readiness::Skip(skip),
            Ok(None) => Readiness::Ready,
            Err(error) => Readiness::Broken(error.into()),
        },
    }
}

/// The tasks that may yet make a call of their own: all but those that are settled, those whose command has already
/// been applied, and those that the run's inputs alone leave out.
pub fn yet_to_execute(state: &RunState) -> Vec<TaskIx> {
    let mut left_out = vec![false; state.plan.tasks.len()];
    let mut executing = Vec::new();
    for (task, definition, _) in state.tasks().filter(|(.., run)| run.outcome().is_none() && run.kept.is_none()) {
        let is_by_inputs = |when: &Condition| {
            template::references(&when.template).is_ok_and(|read| read.iter().all(|it| it.root == Root::Inputs))
        };
        let is_unwanted = definition.namespace.is_none()
            && definition
                .when
                .as_deref()
                .is_some_and(|when| is_by_inputs(when) && holds(when, &TaskScope::of_run(state)) == Ok(false));
        let needs_all = definition.trigger.unwrap_or_default() == Trigger::AllSucceeded;
        left_out[task.position()] =
            is_unwanted || (needs_all && definition.needs.iter().any(|need| left_out[need.position()]));
        let is_applied = matches!(definition.work, Work::Command(_))
            && state
                .effects_of(task)
                .any(|(_, it)| it.request.part.is_work() && it.outcome() == EffectOutcome::Applied);
        executing.extend((!left_out[task.position()] && !is_applied).then_some(task));
    }
    executing
}

pub fn holds(condition: &Condition, scope: &TaskScope<'_>) -> Result<bool, TemplateError> {
    Reading::Condition.value(&condition.template.as_str().into(), scope).map(|value| template::truthy(&value))
}

/// How the inputs of the task's sub-workflow ended, if they were not bound. Then nothing in the call runs.
fn unmade_call(state: &RunState, task: TaskIx) -> Option<&Outcome> {
    state.task(state.plan.tasks.call_of(task)?).outcome().filter(|outcome| outcome.success().is_none())
}

/// Why a fan-out that the run lists, or one item of it, is left out.
fn unlisted(state: &RunState, task: TaskIx) -> Option<SkipCause> {
    let (tasks, (lister, _)) = (&state.plan.tasks, state.plan.tasks.lister_of(task)?);
    match state.task(lister).outcome()? {
        Outcome::Succeeded(_) => {
            (tasks[task].work != Work::Gather && !tasks.is_listed(lister, task)).then_some(SkipCause::Unlisted)
        }
        outcome if outcome.is_broken() => Some(SkipCause::UpstreamFailed),
        _ => Some(SkipCause::UpstreamSkipped),
    }
}

/// A fan-out or loop is skipped when it was not wanted as a whole, rather than item by item.
fn stands_for_skipped_work(state: &RunState, task: &Task) -> bool {
    let cause = |need: &TaskIx| state.task(*need).outcome().and_then(Outcome::skip_cause);
    let unwanted = |need| cause(need).is_some_and(|cause| cause != SkipCause::Condition);
    matches!(task.work, Work::Gather | Work::Loop(_)) && task.needs.iter().all(unwanted)
}

fn untaken_route(state: &RunState, task: &Task) -> Option<Skip> {
    task.routed_by.iter().find_map(|routed| {
        let choice = state.task(routed.router).success()?.output.as_plain()?;
        let chosen = choice["destinations"].as_array()?.iter().any(|name| *name == routed.name);
        let router = &state.plan.tasks[routed.router].id;
        let route = json!({ "router": router, "selected": choice["selected"], "matched": choice["matched"] });
        (!chosen).then(|| explained(SkipCause::Route, json!({ "reason": "route not selected", "route": route })))
    })
}

fn false_condition(state: &RunState, task: TaskIx) -> Result<Option<Skip>, TemplateError> {
    let definition = &state.plan.tasks[task];
    let Some(condition) = &definition.when else { return Ok(None) };
    let scope = TaskScope::new(state, task, &state.memory)?;
    if holds(condition, &scope)? {
        return Ok(None);
    }
    // Of only what the condition reads, so that a change to anything else leaves those who see this output alone.
    let references = template::references(&condition.template)?;
    let context = Digest::of(&references.iter().map(|it| template::whole(&scope, it)).collect::<Vec<_>>());
    let digest = format!("sha256:v1:{}", context.hex());
    let condition = json!({ "expression": condition.written, "contextDigest": digest, "result": false });
    Ok(Some(explained(SkipCause::Condition, json!({ "reason": "when condition was false", "condition": condition }))))
}

fn explained(cause: SkipCause, output: Value) -> Skip {
    Skip { cause, output: Some(output.into()) }
}
