//! Finds out whether an effect in doubt still runs, asks its probe, and records a clear answer as its verdict.

use std::collections::BTreeSet;

use derive_more::Display;

use super::clock::{catch_up_with, now};
use super::notes::changed_variables;
use super::performer::{log_paths, site};
use crate::effects::{self, Survivor};
use crate::ledger::{Layout, Ledger, LedgerError, RunLock};
use crate::run::rules::dependence::Excuses;
use crate::run::{
    Answer, Call, Captured, Decision, EffectId, EffectNo, EffectOutcome, Ending, Event, Exited, Finding, Flaw, History,
    Invocation, Order, Phase, Reconciliation, RunState, Signed, Time, Verdict, order, record,
};
use crate::workflow::schema::{Env, Program, choice, record};

/// A probe's exit code for "it did not happen". A crash must not be mistaken for that, so it is not 1.
const NOT_APPLIED_EXIT_CODE: i32 = 10;
const TIMEOUT_SECONDS: f64 = 60.0;

choice! {
    pub enum ProbeAnswer in "kebab-case" {
        Applied,
        NotApplied,
        Unknown,
    }
}

record! {
    pub struct Probe {
        pub answer: ProbeAnswer,
        /// One sentence, fit to be kept as evidence.
        pub detail: String,
        pub stdout: String,
        /// Set if that is not just what it printed.
        pub flaw: Option<Flaw>,
        /// It finds nothing, but the request could still land.
        pub is_early: bool,
    }
}

/// An effect in doubt, and how to find out about it.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeRequest {
    pub effect: EffectId,
    /// `None` is the probe that it was recorded with.
    pub probe: Option<Program>,
    /// Variables that the probe needs, and that the command did not have.
    pub env: Env,
    pub settle_seconds: Option<f64>,
    /// When one of its processes was last seen alive.
    pub last_seen: Option<Time>,
    /// The variables that may differ from those that the command had.
    pub unrelated: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Display)]
pub enum ProbeOutcome {
    /// It has a verdict now. With none here, someone else gave it.
    #[display("{}", _0.as_ref().map_or("it has a verdict already".into(), |it| format!("{}, since {}", it.answer, it.detail)))]
    Settled(Option<Probe>),
    /// The probe says that it was not applied, but its request could still land until then.
    #[display("its probe finds nothing yet, but the request could still land; asking again in {} s", _0.millis_since(now()).div_ceil(1000))]
    TooEarly(Time),
    #[display("its command is still running")]
    StillRunning,
    #[display("no clear answer: {_0}")]
    Unclear(String),
}

impl Probe {
    /// The variables that could make `program` look somewhere else than where the effect's command acted.
    pub fn changed_variables(
        ledger: &Ledger,
        state: &RunState,
        effect: EffectNo,
        program: &Program,
        unrelated: &BTreeSet<String>,
    ) -> Result<BTreeSet<String>, LedgerError> {
        let calls = state.effect(effect).and_then(|effect| {
            let Call::Command(sent) = &effect.request.call else { return None };
            let probe = Call::Command(sent.as_probe(program));
            Some([effect.request.call.clone(), probe].map(|call| (call, effect.started_at)))
        });
        changed_variables(ledger, state, calls.into_iter().flatten(), &mut Excuses::new(unrelated))
    }

    /// Runs `program` as the effect's own command was run, and blocks. `None` if the effect is no command.
    pub fn ask(state: &RunState, effect: EffectNo, program: &Program, env: &Env) -> Option<Self> {
        let order = order(state, effect)?;
        let Call::Command(sent) = &order.call else { return None };
        let mut call = Invocation { runs_on: None, timeout_seconds: Some(TIMEOUT_SECONDS), ..sent.as_probe(program) };
        call.shell = call.shell.or_else(|| state.plan.shell.clone());
        call.env = env.clone().into_iter().chain(call.env).collect();
        let ending = effects::run_aside(&site(state), &Order { call: Call::Command(call), ..order });
        let (answer, stdout) = match &ending {
            Ending::Answered(Answer::Exited(it)) if it.exit_code == 0 => (ProbeAnswer::Applied, it.stdout.clone()),
            Ending::Answered(Answer::Exited(it)) if it.exit_code == NOT_APPLIED_EXIT_CODE => {
                (ProbeAnswer::NotApplied, it.stdout.clone())
            }
            _ => (ProbeAnswer::Unknown, Captured::default()),
        };
        let how = ending.failure().map_or("exited 0".to_owned(), |failure| failure.message);
        Some(Self {
            answer,
            detail: format!("the probe `{program}` {how}"),
            flaw: stdout.flaw(),
            stdout: stdout.text,
            is_early: false,
        })
    }
}

/// What a command is taken to have printed once it is known to be applied: what its probe printed, or else its own logs.
pub fn captured(
    layout: &Layout,
    state: &RunState,
    effect: EffectNo,
    probe: Option<&Probe>,
) -> Result<Exited, LedgerError> {
    let logs = log_paths(layout, &state.effect_id(effect));
    let limit = match state.effect(effect).map(|effect| &effect.request.call) {
        Some(Call::Command(call)) => call.capture_limit(),
        _ => 0,
    };
    let (printed, stderr) = logs.captured(limit).map_err(LedgerError::at(&logs.stdout))?;
    let probed = probe.filter(|probe| probe.answer == ProbeAnswer::Applied);
    let probed = probed.map(|it| Captured { altered: it.flaw.clone().map(Box::new), ..it.stdout.clone().into() });
    Ok(Exited { stdout: probed.unwrap_or(printed), stderr, ..Exited::default() })
}

