//! How one run differs from another: in inputs, files, definitions, outcomes, outputs and durations.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::description::*;
use super::run::RunView;
use super::tally::times;
use super::task::TaskView;
use crate::ops::{self, FileDifference, Store};
use crate::repair::{self, Change};
use crate::run::{Outcome, RunStatus};
use crate::workflow::template::as_text;
use crate::workflow::{TaskId, Work, spelling};

/// A duration differs if it has doubled or halved, and by at least this much.
const NOTABLE_MILLIS: u64 = 1000;
/// Of a longer output, this much is kept from the first line that differs.
const OUTPUT_LINES: usize = 12;
const OUTPUT_BYTES: usize = 4096;
/// Any further tasks and files are only counted, for people.
const MOST_TOLD: usize = 30;
const ABSENT: &str = "not in the run";

pub struct Comparison<'a> {
    runs: [RunView<'a>; 2],
    tasks: Vec<TaskDifference>,
    files: Vec<FileDifference>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskDifference {
    task_id: TaskId,
    name: String,
    #[serde(skip)]
    step: String,
    changes: Vec<Change>,
}

impl<'a> Comparison<'a> {
    pub fn of(store: &Store, before: RunView<'a>, after: RunView<'a>) -> ops::Result<Self> {
        let beside = |run: RunView<'a>, task: TaskView<'_>| {
            run.state.plan.tasks.counterpart(task.definition.identity()).map(|it| run.task(it))
        };
        let kept_or_new = after.tasks().map(|task| (task, [beside(before, task), Some(task)]));
        let gone = before.tasks().filter(|task| beside(after, *task).is_none()).map(|task| (task, [Some(task), None]));
        let difference = |(TaskView { run, definition, .. }, sides)| TaskDifference {
            task_id: definition.id.clone(),
            name: definition.name(),
            step: run.state.plan.tasks.step(definition).into(),
            changes: changes(sides),
        };
        let tasks = kept_or_new.chain(gone).map(difference).filter(|it| !it.changes.is_empty()).collect();
        Ok(Self { runs: [before, after], tasks, files: store.files_between(before.state, after.state)? })
    }

    pub fn json(&self) -> Value {
        let [before, after] = self.runs.map(|run| &run.state.header.id);
        let input = |(name, [before, after]): (&str, [Option<&Value>; 2])| json!({ "name": name, "before": before, "after": after });
        json!({
            "beforeRunId": before,
            "afterRunId": after,
            "inputs": Value::from_iter(self.inputs().map(input)),
            "files": Value::from_iter(self.files.iter().map(|it| json!({ "path": it.path, "change": it.happened }))),
            "tasks": self.tasks,
        })
    }

    pub fn describe(&self) -> Description {
        let mut it = Description::default();
        for (label, run) in ["Before", "After"].into_iter().zip(self.runs) {
            let role = if run.status == RunStatus::Failed { Role::Failed } else { Role::Strong };
            it.fact(label, Role::Text, format!("{} of {}: ", run.title().0, run.state.plan.name))
                .then(role, run.status);
            it.then(
                Role::Muted,
                format!(", {}, took {}", short_time(run.state.header.created_at), duration(run.millis())),
            );
        }
        it.heading(if self.inputs().next().is_some() { "Inputs" } else { "The inputs are the same." });
        for (name, sides) in self.inputs() {
            let [before, after] = sides.map(|value| value.map_or("not set".to_owned(), as_text));
            it.change(&Change { part: name.to_owned(), before, after });
        }
        it.files("Files", &self.files);
        let mut alike = IndexMap::<_, Vec<&TaskDifference>>::new();
        for task in &self.tasks {
            let kind = |change: &Change| match change.part.as_str() {
                "outcome" => [&change.before, &change.after]
                    .map(|text| text.split(':').next())
                    .map(Option::unwrap_or_default)
                    .join(" "),
                part => part.to_owned(),
            };
            alike.entry((&task.step, Vec::from_iter(task.changes.iter().map(kind)))).or_default().push(task);
        }
        for ((step, _), tasks) in alike.iter().take(MOST_TOLD) {
            let first = &tasks[0].name;
            it.heading(if tasks.len() > 1 {
                format!("{}, such as {first}", times(step, tasks.len()))
            } else {
                first.clone()
            });
            tasks[0].changes.iter().for_each(|change| it.change(change));
        }
        match alike.len() {
            0 => it.heading("No task differs."),
            1..=MOST_TOLD => {}
            _ => {
                it.heading(format!("These differ too: {}", some_of(alike.keys().skip(MOST_TOLD).map(|(step, _)| step))))
            }
        }
        it
    }

    fn inputs(&self) -> impl Iterator<Item = (&'a str, [Option<&'a Value>; 2])> {
        let sides = self.runs.map(|run| &run.state.plan.inputs);
        let names = BTreeSet::from_iter(sides.into_iter().flat_map(|inputs| inputs.keys()));
        names
            .into_iter()
            .map(move |name| (name.as_str(), sides.map(|it| it.get(name))))
            .filter(|(_, [before, after])| before != after)
    }
}

