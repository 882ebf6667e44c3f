//! The `alerts` table: what hooks have yet to be told.

use rusqlite::{Row, params};

use super::database::{Ledger, json, run_id};
use super::error::Result;
use super::writer::Writer;
use crate::run::{Alert, RunId, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Undelivered {
    pub alert: Alert,
    pub tries: u32,
    /// When it is tried next. `None` once only an operator will try it.
    pub due: Option<Time>,
    /// Why the latest try failed.
    pub error: Option<String>,
}

impl Ledger {
    /// The ids of the alerts that are to be tried by now, oldest first.
    pub fn alerts_due(&self, now: Time) -> Result<Vec<String>> {
        let query =
            "SELECT id FROM alerts INDEXED BY undelivered_alerts WHERE body IS NOT NULL AND due <= ? ORDER BY rowid";
        self.rows(query, [now.0], |row| Ok(row.get(0)?))
    }

    pub fn undelivered(&self, id: &str) -> Result<Option<Undelivered>> {
        self.row("SELECT body, tries, due, error FROM alerts WHERE body IS NOT NULL AND id = ?", [id], undelivered)
    }

    /// Those whose hooks have failed, newest first.
    pub fn failed_alerts(&self, limit: usize) -> Result<Vec<Undelivered>> {
        let query = "SELECT body, tries, due, error FROM alerts INDEXED BY undelivered_alerts
                     WHERE body IS NOT NULL AND error IS NOT NULL ORDER BY rowid DESC LIMIT ?";
        self.rows(query, [i64::try_from(limit).unwrap_or(i64::MAX)], undelivered)
    }

    /// The runs that should be running, and whose `interrupted` hook has not been told of their present owner's death.
    pub fn runs_with_owner_watched(&self) -> Result<Vec<RunId>> {
        let query = "SELECT id FROM runs INDEXED BY unfinished_runs WHERE NOT finished
                     AND summary ->> '$.alertIfInterrupted' IS NOT NULL
                     AND NOT EXISTS (SELECT 1 FROM alerts WHERE alerts.id = summary ->> '$.alertIfInterrupted')";
        self.rows(query, [], run_id)
    }
}

impl Writer<'_> {
    /// One that has been added before is left as it is.
    pub fn add_alert(&self, alert: &Alert) -> Result<()> {
        let row = params![alert.id, alert.run.as_ref().map(RunId::as_str), serde_json::to_string(alert)?];
        self.execute("INSERT OR IGNORE INTO alerts (id, run, body) VALUES (?, ?, ?)", row)
    }

    /// It was delivered, or an operator has dismissed it.
    pub fn close_alert(&self, id: &str) -> Result<()> {
        self.execute("UPDATE alerts SET body = NULL, error = NULL WHERE id = ?", params![id])
    }

    pub fn note_failed_alert(&self, id: &str, error: &str, due: Option<Time>) -> Result<()> {
        let update = "UPDATE alerts SET tries = tries + 1, error = ?, due = ? WHERE id = ?";
        self.execute(update, params![error, due.map(|due| due.0), id])
    }
}

fn undelivered(row: &Row<'_>) -> Result<Undelivered> {
    Ok(Undelivered {
        alert: json(row, 0)?,
        tries: row.get(1)?,
        due: row.get::<_, Option<i64>>(2)?.map(Time),
        error: row.get(3)?,
    })
}
