//! Digests files, so that a repair can tell whether what a task read or left is still the same.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::find::{leads_nowhere, matching};
use crate::run::{Failure, FileRecord, Files, Survey};
use crate::workflow::Digest;
use crate::workflow::schema::FailureKind;

/// Blocks.
pub fn survey(workspace: &Path, survey: &Survey) -> Result<Files, Failure> {
    let mut paths = Vec::new();
    for glob in &survey.globs {
        let found = matching(workspace, glob)?;
        if found.is_empty() && survey.required.contains(glob) {
            let message = format!(
                "`reads` has `{glob}`, which matches no file; correct it, or write `{{ path: …, optional: true }}`"
            );
            return Err(Failure::new(FailureKind::Validation, message));
        }
        paths.extend(found);
    }
    paths.extend(survey.scripts.iter().filter_map(|script| inside(workspace, script)));
    paths.sort_unstable();
    paths.dedup();

    let mut files = Files::new();
    for path in paths {
        let unreadable = |error| Failure::new(FailureKind::Io, format!("cannot read {}: {error}", path.display()));
        let record = file_record(&workspace.join(&path)).map_err(unreadable)?;
        files.extend(record.map(|record| (path.to_string_lossy().into_owned(), record)));
    }
    Ok(files)
}

/// Blocks. `None` if there is no regular file there.
pub fn file_record(path: &Path) -> io::Result<Option<FileRecord>> {
    // Asked before opening it, because opening a named pipe would wait for a writer.
    let mode = match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata.permissions().mode(),
        Err(error) if !leads_nowhere(&error) => return Err(error),
        Ok(_) | Err(_) => return Ok(None),
    };
    let (digest, size) = Digest::of_reader(File::open(path)?)?;
    Ok(Some(FileRecord::regular(digest, size, mode)))
}

/// A script's path from the workspace, if it is there. A script that is a link keeps its own name, wherever it leads.
fn inside(workspace: &Path, script: &str) -> Option<PathBuf> {
    let path = workspace.join(script);
    if !path.is_file() {
        return None;
    }
    let place = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    Some(place.strip_prefix(workspace.canonicalize().ok()?).ok()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_counts_only_if_it_is_a_file_in_the_workspace() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("bin")).unwrap();
        fs::write(dir.path().join("bin/go.sh"), "true").unwrap();
        let scripts = ["./bin/../bin/go.sh", "bin", "make", "/bin/sh", "a\0b", &"long".repeat(2000)].map(String::from);
        let files = survey(dir.path(), &Survey { scripts: scripts.into(), ..Survey::default() }).unwrap();
        let found = Vec::from_iter(files.iter().map(|(path, file)| (path.as_str(), file.digest, file.size)));
        assert_eq!(found, [("bin/go.sh", Digest::of_bytes("true"), 4)]);
    }
}
