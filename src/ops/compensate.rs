//! Undoing what a run did.

use std::sync::Arc;

use super::{
    error::Result,
    launch::{has_owner, unfinished_run},
    owned::Owned,
    store::Store,
};
use crate::{
    repair::{Compensation, Undoing, plan_compensation},
    run::{Event, Header, Refusal, RunId, RunKind, RunState, RunStatus},
    workflow::schema::OnRunFailure,
};

impl Store {
    pub fn plan_compensation(&self, run: &RunId, task: Option<&str>, undoing: &Undoing) -> Result<Compensation> {
        let source = self.load(run)?;
        match self.status(run, source.status)? {
            RunStatus::Running => Err(has_owner(run).into()),
            RunStatus::Interrupted => Err(unfinished_run(run).into()),
            _ => Ok(plan_compensation(&source, &self.lineage(&source)?, task, undoing)?),
        }
    }

    /// Starts the undo steps as a linked run. Each that succeeds marks the effects that it undid as compensated.
    pub fn compensate(
        &self,
        run: &RunId,
        task: Option<&str>,
        undoing: &Undoing,
        reason: Option<&str>,
    ) -> Result<Owned> {
        let source = self.header(run)?;
        let stamp = self.ledger()?.stamp(&source.lineage)?;
        let Compensation { plan, undoes, undeclared } = self.plan_compensation(run, task, undoing)?;
        if plan.tasks.is_empty() {
            let refusal = match undeclared.first() {
                Some(task) => Refusal::safety(
                    "no_undo_step",
                    format!("`{task}` declares no `compensate`"),
                    format!("undo it by hand, then `omatui compensate {run} --task {task} --manual --reason TEXT`"),
                ),
                None => Refusal::safety(
                    "nothing_to_undo",
                    format!("run {run} has no applied effect left to undo"),
                    format!("omatui effects list {run}"),
                ),
            };
            return Err(refusal.into());
        }
        let header = Header { undoes, ..self.child_header(&source, RunKind::Compensation, reason) };
        self.launch(header, Arc::new(plan), vec![Event::RunStarted {}], Some(stamp))
    }

    /// The compensation that a run which has just ended asks for by `compensation.onFailure: automatic`.
    pub fn compensate_automatically(&self, ended: &RunState) -> Result<Option<Owned>> {
        let run = &ended.header.id;
        let wanted = ended.status == RunStatus::Failed && ended.plan.compensation.on_failure == OnRunFailure::Automatic;
        if !wanted || self.plan_compensation(run, None, &Undoing::Declared)?.plan.tasks.is_empty() {
            return Ok(None);
        }
        self.compensate(
            run,
            None,
            &Undoing::Declared,
            Some("the run failed, and its workflow compensates automatically"),
        )
        .map(Some)
    }
}
