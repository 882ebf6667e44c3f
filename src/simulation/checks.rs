//! What must hold of a run once it has ended. The world itself checks that no mutation happens twice.

use super::{sim::Sim, world::Deed};
use crate::{
    run::{Event, Ruling, RunState, RunStatus, Subject},
    workflow::{
        Plan, Work,
        schema::{FailureKind, Safety},
    },
};

fn ensure(holds: bool, broken: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(broken()) }
}

/// `before` is the same run as a crash left it.
pub fn finished_run(sim: &Sim, before: &RunState) -> Result<(), String> {
    let state = sim.state();
    for (task, definition, run) in state.tasks() {
        let id = &definition.id;
        ensure(run.outcome().is_some(), || format!("{id} never settled"))?;
        let acknowledged = (task.position() < before.plan.tasks.len()).then(|| before.task(task).outcome()).flatten();
        ensure(acknowledged.is_none() || acknowledged == run.outcome(), || format!("the outcome of {id} changed"))?;
        let mutates =
            matches!(&definition.work, Work::Command(it) if matches!(it.safety, Safety::Once | Safety::Undeclared));
        ensure(!mutates || run.success().is_none() || sim.world.mutated.contains(&Deed::Work(id.clone())), || {
            format!("{id} succeeded without happening")
        })?;
        // The planner has passed it, so if the engine's own guard stops it, a result was lost on the way.
        let is_guarded = run.failure().is_some_and(|failure| failure.kind == FailureKind::Guard);
        ensure(!mutates || !is_guarded, || format!("{id} was about to be repeated"))?;
        ensure(run.superseded_by.is_none() || run.attempt == 0, || format!("{id} started, and was superseded"))?;
        let active = run.superseded_by.is_none() && run.recovered_by.is_none();
        ensure(state.status != RunStatus::Succeeded || !active || run.success().is_some(), || {
            format!("the run succeeded without {id}")
        })?;
        let revisions = state.revisions.iter().filter(|(_, revision)| revision.trigger == Some(task)).count();
        ensure(revisions <= 1, || format!("the revision for {id} was applied twice"))?;
        let asked =
            state.approvals().filter(|(_, it)| matches!(it.subject, Subject::Patch { trigger, .. } if trigger == task));
        ensure(asked.count() <= 1, || format!("the patch for {id} was put to the operator twice"))?;
    }
    for (number, waiting) in before.approvals().filter(|(_, it)| matches!(it.subject, Subject::Patch { .. })) {
        let answered = |ruling| ruling != Ruling::Withdrawn || state.stop.is_some();
        let kept =
            state.approval(number).is_some_and(|it| it.subject == waiting.subject && it.ruling().is_some_and(answered));
        ensure(kept, || "a waiting proposal vanished".to_owned())?;
    }
    Ok(())
}

/// Everything that the run stored reads back as it was written.
pub fn stored_form(sim: &Sim) -> Result<(), String> {
    let plan: Plan = serde_json::from_str(&serde_json::to_string(&sim.plan).unwrap()).unwrap();
    ensure(plan == *sim.plan, || "the plan does not read back".to_owned())?;
    sim.events.iter().try_for_each(|recorded| {
        let event: Event = serde_json::from_str(&serde_json::to_string(&recorded.event).unwrap()).unwrap();
        ensure(event == recorded.event, || format!("{event:?} does not read back"))
    })
}
