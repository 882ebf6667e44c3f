//! What follows an attempt: success, another attempt, recovery, or a wait for a verdict.

use std::cell::RefCell;

use super::dispatch::{Progress, drive};
use super::doubt::await_verdict;
use super::precedents::own;
use super::step::Deciding;
use super::{recover, waiting};
use crate::run::facts::{
    ByAgent, Call, Effect, EffectNo, Ending, Event, Failure, JournalPart, Ladder, Outcome, Reconciliation,
};
use crate::run::guard::{Asker, Proposed, Question};
use crate::run::program::{attempt, taken_by};
use crate::run::state::RunState;
use crate::workflow::schema::{AgentDefaults, FailureKind, Reconciler, Safety};
use crate::workflow::{Digest, TaskIx, Work};

/// Backoff grows no further than this, unless `backoffMs` itself is larger.
const LONGEST_BACKOFF_MS: u64 = 30_000;
const LONGEST_RETRY_AFTER_MS: u64 = 3_600_000;

pub fn work(step: &mut Deciding<'_>, task: TaskIx) {
    let bookmarks = RefCell::new(step.queues.bookmarks.remove(&task).unwrap_or_default());
    let progress = match step.state.plan.tasks[task].work.only_waits() {
        true => waiting::attend(step, task),
        false => drive(step, task, |state| attempt(state, task, &bookmarks)),
    };
    // After anything else, a verdict or another attempt may change what the journal answers.
    if matches!(progress, Progress::Pending) && matches!(step.state.plan.tasks[task].work, Work::Agent(_)) {
        step.queues.bookmarks.insert(task, bookmarks.into_inner());
    }
    match progress {
        Progress::Done(success) if step.state.task(task).ladder.as_deref().and_then(Ladder::open_round).is_some() => {
            step.emit(Event::RecoveryApplied { task, success: Box::new(success) });
        }
        Progress::Done(success) => {
            if let Some(effect) = taken_by(step.state, task).cloned() {
                step.emit(Event::ResultTaken { task, effect });
            }
            step.conclude(task, success.into());
        }
        Progress::Failed(failure) if failure.kind == FailureKind::Cancelled => step.settle(task, Outcome::Cancelled),
        Progress::Failed(failure) if let Some(effect) = taken_by(step.state, task) => {
            let (id, why) = (&step.state.plan.tasks[task].id, &failure.message);
            let message = format!(
                "effect {effect} had its business key, so it was not run, and that effect's result does not fit: {why}; \
                 repair with `--supply {id}=FILE`"
            );
            step.conclude(task, Failure { message, ..failure }.into());
        }
        Progress::Failed(failure) => retry_or_fail(step, task, failure),
        Progress::Uncertain(effect) => match harmless_to_repeat(step.state, effect) {
            Some(failure) => retry_or_fail(step, task, failure),
            None => await_verdict(step, task, effect),
        },
        Progress::Again => match denied_by_probe(step.state, task) {
            Some(failure) => retry_or_fail(step, task, failure),
            None => step.emit(Event::RetryScheduled { task, at: step.now, failure: None }),
        },
        Progress::Pending => {}
    }
}

/// An idempotent command of unknown outcome may be retried or recovered, since its processes are known to be dead.
/// Nothing is known of the processes on a lost worker.
fn harmless_to_repeat(state: &RunState, effect: EffectNo) -> Option<Failure> {
    let effect =
        state.effect(effect).filter(|it| it.request.safety == Safety::Idempotent && !state.stops(it.request.task))?;
    let failure = effect.failure()?;
    (failure.kind != FailureKind::Lost || effect.request.call.queue().is_none()).then_some(failure)
}

/// With no person in the loop, sending a call again is a retry like any other, or it could go on for ever.
fn denied_by_probe(state: &RunState, task: TaskIx) -> Option<Failure> {
    let (_, effect) = state.effects_of(task).next_back()?;
    let (_, verdict) = effect.verdicts.last()?;
    let is_unattended = state.plan.tasks[task].reconcile == Some(Reconciler::Probe);
    let failure = effect.failure().filter(|_| is_unattended && verdict.actor == Reconciliation::PROBE)?;
    Some(Failure { message: format!("{failure}, and its probe says that it did not happen"), ..failure })
}

fn retry_or_fail(step: &mut Deciding<'_>, task: TaskIx, failure: Failure) {
    match backoff(step.state, task, &failure).or_else(|| unasked_backoff(step.state, task, &failure)) {
        Some(delay) => {
            step.emit(Event::RetryScheduled { task, at: step.now.after(delay), failure: Some(Box::new(failure)) })
        }
        None => recover::fail(step, task, failure),
    }
}

/// As the vendors' own clients do, a model call is sent twice more, unless the provider wants a long wait.
fn unasked_backoff(state: &RunState, task: TaskIx, failure: &Failure) -> Option<u64> {
    const RETRIES: u32 = 2;
    const FIRST_MS: u64 = 500;
    const LONGEST_MS: u64 = 60_000;
    let has_failed =
        |it: &Effect| matches!(it.request.call, Call::Model(_)) && it.failure().is_some() && it.started_at.is_some();
    let (_, first) = state.effects_of(task).rev().take_while(|(_, it)| has_failed(it)).last()?;
    let retries = state.task(task).attempt - first.request.attempt;
    let is_left_to_us = state.plan.agent_defaults == AgentDefaults::Roomy && state.plan.tasks[task].retry.is_none();
    let is_due = is_left_to_us && failure.is_transient() && retries < RETRIES && !state.stops(task);
    is_due.then(|| failure.retry_after_ms.unwrap_or(FIRST_MS << retries)).filter(|delay| *delay <= LONGEST_MS)
}

/// Nobody knows how far an external agent got with a turn that it did not end, so only a person may have it go on.
fn was_cut_off_in_a_turn(state: &RunState, task: TaskIx) -> bool {
    state.effects_of(task).next_back().is_some_and(|(_, last)| {
        let is_turn = matches!(last.request.call.by_agent(), Some(ByAgent::Acp(_)));
        is_turn
            && last.request.safety == Safety::Undeclared
            && last.verdicts.is_empty()
            && matches!(last.ending(), Some(Ending::Unknown(_)))
    })
}

/// Milliseconds until the task's next attempt, if it gets one.
fn backoff(state: &RunState, task: TaskIx, failure: &Failure) -> Option<u64> {
    let (retry, run) = (state.plan.tasks[task].retry?, state.task(task));
    // A failure after the command succeeded, such as a missing artifact, is no reason to do its mutation again.
    let attempts = own(state, task, |effect| matches!(effect.request.part, JournalPart::Attempt(_)));
    let mutated = Question::new(Asker::Retry, Proposed::Same).given(attempts).obstacle().is_some();
    if !failure.is_retryable()
        || run.retries + 1 >= retry.max_attempts.get()
        || state.stops(task)
        || mutated
        || was_cut_off_in_a_turn(state, task)
    {
        return None;
    }
    let grown = retry.backoff_ms as f64 * retry.backoff_factor.powi(run.retries.try_into().unwrap_or(i32::MAX));
    let delay = (grown as u64).min(retry.backoff_ms.max(LONGEST_BACKOFF_MS));
    // Jitter only has to differ between tasks and runs, and taking it from a digest keeps the core pure.
    let noise = Digest::of(&(&state.header.id, task, run.retries)).fraction();
    let jittered = delay.saturating_add((delay as f64 * noise / 4.0) as u64);
    Some(jittered.max(failure.retry_after_ms.unwrap_or(0).min(LONGEST_RETRY_AFTER_MS)))
}
