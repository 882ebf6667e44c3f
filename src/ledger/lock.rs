//! A run has one owner: the process that holds its lock. The system frees the lock when that process dies.

use std::fs::{File, Metadata, TryLockError};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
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
        let file = open(&path)?;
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

/// Held by whoever is delivering an alert, so that two processes do not both do it.
#[derive(Debug)]
pub struct AlertLock {
    path: PathBuf,
    _file: File,
}

impl AlertLock {
    /// `None` if another process has it.
    pub fn take(layout: &Layout, alert: &str) -> Result<Option<Self>> {
        let path = layout.lock(&alert.into());
        let file = open(&path)?;
        Ok(file.try_lock().is_ok().then(|| Self { path, _file: file }))
    }
}

impl Drop for AlertLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

fn open(path: &Path) -> Result<File> {
    path.parent().map_or(Ok(()), create_private_folder)?;
    File::options().append(true).read(true).create(true).mode(0o600).open(path).map_err(LedgerError::at(path))
}

pub(super) fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
