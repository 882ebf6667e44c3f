//! What comes back from the outside world.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::failure::Failure;
use super::flaw::{Flaw, MASK};
use super::model::{Reply, ToolOffer};
use super::output::{Blob, BlobReader, Output};
use crate::workflow::Digest;
use crate::workflow::schema::{FailureKind, choice, record};
use crate::workflow::shell::STAGE_NOTE;
use crate::workflow::template::as_text;

/// How a call ended, as a plain fact. What follows from it is for the effect table to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The other side answered, even if with a non-zero exit.
    Answered(Answer),
    /// Nothing was changed: it never started, never connected, or was turned down.
    Failed(Failure),
    /// It may or may not have happened: a timeout, a signal, a kill, a lost owner or worker.
    Unknown(Failure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Done,
    Exited(Exited),
    Reply(Box<Reply>),
    Text(Option<String>),
    /// In place of `Text`, where that held a secret.
    MaskedText(Captured),
    /// An MCP tool's result, or its own report of an error.
    Tool(Result<Value, String>),
    Files(Files),
    Snapshot(Snapshot),
    Recalled(Recalled),
    Offer(ToolOffer),
}

/// Files by their path from the workspace.
pub type Files = BTreeMap<String, FileRecord>;

record! {
    #[derive(Default)]
    pub struct Exited {
        pub exit_code: i32,
        pub stdout: Captured,
        pub stderr: Captured,
        /// The remote worker that ran it.
        pub worker: Option<String>,
        /// Set for the reply to a request, whose body is `stdout`.
        pub head: Option<Box<ReplyHead>>,
        /// Set for an agent's command whose end nobody saw, so that its exit code is only a verdict's.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub is_unseen: bool,
    }

    pub struct ReplyHead {
        pub status: u16,
        /// By their names in lower case.
        pub headers: BTreeMap<String, String>,
    }

    /// As much of a stream as a result holds: the start of standard output, or the end of standard error.
    #[derive(Default)]
    pub struct Captured {
        /// Empty if it is `stored`.
        pub text: String,
        /// Where the text is instead, if it is long and is part of a task's output.
        pub stored: Option<Box<Blob>>,
        /// The size of the whole stream, if `text` is only part of it.
        pub cut_from: Option<u64>,
        /// How else it differs from what was printed.
        pub altered: Option<Box<Flaw>>,
    }

    #[derive(Copy, Eq)]
    pub struct FileRecord {
        pub digest: Digest,
        pub size: u64,
        pub executable: bool,
        /// No copy was stored, because the file holds a secret.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub withheld: bool,
        /// Its permissions. Format 1 has none on record.
        pub mode: Option<u32>,
        /// `None` for a regular file.
        pub special: Option<Special>,
    }

    /// A checkpoint file at one moment.
    pub struct Snapshot {
        /// `None` if there was no file.
        pub file: Option<FileRecord>,
        /// 0 with no file, or why the file does not load or satisfy its schema.
        pub iteration: Result<i64, String>,
    }

    /// What is known about a failure's signature.
    #[derive(Default)]
    pub struct Recalled {
        /// The action of its latest episode, if that was verified.
        pub memory: Option<String>,
        /// The action that the promoted policy gives it.
        pub policy: Option<String>,
    }
}

choice! {
    pub enum Special in "snake_case" {
        /// Its content is the path that it leads to.
        Link,
        Folder,
    }
}

impl FileRecord {
    pub fn regular(digest: Digest, size: u64, mode: u32) -> Self {
        Self { digest, size, executable: mode & 0o100 != 0, withheld: false, mode: Some(mode & 0o7777), special: None }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.digest, self.special) == (other.digest, other.special)
    }
}

impl Captured {
    pub fn size(&self) -> u64 {
        self.cut_from.or(self.blob().map(|blob| blob.size)).unwrap_or(self.text.len() as u64)
    }

    pub fn blob(&self) -> Option<Blob> {
        self.stored.as_deref().copied()
    }

    /// With its text read back in.
    pub fn read(&self, blobs: &dyn BlobReader) -> Self {
        let text = self.as_output().read(blobs).map_or_else(|why| why.0, |it| as_text(&it));
        Self { text, stored: None, ..self.clone() }
    }

    pub fn as_output(&self) -> Output {
        self.blob().map_or_else(|| Value::from(self.text.as_str()).into(), Output::Text).with_flaw(self.flaw())
    }

    pub fn flaw(&self) -> Option<Flaw> {
        self.cut_from.map(Flaw::Cut).or_else(|| self.altered.as_deref().cloned())
    }

    /// Its text, for a use that needs exactly what was printed.
    pub fn exact(&self, what: &str) -> Result<&str, Failure> {
        self.flaw().map_or(Ok(&self.text), |flaw| Err(flaw.failure(what)))
    }

