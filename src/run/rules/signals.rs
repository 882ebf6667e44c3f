//! Which signal a wait takes. Waits that run side by side take the same one, and a later wait takes the next.

use std::collections::{BTreeSet, HashMap};

use super::job::{RenderedWork, resolve};
use crate::run::facts::Time;
use crate::run::state::RunState;
use crate::run::{Hint, NextStep, Refusal, Signal};
use crate::workflow::{TaskIx, WaitFor, Work, suggest};

pub fn signal_for(state: &RunState, task: TaskIx) -> Option<&Signal> {
    let name = state.task(task).signal.as_deref()?;
    let signal = state.signals.iter().filter(|signal| signal.name == name).nth(state.task(task).place_among(name))?;
    is_in_time(state, task, signal.at).then_some(signal)
}

fn is_in_time(state: &RunState, task: TaskIx, at: Time) -> bool {
    state.deadline(task).is_none_or(|due| at < due)
}

/// The signals that came for waits which the run never got to.
pub fn untaken(state: &RunState) -> impl Iterator<Item = &Signal> {
    let mut taken = HashMap::<&str, usize>::new();
    for (name, run) in state.tasks().filter_map(|(.., run)| Some((run.success().and(run.signal.as_deref())?, run))) {
        let count = taken.entry(name).or_default();
        *count = (run.place_among(name) + 1).max(*count);
    }
    state.signals.iter().filter(move |signal| {
        taken.get_mut(signal.name.as_str()).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    })
}

/// Refuses a signal that no wait could take any more.
pub fn check(state: &RunState, name: &str, now: Time) -> Result<(), Refusal> {
    let (run, names) = (&state.header.id, Vec::from_iter(awaited(state)));
    let waits =
        Vec::from_iter(names.iter().filter(|(_, it)| it.as_deref().is_none_or(|it| it == name)).map(|(task, _)| *task));
    let (begun, to_come): (Vec<TaskIx>, Vec<_>) = waits
        .iter()
        .filter(|task| state.task(**task).outcome().is_none())
        .partition(|task| state.task(**task).signal.is_some());
    let sent = state.signals.iter().filter(|it| it.name == name).count();
    let takers = Vec::from_iter(begun.into_iter().filter(|task| state.task(*task).place_among(name) == sent));
    let places = waits
        .iter()
        .filter(|task| state.task(**task).signal.is_some())
        .map(|task| state.task(*task).place_among(name) + 1);
    let sent_ahead = sent.saturating_sub(places.max().unwrap_or(0));
    let is_unbounded = to_come.iter().any(|task| state.plan.tasks[*task].patterns.is_some());
    let inspect = NextStep::Inspect { run: run.clone() };
    if waits.is_empty() {
        let known = BTreeSet::from_iter(names.iter().filter_map(|(_, name)| name.as_deref()));
        let hint = if known.is_empty() { inspect.into() } else { Hint::from(suggest(name, known)) };
        Err(Refusal::input("unknown_signal", format!("no task of run {run} waits for a signal `{name}`"), hint))
    } else if takers.is_empty() && !is_unbounded && sent_ahead >= to_come.len() {
        let why =
            if state.signals.iter().any(|it| it.name == name) { "has already had" } else { "no longer waits for" };
        Err(Refusal::safety("not_awaited", format!("run {run} {why} the signal `{name}`"), inspect))
    } else if !takers.is_empty() && !takers.iter().any(|task| is_in_time(state, *task, now)) {
        Err(too_late(state, &format!("the signal `{name}`")))
    } else {
        Ok(())
    }
}

pub fn too_late(state: &RunState, what: &str) -> Refusal {
    let hint = NextStep::Resume { run: Some(state.header.id.clone()) }
        .within("{} fails the task, and a repair then waits anew");
    Refusal::safety("too_late", format!("the time for {what} has run out"), hint)
}

/// Each wait for a signal, with its name if that is known by now.
fn awaited(state: &RunState) -> impl Iterator<Item = (TaskIx, Option<String>)> {
    state.tasks().filter_map(|(task, definition, run)| {
        let Work::Wait(WaitFor::Signal(_)) = &definition.work else { return None };
        let rendered = || match resolve(state, task, &state.memory) {
            Ok((RenderedWork::Wait(wait), _)) => Some(wait.text().to_owned()),
            _ => None,
        };
        let name = run.signal.as_deref().map(str::to_owned).or_else(rendered);
        (name.is_some() || run.outcome().is_none()).then_some((task, name))
    })
}
