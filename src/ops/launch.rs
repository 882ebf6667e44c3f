//! Creates runs. A lineage has at most one unfinished run, and the transaction that creates one sees to it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::command_line::CommandLine;
use super::error::Result;
use super::owned::Owned;
use super::remote::check_runnable;
use super::store::Store;
use crate::engine::{look, now};
use crate::ledger::{RunLock, Stamp};
use crate::registry::Location;
use crate::run::rules::job::lock_name;
use crate::run::rules::scope::TaskScope;
use crate::run::{Event, Header, Hint, NextStep, Note, Recorded, Refusal, RunId, RunKind, RunState};
use crate::workflow::{Plan, calendar};

/// A run that is about to be created.
pub(super) struct Launch {
    /// The command that asks for it, without `--again` and its reason.
    pub asked: CommandLine,
    pub header: Header,
    pub plan: Arc<Plan>,
    pub opening: Vec<Event>,
    /// The lineage as it was when `opening` was worked out.
    pub planned_at: Option<Stamp>,
    /// The unfinished run whose place it takes, and the events that end that.
    pub ends: Option<(RunState, Vec<Recorded>)>,
    /// The workspace as it was when `opening` was worked out.
    pub note: Option<Note>,
    /// The lock that it takes if its workflow names none.
    pub queue: Option<String>,
}

impl Launch {
    /// A run that executes all of its plan.
    pub fn afresh(asked: CommandLine, header: Header, plan: Arc<Plan>) -> Self {
        Self {
            asked,
            header,
            plan,
            opening: vec![Event::RunStarted {}],
            planned_at: None,
            ends: None,
            note: None,
            queue: None,
        }
    }
}

impl Store {
    pub(super) fn new_header(&self, file: PathBuf, workspace: PathBuf) -> Header {
        let header = Header::new(fastrand::u128(..), now(), self.signed(None), file, workspace);
        let zone = calendar::zone(None).ok().and_then(|zone| zone.iana_name().map(str::to_owned));
        Header { registry: self.registry_folder(), zone, ..header }
    }

    pub(super) fn child_header(&self, source: &Header, kind: RunKind, reason: Option<&str>) -> Header {
        let header = source.child(kind, fastrand::u128(..), now(), self.signed(reason));
        Header { registry: self.registry_folder().or(source.registry.clone()), ..header }
    }

    fn registry_folder(&self) -> Option<PathBuf> {
        match self.chosen_registry()? {
            Location::Folder(folder) => std::path::absolute(folder).ok(),
            Location::Postgres(_) => None,
        }
    }

    /// Records a new run, unless the guard says no in the very transaction that would.
    pub(super) fn launch(
        &self,
        Launch { asked, header, plan, opening, planned_at, ends, note, queue }: Launch,
    ) -> Result<Owned> {
        let executes = header.kind != RunKind::Replay;
        if executes {
            check_runnable(&plan)?;
            check_workspace(&header)?;
        }
        let now = now();
        let header = match &header.source {
            // A repair's header has them already, from the source that it was planned on.
            Some(source) if !header.kind.mends() => self.load(source)?.hand_secrets_to(header, &plan),
            _ => header,
        };
        let mut state = RunState::new(Header { created_at: now, ..header }, plan.clone(), self.layout().values());
        let events: Vec<_> = opening.into_iter().map(|event| state.advance(now, event)).collect();
        if executes && state.header.kind != RunKind::Compensation {
            state.header.lock = lock_of(&state)?.or(queue);
        }
        let header = &state.header;
        if header.again && header.signed.stated_reason().is_none() {
            let message = "`--again` needs a reason";
            let hint = "say why this is new work, with --reason";
            return Err(Refusal::input("reason_required", message, hint).into());
        }
        self.check_records(&state, &asked)?;
        self.create()?;
        self.notice_interruptions()?;
        let ledger = self.ledger()?;
        let looked = || executes.then(|| look(ledger, &state, &[], None, BTreeSet::new()));
        let note = note.map(Ok).or_else(looked).transpose()?;
        let _source_lock = ends.as_ref().map(|(source, _)| self.take_lock(&source.header.id)).transpose()?;
        let writer = ledger.write()?;
        self.check_lineage_is_idle(header)?;
        if planned_at.is_some() && planned_at != Some(ledger.stamp(&header.lineage)?) {
            return Err(stale_plan().into());
        }
        if executes && header.kind != RunKind::Compensation {
            self.check_slot(&state, &asked)?;
            let elsewhere = self.check_start(&state, &asked)?;
            writer.pass(&if header.again { elsewhere.open_runs() } else { BTreeSet::new() })?;
        }
        if let Some((source, ending)) = &ends {
            writer.append(source, ending)?;
        }
        // The lock comes before the commit, so that nobody ever sees the run without an owner.
        let lock = self.take_lock(&header.id)?;
        writer.create(&plan, &state, &events)?;
        note.iter().try_for_each(|note| writer.add_note(header, note))?;
        writer.commit()?;
        if header.again {
            ledger.accept_loss();
        }
        self.remember_ledger_of(&header.file);
        Ok(Owned { state, lock })
    }

