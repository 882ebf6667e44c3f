//! `runs`, `diff`, `note` and `report`.

use serde_json::{Value, json};

use crate::cli::args::RunsArgs;
use crate::cli::output::{CommandContext, Exit};
use crate::ops::{self, Awaited, Criterion, Query, Result, Summary, find_task, now};
use crate::run::{Attention, NextStep};
use crate::view::{self, Comparison, RunView, duration, in_a_line, note_json, telling_inputs};

const LISTED_RUNS: usize = 50;

pub fn runs(cx: &CommandContext, RunsArgs { workflow, state, since, inputs, grep, limit }: RunsArgs) -> Result<Exit> {
    let since = since.map(|text| ops::since(&text, now())).transpose()?.map(Criterion::Started);
    let inputs = inputs.into_iter().map(|(name, value)| Criterion::Input { name, value });
    let each = workflow
        .map(Criterion::Workflow)
        .into_iter()
        .chain(since)
        .chain(inputs)
        .chain(grep.into_iter().map(Criterion::Text));
    let states = Some(Vec::from_iter(state.into_iter().map(Criterion::State))).filter(|any| !any.is_empty());
    let query = Query(states.into_iter().chain(each.map(|criterion| vec![criterion])).collect());
    let runs = cx.store.search(&query, limit.unwrap_or(if cx.wants_json() { usize::MAX } else { LISTED_RUNS }))?;
    let row = |run: &Summary| {
        let source = run.source.as_ref().map(|source| format!("{} of {source}", run.kind)).unwrap_or_default();
        let tasks = format!("{}/{}", run.counts.succeeded, run.counts.total);
        let age = format!("{} ago", duration(now().millis_since(run.created_at)));
        let inputs = Some(telling_inputs(run, runs.iter().take(LISTED_RUNS))).filter(|text| !text.is_empty());
        let lock = run.awaits.iter().filter_map(|it| {
            if let Awaited::Lock(name) = it { Some(format!("waits for the lock {name}")) } else { None }
        });
        let about =
            Vec::from_iter(inputs.into_iter().chain(run.attention.as_ref().map(|it| in_a_line(it, 0))).chain(lock));
        [run.id.to_string(), run.name.clone(), run.status.to_string(), tasks, age, source, about.join("; ")]
    };
    cx.report("RunList", json!({ "runs": runs.iter().map(run_json).collect::<Value>() }), |page| match runs.first() {
        Some(newest) => {
            page.table(["RUN", "WORKFLOW", "STATE", "TASKS", "STARTED", "FROM", "ABOUT"], runs.iter().map(row));
            page.next(NextStep::Inspect { run: newest.id.clone() });
        }
        None if query.0.is_empty() => {
            page.line("No runs yet.");
            page.next(NextStep::Run { file: None });
        }
        None => {
            page.line("No run matches.");
            page.next(NextStep::ListRuns);
        }
    })
}

fn run_json(run: &Summary) -> Value {
    json!({
        "runId": run.id, "name": run.name, "state": run.status, "sourceRunId": run.source, "kind": run.kind,
        "slot": run.slot.map(|slot| slot.to_string()), "tasks": run.counts, "createdAt": run.created_at.to_string(),
        "endedAt": run.ended_at.map(|at| at.to_string()), "inputLabels": run.inputs,
        "attention": run.attention.clone().map(|attention| Attention { cause: None, ..attention }),
    })
}

pub fn diff(cx: &CommandContext, first: &str, second: Option<&str>) -> Result<Exit> {
    let (store, first) = (&cx.store, cx.run(first)?);
    let (before, after) = match second {
        Some(second) => (first, cx.run(second)?),
        None => match store.load(&store.last_success(&first.header.id)?)? {
            later if later.header.created_at > first.header.created_at => (first, later),
            earlier => (earlier, first),
        },
    };
    let comparison = Comparison::of(store, RunView::of(store, &before)?, RunView::of(store, &after)?)?;
    cx.report("RunDiff", comparison.json(), |page| {
        page.describe(&comparison.describe());
        page.next(NextStep::Inspect { run: after.header.id.clone() });
    })
}

pub fn note(cx: &CommandContext, run: &str, task: Option<&str>, text: &str) -> Result<Exit> {
    let state = cx.run(run)?;
    let note = cx.store.note(&state, task.map(|name| find_task(&state, name)).transpose()?, text)?;
    cx.report("Note", note_json(&note), |page| {
        page.line(format_args!("The note is on run {}.", note.run_id));
        page.next(NextStep::Inspect { run: note.run_id.clone() });
    })
}

/// The page is meant to be saved, so no next step follows it.
pub fn report(cx: &CommandContext, run: &str) -> Result<Exit> {
    let run = cx.store.find_kept_run(run)?;
    let markdown = view::report(&cx.store, &run)?.markdown();
    cx.report("Report", json!({ "runId": run, "markdown": markdown }), |page| page.line(markdown.trim_end()))
}
