//! The ledger that an operator works on, and how the things in it are named.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::command_line::shown_path;
use super::error::Result;
use crate::ledger::{Layout, Ledger, LedgerError, RunLock, StateFolder, Summary};
use crate::registry::Location;
use crate::run::{ApprovalId, EffectId, Header, NextStep, Recorded, Refusal, RunId, RunState, RunStatus, Signed};
use crate::workflow::{self, OWN_FOLDER, Problem, TaskIx};

/// Stands in for `--registry`.
pub const REGISTRY_VARIABLE: &str = "OMATUI_REGISTRY";

/// A clone has a connection of its own, so each thread takes one.
#[derive(Debug)]
pub struct Store {
    layout: Layout,
    found: LedgerChoice,
    registry: Option<Location>,
    actor: String,
    ledger: OnceCell<Ledger>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LedgerChoice {
    /// At or above this folder, or to be started here.
    Nearest,
    /// By the operator, so that its absence is a mistake rather than a fresh start.
    Named,
    /// As the one that the workflow's earlier runs are in.
    ByWorkflow,
    /// For commands that will be typed somewhere else.
    FromAnywhere,
}

impl Clone for Store {
    fn clone(&self) -> Self {
        let (layout, registry, actor) = (self.layout.clone(), self.registry.clone(), self.actor.clone());
        Self { layout, registry, actor, ledger: OnceCell::new(), ..*self }
    }
}

impl Store {
    /// The ledger at `database`, else the nearest at or above this folder, else a new one here. Nothing is opened yet.
    pub fn locate(database: Option<PathBuf>, registry: Option<Location>, actor: Option<String>) -> Self {
        let here = env::current_dir().unwrap_or_default();
        let found = if database.is_some() { LedgerChoice::Named } else { LedgerChoice::Nearest };
        let database = database.or_else(|| nearest(&here)).unwrap_or_else(|| Layout::database_in(&here));
        let login = || ["USER", "LOGNAME"].into_iter().find_map(|name| env::var(name).ok());
        let actor = actor.or_else(login).unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()));
        let layout = Layout::new(&database).with_state_folder(StateFolder::of_user());
        Self { layout, found, registry, actor, ledger: OnceCell::new() }
    }

    /// The same operator, on another ledger.
    pub fn on(&self, database: PathBuf) -> Self {
        Self::locate(Some(database), self.registry.clone(), Some(self.actor.clone()))
    }

    /// The same store, whose commands can be typed in any folder.
    pub(super) fn for_any_folder(&self) -> Self {
        Self { found: LedgerChoice::FromAnywhere, ..self.clone() }
    }

    /// A path as it is typed in this store's commands.
    pub(super) fn typed_path(&self, path: &Path) -> String {
        if self.found == LedgerChoice::FromAnywhere { path.display().to_string() } else { shown_path(path) }
    }

    #[cfg(test)]
    pub fn without_state_folder(self) -> Self {
        Self { layout: self.layout.with_state_folder(None), ..self }
    }

    /// The ledger that a workflow file already has, if that is another than this one and none was named.
    pub fn of_workflow(&self, file: &Path) -> Option<Self> {
        let file = workflow::real_path(file);
        let at = |database| Self { found: LedgerChoice::ByWorkflow, ..self.on(database) };
        let knows_it =
            |store: &Self| store.ledger().is_ok_and(|ledger| ledger.workflow_in(&file).is_ok_and(|it| it.is_some()));
        let remembered = || self.layout.state_folder()?.ledger_of(&file).map(at);
        // One that is gone still counts if it is missed, so that the operator is told.
        let is_there = |store: &Self| store.layout.has_database() || store.loss().is_ok_and(|loss| loss.is_some());
        let beside_it =
            || nearest(&file).map(at).filter(|store| store.layout != self.layout && knows_it(store) && !knows_it(self));
        (self.found != LedgerChoice::Named)
            .then(|| remembered().filter(is_there).or_else(beside_it))?
            .filter(|it| it.layout != self.layout)
    }

    pub(super) fn check_is_ledger_of(&self, file: &Path) -> Result<()> {
        let Some(own) = self.of_workflow(file) else { return Ok(()) };
        let message = format!("the runs of {} are in {}", file.display(), own.layout.database().display());
        Err(Refusal::safety("other_ledger", message, own.command("open").path(file)).into())
    }

    pub(super) fn remember_ledger_of(&self, file: &Path) {
        if let Some(folder) = self.layout.state_folder().filter(|_| self.found != LedgerChoice::Named) {
            folder.remember_ledger(file, self.layout.database());
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The ledger's path, if commands typed here would not find it by themselves.
    pub fn named_database(&self) -> Option<&Path> {
        (self.found != LedgerChoice::Nearest).then(|| self.layout.database())
    }

    pub fn actor(&self) -> &str {
        &self.actor
    }

    pub fn signed(&self, reason: Option<&str>) -> Signed {
        Signed { actor: self.actor.clone(), reason: reason.map(str::to_owned) }
    }

    /// The registry that was chosen explicitly.
    pub fn chosen_registry(&self) -> Option<&Location> {
        self.registry.as_ref()
    }

    /// The registry that was chosen, else the ledger's own.
    pub fn registry(&self) -> Location {
        self.registry.clone().unwrap_or_else(|| Location::Folder(self.layout.policies()))
    }

    pub(super) fn ledger(&self) -> Result<&Ledger> {
        self.connect(Ledger::open)
    }

    /// `None` where nothing has been run yet, which to a listing is no error.
    pub(super) fn ledger_if_any(&self) -> Result<Option<&Ledger>> {
        (self.found == LedgerChoice::Named || self.layout.has_database()).then(|| self.ledger()).transpose()
    }

    /// Starts the ledger if there is none.
    pub fn create(&self) -> Result<()> {
        self.connect(Ledger::create)?;
        let ignore = self.layout.database().with_file_name(".gitignore");
        if ignore.parent().is_some_and(|folder| folder.ends_with(OWN_FOLDER)) && !ignore.exists() {
            fs::write(&ignore, "*\n").map_err(LedgerError::at(ignore))?;
        }
        Ok(())
    }

    fn connect(&self, open: fn(&Layout) -> std::result::Result<Ledger, LedgerError>) -> Result<&Ledger> {
        match self.ledger.get() {
            Some(ledger) => Ok(ledger),
            None => Ok(open(&self.layout).map(|ledger| self.ledger.get_or_init(|| ledger))?),
        }
    }

    /// A number that changes whenever any other store commits. An owner's death changes nothing: see [`Self::status`].
    pub fn version(&self) -> Result<i64> {
        Ok(self.ledger()?.data_version()?)
    }

    /// A run by its id, by any unique prefix of it, or as `last`.
    pub fn find_run(&self, name: &str) -> Result<RunId> {
        let ledger = self.ledger()?;
        let found = match name {
            "last" => ledger.newest(1)?.into_iter().map(|run| run.id).collect(),
            "" => Vec::new(),
            prefix => ledger.starting_with(prefix)?,
        };
        match found.as_slice() {
            [run] => Ok(run.clone()),
            [] => Err(Refusal::unknown("run", name, NextStep::ListRuns).into()),
            several => {
                let several: Vec<&str> = several.iter().map(RunId::as_str).collect();
                let message = format!("`{name}` could be {}", several.join(" or "));
                Err(Refusal::input("ambiguous_id", message, "type more of the id").into())
            }
        }
    }

    /// An effect by its id, whose run may be named in any way. A run alone will do if one effect is meant by it.
    pub fn find_effect(&self, name: &str) -> Result<EffectId> {
        if let Ok(id) = name.parse::<EffectId>() {
            return Ok(EffectId { run: self.find_kept_run(id.run.as_str())?, ..id });
        }
        let state = self.load(&self.find_run(name.split('-').next().unwrap_or(name))?)?;
        let number = only(state.effects().map(|(number, _)| number))
            .or_else(|| only(state.uncertain.union(&state.in_flight).copied()));
        let unknown = || Refusal::unknown("effect", name, NextStep::ListEffects { run: state.header.id.clone() });
        Ok(state.effect_id(number.ok_or_else(unknown)?))
    }

    /// As [`Self::find_effect`].
    pub fn find_approval(&self, name: &str) -> Result<ApprovalId> {
        if let Ok(id) = name.parse::<ApprovalId>() {
            return Ok(ApprovalId { run: self.find_run(id.run.as_str())?, ..id });
        }
        let state = self.load(&self.find_run(name.split('-').next().unwrap_or(name))?)?;
        // Only if the run has never asked anything else, so that a short name cannot come to mean another question.
        let (run, numbers) = (&state.header.id, Vec::from_iter(state.approvals().map(|(number, _)| number)));
        let list = NextStep::ListApprovals { run: run.clone() };
        match numbers[..] {
            [only] => Ok(state.approval_id(only)),
            [] => Err(Refusal::unknown("approval", name, list).into()),
            _ => {
                let message = format!("run {run} has asked more than once, so `{name}` does not say which you mean");
                Err(Refusal { message, ..Refusal::unknown("approval", name, list) }.into())
            }
        }
    }

    /// As [`Self::find_run`], or by its whole id a deleted run whose mutations are still remembered.
    pub fn find_kept_run(&self, name: &str) -> Result<RunId> {
        if self.ledger()?.remembers(&name.into())? { Ok(name.into()) } else { self.find_run(name) }
    }

    pub fn load(&self, run: &RunId) -> Result<RunState> {
        Ok(self.ledger()?.load(run)?)
    }

    pub fn catch_up(&self, state: &mut RunState) -> Result<()> {
        Ok(self.ledger()?.catch_up(state)?)
    }

    pub fn header(&self, run: &RunId) -> Result<Header> {
        Ok(self.ledger()?.header(run)?)
    }

    /// The events after number `seq`, to apply to a state that has seen that many.
    pub fn events_after(&self, run: &RunId, seq: u64) -> Result<Vec<Recorded>> {
        Ok(self.ledger()?.events_after(run, seq)?)
    }

    /// A run's status as an onlooker sees it: one that should be running but has no owner is interrupted.
    pub fn status(&self, run: &RunId, recorded: RunStatus) -> Result<RunStatus> {
        if recorded != RunStatus::Running || RunLock::is_held(&self.layout, run) {
            return Ok(recorded);
        }
        // The owner may have finished since `recorded` was read. If so, the caller will soon see that for itself.
        let still_running = self.ledger()?.summary(run)?.is_some_and(|now| now.status == RunStatus::Running);
        Ok(if still_running { RunStatus::Interrupted } else { recorded })
    }

    /// Up to `limit` runs, newest first.
    pub fn runs(&self, limit: usize) -> Result<Vec<Summary>> {
        self.as_seen(self.ledger_if_any()?.map_or(Ok(Vec::new()), |ledger| ledger.newest(limit))?)
    }

    /// As [`Ledger::open_runs`], with each run's status as it is now.
    pub(super) fn open_runs(&self, limit: usize) -> Result<Vec<Summary>> {
        self.as_seen(self.ledger_if_any()?.map_or(Ok(Vec::new()), |ledger| ledger.open_runs(limit))?)
    }

    /// The runs that name this one as their source, oldest first.
    pub fn children(&self, run: &RunId) -> Result<Vec<Summary>> {
        self.as_seen(self.ledger()?.children(run)?)
    }

    /// The runs of this one's lineage that have not been deleted, oldest first.
    pub fn lineage_of(&self, run: &RunId) -> Result<Vec<Summary>> {
        let kept = self.ledger()?.lineage_of(run)?.into_iter().filter(|(_, is_deleted)| !is_deleted);
        self.as_seen(kept.map(|(summary, _)| summary).collect())
    }

    /// Those of which only the mutations are left.
    pub fn deleted_of_lineage(&self, run: &RunId) -> Result<Vec<RunId>> {
        let deleted = self.ledger()?.lineage_of(run)?.into_iter().filter(|(_, is_deleted)| *is_deleted);
        Ok(deleted.map(|(summary, _)| summary.id).collect())
    }

    /// `None` if the run has been deleted.
    pub fn summary(&self, run: &RunId) -> Result<Option<Summary>> {
        Ok(self.as_seen(Vec::from_iter(self.ledger()?.summary(run)?))?.pop())
    }

    pub(super) fn as_seen(&self, mut runs: Vec<Summary>) -> Result<Vec<Summary>> {
        for run in &mut runs {
            run.status = self.status(&run.id, run.status)?;
            if run.status == RunStatus::Interrupted {
                run.attention = run.if_interrupted.take();
            }
        }
        Ok(runs)
    }
}

fn nearest(path: &Path) -> Option<PathBuf> {
    // One in a folder that may not be entered is still the nearest.
    let is_there =
        |database: &PathBuf| database.try_exists().unwrap_or_else(|_| database.parent().is_some_and(Path::exists));
    path.ancestors().map(Layout::database_in).find(is_there)
}

pub fn find_task(state: &RunState, name: &str) -> Result<TaskIx> {
    let tasks = &state.plan.tasks;
    let by_prefix = || {
        only(
            tasks
                .iter()
                .filter(|(_, task)| !task.is_scaffold() && task.id.as_str().starts_with(name))
                .map(|(ix, _)| ix),
        )
    };
    let by_label = || only(tasks.iter().filter(|(_, task)| task.own_names().any(|it| it == name)).map(|(ix, _)| ix));
    let unknown = || Refusal::unknown("task", name, Problem::unknown("task", name, tasks.ids()).hint);
    Ok(tasks.find(name).or_else(by_label).or_else(by_prefix).ok_or_else(unknown)?)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
