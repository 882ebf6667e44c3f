//! What can go wrong with storage, and what to do about it.

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

use crate::run::{Hint, NextStep, RunId};

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("there is no ledger at {}", .0.display())]
    Missing(PathBuf),
    #[error("{} is not an omatui ledger", .0.display())]
    Foreign(PathBuf),
    #[error("{} was written by a newer omatui (format {found}; this one reads up to {known})", path.display())]
    Newer { path: PathBuf, found: i64, known: i64 },
    #[error("run {0} is being driven by an older omatui, so the ledger cannot be upgraded yet")]
    OlderOwner(RunId),
    #[error("{} was deleted or replaced while the run was under way, so nothing more was started", .0.display())]
    Replaced(PathBuf),
    #[error("{} is read-only, so it can be listed and inspected but not changed", .0.display())]
    ReadOnly(PathBuf),
    #[error("the ledger cannot be written: the disk is full")]
    Full,
    #[error("another program has been holding the ledger's write lock")]
    Busy,
    #[error("the ledger is damaged: {0}")]
    Damaged(String),
    #[error("the ledger cannot be read or written: {0}")]
    Sqlite(rusqlite::Error),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

pub type Result<T> = std::result::Result<T, LedgerError>;

impl LedgerError {
    /// For `map_err`.
    pub fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |source| {
            if source.kind() == io::ErrorKind::StorageFull {
                Self::Full
            } else {
                Self::Io { path: path.into(), source }
            }
        }
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::Missing(_) => "ledger_missing",
            Self::Foreign(_) => "ledger_foreign",
            Self::Newer { .. } => "ledger_newer",
            Self::OlderOwner(_) => "ledger_in_use",
            Self::Replaced(_) => "ledger_replaced",
            Self::ReadOnly(_) => "ledger_read_only",
            Self::Full => "disk_full",
            Self::Busy => "ledger_busy",
            Self::Damaged(_) => "ledger_damaged",
            Self::Sqlite(_) | Self::Io { .. } => "storage",
        }
    }

    pub fn hint(&self) -> Hint {
        match self {
            Self::Missing(_) => NextStep::Run { file: None }.within("check --db or OMATUI_DB; {} starts a ledger"),
            Self::Foreign(_) => "it was left as it is; name another path with --db".into(),
            Self::Newer { .. } => "it was left as it is; upgrade omatui to open it".into(),
            Self::OlderOwner(_) => "it was left as it is; let that run end or pause, and try again".into(),
            Self::Replaced(_) => {
                NextStep::Doctor.within("look at what the run's commands have done; {} says what is left on record")
            }
            Self::ReadOnly(_) => "make it and its folder writable, or act as the user who owns it".into(),
            Self::Full => Hint::new(
                "free some space, as {} does; all that was recorded is safe, and {} goes on with a run",
                [NextStep::Delete, NextStep::Resume { run: None }],
            ),
            Self::Busy => "end that program's transaction, and try again".into(),
            Self::Damaged(_) => NextStep::Doctor.within("run {}, and restore the ledger and its files from a backup"),
            Self::Sqlite(_) | Self::Io { .. } => {
                "check the disk's free space and the path's permissions; all that was recorded is safe".into()
            }
        }
    }
}

impl From<rusqlite::Error> for LedgerError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            // The index of its log is the first thing that a reader has to write.
            _ if error.sqlite_extended_error_code() == Some(rusqlite::ffi::SQLITE_IOERR_SHMSIZE) => Self::Full,
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Busy,
            Some(ErrorCode::DatabaseCorrupt) => Self::Damaged(error.to_string()),
            _ => Self::Sqlite(error),
        }
    }
}

impl From<serde_json::Error> for LedgerError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<crate::run::Misfit> for LedgerError {
    fn from(error: crate::run::Misfit) -> Self {
        Self::Damaged(error.to_string())
    }
}
