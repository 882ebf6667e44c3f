//! `repair`, `retry`, `fork --plan` and `compensate`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::drive;
use crate::cli::args::{CompensateArgs, RepairArgs};
use crate::cli::output::{CommandContext, Exit};
use crate::cli::views;
use crate::ops::{ProbeOutcome, ProbeRequest, RepairRequest, RepairTarget, Result, now};
use crate::repair::{RepairOptions, RepairPlan, Undoing};
use crate::run::NextStep;
use crate::view::PlanView;
use crate::workflow::{self, Source, Task, Work, spelling};

pub fn repair(cx: &CommandContext, run: &str, target: RepairTarget, args: RepairArgs) -> Result<Exit> {
    let mut options = RepairOptions {
        from: args.from.into_iter().collect(),
        restart_successful: args.restart_successful,
        waive: args.waive.into_iter().collect(),
        supply: BTreeMap::new(),
        repeat: args.repeat.into_iter().collect(),
        keep: args.keep.into_iter().collect(),
        continues: args.continues.into_iter().collect(),
        actions: args.actions.into_iter().collect(),
        unrelated: args.unrelated.into_iter().collect(),
        files: args.supply.iter().map(|(_, file)| workflow::real_path(file.as_ref())).collect(),
    };
    let request = RepairRequest {
        source: match &target {
            RepairTarget::File(file) | RepairTarget::Unchanged(file) => cx.store.find_run_of(file, run)?,
            RepairTarget::Stored => cx.store.find_run(run)?,
        },
        target,
        inputs: args.inputs.into_iter().collect(),
        vars: super::run::vars(&args.vars)?,
        again: args.meaning.again,
        reason: args.meaning.reason,
    };
    let mut repair = cx.store.examine(&request)?;
    for (task, file) in &args.supply {
        options.supply.insert(task.clone(), repair.result_for(task, &Source::read(Path::new(file))?)?);
    }
    let mut plan = repair.plan(&options)?;
    if !args.plan && !plan.probes.is_empty() {
        ask_probes(cx, repair.probes(&options))?;
        repair = cx.store.examine(&request)?;
        plan = RepairPlan { probes: Vec::new(), ..repair.plan(&options)? };
    }
    if args.plan || !plan.compatible {
        let typed = views::plan::Typed { request, options, supply: args.supply };
        cx.report("RepairPlan", PlanView(&plan), |page| views::plan::plan(page, PlanView(&plan), &typed))?;
        return Ok(if plan.compatible { Exit::Done } else { Exit::Held });
    }
    PlanView(&plan).assumptions().for_each(|assumption| cx.out.note(format_args!("note: {assumption}")));
    for warning in PlanView(&plan).warnings() {
        cx.out.note(format_args!("warning: {warning}"));
    }
    drive::report(cx, repair.commit(&cx.store, plan)?, args.driving)
}

fn ask_probes(cx: &CommandContext, mut probe_requests: Vec<ProbeRequest>) -> Result<()> {
    while !probe_requests.is_empty() {
        let mut settled_at = now();
        for probe_request in std::mem::take(&mut probe_requests) {
            let found = cx.store.settle_by_probe(&probe_request)?;
            cx.out.note(format_args!("effect {}: {found}", probe_request.effect));
            if let ProbeOutcome::TooEarly(due) = found {
                settled_at = settled_at.max(due);
                probe_requests.push(probe_request);
            }
        }
        thread::sleep(Duration::from_millis(settled_at.millis_since(now())));
    }
    Ok(())
}

pub fn plan_fork(cx: &CommandContext, run: &str) -> Result<Exit> {
    let run = cx.store.find_run(run)?;
    let plan = cx.store.plan_fork(&run)?;
    cx.report("ForkPlan", &plan, |page| {
        let repeated: HashSet<_> = plan.repeated_tasks.iter().collect();
        let why = |task| if repeated.contains(task) { "repeats a mutation" } else { "" };
        page.table(
            ["TASK", "PLAN", "NOTE"],
            plan.rerun_tasks.iter().map(|task| [task.to_string(), "execute".to_owned(), why(task).to_owned()]),
        );
        match plan.uncertain_effects.first() {
            Some(effect) => {
                page.heading(format_args!("It is blocked while effect {effect} is in doubt."));
                page.next(NextStep::InspectEffect { effect: effect.clone() });
            }
            None if plan.repeated_tasks.is_empty() => page.next(cx.store.command("fork").arg(&run)),
            None => page.next(NextStep::Fork { run }),
        }
    })?;
    Ok(if plan.compatible { Exit::Done } else { Exit::Held })
}

pub fn compensate(cx: &CommandContext, args: CompensateArgs) -> Result<Exit> {
    let (run, task) = (cx.store.find_kept_run(&args.run)?, args.task.as_deref());
    let undoing = args.reason.clone().filter(|_| args.manual).map_or(Undoing::Declared, Undoing::Manual);
    let plan = cx.store.plan_compensation(&run, task, &undoing)?;
    let left = || plan.undeclared.iter().map(|task| format!("{task} changed something, and declares no undo step"));
    if !args.plan {
        let undo =
            cx.store.compensate(&run, task, &undoing, args.reason.as_deref(), args.again, &args.changes.names())?;
        left().for_each(|warning| cx.out.note(format_args!("warning: {warning}")));
        return drive::report(cx, undo, args.driving);
    }
    let steps = || plan.plan.tasks.iter().map(|(_, step)| step);
    let view = |step: &Task| json!({ "taskId": step.id, "does": does(step), "undoes": plan.undoes.get(&step.id) });
    let data = {
        let order: Vec<_> = steps().map(|step| &step.id).collect();
        json!({ "compatible": true, "sourceRunId": run, "rerunTasks": order, "tasks": steps().map(view).collect::<Value>(), "warnings": left().collect::<Value>() })
    };
    cx.report("CompensationPlan", data, |page| {
        page.table(["STEP", "DOES"], steps().map(|step| [step.id.to_string(), does(step)]));
        left().for_each(|warning| page.line(warning));
        let undo = cx.store.command_for(&NextStep::Compensate { run: run.clone(), task: task.map(Into::into) });
        page.next(
            undo.args(args.manual.then_some("--manual"))
                .each("--reason", &args.reason)
                .each("--unrelated", args.changes.names()),
        );
    })
}

fn does(step: &Task) -> String {
    match &step.work {
        Work::Command(command) => command.in_brief(),
        Work::Builtin(action, with) => format!("{action} {}", spelling::json(&with.clone().into())),
        Work::Agent(ask) => format!("ask {}", ask.agent.as_deref().unwrap_or("an agent")),
        _ => "records that it was undone by hand".to_owned(),
    }
}
