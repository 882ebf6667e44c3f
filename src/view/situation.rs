//! How a run stands, or several that stand alike: what is the matter, for which inputs, and since when.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::description::*;
use super::run::RunView;
use super::tally::{Tally, times};
use crate::ops::{NoteKind, RunNote, Summary};
use crate::run::{Attention, Cause, Need, RunStatus, Subject, TaskStatus, Wait};
use crate::workflow::TaskIx;

/// Any further causes of failure are only counted.
const MOST_CAUSES: usize = 3;
/// The same for the tasks that wait.
const MOST_WAITS: usize = 2;

impl RunView<'_> {
    pub fn attention(self) -> Option<Attention> {
        if self.status == RunStatus::Interrupted {
            Some(self.state.attention_if_interrupted())
        } else {
            self.state.attention()
        }
    }

    /// All that it needs, the most pressing first.
    pub fn needs(self, attention: Option<&Attention>) -> Vec<Need> {
        let state = self.state;
        let is_escalated = |task: &TaskIx| state.task(*task).is_escalated();
        let awaits_a_verdict = state.status == RunStatus::Paused && state.awaited_elsewhere().next().is_some();
        let others = [
            (Need::Reconcile, !state.uncertain.is_empty() || awaits_a_verdict),
            (Need::Review, !state.open_approvals.is_empty()),
            (Need::Signal, state.waiting.iter().any(|task| state.task(*task).wait() == Some(Wait::Signal))),
            (Need::Escalation, state.status.is_finished() && state.failed.iter().any(is_escalated)),
        ];
        let others = others.into_iter().filter_map(|(need, holds)| holds.then_some(need));
        attention.map(|attention| attention.need).into_iter().chain(others).collect()
    }
}

