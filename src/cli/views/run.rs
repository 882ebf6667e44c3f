//! A run and its tasks, for people.

use crate::{
    cli::page::{Printout, duration},
    ops::now,
    run::{Disposition, Outcome, RunState, RunStatus, TaskRun, TaskStatus},
    workflow::TaskIx,
};

/// Past this many tasks, the table that ends a run lists only those that went wrong.
const LISTED_TASKS: usize = 40;
const STDERR_LINES: usize = 10;

pub fn headline(page: &mut Printout, state: &RunState, status: RunStatus) {
    let header = &state.header;
    let source = header.source.as_ref().map(|source| format!(" of {source}")).unwrap_or_default();
    let took = duration(state.wall_millis(if status == RunStatus::Running { now() } else { state.updated_at }));
    let counts = state.counts;
    let reused = if counts.reused > 0 { format!(", {} of them carried over", counts.reused) } else { String::new() };
    page.heading(format_args!("{}: {} {}{source} {status}", state.plan.name, header.kind, header.id));
    page.line(format_args!("{} of {} tasks succeeded{reused}, in {took}", counts.succeeded, counts.total));
}

/// The table that ends a run.
pub fn summary(page: &mut Printout, state: &RunState) {
    let all = state.plan.tasks.len() <= LISTED_TASKS;
    let notable =
        |run: &TaskRun| all || matches!(run.status(), TaskStatus::Failed | TaskStatus::Waiting | TaskStatus::Cancelled);
    let listed: Vec<TaskIx> =
        state.tasks().filter(|(.., run)| notable(run)).map(|(task, ..)| task).take(LISTED_TASKS).collect();
    if !listed.is_empty() {
        tasks(page, state, listed);
    }
    ending(page, state);
}

pub fn tasks(page: &mut Printout, state: &RunState, tasks: impl IntoIterator<Item = TaskIx>) {
    let row = |task: TaskIx| {
        let run = state.task(task);
        let how = match run.disposition() {
            Disposition::Executed if run.attempt == 0 => String::new(),
            Disposition::Executed => "fresh".to_owned(),
            other => other.to_string(),
        };
        let took = run.started_at.zip(run.ended_at).map(|(start, end)| duration(end.millis_since(start)));
        [
            state.plan.tasks[task].id.to_string(),
            run.status().to_string(),
            how,
            took.unwrap_or_default(),
            detail(state, task),
        ]
    };
    page.table(["TASK", "STATE", "HOW", "TIME", "DETAIL"], tasks.into_iter().map(row));
}

fn detail(state: &RunState, task: TaskIx) -> String {
    let run = state.task(task);
    let notes = [
        state.plan.tasks[task].origin.as_ref().map(|origin| origin.label.clone()),
        run.wait().map(|wait| format!("for {wait}")),
        state
            .effects_of(task)
            .find(|(_, it)| it.is_uncertain())
            .and_then(|(_, it)| Some(it.ending()?.failure()?.message)),
        run.recovered_by.map(|number| format!("recovered by revision {number}")),
        run.failure().map(ToString::to_string),
        run.superseded_by
            .map(|number| format!("superseded by revision {number}"))
            .or_else(|| run.outcome().and_then(Outcome::skip_cause).map(|cause| cause.to_string().replace('_', " "))),
        run.added_by.map(|number| format!("added by revision {number}")),
        run.provenance.as_ref().filter(|it| it.run != state.header.id).map(|it| format!("from {}", it.run)),
        state.assignee(task).map(|agent| format!("agent {agent}")),
        (run.attempt > 1).then(|| format!("attempt {}", run.attempt)),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// Why it failed, what it waits for, or what it gave.
pub fn ending(page: &mut Printout, state: &RunState) {
    if let Some(error) = &state.error {
        page.heading(error);
        let stderr = state.failed.first().and_then(|task| state.task(*task).failure()?.stderr.as_deref());
        let lines: Vec<&str> = stderr.unwrap_or_default().lines().collect();
        if lines.len() > 1 {
            page.quote(lines[lines.len().saturating_sub(STDERR_LINES)..].join("\n"));
        }
    } else if let Some(attention) = state.attention() {
        page.heading(attention.text);
    }
    if let Some(outputs) = state
        .output
        .as_plain()
        .and_then(|output| output.as_object())
        .filter(|outputs| state.plan.outputs.is_some() && !outputs.is_empty())
    {
        page.heading("Outputs");
        for (name, value) in outputs {
            page.quote(format_args!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
        }
    }
}
