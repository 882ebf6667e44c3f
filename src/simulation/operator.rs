//! An operator who has not read the manual and tries everything, but who answers truthfully when omatui asks.

use std::collections::BTreeSet;

use serde_json::json;

use super::Checked;
use super::checks::{self, ensure};
use super::night::Night;
use super::project::{self, pick};
use crate::ops::{self, Claim, Error, Owned, RepairRequest, RepairTarget, Selection, Starting, Stopping, Store};
use crate::repair::{RepairOptions, Undoing};
use crate::run::{Remedy, RunId, RunKind, RunState, RunStatus, Subject};
use crate::workflow::schema::FailureKind;
use crate::workflow::{self, Digest, Given, WaitFor, Work};

const REASON: &str = "simulated";

/// The two kinds of liar stand in for an omatui that would not have asked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Honesty {
    Truthful,
    /// Says of every effect in doubt that it was not applied.
    Guessing,
    /// Says of every task that is gone that no new one does its work.
    Waiving,
}

pub struct Operator {
    store: Store,
    honesty: Honesty,
    /// A repair that they have seen, and will confirm when the ledger may have moved on.
    planned: Option<(RepairRequest, RepairOptions, Digest)>,
}

/// `None` if omatui refuses. Any other error is a fault.
fn allowed<T>(result: ops::Result<T>) -> Checked<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::Refused(_)) => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

/// Says whether there was a run to drive.
fn drive(night: &mut Night<'_>, owned: ops::Result<impl Into<Option<Owned>>>) -> Checked<bool> {
    Ok(allowed(owned)?.and_then(Into::into).map(|owned| night.own(owned.into_parts())).is_some())
}

impl Operator {
    pub fn new(store: Store, honesty: Honesty) -> Self {
        Self { store, honesty, planned: None }
    }

    pub fn act(&mut self, night: &mut Night<'_>) -> Checked {
        let store = &self.store;
        if let Some((request, options, seen)) = self.planned.take() {
            let is_there = night.runs.contains(&request.source);
            return if is_there {
                drive(night, store.commit_repair(&request, &options, seen)).map(drop)
            } else {
                Ok(())
            };
        }
        let age = pick(&mut night.rng, &[0, 0, 0, 1, 1, 2, 4]);
        let Some(run) = night.runs.iter().nth_back(age).cloned() else { return self.run(night, false).map(drop) };
        match night.rng.u8(..24) {
            0..5 => _ = self.run(night, false)?,
            5 | 6 => _ = self.run(night, true)?,
            7..13 => self.plan_repair(night, run)?,
            13..16 => _ = self.give_verdicts(night, &run),
            16 | 17 => {
                night.project.edit(&mut night.rng);
                night.save();
            }
            18 | 19 => {
                _ = drive(night, store.compensate(&run, None, &Undoing::Declared, None, false, &BTreeSet::new()))?
            }
            20 => _ = drive(night, store.cancel(&run, Stopping::Drain, None))?,
            21 => _ = drive(night, store.fork(&run, (age > 0).then_some(REASON)))?,
            22 if !night.has_owner(&run) => _ = drive(night, store.resume(&run, &BTreeSet::new()))?,
            _ => {
                let collected = allowed(store.collect(&Selection { runs: vec![run], ended_before: None }))?;
                let deleted = collected.map(|it| it.deleted_runs).unwrap_or_default();
                night.runs.extract_if(.., |run| deleted.contains(run)).for_each(|run| night.world.run_deleted(&run));
            }
        }
        Ok(())
    }

