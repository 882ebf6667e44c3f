//! A run and its tasks, for people.

use indexmap::IndexMap;

use crate::cli::page::Printout;
use crate::run::{Counts, Disposition, NextStep, Outcome, RunState, TaskStatus};
use crate::view::{RunView, TaskView, count, duration, figure, times};
use crate::workflow::Work;
use crate::workflow::template::as_text;

/// Up to this many tasks have a row each.
pub const LISTED_TASKS: usize = 40;
/// The rows of a table that is folded, which with the rest of the page fit a screen of 24.
const FOLDED_ROWS: usize = 8;
const STDERR_LINES: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// In a large run, tasks that stand alike share a row.
    Folded,
    All,
}

impl Rows {
    pub fn all_if(all: bool) -> Self {
        if all { Self::All } else { Self::Folded }
    }
}

pub fn headline(page: &mut Printout<'_>, run @ RunView { state, status }: RunView<'_>) {
    let ((title, source), Counts { succeeded, total, reused, .. }) = (run.title(), state.counts);
    let reused = if reused > 0 { format!(", {reused} of them carried over") } else { String::new() };
    page.heading(format_args!("{}: {title}{source} {status}", state.plan.name));
    page.line(format_args!("{succeeded} of {total} tasks succeeded{reused}, in {}", duration(run.millis())));
}

pub fn tasks(page: &mut Printout<'_>, run: RunView<'_>, rows: Rows) {
    const HEAD: [&str; 5] = ["TASK", "STATE", "HOW", "TIME", "DETAIL"];
    let culprits = run.state.culprits();
    let row = |task @ TaskView { definition, state, .. }: TaskView<'_>| {
        let how = match state.disposition() {
            Disposition::Executed if state.attempt == 0 => String::new(),
            Disposition::Executed => "fresh".to_owned(),
            other => other.to_string(),
        };
        let took = state.ended_at.and(task.millis()).map(duration).unwrap_or_default();
        [definition.name(), state.status().to_string(), how, took, task.in_brief(&culprits)]
    };
    if rows == Rows::All || run.state.counts.total as usize <= LISTED_TASKS {
        return page.table(HEAD, run.tasks().map(row));
    }
    let folds = folds(run);
    let folded = |fold: &Vec<TaskView<'_>>| {
        let [name, state, how, took, detail] = row(fold[0]);
        let step = |task: &TaskView<'_>| run.state.plan.tasks.step(task.definition).into_owned();
        let label = match fold.len() {
            1 => return [name, state, how, took, detail],
            many if fold.iter().all(|task| step(task) == step(&fold[0])) => times(&step(&fold[0]), many),
            many => format!("{name} and {} more", figure(many - 1)),
        };
        [label, state, how, String::new(), if is_trouble(fold[0]) { format!("{name}: {detail}") } else { detail }]
    };
    page.table(HEAD, folds.iter().take(FOLDED_ROWS).map(folded));
    let hidden: usize = folds.iter().skip(FOLDED_ROWS).map(Vec::len).sum();
    let more = if hidden > 0 { format!("and {}; ", count(hidden, "more task")) } else { String::new() };
    let every = page.store.command_for(&NextStep::Inspect { run: run.state.header.id.clone() }).arg("--all");
    page.line(format_args!("{more}`{every}` has a row for each task"));
}

fn is_trouble(task: TaskView<'_>) -> bool {
    matches!(task.state.status(), TaskStatus::Failed | TaskStatus::Waiting | TaskStatus::Cancelled)
}

/// The tasks that stand alike, by their step if that makes few enough rows. If some must go, trouble stays.
fn folds(run: RunView<'_>) -> Vec<Vec<TaskView<'_>>> {
    let fold_by = |keeps_step: &dyn Fn(TaskView<'_>) -> bool| {
        let mut folds = IndexMap::<_, Vec<_>>::new();
        // The items of a fan-out speak for it, unless it has trouble of its own.
        for task @ TaskView { definition, state, .. } in
            run.tasks().filter(|it| it.definition.work != Work::Gather || is_trouble(*it))
        {
            let step = keeps_step(task).then(|| (run.state.plan.tasks.step(definition), definition.origin.is_some()));
            let cause = state.failure().map(|failure| run.state.likeness(task.index, failure));
            let skipped = state.outcome().and_then(Outcome::skip_cause).map(|cause| cause as u8);
            let standing =
                (state.status() as u8, state.disposition() as u8, state.wait().map(|wait| wait as u8), skipped);
            folds.entry((step, standing, cause)).or_default().push(task);
        }
        Vec::from_iter(folds.into_values())
    };
    let tries: [&dyn Fn(TaskView<'_>) -> bool; 2] =
        [&|_| true, &|task| task.definition.origin.is_some() || is_trouble(task)];
    tries.into_iter().map(fold_by).find(|folds| folds.len() <= FOLDED_ROWS).unwrap_or_else(|| {
        let mut folds = fold_by(&|_| false);
        folds.sort_by_key(|fold| !is_trouble(fold[0]));
        folds
    })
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