    /// Keeps at most this many bytes, from its start or else from its end.
    pub fn cut_to(&mut self, most: usize, is_from_end: bool) {
        let size = self.text.len();
        if size > most {
            self.cut_from.get_or_insert(size as u64);
            self.text = match is_from_end {
                true => self.text[self.text.ceil_char_boundary(size - most)..].to_owned(),
                false => self.text[..self.text.floor_char_boundary(most)].to_owned(),
            };
        }
    }
}

impl From<String> for Captured {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Exited {
    /// How a shell reports that a signal killed the command that it was waiting for.
    pub const BY_SIGNAL: RangeInclusive<i32> = 129..=159;
    /// How `timeout` reports that it gave up on its command.
    pub const TIMED_OUT: i32 = 124;
    /// A file takes a whole disk block, which for a short log is more than all else that its task stores.
    pub const SHORT_LOG_BYTES: usize = 16 << 10;

    /// Standard output and error, each if this record stands in for its file: the command succeeded, and the stream is
    /// short and is here byte for byte.
    pub fn whole_logs(&self) -> [Option<&str>; 2] {
        [&self.stdout, &self.stderr].map(|Captured { text, stored, cut_from, .. }| {
            let is_short =
                self.exit_code == 0 && cut_from.is_none() && stored.is_none() && text.len() <= Self::SHORT_LOG_BYTES;
            (is_short && !text.contains(char::REPLACEMENT_CHARACTER)).then_some(text.as_str())
        })
    }

    /// The failure that a non-zero exit is, with the last thing that the command said.
    pub fn failure<'a>(&'a self) -> Option<Failure> {
        const SHOWN_BYTES: usize = 300;
        let code = Some(self.exit_code).filter(|code| *code != 0)?;
        let lines = |stream: &'a Captured| stream.text.rsplit(['\n', '\r']).map(str::trim).filter(|it| !it.is_empty());
        let last_line = |stream| {
            let line = lines(stream).find(|line| !line.starts_with(STAGE_NOTE))?;
            Some(format!(": {}", &line[..line.floor_char_boundary(SHOWN_BYTES)]))
        };
        let whole_stdout = Some(&self.stdout).filter(|stdout| stdout.cut_from.is_none());
        let said = last_line(&self.stderr).or_else(|| last_line(whole_stdout?)).unwrap_or_default();
        let note = match lines(&self.stderr).next().and_then(|line| line.strip_prefix(STAGE_NOTE)) {
            _ if said.contains("/dev/tty") => " (it asked for a terminal, and tasks have none)".to_owned(),
            Some(stage) => format!(" (a pipeline failed at {stage})"),
            None => String::new(),
        };
        let failure =
            Failure::new(FailureKind::Exit, format!("exited {code}{said}{note}")).with_stderr(&self.stderr.text);
        Some(Failure { exit_code: Some(code), ..failure })
    }
}

impl Answer {
    pub fn blobs(&self) -> impl Iterator<Item = Blob> + use<> {
        let streams =
            if let Self::Exited(exited) = self { [exited.stdout.blob(), exited.stderr.blob()] } else { [None; 2] };
        streams.into_iter().flatten()
    }

    /// With its text read back in, for showing.
    pub fn whole(&self, blobs: &dyn BlobReader) -> Self {
        let Self::Exited(it) = self else { return self.clone() };
        Self::Exited(Exited { stdout: it.stdout.read(blobs), stderr: it.stderr.read(blobs), ..it.clone() })
    }

    /// Says which secrets were masked in it, if any were.
    pub fn masking(&self) -> Option<Flaw> {
        let of = |stream: &Captured| stream.altered.as_deref().filter(|it| matches!(it, Flaw::Masked(_))).cloned();
        match self {
            Self::Exited(exited) => of(&exited.stdout).or_else(|| of(&exited.stderr)),
            Self::MaskedText(text) => of(text),
            Self::Reply(reply) => reply.masked.clone(),
            Self::Tool(result) => {
                result.as_ref().map_or_else(Clone::clone, Value::to_string).contains(MASK).then(Flaw::masked_by_any)
            }
            _ => None,
        }
    }

    /// A file's text as it may be shown, if that is what this is.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => text.as_deref(),
            Self::MaskedText(it) => Some(&it.text),
            _ => None,
        }
    }

    /// The failure that this answer reports, if it is one.
    pub fn failure(&self) -> Option<Failure> {
        match self {
            Self::Exited(exited) => exited.failure(),
            Self::Tool(Err(message)) => Some(Failure::new(FailureKind::Exit, message)),
            _ => None,
        }
    }
}

impl Ending {
    /// How a call ends whose owner died before it could record anything else.
    pub fn lost() -> Self {
        Self::Unknown(Failure::new(FailureKind::Lost, "the run's owner died while this was under way"))
    }

    pub fn failure(&self) -> Option<Failure> {
        match self {
            Self::Answered(answer) => answer.failure(),
            Self::Failed(failure) | Self::Unknown(failure) => Some(failure.clone()),
        }
    }
}
