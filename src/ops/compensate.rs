//! Undoing what a run did.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::error::Result;
use super::launch::{Launch, has_owner, unfinished_run};
use super::owned::Owned;
use super::store::Store;
use super::variables::refuse_if_changed;
use crate::engine::AUTOMATIC_REASON;
use crate::ledger::Summary;
use crate::repair::{CompensationPlan, Undoing, plan_compensation};
use crate::run::rules::dependence::Excuses;
use crate::run::{EffectOutcome, Header, Mutation, NextStep, Refusal, RunId, RunKind, RunState, RunStatus};
use crate::workflow::TaskIx;

impl Store {
    pub fn plan_compensation(&self, run: &RunId, task: Option<&str>, undoing: &Undoing) -> Result<CompensationPlan> {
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
        again: bool,
        unrelated: &BTreeSet<String>,
    ) -> Result<Owned> {
        let source = self.header(run)?;
        // A paused run that someone has just resumed has an owner, though it does not say so yet.
        let is_paused = self.summary(run)?.is_some_and(|it| it.status == RunStatus::Paused);
        let _lock = is_paused.then(|| self.take_lock(run)).transpose()?;
        let stamp = self.ledger()?.stamp(&source.lineage)?;
        let (planned, undone, mut excuses) =
            (self.plan_compensation(run, task, undoing)?, self.load(run)?, Excuses::new(unrelated));
        let changed = self.changed_for_undo(&undone, &planned, &mut excuses)?;
        let CompensationPlan { plan, undoes, undeclared } = planned;
        if plan.tasks.is_empty() {
            let refusal = match undeclared.first() {
                Some(task) => Refusal::safety(
                    "no_undo_step",
                    format!("`{task}` declares no `compensate`"),
                    NextStep::CompensateByHand { run: run.clone(), task: task.clone() }
                        .within("undo it by hand, then {}"),
                ),
                None => Refusal::safety(
                    "nothing_to_undo",
                    format!("run {run} has no applied effect left to undo"),
                    NextStep::ListEffects { run: run.clone() },
                ),
            };
            return Err(refusal.into());
        }
        let header = Header {
            undoes,
            again,
            unrelated: excuses.matched,
            ..self.child_header(&source, RunKind::Compensation, reason)
        };
        let by_hand = matches!(undoing, Undoing::Manual(_)).then_some("--manual");
        let asked =
            self.command("compensate").arg(run).each("--task", task).args(by_hand).each("--unrelated", unrelated);
        refuse_if_changed(&changed, &undone, asked.clone())?;
        self.launch(Launch { planned_at: Some(stamp), ..Launch::afresh(asked, header, Arc::new(plan)) })
    }

    /// The compensation that a failed run asked for by `compensation.onFailure: automatic`, if it is still to be done.
    pub(super) fn owed_compensation(&self, failed: &RunState, unrelated: &BTreeSet<String>) -> Result<Option<Owned>> {
        let (run, children) = (&failed.header.id, self.children(&failed.header.id)?);
        if !failed.owes_compensation() {
            return Ok(None);
        }
        if let Some(undo) = children.iter().find(|it| it.kind == RunKind::Compensation && !it.status.is_finished()) {
            return self.resume(&undo.id, unrelated).map(Some);
        }
        // Once an operator has gone on from it in any way, what is undone is for them to say.
        let is_taken_up = children.iter().any(|it| it.kind == RunKind::Compensation || it.kind.mends());
        if is_taken_up || self.plan_compensation(run, None, &Undoing::Declared)?.plan.tasks.is_empty() {
            return Ok(None);
        }
        self.compensate(run, None, &Undoing::Declared, Some(AUTOMATIC_REASON), false, unrelated).map(Some)
    }
}

impl Store {
    /// The tasks whose results a run has from an earlier one, and whose work has been undone since.
    pub fn undone_since_reused(&self, state: &RunState) -> Result<BTreeSet<TaskIx>> {
        let is_an_undo = |run: &Summary| run.kind == RunKind::Compensation;
        if state.header.source.is_none() || !self.lineage_of(&state.header.id)?.iter().any(is_an_undo) {
            return Ok(BTreeSet::new());
        }
        let history = self.lineage(state)?;
        let undone = history.all().iter().filter(|it| it.outcome == EffectOutcome::Compensated);
        let is_reused = |past: &Mutation| {
            let task = state.plan.tasks.counterpart(&past.identity)?;
            state.task(task).provenance.as_ref().filter(|it| it.run == past.effect.run).map(|_| task)
        };
        Ok(undone.filter_map(is_reused).collect())
    }
}