impl Description {
    /// In a sentence or two. `attention` is that of the first run.
    pub fn matter(&mut self, runs: &[RunView<'_>], attention: Option<&Attention>) {
        let Some(first @ RunView { state, status }) = runs.first().copied() else { return };
        match attention.map(|it| (it.need, &it.text)) {
            Some((Need::Reconcile, _)) => self.doubt(runs),
            Some((Need::Review, text)) => self.request(runs, text),
            Some((Need::Resume, _)) if status == RunStatus::Interrupted => {
                self.line(Role::Waiting, "▲ ").then(Role::Strong, "The run's process died, and nothing is in doubt.");
                self.last_heard(first);
            }
            Some((Need::Signal | Need::Resume, text)) => _ = self.line(Role::Waiting, "◆ ").then(Role::Strong, text),
            _ if status == RunStatus::Running => self.activity(first),
            _ if status == RunStatus::Succeeded => {
                self.line(Role::Succeeded, "✓ ")
                    .then(Role::Strong, format!("It succeeded in {}.", duration(first.millis())));
            }
            _ if status == RunStatus::Cancelled => {
                _ = self.line(Role::Muted, "■ ").then(Role::Strong, "It was cancelled.")
            }
            _ if state.failed.is_empty() => self.0.extend(state.error.clone().map(Statement::Error)),
            _ => {}
        }
        self.failures(runs);
    }

    /// On one line. Where the runs differ, an input has all of their values.
    pub fn inputs_in_brief(&mut self, runs: &[RunView<'_>]) {
        let mut inputs = IndexMap::<String, IndexSet<String>>::new();
        for run in runs {
            let slot = run.state.header.slot.map(|slot| ("slot".to_owned(), short_time(slot)));
            for (name, value) in Summary::inputs_of(run.state).into_iter().chain(slot) {
                inputs.entry(name).or_default().insert(value);
            }
        }
        inputs.sort_by_key(|_, values| values.len() == 1);
        self.fact("Inputs", Role::Muted, if inputs.is_empty() { "none" } else { "" });
        for (place, (name, values)) in inputs.into_iter().enumerate() {
            self.then(Role::Muted, format!("{}{name}=", if place == 0 { "" } else { " · " }))
                .then(Role::Strong, some_of(values));
        }
    }

    pub fn started(&mut self, run: RunView<'_>) {
        let header = &run.state.header;
        let by = match (header.slot, header.source.is_none()) {
            (Some(_), true) => format!(", for its slot, by {}", header.signed.actor),
            _ => format!(", by {}", header.signed.actor),
        };
        self.fact("Started", Role::Text, "").and(Phrase::Moment(header.created_at)).then(Role::Text, by);
    }

    pub fn run_notes<'a>(&mut self, notes: impl IntoIterator<Item = &'a RunNote>) {
        self.listed("Notes", notes.into_iter().filter(|note| note.kind == NoteKind::Note), |it, note| {
            let task = note.task.as_ref().map(|task| format!("{task}: ")).unwrap_or_default();
            it.then(Role::Command, task).then(Role::Text, note.text.replace('\n', " "));
            it.then(Role::Muted, format!(" ({}, {})", note.actor, short_time(note.at)));
        });
    }

    fn doubt(&mut self, runs: &[RunView<'_>]) {
        let (mut tally, mut first) = (Tally::default(), None);
        for run in runs {
            for (_, effect) in run.state.in_doubt(run.status) {
                tally.add_task(&run.state.plan.tasks, &run.state.plan.tasks[effect.request.task]);
                first.get_or_insert((*run, effect));
            }
        }
        let text = format!("{tally}{} may or may not have happened.", in_runs(runs));
        self.line(Role::Waiting, "? ").then(Role::Strong, text);
        match first.map(|(run, effect)| (run, effect.failure())) {
            Some((_, Some(failure))) => {
                let which = if tally.total() == 1 { "It" } else { "The first of them" };
                self.line(Role::Text, format!("  {which} ended with no proof either way: {failure}"));
            }
            Some((run, None)) => {
                self.line(Role::Text, "  The run's process died with that under way.");
                self.then(Role::Muted, " Last heard ").and(Phrase::Moment(run.state.updated_at));
            }
            None => {}
        }
    }

    fn last_heard(&mut self, run: RunView<'_>) {
        self.line(Role::Muted, "  Last heard ").and(Phrase::Moment(run.state.updated_at));
    }

    fn request(&mut self, runs: &[RunView<'_>], text: &str) {
        let waiting: usize = runs.iter().map(|run| run.approvals().count()).sum();
        self.line(Role::Waiting, "◆ ").then(Role::Strong, text.replace('\n', " "));
        if waiting > 1 {
            self.line(Role::Text, format!("  {} wait{}.", count(waiting, "approval"), in_runs(runs)));
        }
        let first = runs.iter().flat_map(|run| run.approvals()).next();
        if let Some(Subject::Question { due: Some(due), .. }) = first.map(|it| &it.approval.subject) {
            self.line(Role::Muted, format!("  It times out at {}.", short_time(*due)));
        }
    }

    fn activity(&mut self, run: RunView<'_>) {
        let state = run.state;
        let running = state.tasks().filter(|(_, task, it)| it.status() == TaskStatus::Running && !task.is_scaffold());
        let running = Tally::of(&state.plan.tasks, running.map(|(_, task, _)| task));
        if let Some(why) = run.awaited_turn() {
            self.line(Role::Waiting, "◆ ").then(Role::Strong, format!("It {why}"));
        } else if !running.is_empty() || state.waiting.is_empty() {
            self.line(Role::Running, "● ").then(Role::Strong, format!("Running {running}"));
        }
        for task in state.waiting.iter().map(|task| run.task(*task)).take(MOST_WAITS) {
            let what = task.waits_for().unwrap_or_default();
            self.line(Role::Waiting, "◆ ").then(Role::Strong, format!("{} waits for {what}", task.definition.name()));
        }
    }

    fn failures(&mut self, runs: &[RunView<'_>]) {
        let mut causes = IndexMap::new();
        for RunView { state, .. } in runs {
            for (task, failure) in state.failed.iter().filter_map(|task| Some((*task, state.task(*task).failure()?))) {
                let definition = &state.plan.tasks[task];
                let cause = (state.plan.tasks.step(definition), state.likeness(task, failure));
                let first = || (Vec::new(), state.plan.tasks.name_to_show(definition), failure);
                causes.entry(cause).or_insert_with(first).0.push(&state.header.id);
            }
        }
        let more = causes.len().saturating_sub(MOST_CAUSES);
        for ((step, _), (mut struck, name, failure)) in causes.into_iter().take(MOST_CAUSES) {
            let number = struck.len();
            struck.dedup();
            let place = match (struck.len(), runs.len()) {
                (_, 1) => String::new(),
                (some, all) if some == all => format!(" in all {all} runs"),
                (some, all) => format!(" in {some} of {all} runs"),
            };
            self.say(Statement::Error(match number {
                1 => format!("{name} failed{place}: {failure}"),
                _ if number == struck.len() => format!("{step} failed{place}. In the latest: {failure}"),
                _ => format!("{} failed{place}. The first, {name}: {failure}", times(&step, number)),
            }));
        }
        if more > 0 {
            self.line(Role::Failed, format!("  Others failed for {}.", count(more, "more cause")));
        }
    }
}

fn in_runs(runs: &[RunView<'_>]) -> String {
    if runs.len() > 1 { format!(" in {} runs", runs.len()) } else { String::new() }
}

/// The inputs of a run on one line. Those by which it differs from any of `others` come first.
pub fn telling_inputs<'a>(run: &Summary, others: impl Iterator<Item = &'a Summary> + Clone) -> String {
    let is_shared = |(name, value): &(&String, &String)| {
        others.clone().filter(|other| other.name == run.name).all(|other| other.inputs.get(*name) == Some(*value))
    };
    let (shared, telling): (Vec<_>, Vec<_>) = run.inputs.iter().partition(is_shared);
    Vec::from_iter(telling.into_iter().chain(shared).map(|(name, value)| format!("{name}={value}"))).join(" ")
}

/// What a run needs, with a count if that holds up several tasks. `elsewhere` are those that it holds up in other runs.
pub fn in_a_line(attention: &Attention, elsewhere: usize) -> String {
    let text = match attention.cause.as_ref().map(|cause| (cause, cause.count + elsewhere)) {
        Some((Cause { step: Some(step), gist, .. }, count @ 2..)) => format!("{} {gist}", times(step, count)),
        Some((Cause { gist, .. }, count @ 2..)) => format!("{} tasks {gist}", figure(count)),
        _ => attention.text.clone(),
    };
    text.lines().next().unwrap_or_default().to_owned()
}

pub fn note_json(RunNote { kind, run_id, task, at, actor, text }: &RunNote) -> Value {
    json!({ "kind": kind, "runId": run_id, "task": task, "at": at.to_string(), "actor": actor, "text": text })
}