impl Description {
    /// On one line, if each side is one short line.
    fn change(&mut self, Change { part, before, after }: &Change) {
        const SHORT: usize = 200;
        let [old, new] =
            [before, after].map(|text| Some(text.trim_end()).filter(|it| !it.is_empty()).unwrap_or("nothing"));
        if [old, new].iter().all(|text| text.len() <= SHORT && !text.contains('\n')) && old != new {
            self.fact(part, Role::Muted, old).then(Role::Warning, " → ").then(Role::Text, new);
        } else {
            self.line(Role::Muted, part).say(Statement::Change(before.clone(), after.clone()));
        }
    }

    pub fn files(&mut self, heading: &str, files: &[FileDifference]) {
        self.0.extend(files.first().map(|_| Statement::Heading(heading.to_owned())));
        for FileDifference { path, happened, texts } in files.iter().take(MOST_TOLD) {
            self.line(Role::Command, path).then(Role::Muted, format!(" {happened}"));
            self.0.extend(texts.clone().map(|[before, after]| Statement::Change(before, after)));
        }
        self.detail("And", Role::Text, files.get(MOST_TOLD..).map(|rest| some_of(rest.iter().map(|it| &it.path))));
    }
}

fn changes(sides: [Option<TaskView<'_>>; 2]) -> Vec<Change> {
    let change = |part: &str, [before, after]: [String; 2]| {
        (before != after).then(|| Change { part: part.to_owned(), before, after })
    };
    let mut changes = Vec::from_iter(change("outcome", sides.map(|side| side.map_or(ABSENT.to_owned(), outcome))));
    let [Some(before), Some(after)] = sides else { return changes };
    // The items of a fan-out speak for it.
    if after.definition.work == Work::Gather {
        return changes;
    }
    changes.extend(repair::changes(before.run.state, after.run.state, after.index));
    if let [Some(old), Some(new)] = [before, after].map(|task| task.state.success()) {
        if old.proof.output != new.proof.output {
            changes.extend(repair::differences(outputs(before), outputs(after)).into_iter().map(shortened));
        }
        let took =
            |task: TaskView<'_>| task.state.provenance.as_ref().map(|it| it.millis).or(task.millis()).unwrap_or(0);
        let (shorter, longer) = (took(before).min(took(after)), took(before).max(took(after)));
        let is_notable = longer >= 2 * shorter && longer - shorter >= NOTABLE_MILLIS;
        changes.extend(change("duration", [before, after].map(took).map(duration)).filter(|_| is_notable));
    }
    changes
}

fn outcome(task: TaskView<'_>) -> String {
    match task.state.outcome() {
        Some(Outcome::Failed(failure)) => format!("failed: {failure}"),
        _ => task.state.status().to_string(),
    }
}

fn outputs(task: TaskView<'_>) -> BTreeMap<String, String> {
    let text = |value: &Value| spelling::text_of(value).map_or_else(|| spelling::pretty(value), str::to_owned);
    match task.state.output().map(|output| task.run.state.shown(output)).as_deref() {
        Some(Value::Object(fields)) => {
            fields.iter().map(|(name, value)| (format!("output.{name}"), text(value))).collect()
        }
        whole => whole.map(|value| ("output".to_owned(), text(value))).into_iter().collect(),
    }
}

fn shortened(change: Change) -> Change {
    if [&change.before, &change.after]
        .iter()
        .all(|text| text.len() <= OUTPUT_BYTES && text.lines().count() <= 10 * OUTPUT_LINES)
    {
        return change;
    }
    let lines = change.before.split_inclusive('\n').zip(change.after.split_inclusive('\n'));
    let same: usize = lines.take_while(|(before, after)| before == after).map(|(line, _)| line.len()).sum();
    let [before, after] = [&change.before[same..], &change.after[same..]].map(|rest| {
        let first_lines: usize = rest.split_inclusive('\n').take(OUTPUT_LINES).map(str::len).sum();
        let kept = &rest[..rest.floor_char_boundary(first_lines.min(OUTPUT_BYTES))];
        if kept.len() < rest.len() {
            format!("{}\n… and {} more", kept.trim_end_matches('\n'), count(rest.len() - kept.len(), "byte"))
        } else {
            kept.to_owned()
        }
    });
    Change { before, after, ..change }
}
