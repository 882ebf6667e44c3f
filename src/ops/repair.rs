//! Gathers the facts that the repair planner needs, and commits a plan that still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::effects::on_a_worker;
use super::error::Result;
use super::launch::{Launch, has_owner, stale_plan};
use super::masking::Masking;
use super::observations::Workspace;
use super::owned::Owned;
use super::store::Store;
use crate::engine::{ProbeRequest, elsewhere, keep_artifact, now};
use crate::ledger::{Identity, LedgerError, Stamp};
use crate::repair::{self, RepairOptions, RepairPlan, Situation, Timeline};
use crate::run::guard::Elsewhere;
use crate::run::{
    Header, Hint, History, NextStep, Recorded, Refusal, Remedy, RunId, RunKind, RunState, RunStatus, Vouched, abandon,
};
use crate::workflow::schema::{Data, Safety};
use crate::workflow::{self, Digest, Given, Plan, Source, Work};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RepairTarget {
    /// A repair, by this corrected workflow.
    File(PathBuf),
    /// A retry, by the source's own plan.
    Stored,
    /// A retry as agentctl spells it, with a file that must still give the source's own plan.
    Unchanged(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RepairRequest {
    pub source: RunId,
    pub target: RepairTarget,
    /// Each `--input K=V`, as typed.
    pub inputs: BTreeMap<String, String>,
    /// The variables to change.
    pub vars: Data,
    /// This is new work, whatever other runs of its job have done. It takes a reason.
    pub again: bool,
    pub reason: Option<String>,
}

impl RepairRequest {
    pub fn new(source: RunId, target: RepairTarget) -> Self {
        Self { source, target, inputs: BTreeMap::new(), vars: Data::new(), again: false, reason: None }
    }
}

/// The facts of one moment. Any number of plans can be made against them without reading anything twice.
pub struct Repair {
    pub source: RunState,
    probe_requests: Vec<ProbeRequest>,
    /// The events that `source` has been given to end it, if it was unfinished.
    ending: Vec<Recorded>,
    request: RepairRequest,
    history: History,
    elsewhere: Elsewhere,
    /// The runs of which only the mutations are left.
    deleted: BTreeSet<RunId>,
    target: Arc<Plan>,
    header: Header,
    stamp: Stamp,
    masking: Masking,
    workspace: Workspace,
    timeline: Timeline,
    later: Vec<RunState>,
    queue: Option<String>,
}

impl Store {
    /// Reads what planning needs. Touches nothing.
    pub fn examine(&self, request: &RepairRequest) -> Result<Repair> {
        let (ledger, run) = (self.ledger()?, &request.source);
        let before = ledger.header(run)?;
        // The stamp comes first, so that whatever is added while the rest is read shows at the commit.
        let stamp = ledger.stamp(&before.lineage)?;
        if let (RunKind::Compensation, Some(undone)) = (before.kind, &before.source) {
            let hint = NextStep::Compensate { run: undone.clone(), task: None }
                .within(format!("{{}} undoes what is left; to do the work again, name run {undone}"));
            return Err(Refusal::input("not_repairable", format!("run {run} is a compensation"), hint).into());
        }
        let kind = if matches!(request.target, RepairTarget::File(_)) { RunKind::Repair } else { RunKind::Retry };
        let mut header = Header { again: request.again, ..self.child_header(&before, kind, request.reason.as_deref()) };
        self.check_lineage_is_idle(&header)?;
        let target = self.target(request, &before, &mut header)?;
        let mut source = self.load(run)?;
        self.check_same_workflow(&source, &target, &header)?;
        let mut header = source.hand_secrets_to(header, &target);
        let masking = Masking::of(&RunState::new(header.clone(), target.clone(), source.blobs.clone()));
        header.signed.reason = header.signed.reason.map(|reason| masking.text(&reason));
        let ending = self.end_in_memory(&mut source, &header)?;
        let history = self.lineage(&source)?;
        let preview = RunState::new(header.clone(), target.clone(), source.blobs.clone());
        let elsewhere = Elsewhere {
            undone: ledger.undone_since_taken(&source)?,
            ..elsewhere(ledger, &preview, target.tasks.iter().map(|(task, _)| task))?
        };
        let beside = elsewhere.precedents.values().flatten();
        let pasts = history.all().iter().chain(beside.clone().map(|it| &it.past));
        let mut deleted = BTreeSet::new();
        for run in pasts.map(|past| &past.effect.run).collect::<BTreeSet<_>>() {
            deleted.extend(ledger.summary(run)?.is_none().then(|| run.clone()));
        }
        let beside = beside.filter(|it| !it.is_running && it.past.safety == Safety::Once).map(|it| &it.past);
        let probe_requests =
            self.probe_requests(history.all().iter().chain(beside).filter(|past| past.is_in_doubt()), &target)?;
        let workspace = self.workspace(&source, &preview, masking.0.clone());
        let (timeline, later) = self.timeline(&source, &preview, &workspace)?;
        Ok(Repair {
            request: request.clone(),
            source,
            probe_requests,
            ending,
            history,
            elsewhere,
            deleted,
            target,
            header,
            stamp,
            masking,
            workspace,
            timeline,
            later,
            queue: None,
        })
    }

    /// A run by any of its names, where `last` is the newest of the workflow in `file`.
    pub fn find_run_of(&self, file: &Path, name: &str) -> Result<RunId> {
        if name != "last" {
            return self.find_run(name);
        }
        let workflow = match self.ledger()?.workflow_in(&workflow::real_path(file))? {
            Some(known) => known,
            None => Identity::from(&workflow::load(file, &Given::default())?),
        };
        let none = || Refusal {
            message: format!("the workflow in {} has no run in this ledger", file.display()),
            ..Refusal::unknown(
                "run",
                name,
                NextStep::ListRuns.within("{} lists the runs; name one by its id to repair it with this file"),
            )
        };
        Ok(self.ledger()?.newest_of(&workflow)?.ok_or_else(none)?)
    }

    fn check_same_workflow(&self, source: &RunState, target: &Plan, header: &Header) -> Result<()> {
        let (run, theirs) = (&source.header.id, &source.header.file);
        if header.file == *theirs || self.ledger()?.is_run_of(run, &Identity::new(target, header))? {
            return Ok(());
        }
        if source.plan.name != target.name && !target.tasks.ids().any(|id| source.plan.tasks.find(id).is_some()) {
            let message =
                format!("run {run} is of `{}`, and has no task in common with `{}`", source.plan.name, target.name);
            return Err(
                Refusal::input("other_workflow", message, format!("its own file is {}", theirs.display())).into()
            );
        }
        if header.signed.stated_reason().is_none() {
            let message = format!("run {run} is of another workflow, {}", theirs.display());
            let own = NextStep::Repair { file: Some(theirs.clone()), run: run.clone() };
            let meant = NextStep::RepairAcross { file: header.file.clone(), run: run.clone() };
            let hint = Hint::new("{}, or if this is meant, {}", [own, meant]);
            return Err(Refusal::safety("other_workflow", message, hint).into());
        }
        Ok(())
    }

    /// A paused or interrupted source is planned on as it will be once the repair has ended it.
    fn end_in_memory(&self, source: &mut RunState, repair: &Header) -> Result<Vec<Recorded>> {
        let run = source.header.id.clone();
        match self.status(&run, source.status)? {
            RunStatus::Running => return Err(has_owner(&run).into()),
            RunStatus::Paused | RunStatus::Interrupted => self.check_no_survivor(source)?,
            _ => return Ok(Vec::new()),
        }
        let mut in_flight = source.in_flight.iter().filter_map(|number| Some((*number, source.effect(*number)?)));
        if let Some((number, _)) = in_flight.find(|(_, effect)| effect.request.call.queue().is_some()) {
            return Err(on_a_worker(&source.effect_id(number)).into());
        }
        let signed = self.signed(Some(&format!("{} {} took its place", repair.kind, repair.id)));
        Ok(abandon(source, signed).into_iter().map(|event| source.advance(now(), event)).collect())
    }

    /// The plan to run, with what it says of files and inputs written into `header`.
    fn target(&self, request: &RepairRequest, before: &Header, header: &mut Header) -> Result<Arc<Plan>> {
        let mut given = Given { inputs: request.inputs.clone(), ..carried_from(before) };
        given.vars.extend(request.vars.clone());
        header.vars.clone_from(&given.vars);
        let file = match &request.target {
            RepairTarget::File(file) => file,
            RepairTarget::Unchanged(file) => self.unchanged(file, before)?,
            RepairTarget::Stored if !request.vars.is_empty() => self.unchanged(&before.file, before)?,
            RepairTarget::Stored => {
                let mut plan = self.ledger()?.plan(&before.id)?;
                // An input may decide the items of a fan-out, and only the file says how.
                if given.inputs.is_empty() || !plan.tasks.iter().any(|(_, task)| task.work == Work::Gather) {
                    let resolved = given.resolve_stored(&plan);
                    header.given = resolved.map_err(|it| Refusal::input("unknown_input", it.message, it.hint))?;
                    Arc::make_mut(&mut plan).inputs.extend(header.given.clone());
                    return Ok(plan);
                }
                self.unchanged(&before.file, before)?
            }
        };
        let workflow = workflow::load(file, &given)?.complete()?;
        (header.file, header.workspace, header.given) = (workflow.file, workflow.workspace, workflow.given);
        Ok(Arc::new(workflow.plan))
    }

    /// Whether an unfinished run would go on by a plan that its workflow file no longer gives.
    pub fn is_outdated(&self, state: &RunState) -> bool {
        let header = &state.header;
        let is_from_file = header.kind != RunKind::Compensation && header.file.exists();
        !state.status.is_finished() && is_from_file && self.unchanged(&header.file, header).is_err()
    }

    /// `file`, if it still gives the plan of the run.
    fn unchanged<'a>(&self, file: &'a Path, run: &Header) -> Result<&'a Path> {
        if workflow::load(file, &carried_from(run))?.plan.does_the_same_as(&*self.ledger()?.plan(&run.id)?) {
            return Ok(file);
        }
        let message = format!("{} has changed since run {}", file.display(), run.id);
        let hint = NextStep::Repair { file: Some(file.to_owned()), run: run.id.clone() };
        Err(Refusal::safety("workflow_changed", message, hint).into())
    }

    /// Examines and plans again, and starts the repair only if that gives the very plan that the operator saw.
    pub fn commit_repair(&self, request: &RepairRequest, options: &RepairOptions, seen: Digest) -> Result<Owned> {
        self.commit_queued(request, options, seen, None)
    }

    /// The same, under the lock `queue` if the workflow has none of its own.
    pub(super) fn commit_queued(
        &self,
        request: &RepairRequest,
        options: &RepairOptions,
        seen: Digest,
        queue: Option<String>,
    ) -> Result<Owned> {
        let repair = Repair { queue, ..self.examine(request)? };
        let plan = repair.plan(options)?;
        // A plan that is now blocked is refused for its block, which says more than that it is stale.
        if plan.plan_digest == seen || !plan.compatible { repair.commit(self, plan) } else { Err(stale_plan().into()) }
    }
}

