//! The ledger's format, and the way from each version of it to the next.

mod flaws;

use std::path::Path;

use rusqlite::{Connection, ErrorCode, params};

use super::database::{Ledger, run_id};
use super::error::{LedgerError, Result};
use super::lock::is_locked;
use super::summary::Summary;
use super::workflows::Identity;
use super::writer::{RunKeys, Writer};

/// "OMAT", in the header of every ledger.
const APPLICATION_ID: i64 = 0x4f4d_4154;

/// Step `n` takes a ledger from version `n` to `n + 1`. A released step never changes: a new format is a new step.
const MIGRATIONS: &[Migration] = &[
    Migration { sql: include_str!("1.sql"), fill: |_| Ok(()) },
    Migration { sql: include_str!("2.sql"), fill: index_every_run },
];

#[derive(Clone, Copy)]
struct Migration {
    sql: &'static str,
    /// Derives from the runs what the new tables and columns hold.
    fill: fn(&Writer<'_>) -> Result<()>,
}

impl Ledger {
    /// Brings a ledger, or an empty file, to the current version. Anything else is refused before a byte is written.
    pub(super) fn migrate(&self) -> Result<()> {
        self.migrate_by(MIGRATIONS)
    }

    fn migrate_by(&self, steps: &[Migration]) -> Result<()> {
        let (connection, path) = (&self.connection, self.layout().database());
        let found = version(connection, path, steps)?;
        if found == 0 {
            // It lets `gc` give room back on a disk that has none for a second copy.
            connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        // A copy that was restored from a backup may be in another mode.
        use_wal(connection)?;
        if found == steps.len() {
            return Ok(());
        }
        let writer = self.write()?;
        // Another process may have migrated it while this one waited for the lock.
        for step in &steps[version(connection, path, steps)?..] {
            connection.execute_batch(step.sql)?;
            (step.fill)(&writer)?;
        }
        connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        connection.pragma_update(None, "user_version", steps.len() as i64)?;
        writer.commit()
    }
}

fn index_every_run(writer: &Writer<'_>) -> Result<()> {
    let ledger = writer.ledger;
    let runs =
        ledger.rows("SELECT id, key FROM runs ORDER BY key", [], |row| Ok((run_id(row)?, row.get::<_, i64>(1)?)))?;
    for (id, run) in runs {
        // Format 1 kept a run's lock in its folder, and its owner would go on writing events that nothing indexes.
        if is_locked(&ledger.layout().run(&id).join("lock")) {
            return Err(LedgerError::OlderOwner(id));
        }
        let state = match writer.mark_flaws(run, &id).and_then(|()| ledger.load(&id)) {
            // One damaged run must not keep the others shut. `doctor` reports it.
            Err(LedgerError::Damaged(_)) => continue,
            loaded => loaded?,
        };
        let workflow = writer.register(&Identity::of(&state), ledger.infer_home(&state.header))?;
        let inputs = serde_json::to_string(&state.inputs_read.values)?;
        writer.execute("UPDATE runs SET workflow = ?, inputs = ? WHERE key = ?", params![workflow, inputs, run])?;
        let (place, state) = (RunKeys { run, workflow }, ledger.load(&id)?);
        writer.index_plan(place, &state)?;
        let events = ledger.events_after(&id, 0)?;
        writer.index(place, &state, &events)?;
        if ledger.summary(&id)?.is_some() {
            let summary = serde_json::to_string(&Summary::of(&state))?;
            writer.execute("UPDATE runs SET summary = ? WHERE key = ?", params![summary, run])?;
            writer.catalogue(run, &state)?;
            writer.catalogue_events(run, &state, &events)?;
        }
    }
    Ok(())
}

fn version(connection: &Connection, path: &Path, steps: &[Migration]) -> Result<usize> {
    let query = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                 FROM pragma_application_id, pragma_user_version";
    let known = steps.len() as i64;
    match connection.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, i64>(2)?))) {
        Ok((0, 0, 0)) => Ok(0),
        Ok((APPLICATION_ID, found, _)) if found > known => {
            Err(LedgerError::Newer { path: path.to_owned(), found, known })
        }
        Ok((APPLICATION_ID, found @ 1.., _)) => Ok(found as usize),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => Err(error.into()),
        Ok(_) | Err(_) => Err(LedgerError::Foreign(path.to_owned())),
    }
}

/// SQLite does not wait for the lock that this change takes, so processes that start one ledger together take turns.
fn use_wal(connection: &Connection) -> Result<()> {
    for _ in 0..1000 {
        match connection.pragma_update(None, "journal_mode", "WAL").map_err(LedgerError::from) {
            Err(LedgerError::Busy) => std::thread::sleep(std::time::Duration::from_millis(10)),
            other => return other,
        }
    }
    Err(LedgerError::Busy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Layout;

    fn ledger_with_a_plan(folder: &Path) -> Ledger {
        let ledger = Ledger::create(&Layout::new(&folder.join("x"))).unwrap();
        ledger.connection.execute("INSERT INTO plans VALUES ('d', 'kept')", []).unwrap();
        ledger
    }

    fn and_then(sql: &'static str) -> Vec<Migration> {
        [MIGRATIONS, &[Migration { sql, fill: |_| Ok(()) }]].concat()
    }

    #[test]
    fn a_later_step_keeps_what_was_stored() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger_with_a_plan(folder.path());
        ledger.migrate_by(&and_then("ALTER TABLE plans ADD note TEXT DEFAULT 'new'")).unwrap();
        let row: String = ledger.connection.query_row("SELECT body || note FROM plans", [], |row| row.get(0)).unwrap();
        assert_eq!(row, "keptnew");
        assert!(matches!(ledger.migrate(), Err(LedgerError::Newer { .. })));
    }

    #[test]
    fn a_step_that_fails_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = ledger_with_a_plan(folder.path());
        assert!(ledger.migrate_by(&and_then("DELETE FROM plans; SELECT nonsense")).is_err());
        ledger.migrate().unwrap();
        assert_eq!(
            ledger.connection.query_row("SELECT count(*) FROM plans", [], |row| row.get::<_, i64>(0)).unwrap(),
            1
        );
    }
}
