//! Opening a ledger, and reading runs from it.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, Params, Row, params};
use rustix::fs::Access;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::error::{LedgerError, Result};
use super::folder::create_private_folder;
use super::layout::Layout;
use crate::run::{Header, Recorded, RunId, RunState, Time};
use crate::workflow::Plan;

/// How long an operator's command waits for another writer.
const PATIENCE: Duration = Duration::from_secs(30);

const COPY: &str = "ledger.db";

/// One connection. Each thread opens its own.
#[derive(Debug)]
pub struct Ledger {
    pub(super) connection: Connection,
    layout: Layout,
    /// Where the connection really leads, if the ledger is read-only.
    pub(super) copy: Option<TempDir>,
}

impl Ledger {
    pub fn open(layout: &Layout) -> Result<Self> {
        let path = layout.database();
        if !layout.has_database() {
            return Err(LedgerError::Missing(path.to_owned()));
        }
        // SQLite takes a file of one byte for an empty one, and would write over it.
        if !path.metadata().map(|file| file.is_file() && file.len() != 1).map_err(LedgerError::at(path))? {
            return Err(LedgerError::Foreign(path.to_owned()));
        }
        let is_writable = |path: &Path| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        let copy =
            (!is_writable(path) || !path.parent().is_some_and(is_writable)).then(|| copy_of(layout)).transpose()?;
        let file = copy.as_ref().map_or_else(|| path.to_owned(), |folder| folder.path().join(COPY));
        let connection =
            Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(64);
        let mut ledger = Self { connection, layout: layout.clone(), copy: None };
        ledger.migrate()?;
        ledger.copy = copy;
        // `fullfsync` makes macOS flush the drive's own cache, as other systems always do.
        ledger
            .connection
            .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")?;
        Ok(ledger)
    }

    /// Opens the ledger, and first starts it if there is none.
    pub fn create(layout: &Layout) -> Result<Self> {
        let path = layout.database();
        path.parent().map_or(Ok(()), create_private_folder)?;
        // SQLite gives its journal files the mode of the database.
        match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(LedgerError::at(path)(error)),
            created => {
                drop(created);
                Self::open(layout).inspect(|_| layout.reserve().fill())
            }
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// A number that changes whenever another connection commits.
    pub fn data_version(&self) -> Result<i64> {
        Ok(self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?)
    }

    pub fn header(&self, run: &RunId) -> Result<Header> {
        let mut header = self.json("SELECT body FROM headers JOIN runs ON key = run WHERE id = ?", run)?;
        self.follow_move(&mut header)?;
        Ok(header)
    }

    /// The plan that a run began with, before any revision.
    pub fn plan(&self, run: &RunId) -> Result<Arc<Plan>> {
        self.json("SELECT plans.body FROM plans JOIN headers ON plan = digest JOIN runs ON key = run WHERE id = ?", run)
    }

    pub fn load(&self, run: &RunId) -> Result<RunState> {
        let mut state = RunState::new(self.header(run)?, self.plan(run)?, self.layout.values());
        self.catch_up(&mut state)?;
        Ok(state)
    }

    pub fn catch_up(&self, state: &mut RunState) -> Result<()> {
        self.each_event(&state.header.id.clone(), state.seq, |recorded| Ok(state.apply(&recorded)?))
    }

    pub fn events_after(&self, run: &RunId, seq: u64) -> Result<Vec<Recorded>> {
        let mut events = Vec::new();
        self.each_event(run, seq, |recorded| {
            events.push(recorded);
            Ok(())
        })?;
        Ok(events)
    }

    /// Whatever SQLite's own checks find wrong.
    pub fn integrity(&self) -> Result<Vec<String>> {
        let query = "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'
                     UNION ALL SELECT 'a row of ' || \"table\" || ' refers to nothing' FROM pragma_foreign_key_check";
        self.rows(query, [], |row| Ok(row.get(0)?))
    }

    pub(super) fn rows<T>(
        &self,
        query: &str,
        params: impl Params,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.prepare_cached(query)?.query_and_then(params, read)?.collect()
    }

    pub(super) fn row<T>(
        &self,
        query: &str,
        params: impl Params,
        read: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.rows(query, params, read)?.pop())
    }

    pub(super) fn has_row(&self, query: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(query)?.exists(params)?)
    }

    fn json<T: DeserializeOwned>(&self, query: &str, run: &RunId) -> Result<T> {
        let found = self.row(query, [run.as_str()], |row| json(row, 0))?;
        found.ok_or_else(|| LedgerError::Damaged(format!("run {run} is gone")))
    }

    fn each_event(&self, run: &RunId, after: u64, mut take: impl FnMut(Recorded) -> Result<()>) -> Result<()> {
        let query =
            "SELECT seq, at, body FROM events WHERE run = (SELECT key FROM runs WHERE id = ?) AND seq > ? ORDER BY seq";
        let mut statement = self.connection.prepare_cached(query)?;
        let mut rows = statement.query(params![run.as_str(), after as i64])?;
        while let Some(row) = rows.next()? {
            take(Recorded { seq: row.get::<_, i64>(0)? as u64, at: Time(row.get(1)?), event: json(row, 2)? })?;
        }
        Ok(())
    }
}

/// SQLite needs to write beside a database in order to read its log, and so does a migration. So a ledger that may not
/// be written is read through a copy.
fn copy_of(layout: &Layout) -> Result<TempDir> {
    let folder = tempfile::tempdir().map_err(LedgerError::at(std::env::temp_dir()))?;
    for (from, name) in
        [(layout.database().to_owned(), COPY.to_owned()), (layout.write_ahead_log(), format!("{COPY}-wal"))]
    {
        match File::open(&from).and_then(|mut it| io::copy(&mut it, &mut File::create(folder.path().join(name))?)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(LedgerError::at(from)(error)),
            _ => {}
        }
    }
    Ok(folder)
}

pub fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    let text = row.get_ref(column)?.as_str().map_err(|error| LedgerError::Damaged(error.to_string()))?;
    let mut reader = serde_json::Deserializer::from_str(text);
    // Users' data was within the depth limit when it came in, and lies a few levels deeper in a record.
    reader.disable_recursion_limit();
    Ok(T::deserialize(&mut reader)?)
}

pub fn run_id(row: &Row<'_>) -> Result<RunId> {
    Ok(row.get::<_, String>(0)?.as_str().into())
}
