//! Finds what a task left, as it is: a link as a link, and a folder that would not come back with its files.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::DirEntry;

use super::find::{entries, split};
use super::survey::file_record;
use crate::run::{Failure, FileRecord, Special};
use crate::workflow::Digest;

/// The paths that an artifact's glob stands for. A link is followed only where the glob goes on below it.
pub fn artifacts(workspace: &Path, glob: &str) -> Result<Vec<PathBuf>, Failure> {
    let (start, rest) = split(workspace, glob);
    if rest.is_empty() && workspace.join(&start).is_symlink() {
        return Ok(vec![start]);
    }
    let is_kept = |entry: &DirEntry| match entry.file_type() {
        folder if folder.is_dir() => {
            let is_private = entry.path().metadata().is_ok_and(|it| it.permissions().mode() & 0o077 == 0);
            entry.path() != workspace
                && (is_private || fs::read_dir(entry.path()).is_ok_and(|mut it| it.next().is_none()))
        }
        other => other.is_file() || other.is_symlink(),
    };
    entries(workspace, &start, &rest, None, is_kept)
}

/// What is at `path`. `None` only if nothing at all is there, since only then may a copy be put in its place.
pub fn occupant(path: &Path) -> io::Result<Option<FileRecord>> {
    let Ok(metadata) = path.symlink_metadata() else { return file_record(path) };
    let (special, content) = match metadata.file_type() {
        it if it.is_symlink() => (Special::Link, fs::read_link(path)?.into_os_string().into_encoded_bytes()),
        it if it.is_dir() => (Special::Folder, Vec::new()),
        _ => return file_record(path)?.ok_or_else(|| io::Error::other("it is not a regular file")).map(Some),
    };
    let record = FileRecord::regular(Digest::of_bytes(&content), content.len() as u64, metadata.permissions().mode());
    Ok(Some(FileRecord { special: Some(special), executable: false, ..record }))
}
