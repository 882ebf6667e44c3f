//! The `long_term_memory` table. Its entries belong to no run, so `gc` leaves them.

use rusqlite::params;

use super::database::{Ledger, json};
use super::error::Result;
use super::writer::Writer;
use crate::run::Time;
use crate::run::rules::long_term::MemoryRecord;

impl Ledger {
    pub fn memory(&self, namespace: &str, key: &str, now: Time) -> Result<Option<MemoryRecord>> {
        let query = "SELECT body FROM long_term_memory WHERE namespace = ? AND key = ? AND ifnull(expires_at > ?, 1)";
        self.row(query, params![namespace, key, now.0], |row| json(row, 0))
    }

    pub fn memories(&self, namespace: &str, now: Time) -> Result<Vec<MemoryRecord>> {
        let query = "SELECT body FROM long_term_memory WHERE namespace = ? AND ifnull(expires_at > ?, 1)";
        self.rows(query, params![namespace, now.0], |row| json(row, 0))
    }
}

impl Writer<'_> {
    /// Also forgets what has expired in the record's namespace.
    pub fn remember(&self, record: &MemoryRecord, expiry: Option<Time>, now: Time) -> Result<()> {
        let MemoryRecord { namespace, key, .. } = record;
        self.execute(
            "DELETE FROM long_term_memory WHERE namespace = ? AND expires_at <= ?",
            params![namespace, now.0],
        )?;
        let row = params![namespace, key, expiry.map(|time| time.0), serde_json::to_string(record)?];
        self.execute("INSERT OR REPLACE INTO long_term_memory VALUES (?, ?, ?, ?)", row).map(drop)
    }
}
