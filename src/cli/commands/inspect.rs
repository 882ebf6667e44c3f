//! `runs` and `inspect`.

use serde_json::{Value, json};

use crate::cli::output::{CommandContext, Exit};
use crate::cli::views;
use crate::ops::{Result, Summary, now};
use crate::run::NextStep;
use crate::run::rules::budget;
use crate::run::rules::budget::Meter;
use crate::view::{RunView, duration, local_time, some_of, spending};

const LISTED_RUNS: usize = 50;

pub fn runs(cx: &CommandContext, limit: Option<usize>) -> Result<Exit> {
    let runs = cx.store.runs(limit.unwrap_or(if cx.wants_json() { usize::MAX } else { LISTED_RUNS }))?;
    let view = |run: &Summary| {
        json!({
            "runId": run.id, "name": run.name, "state": run.status, "sourceRunId": run.source, "kind": run.kind, "slot": run.slot.map(|slot| slot.to_string()), "tasks": run.counts,
            "createdAt": run.created_at.to_string(), "endedAt": run.ended_at.map(|at| at.to_string()), "attention": run.attention,
        })
    };
    let row = |run: &Summary| {
        let source = run.source.as_ref().map(|source| format!("{} of {source}", run.kind)).unwrap_or_default();
        let (tasks, age) =
            (format!("{}/{}", run.counts.succeeded, run.counts.total), duration(now().millis_since(run.created_at)));
        [run.id.to_string(), run.name.clone(), run.status.to_string(), tasks, format!("{age} ago"), source]
    };
    cx.report("RunList", json!({ "runs": runs.iter().map(view).collect::<Value>() }), |page| match runs.first() {
        Some(newest) => {
            page.table(["RUN", "WORKFLOW", "STATE", "TASKS", "STARTED", "FROM"], runs.iter().map(row));
            page.next(NextStep::Inspect { run: newest.id.clone() });
        }
        None => {
            page.line("No runs yet.");
            page.next(NextStep::Run { file: None });
        }
    })
}

pub fn inspect(cx: &CommandContext, run: &str) -> Result<Exit> {
    let state = cx.run(run)?;
    let run = RunView::of(&cx.store, &state)?;
    let children =
        cx.store.children(&state.header.id)?.into_iter().map(|child| Ok((child.clone(), cx.store.load(&child.id)?)));
    let children = children.collect::<Result<Vec<_>>>()?;
    cx.report("RunInspection", cx.wants_json().then(|| run.json(&children)), |page| {
        views::run::headline(page, run);
        let again = if state.header.again { " as new work" } else { "" };
        page.line(format_args!("started {}{again} by {}", local_time(state.header.created_at), state.header.signed));
        state.header.slot.iter().for_each(|slot| page.line(format_args!("for the slot {}", local_time(*slot))));
        run.awaited_turn().iter().for_each(|why| page.line(format_args!("it {why}")));
        if !state.header.kept.is_empty() {
            page.line(format_args!("kept as they were: {}", some_of(&state.header.kept)));
        }
        if !state.header.unrelated.is_empty() {
            page.line(format_args!("said to be unrelated: {}", some_of(state.header.unrelated.values().flatten())));
        }
        for (child, _) in &children {
            page.line(format_args!("followed by {} {}, {}", child.kind, child.id, child.status))
        }
        views::run::tasks(page, run.tasks());
        page.describe(&run.history());
        if state.spent.provider_requests > 0 {
            page.heading(format_args!("{} requests, {}", state.spent.provider_requests, spending(&state.spent.usage)));
        }
        for Meter { name, used, limit } in budget::meters(&state, state.updated_at) {
            page.quote(format_args!("{name}: {used} of {limit}"));
        }
        views::run::ending(page, &state);
        page.next_for(run);
    })
}
