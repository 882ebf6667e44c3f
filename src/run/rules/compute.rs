//! The tasks that need nothing of the outside world: their output follows from their inputs alone.

use serde_json::{Value, json};

use super::readiness::holds;
use super::scope::TaskScope;
use crate::run::GatheredItem;
use crate::run::facts::{Failure, MOST_COPIED, Outcome, Output, SkipCause};
use crate::run::state::RunState;
use crate::workflow::schema::{Condition, Data, FailureKind, Router};
use crate::workflow::template::{Reading, as_text};
use crate::workflow::{Task, TaskIx, spelling};

/// `fields`, with the `status` and `changed` that every action's output has.
pub fn action_output(changed: bool, mut fields: Value) -> Value {
    fields["status"] = if changed { "changed" } else { "unchanged" }.into();
    fields["changed"] = changed.into();
    fields
}

pub fn text_argument<'a>(with: &'a Data, key: &str) -> Result<&'a str, Failure> {
    let wrong = || Failure::new(FailureKind::Validation, format!("`with.{key}` must be text"));
    with.get(key).and_then(spelling::text_of).ok_or_else(wrong)
}

pub fn assign(with: &Data) -> Value {
    let fields =
        json!({ "before": null, "after": with, "diff": null, "output": with, "predictability": "fully_predictable" });
    action_output(false, fields)
}

pub fn assert(with: &Data) -> Result<Value, Failure> {
    match with.get("that") {
        Some(Value::Bool(true)) => Ok(action_output(false, json!({ "passed": true }))),
        Some(Value::Bool(false)) => Err(Failure::new(
            FailureKind::Assertion,
            text_argument(with, "message").unwrap_or("the assertion is false"),
        )),
        _ => Err(Failure::new(FailureKind::Validation, "`with.that` must be true or false")),
    }
}

pub fn memory_read(with: &Data, scope: &TaskScope<'_>) -> Result<Value, Failure> {
    let key = text_argument(with, "key")?;
    let missing = || Failure::new(FailureKind::Validation, format!("working memory has no `{key}`"));
    Ok(action_output(false, json!({ "value": scope.memory(Some(key)).ok_or_else(missing)? })))
}

/// The output, and the change to working memory.
pub fn memory_write(task: &Task, with: &Data, scope: &TaskScope<'_>) -> Result<(Value, Data), Failure> {
    let key = text_argument(with, "key")?;
    if !task.memory_writes.is_empty() && !task.memory_writes.iter().any(|allowed| allowed == key) {
        return Err(Failure::new(FailureKind::Validation, format!("`{key}` is not among this task's `memoryWrites`")));
    }
    let (before, after) = (scope.memory(Some(key)), with.get("value").cloned().unwrap_or_default());
    let key = scope.memory_key(key);
    let output =
        action_output(before.as_ref() != Some(&after), json!({ "before": before, "after": after, "key": key }));
    Ok((output, Data::from_iter([(key, after)])))
}

pub fn route(router: &Router, scope: &TaskScope<'_>) -> Result<Value, Failure> {
    let select = |reading: Reading| reading.value(&router.select.as_str().into(), scope);
    let word = select(Reading::Word)?;
    let selected = select(Reading::Exact).unwrap_or_else(|_| word.clone());
    // A command can only print `7` or `true` as text, and whoever writes such a case means that.
    let printed = word.as_str().filter(|_| word != selected).and_then(|text| serde_json::from_str(text).ok());
    let spelled = spelling::plain(&word).is_number().then(|| as_text(&word).into());
    let forms =
        [Some(word.clone()), spelled, Some(spelling::plain(&word).into_owned()), Some(selected.clone()), printed];
    let case = forms.iter().flatten().find_map(|form| router.cases.iter().find(|case| case.equals == *form));
    let destinations = case.map_or(&router.default, |case| &case.tasks);
    Ok(json!({ "selected": selected, "matched": case.is_some(), "destinations": destinations }))
}

pub fn gather(state: &RunState, children: &[TaskIx]) -> Output {
    Output::map([("items", items(state, children))])
}

fn items(state: &RunState, children: &[TaskIx]) -> Output {
    let item = |(index, child): (usize, &TaskIx)| {
        let run = state.task(*child);
        let error = match run.outcome().and_then(Outcome::skip_cause) {
            Some(SkipCause::UpstreamFailed | SkipCause::UpstreamSkipped) => Some("dependency did not succeed"),
            _ => run.failure().map(Failure::as_value),
        };
        let item = GatheredItem {
            index,
            task_id: state.plan.tasks[*child].id.clone(),
            state: run.status().to_string(),
            error: error.map(str::to_owned),
            output: run.output().cloned().unwrap_or_default(),
        };
        if children.len() > MOST_COPIED { Output::Item(item.into()) } else { item.fields() }
    };
    Output::list(children.iter().enumerate().map(item))
}

/// A loop whose every iteration ran must be done by now. Its own variables are those of one iteration more.
pub fn check_loop_ended(children: &[TaskIx], condition: &Condition, scope: &TaskScope<'_>) -> Result<(), Failure> {
    if holds(condition, scope)? {
        let message = format!("`while` still holds after {} iterations; raise `maxIterations`", children.len());
        return Err(Failure::new(FailureKind::Limit, message));
    }
    Ok(())
}

pub fn gather_loop(state: &RunState, children: &[TaskIx]) -> Output {
    let ran = |child: &&TaskIx| state.task(**child).outcome().and_then(Outcome::skip_cause).is_none();
    Output::with(json!({ "iterations": children.iter().filter(ran).count() }), [("items", items(state, children))])
}
