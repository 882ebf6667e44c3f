//! Whether anything is left running of an effect's command.

use super::performer::log_paths;
use crate::{
    effects::{self, Survivor},
    ledger::Layout,
    run::{Call, EffectId, EffectNo, EffectOutcome, Ending, Phase, RunState},
};

/// What still runs of a command whose outcome is open. The caller knows that no owner is seeing it through.
pub fn survivor(layout: &Layout, state: &RunState, number: EffectNo) -> Option<Survivor> {
    let effect = state.effect(number).filter(|effect| effect.verdicts.is_empty())?;
    let unattended = effect.phase == Phase::Started || effect.ending() == Some(&Ending::lost());
    let may_live = match effect.request.call {
        // A command that ended in doubt may have left its work to something in the background.
        Call::Command(_) => unattended || effect.is_uncertain(),
        Call::Mcp(_) => unattended,
        _ => false,
    };
    may_live.then(|| left_of(layout, &state.effect_id(number), EffectOutcome::Unknown))?
}

/// What still runs of a command that stands so. What one leaves behind when it exits 0 is meant to be there, and so is
/// whatever a failed one has cut loose from its logs.
pub fn left_of(layout: &Layout, effect: &EffectId, standing: EffectOutcome) -> Option<Survivor> {
    let logs = log_paths(layout, effect);
    let may_live = standing == EffectOutcome::Unknown || (standing == EffectOutcome::Failed && logs.in_use());
    may_live.then(|| effects::survivor(&layout.processes(&effect.run), effect, &logs))?
}
