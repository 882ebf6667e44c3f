//! Starts the repairs of several runs. Each has its own plan, record and guard, and one refusal stops no other.

use std::collections::{BTreeSet, HashMap};

use super::error::Result;
use super::repair::RepairRequest;
use super::store::Store;
use crate::ledger::Summary;
use crate::repair::{RepairOptions, RepairPlan};
use crate::run::{RunId, RunKind, RunState, RunStatus};
use crate::workflow::{Digest, TaskId, Work};

/// How the name of the lock begins on which the repairs of a batch take turns.
pub const BATCH_LOCK: &str = "repairs-of-";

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
            if run.status == RunStatus::Paused && run.failed.is_empty() && run.uncertain.is_empty() {
                return Ok(Some("it only waits, and nothing in it has failed".to_owned()));
            }
            let same = runs.iter().zip(&jobs).filter(|(_, job)| *job == own).map(|(it, _)| &it.header);
            let same = same.filter(|it| !matches!(it.kind, RunKind::Replay | RunKind::Compensation));
            let newest = same.max_by_key(|it| (it.created_at, &it.id)).filter(|it| it.id != run.header.id);
            Ok(newest.map(|newest| format!("run {} is a later try with the same inputs", newest.id)))
        };
        runs.iter().zip(&jobs).map(why).collect()
    }

    /// Gives each repair an owner that outlives this process, and says what became of each.
    pub fn start_repairs(&self, repairs: &[SeenRepair], pacing: Pacing) -> Vec<Result<RunId>> {
        let mut first_in = HashMap::new();
        let commit = |SeenRepair { request, options, seen }: &SeenRepair| {
            let first =
                first_in.entry(self.header(&request.source)?.workspace).or_insert_with(|| request.source.clone());
            let queue = (pacing == Pacing::InTurn).then(|| format!("{BATCH_LOCK}{first}"));
            self.commit_queued(request, options, *seen, queue)
        };
        // None starts until all are recorded, since what it does to the workspace would make the other plans stale.
        let committed = Vec::from_iter(repairs.iter().map(commit));
        committed.into_iter().map(|run| run?.detach(self)).collect()
    }
}

/// For each plan, why it cannot start with the others, if it cannot.
///
/// All are checked against the workspace before any starts. So none may do again, in a folder that they share, what
/// another reuses: that could replace the files on which the reused result rests. Those that run the least go first.
pub fn clashes(plans: &[&RepairPlan]) -> Vec<Option<String>> {
    let work = |plan: &RepairPlan, ids: &[TaskId]| {
        let (header, tasks) = (&plan.preview.header, &plan.preview.plan.tasks);
        let meant = ids.iter().filter_map(|id| Some(&tasks[tasks.find(id.as_str())?]));
        let acting = meant.filter(|task| task.work != Work::Gather && !task.work.only_waits());
        let names = acting.flat_map(|task| task.artifacts.iter().cloned().chain([task.name()]));
        BTreeSet::from_iter(names.map(|name| (header.workspace.clone(), name)))
    };
    let mut order = Vec::from_iter(0..plans.len());
    order.sort_by_key(|place| plans[*place].rerun_tasks.len());
    let (mut all_run, mut all_reused, mut clashes) = (BTreeSet::new(), BTreeSet::new(), vec![None; plans.len()]);
    for place in order {
        let [runs, reuses] = [&plans[place].rerun_tasks, &plans[place].reused_tasks].map(|ids| work(plans[place], ids));
        clashes[place] = runs.intersection(&all_reused).chain(reuses.intersection(&all_run)).next().map(|(_, name)| {
            format!("`{name}` would be made again for one run while another reuses it; repair this one afterwards")
        });
        if clashes[place].is_none() {
            all_run.extend(runs);
            all_reused.extend(reuses);
        }
    }
    clashes
}
