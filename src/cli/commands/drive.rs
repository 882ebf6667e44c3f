//! Sees a run through, in the foreground or the background, and reports how it ended.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::cli::args::Driving;
use crate::cli::output::{CommandContext, Exit};
use crate::cli::views;
use crate::cli::views::run::{LISTED_TASKS, Rows};
use crate::ops::{Driven, Owned, Result, Signals, outlast_terminal};
use crate::run::{Disposition, Event, NextStep, Outcome, Recorded, RunId, RunState, RunStatus, SkipCause, Whole};
use crate::view::{RunView, concerned, message};
use crate::workflow::{Task, TaskId};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunOutcome<'a> {
    run_id: &'a RunId,
    state: RunStatus,
    output: Whole<'a>,
    error: Option<&'a str>,
    source_run_id: Option<&'a RunId>,
    trace_id: &'a str,
    reused_tasks: Vec<&'a TaskId>,
    executed_tasks: Vec<&'a TaskId>,
    compensation_run_id: Option<&'a RunId>,
    plan_revisions: Vec<serde_json::Value>,
}

/// How many lines of each kind the progress of a large run has had.
struct Told {
    rows: Rows,
    lines: HashMap<(Discriminant<Event>, Option<Discriminant<Outcome>>), usize>,
}

impl Told {
    const LINES_OF_A_KIND: usize = 2;

    /// `None` if the event gets no line, and otherwise what to add to that line.
    fn count(&mut self, state: &RunState, event: &Event) -> Option<&'static str> {
        if self.rows == Rows::All || state.counts.total as usize <= LISTED_TASKS || concerned(state, event).0.is_none()
        {
            return Some("");
        }
        let outcome = if let Event::TaskSettled { outcome, .. } = event { Some(outcome) } else { None };
        let lines = self.lines.entry((discriminant(event), outcome.map(discriminant))).or_default();
        *lines += 1;
        match (*lines).cmp(&Self::LINES_OF_A_KIND) {
            _ if outcome.is_some_and(|it| it.success().is_some()) => None,
            Ordering::Less => Some(""),
            Ordering::Equal => Some(" (only --all prints more like this)"),
            Ordering::Greater => None,
        }
    }
}

pub fn report(cx: &CommandContext, run: Owned, driving: Driving) -> Result<Exit> {
    if driving.detach {
        let mut state = run.state().clone();
        state.status = RunStatus::Running;
        run.detach(&cx.store)?;
        return outcome(cx, &state, None, Rows::Folded);
    }
    let Driven { state, compensation, .. } = watch(cx, run, Rows::all_if(driving.all))?;
    let undone = compensation.transpose().inspect_err(|error| {
        let resume = cx.store.command_for(&NextStep::Resume { run: Some(state.header.id.clone()) });
        cx.out.note(format_args!("not compensated: {error} ({}, and then `{resume}`)", cx.store.spell(&error.hint())));
    });
    outcome(cx, &state, undone.ok().flatten().as_ref(), Rows::all_if(driving.all))
}

/// In the detached copy, whose standard error is the run's `owner.log`.
pub fn own(cx: &CommandContext, run: &str) -> Result<Exit> {
    let run = Owned::inherit(&cx.store, &run.into())?;
    let Driven { state, compensation, .. } = run.drive(&cx.store, Signals::Cancel, &mut |_, _| {})?;
    compensation.transpose()?;
    Ok(state.status.into())
}

/// Drives a run in the foreground, with its progress on standard error.
pub fn watch(cx: &CommandContext, run: Owned, rows: Rows) -> Result<Driven> {
    let state = run.state();
    // Without this the run still goes on for as long as its terminal does.
    let _ = outlast_terminal();
    announce(cx, state);
    let style =
        ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new(state.counts.total.into()).with_style(style);
    let mut told = Told { rows, lines: HashMap::new() };
    let ended =
        run.drive(&cx.store, Signals::Cancel, &mut |state, recorded| progress(cx, &bar, &mut told, state, recorded));
    bar.finish_and_clear();
    for failure in ended.iter().flat_map(|it| &it.failed_hooks) {
        cx.out.note(format_args!("warning: {failure} (`{}`)", cx.store.command_for(&NextStep::ListHooks)));
    }
    ended
}