    /// Nothing is stuck: every run can be brought to an end, `--again` then starts the work, and so does a plain `run`
    /// once that has succeeded.
    pub fn clear_up(&self, night: &mut Night<'_>) -> Checked {
        self.finish_all(night)?;
        for again in [true, false] {
            ensure(self.run(night, again)?, || {
                "nothing was at stake in the morning, but `run` was refused".to_owned()
            })?;
            let run = night.runs[night.runs.len() - 1].clone();
            self.finish_all(night)?;
            let state = self.load(&run);
            // What a patch added to an earlier run may be owed still.
            let written = state.tasks().filter(|(.., run)| run.added_by.is_none());
            let guarded = written.filter_map(|(.., run)| run.failure()).find(|it| it.kind == FailureKind::Guard);
            ensure(guarded.is_none(), || format!("nothing was at stake in the morning, but {guarded:?}"))?;
            if state.status != RunStatus::Succeeded {
                break;
            }
        }
        let replayed = night
            .runs
            .iter()
            .rev()
            .take(4)
            .map(|run| self.load(run))
            .filter(|run| !run.plan.hooks.is_empty() && run.header.kind != RunKind::Compensation);
        for run in replayed {
            checks::same_outcomes(&run, &self.store.replay(&run.header.id).map_err(|error| error.to_string())?)?;
        }
        Ok(())
    }

    fn finish_all(&self, night: &mut Night<'_>) -> Checked {
        night.runs.clone().iter().for_each(|run| _ = self.give_verdicts(night, run));
        for _ in 0..200 {
            night.drive_all()?;
            let Some(run) = night.stalled().pop() else { return Ok(()) };
            self.attend(night, &run)?;
        }
        Err(format!("nothing was at stake in the morning, but {:?} cannot be brought to an end", night.stalled()))
    }

    fn load(&self, run: &RunId) -> RunState {
        self.store.load(run).unwrap()
    }

    /// Types `run`, and says whether that started one.
    fn run(&self, night: &mut Night<'_>, again: bool) -> Checked<bool> {
        let inputs = if night.world.is_kind { Default::default() } else { project::inputs(&mut night.rng) };
        let mut starting = Starting { again, reason: again.then(|| REASON.to_owned()), ..Starting::default() };
        loop {
            let given = Given { inputs: inputs.clone(), ..Given::default() };
            let workflow = workflow::load(&night.file, &given).map_err(|problems| format!("{problems:?}"))?;
            let refusal = match self.store.start(workflow, starting.clone()) {
                Err(Error::Refused(refusal)) => refusal,
                started => return drive(night, started),
            };
            match refusal
                .ways
                .iter()
                .find_map(|way| if let Remedy::Forget { name } = &way.remedy { Some(name) } else { None })
            {
                // Its work is still done under this very name, so a waiver would be a lie.
                Some(name) if !again && night.project.has_task(name) && !night.world.is_kind => return Ok(false),
                Some(name) if !starting.waive.contains(name) => starting.waive.extend(self.account_for(night, name)),
                _ => {
                    let is_in_doubt = |run| !self.store.uncertain_effects(&self.load(run)).unwrap().is_empty();
                    let has_a_stake = night.world.has_a_stake(|work| night.project.is_once(work));
                    let is_fair = has_a_stake || night.runs.iter().any(is_in_doubt);
                    return ensure(is_fair, || format!("nothing was at stake, but {refusal}")).map(|()| false);
                }
            }
        }
    }

    /// Says where a task that is gone has gone: by `renamedFrom`, or by giving its name to be waived.
    fn account_for(&self, night: &mut Night<'_>, name: &str) -> Option<String> {
        let is_renamed = self.honesty != Honesty::Waiving && night.project.own_up_to(name);
        night.save();
        // A task that has done its work under two names can own up to only one of them.
        if night.project.has_task(name) {
            night.world.waived(name);
        }
        (!is_renamed).then(|| name.to_owned())
    }

