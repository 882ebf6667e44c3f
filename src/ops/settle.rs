//! Settles many effects in doubt at once: asks their probes side by side, and records the clear answers.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use super::error::{Error, Result};
use super::launch::has_owner;
use super::masking::Masking;
use super::store::Store;
use crate::engine::{Probe, ProbeAnswer, captured, log_paths, now};
use crate::ledger::{LedgerError, RunLock, create_private_folder};
use crate::run::{Decision, Effect, EffectNo, Ending, Finding, History, Phase, RunId, RunState, Time, record};
use crate::workflow::TaskIx;
use crate::workflow::schema::Env;

/// How many probes run at a time, unless a fan-out allows fewer of its items.
const SIDE_BY_SIDE: usize = 8;

/// The effects of one run that await a verdict, oldest first.
#[derive(Clone)]
pub struct Doubts {
    pub state: RunState,
    pub effects: Vec<EffectNo>,
}

/// What is known of each of them. Nothing of it has been recorded.
#[derive(Clone)]
pub struct Inquiry {
    pub state: RunState,
    pub soundings: Vec<Sounding>,
}

#[derive(Clone, Debug)]
pub struct Sounding {
    pub effect: EffectNo,
    pub pile: Pile,
    /// What the probe said, or why it was not asked.
    pub detail: String,
    /// The probe finds nothing, but the request could still land until then.
    pub settles_at: Option<Time>,
    finding: Option<Finding>,
}

pub type Pile = ProbeAnswer;

/// Shared with whoever waits for the probes.
#[derive(Default)]
pub struct ProbeProgress {
    asked: AtomicUsize,
    is_abandoned: AtomicBool,
}

impl ProbeProgress {
    pub fn asked(&self) -> usize {
        self.asked.load(Relaxed)
    }

    /// No further probe starts.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }
}

impl Doubts {
    pub fn has_probe(&self) -> bool {
        self.effects.iter().any(|number| self.state.effect(*number).is_some_and(|it| it.request.probe.is_some()))
    }
}

impl Inquiry {
    pub fn pile(&self, pile: Pile) -> impl Iterator<Item = &Sounding> {
        self.soundings.iter().filter(move |it| it.pile == pile)
    }

    pub fn task_of(&self, sounding: &Sounding) -> Option<TaskIx> {
        Some(self.state.effect(sounding.effect)?.request.task)
    }

    /// When every answer that came too early can be asked for again.
    pub fn settles_at(&self) -> Option<Time> {
        self.soundings.iter().filter_map(|it| it.settles_at).max()
    }
}

impl Sounding {
    fn unknown(effect: EffectNo, detail: impl Into<String>) -> Self {
        Self { effect, pile: Pile::Unknown, detail: detail.into(), settles_at: None, finding: None }
    }
}

impl Store {
    /// With a task, only those of that task or of its items.
    pub fn doubts(&self, state: RunState, task: Option<TaskIx>) -> Result<Doubts> {
        let tasks = &state.plan.tasks;
        let is_meant = |effect: &Effect| {
            task.is_none_or(|task| tasks.and_parents(&tasks[effect.request.task]).any(|it| it.id == tasks[task].id))
        };
        let mut effects = self.uncertain_effects(&state)?;
        effects.retain(|number| state.effect(*number).is_some_and(is_meant));
        Ok(Doubts { state, effects })
    }

    /// Blocks until every probe has answered.
    pub fn inquire(&self, doubts: Doubts, unrelated: &BTreeSet<String>, progress: &ProbeProgress) -> Result<Inquiry> {
        let soundings = self.sound(&doubts.state, &doubts.effects, unrelated, progress)?;
        Ok(Inquiry { state: doubts.state, soundings })
    }

    /// Asks again where the answer came too early.
    pub fn inquire_again(
        &self,
        inquiry: &mut Inquiry,
        unrelated: &BTreeSet<String>,
        progress: &ProbeProgress,
    ) -> Result<()> {
        let early = Vec::from_iter(inquiry.soundings.extract_if(.., |it| it.settles_at.is_some()).map(|it| it.effect));
        inquiry.soundings.extend(self.sound(&inquiry.state, &early, unrelated, progress)?);
        inquiry.soundings.sort_by_key(|it| it.effect);
        Ok(())
    }

