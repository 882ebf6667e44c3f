//! Settling effects whose outcome is unknown: who is still alive, what a probe says, and the verdict.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::error::Result;
use super::launch::has_owner;
use super::masking::Masking;
use super::store::Store;
use super::variables::refuse_if_changed;
use crate::effects::Survivor;
use crate::engine::{Probe, ProbeAnswer, captured, left_of, log_paths, now, survivor};
use crate::ledger::{LedgerError, RunLock};
use crate::run::{
    Decision, Effect, EffectId, EffectNo, EffectOutcome, Finding, NextStep, Phase, Refusal, RunState, Vouched, record,
};
use crate::workflow::schema::Env;

/// What an operator says happened.
#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    /// With no result, the command's output stands: what its probe printed, or else what it printed itself.
    Applied(Option<Vouched>),
    NotApplied,
    Compensated(EffectId),
}

/// What stands in the way of a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// Nothing is left of its command.
    Dead,
    /// Its owner is still seeing it through.
    Owned,
    /// Its command has outlived the owner.
    Surviving { group: Option<i32> },
    /// It runs on a worker, and `resume` will learn how it ended.
    Remote,
}

impl Liveness {
    /// Why no verdict can be given yet.
    pub fn obstacle(self) -> Option<&'static str> {
        match self {
            Self::Dead => None,
            Self::Owned => Some("its run is still seeing it through"),
            Self::Surviving { .. } => Some("its command is still running: wait for it, or kill it"),
            Self::Remote => Some("it runs on a worker: resume the run to learn how it ended"),
        }
    }
}

pub fn still_running(effect: &EffectId) -> Refusal {
    let hint = NextStep::KillEffect { effect: effect.clone() }.within("wait for it to end, or end it with {}");
    let message = format!("the command of effect {effect} is still running, with nobody to see how it ends");
    Refusal::safety("effect_alive", message, hint)
}

pub fn on_a_worker(effect: &EffectId) -> Refusal {
    let message = format!("effect {effect} runs on a worker, which may know how it ended");
    Refusal::safety("effect_remote", message, NextStep::Resume { run: Some(effect.run.clone()) })
}

fn effect_in(state: &RunState, number: EffectNo) -> Result<&Effect> {
    let unknown =
        || Refusal::unknown("effect", state.effect_id(number), NextStep::ListEffects { run: state.header.id.clone() });
    Ok(state.effect(number).filter(|effect| !effect.is_chore()).ok_or_else(unknown)?)
}

impl Store {
    /// The effects that await a verdict, oldest first.
    pub fn uncertain_effects(&self, state: &RunState) -> Result<Vec<EffectNo>> {
        Ok(state.in_doubt(self.status(&state.header.id, state.status)?).map(|(number, _)| number).collect())
    }

    /// Whether the ledger has this effect, and nobody knows whether it happened.
    pub fn is_in_doubt(&self, effect: &EffectId) -> bool {
        self.ledger().is_ok_and(|ledger| ledger.mutation(effect).is_ok_and(|it| it.is_some_and(|it| it.is_in_doubt())))
    }

    pub fn liveness(&self, state: &RunState, number: EffectNo) -> Result<Liveness> {
        let effect = effect_in(state, number)?;
        Ok(match effect.phase {
            Phase::Started if RunLock::is_held(self.layout(), &state.header.id) => Liveness::Owned,
            Phase::Started if effect.request.call.queue().is_some() => Liveness::Remote,
            _ => self
                .left_running(state, number, effect)
                .map_or(Liveness::Dead, |it| Liveness::Surviving { group: it.group }),
        })
    }

    /// As [`survivor`], or what a command that failed has left printing to its logs.
    fn left_running(&self, state: &RunState, number: EffectNo, effect: &Effect) -> Option<Survivor> {
        let has_failed = effect.outcome() == EffectOutcome::Failed;
        survivor(self.layout(), state, number)
            .or_else(|| has_failed.then(|| left_of(self.layout(), &state.effect_id(number), EffectOutcome::Failed))?)
    }

    /// The commands that have outlived the owner of a run which now has none.
    pub fn survivors(&self, state: &RunState) -> Vec<(EffectId, Survivor)> {
        state
            .effects()
            .filter_map(|(number, _)| Some((state.effect_id(number), survivor(self.layout(), state, number)?)))
            .collect()
    }

    pub(super) fn kill_survivors(&self, state: &RunState) -> Result<usize> {
        let survivors = self.survivors(state);
        let killed = std::thread::scope(|scope| {
            let killings: Vec<_> = survivors.iter().map(|(_, survivor)| scope.spawn(|| survivor.kill())).collect();
            killings.into_iter().filter_map(|killing| killing.join().ok()).collect::<std::io::Result<Vec<()>>>()
        });
        Ok(killed.map_err(LedgerError::at(self.layout().processes(&state.header.id)))?.len())
    }

