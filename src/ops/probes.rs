//! Settling a repair's effects in doubt by their probes, with no person in between.

use std::collections::BTreeMap;

use super::{error::Result, store::Store};
use crate::{
    engine::{ProbeOutcome, ProbeRequest},
    run::{
        Call, EffectId, JournalPart, Mutation, RunId, RunState,
        rules::{job::render_command, scope::TaskScope},
    },
    workflow::{Plan, Work, schema::Env},
};

impl Store {
    /// Blocks for as long as the probe runs.
    pub fn settle_by_probe(&self, inquest: &ProbeRequest) -> Result<ProbeOutcome> {
        Ok(inquest.hold(self.ledger()?)?)
    }

    /// A request for each of these that has a probe: in the corrected plan, or else as it was recorded.
    pub(super) fn inquests<'a>(
        &self,
        in_doubt: impl Iterator<Item = &'a Mutation>,
        corrected: &Plan,
    ) -> Result<Vec<ProbeRequest>> {
        let mut by_run: BTreeMap<&RunId, Vec<&EffectId>> = BTreeMap::new();
        in_doubt.for_each(|past| by_run.entry(&past.effect.run).or_default().push(&past.effect));
        let mut inquests = Vec::new();
        for (run, effects) in by_run {
            let state = self.load(run)?;
            inquests.extend(effects.into_iter().filter_map(|effect| inquest(&state, effect, corrected)));
        }
        Ok(inquests)
    }
}

fn inquest(state: &RunState, effect: &EffectId, corrected: &Plan) -> Option<ProbeRequest> {
    let request = &state.effect(effect.number)?.request;
    let then = &state.plan.tasks[request.task];
    let now = corrected.tasks.counterpart(then.identity()).map_or(then, |task| &corrected.tasks[task]);
    // The question is about what was sent then, so the corrected probe is filled in with the values of then. One that
    // would look in another folder could miss what the command did in its own.
    let scope = TaskScope::new(state, request.task, &state.task(request.task).memory).ok();
    let rendered = match (&now.work, request.lane, &request.call) {
        (Work::Command(command), JournalPart::Attempt(_), Call::Command(sent)) if command.cwd == sent.cwd => {
            scope.and_then(|scope| render_command(command, &scope).ok())
        }
        _ => None,
    };
    let corrected = rendered.and_then(|command| Some((command.probe?, command.env)));
    let (probe, env) = corrected.or_else(|| Some((request.probe.clone()?, Env::new())))?;
    Some(ProbeRequest {
        effect: effect.clone(),
        probe: Some(probe),
        env,
        settle_seconds: now.settle_seconds,
        last_seen: None,
    })
}
