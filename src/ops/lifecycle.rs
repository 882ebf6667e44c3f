//! Starting, resuming and cancelling a run.

use std::{path::PathBuf, sync::Arc};

use super::{
    effects::still_running,
    error::Result,
    launch::{has_owner, unfinished_run},
    owned::Owned,
    remote::check_runnable,
    store::Store,
};
use crate::{
    ledger::RunLock,
    run::{Decision, Event, Header, Refusal, RunId, RunKind, RunState, RunStatus},
    workflow::Workflow,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exactness {
    /// The plan may be patched, if the workflow allows it.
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

impl Store {
    /// `team` is the file that the workflow was loaded with, if any.
    pub fn start(&self, workflow: Workflow, team: Option<PathBuf>, exactness: Exactness) -> Result<Owned> {
        if (workflow.exact || exactness == Exactness::Exact) && workflow.plan.recovery.is_repairable() {
            let message = "an exact run cannot have `recovery.mode: repairable`";
            return Err(Refusal::input("exact_is_fixed", message, "drop --exact, or set `mode: fixed`").into());
        }
        let team = team.and_then(|team| std::path::absolute(team).ok());
        let header = Header { given: workflow.given, team, ..self.new_header(workflow.file, workflow.workspace) };
        self.launch(header, Arc::new(workflow.plan), vec![Event::RunStarted {}], None)
    }

    /// Takes over a paused or interrupted run. A task whose effect is in doubt goes on waiting for its verdict.
    pub fn resume(&self, run: &RunId) -> Result<Owned> {
        let lock = RunLock::take(self.layout(), run)?.ok_or_else(|| has_owner(run))?;
        let state = self.load(run)?;
        if state.status.is_finished() {
            let message = format!("run {run} has already {}", state.status);
            let (retry, repair) = (self.command("retry"), self.command("repair").path(&state.header.file));
            let hint = format!("`{}` or `{}` goes on from it in a new run", retry.arg(run), repair.arg(run));
            return Err(Refusal::safety("run_finished", message, hint).into());
        }
        check_runnable(&state.plan)?;
        if let Some((effect, _)) = self.survivors(&state).into_iter().next() {
            return Err(still_running(&effect).into());
        }
        if state.header.kind != RunKind::Compensation && state.stop.is_none() {
            self.check_nothing_undone(&state)?;
        }
        Ok(Owned { state, lock })
    }

    fn check_nothing_undone(&self, state: &RunState) -> Result<()> {
        let run = &state.header.id;
        if let Some(compensation) = self.ledger()?.unfinished(&state.header.lineage)?.iter().find(|other| *other != run)
        {
            return Err(unfinished_run(compensation).into());
        }
        let history = self.lineage(state)?;
        let undone = state.tasks().find(|(task, ..)| history.was_undone(state, *task));
        undone.map_or(Ok(()), |(_, task, _)| {
            let message = format!("`{}` was compensated, and the rest of run {run} would build on it", task.id);
            Err(Refusal::safety("work_undone", message, format!("`omatui cancel {run}`, then `omatui retry {run}`"))
                .into())
        })
    }

    /// Records the cancel. A run that has no owner to see it through is returned, for the caller to drive to its end.
    pub fn cancel(&self, run: &RunId, stopping: Stopping, reason: Option<&str>) -> Result<Option<Owned>> {
        let mut state = self.load(run)?;
        let is_owned = || RunLock::is_held(self.layout(), run);
        let killed = stopping == Stopping::Kill && !is_owned() && self.kill_survivors(&state)? > 0;
        if killed && state.status.is_finished() {
            return Ok(None);
        }
        self.decide(&mut state, if stopping == Stopping::Kill { &Decision::Kill } else { &Decision::Cancel }, reason)?;
        self.adopt_if_idle(&state)
    }

    /// After a decision: the run, if it needs an owner to go on. A live owner will see the decision by itself.
    pub fn go_on(&self, run: &RunId) -> Result<Option<Owned>> {
        match self.summary(run)?.map(|summary| summary.status) {
            Some(RunStatus::Paused | RunStatus::Interrupted) => self.resume(run).map(Some),
            _ => Ok(None),
        }
    }

    fn adopt_if_idle(&self, state: &RunState) -> Result<Option<Owned>> {
        let run = &state.header.id;
        if self.status(run, state.status)? == RunStatus::Running {
            return Ok(None);
        }
        RunLock::take(self.layout(), run)?.map(|lock| Ok(Owned { state: self.load(run)?, lock })).transpose()
    }
}
