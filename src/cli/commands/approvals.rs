//! `approvals list`, `approve` and `reject`, and `patch`.

use std::path::Path;

use serde_json::{Value, json};

use crate::{
    cli::{
        args::ApprovalsCommand,
        context::CommandContext,
        output::Exit,
        page::Printout,
        views::{call::describe_call, next},
    },
    ops::{Result, find_task},
    run::{Approval, ApprovalId, ApprovalNo, Ruling, RunState, Shown, Subject},
    workflow::Source,
};

pub fn execute(cx: &CommandContext, command: ApprovalsCommand) -> Result<Exit> {
    match command {
        ApprovalsCommand::List { run } => list(cx, run.as_deref()),
        ApprovalsCommand::Approve(answer) => {
            let id = cx.store.find_approval(&answer.id)?;
            decided(cx, &cx.store.approve(&id, answer.reason.as_deref())?, &id, Ruling::Approved)
        }
        ApprovalsCommand::Reject(answer) => {
            let id = cx.store.find_approval(&answer.id)?;
            decided(cx, &cx.store.reject(&id, answer.reason.as_deref())?, &id, Ruling::Rejected)
        }
    }
}

struct Waiting<'a> {
    state: &'a RunState,
    number: ApprovalNo,
    approval: &'a Approval,
    /// Why a proposal can no longer be approved.
    stale: Option<String>,
}

fn list(cx: &CommandContext, run: Option<&str>) -> Result<Exit> {
    let runs = run.map_or_else(|| cx.store.runs_awaiting_approval(), |run| cx.run(run).map(|state| vec![state]))?;
    let open = runs
        .iter()
        .flat_map(|state| state.approvals().filter(|(_, it)| it.decision.is_none()).map(move |it| (state, it)));
    let waiting: Vec<Waiting<'_>> = open
        .map(|(state, (number, approval))| {
            let proposes = matches!(approval.subject, Subject::Patch { proposal: Some(_), .. });
            let stale =
                proposes.then(|| cx.store.review_proposal(state, number).err()).flatten().map(|why| why.to_string());
            Waiting { state, number, approval, stale }
        })
        .collect();
    let view = |Waiting { state, number, approval, stale }: &Waiting<'_>| {
        let subject = &approval.subject;
        let shown = match subject {
            Subject::Task { shown, .. } => json!(shown),
            Subject::Effect { effect, before, .. } => {
                json!({ "call": state.effect(*effect).map(|it| &it.request.call), "before": before })
            }
            Subject::Round { tasks } => {
                json!({ "tasks": tasks.iter().map(|task| &state.plan.tasks[*task].id).collect::<Vec<_>>() })
            }
            Subject::Patch { proposal, .. } => json!(proposal),
        };
        json!({
            "id": state.approval_id(*number), "runId": state.header.id, "kind": subject.kind(), "question": state.question(subject),
            "taskId": subject.task().map(|task| &state.plan.tasks[task].id), "digest": approval.digest, "shown": shown, "stale": stale,
            "requestedAt": approval.requested_at.to_string(),
        })
    };
    cx.out.report(
        "ApprovalList",
        || json!({ "approvals": waiting.iter().map(view).collect::<Value>() }),
        |page| {
            for it in &waiting {
                describe(page, it);
            }
            match waiting.first() {
                Some(Waiting {
                    state,
                    approval: Approval { subject: Subject::Patch { proposal: None, trigger }, .. },
                    ..
                }) => {
                    page.next(
                        cx.store
                            .command("patch")
                            .arg(&state.header.id)
                            .arg("FILE")
                            .each("--task", [&state.plan.tasks[*trigger].id]),
                    );
                }
                Some(it) => page.next(
                    cx.store
                        .command(if it.stale.is_some() { "approvals reject" } else { "approvals approve" })
                        .arg(it.state.approval_id(it.number)),
                ),
                None => {
                    page.line("Nothing is waiting for approval.");
                    page.next(cx.store.command("runs"));
                }
            }
        },
    );
    Ok(Exit::Done)
}

fn describe(page: &mut Printout, Waiting { state, number, approval, stale }: &Waiting<'_>) {
    page.heading(format_args!(
        "{}  {}: {}",
        state.approval_id(*number),
        state.plan.name,
        state.question(&approval.subject)
    ));
    match &approval.subject {
        Subject::Task { shown: Shown::Call(call), .. } => describe_call(page, call, None),
        Subject::Task { shown: Shown::Prompt { agent, prompt }, .. } => {
            page.quote(format_args!("to {agent}:\n{prompt}"))
        }
        Subject::Task { shown: Shown::Value(value), .. } => page.quote(value),
        Subject::Effect { effect, before, .. } => {
            if let Some(effect) = state.effect(*effect) {
                describe_call(page, &effect.request.call, before.as_deref());
            }
        }
        Subject::Round { tasks } => {
            for task in tasks {
                page.quote(&state.plan.tasks[*task].id);
            }
        }
        Subject::Patch { proposal: Some(proposal), .. } => {
            page.quote(serde_yaml::to_string(&proposal.patch).unwrap_or_default());
            for task in &proposal.superseded {
                page.quote(format_args!("{task} will not run"));
            }
        }
        Subject::Patch { proposal: None, .. } => {}
    }
    if let Some(why) = &stale {
        page.line(why);
    }
}

fn decided(cx: &CommandContext, state: &RunState, id: &ApprovalId, ruling: Ruling) -> Result<Exit> {
    let status = cx.store.status(&id.run, state.status)?;
    cx.out.report(
        "ApprovalDecision",
        || json!({ "id": id, "runId": id.run, "decision": ruling, "state": status }),
        |page| {
            page.line(format_args!("{id} is {ruling}."));
            page.next(next::after_run(&cx.store, state, status));
        },
    );
    Ok(Exit::Done)
}

pub fn patch(cx: &CommandContext, run: &str, file: &Path, task: Option<&str>) -> Result<Exit> {
    let before = cx.run(run)?;
    let trigger = task.map(|name| find_task(&before, name)).transpose()?;
    let state = cx.store.patch(&before.header.id, trigger, Source::read(file)?.value()?)?;
    let (run, number) = (&state.header.id, state.revisions.len());
    let status = cx.store.status(run, state.status)?;
    cx.out.report(
        "PlanRevision",
        || json!({ "runId": run, "revision": number, "state": status }),
        |page| {
            page.line(format_args!("Run {run} is now at revision {number}."));
            page.next(next::after_run(&cx.store, &state, status));
        },
    );
    Ok(Exit::Done)
}
