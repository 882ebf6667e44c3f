//! The two verbs that take a finished run whole: fork executes all of it again, and replay none of it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::error::Result;
use super::launch::{Launch, unfinished_run};
use super::owned::Owned;
use super::store::Store;
use crate::repair;
use crate::run::guard::{Asker, Proposed, Question};
use crate::run::{EffectId, Header, Mutation, NextStep, Refusal, RunId, RunKind, RunState};
use crate::workflow::TaskId;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ForkPlan {
    pub compatible: bool,
    pub source_run_id: RunId,
    pub rerun_tasks: Vec<TaskId>,
    /// The tasks whose mutations it would do again, which takes a reason.
    pub repeated_tasks: Vec<TaskId>,
    /// While there are any, it is refused.
    pub uncertain_effects: Vec<EffectId>,
}

impl Store {
    pub fn plan_fork(&self, run: &RunId) -> Result<ForkPlan> {
        let source = self.finished(run)?;
        if let Some(other) = self.ledger()?.unfinished(&source.header.lineage)?.first() {
            return Err(unfinished_run(other).into());
        }
        let history = self.lineage(&source)?;
        // Another run of the lineage may have done a task's work under another name, so its tasks count too.
        let is_repeated =
            |past: &&Mutation| Question::new(Asker::Plan, Proposed::Same).given([(*past).clone()]).obstacle().is_some();
        let applied = history.all().iter().filter(|past| past.undoes.is_empty()).filter(is_repeated);
        let tasks = &source.plan.tasks;
        let repeated: BTreeSet<_> = applied
            .map(|past| tasks.counterpart(&past.identity).map_or((None, &past.task), |it| (Some(it), &tasks[it].id)))
            .collect();
        let uncertain_effects: Vec<_> =
            history.all().iter().filter(|it| it.is_in_doubt()).map(|it| it.effect.clone()).collect();
        let written = source.listed_tasks().filter(|(.., run)| run.added_by.is_none());
        Ok(ForkPlan {
            compatible: uncertain_effects.is_empty(),
            source_run_id: run.clone(),
            rerun_tasks: written.map(|(_, task, _)| task.id.clone()).collect(),
            repeated_tasks: repeated.into_iter().map(|(_, id)| id.clone()).collect(),
            uncertain_effects,
        })
    }

    /// Runs everything again, on purpose, as a new lineage. A reason says what `--again` does.
    pub fn fork(&self, run: &RunId, reason: Option<&str>) -> Result<Owned> {
        let plan = self.plan_fork(run)?;
        if let Some(effect) = plan.uncertain_effects.first() {
            let message = format!("nobody knows whether effect {effect} happened");
            let hint = NextStep::InspectEffect { effect: effect.clone() };
            return Err(Refusal::safety("unreconciled_effect", message, hint).into());
        }
        let again = self.signed(reason).stated_reason().is_some();
        if let Some(task) = plan.repeated_tasks.first().filter(|_| !again) {
            let message =
                format!("a fork would repeat what `{task}` did ({} such tasks in all)", plan.repeated_tasks.len());
            let hint = NextStep::Fork { run: run.clone() }.within("say why that is wanted: {}");
            return Err(Refusal::safety("reason_required", message, hint).into());
        }

        let header = Header { again, ..self.child_header(&self.header(run)?, RunKind::Fork, reason) };
        self.launch(Launch::afresh(self.command("fork").arg(run), header, self.ledger()?.plan(run)?))
    }

    /// Makes a linked run with the same outcomes. It is finished as soon as it exists.
    pub fn replay(&self, run: &RunId) -> Result<RunState> {
        let source = self.finished(run)?;
        let header = self.child_header(&source.header, RunKind::Replay, None);
        let opening = repair::replay(&source, self.events_after(run, 0)?);
        let afresh = Launch::afresh(self.command("replay").arg(run), header, self.ledger()?.plan(run)?);
        Ok(self.launch(Launch { opening, ..afresh })?.state)
    }

    fn finished(&self, run: &RunId) -> Result<RunState> {
        let state = self.load(run)?;
        if state.header.kind == RunKind::Compensation {
            let message = format!("run {run} is a compensation");
            let hint = "name the run that it undid";
            return Err(Refusal::input("not_repeatable", message, hint).into());
        }
        if state.status.is_finished() { Ok(state) } else { Err(unfinished_run(run).into()) }
    }
}
