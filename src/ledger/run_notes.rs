//! The `run_notes` table: what operators have written about runs. No rule reads it.

use rusqlite::params;

use super::database::{Ledger, json};
use super::error::Result;
use super::writer::Writer;
use crate::run::{RunId, Time};
use crate::workflow::schema::{choice, record};

record! {
    pub struct RunNote {
        pub kind: NoteKind,
        pub run_id: RunId,
        /// The name of the task that it is about.
        pub task: Option<String>,
        pub at: Time,
        pub actor: String,
        pub text: String,
    }
}

choice! {
    pub enum NoteKind in "snake_case" {
        Note,
        /// The run was taken out of the inbox. The text is the reason, and may be empty.
        Dismissal,
    }
}

impl Ledger {
    /// Those on any run of this one's lineage, oldest first.
    pub fn notes_on_lineage(&self, run: &RunId) -> Result<Vec<RunNote>> {
        let query = "SELECT body FROM runs JOIN run_notes ON run = key
                     WHERE lineage = (SELECT lineage FROM runs WHERE id = ?) ORDER BY run_notes.rowid";
        self.rows(query, [run.as_str()], |row| json(row, 0))
    }
}

impl Writer<'_> {
    /// Whether the ledger has the run.
    pub fn add_run_note(&self, note: &RunNote) -> Result<bool> {
        let query = "SELECT key FROM runs WHERE id = ? AND NOT deleted";
        let Some(run) = self.ledger.row(query, [note.run_id.as_str()], |row| Ok(row.get::<_, i64>(0)?))? else {
            return Ok(false);
        };
        self.execute("INSERT INTO run_notes VALUES (?, ?)", params![run, serde_json::to_string(note)?])?;
        self.add_words(run, &note.text).map(|()| true)
    }
}
