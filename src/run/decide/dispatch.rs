//! The one door to the outside world: every call passes the policy, the budget, the guard and any approval here.

use super::step::{Action, Step};
use crate::{
    run::{
        facts::{
            Blocker, Call, EffectNo, Event, Failure, Ladder, Lane, Order, Phase, Request, Risk, Ruling, StopCause,
            Subject, rerun_risk,
        },
        program::{Halt, Intent, Next},
        rules::{
            budget,
            guard::{History, tolerated},
            policy,
        },
        state::RunState,
    },
    workflow::{
        Digest, TaskIx, Work,
        schema::{Asking, FailureKind, NonInteractive, Safety},
    },
};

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
pub fn drive<T>(step: &mut Step<'_>, task: TaskIx, program: impl FnOnce(&RunState) -> Result<T, Halt>) -> Progress<T> {
    match program(step.state) {
        Ok(result) => Progress::Done(result),
        Err(Halt::Failed(failure)) => Progress::Failed(*failure),
        Err(Halt::Uncertain(effect)) => Progress::Uncertain(effect),
        Err(Halt::Again) => Progress::Again,
        Err(Halt::InFlight) => Progress::Pending,
        Err(Halt::Start(next)) => dispatch(step, task, *next).map_or_else(Progress::Failed, |()| Progress::Pending),
    }
}

fn dispatch(step: &mut Step<'_>, task: TaskIx, next: Next) -> Result<(), Failure> {
    let Intent { call, tool, .. } = &next.intent;
    if step.state.killing && !matches!(call, Call::Chore(_)) {
        return Err(Failure::new(FailureKind::Cancelled, "the run was killed"));
    }
    policy::permit(&step.state.plan.policy, call, tool.as_deref())?;
    if let Some(overrun) = budget::forbids(step.state, step.now, call, tool.as_deref()) {
        step.stop(StopCause::Budget(overrun.clone()));
        return Err(Failure::new(FailureKind::Budget, overrun));
    }
    let digest = call.digest();
    guard(step, task, &next, digest)?;

    let effect = match approved(step, task, digest) {
        Some(effect) => effect,
        None => {
            let must_ask = must_ask(step.state, task, &next)?;
            let effect = step.state.next_effect();
            step.emit(Event::EffectRequested { effect, request: Box::new(request(step, task, &next, digest)) });
            if must_ask {
                let approval = step.ask(Subject::Effect { task, effect, before: next.intent.before }, digest);
                step.block(task, Blocker::Approval(approval));
                return Ok(());
            }
            effect
        }
    };
    step.emit(Event::EffectStarted { effect });
    step.decided
        .actions
        .extend(order(step.state, effect).map(|order| Action::Perform(Order { call: next.intent.call, ..order })));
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

fn request(step: &Step<'_>, task: TaskIx, next: &Next, digest: Digest) -> Request {
    let (state, intent) = (&*step.state, &next.intent);
    let definition = &state.plan.tasks[task];
    // An agent may make one call twice on purpose, so its calls are told apart by their place too.
    let place = (!matches!(next.lane, Lane::Attempt(_))).then_some((next.lane, next.step));
    let key = Digest::of(&(
        &state.header.lineage,
        definition.identity(),
        digest,
        place,
        step.history.compensations(definition),
        state.header.undoes.get(&definition.id),
    ));
    let round = state.task(task).ladder.as_deref().and_then(Ladder::open_round);
    Request {
        task,
        attempt: state.task(task).attempt,
        lane: next.lane,
        step: next.step,
        call: intent.call.recorded(),
        safety: intent.safety,
        not_applied_exit_codes: intent.not_applied_exit_codes.clone(),
        probe: intent.probe.clone(),
        tool: intent.tool.clone(),
        action: round.filter(|_| matches!(next.lane, Lane::Remedy(_))).map(|round| round.action.clone()),
        idempotency_key: key.hex()[..32].to_owned(),
    }
}

/// The requested effect that an operator approved for exactly this call. One for any other call is cancelled.
fn approved(step: &mut Step<'_>, task: TaskIx, digest: Digest) -> Option<EffectNo> {
    let (effect, _) = step.state.journal(task).next_back().filter(|(_, last)| last.phase == Phase::Requested)?;
    let approval = step.state.task(task).approval.and_then(|number| step.state.approval(number));
    if approval.is_some_and(|approval| approval.digest == digest && approval.ruling() == Some(Ruling::Approved)) {
        return Some(effect);
    }
    step.emit(Event::EffectCancelled { effect });
    None
}

fn must_ask(state: &RunState, task: TaskIx, Next { intent, lane, .. }: &Next) -> Result<bool, Failure> {
    let policy = &state.plan.policy;
    if !policy::wants_approval(policy, &intent.call, intent.safety, intent.risk) {
        return Ok(intent.asking == Asking::Always);
    }
    // Whoever approved the task itself was shown this very call.
    let gated = state.task(task).approval.and_then(|number| state.approval(number));
    let shown =
        gated.is_some_and(|it| matches!(it.subject, Subject::Task { .. }) && it.ruling() == Some(Ruling::Approved));
    if shown && matches!(lane, Lane::Attempt(_)) && !matches!(state.plan.tasks[task].work, Work::Agent(_)) {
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

/// The last line of the effect guard. Plans and patches are checked beforehand, but only now is the call known.
fn guard(step: &Step<'_>, task: TaskIx, next: &Next, digest: Digest) -> Result<(), Failure> {
    let (state, history) = (&*step.state, step.history);
    if next.intent.safety == Safety::None || !next.lane.is_work() {
        return Ok(());
    }
    let refuse = |effect: String| {
        let message =
            format!("it would repeat effect {effect}, so it was not started; repair the run to see the ways on");
        Err(Failure::new(FailureKind::Guard, message))
    };
    // A verdict may have been corrected to `applied` after this attempt was scheduled.
    let same_place = |lane, step| matches!(lane, Lane::Attempt(_)) || (lane, step) == (next.lane, next.step);
    let mut own = state.effects_of(task).filter(|(_, past)| same_place(past.request.lane, past.request.step));
    if let Some((number, _)) =
        own.find(|(_, past)| rerun_risk(past.request.safety, past.standing()) > Some(Risk::Partial))
    {
        return refuse(state.effect_id(number).to_string());
    }
    let (definition, id) = (&state.plan.tasks[task], &state.plan.tasks[task].id);
    let excused = Some(tolerated(&state.header, id));
    let mut this_run = History::default();
    let mut suspects: Vec<_> = step.orphans.like(digest).iter().collect();
    // A command is the whole of its task's work, however it has been edited. An agent's calls are each their own.
    let is_whole = matches!(definition.work, Work::Command(_));
    suspects
        .extend(history.of_task(definition).filter(|past| (is_whole || past.call == digest) && past.undoes.is_empty()));
    if state.task(task).added_by.is_some() {
        this_run.add_run(state);
        suspects.extend(history.like(digest).chain(this_run.like(digest).filter(|past| past.task != *id)));
    }
    match suspects.into_iter().find(|past| past.risk(next.intent.safety) > excused) {
        Some(past) => refuse(format!("{} of `{}`", past.effect, past.task)),
        None => Ok(()),
    }
}
