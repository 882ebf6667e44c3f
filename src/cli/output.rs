//! How a command ends: one JSON object or one page, and an exit code. A closed pipe is never an error.

use std::io::{self, Write};
use std::sync::OnceLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::AnsiColor;
use serde::Serialize;
use serde_json::json;

use super::args::Format;
use super::page::{Printout, safe};
use crate::ops::{self, Error, Store};
use crate::run::{Ground, RunState, RunStatus, Way};
use crate::workflow::spelling;

const API_VERSION: &str = "omatui/v1";

/// Why standard output lacks some of what was printed, as when it is a file on a full disk.
static UNWRITTEN: OnceLock<String> = OnceLock::new();

pub fn note_if_unwritten(error: &io::Error) {
    if error.kind() != io::ErrorKind::BrokenPipe {
        UNWRITTEN.get_or_init(|| error.to_string());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Invalid = 2,
    /// Paused, blocked, or refused for safety.
    Held = 3,
    Failed = 4,
    /// Storage, or an unknown id.
    Storage = 5,
    Cancelled = 130,
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.ground() {
            Some(Ground::Input) => Self::Invalid,
            Some(Ground::Safety) => Self::Held,
            Some(Ground::Unknown) | None => Self::Storage,
        }
    }
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Running | RunStatus::Succeeded => Self::Done,
            RunStatus::Paused | RunStatus::Interrupted => Self::Held,
            RunStatus::Failed => Self::Failed,
            RunStatus::Cancelled => Self::Cancelled,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reporter {
    pub format: Format,
    pub color: ColorChoice,
}

/// What every command works with.
pub struct CommandContext {
    pub store: Store,
    pub out: Reporter,
}

impl CommandContext {
    /// A run as the operator named it.
    pub fn run(&self, name: &str) -> ops::Result<RunState> {
        self.store.load(&self.store.find_run(name)?)
    }

    pub fn wants_json(&self) -> bool {
        self.out.format == Format::Json
    }

    /// Prints a result in the chosen form.
    pub fn report(&self, kind: &str, data: impl Serialize, human: impl FnOnce(&mut Printout<'_>)) -> ops::Result<Exit> {
        if self.wants_json() {
            envelope(kind, "data", data)
        } else {
            drop(self.page(human))
        }
        Ok(Exit::Done)
    }

    /// Fails if nobody reads any more.
    pub fn page(&self, write: impl FnOnce(&mut Printout<'_>)) -> io::Result<()> {
        let mut page = Printout { store: &self.store, text: String::new() };
        write(&mut page);
        let mut stdout = AutoStream::new(io::stdout().lock(), self.out.color);
        stdout.write_all(page.text.as_bytes()).and_then(|()| stdout.flush()).inspect_err(note_if_unwritten)
    }
}

impl Reporter {
    /// A command whose output was lost has not succeeded.
    pub fn finish(self, exit: Exit) -> Exit {
        let Some(why) = UNWRITTEN.get() else { return exit };
        self.note(format_args!("error: cannot write to standard output: {why}; what the command did is recorded"));
        if exit == Exit::Done { Exit::Storage } else { exit }
    }

    /// A line of progress, which goes to standard error in either form.
    pub fn note(self, text: impl std::fmt::Display) {
        self.note_styled(&safe(&text.to_string()));
    }

    pub fn note_styled(self, text: &str) {
        let _ = AutoStream::new(io::stderr().lock(), self.color).write_all(format!("{text}\n").as_bytes());
    }

    pub fn error(self, error: &Error, store: &Store) -> Exit {
        let (steps, hint) = (error.hint(), &store.spell(&error.hint()));
        let (red, cyan) = (AnsiColor::Red.on_default().bold(), AnsiColor::Cyan.on_default().bold());
        match (self.format, error) {
            (Format::Json, _) => {
                let mut body = json!({ "code": error.code(), "message": error.to_string(), "hint": hint });
                if let Error::Invalid(diagnostics) = error {
                    body["diagnostics"] = json!(diagnostics);
                }
                let with_command = |step| {
                    let mut next = json!(step);
                    next["command"] = store.command_for(step).to_string().into();
                    next
                };
                body["next"] = steps.steps().iter().map(with_command).collect();
                if !error.ways().is_empty() {
                    body["remedies"] = json!(error.ways());
                }
                envelope("Error", "error", body);
            }
            (Format::Human, Error::Invalid(diagnostics)) => self.note_styled(&diagnostics.styled()),
            (Format::Human, _) => {
                self.note_styled(&format!(
                    "{red}error{red:#}: {}\n {cyan}next{cyan:#}: {}",
                    safe(&error.to_string()),
                    safe(hint)
                ));
                for Way { remedy, command } in error.ways().iter().skip(1) {
                    let command = command.as_ref().map(|command| format!(": {command}")).unwrap_or_default();
                    self.note_styled(&format!("   {cyan}or{cyan:#}: {}", safe(&format!("{remedy}{command}"))));
                }
            }
        }
        error.into()
    }
}

/// `key` is `data` or `error`.
fn envelope(kind: &str, key: &str, body: impl Serialize) {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    let written = write!(stdout, r#"{{"apiVersion":"{API_VERSION}","kind":"{kind}","ok":{},"{key}":"#, key == "data")
        .and_then(|()| Ok(spelling::write(&mut stdout, &body)?));
    let _ = written.and_then(|()| writeln!(stdout, "}}")).and_then(|()| stdout.flush()).inspect_err(note_if_unwritten);
}
