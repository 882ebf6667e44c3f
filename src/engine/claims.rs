//! Tells which of other runs' claims to a lock still stand, and what those runs hold against this one.

use std::cell::{Cell, RefCell};

use super::probe::left_of;
use crate::ledger::{Ledger, LedgerError, RunLock, StoredClaim};
use crate::run::guard::{Elsewhere, JobState, Tie};
use crate::run::rules::readiness::yet_to_execute;
use crate::run::{EffectId, EffectOutcome, Header, LockHolder, OtherClaims, RunId, RunKind, RunState, RunStatus};
use crate::workflow::TaskIx;

pub struct LockLookup<'a> {
    ledger: &'a Ledger,
    header: Header,
    was_asked: Cell<bool>,
    /// The pure core knows nothing of storage, so what goes wrong while it asks waits here for [`Self::finish`].
    failure: RefCell<Option<LedgerError>>,
}

impl<'a> LockLookup<'a> {
    pub fn new(ledger: &'a Ledger, Header { id, lineage, .. }: &Header) -> Self {
        Self {
            ledger,
            header: Header { id: id.clone(), lineage: lineage.clone(), ..Header::default() },
            was_asked: Cell::default(),
            failure: RefCell::default(),
        }
    }

    /// Says whether anything was asked. A decision that asked must be made again if anyone else has committed since.
    pub fn finish(self) -> Result<bool, LedgerError> {
        self.failure.into_inner().map_or(Ok(self.was_asked.get()), Err)
    }

    fn or_failed<T: Default>(&self, result: Result<T, LedgerError>) -> T {
        result.map_err(|error| self.failure.replace(Some(error))).unwrap_or_default()
    }
}

impl OtherClaims for LockLookup<'_> {
    fn ahead(&self, name: &str, task: Option<TaskIx>) -> Option<LockHolder> {
        self.was_asked.set(true);
        self.or_failed(first_in_line(self.ledger, &self.header, name, task))
    }

    fn awaited_by_holder(&self, name: &str) -> Option<(RunId, Vec<String>)> {
        self.or_failed(self.ledger.awaited_by_holder(name))
    }

    fn has_survivor(&self, effect: &EffectId, outcome: EffectOutcome) -> bool {
        left_of(self.ledger.layout(), effect, outcome).is_some()
    }

    fn objection(&self, state: &RunState) -> Option<String> {
        let executing = if state.header.kind == RunKind::Compensation { Vec::new() } else { yet_to_execute(state) };
        let stopped = self
            .or_failed(elsewhere(self.ledger, state, executing.iter().copied()))
            .first_stopped(state, &executing)?;
        let ways = Vec::from_iter(stopped.remedies.iter().map(ToString::to_string)).join(", or ");
        Some(format!("it was refused when its turn came: {} ({ways})", stopped.cause))
    }
}

/// The holder of a lock, or else the first who waits for it before this task or run.
pub fn first_in_line(
    ledger: &Ledger,
    header: &Header,
    name: &str,
    task: Option<TaskIx>,
) -> Result<Option<LockHolder>, LedgerError> {
    for StoredClaim { holder, is_waiting, is_freed, has_finished, is_on_worker, command } in
        ledger.claims_ahead(header, name, task)?
    {
        if has_finished && holder.task.is_none() {
            if has_survivor(ledger, &holder.run)? {
                return Ok(Some(holder));
            }
            continue;
        }
        let has_owner = !is_freed && RunLock::is_held(ledger.layout(), &holder.run);
        // A run keeps its own lock while it is paused or interrupted.
        let is_kept = !is_waiting && !is_freed && (holder.task.is_none() || is_on_worker);
        let past = command.filter(|_| !is_waiting && !has_owner).map(|it| ledger.mutation(&it)).transpose()?.flatten();
        if has_owner || is_kept || past.is_some_and(|it| left_of(ledger.layout(), &it.effect, it.outcome).is_some()) {
            return Ok(Some(LockHolder { is_stalled: !has_owner && holder.task.is_none(), ..holder }));
        }
    }
    Ok(None)
}

/// Only a cancel ends a run while one of its commands may still be running.
fn has_survivor(ledger: &Ledger, run: &RunId) -> Result<bool, LedgerError> {
    if ledger.summary(run)?.is_none_or(|it| it.status != RunStatus::Cancelled) {
        return Ok(false);
    }
    let state = ledger.load(run)?;
    let mut unseen = state.effects().filter(|(_, it)| it.outcome() == EffectOutcome::Unknown);
    Ok(unseen.any(|(number, it)| left_of(ledger.layout(), &state.effect_id(number), it.outcome()).is_some()))
}

/// What the workflow's other lineages hold against these tasks, with the commands that outlived their runs.
pub fn elsewhere(
    ledger: &Ledger,
    state: &RunState,
    tasks: impl IntoIterator<Item = TaskIx>,
) -> Result<Elsewhere, LedgerError> {
    let mut elsewhere = ledger.lookup(state).elsewhere(state, tasks)?;
    for precedent in elsewhere.precedents.values_mut().flatten() {
        let (past, is_open) = (&precedent.past, !matches!(precedent.tie, Tie::Job { state: JobState::Closed, .. }));
        precedent.is_running |=
            is_open && past.safety.is_guarded() && left_of(ledger.layout(), &past.effect, past.outcome).is_some();
    }
    Ok(elsewhere)
}
