//! The owner's loop. Whatever is waiting is decided and committed together, and only then acted on.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::clock::{catch_up_with, now};
use super::commit::{AutomaticCompensation, Committer, Occurrence};
use super::performer::{Performer, log_paths};
use super::probe::{ProbeOutcome, ProbeRequest};
use crate::effects::{KillSwitch, Liaison};
use crate::ledger::{Ledger, LedgerError};
use crate::registry::Location;
use crate::run::{
    Answer, ByAgent, Call, EffectNo, Ending, Event, Failure, Input, JournalPart, OwnerAction, ProbeOrder, Probed,
    Recorded, Ruling, RunState, RunStatus, StopCause, Subject,
};
use crate::workflow::schema::{Env, FailureKind};

/// How often an idle owner looks for operators' decisions.
const POLL: Duration = Duration::from_millis(100);
/// How often a probe that must wait looks whether the command's processes are dead.
const SURVIVOR_POLL: Duration = Duration::from_millis(500);

/// Told of each event once it is committed, with the state that the whole commit led to.
pub type Observer<'a> = &'a mut dyn FnMut(&RunState, &Recorded);

/// Whether Ctrl-C and TERM cancel the run: by draining it, and at a second Ctrl-C by killing its commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signals {
    Cancel,
    Ignore,
}

/// The caller holds the run's lock for as long as this lives.
pub struct Owner<'a> {
    ledger: &'a Ledger,
    committer: Committer<'a>,
    performer: Arc<Performer>,
    runtime: Runtime,
    /// One for each call that is under way.
    switches: BTreeMap<EffectNo, KillSwitch>,
    /// For each external agent that is at work: where it hears whether it may do what it has asked.
    answers: BTreeMap<EffectNo, UnboundedSender<bool>>,
    was_terminated: Arc<AtomicBool>,
    sender: Sender<Occurrence>,
    receiver: Receiver<Occurrence>,
}

impl<'a> Owner<'a> {
    pub fn new(
        ledger: &'a Ledger,
        state: RunState,
        registry: Location,
        actor: &str,
        signals: Signals,
    ) -> Result<Self, LedgerError> {
        let unstartable = || LedgerError::at(ledger.layout().run(&state.header.id));
        // A thread that starts a command stands still until that has been loaded, so there are more threads than cores.
        let threads = state.plan.runtime.concurrency().clamp(2, 8);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build()
            .map_err(unstartable())?;
        let (sender, receiver) = mpsc::channel();
        let (was_signalled, was_terminated) = <(Arc<AtomicBool>, Arc<AtomicBool>)>::default();
        for kind in
            [SignalKind::interrupt(), SignalKind::terminate()].into_iter().filter(|_| signals == Signals::Cancel)
        {
            let (mut stream, sender) =
                (runtime.block_on(async { signal(kind) }).map_err(unstartable())?, sender.clone());
            let (was_signalled, was_terminated) = (Arc::clone(&was_signalled), Arc::clone(&was_terminated));
            let message = move || {
                // One `timeout` or one shutdown can send several, so TERM never comes to mean a kill.
                let is_term = kind == SignalKind::terminate();
                was_terminated.fetch_or(is_term, Ordering::Relaxed);
                Occurrence::Signal { is_repeated: was_signalled.swap(true, Ordering::Relaxed) && !is_term }
            };
            runtime.spawn(async move { while stream.recv().await.is_some() && sender.send(message()).is_ok() {} });
        }
        catch_up_with(state.updated_at);
        Ok(Self {
            ledger,
            performer: Arc::new(Performer::new(&state, ledger.layout(), registry)),
            committer: Committer::new(ledger, state, actor)?,
            runtime,
            switches: BTreeMap::new(),
            answers: BTreeMap::new(),
            was_terminated,
            sender,
            receiver,
        })
    }

    /// Drives the run until it ends or pauses. On an error its commands go on, and the run is left interrupted.
    pub fn drive(
        mut self,
        first: Option<Input>,
        observer: Observer<'_>,
    ) -> Result<(RunState, Option<AutomaticCompensation>), LedgerError> {
        let mut occurrences = Vec::from_iter(first.map(Occurrence::Input));
        loop {
            let version = self.ledger.data_version()?;
            let decided = self.committer.commit(occurrences, &self.receiver)?;
            if decided.events.iter().any(|it| matches!(it.event, Event::PlanRevised { .. })) {
                self.performer.catch_up(self.state());
            }
            for action in decided.actions {
                self.act(action);
            }
            if self.state().stop.is_some() {
                self.switches.iter().filter(|(effect, _)| self.is_to_end(**effect)).for_each(|(_, it)| it.trip());
            }
            for inquiry in decided.probes {
                self.inquire(inquiry);
            }
            for recorded in &decided.events {
                self.tidy_after(&recorded.event);
                self.pass_on_answer(&recorded.event);
                observer(self.state(), recorded);
            }
            if self.state().status != RunStatus::Running {
                self.runtime.block_on(self.performer.close());
                return Ok((self.committer.machine.into_state(), self.committer.duty));
            }
            occurrences = self.wait(version)?;
        }
    }

    fn state(&self) -> &RunState {
        self.committer.machine.state()
    }

