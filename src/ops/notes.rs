//! What operators write down about a run, for whoever comes after them.

use std::fs;
use std::path::PathBuf;

use super::error::Result;
use super::masking::Masking;
use super::store::Store;
use crate::engine::now;
use crate::ledger::{LedgerError, NoteKind, RunNote, create_private_folder};
use crate::run::{NextStep, Refusal, RunId, RunState};
use crate::workflow::TaskIx;

const LONGEST_NOTE: usize = 10_000;

impl Store {
    pub fn note(&self, state: &RunState, task: Option<TaskIx>, text: &str) -> Result<RunNote> {
        let text = text.trim();
        if !(1..=LONGEST_NOTE).contains(&text.chars().count()) {
            let message = format!("a note takes from 1 to {LONGEST_NOTE} characters");
            return Err(
                Refusal::input("invalid_note", message, "say in a few sentences what others should know").into()
            );
        }
        let (note, writer) = (self.new_note(NoteKind::Note, state, task, text), self.ledger()?.write()?);
        if !writer.add_run_note(&note)? {
            return Err(Refusal::unknown("run", &note.run_id, NextStep::ListRuns).into());
        }
        writer.commit()?;
        Ok(note)
    }

    /// Those on any run of this one's lineage, oldest first.
    pub fn notes(&self, run: &RunId) -> Result<Vec<RunNote>> {
        Ok(self.ledger()?.notes_on_lineage(run)?)
    }

    /// Keeps a report among the run's own files, where no repair takes it for a change to the workspace.
    pub fn save_report(&self, run: &RunId, markdown: &str) -> Result<PathBuf> {
        let (folder, path) = (self.layout().run(run), self.layout().run(run).join("report.md"));
        create_private_folder(&folder)?;
        fs::write(&path, markdown).map_err(LedgerError::at(&path))?;
        Ok(path)
    }

    pub(super) fn new_note(&self, kind: NoteKind, state: &RunState, task: Option<TaskIx>, text: &str) -> RunNote {
        RunNote {
            kind,
            run_id: state.header.id.clone(),
            task: task.map(|task| state.plan.tasks[task].name()),
            at: now(),
            actor: self.actor().to_owned(),
            text: Masking::of(state).text(text),
        }
    }
}
