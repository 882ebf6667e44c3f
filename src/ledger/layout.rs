//! Where a ledger's files are. They lie in folders beside the database, private to its user.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blobs::{Blobs, OutputBlobs};
use super::reserve::Reserve;
use super::state_folder::StateFolder;
use crate::run::{BlobSource, EffectId, RunId};
use crate::workflow::OWN_FOLDER;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    database: PathBuf,
    files: PathBuf,
    state_folder: Option<StateFolder>,
}

impl Layout {
    pub fn new(database: &Path) -> Self {
        // Two names for one database must lead to the same locks.
        let database = std::path::absolute(database).unwrap_or_else(|_| database.to_owned());
        let real =
            |known: &Path| Some(known.canonicalize().ok()?.iter().chain(database.strip_prefix(known).ok()?).collect());
        let database: PathBuf = database.ancestors().find_map(real).unwrap_or(database.clone());
        Self { files: database.with_added_extension("files"), database, state_folder: None }
    }

    pub fn with_state_folder(self, state_folder: Option<StateFolder>) -> Self {
        Self { state_folder, ..self }
    }

    /// Where the ledger of a folder is by default.
    pub fn database_in(folder: &Path) -> PathBuf {
        folder.join(OWN_FOLDER).join("ledger.db")
    }

    pub fn state_folder(&self) -> Option<&StateFolder> {
        self.state_folder.as_ref()
    }

    /// The folder of the project that it lies in.
    pub fn home(&self) -> &Path {
        self.database.ancestors().skip(1).find(|folder| !folder.ends_with(OWN_FOLDER)).unwrap_or(&self.database)
    }

    pub fn write_ahead_log(&self) -> PathBuf {
        let mut path = self.database.clone().into_os_string();
        path.push("-wal");
        path.into()
    }

    /// It lies apart from the run's logs, which people delete to make room.
    pub fn lock(&self, run: &RunId) -> PathBuf {
        self.database.with_added_extension("locks").join(run.as_str())
    }

    pub fn database(&self) -> &Path {
        &self.database
    }

    /// Every file and folder that omatui keeps for this ledger.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        let beside = |ending| [self.database.as_os_str(), OsStr::new(ending)].into_iter().collect::<OsString>().into();
        let state = self.state_folder.as_ref().map(|folder| folder.path().to_owned());
        ["", "-wal", "-shm", "-journal", ".files", ".locks"].into_iter().map(beside).chain(state).collect()
    }

    /// What cannot be looked at may be there, and opening it says why it cannot.
    pub fn has_database(&self) -> bool {
        self.database.try_exists().unwrap_or(true)
    }

    /// The folder of its blobs, logs and policies.
    pub fn files(&self) -> &Path {
        &self.files
    }

    /// Keeps `gc` and `backup` from working on the files at the same time, for as long as it is held.
    pub fn hold_files(&self) -> Option<File> {
        File::open(&self.files).ok().filter(|folder| folder.lock().is_ok())
    }

    pub fn reserve(&self) -> Reserve {
        Reserve(self.database.with_added_extension("locks").join("reserve"))
    }

    pub fn blobs(&self) -> Blobs {
        Blobs::new(self.files.join("blobs"))
    }

    pub fn values(&self) -> BlobSource {
        BlobSource(Arc::new(OutputBlobs::new(self.blobs())))
    }

    /// The default registry of recovery policies.
    pub fn policies(&self) -> PathBuf {
        self.files.join("policies")
    }

    pub fn run(&self, run: &RunId) -> PathBuf {
        self.files.join("runs").join(run.as_str())
    }

    /// The process groups that the run's owners started.
    pub fn processes(&self, run: &RunId) -> PathBuf {
        self.run(run).join("processes")
    }

    /// What a detached owner had to say for itself.
    pub fn owner_log(&self, run: &RunId) -> PathBuf {
        self.run(run).join("owner.log")
    }

    /// An effect's standard output and standard error. An empty stream has no file, nor a short one that the ledger holds.
    pub fn logs(&self, effect: &EffectId) -> [PathBuf; 2] {
        ["out", "err"].map(|stream| self.run(&effect.run).join(format!("e{}.{stream}", effect.number.0)))
    }
}
