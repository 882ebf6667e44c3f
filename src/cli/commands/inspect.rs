//! `runs` and `inspect`.

use serde_json::{Value, json};

use crate::{
    cli::{
        args::Format,
        context::CommandContext,
        output::Exit,
        page::{Printout, duration},
        views::{self, inspection::inspection, next},
    },
    ops::{Result, Summary, now},
    run::{Ruling, RunState, Signed, Subject, rules::budget},
};

const LISTED_RUNS: usize = 50;

pub fn runs(cx: &CommandContext, limit: Option<usize>) -> Result<Exit> {
    let runs = cx.store.runs(limit.unwrap_or(if cx.out.format == Format::Json { usize::MAX } else { LISTED_RUNS }))?;
    let view = |run: &Summary| {
        json!({
            "runId": run.id, "name": run.name, "state": run.status, "sourceRunId": run.source, "kind": run.kind, "tasks": run.counts,
            "createdAt": run.created_at.to_string(), "endedAt": run.ended_at.map(|at| at.to_string()), "attention": run.attention,
        })
    };
    let row = |run: &Summary| {
        let source = run.source.as_ref().map(|source| format!("{} of {source}", run.kind)).unwrap_or_default();
        let (tasks, age) =
            (format!("{}/{}", run.counts.succeeded, run.counts.total), duration(now().millis_since(run.created_at)));
        [run.id.to_string(), run.name.clone(), run.status.to_string(), tasks, format!("{age} ago"), source]
    };
    cx.out.report(
        "RunList",
        || json!({ "runs": runs.iter().map(view).collect::<Value>() }),
        |page| match runs.first() {
            Some(newest) => {
                page.table(["RUN", "WORKFLOW", "STATE", "TASKS", "STARTED", "FROM"], runs.iter().map(row));
                page.next(cx.store.command("inspect").arg(&newest.id));
            }
            None => {
                page.line("No runs yet.");
                page.next(cx.store.command("run FILE"));
            }
        },
    );
    Ok(Exit::Done)
}

pub fn inspect(cx: &CommandContext, run: &str) -> Result<Exit> {
    let state = cx.run(run)?;
    let status = cx.store.status(&state.header.id, state.status)?;
    let children =
        cx.store.children(&state.header.id)?.into_iter().map(|child| Ok((child.clone(), cx.store.load(&child.id)?)));
    let children = children.collect::<Result<Vec<_>>>()?;
    cx.out.report(
        "RunInspection",
        || inspection(&state, status, &children),
        |page| {
            views::run::headline(page, &state, status);
            let again = if state.header.again { " as new work" } else { "" };
            page.line(format_args!("started {}{again} by {}", state.header.created_at, in_words(&state.header.signed)));
            for (child, _) in &children {
                page.line(format_args!("followed by {} {}, {}", child.kind, child.id, child.status))
            }
            views::run::tasks(page, &state, state.plan.tasks.iter().map(|(task, _)| task));
            history(page, &state);
            usage(page, &state);
            views::run::ending(page, &state);
            page.next(next::after_run(&cx.store, &state, status));
        },
    );
    Ok(Exit::Done)
}

/// Revisions, patches that came to nothing, and recoveries.
fn history(page: &mut Printout, state: &RunState) {
    for (_, revision) in &state.revisions {
        page.heading(format_args!("Revision {}: {}", revision.number, revision.patch.reason));
        page.quote(format_args!("from the {}, approved by {}", revision.proposer, revision.approver));
    }
    for (_, asked) in state.approvals() {
        if let (Subject::Patch { trigger, .. }, Some((Ruling::Rejected, signed))) = (&asked.subject, &asked.decision) {
            page.heading(format_args!("No patch for {}", state.plan.tasks[*trigger].id));
            page.quote(format_args!("rejected by {}", in_words(signed)));
        }
    }
    for (_, task, run) in state.tasks() {
        if !run.patch_problems.is_empty() {
            page.heading(format_args!("No patch for {}", task.id));
            for problem in &run.patch_problems {
                page.quote(problem);
            }
        }
        let Some(ladder) = &run.ladder else { continue };
        page.heading(format_args!("Recovery of {} (signature {})", task.id, ladder.signature.id));
        page.quote(format_args!("failure: {}", ladder.failure));
        for round in &ladder.rounds {
            let report =
                round.report.as_ref().map(|it| format!("; passed: {}, {}", it.passed, it.detail)).unwrap_or_default();
            page.quote(format_args!("action: {}, by {}{report}", round.action, round.source));
        }
        if let Some(why) = &ladder.escalation {
            page.quote(format_args!("escalated: {why}"));
        }
    }
}

fn in_words(Signed { actor, reason }: &Signed) -> String {
    reason.as_ref().map_or_else(|| actor.clone(), |reason| format!("{actor}: {reason}"))
}

fn usage(page: &mut Printout, state: &RunState) {
    let (spent, usage) = (state.spent, state.spent.usage);
    if spent.provider_requests > 0 {
        let cost = usage.cost_microusd.map(|micro| format!(", ${:.4}", micro as f64 / 1e6)).unwrap_or_default();
        page.heading(format_args!(
            "{} requests, {} tokens in, {} out{cost}",
            spent.provider_requests, usage.input_tokens, usage.output_tokens
        ));
    }
    budget::meters(state, state.updated_at)
        .for_each(|meter| page.quote(format_args!("{}: {} of {}", meter.name, meter.used, meter.limit)));
}
