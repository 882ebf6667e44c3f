//! Takes turns at locks: the run at its own before it starts anything, and a task at its own before each call.

use std::collections::BTreeSet;

use super::step::Deciding;
use crate::run::LockHolder;
use crate::run::facts::{Blocker, EffectId, EffectOutcome, Event, Failure, RunId, StopCause};
use crate::run::rules::job::lock_name;
use crate::run::rules::scope::TaskScope;
use crate::run::state::{ClaimStanding, RunState};
use crate::workflow::TaskIx;
use crate::workflow::schema::FailureKind;

/// Milliseconds between looks at a lock that another run has.
pub const POLL_MS: u64 = 100;

/// The claims of the ledger's other runs.
pub trait OtherClaims {
    /// Who comes before a task of this run, or with none before the run itself.
    fn ahead(&self, name: &str, task: Option<TaskIx>) -> Option<LockHolder>;

    /// The run that holds this lock as its own, and the locks that its tasks wait for.
    fn awaited_by_holder(&self, name: &str) -> Option<(RunId, Vec<String>)>;

    /// Whether anything still runs of a command of this run that stands so.
    fn has_survivor(&self, effect: &EffectId, outcome: EffectOutcome) -> bool;

    /// What the guard has against this run, now that its turn has come.
    fn objection(&self, state: &RunState) -> Option<String>;
}

/// Whether the run may go on, if only to stop.
pub fn take_turn(step: &mut Deciding<'_>) -> bool {
    let Some(name) = step.state.header.lock.clone().filter(|_| step.state.awaits_turn() && step.state.stop.is_none())
    else {
        return true;
    };
    match step.claims.ahead(&name, None) {
        Some(holder) if step.state.turn_of.as_ref() == Some(&holder) => {}
        Some(holder) => step.emit(Event::TurnAwaited { holder }),
        None if let Some(why) = step.claims.objection(step.state) => step.stop(StopCause::Refused(why)),
        None => step.emit(Event::LockTaken { task: None, name }),
    }
    !step.state.awaits_turn() || step.state.stop.is_some()
}

/// Whether a task may make a call. If not, it now waits for its lock.
pub fn hold(step: &mut Deciding<'_>, task: TaskIx) -> Result<bool, Failure> {
    let state = &*step.state;
    let Some(template) = state.plan.tasks[task].lock.as_ref().filter(|_| !state.holds_lock(task)) else {
        return Ok(true);
    };
    let name = lock_name(template, &TaskScope::new(state, task, &state.task(task).memory)?)?;
    if state.header.lock.as_ref() == Some(&name) {
        return Ok(true);
    }
    let Some(holder) = ahead(step, &name, task) else {
        step.emit(Event::LockTaken { task: Some(task), name });
        return Ok(true);
    };
    cycle(step, &name).map_or(Ok(()), Err)?;
    step.block(task, Blocker::Lock { name, holder });
    step.queues.look_at(task);
    Ok(false)
}

/// Whether a task that waits may go on. Of this run's waiters only the first keeps looking, and it wakes the next.
pub fn is_cleared(step: &mut Deciding<'_>, task: TaskIx, name: &str, seen: &LockHolder) -> bool {
    let state = &*step.state;
    let is_first = state.locks.get(name).and_then(|queue| queue.first_waiter()) == Some(task);
    if state.task(task).lock.as_ref().is_none_or(|claim| !matches!(claim.standing, ClaimStanding::Waiting(_))) {
        return true;
    } else if !is_first || state.lock_holder(name).is_some() || state.stops(task) {
        return false;
    }
    let Some(holder) = ahead(step, name, task) else {
        step.emit(Event::LockTaken { task: Some(task), name: name.to_owned() });
        return true;
    };
    if holder != *seen {
        step.block(task, Blocker::Lock { name: name.to_owned(), holder });
    }
    step.queues.timers.set(task, step.now.after(POLL_MS));
    false
}

fn ahead(step: &Deciding<'_>, name: &str, task: TaskIx) -> Option<LockHolder> {
    let (state, queue) = (&*step.state, step.state.locks.get(name));
    let own = |task: TaskIx| LockHolder {
        run: state.header.id.clone(),
        task: Some(state.plan.tasks[task].name()),
        is_stalled: false,
    };
    let lives_on = |task: &TaskIx| {
        state
            .latest_command(*task)
            .is_some_and(|(number, it)| step.claims.has_survivor(&state.effect_id(number), it.outcome()))
    };
    let holder = state.lock_holder(name).or_else(|| queue?.latest.filter(lives_on)).map(own);
    let as_the_first_waiter_saw = || match &state.task(queue?.first_waiter().filter(|first| *first != task)?).blocked {
        Some(Blocker::Lock { holder, .. }) => Some(holder.clone()),
        _ => None,
    };
    holder.or_else(as_the_first_waiter_saw).or_else(|| step.claims.ahead(name, Some(task)))
}

/// A task that waits holds nothing, so only runs' own locks can close a cycle.
fn cycle(step: &Deciding<'_>, name: &str) -> Option<Failure> {
    let (own, run) = (step.state.header.lock.as_ref()?, &step.state.header.id);
    let (mut seen, mut open) =
        (BTreeSet::new(), vec![(name.to_owned(), format!("run {run} holds `{own}` and wants `{name}`"))]);
    while let Some((name, path)) = open.pop() {
        if name == *own {
            return Some(Failure::new(FailureKind::Guard, format!("waiting for its lock would never end: {path}")));
        }
        let Some((holder, awaited)) = step.claims.awaited_by_holder(&name).filter(|_| seen.insert(name.clone())) else {
            continue;
        };
        open.extend(
            awaited
                .into_iter()
                .map(|next| (next.clone(), format!("{path}; run {holder} holds `{name}` and wants `{next}`"))),
        );
    }
    None
}
