//! `compensation.onFailure: automatic`. The run that undoes a failure is created in the commit that records it.

use std::sync::Arc;

use super::clock::now;
use crate::{
    ledger::{Ledger, LedgerError, RunLock, Writer},
    repair::{CompensationPlan, Undoing, plan_compensation},
    run::{Event, Header, Refusal, RunKind, RunState, Signed},
};

pub const AUTOMATIC_REASON: &str = "the run failed, and its workflow compensates automatically";

/// What became of a failed run's duty to undo its work.
#[derive(Debug)]
pub enum AutomaticCompensation {
    Started(Box<RunState>, RunLock),
    /// It is owed still, and `resume` takes it up once this is out of the way.
    Refused(Refusal),
}

/// `None` if nothing is to be undone.
pub fn take_up(
    ledger: &Ledger,
    writer: &Writer<'_>,
    failed: &RunState,
    actor: &str,
) -> Result<Option<AutomaticCompensation>, LedgerError> {
    if !failed.owes_compensation() {
        return Ok(None);
    }
    let mut history = ledger.history(&failed.header.lineage, &failed.header.id)?;
    history.add_run(failed);
    let (plan, undoes) = match plan_compensation(failed, &history, None, &Undoing::Declared) {
        Ok(CompensationPlan { plan, .. }) if plan.tasks.is_empty() => return Ok(None),
        Ok(CompensationPlan { plan, undoes, .. }) => (Arc::new(plan), undoes),
        Err(refusal) => return Ok(Some(AutomaticCompensation::Refused(refusal))),
    };
    let signed = Signed { actor: actor.to_owned(), reason: Some(AUTOMATIC_REASON.to_owned()) };
    let header = Header { undoes, ..failed.header.child(RunKind::Compensation, fastrand::u128(..), now(), signed) };
    let lock = RunLock::take(ledger.layout(), &header.id)?.ok_or(LedgerError::Busy)?;
    let mut undo = RunState::new(header, Arc::clone(&plan), failed.blobs.clone());
    let started = undo.advance(now(), Event::RunStarted {});
    writer.create(&plan, &undo, &[started])?;
    Ok(Some(AutomaticCompensation::Started(Box::new(undo), lock)))
}
