//! The owner's loop. Whatever is waiting is decided and committed together, and only then acted on.

use std::{
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use futures_util::FutureExt;
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};

use super::{
    clock::now,
    performer::{Performer, log_paths},
    probe::{Found, Inquest},
    undo::{self, Duty},
};
use crate::{
    effects::{self, KillSwitch},
    ledger::{Fence, Ledger, LedgerError, Stamp},
    registry::Location,
    run::{
        Action, Answer, Decided, Decision, Ending, Event, Failure, Header, History, Input, Inquiry, Machine, Probed,
        Recorded, RunState, RunStatus, Signed, record,
    },
    workflow::schema::{Env, FailureKind},
};

/// How often an idle owner looks for operators' decisions.
const POLL: Duration = Duration::from_millis(100);
/// How often a probe that must wait looks whether the command's processes are dead.
const SURVIVOR_POLL: Duration = Duration::from_millis(500);
/// A commit that fails is tried this often, at that interval, since a full disk is often full only for a moment.
const COMMIT_TRIES: u32 = 20;

/// Told of each event once it is committed, with the state that the whole commit led to.
pub type Observer<'a> = &'a mut dyn FnMut(&RunState, &Recorded);

/// Whether Ctrl-C and TERM cancel the run: first by draining it, and a second time by killing its commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signals {
    Cancel,
    Ignore,
}

#[derive(Clone)]
enum Message {
    Input(Input),
    Signal { is_repeated: bool },
}

