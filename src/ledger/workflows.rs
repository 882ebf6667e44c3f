//! Which runs are of one workflow. It is known by its file, or by its name in its workspace, wherever the project is.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use rusqlite::{Params, params};

use super::database::{Ledger, json, run_id};
use super::error::Result;
use super::home::Move;
use super::summary::Summary;
use super::writer::Writer;
use crate::run::{Header, RunId, RunState};
use crate::workflow::{Digest, Plan, Task, Work, Workflow};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    name: String,
    file: PathBuf,
    workspace: PathBuf,
    outline: Digest,
}

/// A row of `workflows`: what it says, and what that would be after the ledger's move since.
struct WorkflowRow {
    key: i64,
    then: Identity,
    now: Identity,
    has_successor: bool,
}

/// The rows of `workflows` that are one workflow, and whether the file of each has gone.
#[derive(Clone, Debug, Default)]
pub(super) struct WorkflowKeys(BTreeMap<i64, bool>);

impl Identity {
    pub fn new(plan: &Plan, header: &Header) -> Self {
        Self::at(plan, &header.file, &header.workspace)
    }

    pub fn of(state: &RunState) -> Self {
        Self::new(&state.plan, &state.header)
    }

    fn at(plan: &Plan, file: &Path, workspace: &Path) -> Self {
        let outline = |(_, task): (_, &Task)| match &task.work {
            Work::Command(command) => (plan.tasks.written(task).name, command.program.to_string()),
            Work::Agent(ask) => (plan.tasks.written(task).name, ask.prompt.to_string()),
            _ => Default::default(),
        };
        let outline = Digest::of(&plan.tasks.iter().map(outline).collect::<BTreeSet<_>>());
        Self { name: plan.name.clone(), file: file.to_owned(), workspace: workspace.to_owned(), outline }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.file == other.file || (self.name == other.name && self.workspace == other.workspace)
    }
}

impl From<&Workflow> for Identity {
    fn from(workflow: &Workflow) -> Self {
        Self::at(&workflow.plan, &workflow.file, &workflow.workspace)
    }
}

impl WorkflowRow {
    fn has_gone(&self) -> bool {
        !self.now.file.exists() && !self.then.file.exists()
    }
}

impl WorkflowKeys {
    /// For `json_each`.
    pub fn as_json(&self) -> String {
        self.0.keys().copied().collect::<serde_json::Value>().to_string()
    }
}