fn carried_from(run: &Header) -> Given {
    Given { carried: run.given.clone(), vars: run.vars.clone(), team: run.team.clone(), ..Given::default() }
}

impl Repair {
    pub fn plan(&self, options: &RepairOptions) -> Result<RepairPlan> {
        let Self { source, history, elsewhere, header, workspace, timeline, later, .. } = self;
        let target = self.target.clone();
        let supply = options.supply.iter().map(|(task, result)| (task.clone(), self.masking.result(result))).collect();
        let options = &RepairOptions { supply, ..options.clone() };
        let mut plan = repair::plan(
            &Situation { source, history, elsewhere, later, timeline, target, header, observations: workspace },
            options,
        )?;
        plan.probes = self.probe_requests.iter().map(|probe_request| probe_request.effect.clone()).collect();
        for block in &mut plan.blocked_reuse {
            block.remedies.retain(|it| !matches!(it, Remedy::RepairInstead { run } if self.deleted.contains(run)));
        }
        Ok(plan)
    }

    /// The probes to ask before it starts, after which it is examined again.
    pub fn probes(&self, options: &RepairOptions) -> Vec<ProbeRequest> {
        self.probe_requests
            .iter()
            .map(|it| ProbeRequest { unrelated: options.unrelated.clone(), ..it.clone() })
            .collect()
    }

