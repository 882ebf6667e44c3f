//! The probes that a repair asks before it plans.

use std::collections::{BTreeMap, BTreeSet};

use super::error::Result;
use super::store::Store;
use crate::engine::{ProbeOutcome, ProbeRequest};
use crate::run::rules::job::render_command;
use crate::run::rules::scope::TaskScope;
use crate::run::{Call, EffectId, JournalPart, Mutation, RunId, RunState};
use crate::workflow::schema::Env;
use crate::workflow::{Plan, Work};

impl Store {
    /// Blocks for as long as the probe runs.
    pub fn settle_by_probe(&self, probe_request: &ProbeRequest) -> Result<ProbeOutcome> {
        Ok(probe_request.hold(self.ledger()?)?)
    }

    /// A request for each of these that has a probe: in the corrected plan, or else as it was recorded.
    pub(super) fn probe_requests<'a>(
        &self,
        in_doubt: impl Iterator<Item = &'a Mutation>,
        corrected: &Plan,
    ) -> Result<Vec<ProbeRequest>> {
        let mut by_run: BTreeMap<&RunId, Vec<&EffectId>> = BTreeMap::new();
        in_doubt.for_each(|past| by_run.entry(&past.effect.run).or_default().push(&past.effect));
        let mut probe_requests = Vec::new();
        for (run, effects) in by_run {
            let state = self.load(run)?;
            probe_requests.extend(effects.into_iter().filter_map(|effect| probe_request(&state, effect, corrected)));
        }
        Ok(probe_requests)
    }
}

fn probe_request(state: &RunState, effect: &EffectId, corrected: &Plan) -> Option<ProbeRequest> {
    let request = &state.effect(effect.number)?.request;
    let then = &state.plan.tasks[request.task];
    let now = corrected.tasks.counterpart(then.identity()).map_or(then, |task| &corrected.tasks[task]);
    // The question is about what was sent then, so the corrected probe is filled in with the values of then. One that
    // would look in another folder could miss what the command did in its own.
    let scope = TaskScope::new(state, request.task, &state.task(request.task).memory).ok();
    let rendered = match (&now.work, request.part, &request.call) {
        (Work::Command(command), JournalPart::Attempt(_), Call::Command(sent)) if command.cwd == sent.cwd => {
            scope.and_then(|scope| render_command(command, &scope).ok())
        }
        _ => None,
    };
    let corrected = rendered.and_then(|command| Some((command.probe?, command.env)));
    let (probe, env) = corrected.or_else(|| Some((request.probe.clone()?, Env::new())))?;
    let (effect, settle_seconds) = (effect.clone(), now.settle_seconds);
    Some(ProbeRequest { effect, probe: Some(probe), env, settle_seconds, last_seen: None, unrelated: BTreeSet::new() })
}
