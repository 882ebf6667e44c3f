//! Where a ledger's files are. Everything but the database lies in one folder beside it, private to its user.

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use super::{
    blobs::Blobs,
    error::{LedgerError, Result},
};
use crate::run::{EffectId, RunId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    database: PathBuf,
    files: PathBuf,
}

impl Layout {
    pub fn new(database: &Path) -> Self {
        // Two names for one database must lead to the same locks.
        let database =
            database.canonicalize().or_else(|_| std::path::absolute(database)).unwrap_or_else(|_| database.to_owned());
        Self { files: database.with_added_extension("files"), database }
    }

    pub fn database(&self) -> &Path {
        &self.database
    }

    pub fn blobs(&self) -> Blobs {
        Blobs::new(self.files.join("blobs"))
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

pub fn create_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(LedgerError::at(path))
}
