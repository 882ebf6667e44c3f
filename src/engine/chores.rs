//! The chores that move files between the workspace and the store of blobs. Each blocks.

use std::fs::File;
use std::path::Path;
use std::{fs, io};

use serde_json::Value;

use crate::effects::{self, Redactor, Site};
use crate::ledger::Blobs;
use crate::run::{Failure, FileRecord, Files, Snapshot};
use crate::workflow::schema::{Checkpoint, FailureKind};
use crate::workflow::{contract, limits};

/// Stores a copy of a file, unless it holds a secret. Then only its digest is recorded.
fn keep(blobs: &Blobs, redactor: &Redactor, path: &Path) -> io::Result<FileRecord> {
    if !redactor.finds_any_in(File::open(path)?)? {
        return blobs.put(path);
    }
    Ok(FileRecord { withheld: true, ..effects::file_record(path)?.ok_or(io::ErrorKind::NotFound)? })
}

/// As [`keep`], but a link or a folder is stored as that.
pub fn keep_artifact(blobs: &Blobs, redactor: &Redactor, path: &Path) -> io::Result<FileRecord> {
    if path.symlink_metadata()?.is_file() {
        return keep(blobs, redactor, path);
    }
    blobs.put_all(fs::read_link(path).unwrap_or_default().as_os_str().as_encoded_bytes())?;
    Ok(effects::occupant(path)?.ok_or(io::ErrorKind::NotFound)?)
}

pub fn keep_written(site: &Site, blobs: &Blobs, paths: &[String]) -> Result<Files, Failure> {
    let redactor = site.redactor();
    let kept = |name: &String| {
        let file = keep(blobs, &redactor, &site.workspace.join(name)).map_err(|error| cannot("store", name, error))?;
        Ok((name.clone(), file))
    };
    paths.iter().filter(|name| site.workspace.join(name).is_file()).map(kept).collect()
}

pub fn collect(site: &Site, blobs: &Blobs, globs: &[String]) -> Result<Files, Failure> {
    let (workspace, redactor, mut files) = (&site.workspace, site.redactor(), Files::new());
    for glob in globs {
        let paths = effects::artifacts(workspace, glob)?;
        if paths.is_empty() {
            let message = format!("it left no artifact that matches `{glob}`; correct the command or `artifacts`");
            return Err(Failure::new(FailureKind::Validation, message));
        }
        for path in paths {
            let name = path.to_string_lossy().into_owned();
            if redactor.text(&name) != name {
                let message = format!(
                    "the name of its artifact {} holds a secret; name the file otherwise",
                    redactor.text(&name)
                );
                return Err(Failure::new(FailureKind::Validation, message));
            }
            let record = keep_artifact(blobs, &redactor, &workspace.join(path))
                .map_err(|error| cannot("store", &name, error))?;
            files.insert(name, record);
        }
    }
    Ok(files)
}

pub fn snapshot(site: &Site, blobs: &Blobs, checkpoint: &Checkpoint) -> Result<Snapshot, Failure> {
    let path = site.workspace.join(&checkpoint.path);
    match keep(blobs, &site.redactor(), &path) {
        Ok(file) => Ok(Snapshot {
            file: Some(file),
            iteration: iteration(&path, &file, checkpoint).map_err(|why| site.redactor().text(&why)),
        }),
        Err(_) if !path.exists() => Ok(Snapshot { file: None, iteration: Ok(0) }),
        Err(error) => Err(cannot("store", &checkpoint.path, error)),
    }
}

pub fn restore(workspace: &Path, blobs: &Blobs, path: &str, file: Option<&FileRecord>) -> Result<(), Failure> {
    let place = workspace.join(path);
    match file {
        Some(file) => blobs.restore(file, &place).map_err(|error| cannot("restore", path, error)),
        None if place.exists() => fs::remove_file(place).map_err(|error| cannot("remove", path, error)),
        None => Ok(()),
    }
}

fn iteration(path: &Path, file: &FileRecord, checkpoint: &Checkpoint) -> Result<i64, String> {
    let Checkpoint { path: name, iteration: pointer, schema } = checkpoint;
    if file.size > limits::FILE_BYTES {
        return Err(format!("{name} is larger than the limit of {} MiB", limits::FILE_BYTES >> 20));
    }
    let load = |file: File| Ok(serde_json::from_reader::<_, Value>(io::BufReader::new(file))?);
    let state = File::open(path).and_then(load).map_err(|error| format!("{name} does not load as JSON: {error}"))?;
    if let Some(schema) = schema {
        contract::satisfies(schema, &state).map_err(|why| format!("{name} breaks its schema: {why}"))?;
    }
    state.pointer(pointer).and_then(Value::as_i64).ok_or_else(|| format!("{name} has no whole number at {pointer}"))
}

fn cannot(verb: &str, path: &str, error: impl std::error::Error) -> Failure {
    Failure::new(FailureKind::Io, format!("cannot {verb} {path}: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn site(workspace: &Path) -> Site {
        Site { workspace: workspace.to_owned(), ..Site::default() }
    }

    #[test]
    fn a_checkpoint_is_put_back_as_it_was_even_if_it_was_absent() {
        let dir = tempfile::tempdir().unwrap();
        let (work, blobs) = (dir.path(), Blobs::new(dir.path().join("blobs")));
        let checkpoint =
            Checkpoint { path: "state".into(), iteration: "/n".into(), schema: Some(json!({"required": ["best"]})) };
        let take = || snapshot(&site(work), &blobs, &checkpoint).unwrap();
        let after_writing = |text: &str| fs::write(work.join("state"), text).map(|()| take()).unwrap();

        let (absent, sound) = (take(), after_writing(r#"{"n": 3, "best": 1}"#));
        assert_eq!((&absent.iteration, &sound.iteration), (&Ok(0), &Ok(3)));
        assert!(after_writing(r#"{"n": 4, "be"#).iteration.unwrap_err().contains("does not load"));
        assert!(after_writing(r#"{"n": 4}"#).iteration.unwrap_err().contains("best"));
        for earlier in [sound, absent] {
            assert_eq!(restore(work, &blobs, "state", earlier.file.as_ref()), Ok(()));
            assert_eq!(take(), earlier);
        }
    }

    #[test]
    fn an_artifact_that_was_not_made_fails_by_name() {
        let dir = tempfile::tempdir().unwrap();
        let failure =
            collect(&site(dir.path()), &Blobs::new(dir.path().join("blobs")), &["dist/*".into()]).unwrap_err();
        assert!(failure.message.contains("`dist/*`"));
    }
}
