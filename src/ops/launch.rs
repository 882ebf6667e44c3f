//! Creates runs. A lineage has at most one unfinished run, and the transaction that creates one sees to it.

use std::{path::PathBuf, sync::Arc};

use super::{error::Result, owned::Owned, remote::check_runnable, store::Store};
use crate::{
    engine::now,
    ledger::{RunLock, Stamp},
    registry::Location,
    run::{Event, Header, Refusal, RunId, RunKind, RunState},
    workflow::Plan,
};

impl Store {
    pub(super) fn new_header(&self, file: PathBuf, workspace: PathBuf) -> Header {
        let header = Header::new(fastrand::u128(..), now(), self.signed(None), file, workspace);
        Header { registry: self.registry_folder(), ..header }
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

    /// Records a new run. `planned_at` is the lineage as it was when `opening` was worked out.
    pub(super) fn launch(
        &self,
        header: Header,
        plan: Arc<Plan>,
        opening: Vec<Event>,
        planned_at: Option<Stamp>,
    ) -> Result<Owned> {
        if header.kind != RunKind::Replay {
            check_runnable(&plan)?;
            check_workspace(&header)?;
        }
        self.create()?;
        let (ledger, now) = (self.ledger()?, now());
        // The lock comes first, so that nobody ever sees the run without an owner.
        let lock = RunLock::take(self.layout(), &header.id)?.ok_or_else(|| has_owner(&header.id))?;
        let mut state = RunState::new(Header { created_at: now, ..header }, plan.clone());
        let events: Vec<_> = opening.into_iter().map(|event| state.advance(now, event)).collect();
        let writer = ledger.write()?;
        self.check_lineage_is_idle(&state.header)?;
        if planned_at.is_some() && planned_at != Some(ledger.stamp(&state.header.lineage)?) {
            return Err(stale_plan().into());
        }
        writer.create(&plan, &state, &events)?;
        writer.commit()?;
        Ok(Owned { state, lock })
    }

    /// A compensation may go ahead beside the paused run that it undoes, and a replay beside anything.
    pub(super) fn check_lineage_is_idle(&self, header: &Header) -> Result<()> {
        let is_source = |run: &RunId| header.source.as_ref() == Some(run);
        let tolerated = |run: &RunId| match header.kind {
            RunKind::Compensation => is_source(run),
            kind => kind == RunKind::Replay && !is_source(run),
        };
        let unfinished = self.ledger()?.unfinished(&header.lineage)?;
        match unfinished.into_iter().find(|run| *run != header.id && !tolerated(run)) {
            Some(run) => Err(unfinished_run(&run).into()),
            None => Ok(()),
        }
    }
}

/// A run that follows from another works in the same folder, which may have been moved since.
fn check_workspace(header: &Header) -> Result<()> {
    let Some(source) = header.source.as_ref().filter(|_| header.kind != RunKind::Compensation) else { return Ok(()) };
    if header.workspace.is_dir() {
        return Ok(());
    }
    let message = format!("the folder of run {source}, {}, is gone", header.workspace.display());
    let hint = format!("put it back, or give the workflow where it is now: `omatui repair FILE {source}`");
    Err(Refusal::input("workspace_missing", message, hint).into())
}

pub fn unfinished_run(run: &RunId) -> Refusal {
    let hint = format!("let it end (`omatui resume {run}` if it has stopped), or `omatui cancel {run}`");
    Refusal::safety("unfinished_run", format!("run {run} of this lineage has not finished"), hint)
}

pub fn has_owner(run: &RunId) -> Refusal {
    Refusal::safety(
        "owner_alive",
        format!("the owner of run {run} is alive"),
        format!("wait for it, or `omatui cancel {run} --kill`"),
    )
}

pub fn stale_plan() -> Refusal {
    Refusal::safety(
        "plan_stale",
        "something has changed since this plan was made, so nothing was started",
        "plan again",
    )
}
