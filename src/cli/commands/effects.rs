//! `effects list`, `inspect`, `probe`, `kill` and `reconcile`.

use std::path::Path;

use serde_json::{Value, json};

use super::each;
use crate::cli::args::{EffectsCommand, ReconcileArgs, UnrelatedArgs, VerdictArg};
use crate::cli::output::{CommandContext, Exit};
use crate::ops::{Claim, Liveness, ProbeAnswer, Result, find_task};
use crate::run::{Effect, EffectId, NextStep, Refusal, RunState, Vouched};
use crate::view::{EffectView, RunView};
use crate::workflow::Source;

pub fn execute(cx: &CommandContext, command: EffectsCommand) -> Result<Exit> {
    match command {
        EffectsCommand::List { run, task } => list(cx, &run, task.as_deref()),
        EffectsCommand::Inspect { id } => inspect(cx, &cx.store.find_effect(&id)?),
        EffectsCommand::Probe { id, changes } => probe(cx, &cx.store.find_effect(&id)?, &changes),
        EffectsCommand::Kill { id } => {
            let id = cx.store.find_effect(&id)?;
            cx.store.kill_effect(&id)?;
            cx.out.note(format_args!("nothing of effect {id} is running any more"));
            inspect(cx, &id)
        }
        EffectsCommand::Settle { run, task, plan, changes } => {
            super::settle::settle(cx, &run, task.as_deref(), plan, &changes.names())
        }
        EffectsCommand::Reconcile(args) => reconcile(cx, args),
    }
}

fn list(cx: &CommandContext, run: &str, task: Option<&str>) -> Result<Exit> {
    let state = cx.store.load(&cx.store.find_kept_run(run)?)?;
    let (run, task) = (RunView::of(&cx.store, &state)?, task.map(|name| find_task(&state, name)).transpose()?);
    let chosen = state.effects().filter(|(_, effect)| task.is_none_or(|task| task == effect.request.task));
    let effects: Vec<_> = chosen.map(|effect| run.effect(effect)).collect();
    let views: Value = effects.iter().map(EffectView::json).collect();
    let verdicts: Value = effects.iter().flat_map(EffectView::verdicts).collect();
    let row = |it @ EffectView { effect: Effect { request, verdicts, .. }, .. }: &EffectView<'_>| {
        let verdict = verdicts.last().map(|(_, last)| last.verdict.to_string()).unwrap_or_default();
        [&it.id as &dyn ToString, &it.task_name(), &request.safety, &it.status, &verdict, &request.call]
            .map(ToString::to_string)
    };
    cx.report(
        "EffectList",
        json!({ "runId": state.header.id, "effects": views, "reconciliations": verdicts }),
        |page| {
            page.table(["ID", "TASK", "EFFECT", "STATUS", "VERDICT", "SENT"], effects.iter().map(row));
            page.next_for(run);
        },
    )
}

fn inspect(cx: &CommandContext, id: &EffectId) -> Result<Exit> {
    let state = cx.store.load(&id.run)?;
    let liveness = cx.store.liveness(&state, id.number)?;
    let Some(effect) = state.effect(id.number) else { return Ok(Exit::Storage) };
    let (it, request) = (RunView::of(&cx.store, &state)?.effect((id.number, effect)), &effect.request);
    let mut data = it.json();
    (data["request"], data["result"]) = (json!(request.call), json!(effect.answer().map(|it| it.whole(&*state.blobs))));
    (data["reconciliations"], data["alive"]) = (it.verdicts().collect(), (liveness != Liveness::Dead).into());
    cx.report("Effect", data, |page| {
        page.heading(format_args!("Effect {id} of {}, attempt {}, is {}", it.task_name(), request.attempt, it.status));
        page.describe(&it.describe());
        let effect = id.clone();
        match liveness {
            Liveness::Surviving { group } => {
                let place = group.map(|id| format!(", in process group {id}")).unwrap_or_default();
                page.heading(format_args!("Its command is still running{place}."));
                page.next(format!("wait for it to end, or {}", cx.store.command_for(&NextStep::KillEffect { effect })));
            }
            Liveness::Dead if it.awaits_verdict() && request.probe.is_some() => page.next(NextStep::Probe { effect }),
            Liveness::Dead if it.awaits_verdict() => page.next(NextStep::Reconcile { effect, probed: None }),
            _ => page.next_for(it.run),
        }
    })
}

fn probe(cx: &CommandContext, id: &EffectId, changes: &UnrelatedArgs) -> Result<Exit> {
    let probe = cx.store.probe(id, &changes.names())?;
    let data = json!({ "effectId": id, "status": probe.answer, "detail": probe.detail, "stdout": probe.stdout });
    cx.report("Probe", data, |page| {
        page.heading(format_args!("{}: {}", probe.answer, probe.detail));
        page.quote(&probe.stdout);
        page.next(NextStep::Reconcile { effect: id.clone(), probed: probe.answer.verdict() });
    })?;
    Ok(if probe.answer == ProbeAnswer::Unknown { Exit::Held } else { Exit::Done })
}

fn reconcile(cx: &CommandContext, args: ReconcileArgs) -> Result<Exit> {
    if args.ids.len() > 1 && (args.result_file.is_some() || args.compensation_effect.is_some()) {
        let message = "--result-file and --compensation-effect are about one effect";
        return Err(Refusal::input("usage", message, "give one id at a time with them").into());
    }
    let evidence = args.evidence_file.as_deref().map(Source::read).transpose()?.map(|source| source.text);
    let find = |name: &str| cx.store.find_effect(name).map(|id| (id.run.clone(), id));
    let decide = |state: &mut RunState, id: &EffectId| {
        cx.store.reconcile(state, id.number, &claim(cx, &args, state, id)?, &args.reason, evidence.clone())?;
        let run = RunView::of(&cx.store, state)?;
        let verdict = state.effect(id.number).and_then(|effect| run.effect((id.number, effect)).verdicts().last());
        Ok((verdict.unwrap_or_default(), format!("Recorded the verdict on effect {id}.")))
    };
    each::decide(cx, "Reconciliation", &args.ids, find, decide, |page, run @ RunView { state, .. }| {
        if args.status == VerdictArg::NotApplied && state.uncertain.is_empty() && cx.store.is_outdated(state) {
            page.line("The workflow file has changed since, and resuming would run the old command again.");
            return page.next(NextStep::Repair { file: Some(state.header.file.clone()), run: state.header.id.clone() });
        }
        page.next_for(run);
    })
}

fn claim(cx: &CommandContext, args: &ReconcileArgs, state: &RunState, id: &EffectId) -> Result<Claim> {
    Ok(match (args.status, &args.result_file, &args.compensation_effect) {
        (VerdictArg::Applied, file, None) => {
            let read = |file: &Path| Vouched::for_effect(&Source::read(file)?, state, id.number);
            Claim::Applied(file.as_deref().map(read).transpose()?)
        }
        (VerdictArg::NotApplied, None, None) => Claim::NotApplied,
        (VerdictArg::Compensated, None, Some(by)) => Claim::Compensated(cx.store.find_effect(by)?),
        _ => {
            let message = "only `applied` takes --result-file, and `compensated` alone needs --compensation-effect";
            let undo = NextStep::Compensate { run: id.run.clone(), task: None };
            return Err(Refusal::input("usage", message, undo.within("{} undoes and records in one step")).into());
        }
    })
}
