//! `check`, `run`, `resume`, `plan` and `cancel`.

use std::path::Path;

use serde_json::json;

use super::drive;
use crate::cli::args::{Driving, Format, UnrelatedArgs, VarsArgs, WorkflowArgs};
use crate::cli::output::{CommandContext, Exit};
use crate::cli::views::run::Rows;
use crate::ops::{ForegoneRepair, Result, Signals, Starting, Stopping, named_slot, write_workflow};
use crate::run::{NextStep, Refusal, RunStatus};
use crate::view::{Description, RunView, count, some_of};
use crate::workflow::schema::Data;
use crate::workflow::{self, Digest, Given, Source, Workflow};

pub fn load(cx: &CommandContext, args: &WorkflowArgs, is_scheduled: bool) -> Result<Workflow> {
    let values = args.inputs_file.as_deref().map(|file| Source::read(file)?.values()).transpose()?.unwrap_or_default();
    let (inputs, team) = (args.inputs.iter().cloned().collect(), args.team.clone());
    let given = Given { inputs, values, is_scheduled, vars: vars(&args.vars)?, team, ..Given::default() };
    let workflow = workflow::load(&args.file, &given)?;
    if !workflow.warnings.0.is_empty() {
        cx.out.note_styled(&workflow.warnings.styled());
    }
    Ok(workflow)
}

/// Each `--var` wins over every `--vars-file`.
pub fn vars(args: &VarsArgs) -> Result<Data> {
    let mut vars = Data::new();
    for file in &args.vars_files {
        vars.extend(Source::read(file)?.values()?);
    }
    vars.extend(args.vars.iter().map(|(name, raw)| (name.clone(), workflow::typed(raw, None))));
    Ok(vars)
}

pub fn check(cx: &CommandContext, args: &WorkflowArgs) -> Result<Exit> {
    let Workflow { plan, warnings, missing, .. } = load(cx, args, false)?;
    let order = || plan.tasks.ids().collect::<Vec<_>>();
    let data = json!({ "valid": true, "name": plan.name, "workflowDigest": Digest::of(&plan), "tasks": order(), "diagnostics": warnings });
    cx.report("Check", data, |page| {
        page.line(format_args!("{} is valid: {}", plan.name, count(order().len(), "task")));
        let mut arrangements = Description::default();
        arrangements.arrangements(&plan);
        page.describe(&arrangements);
        missing.iter().for_each(|input| page.line(format_args!("To run it: {input}")));
        page.next(NextStep::Run { file: Some(args.file.clone()) });
    })
}

pub fn run(
    cx: &CommandContext,
    args: &WorkflowArgs,
    starting: Starting,
    slot: Option<&str>,
    driving: Driving,
) -> Result<Exit> {
    let workflow = load(cx, args, slot.is_some())?;
    let starting = Starting { slot: slot.map(|typed| named_slot(&workflow, typed)).transpose()?, ..starting };
    let foregone = if starting.again || slot.is_some() { None } else { cx.store.foregone_repair(&workflow) };
    let run = cx.store.start_or_alert(workflow, starting)?;
    if let Some(ForegoneRepair { source, reused }) = foregone {
        let (tasks, named) = (count(reused.len(), "task"), some_of(&reused));
        cx.out.note(format_args!(
            "note: this starts afresh; a repair of run {source} would have reused {tasks} ({named})"
        ));
    }
    drive::report(cx, run, driving)
}

pub fn resume(cx: &CommandContext, run: &str, changes: &UnrelatedArgs, driving: Driving) -> Result<Exit> {
    let named = cx.store.find_run(run)?;
    let run = cx.store.resume(&named, &changes.names())?;
    if *run.id() == named || driving.detach {
        return drive::report(cx, run, driving);
    }
    let rows = Rows::all_if(driving.all);
    let undo = drive::watch(cx, run, rows)?.state;
    drive::outcome(cx, &cx.store.load(&named)?, Some(&undo), rows)
}

pub fn plan(cx: &CommandContext, goal: &str, team: &Path, write: Option<&Path>) -> Result<Exit> {
    if let Some(file) = write.filter(|file| file.exists()) {
        return Err(Refusal::input("cannot_write", format!("{} exists", file.display()), "name a new file").into());
    }
    let (run, coordination) = cx.store.coordinate(goal, team)?;
    let state = drive::watch(cx, run, Rows::Folded)?.state;
    if state.status != RunStatus::Succeeded {
        return drive::outcome(cx, &state, None, Rows::Folded);
    }
    let (text, warnings) = coordination.workflow(&state, write.unwrap_or(Path::new("plan.yaml")))?;
    for warning in &warnings {
        cx.out.note(format_args!("warning: {warning}"));
    }
    if let Some(file) = write {
        write_workflow(file, &text)?;
    }
    let data = json!({ "runId": state.header.id, "workflow": text, "file": write.map(Path::to_string_lossy), "warnings": warnings });
    cx.report("Plan", data, |page| match write {
        Some(file) => {
            page.line(format_args!("Wrote {}. Read it, and edit it as you like.", file.display()));
            page.next(cx.store.command_for(&NextStep::Run { file: Some(file.to_owned()) }).arg("--exact"));
        }
        None => page.line(text.trim_end()),
    })
}

pub fn cancel(cx: &CommandContext, run: &str, stopping: Stopping, reason: Option<&str>) -> Result<Exit> {
    let (store, run) = (&cx.store, cx.store.find_run(run)?);
    let state = match store.cancel(&run, stopping, reason)? {
        Some(unowned) => unowned.drive(store, Signals::Cancel, &mut |_, _| {})?.state,
        None => store.load(&run)?,
    };
    let survivors = if state.status.is_finished() { store.survivors(&state) } else { Vec::new() };
    if let (Some((effect, _)), Format::Human) = (survivors.first(), cx.out.format) {
        let kill = store.command_for(&NextStep::Kill { run: run.clone() });
        cx.out.note(format_args!("the command of effect {effect} is still running; `{kill}` ends it"));
    }
    let data = json!({ "runId": run, "state": state.status, "survivors": survivors.iter().map(|(id, _)| id).collect::<Vec<_>>() });
    cx.report("Cancellation", data, |page| {
        match (state.status.is_finished(), stopping) {
            (true, _) => page.line(format_args!("Run {run} is {}.", state.status)),
            (false, Stopping::Drain) => {
                page.line(format_args!("Run {run} starts nothing new, and ends when its running tasks have."))
            }
            (false, Stopping::Kill) => page.line(format_args!("Run {run} is ending its running commands.")),
        }
        page.next_for(RunView { state: &state, status: state.status });
    })
}
