//! The files that a run's tasks produced, as the store keeps them.

use std::path::{Component, Path, PathBuf};

use super::error::Result;
use super::store::Store;
use crate::effects::occupant;
use crate::ledger::{BlobFault, LedgerError, RestoreError};
use crate::run::{FileRecord, Refusal, RunState};
use crate::workflow::TaskId;

#[derive(Clone, Debug, PartialEq)]
pub struct Artifact {
    pub task: TaskId,
    pub path: String,
    pub file: FileRecord,
}

impl Artifact {
    /// In plan order, so the last of a path is what the run left there.
    pub fn all_of(state: &RunState) -> Vec<Self> {
        let kept = state.tasks().filter_map(|(_, task, run)| Some((task, &run.success()?.proof.artifacts)));
        let each = kept.flat_map(|(task, files)| files.iter().map(move |(path, file)| (task, path, file)));
        each.map(|(task, path, file)| Self { task: task.id.clone(), path: path.clone(), file: *file }).collect()
    }
}

impl Store {
    pub fn verify_artifact(&self, artifact: &Artifact) -> Option<BlobFault> {
        self.layout().blobs().verify(&artifact.file).err().filter(|fault| *fault != BlobFault::Withheld)
    }

    /// Writes an artifact under `folder`, and never over a file that differs from it.
    pub fn export_artifact(&self, artifact: &Artifact, folder: &Path) -> Result<PathBuf> {
        let inside = Path::new(&artifact.path).components().filter(|part| matches!(part, Component::Normal(_)));
        let path = folder.join(inside.collect::<PathBuf>());
        if occupant(&path).map_err(LedgerError::at(&path))?.is_some_and(|there| !there.is_same_as(&artifact.file)) {
            let message = format!("{} exists and differs", path.display());
            let hint = "export to an empty folder";
            return Err(Refusal::safety("would_overwrite", message, hint).into());
        }
        match self.layout().blobs().restore(&artifact.file, &path) {
            Ok(()) => Ok(path),
            Err(RestoreError::Io(error)) => Err(LedgerError::at(path)(error).into()),
            Err(RestoreError::Blob(fault)) => {
                Err(LedgerError::Damaged(format!("{} ({}): {fault}", artifact.path, artifact.file.digest)).into())
            }
        }
    }
}
