//! Deleting runs. A lineage's mutations are remembered until its last run is gone.

use rusqlite::params;

use super::{database::Ledger, error::Result, writer::Writer};
use crate::run::{Answer, Ending, Event, Exited, History, Recorded, RunState};

impl Writer<'_> {
    /// Deletes a finished run, whose events are `events`.
    pub fn delete(&self, state: &RunState, events: Vec<Recorded>) -> Result<()> {
        let (id, lineage) = (state.header.id.as_str(), &state.header.lineage.0);
        let key: i64 =
            self.transaction
                .query_row("UPDATE runs SET deleted = 1 WHERE id = ? RETURNING key", [id], |row| row.get(0))?;
        self.execute("DELETE FROM events WHERE run = ?", params![key])?;
        self.execute("DELETE FROM episodes WHERE run = ?", params![key])?;
        for recorded in events {
            if let Some(event) = remembered(state, recorded.event) {
                self.insert(key, &Recorded { event, ..recorded })?;
            }
        }
        let last = "DELETE FROM runs WHERE lineage = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE lineage = ?1 AND NOT deleted)";
        self.execute(last, params![lineage])
    }

    pub fn delete_unused_plans(&self) -> Result<()> {
        self.execute("DELETE FROM plans WHERE digest NOT IN (SELECT plan FROM headers)", params![])
    }
}

impl Ledger {
    /// Gives the room of deleted runs back to the file system.
    pub fn compact(&self) -> Result<()> {
        Ok(self.connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

/// What the effect guard needs of an event: enough to fold each mutation's standing, without what it printed.
fn remembered(state: &RunState, event: Event) -> Option<Event> {
    let kept = |number| state.effect(number).is_some_and(History::keeps);
    match event {
        Event::EffectEnded { effect, mut ending } if kept(effect) => {
            if let Ending::Answered(Answer::Exited(exited)) = &mut *ending {
                *exited = Exited { exit_code: exited.exit_code, ..Exited::default() };
            }
            Some(Event::EffectEnded { effect, ending })
        }
        Event::EffectRequested { effect, .. }
        | Event::EffectStarted { effect }
        | Event::EffectCancelled { effect }
        | Event::EffectReconciled { effect, .. } => kept(effect).then_some(event),
        // A retry is what overtakes an idempotent effect of unknown outcome.
        Event::PlanRevised { .. } | Event::RetryScheduled { .. } => Some(event),
        Event::RunFinished { status, .. } => {
            Some(Event::RunFinished { status, output: serde_json::Value::Null, error: None })
        }
        _ => None,
    }
}
