//! A run has one owner: the process that holds its lock. The system frees the lock when that process dies.

use std::fs::{File, Metadata, TryLockError};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::error::{LedgerError, Result};
use super::folder::create_private_folder;
use super::layout::Layout;
use crate::run::RunId;

#[derive(Debug)]
pub struct RunLock(File);

impl RunLock {
    /// `None` if another process owns the run.
    pub fn take(layout: &Layout, run: &RunId) -> Result<Option<Self>> {
        let path = layout.lock(run);
        path.parent().map_or(Ok(()), create_private_folder)?;
        let file = File::options().append(true).read(true).create(true).mode(0o600).open(&path);
        let file = file.map_err(LedgerError::at(&path))?;
        // Onlookers hold the lock for an instant, and so does an owner that has just paused its run.
        for _ in 0..25 {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(LedgerError::at(path)(error)),
            }
        }
        Ok(None)
    }

    pub fn is_held(layout: &Layout, run: &RunId) -> bool {
        is_locked(&layout.lock(run))
    }

    /// The lock goes with the open file, so a child that inherits this owns the run with no gap in between.
    pub fn into_file(self) -> File {
        self.0
    }

    /// `None` unless `file` is the run's lock, and holds it.
    pub fn inherited(layout: &Layout, run: &RunId, file: File) -> Result<Option<Self>> {
        let path = layout.lock(run);
        let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
        let (given, real) =
            (file.metadata().map(identity).ok(), path.metadata().map(identity).map_err(LedgerError::at(&path))?);
        Ok((given == Some(real) && file.try_lock().is_ok()).then_some(Self(file)))
    }
}

pub(super) fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
