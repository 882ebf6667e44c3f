//! The one door to the outside world: every call passes the policy, the budget, the guard and any approval here.

use super::binding::{all_named, bind};
use super::doubt::await_key;
use super::locks;
use super::precedents::{of_key, permit_call};
use super::step::{Deciding, OwnerAction};
use crate::run::facts::{
    Blocker, Call, Chore, EffectId, EffectNo, EffectOutcome, Ending, Event, Failure, JournalPart, Ladder, Order, Phase,
    Request, Ruling, StopCause, Subject,
};
use crate::run::guard::{Obstacle, Permit, Tie};
use crate::run::program::{Halt, Intent, Next, look_again};
use crate::run::rules::{budget, policy};
use crate::run::state::RunState;
use crate::workflow::schema::{Asking, FailureKind, NonInteractive, Safety};
use crate::workflow::{Digest, TaskId, TaskIx, Work};

/// How far a program got.
pub enum Progress<T> {
    Done(T),
    Failed(Failure),
    Uncertain(EffectNo),
    Again,
    /// A call is under way or awaits approval.
    Pending,
}

/// Runs a program, and starts the call that it halts for.
pub fn drive<T>(
    step: &mut Deciding<'_>,
    task: TaskIx,
    program: impl FnOnce(&RunState) -> Result<T, Halt>,
) -> Progress<T> {
    match program(step.state) {
        Ok(result) => Progress::Done(result),
        Err(Halt::Failed(failure)) => Progress::Failed(*failure),
        Err(Halt::Uncertain(effect)) => Progress::Uncertain(effect),
        Err(Halt::Again) => Progress::Again,
        Err(Halt::InFlight) => Progress::Pending,
        Err(Halt::Start(next)) => dispatch(step, task, *next).map_or_else(Progress::Failed, |()| Progress::Pending),
    }
}

fn dispatch(step: &mut Deciding<'_>, task: TaskIx, next: Next) -> Result<(), Failure> {
    let Intent { call, tool, .. } = &next.intent;
    if step.state.kills(task) && !matches!(call, Call::Chore(_)) {
        return Err(Failure::new(FailureKind::Cancelled, "the run was killed"));
    }
    policy::permit(&step.state.plan.policy, call, tool.as_deref())?;
    if let Some(overrun) = budget::forbids(step.state, step.now, call, tool.as_deref()) {
        step.stop(StopCause::Budget(overrun.clone()));
        return Err(Failure::new(FailureKind::Budget, overrun));
    }
    if next.part.is_work() && !locks::hold(step, task)? {
        return Ok(());
    }
    let digest = call.digest();
    let redoes = match (permit_call(step, task, &next, digest), &next.intent.business_key) {
        (Permit::Run(_), _) => None,
        (Permit::Ask(past), _) => Some(past.effect),
        (Permit::Reuse(past), _) => return reuse(step, task, next, past.effect),
        (Permit::Blocked(obstacle), _) if !is_about_key(&obstacle) => {
            return Err(refused(&obstacle, &step.state.plan.tasks[task].id));
        }
        (Permit::Wait(_) | Permit::Blocked(_), key) => {
            key.iter().for_each(|key| await_key(step, task, key.digest));
            return Ok(());
        }
    };
    let approval =
        step.state.approval_of(task).filter(|it| it.digest == digest && it.ruling() == Some(Ruling::Approved));
    let rebound = approval.map(|approval| bind(step, &all_named(step, Some(call), Some(approval)), Some(approval)));
    let is_outdated = rebound.as_ref().is_some_and(|it| !it.changed.is_empty()) && unsent(step.state, task).is_some();
    if let Some(look) = is_outdated.then(|| look_again(step.state, task, &next)).flatten() {
        return dispatch(step, task, look);
    }
    // A requested effect that was approved for any other call, or for other files, is cancelled.
    let effect = match unsent(step.state, task).filter(|_| rebound.as_ref().is_some_and(|it| it.changed.is_empty())) {
        Some(effect) => effect,
        None => {
            cancel_unsent(step, task);
            let must_ask = must_ask(step.state, task, &next)? || redoes.is_some();
            let effect = step.state.next_effect();
            step.emit(Event::EffectRequested { effect, request: Box::new(request(step, task, &next, digest)) });
            if must_ask {
                let bound = rebound.or_else(|| Some(bind(step, &all_named(step, Some(call), None), None)));
                let approval =
                    step.ask(Subject::Effect { task, effect, before: next.intent.before, redoes, bound }, digest);
                step.block(task, Blocker::Approval(approval));
                return Ok(());
            }
            effect
        }
    };
    step.emit(Event::EffectStarted { effect });
    step.decided
        .actions
        .extend(order(step.state, effect).map(|order| OwnerAction::Perform(Order { call: next.intent.call, ..order })));
    Ok(())
}

fn is_about_key(obstacle: &Obstacle) -> bool {
    matches!(obstacle, Obstacle::Effect { precedent, .. } if precedent.tie == Tie::Key)
}

fn refused(obstacle: &Obstacle, task: &TaskId) -> Failure {
    let message = match obstacle {
        Obstacle::Effect { precedent, .. } if precedent.tie == Tie::Redone => format!(
            "its answer needs to be corrected or revised, but its backend is `effect: once` and ran as effect {}",
            precedent.past.effect
        ),
        Obstacle::Effect { precedent, .. } if precedent.tie == Tie::Lineage => format!(
            "it would repeat effect {} of `{}`, so it was not started; repair the run to see the ways on",
            precedent.past.effect, precedent.past.task
        ),
        _ => format!("it was not started: {}; repair the run to see the ways on", obstacle.cause(task)),
    };
    Failure::new(FailureKind::Guard, message)
}

