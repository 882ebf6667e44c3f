//! The ledger's format, and the way from each version of it to the next.

use std::path::Path;

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::error::{LedgerError, Result};

/// "OMAT", in the header of every ledger.
const APPLICATION_ID: i64 = 0x4f4d_4154;

/// Step `n` takes a ledger from version `n` to `n + 1`. A released step never changes: a new format is a new step.
const MIGRATIONS: &[&str] = &[include_str!("format/1.sql")];

/// Brings a ledger, or an empty file, to the current version. Anything else is refused before a byte is written.
pub fn prepare(connection: &Connection, path: &Path) -> Result<()> {
    migrate(connection, path, MIGRATIONS)
}

fn migrate(connection: &Connection, path: &Path, steps: &[&str]) -> Result<()> {
    if version(connection, path, steps)? == steps.len() {
        return Ok(());
    }
    use_wal(connection)?;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Another process may have migrated it while this one waited for the lock.
    for step in &steps[version(&transaction, path, steps)?..] {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", steps.len() as i64)?;
    Ok(transaction.commit()?)
}

fn version(connection: &Connection, path: &Path, steps: &[&str]) -> Result<usize> {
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

    fn ledger_with_a_plan() -> Connection {
        let connection = Connection::open_in_memory().unwrap();
        prepare(&connection, Path::new("x")).unwrap();
        connection.execute("INSERT INTO plans VALUES ('d', 'kept')", []).unwrap();
        connection
    }

    #[test]
    fn a_later_step_keeps_what_was_stored() {
        let connection = ledger_with_a_plan();
        let steps = [MIGRATIONS, &["ALTER TABLE plans ADD note TEXT DEFAULT 'new'"]].concat();
        migrate(&connection, Path::new("x"), &steps).unwrap();
        let row: String = connection.query_row("SELECT body || note FROM plans", [], |row| row.get(0)).unwrap();
        assert_eq!(row, "keptnew");
        assert!(matches!(prepare(&connection, Path::new("x")), Err(LedgerError::Newer { .. })));
    }

    #[test]
    fn a_step_that_fails_changes_nothing() {
        let connection = ledger_with_a_plan();
        let steps = [MIGRATIONS, &["DELETE FROM plans; SELECT nonsense"]].concat();
        assert!(migrate(&connection, Path::new("x"), &steps).is_err());
        prepare(&connection, Path::new("x")).unwrap();
        assert_eq!(connection.query_row("SELECT count(*) FROM plans", [], |row| row.get::<_, i64>(0)).unwrap(), 1);
    }
}
