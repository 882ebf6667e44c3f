//! Records an operator's decision. The ledger is the only channel: a live owner finds it there.

use super::{error::Result, store::Store};
use crate::{
    engine::now,
    run::{Decision, History, RunState, record},
};

impl Store {
    /// Checks a decision against the run as it stands in the recording transaction, and brings `state` up to date.
    pub(super) fn decide(&self, state: &mut RunState, decision: &Decision, reason: Option<&str>) -> Result<()> {
        let ledger = self.ledger()?;
        let history = if matches!(decision, Decision::Cancel | Decision::Kill) {
            History::default()
        } else {
            self.others(state)?
        };
        let writer = ledger.write()?;
        ledger.catch_up(state)?;
        let events = record(state, &history, decision, &self.signed(reason))?;
        writer.record(state, now(), events)?;
        Ok(writer.commit()?)
    }

    /// The mutations of the other runs of a run's lineage.
    pub(super) fn others(&self, state: &RunState) -> Result<History> {
        Ok(self.ledger()?.history(&state.header.lineage, &state.header.id)?)
    }

    /// The mutations of a run's whole lineage.
    pub(super) fn lineage(&self, state: &RunState) -> Result<History> {
        let mut history = self.others(state)?;
        history.add_run(state);
        Ok(history)
    }
}
