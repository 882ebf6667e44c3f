//! Starting, resuming and cancelling a run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::effects::still_running;
use super::error::{Error, Result};
use super::launch::{Launch, lock_of, unfinished_run};
use super::owned::Owned;
use super::remote::check_runnable;
use super::repair::{RepairRequest, RepairTarget};
use super::store::Store;
use crate::ledger::{Identity, RunLock};
use crate::repair::RepairOptions;
use crate::run::{Decision, Header, Hint, NextStep, Refusal, RunId, RunKind, RunState, RunStatus, Time};
use crate::workflow::schema::Schedule;
use crate::workflow::{Plan, TaskId, Workflow};

/// What an operator says of a run, beside its workflow and inputs.
#[derive(Clone, Debug, Default)]
pub struct Starting {
    /// The file that the workflow was loaded with, if any.
    pub team: Option<PathBuf>,
    pub exactness: Exactness,
    /// This is new work, whatever other runs of its job have done. It takes a reason.
    pub again: bool,
    pub reason: Option<String>,
    /// The tasks that are gone, and that no new task repeats.
    pub waive: Vec<String>,
    /// The slot of the schedule that it is for.
    pub slot: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exactness {
    /// The plan may be patched, if the workflow allows it.
    #[default]
    AsWritten,
    /// These very tasks, and no others.
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopping {
    /// Admit nothing new, and let running tasks settle.
    Drain,
    /// Also end the running commands, down to their grandchildren.
    Kill,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForegoneRepair {
    pub source: RunId,
    pub reused: Vec<TaskId>,
}

impl Store {
    pub fn start(&self, workflow: Workflow, starting: Starting) -> Result<Owned> {
        self.launch(self.prepare(workflow, starting)?)
    }

    /// Whether the guard would let [`Self::start`] through at this moment. Changes nothing.
    pub fn check_guard(&self, workflow: Workflow, starting: Starting) -> Result<()> {
        let Launch { asked, header, plan, .. } = self.prepare(workflow, starting)?;
        let mut state = RunState::new(header, plan, self.layout().values());
        state.header.lock = lock_of(&state)?;
        self.check_records(&state, &asked)?;
        if self.layout().has_database() { self.check_start(&state, &asked).map(drop) } else { Ok(()) }
    }

    fn prepare(
        &self,
        workflow: Workflow,
        Starting { team, exactness, again, reason, waive, slot }: Starting,
    ) -> Result<Launch> {
        if (workflow.exact || exactness == Exactness::Exact) && workflow.plan.recovery.is_repairable() {
            let message = "an exact run cannot have `recovery.mode: repairable`";
            return Err(Refusal::input("exact_is_fixed", message, "drop --exact, or set `mode: fixed`").into());
        }
        self.check_is_ledger_of(&workflow.file)?;
        let workflow = workflow.complete()?;
        let new = self.header_for(&workflow.file, &workflow.workspace, workflow.plan.schedule.as_ref(), slot);
        let header = Header {
            given: workflow.given,
            vars: workflow.vars,
            team: team.and_then(|team| std::path::absolute(team).ok()),
            again,
            signed: self.signed(reason.as_deref()),
            waived: waive,
            ..new
        };
        let plan = Arc::new(workflow.plan);
        self.check_waived(&header, &plan)?;
        Ok(Launch::afresh(self.run_command(&header, &plan), header, plan))
    }

    pub(super) fn header_for(
        &self,
        file: &Path,
        workspace: &Path,
        schedule: Option<&Schedule>,
        slot: Option<Time>,
    ) -> Header {
        let header = self.new_header(file.to_owned(), workspace.to_owned());
        Header { slot, zone: schedule.and_then(|it| it.timezone.clone()).or(header.zone.clone()), ..header }
    }

    fn check_waived(&self, header: &Header, plan: &Plan) -> Result<()> {
        for name in &header.waived {
            let workflow = Identity::new(plan, header);
            if !self.ledger_if_any()?.map_or(Ok(false), |ledger| ledger.has_had_task(&workflow, name))? {
                let message = format!("no run of `{}` has had a task `{name}`", plan.name);
                return Err(Refusal::input("unknown_task", message, "--waive takes a task that is gone").into());
            }
        }
        Ok(())
    }

    /// Takes over a paused or interrupted run. A task whose effect is in doubt goes on waiting for its verdict. Of a
    /// failed run, takes over the compensation that it still owes.
    pub fn resume(&self, run: &RunId, unrelated: &BTreeSet<String>) -> Result<Owned> {
        self.notice_interruptions()?;
        let lock = self.take_lock(run)?;
        let state = self.load(run)?;
        if state.status.is_finished() {
            drop(lock);
            let message = format!("run {run} has already ended ({})", state.status);
            let repair = NextStep::Repair { file: Some(state.header.file.clone()), run: run.clone() };
            let hint =
                Hint::new("{} or {} goes on from it in a new run", [NextStep::Retry { run: run.clone() }, repair]);
            return self
                .owed_compensation(&state, unrelated)?
                .ok_or_else(|| Refusal::safety("run_finished", message, hint).into());
        }
        check_runnable(&state.plan)?;
        self.check_no_survivor(&state)?;
        match (state.header.kind, &state.stop) {
            (_, Some(_)) => {}
            (RunKind::Compensation, None) => {
                let anew = |refused: Error| match refused {
                    Error::Refused(refusal) => {
                        Refusal { hint: NextStep::Cancel { run: run.clone() }.into(), ways: Vec::new(), ..refusal }
                            .into()
                    }
                    other => other,
                };
                self.check_records(&state, &self.command("resume")).map_err(anew)?;
            }
            (_, None) => {
                self.check_nothing_undone(&state)?;
                self.check_records(&state, &self.command("retry").arg(run))?;
                self.check_resume(&state)?;
            }
        }
        self.adopt(state, lock, unrelated)
    }

    pub(super) fn check_no_survivor(&self, state: &RunState) -> Result<()> {
        self.survivors(state).first().map_or(Ok(()), |(effect, _)| Err(still_running(effect).into()))
    }

    fn check_nothing_undone(&self, state: &RunState) -> Result<()> {
        let run = &state.header.id;
        if let Some(compensation) = self.ledger()?.unfinished(&state.header.lineage)?.iter().find(|other| *other != run)
        {
            return Err(unfinished_run(compensation).into());
        }
        let (history, taken) = (self.lineage(state)?, self.ledger()?.undone_since_taken(state)?);
        let undone = state.tasks().find(|(task, _, run)| history.was_undone(state, *task) || run.has_taken(&taken));
        undone.map_or(Ok(()), |(_, task, _)| {
            let message = format!("`{}` was compensated, and the rest of run {run} would build on it", task.id);
            Err(Refusal::safety("work_undone", message, NextStep::Retry { run: run.clone() }).into())
        })
    }

    /// Records the cancel. A run that has no owner to see it through is returned, for the caller to drive to its end.
    pub fn cancel(&self, run: &RunId, stopping: Stopping, reason: Option<&str>) -> Result<Option<Owned>> {
        self.notice_interruptions()?;
        let mut state = self.load(run)?;
        let is_owned = || RunLock::is_held(self.layout(), run);
        let killed = stopping == Stopping::Kill && !is_owned() && self.kill_survivors(&state)? > 0;
        if killed && state.status.is_finished() {
            return Ok(None);
        }
        self.decide(&mut state, if stopping == Stopping::Kill { &Decision::Kill } else { &Decision::Cancel }, reason)?;
        // A clean-up must not overtake the command whose work it is to take down.
        if !state.clean_ups.is_empty() && !is_owned() {
            self.check_no_survivor(&state)?;
        }
        self.adopt_if_idle(&state)
    }

    /// After a decision: the run, if it needs an owner to go on. A live owner will see the decision by itself.
    pub fn go_on(&self, run: &RunId) -> Result<Option<Owned>> {
        match self.summary(run)?.map(|summary| summary.status) {
            Some(RunStatus::Paused | RunStatus::Interrupted) => self.resume(run, &BTreeSet::new()).map(Some),
            _ => Ok(None),
        }
    }

    fn adopt_if_idle(&self, state: &RunState) -> Result<Option<Owned>> {
        let run = &state.header.id;
        if self.status(run, state.status)? == RunStatus::Running {
            return Ok(None);
        }
        RunLock::take(self.layout(), run)?.map(|lock| self.adopt(self.load(run)?, lock, &BTreeSet::new())).transpose()
    }

    /// What a repair would reuse, if the workflow's newest run had these inputs and did not succeed. This is only ever
    /// a remark, so whatever keeps that repair from being planned is no error.
    pub fn foregone_repair(&self, workflow: &Workflow) -> Option<ForegoneRepair> {
        let source = self.ledger_if_any().ok()??.newest_of(&Identity::from(workflow)).ok()??;
        let has_failed = matches!(self.summary(&source).ok()??.status, RunStatus::Failed | RunStatus::Cancelled);
        let Header { given, vars, .. } = self.header(&source).ok()?;
        (has_failed && given == workflow.given && vars == workflow.vars).then_some(())?;
        let target = RepairTarget::File(workflow.file.clone());
        let request = RepairRequest::new(source, target);
        let reused = self.examine(&request).ok()?.plan(&RepairOptions::default()).ok()?.reused_tasks;
        (!reused.is_empty()).then_some(ForegoneRepair { source: request.source, reused })
    }
}
