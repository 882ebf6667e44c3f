//! How a task waits on an effect that is in doubt, or that another task with its business key is making.

use super::locks;
use super::precedents::of_key;
use super::step::{Deciding, ProbeOrder};
use crate::run::facts::{Blocker, EffectId, EffectNo, Event, Time};
use crate::run::guard::{Asker, Obstacle, Permit, Proposed, Question, permit};
use crate::workflow::schema::Reconciler;
use crate::workflow::{Digest, TaskIx};

/// Milliseconds between looks at a business key that is in use.
const KEY_POLL_MS: u64 = 200;

/// What came of asking a probe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probed {
    /// The effect's verdict is on record.
    Settled,
    /// It said "not applied", which cannot be believed before this time.
    TooEarly(Time),
    Unclear(String),
}

/// Has a task wait for the verdict on an effect of its own.
pub fn await_verdict(step: &mut Deciding<'_>, task: TaskIx, effect: EffectNo) {
    let has_probe = step.state.effect(effect).is_some_and(|it| it.request.probe.is_some());
    if !(has_probe && start_probing(step, task, &step.state.effect_id(effect))) {
        step.block(task, Blocker::Effect(effect));
    }
}

/// Has a task wait for another effect with its business key.
pub fn await_key(step: &mut Deciding<'_>, task: TaskIx, key: Digest) {
    match holder(step, key) {
        Some(Holder { effect, is_running: false, has_probe: true }) if start_probing(step, task, &effect) => {}
        Some(Holder { effect, is_running, .. }) => {
            step.block(task, Blocker::Key { key, effect, is_running });
            step.queues.look_at(task);
        }
        None => {}
    }
}

/// Whether a task may go on. If not, sees to it that it is looked at again.
pub fn is_cleared(step: &mut Deciding<'_>, task: TaskIx, blocker: &Blocker) -> bool {
    match blocker {
        Blocker::Approval(number) => step.state.approval(*number).is_some_and(|asked| {
            asked.lets_through()
                || (asked.decision.is_some() && step.state.is_asked_by_agent(&asked.subject) && !step.state.stops(task))
        }),
        Blocker::Wait { .. } => false,
        Blocker::Lock { name, holder } => locks::is_cleared(step, task, name, holder),
        Blocker::Effect(number) => {
            let has_probe = step.state.effect(*number).is_some_and(|it| it.request.probe.is_some());
            let is_settled = !step.state.uncertain.contains(number);
            // A new owner asks the probe again.
            if !is_settled && has_probe {
                start_probing(step, task, &step.state.effect_id(*number));
            }
            is_settled
        }
        Blocker::Key { key, effect, is_running } => match holder(step, *key) {
            Some(now) if (&now.effect, now.is_running) != (effect, *is_running) => true,
            Some(now) if now.is_running => wake_at(step, task, step.now.after(KEY_POLL_MS)),
            Some(now) => {
                if !(now.has_probe && start_probing(step, task, effect)) {
                    step.queues.awaiting_others.insert(task);
                }
                false
            }
            None => true,
        },
        Blocker::Probe { effect, .. } if is_own(step, effect) && !step.state.uncertain.contains(&effect.number) => {
            step.queues.timers.clear(task);
            true
        }
        Blocker::Probe { after: Some(due), .. } if *due > step.now => wake_at(step, task, *due),
        Blocker::Probe { effect, .. } if step.queues.probed.contains(&(task, effect.clone())) => true,
        Blocker::Probe { effect, .. } => {
            if step.state.stop.is_none() && step.queues.probing.insert(task) {
                let settle_seconds = step.state.plan.tasks[task].settle_seconds;
                step.decided.probes.push(ProbeOrder { task, effect: effect.clone(), settle_seconds });
            }
            false
        }
    }
}

pub fn probed(step: &mut Deciding<'_>, task: TaskIx, effect: EffectId, finding: Probed) {
    step.queues.probing.remove(&task);
    step.queues.look_at(task);
    if !matches!(&step.state.task(task).blocked, Some(Blocker::Probe { effect: awaited, .. }) if *awaited == effect) {
        return;
    }
    match finding {
        Probed::TooEarly(due) => return step.block(task, Blocker::Probe { effect, after: Some(due) }),
        Probed::Unclear(why) => step.emit(Event::ProbeUnclear { task, why }),
        Probed::Settled => {}
    }
    step.queues.probed.insert((task, effect));
}

/// Each owner asks a probe once, and leaves an unclear answer to a person.
fn start_probing(step: &mut Deciding<'_>, task: TaskIx, effect: &EffectId) -> bool {
    let is_wanted = step.state.plan.tasks[task].reconcile == Some(Reconciler::Probe) && step.state.stop.is_none();
    let starts = is_wanted && !step.queues.probed.contains(&(task, effect.clone()));
    if starts {
        step.block(task, Blocker::Probe { effect: effect.clone(), after: None });
        step.queues.look_at(task);
    }
    starts
}

fn wake_at(step: &mut Deciding<'_>, task: TaskIx, due: Time) -> bool {
    step.queues.timers.set(task, due);
    false
}

fn is_own(step: &Deciding<'_>, effect: &EffectId) -> bool {
    effect.run == step.state.header.id
}

/// The effect that keeps a business key from being either used or reused.
struct Holder {
    effect: EffectId,
    is_running: bool,
    has_probe: bool,
}

fn holder(step: &Deciding<'_>, key: Digest) -> Option<Holder> {
    let (past, is_running) = match permit(Question::new(Asker::Attempt, Proposed::Same), of_key(step, key), []) {
        Permit::Wait(past) => (*past, true),
        Permit::Blocked(Obstacle::Effect { precedent, .. }) => (precedent.past, false),
        _ => return None,
    };
    Some(Holder { effect: past.effect, is_running, has_probe: past.has_probe })
}
