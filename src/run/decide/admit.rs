//! Gives free slots to ready tasks, through the gates that the workflow sets.

use super::binding::{Binding, bind, holds};
use super::step::Deciding;
use crate::run::facts::{Approval, Blocker, Event, Ruling, Subject};
use crate::run::rules::assign::choose_agent;
use crate::run::rules::job::resolve;
use crate::run::state::{RunState, Stage};
use crate::workflow::schema::{Asking, Gate};
use crate::workflow::{Digest, Task, TaskIx, Work};

pub fn admit(step: &mut Deciding<'_>) {
    let slots = step.slots.saturating_sub(recovering(step.state));
    while (step.state.counts.running as usize) < slots {
        let Some(task) = step.queues.next_ready() else { break };
        let run = step.state.task(task);
        match run.stage {
            _ if step.state.stops(task) => {}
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

fn start(step: &mut Deciding<'_>, task: TaskIx) {
    if let Some(agent) = choose_agent(step.state, task) {
        step.emit(Event::TaskAssigned { task, agent });
    }
    let (state, run, definition) = (&*step.state, step.state.task(task), &step.state.plan.tasks[task]);
    let (attempt, is_first) = (run.attempt + 1, run.attempt == 0);
    // A later attempt is the same work, which its committed calls belong to.
    let memory = if is_first { &state.memory } else { &run.memory };
    let needs_approval = definition.approval == Some(Asking::Always)
        || (state.plan.gate == Some(Gate::Dispatch) && is_gated(definition))
        || state.header.asked_again.contains(&definition.id);
    // A task that does not render starts all the same, and fails as it would for any other error.
    let Some((job, read)) = (is_first || needs_approval).then(|| resolve(state, task, memory).ok()).flatten() else {
        return step.emit(Event::TaskStarted { task, attempt, memory: memory.clone() });
    };
    if needs_approval {
        let shown = job.shown(state, task);
        let digest = Digest::of(&shown);
        let is_same =
            |asked: &&Approval| asked.ruling() == Some(Ruling::Approved) && (asked.digest == digest || !is_first);
        let approved = state.approval_of(task).filter(is_same);
        let binding = if is_first { Binding::AllNamed } else { Binding::Scripts };
        let bound = job.call(&state.plan, definition).and_then(|call| bind(step, &call, approved, binding));
        if (is_first && approved.is_none()) || !holds(bound.as_ref()) {
            let approval = step.ask(Subject::Task { task, shown, bound }, digest);
            return step.block(task, Blocker::Approval(approval));
        }
    }
    // An agent's tools, a recovery action and `reads` are rendered later, and may read more of memory than this did.
    let sees_more = matches!(definition.work, Work::Agent(_))
        || definition.reads.iter().flatten().any(|read| read.pattern().contains("memory"))
        || !state.plan.recovery.actions.is_empty();
    step.emit(Event::TaskStarted { task, attempt, memory: if sees_more || !is_first { memory.clone() } else { read } });
}
