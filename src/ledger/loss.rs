//! Noticing that a ledger has lost records: to `git clean`, a lost write-ahead log, or an old backup.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use derive_more::Display;

use super::database::Ledger;
use super::error::{LedgerError, Result};
use super::layout::Layout;
use super::state_folder::LedgerMark;
use crate::run::RunId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Loss {
    /// It is gone, or another has taken its place.
    #[display("was deleted or replaced, and it held `once` effects that must not be repeated")]
    Missing,
    /// It lacks this many of its latest `once` effects.
    #[display("is older than it was, and has lost its latest {}", if *_0 == 1 { "`once` effect".into() } else { format!("{_0} `once` effects") })]
    Older(i64),
}

/// The files that an owner began with. Others under the same names are not its ledger.
#[derive(Debug)]
pub struct Fence {
    run: RunId,
    files: Vec<(PathBuf, Option<(u64, u64)>)>,
}

impl Loss {
    /// What the ledger at `layout` has lost, if that could let a mutation be repeated. `ledger` is `None` if there is none.
    pub fn of(layout: &Layout, ledger: Option<&Ledger>) -> Result<Option<Self>> {
        // The mark follows each commit, so one that is read first is never ahead of a sound ledger.
        let Some(folder) = layout.state_folder() else { return Ok(None) };
        let known = folder.mark(layout.database());
        let found = ledger.map(Ledger::mark).transpose()?;
        // A backup that has had no run of its own is held against the ledger that it was made from.
        let originals = ledger.filter(|_| known.is_none()).map_or(Ok(Vec::new()), Ledger::originals)?;
        let is_same = |mark: &LedgerMark| found.as_ref().is_some_and(|found| found.id == mark.id);
        let known = known.or_else(|| originals.iter().filter_map(|it| folder.mark(it)).find(is_same));
        known.map_or(Ok(None), |known| Self::between(&known, ledger.zip(found.as_ref())))
    }

    fn between(known: &LedgerMark, found: Option<(&Ledger, &LedgerMark)>) -> Result<Option<Self>> {
        Ok(match found.filter(|(_, found)| found.id == known.id) {
            Some((_, found)) if found.once >= known.once => None,
            // A job that is open in an old copy may have been done since.
            Some((ledger, found)) => {
                (known.holds || ledger.has_open_job()?).then(|| Self::Older(known.once - found.once))
            }
            None => known.holds.then_some(Self::Missing),
        })
    }
}

impl Ledger {
    /// Takes the ledger as it is to be the right one from here on.
    pub fn accept_loss(&self) {
        if let Some(folder) = self.layout().state_folder() {
            folder.update_mark(self.layout().database(), |_| self.mark().ok());
        }
    }

    /// Notes how far the ledger has got, unless that would hide a loss.
    pub(super) fn leave_mark(&self) {
        if let Some(folder) = self.layout().state_folder() {
            folder.update_mark(self.layout().database(), |known| {
                self.mark().ok().filter(|found| {
                    known.is_none_or(|known| matches!(Loss::between(known, Some((self, found))), Ok(None)))
                })
            });
        }
    }

    fn has_open_job(&self) -> Result<bool> {
        self.has_row("SELECT 1 FROM runs WHERE job = 'open' AND NOT deleted", [])
    }

    fn mark(&self) -> Result<LedgerMark> {
        let query =
            "SELECT id, once, EXISTS (SELECT 1 FROM mutations INDEXED BY holding_by_name WHERE holds) FROM ledger";
        let mark =
            self.row(query, [], |row| Ok(LedgerMark { id: row.get(0)?, once: row.get(1)?, holds: row.get(2)? }))?;
        mark.ok_or_else(|| LedgerError::Damaged("it has no id".to_owned()))
    }

    pub fn fence(&self, run: &RunId) -> Fence {
        let layout = self.layout();
        let paths = [layout.database().to_owned(), layout.write_ahead_log(), layout.lock(run)];
        Fence {
            run: run.clone(),
            files: paths.into_iter().map(|path| (path.clone(), inode(path.metadata().ok()))).collect(),
        }
    }

    /// The number of the run's last event, if this is still the ledger that held the events up to `seen`, and this
    /// process is still the run's only owner.
    pub fn check_fence(&self, Fence { run, files }: &Fence, seen: u64) -> Result<u64> {
        if let Some((path, _)) = files.iter().find(|(path, then)| inode(path.metadata().ok()) != *then) {
            return Err(LedgerError::Replaced(path.clone()));
        }
        let query = "SELECT seq FROM runs WHERE id = ? AND seq >= ?";
        let latest = self.row(query, (run.as_str(), seen as i64), |row| Ok(row.get::<_, i64>(0)? as u64))?;
        latest.ok_or_else(|| LedgerError::Replaced(self.layout().database().to_owned()))
    }
}

fn inode(file: Option<Metadata>) -> Option<(u64, u64)> {
    file.map(|file| (file.dev(), file.ino()))
}
