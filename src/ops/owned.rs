//! A run whose lock this process holds, and the two things that can be done with it.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::process::Child;
use std::{io, thread};

use super::error::Result;
use super::hooks::Courier;
use super::store::{REGISTRY_VARIABLE, Store};
use crate::effects;
use crate::effects::Telemetry;
use crate::engine::{AutomaticCompensation, Observer, Owner, Signals, note_stop};
use crate::ledger::{LedgerError, RunLock, create_private_folder};
use crate::registry::Location;
use crate::run::{Event, Input, NextStep, Recorded, Refusal, RunId, RunKind, RunState};

/// The hidden command by which a detached copy of this program takes a run over.
pub const OWN_COMMAND: &str = "own";

#[must_use = "a run that is neither driven nor detached is left interrupted"]
#[derive(Debug)]
pub struct Owned {
    pub(super) state: RunState,
    pub(super) lock: RunLock,
}

/// A run that has ended or paused.
#[derive(Debug)]
pub struct Driven {
    pub state: RunState,
    /// The run has ended as it has, whatever became of undoing it.
    pub compensation: Option<Result<RunState>>,
    /// Which hooks failed meanwhile, in words.
    pub failed_hooks: Vec<String>,
}

impl Owned {
    pub fn id(&self) -> &RunId {
        &self.state.header.id
    }

    pub fn state(&self) -> &RunState {
        &self.state
    }

    /// For the simulation, which takes the owner's steps one at a time.
    #[cfg(test)]
    pub fn into_parts(self) -> (RunState, RunLock) {
        (self.state, self.lock)
    }

    /// In the copy that [`Self::detach`] started, which has the lock as its standard input.
    pub fn inherit(store: &Store, run: &RunId) -> Result<Self> {
        let lock = io::stdin().as_fd().try_clone_to_owned();
        let lock =
            RunLock::inherited(store.layout(), run, lock.map_err(LedgerError::at(store.layout().run(run)))?.into())?;
        let lock = lock.ok_or_else(|| {
            let message = "only omatui itself can hand a run over";
            let hint = NextStep::Resume { run: Some(run.clone()) };
            Refusal::input("not_for_operators", message, hint)
        })?;
        Ok(Self { state: store.load(run)?, lock })
    }

    /// Drives the run in this process until it ends or pauses, and then any compensation that its failure calls for.
    pub fn drive(self, store: &Store, signals: Signals, observer: Observer<'_>) -> Result<Driven> {
        let mut courier = Courier::new(store);
        if store.has_alerts_due()? {
            courier.nudge();
        }
        let observer = &mut |state: &RunState, recorded: &Recorded| {
            observer(state, recorded);
            let may_alert = matches!(
                recorded.event,
                Event::TaskBlocked { .. } | Event::ApprovalRequested { .. } | Event::RunFinished { .. }
            );
            if may_alert && !state.plan.hooks.is_empty() {
                courier.nudge();
            }
        };
        let (state, duty) = self.drive_alone(store, signals, observer)?;
        let compensation = duty.map(|duty| match duty {
            AutomaticCompensation::Started(undo, lock) => {
                observer(&undo, &Recorded { seq: undo.seq, at: undo.updated_at, event: Event::RunStarted {} });
                Self { state: *undo, lock }.drive_alone(store, signals, observer).map(|(undo, _)| undo)
            }
            AutomaticCompensation::Refused(refusal) => Err(refusal.into()),
        });
        Ok(Driven { state, compensation, failed_hooks: courier.finish() })
    }

    fn drive_alone(
        self,
        store: &Store,
        signals: Signals,
        observer: Observer<'_>,
    ) -> Result<(RunState, Option<AutomaticCompensation>)> {
        let Self { state, lock } = self;
        let header = &state.header;
        // A paused source must stay as it is while its work is being undone.
        let undone = header.source.as_ref().filter(|_| header.kind == RunKind::Compensation);
        let _source_lock = undone.map(|source| RunLock::take(store.layout(), source)).transpose()?;
        let remembered = header.registry.clone().filter(|_| store.chosen_registry().is_none()).map(Location::Folder);
        let adopted = state.has_had_owner().then(|| Input::Adopted { actor: store.actor().to_owned() });
        let mut telemetry = telemetry(store, &state)?;
        let owner =
            Owner::new(store.ledger()?, state, remembered.unwrap_or_else(|| store.registry()), store.actor(), signals)?;
        let ended = owner.drive(adopted, &mut |state, recorded| {
            if let Some(telemetry) = &mut telemetry {
                telemetry.observe(state, recorded);
            }
            observer(state, recorded);
        })?;
        drop(lock);
        note_stop(store.ledger()?, &ended.0);
        if let Some(why) = telemetry.and_then(Telemetry::finish) {
            warn(&format!("some spans were not exported: {why}"));
        }
        Ok(ended)
    }

    /// Hands the run to a detached copy of this program, which outlives this one and its terminal.
    pub fn detach(self, store: &Store) -> Result<RunId> {
        let id = self.id().clone();
        let mut owner = self.hand_over(store)?;
        thread::spawn(move || owner.wait());
        Ok(id)
    }

    pub(super) fn hand_over(self, store: &Store) -> Result<Child> {
        let (id, log) = (self.id().clone(), store.layout().owner_log(self.id()));
        let words = [OWN_COMMAND, id.as_str(), "--actor", store.actor(), "--db"].map(OsString::from);
        let args = [&words[..], &[store.layout().database().into()]].concat();
        // A registry's URL may hold a password, so it travels in the environment rather than as an argument.
        let env = (REGISTRY_VARIABLE, store.chosen_registry().map(Location::exposed).unwrap_or_default());
        create_private_folder(&store.layout().run(&id))?;
        let started = File::create(&log).and_then(|log| effects::detach(&args, env, self.lock.into_file(), log));
        Ok(started.map_err(LedgerError::at(log))?)
    }
}

/// Standard error is the terminal of a run in the foreground, and the owner's log of any other.
fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "warning: {text}");
}

/// The run's exporter, if one is wanted, told of what was recorded while the run had no owner.
fn telemetry(store: &Store, state: &RunState) -> Result<Option<Telemetry>> {
    let mut telemetry = Telemetry::from_env(&state.header.trace_id).unwrap_or_else(|error| {
        warn(&format!("no traces are exported: {error}"));
        None
    });
    if let Some(telemetry) = &mut telemetry {
        let events = store.events_after(&state.header.id, 0)?;
        let unseen = events.rsplit(|recorded| recorded.event == Event::RunPaused {}).next().unwrap_or_default();
        for recorded in unseen {
            telemetry.observe(state, recorded);
        }
    }
    Ok(telemetry)
}