fn file_name(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Ledger {
    pub(super) fn kin(&self, workflow: &Identity) -> Result<WorkflowKeys> {
        let alike = params![workflow.name, file_name(&workflow.file), workflow.outline.bytes()];
        let mut found = self.known("name = ? OR file_name = ? OR outline = ?", alike)?;
        // A file that is new here may be one that has gone, moved or renamed.
        let is_new = !found.iter().any(|it| workflow.file == it.now.file || workflow.file == it.then.file);
        let was_it = |it: &WorkflowRow| it.now.name == workflow.name || it.now.outline == workflow.outline;
        found.retain(|it| {
            workflow.is_same_as(&it.now)
                || workflow.is_same_as(&it.then)
                || (is_new && was_it(it) && !it.has_successor && it.has_gone())
        });
        let mut kin = WorkflowKeys::default();
        while let Some(row) = found.pop() {
            let has_gone = row.now.file != workflow.file && row.has_gone();
            if kin.0.insert(row.key, has_gone).is_none() {
                let file = row.then.file.to_str().filter(|_| has_gone);
                found.append(&mut self.known(
                    "successor = ? OR (file_name = ? AND file = ?)",
                    params![row.key, file_name(&row.then.file), file],
                )?);
            }
        }
        Ok(kin)
    }

    pub(super) fn kin_of(&self, run: &RunId) -> Result<WorkflowKeys> {
        let own = self.known("key = (SELECT workflow FROM runs WHERE id = ?)", [run.as_str()])?.pop();
        own.map_or(Ok(WorkflowKeys::default()), |own| self.kin(&own.now))
    }

    fn known(&self, condition: &str, params: impl Params) -> Result<Vec<WorkflowRow>> {
        let query =
            format!("SELECT key, name, file, workspace, outline, home, successor FROM workflows WHERE {condition}");
        self.rows(&query, params, |row| {
            let path = |column| row.get::<_, String>(column).map(PathBuf::from);
            let outline = row.get::<_, [u8; 32]>(4)?.into();
            let (then, home) = (Identity { name: row.get(1)?, file: path(2)?, workspace: path(3)?, outline }, path(5)?);
            let moved = Move::between(&home, self.layout().home());
            let now = Identity { file: moved.of(&then.file), workspace: moved.of(&then.workspace), ..then.clone() };
            Ok(WorkflowRow { key: row.get(0)?, then, now, has_successor: row.get::<_, Option<i64>>(6)?.is_some() })
        })
    }

    /// The newest run of a workflow that does its work, as opposed to replaying or undoing it.
    pub fn newest_of(&self, workflow: &Identity) -> Result<Option<RunId>> {
        let query = "SELECT id FROM runs WHERE key = (
                         SELECT max((SELECT key FROM runs
                                     WHERE workflow = value AND NOT deleted
                                       AND summary ->> '$.kind' NOT IN ('replay', 'compensation')
                                     ORDER BY key DESC LIMIT 1))
                         FROM json_each(?))";
        self.row(query, [self.kin(workflow)?.as_json()], run_id)
    }

    /// A workflow's latest runs that began a lineage, newest first.
    pub fn recent_of(&self, workflow: &Identity, limit: usize) -> Result<Vec<Summary>> {
        self.recent(&self.kin(workflow)?, limit)
    }

    /// The same for the workflow of a run.
    pub fn recent_beside(&self, run: &RunId, limit: usize) -> Result<Vec<Summary>> {
        self.recent(&self.kin_of(run)?, limit)
    }

    fn recent(&self, kin: &WorkflowKeys, limit: usize) -> Result<Vec<Summary>> {
        let query = "SELECT summary FROM json_each(?1), runs WHERE runs.key IN (
                         SELECT key FROM runs WHERE workflow = value AND NOT deleted AND summary ->> '$.kind' IN ('run', 'fork')
                         ORDER BY key DESC LIMIT ?2)
                     ORDER BY runs.key DESC LIMIT ?2";
        self.rows(query, params![kin.as_json(), limit as i64], |row| json(row, 0))
    }

    /// The run of its workflow that last succeeded before it, or else the first that did after it.
    pub fn last_success(&self, run: &RunId) -> Result<Option<RunId>> {
        let nearest = |side: &str, order: &str| {
            let query = format!(
                "SELECT id FROM runs WHERE workflow IN (SELECT value FROM json_each(?)) AND NOT deleted
                 AND key {side} (SELECT key FROM runs WHERE id = ?) AND summary ->> '$.status' = 'succeeded'
                 AND summary ->> '$.kind' NOT IN ('replay', 'compensation') ORDER BY key {order} LIMIT 1"
            );
            self.row(&query, params![self.kin_of(run)?.as_json(), run.as_str()], run_id)
        };
        nearest("<", "DESC")?.map_or_else(|| nearest(">", "ASC"), |found| Ok(Some(found)))
    }

    pub fn is_run_of(&self, run: &RunId, workflow: &Identity) -> Result<bool> {
        let query = "SELECT id FROM runs WHERE id = ? AND workflow IN (SELECT value FROM json_each(?))";
        self.has_row(query, params![run.as_str(), self.kin(workflow)?.as_json()])
    }

    pub fn has_had_task(&self, workflow: &Identity, name: &str) -> Result<bool> {
        let query = "SELECT 1 FROM json_each(?) CROSS JOIN tasks ON workflow = value AND name = ?";
        self.has_row(query, params![self.kin(workflow)?.as_json(), name])
    }

    /// The workflow that this file held when it was last given a new name or place, if any run was started from it.
    pub fn workflow_in(&self, file: &Path) -> Result<Option<Identity>> {
        let known = self.known("file_name = ?", [file_name(file)])?.into_iter().filter(|it| it.now.file == file);
        Ok(known.max_by_key(|it| it.key).map(|it| it.now))
    }

    /// For each run, a recent one of the same workflow and inputs, in another lineage, that has succeeded or made a
    /// mutation since.
    pub fn overtakers<'a>(&self, runs: impl IntoIterator<Item = &'a RunId>) -> Result<Vec<Option<RunId>>> {
        let query = "SELECT id FROM (
                         SELECT later.id, later.key, later.job FROM runs old, json_each(?2), runs later
                         WHERE old.id = ?1 AND later.key IN (
                             SELECT key FROM runs WHERE workflow = value AND inputs = old.inputs AND key > old.key
                             ORDER BY key DESC LIMIT 20)
                           AND later.lineage != old.lineage AND NOT later.deleted
                AND (later.slot IS old.slot OR (later.slot IS NULL AND NOT EXISTS (
                    SELECT 1 FROM runs WHERE workflow = value AND slot > old.slot AND key < later.key))))
                     WHERE job = 'closed' OR EXISTS (
                         SELECT 1 FROM mutations WHERE run = key AND kind IN (0, 1) AND safety IN ('once', 'undeclared'))
                     ORDER BY key DESC LIMIT 1";
        let mut kin = HashMap::new();
        let overtaker = |run: &RunId| {
            let workflow = self.row("SELECT workflow FROM runs WHERE id = ?", [run.as_str()], |row| {
                Ok(row.get::<_, Option<i64>>(0)?)
            })?;
            let kin = match kin.entry(workflow) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(self.kin_of(run)?.as_json()),
            };
            self.row(query, params![run.as_str(), *kin], run_id)
        };
        runs.into_iter().map(overtaker).collect()
    }
}

impl Writer<'_> {
    /// The key of the row for a workflow, as it is known while the ledger is in `home`.
    pub(super) fn register(&self, workflow: &Identity, home: &Path) -> Result<i64> {
        let kin = self.ledger.kin(workflow)?;
        let upsert =
            "INSERT INTO workflows (name, file, file_name, workspace, home, outline) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                      ON CONFLICT DO UPDATE SET outline = ?6 RETURNING key";
        let [file, workspace, home] = [&workflow.file, &workflow.workspace, home].map(Path::to_string_lossy);
        let row = params![workflow.name, file, file_name(&workflow.file), workspace, home, workflow.outline.bytes()];
        let key = self.transaction.prepare_cached(upsert)?.query_row(row, |row| row.get(0))?;
        for (gone, _) in kin.0.iter().filter(|(_, has_gone)| **has_gone) {
            self.execute("UPDATE workflows SET successor = ? WHERE key = ? AND successor IS NULL", params![key, gone])?;
        }
        Ok(key)
    }
}
