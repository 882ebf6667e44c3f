//! What must hold of each run. The world itself checks that no mutation happens twice.

use super::Checked;
use super::world::SimulatedWorld;
use crate::engine::now;
use crate::ledger::Ledger;
use crate::run::{
    Disposition, Event, Order, Outcome, Ruling, RunKind, RunState, RunStatus, SkipCause, Stage, Subject, Wait,
};
use crate::workflow::Work;
use crate::workflow::schema::{Safety, Trigger};

pub fn ensure(holds: bool, broken: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(broken()) }
}

pub fn reads_back(event: &Event) -> Checked {
    let read: Event = serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap();
    ensure(read == *event, || format!("{event:?} does not read back"))
}

pub fn may_start(state: &RunState, order: &Order) -> Checked {
    let request = &state.effect(order.effect.number).ok_or("an effect started unrecorded")?.request;
    let task = &state.plan.tasks[request.task];
    let will_do = |outcome: &Outcome| outcome.success().is_some() || task.trigger == Some(Trigger::Always);
    let is_due = task.needs.iter().all(|need| state.task(*need).outcome().is_some_and(will_do));
    ensure(is_due, || format!("{} started before what it needs had ended as it must", order.task))?;
    ensure(!request.part.is_work() || state.task(request.task).stage == Stage::Working, || {
        format!("{} made a call though it is not at work", order.task)
    })
}

pub fn needs_lock(state: &RunState, order: &Order) -> bool {
    let request = state.effect(order.effect.number).map(|effect| &effect.request);
    request.is_some_and(|it| it.part.is_work() && state.plan.tasks[it.task].lock.is_some())
}

/// Nothing delivers alerts here, so the ledger must have one for each time that the run needed a person.
pub fn hooks_are_owed(ledger: &Ledger, before: &RunState, state: &RunState) -> Checked {
    let (run, owed) = (&state.header.id, ledger.alerts_due(now()).unwrap());
    let is_in_doubt = state.waiting.iter().any(|task| state.task(*task).wait() == Some(Wait::Effect));
    let occasions = [
        ("failed", state.status == RunStatus::Failed && state.refusal().is_none()),
        ("refused", state.status == RunStatus::Failed && state.refusal().is_some()),
        ("paused", state.status == RunStatus::Paused && (is_in_doubt || !state.open_approvals.is_empty())),
        ("interrupted", before.status == RunStatus::Running && before.has_had_owner()),
    ];
    let is_told = |occasion| owed.iter().any(|id| id.starts_with(&format!("{run}-{occasion}")));
    let untold = occasions.into_iter().find(|(occasion, has_come)| *has_come && !is_told(*occasion));
    ensure(untold.is_none() || state.plan.hooks.is_empty(), || {
        format!("no hook will hear that run {run} was {untold:?}")
    })
}

pub fn same_outcomes(run: &RunState, replay: &RunState) -> Checked {
    let outcomes = |state: &RunState| Vec::from_iter(state.tasks().map(|(_, task, it)| (task.id.clone(), it.status())));
    ensure(run.status == replay.status && outcomes(run) == outcomes(replay), || {
        format!("run {} replays differently", run.header.id)
    })
}

/// `before` is the same run as its owner found it.
pub fn nothing_is_lost(before: &RunState, state: &RunState) -> Checked {
    for (task, definition, run) in before.tasks() {
        let is_kept = run.outcome().is_none() || run.outcome() == state.task(task).outcome();
        ensure(is_kept, || format!("the outcome of {} changed", definition.id))?;
    }
    for (number, waiting) in before.approvals().filter(|(_, it)| matches!(it.subject, Subject::Patch { .. })) {
        let is_withdrawn = |ruling| ruling == Some(Ruling::Withdrawn) && state.stop.is_none();
        let is_kept =
            state.approval(number).is_some_and(|it| it.subject == waiting.subject && !is_withdrawn(it.ruling()));
        ensure(is_kept, || "a waiting proposal vanished".to_owned())?;
    }
    Ok(())
}

pub fn finished_run(world: &SimulatedWorld, state: &RunState) -> Checked {
    for (task, definition, run) in state.tasks().filter(|(_, it, _)| it.patterns.is_none()) {
        let id = &definition.id;
        ensure(run.outcome().is_some(), || format!("{id} never settled"))?;
        let mutates =
            matches!(&definition.work, Work::Command(it) if matches!(it.safety, Safety::Once | Safety::Undeclared));
        let is_its_own = definition.once_per.is_none()
            && state.header.kind != RunKind::Compensation
            && run.provenance.as_ref().is_none_or(|it| it.disposition != Disposition::Supplied);
        if mutates && is_its_own && state.status == RunStatus::Succeeded && run.success().is_some() {
            let work = id.as_str().split('-').find(|word| word.starts_with('w') || word.starts_with("added"));
            ensure(work.is_none_or(|work| world.has_done(&state.header.id, work)), || {
                format!("{id} of run {} succeeded without happening", state.header.id)
            })?;
        }
        ensure(run.superseded_by.is_none() || run.attempt == 0, || format!("{id} started, and was superseded"))?;
        // A repair ends the run whose place it takes, and does the cleaning up itself.
        let is_replaced = state.error.as_ref().is_some_and(|why| why.contains("took its place"));
        let is_owed = definition.trigger == Some(Trigger::Always)
            && definition.work != Work::Gather
            && definition.needs.iter().any(|need| state.task(*need).attempt > 0 && !state.clean_ups.contains(need))
            && !(state.killing || is_replaced);
        let is_drained = run.outcome().and_then(Outcome::skip_cause) == Some(SkipCause::Drained);
        ensure(!(is_owed && is_drained), || format!("the clean-up {id} was left out"))?;
        let is_listed = run.outcome().and_then(Outcome::skip_cause) != Some(SkipCause::Unlisted);
        let is_active = is_listed && run.superseded_by.is_none() && run.recovered_by.is_none();
        ensure(state.status != RunStatus::Succeeded || !is_active || run.success().is_some(), || {
            format!("the run succeeded without {id}")
        })?;
        let revisions = state.revisions.iter().filter(|(_, revision)| revision.trigger == Some(task)).count();
        ensure(revisions <= 1, || format!("the revision for {id} was applied twice"))?;
        let asked =
            state.approvals().filter(|(_, it)| matches!(it.subject, Subject::Patch { trigger, .. } if trigger == task));
        ensure(asked.count() <= 1, || format!("the patch for {id} was put to the operator twice"))?;
    }
    Ok(())
}
