//! The two files that a command prints to, and the part of them that goes into its result.
//!
//! A command writes straight to its files, so it does not notice its owner's death. Each file is locked through the
//! description that the command inherits: while the lock is held, something that the effect started is alive.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    process::Stdio,
};

use super::filter::Filter;
use crate::{
    effects::redact::Redactor,
    run::{Captured, Exited},
};

#[derive(Clone, Debug)]
pub struct LogPaths {
    pub stdout: PathBuf,
    pub stderr: PathBuf,
}

impl LogPaths {
    pub(super) fn scratch(folder: &Path) -> Self {
        Self { stdout: folder.join("stdout"), stderr: folder.join("stderr") }
    }

    /// What a result would have held, for a command whose end nobody saw.
    pub fn captured(&self, limit: u64) -> io::Result<(Captured, Captured)> {
        let part = |path: &Path, keep| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Captured::default()),
            opened => opened.and_then(|file| read(&file, file.metadata()?.len(), limit, keep)),
        };
        Ok((part(&self.stdout, Keep::Start)?, part(&self.stderr, Keep::End)?))
    }

    /// Removes each file that holds no more than the committed `exited` does, and that nothing can print to any more.
    pub fn remove_recorded(&self, exited: &Exited) {
        for (path, text) in [&self.stdout, &self.stderr].into_iter().zip(exited.whole_logs()) {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                remove_if_done(path, text.len() as u64);
            }
        }
    }

    pub(super) fn remove(&self) {
        let _ = (fs::remove_file(&self.stdout), fs::remove_file(&self.stderr));
    }

    /// Whether a process can still print to either file.
    pub fn in_use(&self) -> bool {
        is_in_use(&self.stdout) || is_in_use(&self.stderr)
    }
}

/// Removes a log of this size that nothing can print to any more.
fn remove_if_done(path: &Path, size: u64) {
    if File::open(path)
        .is_ok_and(|file| file.try_lock_shared().is_ok() && file.metadata().is_ok_and(|it| it.len() == size))
    {
        let _ = fs::remove_file(path);
    }
}

fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub struct Logs<'a> {
    stdout: Log<'a>,
    stderr: Log<'a>,
}

impl<'a> Logs<'a> {
    /// Also returns what to give the command as its standard output and error.
    pub fn create(paths: &'a LogPaths, redactor: &Redactor) -> io::Result<(Self, [Stdio; 2])> {
        let (stdout, to_stdout) = Log::create(&paths.stdout, redactor)?;
        let (stderr, to_stderr) = Log::create(&paths.stderr, redactor)?;
        Ok((Self { stdout, stderr }, [to_stdout, to_stderr]))
    }

    /// The start of standard output and the end of standard error, once the command has ended.
    pub async fn capture(mut self, limit: u64) -> io::Result<(Captured, Captured)> {
        let (stdout_size, stderr_size) = (self.stdout.settle().await?, self.stderr.settle().await?);
        let stdout = read(&self.stdout.file, stdout_size, limit, Keep::Start)?;
        let stderr = read(&self.stderr.file, stderr_size, limit, Keep::End)?;
        self.stdout.close(stdout_size);
        self.stderr.close(stderr_size);
        Ok((stdout, stderr))
    }
}

struct Log<'a> {
    path: &'a Path,
    file: File,
    filter: Option<Filter>,
}

impl<'a> Log<'a> {
    fn create(path: &'a Path, redactor: &Redactor) -> io::Result<(Self, Stdio)> {
        let open = || File::options().read(true).append(true).create(true).mode(0o600).open(path);
        // Someone may have cleared the run's logs away to make room.
        let remake = |_| DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path));
        let file = open().or_else(|error| remake(error).and_then(|()| open()))?;
        let mut log = Self { path, file, filter: None };
        log.file.lock()?;
        let shared = log.file.try_clone()?;
        if redactor.is_empty() {
            return Ok((log, shared.into()));
        }
        let (filter, pipe) = Filter::start(redactor, shared)?;
        log.filter = Some(filter);
        Ok((log, pipe.into()))
    }

    /// Waits until all that the command printed is in the file, and returns its size.
    async fn settle(&mut self) -> io::Result<u64> {
        if let Some(filter) = self.filter.take() {
            filter.catch_up().await?;
        }
        Ok(self.file.metadata()?.len())
    }

    /// Most commands leave a stream empty, and then its file goes, unless something that they started may yet print.
    fn close(self, size: u64) {
        drop(self.file);
        if size == 0 {
            remove_if_done(self.path, 0);
        }
    }
}

/// Which part of a long stream a result keeps.
#[derive(Clone, Copy)]
enum Keep {
    Start,
    End,
}

fn read(file: &File, size: u64, limit: u64, keep: Keep) -> io::Result<Captured> {
    let mut bytes = vec![0; size.min(limit) as usize];
    let offset = match keep {
        Keep::Start => 0,
        Keep::End => size.saturating_sub(limit),
    };
    file.read_exact_at(&mut bytes, offset)?;
    Ok(Captured {
        text: String::from_utf8_lossy(&bytes).into_owned(),
        stored: None,
        cut_from: (size > limit).then_some(size),
    })
}
