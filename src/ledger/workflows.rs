//! Which runs are of one workflow. It is known by its file, or by its name in its workspace, wherever the project is.

use std::path::{Path, PathBuf};

use rusqlite::{Row, params};

use super::{
    database::{Ledger, run_id},
    error::Result,
    home::Move,
    writer::Writer,
};
use crate::{
    run::{Header, RunId, RunState},
    workflow::Workflow,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub name: String,
    pub file: PathBuf,
    pub workspace: PathBuf,
}

/// The rows of `workflows` that are one workflow.
#[derive(Clone, Debug, Default)]
pub(super) struct Kin(Vec<i64>);

impl Identity {
    pub fn new(name: &str, header: &Header) -> Self {
        Self { name: name.to_owned(), file: header.file.clone(), workspace: header.workspace.clone() }
    }

    pub fn of(state: &RunState) -> Self {
        Self::new(&state.plan.name, &state.header)
    }

    fn file_name(&self) -> String {
        self.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn is_same_as(&self, earlier: &Self) -> bool {
        let is_same_place = self.workspace == earlier.workspace || !earlier.workspace.exists();
        self.file == earlier.file || (self.name == earlier.name && is_same_place)
    }
}

impl From<&Workflow> for Identity {
    fn from(Workflow { plan, file, workspace, .. }: &Workflow) -> Self {
        Self { name: plan.name.clone(), file: file.clone(), workspace: workspace.clone() }
    }
}

impl Kin {
    /// For `json_each`.
    pub fn as_json(&self) -> String {
        serde_json::Value::from(self.0.as_slice()).to_string()
    }
}

impl Ledger {
    pub(super) fn kin(&self, workflow: &Identity) -> Result<Kin> {
        let query = "SELECT key, name, file, workspace, home FROM workflows WHERE name = ? OR file_name = ?";
        let (mut kin, mut unvisited, mut is_direct) = (Vec::new(), vec![workflow.clone()], true);
        while let Some(known) = unvisited.pop() {
            for (key, then, now) in
                self.rows(query, params![known.name, known.file_name()], |row| self.whereabouts(row))?
            {
                // A file may have been renamed and then given another name, but one that is still there is its own.
                let may_join = !kin.contains(&key) && (is_direct || !now.file.exists());
                if may_join && (known.is_same_as(&now) || known.is_same_as(&then)) {
                    kin.push(key);
                    unvisited.extend((now != *workflow).then_some(now));
                }
            }
            is_direct = false;
        }
        Ok(Kin(kin))
    }

    /// A row's key, what it says, and what that would be after the ledger's move since.
    fn whereabouts(&self, row: &Row<'_>) -> Result<(i64, Identity, Identity)> {
        let path = |column| row.get::<_, String>(column).map(PathBuf::from);
        let then = Identity { name: row.get(1)?, file: path(2)?, workspace: path(3)? };
        let home = path(4)?;
        let moved = Move::between(&home, self.layout().home());
        let now = Identity { file: moved.of(&then.file), workspace: moved.of(&then.workspace), ..then.clone() };
        Ok((row.get(0)?, then, now))
    }

    /// The newest run of a workflow that does its work, as opposed to replaying or undoing it.
    pub fn newest_of(&self, workflow: &Identity) -> Result<Option<RunId>> {
        let query = "SELECT id FROM runs WHERE key = (
                         SELECT max((SELECT key FROM runs
                                     WHERE workflow = value AND NOT deleted
                                       AND summary ->> '$.kind' NOT IN ('replay', 'compensation')
                                     ORDER BY key DESC LIMIT 1))
                         FROM json_each(?))";
        Ok(self.rows(query, [self.kin(workflow)?.as_json()], run_id)?.pop())
    }

    pub fn is_run_of(&self, run: &RunId, workflow: &Identity) -> Result<bool> {
        let query = "SELECT id FROM runs WHERE id = ? AND workflow IN (SELECT value FROM json_each(?))";
        Ok(!self.rows(query, params![run.as_str(), self.kin(workflow)?.as_json()], run_id)?.is_empty())
    }

    pub fn has_had_task(&self, workflow: &Identity, name: &str) -> Result<bool> {
        let query = "SELECT 1 FROM json_each(?) CROSS JOIN tasks ON workflow = value AND name = ?";
        Ok(!self.rows(query, params![self.kin(workflow)?.as_json(), name], |_| Ok(()))?.is_empty())
    }

    /// Whether a run was started from this file.
    pub fn knows_file(&self, file: &Path) -> Result<bool> {
        let query = "SELECT 1 FROM workflows WHERE file_name = ? AND file = ?";
        let names = params![file.file_name().unwrap_or_default().to_string_lossy(), file.to_string_lossy()];
        Ok(!self.rows(query, names, |_| Ok(()))?.is_empty())
    }

    /// A recent run of the same workflow and inputs, in another lineage, that has succeeded or made a mutation since.
    pub fn overtaker(&self, run: &RunId) -> Result<Option<RunId>> {
        let known = "SELECT workflows.key, name, file, workspace, home FROM runs JOIN workflows ON workflow = workflows.key WHERE id = ?";
        let Some((.., workflow)) = self.rows(known, [run.as_str()], |row| self.whereabouts(row))?.pop() else {
            return Ok(None);
        };
        let query = "SELECT id FROM (
                         SELECT later.id, later.key, later.job FROM runs old, json_each(?2), runs later
                         WHERE old.id = ?1 AND later.key IN (
                             SELECT key FROM runs WHERE workflow = value AND inputs = old.inputs AND key > old.key
                             ORDER BY key DESC LIMIT 20)
                           AND later.lineage != old.lineage AND NOT later.deleted)
                     WHERE job = 'closed' OR EXISTS (
                         SELECT 1 FROM mutations WHERE run = key AND kind IN (0, 1) AND safety IN ('once', 'undeclared'))
                     ORDER BY key DESC LIMIT 1";
        Ok(self.rows(query, params![run.as_str(), self.kin(&workflow)?.as_json()], run_id)?.pop())
    }
}

impl Writer<'_> {
    /// The key of the row for a workflow, as it is known while the ledger is in `home`.
    pub(super) fn register(&self, workflow: &Identity, home: &Path) -> Result<i64> {
        let upsert = "INSERT INTO workflows (name, file, file_name, workspace, home) VALUES (?, ?, ?, ?, ?)
                      ON CONFLICT DO UPDATE SET file_name = file_name RETURNING key";
        let [file, workspace, home] = [&workflow.file, &workflow.workspace, home].map(Path::to_string_lossy);
        let row = params![workflow.name, file, workflow.file_name(), workspace, home];
        Ok(self.transaction.prepare_cached(upsert)?.query_row(row, |row| row.get(0))?)
    }
}