    pub(super) fn take_lock(&self, run: &RunId) -> Result<RunLock> {
        Ok(RunLock::take(self.layout(), run)?.ok_or_else(|| has_owner(run))?)
    }

    /// A repair ends the run that it repairs. A compensation may go ahead beside the paused run that it undoes, and a
    /// replay beside anything.
    pub(super) fn check_lineage_is_idle(&self, header: &Header) -> Result<()> {
        let is_source = |run: &RunId| header.source.as_ref() == Some(run);
        let tolerated = |run: &RunId| match header.kind {
            RunKind::Compensation | RunKind::Repair | RunKind::Retry => is_source(run),
            kind => kind == RunKind::Replay && !is_source(run),
        };
        let unfinished = self.ledger()?.unfinished(&header.lineage)?;
        match unfinished.into_iter().find(|run| *run != header.id && !tolerated(run)) {
            Some(run) => Err(unfinished_run(&run).into()),
            None => Ok(()),
        }
    }
}

pub(super) fn lock_of(state: &RunState) -> Result<Option<String>> {
    let name = state.plan.lock.as_ref().map(|template| lock_name(template, &TaskScope::of_run(state))).transpose();
    Ok(name.map_err(|why| Refusal::input("invalid_lock", why.message, "correct `lock`, or the input that it reads"))?)
}

/// A run that follows from another works in the same folder, which may have been moved since.
fn check_workspace(header: &Header) -> Result<()> {
    let Some(source) = header.source.as_ref().filter(|_| header.kind != RunKind::Compensation) else { return Ok(()) };
    if header.workspace.is_dir() {
        return Ok(());
    }
    let message = format!("the folder of run {source}, {}, is gone", header.workspace.display());
    let hint = NextStep::Repair { file: None, run: source.clone() }
        .within("put it back, or give the workflow where it is now: {}");
    Err(Refusal::input("workspace_missing", message, hint).into())
}

pub fn unfinished_run(run: &RunId) -> Refusal {
    let hint = Hint::new(
        "let it end ({} if it has stopped), or {}",
        [NextStep::Resume { run: Some(run.clone()) }, NextStep::Cancel { run: run.clone() }],
    );
    Refusal::safety("unfinished_run", format!("run {run} of this lineage has not finished"), hint)
}

pub fn has_owner(run: &RunId) -> Refusal {
    let message = format!("the owner of run {run} is alive");
    let hint = NextStep::Kill { run: run.clone() }.within("wait for it, or {}");
    Refusal::safety("owner_alive", message, hint)
}

pub fn stale_plan() -> Refusal {
    let message = "something has changed since this plan was made, so nothing was started";
    Refusal::safety("plan_stale", message, "plan again")
}
