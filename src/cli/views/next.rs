//! The command to type next.

use crate::{
    ops::{CommandLine, Store},
    run::{Effect, Ending, RunKind, RunState, RunStatus},
};

pub fn after_run(store: &Store, state: &RunState, status: RunStatus) -> CommandLine {
    let (run, header) = (&state.header.id, &state.header);
    if let Some(effect) = store.uncertain_effects(state).unwrap_or_default().first() {
        // A command that exited with an error wants correcting, and the repair asks its probe.
        let has_erred = |it: &Effect| it.request.probe.is_some() && matches!(it.ending(), Some(Ending::Answered(_)));
        let is_repairable = status != RunStatus::Running && header.kind != RunKind::Compensation;
        if is_repairable && state.effect(*effect).is_some_and(has_erred) {
            return store.command("repair").path(&header.file).arg(run);
        }
        return store.command("effects inspect").arg(state.effect_id(*effect));
    }
    if let Some((_, effect)) = state.awaited_elsewhere().find(|(_, effect)| store.is_in_doubt(effect)) {
        return store.command("effects inspect").arg(effect);
    }
    match (status, header.kind, &header.source) {
        _ if !state.open_approvals.is_empty() => store.command("approvals list").arg(run),
        (RunStatus::Running, ..) => store.command("open").arg(run),
        (RunStatus::Paused | RunStatus::Interrupted, ..) => store.command("resume").arg(run),
        (RunStatus::Succeeded, RunKind::Compensation, Some(source)) if matches!(store.summary(source), Ok(Some(_))) => {
            store.command("inspect").arg(source)
        }
        (RunStatus::Succeeded, ..) => store.command("open").arg(run),
        (_, RunKind::Compensation, Some(source)) => store.command("compensate").arg(source),
        (RunStatus::Cancelled, ..) => store.command("retry").arg(run),
        (RunStatus::Failed, ..) => store.command("repair").path(&header.file).arg(run),
    }
}
