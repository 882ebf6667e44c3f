//! Deleting runs. Their mutations are remembered for as long as forgetting them could repeat one.

use rusqlite::params;

use super::database::{Ledger, run_id};
use super::error::{LedgerError, Result};
use super::writer::Writer;
use crate::run::{Answer, Ending, Event, Exited, Mutation, Output, Recorded, RunId, RunState};

impl Writer<'_> {
    /// Deletes a finished run, whose events are `events`.
    pub fn delete(&self, state: &RunState, events: Vec<Recorded>) -> Result<()> {
        let id = state.header.id.as_str();
        let key: i64 =
            self.transaction
                .query_row("UPDATE runs SET deleted = 1 WHERE id = ? RETURNING key", [id], |row| row.get(0))?;
        for table in ["events", "episodes", "notes", "catalogue", "words"] {
            self.execute(&format!("DELETE FROM {table} WHERE run = ?"), params![key])?;
        }
        // The summary quotes the run's inputs and its error.
        self.execute(
            "UPDATE runs SET summary = json_remove(summary, '$.inputs', '$.attention') WHERE key = ?",
            params![key],
        )?;
        for recorded in events {
            if let Some(event) = remembered(state, recorded.event) {
                self.insert(key, &Recorded { event, ..recorded })?;
            }
        }
        Ok(())
    }

    /// Forgets each lineage whose runs are all deleted, unless it has business keys or an open job's `once` effects, or
    /// it stands in the way of repairing an older run that is still there.
    pub fn forget_deleted(&self) -> Result<()> {
        let forget = "WITH kept (lineage) AS (
                          SELECT lineage FROM runs WHERE NOT deleted
                          UNION SELECT lineage FROM runs JOIN mutations ON run = key
                                WHERE deleted AND (holds OR business_key IS NOT NULL)
                          UNION SELECT lineage FROM runs JOIN workflows it ON workflow = it.key
                                WHERE deleted
                                  AND EXISTS (SELECT 1 FROM mutations WHERE run = runs.key AND safety IN ('once', 'undeclared'))
                                  AND runs.key > (SELECT min(older.key) FROM runs older JOIN workflows w ON older.workflow = w.key
                                                  WHERE NOT older.deleted AND older.job != 'closed'
                                                    AND (w.name = it.name OR w.file_name = it.file_name)))
                      DELETE FROM runs WHERE deleted AND lineage NOT IN kept";
        self.execute(forget, params![])?;
        // A note may bear on any run of its lineage, so it stays until the last has gone.
        self.execute("DELETE FROM run_notes WHERE run IN (SELECT key FROM runs WHERE lineage NOT IN (SELECT lineage FROM runs WHERE NOT deleted))", params![])
    }

    /// Deletes the plans and the pages of notes that no run has any more, and the alerts that are done with.
    pub fn delete_unused(&self) -> Result<()> {
        self.execute(
            "DELETE FROM pages WHERE digest NOT IN (SELECT value FROM notes, json_each(notes.pages))",
            params![],
        )?;
        let delivered = "DELETE FROM alerts WHERE body IS NULL AND (run IS NULL OR run NOT IN (SELECT id FROM runs WHERE NOT finished))";
        self.execute(delivered, params![])?;
        self.execute("DELETE FROM plans WHERE digest NOT IN (SELECT plan FROM headers)", params![])
    }
}

impl Ledger {
    /// The runs of which only the mutations are left.
    pub fn deleted_runs(&self) -> Result<Vec<RunId>> {
        self.rows("SELECT id FROM runs WHERE deleted", [], run_id)
    }

    /// Gives the room of deleted runs back to the file system.
    pub fn compact(&self) -> Result<()> {
        /// With the pages that they move, this many fit in the reserve.
        const PAGES_AT_A_TIME: u32 = 32;
        let free_pages = || self.connection.pragma_query_value(None, "freelist_count", |row| row.get::<_, i64>(0));
        self.empty_log()?;
        match self.connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM").map_err(LedgerError::from) {
            // `VACUUM` writes the whole ledger anew. This way needs next to no room, and frees almost as much.
            Err(LedgerError::Full) => loop {
                let before = self.empty_log().and(Ok(free_pages()?))?;
                self.rows(&format!("PRAGMA incremental_vacuum({PAGES_AT_A_TIME})"), [], |_| Ok(()))?;
                if free_pages()? >= before {
                    break;
                }
            },
            other => other?,
        }
        self.empty_log()
    }

    /// Moves what the write-ahead log holds into the database, and gives the log's room back.
    pub fn empty_log(&self) -> Result<()> {
        Ok(self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

/// What the effect guard needs of an event: enough to fold each mutation's outcome. What it printed is kept only
/// under a business key, as the result for later runs to take.
fn remembered(state: &RunState, event: Event) -> Option<Event> {
    let kept = |number| state.effect(number).is_some_and(Mutation::is_made_of);
    match event {
        Event::EffectEnded { effect, mut ending } if kept(effect) => {
            let is_keyed = state.effect(effect).is_some_and(|effect| effect.request.business_key.is_some());
            if let (Ending::Answered(Answer::Exited(exited)), false) = (&mut *ending, is_keyed) {
                *exited = Exited { exit_code: exited.exit_code, ..Exited::default() };
            }
            Some(Event::EffectEnded { effect, ending })
        }
        Event::EffectRequested { effect, .. }
        | Event::EffectStarted { effect }
        | Event::EffectOvertaken { effect }
        | Event::EffectReconciled { effect, .. } => kept(effect).then_some(event),
        // A retry is what overtakes an idempotent effect of unknown outcome.
        Event::ItemsListed { .. } | Event::PlanRevised { .. } | Event::RetryScheduled { .. } => Some(event),
        Event::RunFinished { status, .. } => {
            Some(Event::RunFinished { status, output: Output::default(), error: None })
        }
        _ => None,
    }
}
