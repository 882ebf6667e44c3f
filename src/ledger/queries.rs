//! Questions across runs, answered from indexes so that they stay quick however many runs there are.

use rusqlite::params;

use super::database::{Ledger, json, run_id};
use super::error::{LedgerError, Result};
use super::summary::Summary;
use crate::run::{Event, Evidence, Lineage, RunId};

/// Changes whenever anything is added to a lineage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(i64, i64);

impl Ledger {
    /// Up to `limit` runs, newest first.
    pub fn newest(&self, limit: usize) -> Result<Vec<Summary>> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.rows("SELECT summary FROM runs WHERE NOT deleted ORDER BY key DESC LIMIT ?", [limit], |row| json(row, 0))
    }

    /// Every unfinished run, and up to `limit` of those that need a person, newest first.
    pub fn open_runs(&self, limit: usize) -> Result<Vec<Summary>> {
        let query = "SELECT summary FROM runs WHERE key IN (
                         SELECT key FROM runs INDEXED BY unfinished_runs WHERE NOT finished
                         UNION SELECT * FROM (
                             SELECT key FROM runs WHERE open AND NOT dismissed AND NOT deleted ORDER BY key DESC LIMIT ?))
                     ORDER BY key DESC";
        self.rows(query, [i64::try_from(limit).unwrap_or(i64::MAX)], |row| json(row, 0))
    }

    /// The runs that name this one as their source, forks too.
    pub fn children(&self, run: &RunId) -> Result<Vec<Summary>> {
        self.rows("SELECT summary FROM runs WHERE source = ? AND NOT deleted ORDER BY key", [run.as_str()], |row| {
            json(row, 0)
        })
    }

    /// Oldest first, each with whether it has been deleted but for its mutations.
    pub fn lineage_of(&self, run: &RunId) -> Result<Vec<(Summary, bool)>> {
        let query =
            "SELECT summary, deleted FROM runs WHERE lineage = (SELECT lineage FROM runs WHERE id = ?) ORDER BY key";
        self.rows(query, [run.as_str()], |row| Ok((json(row, 0)?, row.get(1)?)))
    }

    pub fn summary(&self, run: &RunId) -> Result<Option<Summary>> {
        self.row("SELECT summary FROM runs WHERE id = ? AND NOT deleted", [run.as_str()], |row| json(row, 0))
    }

    /// A few of the runs whose ids start with `prefix`.
    pub fn starting_with(&self, prefix: &str) -> Result<Vec<RunId>> {
        self.rows("SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND NOT deleted LIMIT 5", [prefix], run_id)
    }

    /// Whether the run is here, if only as the record of its mutations.
    pub fn remembers(&self, run: &RunId) -> Result<bool> {
        self.has_row("SELECT id FROM runs WHERE id = ?", [run.as_str()])
    }

    pub fn unfinished(&self, lineage: &Lineage) -> Result<Vec<RunId>> {
        self.rows("SELECT id FROM runs WHERE lineage = ? AND NOT finished ORDER BY key", [&lineage.0], run_id)
    }

    /// The run of this one's lineage that a repair would best go on from.
    pub fn latest_in_lineage_of(&self, run: &RunId) -> Result<Option<RunId>> {
        let query = "SELECT id FROM runs WHERE lineage = (SELECT lineage FROM runs WHERE id = ?) AND NOT deleted
                       AND summary ->> '$.kind' NOT IN ('replay', 'compensation') ORDER BY key DESC LIMIT 1";
        self.row(query, [run.as_str()], run_id)
    }

    pub fn stamp(&self, lineage: &Lineage) -> Result<Stamp> {
        self.stamp_of_others(lineage, None)
    }

    /// As [`Self::stamp`], leaving one run out.
    pub fn stamp_of_others(&self, lineage: &Lineage, except: Option<&RunId>) -> Result<Stamp> {
        let query = "SELECT count(*), coalesce(sum(seq), 0) FROM runs WHERE lineage = ? AND id IS NOT ?";
        let params = params![lineage.0, except.map(RunId::as_str)];
        Ok(self.connection.prepare_cached(query)?.query_row(params, |row| Ok(Stamp(row.get(0)?, row.get(1)?)))?)
    }

    /// Episodes, oldest first, each held against the event that recorded it.
    pub fn episodes(&self, signature: Option<&str>) -> Result<Vec<Evidence>> {
        let query = "SELECT episodes.body, digest, coalesce(events.body, 'null') FROM episodes LEFT JOIN events USING (run, seq)
                     WHERE signature BETWEEN coalesce(?1, '') AND coalesce(?1, '~') ORDER BY episodes.rowid";
        self.rows(query, params![signature], |row| {
            let episode = json(row, 0)?;
            let recorded =
                row.get::<_, String>(1)?.parse().map_err(|_| LedgerError::Damaged("an episode's digest".to_owned()))?;
            let authentic =
                matches!(json(row, 2), Ok(Event::RecoveryValidated { episode: told, .. }) if *told == episode);
            Ok(Evidence { episode, recorded, authentic })
        })
    }
}
