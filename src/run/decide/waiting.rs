//! The steps that only wait: for a person's answer, for a time or for a signal.

use serde_json::Value;

use super::dispatch::Progress;
use super::step::Deciding;
use crate::run::facts::{Blocker, Event, Failure, Output, Ruling, Signed, Subject, Success, Time};
use crate::run::rules::job::{RenderedWork, resolve};
use crate::run::rules::result::check_output;
use crate::run::rules::signals::signal_for;
use crate::run::state::{RunState, Wait};
use crate::workflow::schema::{Data, FailureKind};
use crate::workflow::{Digest, TaskIx, WaitFor};

/// Whether it is the step's own wait that holds it up, as opposed to an approval before it or a recovery after it.
pub fn is_own_wait(state: &RunState, task: TaskIx) -> bool {
    matches!(state.task(task).wait(), Some(Wait::Answer | Wait::Signal | Wait::Time))
}

/// Takes the attempt as far as it can go.
pub fn attend(step: &mut Deciding<'_>, task: TaskIx) -> Progress<Success> {
    let attended = resolve(step.state, task, &step.state.task(task).memory).and_then(|(job, _)| {
        let output = match &job {
            RenderedWork::Ask(message) => answer(step, task, message)?,
            RenderedWork::Wait(wait) => end_of(step, task, wait)?,
            _ => None,
        };
        let state = &*step.state;
        let succeed = |output: Output| {
            check_output(&state.plan.tasks[task], &output, &*state.blobs)?;
            Ok(Success::new(output, job.input_digest(state, task), Data::new(), &*state.blobs)?)
        };
        output.map(|values| succeed(Value::from(values).into())).transpose()
    });
    let progress = match attended {
        Ok(None) => return Progress::Pending,
        Ok(Some(success)) => Progress::Done(success),
        Err(failure) => Progress::Failed(failure),
    };
    step.queues.timers.clear(task);
    if step.state.task(task).blocked.is_some() {
        step.emit(Event::TaskContinued { task });
    }
    progress
}

fn answer(step: &mut Deciding<'_>, task: TaskIx, message: &str) -> Result<Option<Data>, Failure> {
    if !is_own_wait(step.state, task) {
        let subject = Subject::Question { task, message: message.to_owned(), due: deadline(step, task) };
        let approval = step.ask(subject, Digest::of(&message));
        step.block(task, Blocker::Approval(approval));
    }
    if let Some(asked) = step.state.approval_of(task).filter(|asked| asked.is_approved()) {
        return Ok(Some(asked.answer.clone()));
    }
    keep_time(step, task, "nobody answered").map(|()| None).inspect_err(|_| {
        let signed = Signed { actor: "omatui".to_owned(), reason: Some("its time ran out".to_owned()) };
        let withdraw = |approval| Event::ApprovalDecided { approval, ruling: Ruling::Withdrawn, signed };
        step.state.task(task).approval.map(withdraw).into_iter().for_each(|event| step.emit(event));
    })
}

fn end_of(step: &mut Deciding<'_>, task: TaskIx, wait: &WaitFor) -> Result<Option<Data>, Failure> {
    if !is_own_wait(step.state, task) {
        let until = wait.end(step.now.into(), step.state.header.zone.as_deref());
        let until =
            until.map_err(|problem| Failure::new(FailureKind::Validation, problem.to_string()))?.map(Time::from);
        let signal = until.is_none().then(|| wait.text().to_owned());
        step.block(task, Blocker::Wait { signal, until, due: deadline(step, task) });
    }
    if let Some(signal) = signal_for(step.state, task) {
        return Ok(Some(signal.values.clone()));
    }
    if let Some(Blocker::Wait { until: Some(until), due, .. }) = step.state.task(task).blocked {
        if until <= step.now && due.is_none_or(|due| until <= due) {
            return Ok(Some(Data::new()));
        }
        step.queues.timers.set(task, until);
    }
    keep_time(step, task, &format!("it was still waiting for {wait}")).map(|()| None)
}

fn deadline(step: &Deciding<'_>, task: TaskIx) -> Option<Time> {
    step.state.plan.tasks[task].timeout_seconds.map(|seconds| step.now.after((seconds * 1000.0) as u64))
}

/// Fails if the task's deadline has passed, and otherwise has it looked at then.
fn keep_time(step: &mut Deciding<'_>, task: TaskIx, what: &str) -> Result<(), Failure> {
    match step.state.deadline(task) {
        Some(due) if due <= step.now => {
            let seconds = step.state.plan.tasks[task].timeout_seconds.unwrap_or_default();
            return Err(Failure::new(FailureKind::Timeout, format!("timed out after {seconds} s: {what}")));
        }
        Some(due) => step.queues.deadlines.set(task, due),
        None => {}
    }
    Ok(())
}
