//! `effects list`, `inspect`, `probe`, `kill` and `reconcile`.

use serde_json::{Value, json};

use crate::{
    cli::{
        args::{EffectsCommand, ReconcileArgs, VerdictArg},
        context::CommandContext,
        output::Exit,
        page::Printout,
        views::{call::describe_call, next},
    },
    ops::{Claim, CommandLine, Liveness, ProbeAnswer, Result, find_task},
    run::{Effect, EffectId, EffectNo, EffectStatus, Ending, Hint, NextStep, Refusal, RunState},
    workflow::Source,
};

pub fn execute(cx: &CommandContext, command: EffectsCommand) -> Result<Exit> {
    match command {
        EffectsCommand::List { run, task } => list(cx, &run, task.as_deref()),
        EffectsCommand::Inspect { id } => inspect(cx, &cx.store.find_effect(&id)?),
        EffectsCommand::Probe { id } => probe(cx, &cx.store.find_effect(&id)?),
        EffectsCommand::Kill { id } => {
            let id = cx.store.find_effect(&id)?;
            cx.store.kill_effect(&id).and_then(|()| inspect(cx, &id))
        }
        EffectsCommand::Reconcile(args) => reconcile(cx, args),
    }
}

/// An effect with its status as an onlooker sees it.
struct EffectView<'a> {
    state: &'a RunState,
    number: EffectNo,
    effect: &'a Effect,
    status: EffectStatus,
}

impl<'a> EffectView<'a> {
    fn new(cx: &CommandContext, state: &'a RunState, (number, effect): (EffectNo, &'a Effect)) -> Result<Self> {
        Ok(Self { state, number, effect, status: cx.store.effect_status(state, effect)? })
    }

    fn id(&self) -> EffectId {
        self.state.effect_id(self.number)
    }

    fn task(&self) -> &str {
        self.state.plan.tasks[self.effect.request.task].id.as_str()
    }

    fn awaits_verdict(&self) -> bool {
        self.status == EffectStatus::Uncertain && self.effect.verdicts.is_empty()
    }

    fn json(&self) -> Value {
        let (effect, request) = (self.effect, &self.effect.request);
        let failure = effect.ending().and_then(Ending::failure);
        json!({
            "id": self.id(), "runId": self.state.header.id, "taskId": self.task(), "status": self.status, "standing": effect.standing(),
            "attempt": request.attempt, "operation": request.call.operation(), "summary": request.call.to_string(), "tool": request.tool,
            "effect": request.safety, "idempotencyKey": request.idempotency_key, "inputDigest": request.call.digest(),
            "businessKey": request.business_key.as_ref().map(|key| &key.text),
            "queue": request.call.queue(), "worker": effect.worker(),
            "error": failure.as_ref().map(|it| &it.message), "exitCode": failure.and_then(|it| it.exit_code),
            "startedAt": effect.started_at.map(|at| at.to_string()), "endedAt": effect.ended_at.map(|at| at.to_string()),
        })
    }

    fn verdicts(&self) -> impl Iterator<Item = Value> {
        self.effect.verdicts.iter().map(|(at, it)| {
            json!({
                "effectId": self.id(), "status": it.verdict, "actor": it.actor, "reason": it.reason, "at": at.to_string(),
                "evidence": it.evidence, "result": it.answer, "compensationEffectId": it.compensation,
            })
        })
    }
}

fn list(cx: &CommandContext, run: &str, task: Option<&str>) -> Result<Exit> {
    let state = cx.store.load(&cx.store.find_kept_run(run)?)?;
    let task = task.map(|name| find_task(&state, name)).transpose()?;
    let chosen = state.effects().filter(|(_, effect)| task.is_none_or(|task| task == effect.request.task));
    let effects = chosen.map(|effect| EffectView::new(cx, &state, effect)).collect::<Result<Vec<_>>>()?;
    let data = || {
        let verdicts: Value = effects.iter().flat_map(EffectView::verdicts).collect();
        json!({ "runId": state.header.id, "effects": effects.iter().map(EffectView::json).collect::<Value>(), "reconciliations": verdicts })
    };
    let row = |it: &EffectView<'_>| {
        let (request, verdict) =
            (&it.effect.request, it.effect.verdicts.last().map(|(_, last)| last.verdict.to_string()));
        [
            it.id().to_string(),
            it.task().to_owned(),
            request.safety.to_string(),
            it.status.to_string(),
            verdict.unwrap_or_default(),
            request.call.to_string(),
        ]
    };
    let status = cx.store.status(&state.header.id, state.status)?;
    cx.out.report("EffectList", data, |page| {
        page.table(["ID", "TASK", "EFFECT", "STATUS", "VERDICT", "SENT"], effects.iter().map(row));
        page.next(next::after_run(&cx.store, &state, status));
    });
    Ok(Exit::Done)
}

