//! An operator who never lies, but tries everything that omatui allows.

use super::{
    checks,
    sim::{Guard, Sim, signed},
};
use crate::{
    repair::{self, Observations, RepairOptions, Situation},
    run::{Decision, Exited, FileRecord, Files, Finding, RunKind, RunStatus, Survey, guard::Elsewhere, record},
};

const REPAIRS: usize = 2;

/// Takes the lineage from a crash to its end, through more crashes.
pub fn see_through(sim: &mut Sim) -> Result<(), String> {
    for _ in 0..=REPAIRS {
        let before = sim.state().clone();
        while !sim.state().status.is_finished() {
            match (sim.is_running(), sim.rng.u8(..20)) {
                (false, _) => attend(sim)?,
                (true, 0) => sim.crash()?,
                (true, _) => sim.commit().and_then(|actions| sim.act(actions))?,
            }
        }
        checks::finished_run(sim, &before)?;
        reconcile_all(sim)?;
        if !repair(sim)? {
            break;
        }
    }
    Ok(())
}

/// Gives a paused or interrupted run what it waits for, or now and then cancels it, and resumes it.
pub fn attend(sim: &mut Sim) -> Result<(), String> {
    match sim.rng.u8(..12) {
        0 => decide(sim, &Decision::Cancel)?,
        // Resuming with nothing settled must be harmless too.
        1 | 2 => {}
        _ => {
            reconcile_all(sim)?;
            while let Some(approval) = sim.state().open_approvals.first().copied() {
                // Another revision may have made a proposal stale, and then it can still be rejected.
                if sim.rng.u8(..8) == 0 || decide(sim, &Decision::Approve(approval)).is_err() {
                    decide(sim, &Decision::Reject(approval))?;
                }
            }
        }
    }
    sim.resume();
    Ok(())
}

fn decide(sim: &mut Sim, decision: &Decision) -> Result<(), String> {
    let events =
        record(sim.state(), &sim.history(), decision, &signed()).map_err(|refusal| format!("refused: {refusal}"))?;
    sim.append(events);
    Ok(())
}

fn reconcile_all(sim: &mut Sim) -> Result<(), String> {
    let state = sim.state();
    let open = state
        .uncertain
        .union(&state.in_flight)
        .copied()
        .filter(|it| state.effect(*it).is_some_and(|it| it.is_mutation()));
    for effect in open.collect::<Vec<_>>() {
        let applied = sim.guard != Guard::Guessing && sim.world.applied.contains(&sim.state().effect_id(effect));
        let finding =
            if applied { Finding::Applied { result: None, captured: Exited::default() } } else { Finding::NotApplied };
        decide(sim, &Decision::Reconcile { effect, finding, evidence: None })?;
    }
    Ok(())
}

/// Starts a repair if the planner allows one: of any run of the lineage, and often from a root that succeeded.
fn repair(sim: &mut Sim) -> Result<bool, String> {
    let reckless = sim.rng.u8(..3) == 0;
    if sim.state().status == RunStatus::Succeeded && !reckless {
        return Ok(false);
    }
    sim.earlier.push(sim.state().clone());
    let source = &sim.earlier[sim.rng.usize(..sim.earlier.len())];
    let root = sim.rng.choice(sim.plan.tasks.ids().collect::<Vec<_>>()).filter(|_| reckless);
    let options = RepairOptions {
        from: root.map(str::to_owned).into_iter().collect(),
        restart_successful: reckless,
        ..RepairOptions::default()
    };
    let header = source.header.child(RunKind::Retry, sim.rng.u128(..), sim.now, signed());
    let situation = Situation {
        source,
        history: &sim.history(),
        elsewhere: &Elsewhere::default(),
        target: sim.plan.clone(),
        header: &header,
        observations: &NoFiles,
    };
    let plan = repair::plan(&situation, &options).map_err(|refusal| format!("refused: {refusal}"))?;
    if plan.compatible {
        sim.launch(plan.preview.header, plan.opening);
    }
    Ok(plan.compatible)
}

struct NoFiles;

impl Observations for NoFiles {
    fn survey(&self, _: &Survey) -> Result<Files, String> {
        Ok(Files::new())
    }

    fn file(&self, _: &str) -> Result<Option<FileRecord>, String> {
        Ok(None)
    }

    fn blob_fault(&self, _: &FileRecord) -> Option<String> {
        None
    }
}