impl ProbeRequest {
    /// Blocks for as long as the probe runs.
    pub fn hold(&self, ledger: &Ledger) -> Result<ProbeOutcome, LedgerError> {
        let (layout, number) = (ledger.layout(), self.effect.number);
        let mut state = ledger.load(&self.effect.run)?;
        catch_up_with(state.updated_at);
        if survivor(layout, &state, number).is_some() {
            return Ok(ProbeOutcome::StillRunning);
        }
        if let Some(found) = self.note_end(ledger, &mut state)? {
            return Ok(found);
        }
        let Some(effect) = state.effect(number).filter(|effect| effect.is_uncertain()) else {
            return Ok(ProbeOutcome::Settled(None));
        };
        let (asked_at, settles_at) = (now(), effect.settles_at(self.settle_seconds, self.last_seen));
        let program = self.probe.as_ref().or(effect.request.probe.as_ref());
        let changed = program.map(|program| Probe::changed_variables(ledger, &state, number, program, &self.unrelated));
        if let Some(name) = changed.transpose()?.unwrap_or_default().first() {
            return Ok(ProbeOutcome::Unclear(format!(
                "its probe was not asked, since {name} is not as it was for the command"
            )));
        }
        let Some(probe) = program.and_then(|program| Probe::ask(&state, number, program, &self.env)) else {
            return Ok(ProbeOutcome::Unclear("it has no probe".to_owned()));
        };
        let finding = match (probe.answer, settles_at) {
            (ProbeAnswer::Unknown, _) => return Ok(ProbeOutcome::Unclear(probe.detail)),
            (ProbeAnswer::NotApplied, Some(due)) if asked_at < due => return Ok(ProbeOutcome::TooEarly(due)),
            (ProbeAnswer::NotApplied, _) => Finding::NotApplied,
            (ProbeAnswer::Applied, _) => {
                Finding::Applied { result: None, captured: captured(layout, &state, number, Some(&probe))? }
            }
        };
        let writer = ledger.write()?;
        ledger.catch_up(&mut state)?;
        if !state.uncertain.contains(&number) {
            return Ok(ProbeOutcome::Settled(None));
        }
        let signed = Signed { actor: Reconciliation::PROBE.to_owned(), reason: Some(probe.detail.clone()) };
        match record(
            &state,
            &History::default(),
            &Decision::Reconcile { effect: number, finding, evidence: None },
            &signed,
            now(),
        ) {
            Ok(events) => writer.record(&mut state, now(), events).and_then(|()| writer.commit())?,
            Err(refusal) => return Ok(ProbeOutcome::Unclear(format!("{}, but {refusal}", probe.detail))),
        }
        Ok(ProbeOutcome::Settled(Some(probe)))
    }

    /// Records the end of a command whose owner died, which starts the time that it is given to settle.
    fn note_end(&self, ledger: &Ledger, state: &mut RunState) -> Result<Option<ProbeOutcome>, LedgerError> {
        let effect = self.effect.number;
        let Some(started) = state.effect(effect).filter(|it| it.phase == Phase::Started) else { return Ok(None) };
        if started.request.call.queue().is_some() {
            return Ok(Some(ProbeOutcome::Unclear("it runs on a worker, which may know how it ended".to_owned())));
        }
        let Some(_lock) = RunLock::take(ledger.layout(), &self.effect.run)? else {
            return Ok(Some(ProbeOutcome::StillRunning));
        };
        let writer = ledger.write()?;
        ledger.catch_up(state)?;
        let lost =
            state.in_flight.contains(&effect).then(|| Event::EffectEnded { effect, ending: Box::new(Ending::lost()) });
        writer.record(state, now(), lost)?;
        writer.commit().map(|()| None)
    }
}

impl ProbeAnswer {
    pub fn verdict(self) -> Option<Verdict> {
        match self {
            Self::Applied => Some(Verdict::Applied),
            Self::NotApplied => Some(Verdict::NotApplied),
            Self::Unknown => None,
        }
    }
}

/// What still runs of a command whose outcome is open. The caller knows that no owner is seeing it through.
pub fn survivor(layout: &Layout, state: &RunState, number: EffectNo) -> Option<Survivor> {
    let effect = state.effect(number).filter(|effect| effect.verdicts.is_empty())?;
    let unattended = effect.phase == Phase::Started || effect.ending() == Some(&Ending::lost());
    let may_live = match &effect.request.call {
        Call::Command(call) if call.server().is_some() => unattended,
        Call::Command(call) if call.is_sent() => false,
        // Its worker is seeing it through, even if that happens to be on this machine.
        Call::Command(_) if effect.phase == Phase::Started && effect.request.call.queue().is_some() => false,
        // A command that ended in doubt may have left its work to something in the background.
        Call::Command(_) => unattended || effect.is_uncertain(),
        Call::Mcp(_) => unattended,
        _ => false,
    };
    may_live.then(|| left_of(layout, &state.effect_id(number), EffectOutcome::Unknown))?
}

/// What still runs of a command that stands so. What one leaves behind when it exits 0 is meant to be there, and so is
/// whatever a failed one has cut loose from its logs.
pub fn left_of(layout: &Layout, effect: &EffectId, outcome: EffectOutcome) -> Option<Survivor> {
    let logs = log_paths(layout, effect);
    let may_live = outcome == EffectOutcome::Unknown || (outcome == EffectOutcome::Failed && logs.in_use());
    may_live.then(|| effects::survivor(&layout.processes(&effect.run), effect, &logs))?
}