fn inspect(cx: &CommandContext, id: &EffectId) -> Result<Exit> {
    let state = cx.store.load(&id.run)?;
    let liveness = cx.store.liveness(&state, id.number)?;
    let Some(effect) = state.effect(id.number) else { return Ok(Exit::Storage) };
    let (seen, status) = (EffectView::new(cx, &state, (id.number, effect))?, cx.store.status(&id.run, state.status)?);
    let data = || {
        let mut data = seen.json();
        (data["request"], data["result"]) =
            (json!(effect.request.call), json!(effect.answer().map(|answer| answer.whole(&*state.blobs))));
        (data["reconciliations"], data["alive"]) = (seen.verdicts().collect(), (liveness != Liveness::Dead).into());
        data
    };
    cx.out.report("Effect", data, |page| {
        describe(page, &seen);
        match liveness {
            Liveness::Surviving { group } => {
                page.heading(format_args!(
                    "Its command is still running{}.",
                    group.map(|id| format!(", in process group {id}")).unwrap_or_default()
                ));
                page.next(format_args!("wait for it to end, or {}", cx.store.command("effects kill").arg(id)));
            }
            Liveness::Dead if seen.awaits_verdict() && effect.request.probe.is_some() => {
                page.next(cx.store.command("effects probe").arg(id))
            }
            Liveness::Dead if seen.awaits_verdict() => page.next(verdict_command(cx, id, ProbeAnswer::Unknown)),
            _ => page.next(next::after_run(&cx.store, &state, status)),
        }
    });
    Ok(Exit::Done)
}

fn describe(page: &mut Printout, seen: &EffectView<'_>) {
    let (effect, request) = (seen.effect, &seen.effect.request);
    page.heading(format_args!("Effect {} of {} is {}", seen.id(), seen.task(), seen.status));
    page.line(format_args!(
        "attempt {}, effect: {}, idempotency key {}",
        request.attempt, request.safety, request.idempotency_key
    ));
    if let Some(key) = &request.business_key {
        page.line(format_args!("once per {}", key.text));
    }
    page.heading(effect.started_at.map_or("Not sent".to_owned(), |at| format!("Sent at {at}")));
    describe_call(page, &request.call, None);
    if let Some(worker) = effect.worker() {
        page.line(format_args!("run by worker {worker}"));
    }
    if let Some(failure) = effect.ending().and_then(Ending::failure) {
        page.heading(failure);
    }
    for (at, it) in &effect.verdicts {
        page.heading(format_args!("{} said {} at {at}: {}", it.actor, it.verdict, it.reason));
        if let Some(evidence) = &it.evidence {
            page.quote(evidence);
        }
    }
}

fn verdict_command(cx: &CommandContext, id: &EffectId, answer: ProbeAnswer) -> CommandLine {
    let (status, reason) = match answer {
        ProbeAnswer::Unknown => ("applied|not-applied".to_owned(), "TEXT"),
        known => (known.to_string(), "the probe says so"),
    };
    cx.store.command("effects reconcile").arg(id).each("--status", [status]).each("--reason", [reason])
}

fn probe(cx: &CommandContext, id: &EffectId) -> Result<Exit> {
    let probe = cx.store.probe(id)?;
    let data = || json!({ "effectId": id, "status": probe.answer, "detail": probe.detail, "stdout": probe.stdout });
    cx.out.report("Probe", data, |page| {
        page.heading(format_args!("{}: {}", probe.answer, probe.detail));
        page.quote(&probe.stdout);
        page.next(verdict_command(cx, id, probe.answer));
    });
    Ok(if probe.answer == ProbeAnswer::Unknown { Exit::Held } else { Exit::Done })
}

fn reconcile(cx: &CommandContext, args: ReconcileArgs) -> Result<Exit> {
    let id = cx.store.find_effect(&args.id)?;
    let claim = match (args.status, &args.result_file, &args.compensation_effect) {
        (VerdictArg::Applied, file, None) => {
            Claim::Applied(file.as_deref().map(|file| Source::read(file)?.value()).transpose()?)
        }
        (VerdictArg::NotApplied, None, None) => Claim::NotApplied,
        (VerdictArg::Compensated, None, Some(by)) => Claim::Compensated(cx.store.find_effect(by)?),
        _ => {
            let message = "only `applied` takes --result-file, and `compensated` alone needs --compensation-effect";
            return Err(Refusal::input(
                "usage",
                message,
                Hint::new("{} undoes and records in one step", [NextStep::Compensate { run: id.run, task: None }]),
            )
            .into());
        }
    };
    let evidence = args.evidence_file.as_deref().map(Source::read).transpose()?.map(|source| source.text);
    let state = cx.store.reconcile(&id, &claim, &args.reason, evidence)?;
    let status = cx.store.status(&id.run, state.status)?;
    let seen = state.effect(id.number).map(|effect| EffectView::new(cx, &state, (id.number, effect))).transpose()?;
    cx.out.report(
        "Reconciliation",
        || seen.as_ref().and_then(|seen| seen.verdicts().last()),
        |page| {
            page.line(format_args!("Recorded the verdict on effect {id}."));
            if claim == Claim::NotApplied && state.uncertain.is_empty() && cx.store.is_outdated(&state) {
                page.line("The workflow file has changed since, and resuming would run the old command again.");
                return page.next(cx.store.command("repair").path(&state.header.file).arg(&id.run));
            }
            page.next(next::after_run(&cx.store, &state, status));
        },
    );
    Ok(Exit::Done)
}