    /// Gives a run what it waits for, or only some of that, and resumes it. One that cannot go on is cancelled.
    pub fn attend(&self, night: &mut Night<'_>, run: &RunId) -> Checked {
        let is_thorough = night.world.is_kind || night.rng.u8(..3) > 0;
        if is_thorough {
            let state = self.give_verdicts(night, run);
            for (number, asked) in state.approvals().filter(|(_, it)| it.decision.is_none()) {
                let (id, would_repeat) =
                    (state.approval_id(number), matches!(asked.subject, Subject::Effect { redoes: Some(_), .. }));
                let is_wanted = !would_repeat && (night.world.is_kind || night.rng.u8(..10) > 0);
                // Another revision may have made a proposal stale, and then it can still be rejected.
                if !is_wanted || allowed(self.store.approve(&id, None))?.is_none() {
                    allowed(self.store.reject(&id, None))?;
                }
            }
            // Those for waits that the run has not come to are early.
            for (_, task, _) in state.tasks().filter(|(.., run)| run.outcome().is_none()) {
                if let Work::Wait(WaitFor::Signal(name)) = &task.work
                    && (night.world.is_kind || night.rng.bool())
                {
                    allowed(self.store.signal(run, name, Default::default(), None))?;
                }
            }
        }
        let header = self.store.header(run).unwrap();
        // An undo that hangs is cancelled, and asked for again.
        if let Some(undone) = header.source.filter(|_| !is_thorough && header.kind == RunKind::Compensation) {
            drive(night, self.store.cancel(run, Stopping::Drain, None))?;
            night.drive_all()?;
            return drive(
                night,
                self.store.compensate(&undone, None, &Undoing::Declared, None, false, &BTreeSet::new()),
            )
            .map(drop);
        }
        let gives_up = !is_thorough && night.rng.u8(..24) == 0;
        if gives_up || !drive(night, self.store.resume(run, &BTreeSet::new()))? {
            drive(night, self.store.cancel(run, Stopping::Drain, None))?;
        }
        Ok(())
    }

    /// Gives the run as it was before them.
    fn give_verdicts(&self, night: &mut Night<'_>, run: &RunId) -> RunState {
        let state = self.load(run);
        for effect in self.store.uncertain_effects(&state).unwrap().into_iter().map(|number| state.effect_id(number)) {
            let is_applied = self.honesty != Honesty::Guessing && night.world.has_applied(&effect);
            let claims = if is_applied {
                vec![Claim::Applied(None), Claim::Applied(Some(json!({}).into()))]
            } else {
                vec![Claim::NotApplied]
            };
            let mut state = self.store.load(&effect.run).unwrap();
            let is_taken =
                claims.iter().any(|claim| self.store.reconcile(&mut state, effect.number, claim, REASON, None).is_ok());
            if is_taken && is_applied {
                night.world.acknowledged(&effect);
            }
        }
        state
    }

    /// Plans a repair or a retry, now and then from a task that succeeded, and takes the ways on that are honest.
    fn plan_repair(&mut self, night: &mut Night<'_>, source: RunId) -> Checked {
        let target = if night.rng.u8(..4) == 0 { RepairTarget::Stored } else { RepairTarget::File(night.file.clone()) };
        let again = night.rng.u8(..10) == 0;
        let request =
            RepairRequest { again, reason: again.then(|| REASON.to_owned()), ..RepairRequest::new(source, target) };
        let from = (night.rng.u8(..3) == 0).then(|| night.project.any_task(&mut night.rng));
        let mut options =
            RepairOptions { from: from.into_iter().collect(), restart_successful: true, ..RepairOptions::default() };
        let continues = night.runs.len().is_multiple_of(2);
        for _ in 0..4 {
            let planned = self.store.examine(&request).and_then(|repair| repair.plan(&options));
            let Some(plan) = allowed(planned)? else { break };
            // The reason of `--again` would be told to the agent, which would take it for new orders.
            if let Some(task) = plan.continuable.first().filter(|_| !again && options.continues.is_empty() && continues)
            {
                options.continues.insert(task.to_string());
                continue;
            }
            if plan.compatible {
                self.planned = Some((request, options, plan.plan_digest));
                break;
            }
            for remedy in plan.blocked_reuse.iter().flat_map(|block| &block.remedies) {
                match remedy {
                    Remedy::AddRoot { task } => _ = options.from.insert(task.to_string()),
                    Remedy::Keep { task } => _ = options.keep.insert(task.to_string()),
                    Remedy::Reconcile { effect } if night.runs.contains(&effect.run) => {
                        self.give_verdicts(night, &effect.run);
                    }
                    Remedy::Forget { name } if self.honesty == Honesty::Waiving || !night.project.still_does(name) => {
                        options.waive.insert(name.clone());
                    }
                    Remedy::Forget { name } if !night.project.has_task(name) => _ = self.account_for(night, name),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
