//! What happens when nothing more can move: the run pauses or ends.

use serde_json::Value;

use super::step::Deciding;
use crate::run::facts::{
    ApprovalNo, Blocker, Ending, Event, Outcome, Output, Phase, Ruling, RunStatus, Signed, SkipCause, StopCause,
};
use crate::run::rules::scope::TaskScope;
use crate::run::state::{RunState, Stage, TaskRun};
use crate::workflow::template::{self, Reading, Root};
use crate::workflow::{Task, TaskIx, Work};

pub fn conclude(step: &mut Deciding<'_>) {
    let state = &*step.state;
    let draining = state.stop.is_some();
    let is_waiting = step.queues.timers.next().is_some() || !step.queues.probing.is_empty();
    if !state.in_flight.is_empty() || (is_waiting && !draining) {
        return;
    }
    if draining {
        let (events, outcomes) = loose_ends(state, |task| can_clean_up(state, task));
        events.into_iter().for_each(|event| step.emit(event));
        for (task, outcome) in outcomes {
            step.settle(task, outcome);
        }
    }
    // The items of a clean-up are not counted until they have been listed.
    let is_yet_to_list = |(_, task, run): (TaskIx, &Task, &TaskRun)| {
        matches!(task.work, Work::List(_)) && task.patterns.is_none() && run.outcome().is_none()
    };
    if step.state.counts.settled() < step.state.counts.total || (draining && step.state.tasks().any(is_yet_to_list)) {
        let can_go_on = step.queues.has_agenda() || step.queues.timers.next().is_some();
        if !can_go_on {
            step.emit(Event::RunPaused {});
        }
        return;
    }
    let (status, output, error) = match (verdict(step.state), &step.state.stop) {
        (Err(error), Some(StopCause::Cancel(_))) => (RunStatus::Cancelled, Output::default(), Some(error)),
        (Err(error), _) => (RunStatus::Failed, Output::default(), Some(error)),
        (Ok(output), _) => (RunStatus::Succeeded, output, None),
    };
    step.emit(Event::RunFinished { status, output, error });
}

/// The events that end a run with no owner, so that a repair can take its place.
pub fn abandon(state: &RunState, signed: Signed) -> Vec<Event> {
    let error = Some(format!("cancelled by {signed}"));
    let lost =
        state.in_flight.iter().map(|effect| Event::EffectEnded { effect: *effect, ending: Box::new(Ending::lost()) });
    let (withdrawn, outcomes) = loose_ends(state, |_| false);
    [Event::StopRequested { cause: StopCause::Cancel(signed) }]
        .into_iter()
        .chain(lost)
        .chain(withdrawn)
        .chain(outcomes.into_iter().map(|(task, outcome)| Event::TaskSettled { task, outcome }))
        .chain([Event::RunFinished { status: RunStatus::Cancelled, output: Output::default(), error }])
        .collect()
}

/// Whether a task is a clean-up that has yet to run, or that waits for an approval which no stop has overtaken.
fn can_clean_up(state: &RunState, task: TaskIx) -> bool {
    let run = state.task(task);
    let can_go_on = match &run.blocked {
        Some(Blocker::Approval(it)) => state.open_approvals.contains(it) && *it >= state.first_approval_since_stop,
        Some(Blocker::Wait { .. } | Blocker::Lock { .. }) => true,
        Some(_) => false,
        None => matches!(run.stage, Stage::Pending | Stage::Backoff(_)),
    };
    can_go_on && !state.stops(task)
}

/// What the end of a drain withdraws, and the outcomes that it gives. Uncertain effects can still be reconciled.
fn loose_ends(state: &RunState, is_spared: impl Fn(TaskIx) -> bool) -> (Vec<Event>, Vec<(TaskIx, Outcome)>) {
    let signed = Signed { actor: "omatui".to_owned(), reason: Some("the run stopped".to_owned()) };
    let is_kept =
        |number: &ApprovalNo| state.approval(*number).and_then(|it| it.subject.task()).is_some_and(&is_spared);
    let withdrawn = state.open_approvals.iter().filter(|number| !is_kept(number)).map(|approval| {
        Event::ApprovalDecided { approval: *approval, ruling: Ruling::Withdrawn, signed: signed.clone() }
    });
    let unsent =
        state.effects().filter(|(_, effect)| effect.phase == Phase::Requested && !is_spared(effect.request.task));
    let unsettled = state.tasks().filter_map(|(task, _, run)| match &run.stage {
        Stage::Settled(_) => None,
        _ if is_spared(task) => None,
        Stage::Held(outcome) => Some((task, outcome.clone())),
        Stage::Pending if run.blocked.is_none() || matches!(state.stop, Some(StopCause::Rejection(_))) => {
            Some((task, Outcome::skipped(SkipCause::Drained)))
        }
        _ => Some((task, Outcome::Cancelled)),
    });
    (withdrawn.chain(unsent.map(|(effect, _)| Event::EffectCancelled { effect })).collect(), unsettled.collect())
}

/// The run's output, or why it has none. A run succeeds when its active graph does.
fn verdict(state: &RunState) -> Result<Output, String> {
    match &state.stop {
        Some(StopCause::Cancel(signed)) => return Err(format!("cancelled by {signed}")),
        Some(StopCause::Budget(why) | StopCause::Refused(why)) => return Err(why.clone()),
        Some(StopCause::Rejection(approval)) => {
            let decision = state.approval(*approval).and_then(|asked| asked.decision.as_ref());
            let by = decision.map(|(_, signed)| format!(" by {signed}")).unwrap_or_default();
            return Err(format!("approval {} was rejected{by}", state.approval_id(*approval)));
        }
        Some(StopCause::Failure(_)) | None => {}
    }
    if let Some(task) = state.failed.first() {
        let why = state.task(*task).failure().map(ToString::to_string).unwrap_or_default();
        return Err(format!("task `{}` failed: {why}", state.plan.tasks[*task].name()));
    }
    let undone = state
        .listed_tasks()
        .find(|(.., run)| run.recovered_by.is_none() && run.outcome().is_some_and(Outcome::is_broken));
    match undone {
        Some((_, task, _)) => Err(format!("task `{}` could not run, and no patch superseded it", task.name())),
        None => outputs(state),
    }
}

fn outputs(state: &RunState) -> Result<Output, String> {
    let Some(templates) = &state.plan.outputs else {
        return Ok(Output::map(
            state.listed_tasks().filter_map(|(_, task, run)| Some((task.id.as_str(), run.output()?.clone()))),
        ));
    };
    let scope = TaskScope::for_showing(state);
    let render = |(name, value): (&String, &Value)| match Reading::Exact.value(value, &scope) {
        Ok(output) => Ok((name.clone(), output)),
        Err(_) if reads_replaced_task(state, value) => Ok((name.clone(), Value::Null)),
        Err(error) => Err(format!("output `{name}`: {} ({})", error.message, error.hint)),
    };
    templates.iter().map(render).collect::<Result<Value, _>>().map(Output::from)
}

/// An output that a revision took the source of is null, so that the patch that saved the run does not fail it.
fn reads_replaced_task(state: &RunState, value: &Value) -> bool {
    let mut references = Vec::new();
    template::each_text(value, &mut |text| references.extend(template::references(text).unwrap_or_default()));
    let tasks =
        references.iter().filter(|it| it.root == Root::Tasks).filter_map(|it| state.plan.tasks.find(it.name()?));
    tasks.map(|task| state.task(task)).any(|run| run.superseded_by.or(run.recovered_by).is_some())
}
