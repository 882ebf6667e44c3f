//! The live copy of a reply's text. The ledger holds the reply itself, so a log that cannot be written fails nothing.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::Path};

use crate::effects::redact::{Redacting, Redactor};

pub struct Transcript<'a>(Option<Redacting<'a, File>>);

impl<'a> Transcript<'a> {
    pub fn new(path: &Path, redactor: &'a Redactor) -> Self {
        let file = File::options().append(true).create(true).mode(0o600).open(path);
        Self(file.ok().map(|file| redactor.stream(file)))
    }

    pub fn say(&mut self, text: &str) {
        if let Some(log) = &mut self.0 {
            let _ = log.write_all(text.as_bytes());
        }
    }

    pub fn finish(self) {
        let _ = self.0.map(|mut log| log.flush());
    }
}
