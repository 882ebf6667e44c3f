//! The tables `schedules` and `slots`: how far each schedule has been seen to, and what became of each slot.

use std::fmt;
use std::path::PathBuf;

use rusqlite::{Row, params};

use super::database::{Ledger, json, run_id};
use super::error::Result;
use super::mutations::word;
use super::workflows::Identity;
use super::writer::Writer;
use crate::run::slots::Slots;
use crate::run::{RunId, Time};
use crate::workflow::Plan;
use crate::workflow::schema::{Schedule, record};

record! {
    /// A workflow as a scheduler last saw it. With this, a slot can be reported even while the file does not load.
    pub struct SeenSchedule {
        pub schedule: Schedule,
        pub file: PathBuf,
        pub workspace: PathBuf,
        pub hooks: Plan,
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotRecord {
    pub slots: Slots,
    pub run: Option<RunId>,
    /// Why it did not run.
    pub reason: Option<String>,
}

const OF_KIN: &str = "workflow IN (SELECT value FROM json_each(?))";

impl Ledger {
    /// With the time up to which its slots have been decided about.
    pub fn schedule(&self, workflow: &Identity) -> Result<Option<(SeenSchedule, Time)>> {
        let query = format!("SELECT body, through FROM schedules WHERE {OF_KIN} ORDER BY through DESC LIMIT 1");
        self.row(&query, [self.kin(workflow)?.as_json()], |row| Ok((json(row, 0)?, Time(row.get(1)?))))
    }

    /// Every schedule that a scheduler has seen.
    pub fn schedules(&self) -> Result<Vec<(SeenSchedule, Time)>> {
        self.rows("SELECT body, through FROM schedules", [], |row| Ok((json(row, 0)?, Time(row.get(1)?))))
    }

    /// The latest few, newest first.
    pub fn slots(&self, workflow: &Identity, limit: usize) -> Result<Vec<SlotRecord>> {
        let query = format!(
            "SELECT slot, last, count, state, run, reason FROM slots WHERE {OF_KIN} ORDER BY slot DESC LIMIT ?"
        );
        let read = |row: &Row<'_>| {
            let count = row.get::<_, i64>(2)? as u64;
            let slots = Slots { first: Time(row.get(0)?), last: Time(row.get(1)?), count, state: word(row, 3)? };
            Ok(SlotRecord {
                slots,
                run: row.get::<_, Option<String>>(4)?.as_deref().map(RunId::from),
                reason: row.get(5)?,
            })
        };
        self.rows(&query, params![self.kin(workflow)?.as_json(), i64::try_from(limit).unwrap_or(i64::MAX)], read)
    }

    pub fn first_queued_slot(&self, workflow: &Identity) -> Result<Option<Time>> {
        let query = format!(
            "SELECT slot FROM slots INDEXED BY queued_slots WHERE state = 'queued' AND {OF_KIN} ORDER BY slot LIMIT 1"
        );
        self.row(&query, [self.kin(workflow)?.as_json()], |row| Ok(Time(row.get(0)?)))
    }

    /// The run that was last started for a slot. It may have been deleted since.
    pub fn run_of_slot(&self, workflow: &Identity, slot: Time) -> Result<Option<RunId>> {
        let query = format!("SELECT run FROM slots WHERE {OF_KIN} AND slot = ? AND state = 'started'");
        self.row(&query, params![self.kin(workflow)?.as_json(), slot.0], run_id)
    }

    /// The slots after `through` and up to `now` that have had a run.
    pub fn started_slots(&self, workflow: &Identity, through: Time, now: Time) -> Result<Vec<Time>> {
        let query = format!("SELECT slot FROM slots WHERE {OF_KIN} AND slot > ? AND slot <= ? AND state = 'started'");
        self.rows(&query, params![self.kin(workflow)?.as_json(), through.0, now.0], |row| Ok(Time(row.get(0)?)))
    }

    /// An unfinished run, or repair, of any slot.
    pub fn unfinished_slot_run(&self, workflow: &Identity) -> Result<Option<RunId>> {
        let query = format!(
            "SELECT id FROM runs INDEXED BY unfinished_runs WHERE NOT finished AND {OF_KIN} AND slot IS NOT NULL LIMIT 1"
        );
        self.row(&query, [self.kin(workflow)?.as_json()], run_id)
    }

    /// The paused runs in which the time for an answer or a signal has run out.
    pub fn overdue_runs(&self, now: Time) -> Result<Vec<RunId>> {
        self.rows(
            "SELECT id FROM runs INDEXED BY unfinished_runs WHERE NOT finished AND summary ->> '$.due' <= ?",
            [now.0],
            run_id,
        )
    }
}

impl Writer<'_> {
    /// `None` ends the schedule, so that it begins anew if it comes back.
    pub fn set_schedule(&self, workflow: &Identity, seen: Option<(&SeenSchedule, Time)>) -> Result<()> {
        let kin = self.ledger.kin(workflow)?.as_json();
        self.execute(&format!("DELETE FROM schedules WHERE {OF_KIN}"), params![kin])?;
        let Some((seen, through)) = seen else {
            return self.execute(&format!("DELETE FROM slots WHERE state = 'queued' AND {OF_KIN}"), params![kin]);
        };
        let key = self.register(workflow, self.ledger.layout().home())?;
        self.execute(
            "INSERT OR REPLACE INTO schedules VALUES (?, ?, ?)",
            params![key, serde_json::to_string(seen)?, through.0],
        )
    }

    /// Forgets the rows of missed slots that reach past `now`, and gives the first slot in them.
    pub fn take_back_missed(&self, workflow: &Identity, now: Time) -> Result<Option<Time>> {
        let query = format!("DELETE FROM slots WHERE {OF_KIN} AND state = 'missed' AND last > ? RETURNING slot");
        let kin = self.ledger.kin(workflow)?.as_json();
        Ok(self.ledger.rows(&query, params![kin, now.0], |row| Ok(Time(row.get(0)?)))?.into_iter().min())
    }

    /// The slot leaves the queue, unless this puts it there.
    pub fn record_slots(&self, workflow: &Identity, SlotRecord { slots, run, reason }: &SlotRecord) -> Result<()> {
        let (key, kin) = (self.register(workflow, self.ledger.layout().home())?, self.ledger.kin(workflow)?.as_json());
        self.execute(
            &format!("DELETE FROM slots WHERE {OF_KIN} AND slot = ? AND state = 'queued'"),
            params![kin, slots.first.0],
        )?;
        let run = run.as_ref().map(RunId::as_str);
        let row = params![key, slots.first.0, slots.state.to_string(), slots.last.0, slots.count as i64, run, reason];
        self.execute("INSERT OR REPLACE INTO slots VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    }
}

/// `the slot 2026-03-29T01:30:00Z was missed: …`
impl fmt::Display for SlotRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.slots {
            Slots { first, count: 1, state, .. } => write!(f, "the slot {first} was {state}")?,
            Slots { first, last, count, state } => write!(f, "the {count} slots from {first} to {last} were {state}")?,
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
