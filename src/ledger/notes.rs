//! The notes that runs have made of their surroundings. A page of files is stored once, however many notes have it.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Params, params};

use super::database::{Ledger, json, run_id};
use super::error::{LedgerError, Result};
use super::writer::Writer;
use crate::run::{Header, Listing, Note, Page, RunId};
use crate::workflow::Digest;

/// Whether notes are read with their files, which may be many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NoteParts {
    All,
    WithoutFiles,
}

impl Ledger {
    pub fn digest_key(&self) -> Result<Vec<u8>> {
        self.row("SELECT key FROM ledger", [], |row| Ok(row.get(0)?))?
            .ok_or_else(|| LedgerError::Damaged("it has no key".into()))
    }

    /// Oldest first. A run of format 1 has none.
    pub fn notes(&self, runs: &[&RunId], parts: NoteParts) -> Result<Vec<Note>> {
        let query = "SELECT pages, body FROM notes JOIN runs ON run = key WHERE id IN (SELECT value FROM json_each(?))";
        let mut notes = self.read_notes(query, [serde_json::to_string(runs)?], parts)?;
        notes.sort_by_key(|note| note.at);
        Ok(notes)
    }

    pub fn latest_note_of(&self, workspace: &Path) -> Result<Option<Note>> {
        let query = "SELECT pages, body FROM notes WHERE workspace = ? ORDER BY rowid DESC LIMIT 1";
        Ok(self.read_notes(query, [workspace.to_string_lossy()], NoteParts::All)?.pop())
    }

    /// The runs of its lineage that were created after it, oldest first.
    pub fn runs_after(&self, run: &RunId) -> Result<Vec<RunId>> {
        let query = "SELECT later.id FROM runs JOIN runs later USING (lineage)
                     WHERE runs.id = ? AND later.key > runs.key AND NOT later.deleted ORDER BY later.key";
        self.rows(query, [run.as_str()], run_id)
    }

    fn read_notes(&self, query: &str, params: impl Params, parts: NoteParts) -> Result<Vec<Note>> {
        let stored = self.rows(query, params, |row| Ok((json::<Vec<Digest>>(row, 0)?, json::<Note>(row, 1)?)))?;
        let (mut notes, mut read) = (Vec::new(), HashMap::<Digest, Page>::new());
        for (digests, note) in stored {
            let mut pages = Vec::new();
            for digest in digests.into_iter().filter(|_| parts == NoteParts::All) {
                let page = read.get(&digest).cloned().map_or_else(|| self.page(digest), Ok)?;
                pages.push(read.entry(digest).or_insert(page).clone());
            }
            notes.push(Note { files: Listing(pages), ..note });
        }
        Ok(notes)
    }

    fn page(&self, digest: Digest) -> Result<Page> {
        let bytes = self.row("SELECT body FROM pages WHERE digest = ?", [digest.to_string()], |row| {
            Ok(row.get::<_, Vec<u8>>(0)?)
        })?;
        let bytes = bytes.ok_or_else(|| LedgerError::Damaged("a note of the workspace has lost a page".to_owned()))?;
        Ok(Page { digest, bytes: bytes.into() })
    }
}

impl Writer<'_> {
    pub fn add_note(&self, run: &Header, note: &Note) -> Result<()> {
        for Page { digest, bytes } in &note.files.0 {
            if !self.ledger.has_row("SELECT 1 FROM pages WHERE digest = ?", [digest.to_string()])? {
                self.execute("INSERT INTO pages VALUES (?, ?)", params![digest.to_string(), **bytes])?;
            }
        }
        let pages = serde_json::to_string(&Vec::from_iter(note.files.0.iter().map(|page| page.digest)))?;
        self.execute(
            "INSERT INTO notes SELECT key, ?, ?, ? FROM runs WHERE id = ? AND NOT deleted",
            params![run.workspace.to_string_lossy(), pages, serde_json::to_string(note)?, run.id.as_str()],
        )
    }
}