/// Answers a call with what `made` answered, in the journal's place for that call.
fn reuse(step: &mut Deciding<'_>, task: TaskIx, next: Next, made: EffectId) -> Result<(), Failure> {
    let continued =
        || step.state.journal(task).map(|(_, it)| it).find(|it| it.request.continues.as_ref() == Some(&made));
    let own = step.state.effect(made.number).filter(|_| made.run == step.state.header.id).or_else(continued);
    let answer = own.and_then(|it| it.answer().cloned()).or_else(|| step.others.answer(&made)).ok_or_else(|| {
        Failure::new(FailureKind::Guard, format!("effect {made} has done this work, but its result is not on record"))
    })?;
    cancel_unsent(step, task);
    let call = Call::Chore(Box::new(Chore::Reuse { effect: made }));
    let (effect, digest) = (step.state.next_effect(), call.digest());
    let request = request(step, task, &Next { intent: Intent::new(call, Safety::None), ..next }, digest);
    step.emit(Event::EffectRequested { effect, request: Box::new(request) });
    step.emit(Event::EffectEnded { effect, ending: Box::new(Ending::Answered(answer)) });
    Ok(())
}

/// The order for an effect as it was recorded.
pub fn order(state: &RunState, effect: EffectNo) -> Option<Order> {
    let request = &state.effect(effect)?.request;
    Some(Order {
        effect: state.effect_id(effect),
        task: state.plan.tasks[request.task].id.clone(),
        idempotency_key: request.idempotency_key.clone(),
        call: request.call.clone(),
    })
}

fn idempotency_key(step: &Deciding<'_>, task: TaskIx, next: &Next, call: Digest) -> String {
    let (header, definition) = (&step.state.header, &step.state.plan.tasks[task]);
    let digest = match &next.intent.business_key {
        Some(key) => {
            let earlier = of_key(step, key.digest).into_iter().map(|it| it.past);
            let (undone, others): (Vec<_>, Vec<_>) =
                earlier.partition(|past| past.outcome == EffectOutcome::Compensated);
            let is_spent = |sent: &String| undone.iter().any(|past| past.idempotency_key == *sent);
            // The workflow may have been given another name since the key was first sent.
            if let Some(sent) = others.into_iter().map(|past| past.idempotency_key).find(|sent| !is_spent(sent)) {
                return sent;
            }
            Digest::of(&(&step.state.plan.name, key.digest, undone.len()))
        }
        None => {
            // An agent may make one call twice on purpose, so its calls are told apart by their place too.
            let place = (!matches!(next.part, JournalPart::Attempt(_))).then_some((next.part, next.step));
            let (undone, undoes) = (step.history.compensations(definition), header.undoes.get(&definition.id));
            let key = Digest::of(&(&header.lineage, definition.identity(), call, place, undone, undoes));
            header.taken_down.get(definition.identity()).map_or(key, |run| Digest::of(&(key, run)))
        }
    };
    digest.hex()[..32].to_owned()
}

fn request(step: &Deciding<'_>, task: TaskIx, next: &Next, digest: Digest) -> Request {
    let (state, intent) = (&*step.state, &next.intent);
    let round = state.task(task).ladder.as_deref().and_then(Ladder::open_round);
    Request {
        task,
        attempt: state.task(task).attempt,
        part: next.part,
        step: next.step,
        call: intent.call.recorded(),
        safety: intent.safety,
        not_applied_exit_codes: intent.not_applied_exit_codes.clone(),
        probe: intent.probe.clone(),
        tool: intent.tool.clone(),
        action: round.filter(|_| matches!(next.part, JournalPart::Remedy(_))).map(|round| round.action.clone()),
        idempotency_key: idempotency_key(step, task, next, digest),
        business_key: intent.business_key.clone(),
        continues: None,
    }
}

fn unsent(state: &RunState, task: TaskIx) -> Option<EffectNo> {
    state.journal(task).next_back().filter(|(_, last)| last.phase == Phase::Requested).map(|(effect, _)| effect)
}

fn cancel_unsent(step: &mut Deciding<'_>, task: TaskIx) {
    if let Some(effect) = unsent(step.state, task) {
        step.emit(Event::EffectCancelled { effect });
    }
}

fn must_ask(state: &RunState, task: TaskIx, Next { intent, part, .. }: &Next) -> Result<bool, Failure> {
    let policy = &state.plan.policy;
    if !policy::wants_approval(policy, &intent.call, intent.safety, intent.risk) {
        return Ok(intent.asking == Asking::Always);
    }
    // Whoever approved the task itself was shown this very call.
    let gated = state.approval_of(task);
    let shown =
        gated.is_some_and(|it| matches!(it.subject, Subject::Task { .. }) && it.ruling() == Some(Ruling::Approved));
    if shown && matches!(part, JournalPart::Attempt(_)) && !matches!(state.plan.tasks[task].work, Work::Agent(_)) {
        return Ok(false);
    }
    match policy.non_interactive {
        NonInteractive::Pause => Ok(true),
        mode => {
            let message =
                format!("{} needs approval, and `policy.nonInteractive` is `{mode}`", intent.call.operation());
            Err(Failure::new(FailureKind::Policy, message))
        }
    }
}
