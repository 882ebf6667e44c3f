//! `approvals list`, `approve` and `reject`, and `signal` and `patch`.

use std::path::Path;

use serde_json::{Value, json};

use super::{drive, each};
use crate::cli::args::{ApprovalArgs, ApprovalsCommand, Driving};
use crate::cli::output::{CommandContext, Exit};
use crate::ops::{Result, find_task};
use crate::run::{ApprovalId, Decision, NextStep, Ruling, RunState, Subject};
use crate::view::{ApprovalView, RunView};
use crate::workflow::Source;

pub fn execute(cx: &CommandContext, command: ApprovalsCommand) -> Result<Exit> {
    let stops = matches!(command, ApprovalsCommand::Reject { stop: true, .. });
    let (ruling, ApprovalArgs { ids, reason }, inputs) = match command {
        ApprovalsCommand::List { run } => return list(cx, run.as_deref()),
        ApprovalsCommand::Approve { approval, inputs } => (Ruling::Approved, approval, inputs),
        ApprovalsCommand::Reject { approval, .. } => (Ruling::Rejected, approval, Vec::new()),
    };
    let find = |name: &str| cx.store.find_approval(name).map(|id| (id.run.clone(), id));
    let decide = |state: &mut RunState, id: &ApprovalId| {
        let decision = match ruling {
            Ruling::Approved if inputs.is_empty() => Decision::Approve(id.number),
            Ruling::Approved => Decision::Answer(id.number, inputs.iter().cloned().collect()),
            _ if stops => Decision::RejectAndStop(id.number),
            _ => Decision::Reject(id.number),
        };
        cx.store.rule(state, &decision, reason.as_deref())?;
        let status = cx.store.status(&id.run, state.status)?;
        Ok((json!({ "id": id, "runId": id.run, "decision": ruling, "state": status }), format!("{id} is {ruling}.")))
    };
    each::decide(cx, "ApprovalDecision", &ids, find, decide, |page, run| page.next_for(run))
}

fn list(cx: &CommandContext, run: Option<&str>) -> Result<Exit> {
    let runs = run.map_or_else(|| cx.store.runs_awaiting_approval(), |run| cx.run(run).map(|state| vec![state]))?;
    let staleness = |it: &ApprovalView<'_>| {
        matches!(it.approval.subject, Subject::Patch { proposal: Some(_), .. }).then_some(())?;
        Some(cx.store.review_proposal(it.run.state, it.id.number).err()?.to_string())
    };
    let runs = runs.iter().map(|state| RunView::of(&cx.store, state)).collect::<Result<Vec<_>>>()?;
    let open = runs.into_iter().flat_map(RunView::approvals);
    let waiting: Vec<_> = open.map(|it| (staleness(&it), it)).collect();
    let approvals: Value = waiting.iter().map(|(stale, it)| it.json(stale.as_deref())).collect();
    cx.report("ApprovalList", json!({ "approvals": approvals }), |page| {
        for (stale, it) in &waiting {
            page.heading(format_args!("{}  {}: {}", it.id, it.run.state.plan.name, it.question()));
            page.describe(&it.describe());
            stale.iter().for_each(|why| page.line(why));
        }
        let Some((stale, ApprovalView { run, id, .. })) = waiting.first() else {
            page.line("Nothing is waiting for approval.");
            return page.next(NextStep::ListRuns);
        };
        page.next(
            stale
                .as_ref()
                .map_or_else(|| run.state.way_to_approve(id.number), |_| NextStep::Reject { approval: id.clone() }),
        );
    })
}

pub fn signal(
    cx: &CommandContext,
    run: &str,
    name: &str,
    inputs: Vec<(String, String)>,
    reason: Option<&str>,
    driving: Driving,
) -> Result<Exit> {
    let run = cx.store.find_run(run)?;
    if cx.store.signal(&run, name, inputs.into_iter().collect(), reason)? {
        cx.out.note(format_args!("the signal {name} is recorded"));
        if let Some(released) = cx.store.go_on(&run)? {
            return drive::report(cx, released, driving);
        }
    }
    let state = cx.store.load(&run)?;
    let view = RunView::of(&cx.store, &state)?;
    cx.report("Signal", json!({ "runId": run, "name": name, "state": view.status }), |page| {
        page.line(format_args!("Run {run} has the signal {name}."));
        page.next_for(view);
    })
}

pub fn patch(cx: &CommandContext, run: &str, file: &Path, task: Option<&str>) -> Result<Exit> {
    let before = cx.run(run)?;
    let trigger = task.map(|name| find_task(&before, name)).transpose()?;
    let state = cx.store.patch(&before.header.id, trigger, Source::read(file)?.value()?)?;
    let (run, id, number) = (RunView::of(&cx.store, &state)?, &state.header.id, state.revisions.len());
    cx.report("PlanRevision", json!({ "runId": id, "revision": number, "state": run.status }), |page| {
        page.line(format_args!("Run {id} is now at revision {number}."));
        page.next_for(run);
    })
}
