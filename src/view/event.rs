//! One event in a line.

use serde::Serialize;
use serde_json::Value;
use serde_with::{As, DisplayFromStr};

use super::description::{count, local_time};
use crate::run::{Blocker, EffectId, EffectNo, Event, Outcome, Recorded, RunState, StopCause, Time};
use crate::workflow::{TaskId, TaskIx, spelling};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventView {
    pub seq: u64,
    #[serde(with = "As::<DisplayFromStr>")]
    pub at: Time,
    /// Such as `task_settled`.
    pub kind: String,
    pub task_id: Option<TaskId>,
    #[serde(skip)]
    pub task_name: Option<String>,
    pub effect_id: Option<EffectId>,
    pub message: String,
}

impl EventView {
    /// `state` has had the event applied.
    pub fn new(state: &RunState, Recorded { seq, at, event }: &Recorded) -> Self {
        let kind = match serde_json::to_value(event) {
            Ok(Value::Object(tagged)) => tagged.into_iter().next().map(|(kind, _)| kind),
            _ => None,
        };
        let (task, effect) = concerned(state, event);
        Self {
            seq: *seq,
            at: *at,
            kind: kind.unwrap_or_default(),
            task_id: task.map(|task| state.plan.tasks.id_to_show(&state.plan.tasks[task])),
            task_name: task.map(|task| state.plan.tasks.name_to_show(&state.plan.tasks[task])),
            effect_id: effect.map(|number| state.effect_id(number)),
            message: message(state, event),
        }
    }
}

/// The task and the effect that an event is about.
pub fn concerned(state: &RunState, event: &Event) -> (Option<TaskIx>, Option<EffectNo>) {
    match event {
        Event::EffectRequested { effect, .. }
        | Event::SessionOpened { effect, .. }
        | Event::EffectStarted { effect }
        | Event::EffectEnded { effect, .. }
        | Event::EffectCancelled { effect }
        | Event::EffectOvertaken { effect }
        | Event::EffectReconciled { effect, .. } => (state.effect(*effect).map(|it| it.request.task), Some(*effect)),
        Event::QuestionAnswered { approval, .. }
        | Event::ApprovalRequested { approval, .. }
        | Event::ApprovalDecided { approval, .. } => {
            (state.approval(*approval).and_then(|asked| asked.subject.task()), None)
        }
        _ => (event.task(), None),
    }
}