fn announce(cx: &CommandContext, state: &RunState) {
    cx.out.note(format_args!("{} {} of {}", state.header.kind, state.header.id, state.plan.name));
}

fn progress(
    cx: &CommandContext,
    bar: &ProgressBar,
    told: &mut Told,
    state: &RunState,
    Recorded { event, .. }: &Recorded,
) {
    let task = concerned(state, event).0.map(|task| &state.plan.tasks[task]);
    if task.is_some_and(Task::is_scaffold) && !matches!(event, Event::ItemsListed { .. }) {
        return;
    }
    let task = task.map(|task| state.plan.tasks.name_to_show(task));
    let worth_a_line = match event {
        Event::RunStarted {} => return bar.suspend(|| announce(cx, state)),
        // On a terminal the bar says as much.
        Event::TaskSettled { outcome, .. } => {
            bar.is_hidden() || outcome.failure().is_some() || outcome.skip_cause() == Some(SkipCause::Unlisted)
        }
        Event::TaskStarted { .. } => return bar.set_message(task.unwrap_or_default()),
        Event::TurnAwaited { .. }
        | Event::ItemsListed { .. }
        | Event::RetryScheduled { .. }
        | Event::TaskBlocked { .. }
        | Event::ResultTaken { .. }
        | Event::ProbeUnclear { .. }
        | Event::EffectReconciled { .. }
        | Event::StopRequested { .. }
        | Event::KillRequested { .. } => true,
        Event::PlanRevised { .. }
        | Event::PatchDropped { .. }
        | Event::RecoveryChosen { .. }
        | Event::RecoveryValidated { .. } => true,
        Event::ApprovalRequested { subject, .. } => {
            subject.task().is_none_or(|task| state.task(task).blocked.is_none())
        }
        _ => return,
    };
    bar.set_length(state.counts.total.into());
    bar.set_position(state.counts.settled().into());
    if let Some(more) = worth_a_line.then(|| told.count(state, event)).flatten() {
        let whose = task.map(|task| format!("{task}: ")).unwrap_or_default();
        bar.suspend(|| cx.out.note(format_args!("{whose}{}{more}", message(state, event))));
    }
}

pub fn outcome(cx: &CommandContext, state: &RunState, compensation: Option<&RunState>, rows: Rows) -> Result<Exit> {
    let header = &state.header;
    let tasks = |disposition| {
        let chosen = state.listed_tasks().filter(move |(.., run)| run.disposition() == disposition);
        chosen.filter(|(.., run)| run.attempt > 0 || run.provenance.is_some()).map(|(_, task, _)| &task.id).collect()
    };
    let data = RunOutcome {
        run_id: &header.id,
        state: state.status,
        output: Whole(&state.output, &*state.blobs),
        error: state.error.as_deref(),
        source_run_id: header.source.as_ref(),
        trace_id: &header.trace_id,
        reused_tasks: tasks(Disposition::Reused),
        executed_tasks: tasks(Disposition::Executed),
        compensation_run_id: compensation.map(|undo| &undo.header.id),
        plan_revisions: RunView { state, status: state.status }.revisions_json().collect(),
    };
    cx.report(if header.kind.mends() { "RepairOutcome" } else { "RunOutcome" }, data, |page| {
        for state in [state].into_iter().chain(compensation) {
            views::run::headline(page, RunView { state, status: state.status });
            if state.status != RunStatus::Running {
                views::run::tasks(page, RunView { state, status: state.status }, rows);
                views::run::ending(page, state);
            }
        }
        let last = compensation.filter(|undo| undo.status != RunStatus::Succeeded).unwrap_or(state);
        page.next_for(RunView { state: last, status: last.status });
    })?;
    Ok(if state.refusal().is_some() { Exit::Held } else { state.status.into() })
}