    /// Gives each clear answer its own verdict. One that is refused joins the unknown, and stops no other.
    pub fn settle(&self, inquiry: &mut Inquiry) -> Result<()> {
        let Inquiry { state, soundings } = inquiry;
        let (ledger, run) = (self.ledger()?, state.header.id.clone());
        self.check_is_no_agent()?;
        let was_cut_off = |it: &Sounding| state.effect(it.effect).is_some_and(|effect| effect.phase == Phase::Started);
        let take_lock = |run: &RunId| RunLock::take(self.layout(), run)?.ok_or_else(|| Error::from(has_owner(run)));
        let _lock =
            soundings.iter().any(|it| it.finding.is_some() && was_cut_off(it)).then(|| take_lock(&run)).transpose()?;
        let (masking, writer) = (Masking::of(state), ledger.write()?);
        ledger.catch_up(state)?;
        let mut recorded = Vec::new();
        for sounding in soundings {
            let Some(finding) = sounding.finding.take() else { continue };
            let decision = Decision::Reconcile { effect: sounding.effect, finding, evidence: None };
            let signed = self.signed(Some(&masking.text(&sounding.detail)));
            let has_verdict = state.effect(sounding.effect).is_some_and(|effect| !effect.verdicts.is_empty());
            match record(state, &History::default(), &decision, &signed, now()) {
                _ if has_verdict => {
                    *sounding = Sounding::unknown(sounding.effect, "someone has given a verdict meanwhile")
                }
                Ok(events) => recorded.extend(events.into_iter().map(|event| state.advance(now(), event))),
                Err(refusal) => {
                    *sounding = Sounding::unknown(sounding.effect, format!("{}, but {refusal}", sounding.detail))
                }
            }
        }
        writer.append(state, &recorded)?;
        Ok(writer.commit()?)
    }

    fn sound(
        &self,
        state: &RunState,
        effects: &[EffectNo],
        unrelated: &BTreeSet<String>,
        progress: &ProbeProgress,
    ) -> Result<Vec<Sounding>> {
        let next = AtomicUsize::new(0);
        let work = |store: Self| {
            let taken = std::iter::from_fn(|| effects.get(next.fetch_add(1, Relaxed)));
            let sound = |effect: &EffectNo| {
                store.sound_one(state, *effect, unrelated).inspect(|_| _ = progress.asked.fetch_add(1, Relaxed))
            };
            taken.take_while(|_| !progress.is_abandoned.load(Relaxed)).map(sound).collect::<Vec<_>>()
        };
        let tasks = &state.plan.tasks;
        let allowed = effects.iter().filter_map(|number| {
            let (gather, _) = tasks.enclosing_item(state.effect(*number)?.request.task)?;
            Some(tasks[gather].pace?.max_parallel?.get() as usize)
        });
        let width = allowed.chain([SIDE_BY_SIDE, effects.len()]).min().unwrap_or(1);
        let mut soundings = thread::scope(|scope| {
            let stores = std::iter::repeat_n(self.clone(), width);
            let workers = Vec::from_iter(stores.map(|store| scope.spawn(|| work(store))));
            let joined =
                workers.into_iter().map(|worker| worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
            joined.flatten().collect::<Result<Vec<_>>>()
        })?;
        soundings.sort_by_key(|it| it.effect);
        Ok(soundings)
    }

    fn sound_one(&self, state: &RunState, number: EffectNo, unrelated: &BTreeSet<String>) -> Result<Sounding> {
        let unknown = |why: &str| Ok(Sounding::unknown(number, why));
        let Some((effect, program)) = state.effect(number).and_then(|it| Some((it, it.request.probe.as_ref()?))) else {
            return unknown("it has no probe");
        };
        if let Some(obstacle) = self.liveness(state, number)?.obstacle() {
            return unknown(obstacle);
        }
        if let Some(name) = Probe::changed_variables(self.ledger()?, state, number, program, unrelated)?.first() {
            return unknown(&format!("its probe was not asked, since {name} is not as it was for the command"));
        }
        let settles_at = self.settles_at(state, number, effect)?.filter(|due| *due > now());
        let Some(probe) = Probe::ask(state, number, program, &Env::new()) else { return unknown("it has no probe") };
        let finding = match probe.answer {
            ProbeAnswer::Unknown => return unknown(&probe.detail),
            ProbeAnswer::NotApplied if settles_at.is_some() => {
                let why = "its probe finds nothing yet, but the request could still land";
                return Ok(Sounding { settles_at, ..Sounding::unknown(number, why) });
            }
            ProbeAnswer::NotApplied => Finding::NotApplied,
            ProbeAnswer::Applied => {
                Finding::Applied { result: None, captured: captured(self.layout(), state, number, Some(&probe))? }
            }
        };
        Ok(Sounding {
            effect: number,
            pile: probe.answer,
            detail: probe.detail,
            settles_at: None,
            finding: Some(finding),
        })
    }

    /// Nobody recorded the end of a call whose owner died. Its time to settle runs from when it was first seen to be
    /// gone, which a file remembers, so that looking twice does not mean waiting twice.
    pub(super) fn settles_at(&self, state: &RunState, number: EffectNo, effect: &Effect) -> Result<Option<Time>> {
        let settle_seconds = state.plan.tasks[effect.request.task].settle_seconds;
        if effect.phase != Phase::Started {
            return Ok(effect.settles_at(settle_seconds, None));
        }
        let mark = log_paths(self.layout(), &state.effect_id(number)).stdout.with_extension("gone");
        create_private_folder(&self.layout().run(&state.header.id))?;
        let marked = File::options().append(true).create(true).open(&mark).and_then(|it| it.metadata()?.modified());
        let ended_at =
            Some(jiff::Timestamp::try_from(marked.map_err(LedgerError::at(&mark))?).map_or_else(|_| now(), Time::from));
        Ok(Effect { phase: Phase::Ended(Ending::lost()), ended_at, ..effect.clone() }.settles_at(settle_seconds, None))
    }
}