    /// Ends what is left of an effect's command, and blocks until it is gone. The run stays as it is.
    pub fn kill_effect(&self, id: &EffectId) -> Result<()> {
        let state = self.load(&id.run)?;
        if self.liveness(&state, id.number)? == Liveness::Owned {
            return Err(has_owner(&id.run).into());
        }
        let killed = self
            .left_running(&state, id.number, effect_in(&state, id.number)?)
            .map_or(Ok(()), |survivor| survivor.kill());
        Ok(killed.map_err(LedgerError::at(self.layout().processes(&id.run)))?)
    }

    /// Asks the outside world. The answer is only evidence, which is kept for the verdict that an operator gives.
    pub fn probe(&self, id: &EffectId, unrelated: &BTreeSet<String>) -> Result<Probe> {
        let state = self.load(&id.run)?;
        let effect = effect_in(&state, id.number)?;
        let settled = self.liveness(&state, id.number)? == Liveness::Dead;
        if let Some(program) = &effect.request.probe {
            let changed = Probe::changed_variables(self.ledger()?, &state, id.number, program, unrelated)?;
            refuse_if_changed(&changed, &state, self.command("effects probe").arg(id).each("--unrelated", unrelated))?;
        }
        let Some(mut probe) =
            effect.request.probe.as_ref().and_then(|program| Probe::ask(&state, id.number, program, &Env::new()))
        else {
            let hint = NextStep::Reconcile { effect: id.clone(), probed: None }.within("look for yourself, then {}");
            return Err(Refusal::input("no_probe", format!("effect {id} has no probe"), hint).into());
        };
        probe.is_early = probe.answer == ProbeAnswer::NotApplied
            && (!settled || self.settles_at(&state, id.number, effect)? > Some(now()));
        if probe.is_early {
            probe.detail.push_str(", but if the command has only just ended, its request could still land");
        }
        // While the command lives, the answer may be out of date by the time of a verdict.
        if settled && self.layout().run(&id.run).exists() {
            let path = self.probe_path(id);
            fs::write(&path, serde_json::to_vec(&probe).map_err(LedgerError::from)?).map_err(LedgerError::at(path))?;
        }
        Ok(probe)
    }

    fn probe_path(&self, id: &EffectId) -> PathBuf {
        log_paths(self.layout(), id).stdout.with_extension("probe")
    }

    /// Checks a verdict as [`Self::reconcile`] would, and records nothing.
    pub fn check_claim(&self, state: &RunState, number: EffectNo, claim: &Claim) -> Result<()> {
        let history = if matches!(claim, Claim::Compensated(_)) { self.others(state)? } else { Default::default() };
        let decision = self.verdict(state, number, claim, None)?;
        Ok(record(state, &history, &decision, &self.signed(Some("a check")), now()).map(drop)?)
    }

    /// Appends a verdict. It is refused while the effect's owner or any of its processes is alive.
    pub fn reconcile(
        &self,
        state: &mut RunState,
        number: EffectNo,
        claim: &Claim,
        reason: &str,
        evidence: Option<String>,
    ) -> Result<()> {
        self.catch_up(state)?;
        let (id, effect) = (&state.effect_id(number), effect_in(state, number)?);
        // `compensate` appends this verdict itself, so saying it again is no mistake.
        let undone_by = effect.verdicts.last().and_then(|(_, last)| last.compensation.clone());
        if effect.outcome() == EffectOutcome::Compensated
            && undone_by.is_some_and(|by| *claim == Claim::Compensated(by))
        {
            return Ok(());
        }
        let _lock = match effect.phase {
            Phase::Started => Some(RunLock::take(self.layout(), &id.run)?.ok_or_else(|| has_owner(&id.run))?),
            _ => None,
        };
        if survivor(self.layout(), state, number).is_some() {
            return Err(still_running(id).into());
        }
        if effect.phase == Phase::Started && effect.request.call.queue().is_some() {
            return Err(on_a_worker(id).into());
        }
        let decision = self.verdict(state, number, claim, evidence)?;
        self.decide(state, &decision, Some(reason))
    }

    fn verdict(&self, state: &RunState, effect: EffectNo, claim: &Claim, evidence: Option<String>) -> Result<Decision> {
        let id = state.effect_id(effect);
        let probe = fs::read(self.probe_path(&id)).ok().and_then(|kept| serde_json::from_slice::<Probe>(&kept).ok());
        let (masking, evidence) = (Masking::of(state), evidence.or(probe.as_ref().map(|it| it.detail.clone())));
        let finding = match claim {
            Claim::Applied(result) => Finding::Applied {
                result: result.as_ref().map(|result| masking.result(result)),
                captured: captured(self.layout(), state, effect, probe.as_ref())?,
            },
            Claim::NotApplied => Finding::NotApplied,
            Claim::Compensated(by) => Finding::Compensated { by: by.clone() },
        };
        Ok(Decision::Reconcile { effect, finding, evidence: evidence.map(|text| masking.text(&text)) })
    }
}