pub fn message(state: &RunState, event: &Event) -> String {
    match event {
        Event::RunStarted {} => "started".to_owned(),
        Event::RunPaused {} => "paused".to_owned(),
        Event::SessionOpened { session, .. } => format!("its agent has the session {session}"),
        Event::ConversationContinued { .. } => "its conversation goes on from the source run's".to_owned(),
        Event::RunResumed { actor } => format!("resumed by {actor}"),
        Event::StopRequested { cause: StopCause::Cancel(signed) } => {
            format!("cancelled by {}; running tasks may settle", signed.actor)
        }
        Event::StopRequested { cause: StopCause::Budget(overrun) } => format!("stopping: {overrun}"),
        Event::StopRequested { cause: StopCause::Rejection(it) } => {
            format!("stopping: {} was rejected", state.approval_id(*it))
        }
        Event::StopRequested { cause: StopCause::Failure(task) } => {
            format!("stopping: {} failed", state.plan.tasks[*task].name())
        }
        Event::StopRequested { cause: StopCause::Refused(why) } => why.clone(),
        Event::TurnAwaited { holder } => {
            format!("waits for the lock {}, which {holder} has", state.header.lock.as_deref().unwrap_or_default())
        }
        Event::LockTaken { name, .. } => format!("has the lock {name}"),
        Event::ItemsListed { items, .. } => format!("has {}", count(items.len(), "item")),
        Event::Signalled { signal } => format!("the signal {}, from {}", signal.name, signal.signed),
        Event::QuestionAnswered { answer, .. } => format!("the answer is {}", spelling::json(&answer.clone().into())),
        Event::TaskBlocked { on: Blocker::Lock { name, holder }, .. } => {
            format!("waits for the lock {name}, which {holder} has")
        }
        Event::TaskBlocked { on: Blocker::Wait { signal: Some(name), .. }, .. } => {
            format!("waits for the signal {name}")
        }
        Event::TaskBlocked { on: Blocker::Wait { until, .. }, .. } => {
            format!("waits until {}", local_time(until.unwrap_or_default()))
        }
        Event::KillRequested { actor, .. } => format!("{actor} is ending the running commands"),
        Event::RunFinished { status, error, .. } => error.clone().unwrap_or_else(|| status.to_string()),
        Event::RoundOpened { tasks } => format!("a round of {}", tasks.len()),
        Event::TaskAssigned { agent, .. } => format!("assigned to {agent}"),
        Event::TaskStarted { attempt, .. } => format!("attempt {attempt}"),
        Event::TaskBlocked { on: Blocker::Approval(it), .. } => {
            format!("waits for approval {}", state.approval_id(*it))
        }
        Event::TaskBlocked { on: Blocker::Effect(it), .. } => {
            format!("waits for a verdict on effect {}", state.effect_id(*it))
        }
        Event::TaskBlocked { on: Blocker::Key { effect, is_running: true, .. }, .. } => {
            format!("waits for effect {effect}, which has its business key")
        }
        Event::TaskBlocked { on: Blocker::Key { effect, .. }, .. } => {
            format!("waits for a verdict on effect {effect}, which has its business key")
        }
        Event::TaskBlocked { on: Blocker::Probe { effect, after: None }, .. } => {
            format!("asks the probe of effect {effect}, once nothing of its command is running")
        }
        Event::TaskBlocked { on: Blocker::Probe { effect, after: Some(due) }, .. } => {
            format!(
                "the probe finds nothing yet, but effect {effect} could still land; it is asked again at {}",
                local_time(*due)
            )
        }
        Event::ProbeUnclear { why, .. } => format!("no clear answer: {why}"),
        Event::ResultTaken { effect, .. } => format!("reused from run {}, which had its business key", effect.run),
        Event::EffectOvertaken { .. } => "it has stopped, and needs no verdict".to_owned(),
        Event::TaskContinued { .. } => "goes on".to_owned(),
        Event::RetryScheduled { failure: Some(why), .. } => format!("{why}; it will be tried again"),
        Event::RetryScheduled { failure: None, .. } => "will run again".to_owned(),
        Event::OutcomeHeld { outcome, .. } => format!("{}; its dependents wait for the replanner", told(outcome)),
        Event::TaskSettled { outcome, .. } => told(outcome),
        Event::TaskCarried { provenance, .. } => format!("{} from run {}", provenance.disposition, provenance.run),
        Event::TaskKept { kept, .. } if kept.item_files.is_some() => {
            format!("keeps its result of run {}, if it is still listed", kept.provenance.run)
        }
        Event::TaskKept { kept, .. } => {
            format!("keeps its result of run {}, on an operator's word", kept.provenance.run)
        }
        Event::EffectRequested { request, .. } => request.call.to_string(),
        Event::EffectStarted { .. } => "started".to_owned(),
        Event::EffectEnded { ending, .. } => ending.failure().map_or("succeeded".to_owned(), |why| why.message),
        Event::EffectCancelled { .. } => "never dispatched".to_owned(),
        Event::EffectReconciled { reconciliation: it, .. } => {
            format!("{}, says {}: {}", it.verdict, it.actor, it.reason)
        }
        Event::ApprovalRequested { subject, .. } => state.question(subject),
        Event::ApprovalDecided { approval, ruling, signed } => {
            format!("{} {ruling} by {}", state.approval_id(*approval), signed.actor)
        }
        Event::PatchProposed { proposer, patch, .. } => format!("a patch from the {proposer}: {}", patch.reason),
        Event::PatchValidated { .. } => "the patch is valid".to_owned(),
        Event::PatchDropped { problems, .. } => format!("no patch: {}", problems.join("; ")),
        Event::PlanRevised { revision } => format!("revision {}: {}", revision.number, revision.patch.reason),
        Event::RecoveryStarted { ladder, .. } => format!("{} (signature {})", ladder.failure, ladder.signature.id),
        Event::RecoveryChosen { action, source, .. } => format!("recovery chose {action}, by {source}"),
        Event::RecoveryApplied { .. } => "succeeded; validating the recovery".to_owned(),
        Event::RecoveryValidated { episode, .. } => {
            format!(
                "recovery {}: {}",
                if episode.report.passed { "passed" } else { "did not pass" },
                episode.report.detail
            )
        }
        Event::RecoveryEscalated { reason, .. } => format!("escalated: {reason}"),
    }
}

fn told(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Succeeded(_) => "succeeded".to_owned(),
        Outcome::Failed(why) => format!("failed: {why}"),
        Outcome::Skipped(skip) => format!("skipped: {}", skip.cause.in_words()),
        Outcome::Cancelled => "cancelled".to_owned(),
    }
}
