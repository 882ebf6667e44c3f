//! The two files that a command prints to, and the part of them that goes into its result.
//!
//! While a log is locked, something that the effect started is alive.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::run::{Captured, Exited, Flaw, MASK, Time};
use crate::workflow::limits;

#[derive(Clone, Debug)]
pub struct LogPaths {
    pub stdout: PathBuf,
    pub stderr: PathBuf,
}

/// A log as it is when its command has ended.
pub struct LogFile {
    pub(super) file: File,
    /// Something that the command started has gone on printing to it.
    pub(super) is_growing: bool,
}

impl LogPaths {
    pub fn scratch(folder: &Path) -> Self {
        Self { stdout: folder.join("stdout"), stderr: folder.join("stderr") }
    }

    /// What a result would have held, for a command whose end nobody saw.
    pub fn captured(&self, limit: u64) -> io::Result<(Captured, Captured)> {
        let open = |path: &Path| match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(|file| Some(LogFile { file, is_growing: false })),
        };
        self.capture([open(&self.stdout)?, open(&self.stderr)?], limit)
    }

    /// The start of standard output and the end of standard error.
    pub(super) fn capture(
        &self,
        [stdout, stderr]: [Option<LogFile>; 2],
        limit: u64,
    ) -> io::Result<(Captured, Captured)> {
        let stdout = stdout.map(|file| read(&file, &self.stdout, limit, false)).transpose()?;
        let stderr = stderr.map(|file| read(&file, &self.stderr, limit, true)).transpose()?;
        Ok((stdout.unwrap_or_default(), stderr.unwrap_or_default()))
    }

    /// As [`Self::capture`], with both ends of a stream that is too long.
    pub(super) fn capture_ends(
        &self,
        [stdout, stderr]: [Option<LogFile>; 2],
        limit: u64,
    ) -> io::Result<(Captured, Captured)> {
        let ends = |file: Option<LogFile>, path| {
            let Some(file) = file else { return Ok(Captured::default()) };
            if file.file.metadata()?.len() <= limit {
                return read(&file, path, limit, false);
            }
            let (start, end) = (read(&file, path, limit / 2, false)?, read(&file, path, limit / 2, true)?);
            Ok(Captured { text: format!("{}\n[…]\n{}", start.text, end.text), ..start })
        };
        Ok((ends(stdout, &self.stdout)?, ends(stderr, &self.stderr)?))
    }

    /// Where the command's text is while it runs, if its interpreter reads a file.
    pub(super) fn script(&self) -> PathBuf {
        self.stdout.with_extension("script")
    }

    /// Removes each file that holds no more than the committed `exited` does, and that nothing can print to any more.
    pub fn remove_recorded(&self, exited: &Exited) {
        for (path, text) in [&self.stdout, &self.stderr].into_iter().zip(exited.whole_logs()) {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                remove_if_done(path, text.len() as u64);
            }
        }
    }

    /// When a command that outlived its owner ended, if the keeper saw that.
    pub fn ended_at(&self) -> Option<Time> {
        let ended = jiff::Timestamp::try_from(end_of(&self.stdout).metadata().ok()?.modified().ok()?).ok()?;
        Some(Time(ended.as_millisecond()))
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

/// A log, which has no file until it is needed.
pub struct Log {
    path: PathBuf,
    pub(super) file: Option<File>,
}

impl Log {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), file: None }
    }

    pub(super) fn open(&mut self) -> io::Result<&File> {
        let open = || File::options().read(true).append(true).create(true).mode(0o600).open(&self.path);
        // Someone may have cleared the run's logs away to make room.
        let remake = |_| DirBuilder::new().recursive(true).mode(0o700).create(self.path.parent().unwrap_or(&self.path));
        let create =
            || open().or_else(|error| remake(error).and_then(|()| open())).and_then(|it| it.lock().map(|()| it));
        let file = self.file.take().map_or_else(create, Ok)?;
        Ok(self.file.insert(file))
    }

    /// Says which secrets have been masked in it, so that a mask can be told from text that only looks like one.
    pub fn note_masked(&self, sources: &str) -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(sources_of(&self.path));
        file?.write_all(sources.as_bytes())
    }

    /// Leaves a file whose time says when the command ended, since its owner is not there to record that.
    pub(super) fn note_end(&self) {
        let _ = File::options().append(true).create(true).mode(0o600).open(end_of(&self.path));
    }

    /// Says that nothing can print to it any more.
    pub(super) fn release(&self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), |file| file.unlock().map(|()| remove_if_done(&self.path, 0)))
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.open()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads as much of a log as a result holds. Of one that is too long, only some is kept to be shown.
fn read(LogFile { file, is_growing }: &LogFile, path: &Path, limit: u64, is_from_end: bool) -> io::Result<Captured> {
    let size = file.metadata()?.len();
    let mut bytes = vec![0; if size > limit { limit.min(limits::CAPTURE_BYTES) } else { size } as usize];
    let start = if is_from_end { size - bytes.len() as u64 } else { 0 };
    file.read_exact_at(&mut bytes, start)?;
    let (text, flaw) = match String::from_utf8(bytes) {
        Ok(text) => (text, None),
        Err(error) => (String::from_utf8_lossy(error.as_bytes()).into_owned(), Some(Flaw::NotUtf8)),
    };
    let masked = (size > limit || text.contains(MASK)).then(|| fs::read_to_string(sources_of(path)).ok()).flatten();
    let altered = masked.map(Flaw::Masked).or(is_growing.then_some(Flaw::Unfinished)).or(flaw).map(Box::new);
    Ok(Captured { cut_from: (size > limit).then_some(size), altered, ..text.into() })
}

/// The file beside a log that says where the secrets that were masked in it are from.
fn sources_of(log: &Path) -> PathBuf {
    log.with_added_extension("masked")
}

fn end_of(log: &Path) -> PathBuf {
    log.with_extension("ended")
}
