//! A run and its tasks, for people.

use crate::cli::page::Printout;
use crate::run::{Counts, Disposition, Outcome, RunState, SkipCause, TaskStatus};
use crate::view::{RunView, TaskView, duration};
use crate::workflow::template::as_text;

/// Past this many tasks, the table that ends a run lists only those that went wrong.
const LISTED_TASKS: usize = 40;
const STDERR_LINES: usize = 10;

pub fn headline(page: &mut Printout<'_>, run @ RunView { state, status }: RunView<'_>) {
    let ((title, source), Counts { succeeded, total, reused, .. }) = (run.title(), state.counts);
    let reused = if reused > 0 { format!(", {reused} of them carried over") } else { String::new() };
    page.heading(format_args!("{}: {title}{source} {status}", state.plan.name));
    page.line(format_args!("{succeeded} of {total} tasks succeeded{reused}, in {}", duration(run.millis())));
}

/// The table that ends a run.
pub fn summary(page: &mut Printout<'_>, run: RunView<'_>) {
    let all = run.state.counts.total as usize <= LISTED_TASKS;
    let is_notable = |task: &TaskView<'_>| {
        let has_vanished = task.state.outcome().and_then(Outcome::skip_cause) == Some(SkipCause::Unlisted);
        all || has_vanished
            || matches!(task.state.status(), TaskStatus::Failed | TaskStatus::Waiting | TaskStatus::Cancelled)
    };
    let mut listed = run.tasks().filter(is_notable).take(LISTED_TASKS).peekable();
    if listed.peek().is_some() {
        tasks(page, listed);
    }
    ending(page, run.state);
}

pub fn tasks<'a>(page: &mut Printout<'_>, tasks: impl Iterator<Item = TaskView<'a>>) {
    let row = |task @ TaskView { definition, state, .. }: TaskView<'_>| {
        let how = match state.disposition() {
            Disposition::Executed if state.attempt == 0 => String::new(),
            Disposition::Executed => "fresh".to_owned(),
            other => other.to_string(),
        };
        let took = state.ended_at.and(task.millis()).map(duration).unwrap_or_default();
        [definition.id.to_string(), state.status().to_string(), how, took, task.in_brief()]
    };
    page.table(["TASK", "STATE", "HOW", "TIME", "DETAIL"], tasks.map(row));
}

/// Why it failed, what it waits for, or what it gave.
pub fn ending(page: &mut Printout<'_>, state: &RunState) {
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
    let declared = state.plan.outputs.as_ref().and(state.output.as_plain());
    if let Some(outputs) = declared.and_then(|output| output.as_object()).filter(|outputs| !outputs.is_empty()) {
        page.heading("Outputs");
        for (name, value) in outputs {
            page.quote(format_args!("{name}: {}", as_text(value)));
        }
    }
}
