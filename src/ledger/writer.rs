//! The one way that a ledger changes: a transaction that appends events and updates what is derived from them.

use std::cell::Cell;

use rusqlite::{Transaction, TransactionBehavior, params};

use super::database::Ledger;
use super::error::{LedgerError, Result};
use super::slots::SlotRecord;
use super::summary::Summary;
use super::workflows::Identity;
use crate::run::slots::{SlotState, Slots};
use crate::run::{
    Alert, EffectId, EffectOutcome, Event, Reconciliation, Recorded, RunId, RunKind, RunState, RunStatus, Time,
};
use crate::workflow::{Digest, Plan};

/// Holds the write lock, so what is read through the ledger meanwhile stays true. Dropping it changes nothing.
pub struct Writer<'a> {
    pub(super) transaction: Transaction<'a>,
    pub(super) ledger: &'a Ledger,
    /// Whether it changes anything that the state folder keeps track of.
    pub(super) is_marked: Cell<bool>,
}

/// The keys of a run's row, and of its workflow's.
#[derive(Clone, Copy, Debug)]
pub(super) struct RunKeys {
    pub run: i64,
    pub workflow: i64,
}

impl Ledger {
    pub fn write(&self) -> Result<Writer<'_>> {
        if self.copy.is_some() {
            return Err(LedgerError::ReadOnly(self.layout().database().to_owned()));
        }
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        Ok(Writer { transaction, ledger: self, is_marked: Cell::new(false) })
    }
}

impl Writer<'_> {
    pub fn commit(self) -> Result<()> {
        self.transaction.commit()?;
        if self.is_marked.get() {
            self.ledger.leave_mark();
        }
        Ok(())
    }

    /// Adds a run that began with `plan`, and that `events` have brought to `state`.
    pub fn create(&self, plan: &Plan, state: &RunState, events: &[Recorded]) -> Result<()> {
        let (header, body) = (&state.header, serde_json::to_string(plan)?);
        let digest = Digest::of_bytes(&body).to_string();
        self.execute("INSERT OR IGNORE INTO plans VALUES (?, ?)", params![digest, body])?;
        let workflow = self.register(&Identity::of(state), self.ledger.layout().home())?;
        let (source, inputs) =
            (header.source.as_ref().map(RunId::as_str), serde_json::to_string(&state.inputs_read.values)?);
        self.execute(
            "INSERT INTO runs (id, lineage, source, workflow, inputs, again, slot, seq, summary, finished, open)
             VALUES (?, ?, ?, ?, ?, ?, ?, 0, '', 0, 0)",
            params![
                header.id.as_str(),
                header.lineage.0,
                source,
                workflow,
                inputs,
                header.again,
                header.slot.map(|slot| slot.0)
            ],
        )?;
        let run = self.transaction.last_insert_rowid();
        self.execute("INSERT INTO headers VALUES (?, ?, ?)", params![run, digest, serde_json::to_string(header)?])?;
        // A ledger that has moved is known in its new place from its first run there.
        self.is_marked.update(|is| is || header.kind != RunKind::Replay);
        self.index_plan(RunKeys { run, workflow }, state)?;
        self.catalogue(run, state)?;
        self.claim_turn(run, header)?;
        if let Some(slot) = header.slot.filter(|_| header.kind == RunKind::Run) {
            let started =
                SlotRecord { slots: Slots::one(slot, SlotState::Started), run: Some(header.id.clone()), reason: None };
            self.record_slots(&Identity::of(state), &started)?;
        }
        self.append(state, events)
    }

    /// Applies events to a run that is up to date, and appends them.
    pub fn record(&self, state: &mut RunState, at: Time, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let recorded: Vec<_> = events.into_iter().map(|event| state.advance(at, event)).collect();
        self.append(state, &recorded)
    }

    /// Appends the events that brought a run to `state`.
    pub fn append(&self, state: &RunState, events: &[Recorded]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let summary = Summary::of(state);
        let update = "UPDATE runs SET seq = ?, summary = ? WHERE id = ? RETURNING key, workflow, finished, open";
        let (key, workflow, was): (i64, i64, (bool, bool)) = self
            .transaction
            .prepare_cached(update)?
            .query_row(params![state.seq as i64, serde_json::to_string(&summary)?, summary.id.as_str()], |row| {
                Ok((row.get(0)?, row.get(1)?, (row.get(2)?, row.get(3)?)))
            })?;
        events.iter().try_for_each(|recorded| self.insert(key, recorded))?;
        self.index(RunKeys { run: key, workflow }, state, events)?;
        self.index_claims(key, state, events)?;
        self.catalogue_events(key, state, events)?;
        Alert::after(state, events).iter().try_for_each(|alert| self.add_alert(alert))?;
        // These columns are indexed, so they are written only when they change.
        let is = (state.status.is_finished(), !state.status.is_finished() || summary.attention.is_some());
        if is != was {
            self.execute("UPDATE runs SET finished = ?, open = ? WHERE key = ?", params![is.0, is.1, key])?;
        }
        if is != was && state.status == RunStatus::Succeeded && summary.kind.mends() {
            self.dismiss_ancestors(&summary.id)?;
        }
        Ok(())
    }

    /// Adds a compensation's verdict to the run that it undid, which changes nothing in that run's summary.
    pub fn append_verdict(&self, effect: &EffectId, verdict: &Reconciliation, at: Time) -> Result<()> {
        let update = "UPDATE runs SET seq = seq + 1 WHERE id = ? RETURNING key, seq";
        let (key, seq): (i64, i64) =
            self.transaction.query_row(update, [effect.run.as_str()], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let event = Event::EffectReconciled { effect: effect.number, reconciliation: Box::new(verdict.clone()) };
        self.insert(key, &Recorded { seq: seq as u64, at, event })?;
        self.set_outcome(effect, EffectOutcome::Compensated)
    }

    /// Takes a failure out of the inbox.
    pub fn dismiss(&self, run: &RunId) -> Result<()> {
        self.execute("UPDATE runs SET dismissed = 1 WHERE id = ? AND finished", params![run.as_str()])
    }

    /// A failure is dealt with once a repair of it succeeds. An effect that is still in doubt is not.
    fn dismiss_ancestors(&self, run: &RunId) -> Result<()> {
        let update = "WITH RECURSIVE ancestors (id) AS (
                          SELECT source FROM runs WHERE id = ?1
                          UNION SELECT source FROM runs JOIN ancestors USING (id))
                      UPDATE runs SET dismissed = 1
                      WHERE id IN ancestors AND lineage = (SELECT lineage FROM runs WHERE id = ?1)
                        AND summary ->> '$.attention.need' IS NOT 'reconcile'";
        self.execute(update, params![run.as_str()])
    }

    pub(super) fn insert(&self, key: i64, Recorded { seq, at, event }: &Recorded) -> Result<()> {
        let seq = *seq as i64;
        self.execute("INSERT INTO events VALUES (?, ?, ?, ?)", params![key, seq, at.0, serde_json::to_string(event)?])?;
        let Event::RecoveryValidated { episode, .. } = event else { return Ok(()) };
        let row =
            params![key, seq, episode.signature.id, Digest::of(episode).to_string(), serde_json::to_string(episode)?];
        self.execute("INSERT INTO episodes VALUES (?, ?, ?, ?, ?)", row)
    }

    pub(super) fn execute(&self, statement: &str, params: &[&dyn rusqlite::ToSql]) -> Result<()> {
        self.transaction.prepare_cached(statement)?.execute(params).map(drop).map_err(LedgerError::from)
    }
}