    /// Returns when there is something to decide: a message, a timer, or someone else's commit.
    fn wait(&self, mut version: i64) -> Result<Vec<Occurrence>, LedgerError> {
        let alarm = self.committer.machine.alarm(now());
        tracing::trace!(?alarm, in_flight = ?self.state().in_flight, "waiting");
        loop {
            let until_alarm = alarm.map(|due| Duration::from_millis(due.millis_since(now())));
            if let Ok(first) = self.receiver.recv_timeout(until_alarm.map_or(POLL, |left| left.min(POLL))) {
                return Ok(vec![first]);
            }
            let (state, latest) = (self.state(), self.ledger.data_version()?);
            let changed = std::mem::replace(&mut version, latest) != latest;
            if alarm.is_some_and(|due| due <= now())
                || (changed && !self.ledger.events_after(&state.header.id, state.seq)?.is_empty())
            {
                return Ok(Vec::new());
            }
        }
    }

    /// A kill ends any call. TERM is passed on only to a command that changes nothing, and a cancel to an external agent
    /// that can take one.
    fn is_to_end(&self, effect: EffectNo) -> bool {
        self.state().effect(effect).is_some_and(|it| {
            let is_harmless = !it.is_mutation() && matches!(it.request.call, Call::Command(_));
            let is_terminated = is_harmless && self.was_terminated.load(Ordering::Relaxed);
            let is_cancelled = matches!(
                (it.request.call.by_agent(), &self.state().stop),
                (Some(ByAgent::Acp(_)), Some(StopCause::Cancel(_) | StopCause::Rejection(_)))
            );
            self.state().kills(it.request.task)
                || ((is_terminated || is_cancelled) && self.state().stops(it.request.task))
        })
    }

    fn pass_on_answer(&self, committed: &Event) {
        if let Event::ApprovalDecided { approval, ruling, .. } = committed
            && let Some(Subject::Permission { effect, .. }) = self.state().approval(*approval).map(|it| &it.subject)
            && let Some(agent) = self.answers.get(effect)
        {
            let _ = agent.send(*ruling == Ruling::Approved);
        }
    }

    fn tidy_after(&mut self, committed: &Event) {
        let Event::EffectEnded { effect, ending } = committed else { return };
        self.switches.remove(effect);
        self.answers.remove(effect);
        if let Ending::Answered(Answer::Exited(exited)) = &**ending {
            log_paths(self.ledger.layout(), &self.state().effect_id(*effect)).remove_recorded(exited);
        }
    }

    /// On a thread of its own, which a run that is cancelled meanwhile does not wait for.
    fn inquire(&self, ProbeOrder { task, effect, settle_seconds }: ProbeOrder) {
        let (layout, sender) = (self.ledger.layout().clone(), self.sender.clone());
        let mut probe_request = ProbeRequest {
            effect,
            probe: None,
            env: Env::new(),
            settle_seconds,
            last_seen: None,
            unrelated: BTreeSet::new(),
        };
        thread::spawn(move || {
            let finding = loop {
                match Ledger::open(&layout).and_then(|ledger| probe_request.hold(&ledger)) {
                    Ok(ProbeOutcome::StillRunning) => probe_request.last_seen = Some(now()),
                    Ok(ProbeOutcome::Settled(_)) => break Probed::Settled,
                    Ok(ProbeOutcome::TooEarly(due)) => break Probed::TooEarly(due),
                    Ok(ProbeOutcome::Unclear(why)) => break Probed::Unclear(why),
                    Err(error) => break Probed::Unclear(error.to_string()),
                }
                thread::sleep(SURVIVOR_POLL);
            };
            _ = sender.send(Occurrence::Input(Input::Probed { task, effect: probe_request.effect, finding }));
        });
    }

    fn act(&mut self, action: OwnerAction) {
        let (effect, sender) = (action.order().effect.number, self.sender.clone());
        tracing::debug!(effect = %action.order().effect, task = %action.order().task, "starting");
        let is_output =
            self.state().effect(effect).is_some_and(|it| matches!(it.request.part, JournalPart::Attempt(_)));
        let switch = KillSwitch::default();
        if self.is_to_end(effect) {
            switch.trip();
        }
        let (performer, kill) = (Arc::clone(&self.performer), switch.signal());
        self.switches.insert(effect, switch);
        let ((answer, answers), teller) = (unbounded_channel(), sender.clone());
        let tell = Box::new(move |word| _ = teller.send(Occurrence::Input(Input::Heard { effect, word })));
        self.answers.extend(action.order().call.by_agent().map(|_| (effect, answer)));
        let performing = async move {
            let ending = Arc::clone(&performer).perform(action, kill, Liaison { tell, answers }).await;
            if is_output { performer.store_large_output(ending).await } else { ending }
        };
        self.runtime.spawn(async move {
            // A panic must not leave the run waiting for ever.
            let caught = AssertUnwindSafe(performing).catch_unwind().await;
            let ending = caught.unwrap_or_else(|_| {
                Ending::Unknown(Failure::new(FailureKind::Io, "omatui failed while performing this"))
            });
            // The receiver is gone only if the owner has given up, and then the effect is rightly left in doubt.
            let _ = sender.send(Occurrence::Input(Input::Ended { effect, ending }));
        });
    }
}