/// The caller holds the run's lock for as long as this lives.
pub struct Owner<'a> {
    ledger: &'a Ledger,
    actor: String,
    machine: Machine,
    /// The lineage's other runs, as the machine knows them.
    others: Stamp,
    fence: Fence,
    /// How many tasks the limit on open files has room for.
    slots: usize,
    duty: Option<Duty>,
    performer: Arc<Performer>,
    runtime: Runtime,
    switch: KillSwitch,
    sender: Sender<Message>,
    receiver: Receiver<Message>,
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
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(unstartable())?;
        let (sender, receiver) = mpsc::channel();
        let was_signalled = Arc::new(AtomicBool::new(false));
        for kind in
            [SignalKind::interrupt(), SignalKind::terminate()].into_iter().filter(|_| signals == Signals::Cancel)
        {
            let (mut stream, sender) =
                (runtime.block_on(async { signal(kind) }).map_err(unstartable())?, sender.clone());
            let was_signalled = Arc::clone(&was_signalled);
            let message = move || Message::Signal { is_repeated: was_signalled.swap(true, Ordering::Relaxed) };
            runtime.spawn(async move { while stream.recv().await.is_some() && sender.send(message()).is_ok() {} });
        }
        let others = ledger.stamp_of_others(&state.header.lineage, Some(&state.header.id))?;
        let history = ledger.history(&state.header.lineage, &state.header.id)?;
        let plan = &state.plan;
        let slots = effects::room_for(plan.runtime.concurrency().min(plan.tasks.len()), !plan.secrets().is_empty());
        Ok(Self {
            fence: ledger.fence(&state),
            slots,
            duty: None,
            ledger,
            actor: actor.to_owned(),
            performer: Arc::new(Performer::new(&state, ledger.layout(), registry)),
            machine: Machine::new(state, history).with_slots(slots),
            others,
            runtime,
            switch: KillSwitch::default(),
            sender,
            receiver,
        })
    }

    /// Drives the run until it ends or pauses. On an error its commands go on, and the run is left interrupted.
    pub fn drive(
        mut self,
        first: Option<Input>,
        observer: Observer<'_>,
    ) -> Result<(RunState, Option<Duty>), LedgerError> {
        let mut messages = Vec::from_iter(first.map(Message::Input));
        loop {
            let version = self.ledger.data_version()?;
            let decided = self.commit(messages)?;
            if self.machine.state().killing {
                self.switch.trip();
            }
            for action in decided.actions {
                self.act(action);
            }
            for inquiry in decided.probes {
                self.inquire(inquiry);
            }
            for recorded in &decided.events {
                self.tidy_after(&recorded.event);
                observer(self.machine.state(), recorded);
            }
            if self.machine.state().status != RunStatus::Running {
                return Ok((self.machine.into_state(), self.duty));
            }
            messages = self.wait(version)?;
        }
    }

    /// Returns when there is something to decide: a message, a timer, or someone else's commit.
    fn wait(&self, mut version: i64) -> Result<Vec<Message>, LedgerError> {
        let alarm = self.machine.alarm(now());
        loop {
            let until_alarm = alarm.map(|due| Duration::from_millis(due.millis_since(now())));
            if let Ok(first) = self.receiver.recv_timeout(until_alarm.map_or(POLL, |left| left.min(POLL))) {
                return Ok([first].into_iter().chain(self.receiver.try_iter()).collect());
            }
            let (state, latest) = (self.machine.state(), self.ledger.data_version()?);
            let changed = std::mem::replace(&mut version, latest) != latest;
            if alarm.is_some_and(|due| due <= now())
                || (changed && !self.ledger.events_after(&state.header.id, state.seq)?.is_empty())
            {
                return Ok(Vec::new());
            }
        }
    }

    fn commit(&mut self, mut messages: Vec<Message>) -> Result<Decided, LedgerError> {
        let mut failures = 0;
        loop {
            let mut decided = Decided::default();
            match self.try_commit(&messages, &mut decided) {
                Ok(()) => return Ok(decided),
                // Nothing was decided, and outcomes are worth waiting for however long someone holds the lock.
                Err(LedgerError::Busy) if decided.events.is_empty() => {}
                Err(error @ LedgerError::Replaced(_)) => return Err(error),
                Err(error) if failures == COMMIT_TRIES => return Err(error),
                Err(error) => {
                    failures += 1;
                    if decided.events.iter().any(|it| matches!(it.event, Event::PlanRevised { .. })) {
                        messages.push(Message::Input(Input::RevisionUnsaved(error.to_string())));
                    }
                    thread::sleep(POLL);
                    // What was decided never happened, so the state goes back to what the ledger holds.
                    let id = self.machine.state().header.id.clone();
                    let state = self.ledger.load(&id)?;
                    let history = self.ledger.history(&state.header.lineage, &id)?;
                    self.machine = Machine::new(state, history).with_slots(self.slots);
                }
            }
            messages.extend(self.receiver.try_iter());
        }
    }

    /// Decides inside the transaction, so a decision can never slip in between the owner's last look and its pause.
    fn try_commit(&mut self, messages: &[Message], decided: &mut Decided) -> Result<(), LedgerError> {
        let writer = self.ledger.write()?;
        self.ledger.check_fence(&self.fence, self.machine.state())?;
        self.catch_up_on_lineage()?;
        let (state, now) = (self.machine.state(), now());
        let foreign = self.ledger.events_after(&state.header.id, state.seq)?;
        foreign.iter().try_for_each(|recorded| self.machine.absorb(recorded))?;
        let mut inputs = Vec::new();
        for message in messages {
            match message {
                Message::Input(input) => inputs.push(input.clone()),
                Message::Signal { is_repeated } => decided.events.append(&mut self.cancel_by_signal(*is_repeated)?),
            }
        }
        let others = self.ledger.lookup_for_owner(&self.machine.state().header);
        let mut stepped = self.machine.step(now, &others, inputs);
        decided.events.append(&mut stepped.events);
        others.finish()?;
        writer.append(self.machine.state(), &decided.events)?;
        stepped.verdicts.iter().try_for_each(|(effect, verdict)| writer.append_verdict(effect, verdict, now))?;
        let has_ended = decided.events.iter().any(|it| matches!(it.event, Event::RunFinished { .. }));
        let duty =
            if has_ended { undo::take_up(self.ledger, &writer, self.machine.state(), &self.actor)? } else { None };
        writer.commit()?;
        decided.events.splice(..0, foreign);
        (decided.actions, decided.probes, self.duty) = (stepped.actions, stepped.probes, duty);
        Ok(())
    }

    /// A verdict on an earlier run may be corrected to `applied` while its repair is under way.
    fn catch_up_on_lineage(&mut self) -> Result<(), LedgerError> {
        let Header { id, lineage, kind, .. } = &self.machine.state().header;
        if kind.mends() {
            let others = self.ledger.stamp_of_others(lineage, Some(id))?;
            if others != self.others {
                self.machine.recall(self.ledger.history(lineage, id)?);
                self.others = others;
            }
        }
        Ok(())
    }

    fn cancel_by_signal(&mut self, is_repeated: bool) -> Result<Vec<Recorded>, LedgerError> {
        let state = self.machine.state();
        let decision = if is_repeated { Decision::Kill } else { Decision::Cancel };
        let signed = Signed { actor: self.actor.clone(), reason: Some("interrupted by a signal".to_owned()) };
        let events = record(state, &History::default(), &decision, &signed).unwrap_or_default();
        let recorded: Vec<_> =
            (state.seq + 1..).zip(events).map(|(seq, event)| Recorded { seq, at: now(), event }).collect();
        recorded.iter().try_for_each(|recorded| self.machine.absorb(recorded))?;
        Ok(recorded)
    }

    fn tidy_after(&self, committed: &Event) {
        if let Event::EffectEnded { effect, ending } = committed
            && let Ending::Answered(Answer::Exited(exited)) = &**ending
        {
            log_paths(self.ledger.layout(), &self.machine.state().effect_id(*effect)).remove_recorded(exited);
        }
    }

    /// On a thread of its own, which a run that is cancelled meanwhile does not wait for.
    fn inquire(&self, Inquiry { task, effect, settle_seconds }: Inquiry) {
        let (layout, sender) = (self.ledger.layout().clone(), self.sender.clone());
        let mut inquest = Inquest { effect, probe: None, env: Env::new(), settle_seconds, last_seen: None };
        thread::spawn(move || {
            let finding = loop {
                match Ledger::open(&layout).and_then(|ledger| inquest.hold(&ledger)) {
                    Ok(Found::StillRunning) => inquest.last_seen = Some(now()),
                    Ok(Found::Settled(_)) => break Probed::Settled,
                    Ok(Found::TooEarly(due)) => break Probed::TooEarly(due),
                    Ok(Found::Unclear(why)) => break Probed::Unclear(why),
                    Err(error) => break Probed::Unclear(error.to_string()),
                }
                thread::sleep(SURVIVOR_POLL);
            };
            sender.send(Message::Input(Input::Probed { task, effect: inquest.effect, finding }))
        });
    }

    fn act(&self, action: Action) {
        let (effect, sender) = (action.order().effect.number, self.sender.clone());
        let performing = self.performer.clone().perform(action, self.switch.signal());
        self.runtime.spawn(async move {
            // A panic must not leave the run waiting for ever.
            let caught = AssertUnwindSafe(performing).catch_unwind().await;
            let ending = caught.unwrap_or_else(|_| {
                Ending::Unknown(Failure::new(FailureKind::Io, "omatui failed while performing this"))
            });
            // The receiver is gone only if the owner has given up, and then the effect is rightly left in doubt.
            let _ = sender.send(Message::Input(Input::Ended { effect, ending }));
        });
    }
}