    /// What a file holds as the result of the task that is so named. Planning reports a name that no task has.
    pub fn result_for(&self, name: &str, file: &Source) -> Result<Vouched> {
        let mut tasks = self.target.tasks.iter().chain(self.source.plan.tasks.iter()).map(|(_, task)| task);
        let task = tasks.find(|task| task.own_names().any(|own| own == name));
        Ok(Vouched::for_task(file, task.map(|task| (&*self.target, task)))?)
    }

    /// Puts missing artifacts back, stores those that nobody collected, and creates the run.
    pub fn commit(self, store: &Store, plan: RepairPlan) -> Result<Owned> {
        if let Some(block) = plan.blocked_reuse.first() {
            let message = format!("`{}`: {}", block.task_id, block.message);
            let hint = "follow one of its remedies";
            return Err(Refusal::safety("blocked", message, hint).into());
        }
        for (path, file) in &plan.restored_artifacts {
            self.workspace.blobs.restore(file, &self.workspace.files.workspace.join(path)).map_err(|error| {
                let message = format!("{path} ({}) cannot be put back: {error}", file.digest);
                Refusal::safety("artifact_integrity", message, "plan again")
            })?;
        }
        for (path, file) in &plan.collected_artifacts {
            let path = self.workspace.files.workspace.join(path);
            if keep_artifact(&self.workspace.blobs, &self.masking.0, &path).map_err(LedgerError::at(&path))? != *file {
                return Err(stale_plan().into());
            }
        }
        store.launch(Launch {
            asked: store.repair_command(&RepairRequest { again: false, reason: None, ..self.request }, &plan.options),
            header: plan.preview.header,
            plan: self.target,
            opening: plan.opening,
            planned_at: Some(self.stamp),
            queue: self.queue,
            note: Some(self.timeline.now().clone()),
            ends: (!self.ending.is_empty()).then_some((self.source, self.ending)),
        })
    }
}
