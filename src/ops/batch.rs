//! Starts the repairs of several runs. Each has its own plan, record and guard, and one refusal stops no other.

use super::error::Result;
use super::repair::RepairRequest;
use super::store::Store;
use crate::ledger::Summary;
use crate::repair::RepairOptions;
use crate::run::{RunId, RunState, RunStatus};
use crate::workflow::Digest;

/// A repair, with the digest of the plan that its operator saw.
#[derive(Clone)]
pub struct SeenRepair {
    pub request: RepairRequest,
    pub options: RepairOptions,
    pub seen: Digest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pacing {
    /// Runs of a workflow share its folder, so each waits for the one before, unless the workflow has its own lock.
    #[default]
    InTurn,
    SideBySide,
}

impl Store {
    /// For each of these runs, why a batch should leave it alone, if it should.
    pub fn needless_repairs(&self, runs: &[RunState]) -> Result<Vec<Option<String>>> {
        let job = |run: &RunState| (run.header.file.clone(), run.header.slot, Digest::of(&run.plan.inputs));
        let jobs = Vec::from_iter(runs.iter().map(job));
        let why = |(run, own): (&RunState, _)| {
            let has_done_it =
                |it: &Summary| it.status == RunStatus::Succeeded && (it.kind.mends() || it.id == run.header.id);
            if let Some(success) = self.lineage_of(&run.header.id)?.into_iter().rfind(has_done_it) {
                return Ok(Some(format!("{} {} has succeeded", success.kind, success.id)));
            }
            let same = runs.iter().zip(&jobs).filter(|(_, job)| *job == own).map(|(it, _)| &it.header);
            let newest = same.max_by_key(|it| (it.created_at, &it.id)).filter(|it| it.id != run.header.id);
            Ok(newest.map(|newest| format!("run {} is a later try with the same inputs", newest.id)))
        };
        runs.iter().zip(&jobs).map(why).collect()
    }

    /// Gives each repair an owner that outlives this process, and says what became of each.
    pub fn start_repairs(&self, repairs: &[SeenRepair], pacing: Pacing) -> Vec<Result<RunId>> {
        let commit = |SeenRepair { request, options, seen }: &SeenRepair| {
            let workspace = self.header(&request.source)?.workspace;
            let first = repairs
                .iter()
                .map(|it| &it.request.source)
                .find(|run| self.header(run).is_ok_and(|it| it.workspace == workspace));
            let queue = first.filter(|_| pacing == Pacing::InTurn).map(|first| format!("repairs-of-{first}"));
            self.commit_queued(request, options, *seen, queue)
        };
        // None starts until all are recorded, since what it does to the workspace would make the other plans stale.
        let committed = Vec::from_iter(repairs.iter().map(commit));
        committed.into_iter().map(|run| run?.detach(self)).collect()
    }
}
