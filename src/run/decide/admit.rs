//! Gives free slots to ready tasks, through the gates that the workflow sets.

use super::binding::{all_named, bind, named, scripts_behind};
use super::pace;
use super::step::Deciding;
use crate::run::facts::{Blocker, Bound, Event, Ruling, Shown, Subject};
use crate::run::rules::assign::choose_agent;
use crate::run::rules::job::resolve;
use crate::run::state::{RunState, Stage};
use crate::workflow::schema::{Asking, Gate};
use crate::workflow::{Digest, Task, TaskIx, Work};

pub fn admit(step: &mut Deciding<'_>) {
    let slots = step.slots.saturating_sub(recovering(step.state));
    while (step.state.counts.running as usize) < slots {
        pace::release(step);
        let Some(task) = step.queues.next_ready() else { break };
        if step.state.stops(task) || step.state.task(task).outcome().is_some() || !pace::admits(step, task) {
            continue;
        }
        let run = step.state.task(task);
        match run.stage {
            Stage::Working if run.blocked.is_some() => step.emit(Event::TaskContinued { task }),
            // Its slot counts only once its call is under way, so that comes before the next task is admitted.
            Stage::Diagnosing | Stage::Remedying | Stage::Validating(_) if run.blocked.is_some() => {
                return step.emit(Event::TaskContinued { task });
            }
            Stage::Pending if waits_for_round(step, task) => drop(step.queues.next_round.insert(task)),
            Stage::Pending | Stage::Backoff(_) => start(step, task),
            _ => {}
        }
    }
    next_round(step);
}

/// The slots that recovery actions, validators and replanners take. Their tasks count as waiting.
fn recovering(state: &RunState) -> usize {
    if state.plan.recovery.actions.is_empty() && !state.plan.recovery.is_repairable() {
        return 0;
    }
    state.in_flight.iter().filter_map(|number| state.effect(*number)).filter(|it| !it.request.part.is_work()).count()
}

/// What only gathers or hands on results is no step of its own for an operator to approve.
fn is_gated(task: &Task) -> bool {
    !matches!(task.work, Work::Gather | Work::Loop(_) | Work::Bind(_))
}

fn waits_for_round(step: &Deciding<'_>, task: TaskIx) -> bool {
    let in_round = step.state.round.as_ref().is_some_and(|round| round.contains(&task));
    step.state.plan.gate == Some(Gate::Round)
        && step.state.stop.is_none()
        && !in_round
        && is_gated(&step.state.plan.tasks[task])
}

/// Once a round has ended, opens the next: the first one unasked, and each later one when it is approved.
fn next_round(step: &mut Deciding<'_>) {
    let state = &*step.state;
    let under_way = state.round.as_ref().is_some_and(|round| !round.is_empty());
    if under_way || step.queues.next_round.is_empty() || step.queues.has_agenda() || state.stop.is_some() {
        return;
    }
    let tasks: Vec<TaskIx> = step.queues.next_round.iter().copied().collect();
    let digest = Digest::of(&tasks.iter().map(|task| &state.plan.tasks[*task].id).collect::<Vec<_>>());
    let asked = state.approvals().find(|(_, asked)| asked.digest == digest).map(|(_, asked)| asked.ruling());
    match asked {
        None if state.round.is_some() => drop(step.ask(Subject::Round { tasks }, digest)),
        None | Some(Some(Ruling::Approved)) => step.emit(Event::RoundOpened { tasks }),
        Some(_) => {}
    }
}

pub fn start(step: &mut Deciding<'_>, task: TaskIx) {
    if let Some(agent) = choose_agent(step.state, task) {
        step.emit(Event::TaskAssigned { task, agent });
    }
    let (state, definition) = (&*step.state, &step.state.plan.tasks[task]);
    if state.task(task).attempt > 0 {
        return start_again(step, task);
    }
    // A task that does not render starts all the same, and fails as it would for any other error.
    let Ok((job, read)) = resolve(state, task, &state.memory) else {
        return step.emit(Event::TaskStarted { task, attempt: 1, memory: state.memory.clone() });
    };
    if needs_approval(state, task) {
        let shown = job.shown(state, task);
        let digest = Digest::of(&shown);
        let approved = state.approval_of(task).filter(|it| it.digest == digest && it.is_approved());
        let names =
            &all_named(step, job.call(&state.plan, definition).as_ref(), approved) | &scripts_behind(state, task);
        let bound = bind(step, &names, approved);
        if approved.is_none() || !bound.changed.is_empty() {
            return ask(step, task, shown, bound);
        }
    }
    // An agent's tools, a recovery action and `reads` are rendered later, and may read more of memory than this did.
    let sees_more = matches!(definition.work, Work::Agent(_))
        || definition.reads.iter().flatten().any(|read| read.pattern().contains("memory"))
        || !state.plan.recovery.actions.is_empty();
    step.emit(Event::TaskStarted { task, attempt: 1, memory: if sees_more { state.memory.clone() } else { read } });
}

/// A later attempt is the same work, which was approved and which its committed calls belong to. An earlier one may
/// have changed the files that it names, so only its scripts must still be the same.
fn start_again(step: &mut Deciding<'_>, task: TaskIx) {
    let (state, run) = (&*step.state, step.state.task(task));
    if let Some(Ok((job, _))) = needs_approval(state, task).then(|| resolve(state, task, &run.memory)) {
        let scripts = named(state, job.call(&state.plan, &state.plan.tasks[task]).as_ref()).scripts;
        let bound = bind(step, &scripts, state.approval_of(task).filter(|it| it.is_approved()));
        if !bound.changed.is_empty() {
            return ask(step, task, job.shown(state, task), bound);
        }
    }
    step.emit(Event::TaskStarted { task, attempt: run.attempt + 1, memory: run.memory.clone() });
}

fn needs_approval(state: &RunState, task: TaskIx) -> bool {
    let (tasks, definition) = (&state.plan.tasks, &state.plan.tasks[task]);
    let is_its_pattern =
        |it: TaskIx| tasks[it].patterns.is_some() && tasks.written(&tasks[it]).id == tasks.written(definition).id;
    definition.approval == Some(Asking::Always)
        || (state.plan.gate == Some(Gate::Dispatch) && is_gated(definition))
        || state.header.asked_again.contains(&definition.id)
        || state.header.asked_again.iter().filter_map(|id| tasks.find(id.as_str())).any(is_its_pattern)
}

fn ask(step: &mut Deciding<'_>, task: TaskIx, shown: Shown, bound: Bound) {
    let digest = Digest::of(&shown);
    let approval = step.ask(Subject::Task { task, shown, bound: Some(bound) }, digest);
    step.block(task, Blocker::Approval(approval));
}
