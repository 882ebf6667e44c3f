//! How a task's definition differs between two runs, part by part.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::record::files_read;
use super::report::Change;
use crate::run::{Files, RunState};
use crate::workflow::{Digest, Part, Plan, TaskIx, Work, output_contract, parts};

/// The most parts that one sentence names.
const NAMED_PARTS: usize = 5;

pub struct Comparison {
    pub before: Digest,
    pub after: Digest,
    /// The parts of the fingerprint that differ.
    pub parts: Vec<Change>,
    /// The files that it read, if they have been looked at.
    pub files: Vec<Change>,
    pub needs: Option<Change>,
    pub contract: Option<Change>,
}

impl Comparison {
    pub fn new(source: &RunState, old: TaskIx, target: &Plan, task: TaskIx) -> Self {
        // A task that names no agent is judged by the one that took it.
        let assignee = source.task(old).assignee.as_deref();
        let sides = [(&*source.plan, &source.plan.tasks[old]), (target, &target.tasks[task])];
        let [before, after] = sides.map(|(plan, task)| parts(plan, task, assignee, &source.plan));
        let needs = change("needs", [needs(&source.plan, old), needs(target, task)], |ids| ids.join("\n"));
        let contracts = sides.map(|(plan, task)| output_contract(plan, task, assignee));
        let contract = change("contract", contracts, |it| it.map(|it: Value| format!("{it:#}")).unwrap_or_default());
        let digest = Digest::of(&before);
        let named = |parts: Vec<Part>| parts.into_iter().map(|part| (part.name, part.text)).collect();
        let (after, parts) = if before == after {
            (digest, Vec::new())
        } else {
            (Digest::of(&after), differences(named(before), named(after)))
        };
        Self { before: digest, after, parts, files: Vec::new(), needs, contract }
    }

    /// The changes that may alter what the task does.
    pub fn edits(&self) -> impl Iterator<Item = &Change> {
        self.parts.iter().chain(&self.files)
    }

    pub fn all(&self) -> impl Iterator<Item = &Change> {
        self.edits().chain(&self.needs).chain(&self.contract)
    }
}

fn needs(plan: &Plan, task: TaskIx) -> Vec<&str> {
    let needs =
        if plan.tasks[task].work == Work::Gather { plan.tasks.items_of(task) } else { plan.tasks[task].needs.clone() };
    let needs = needs.into_iter().map(|need| &plan.tasks[need]).filter(|need| !matches!(need.work, Work::List(_)));
    let mut ids: Vec<&str> = needs.map(|need| need.identity().as_str()).collect();
    ids.sort_unstable();
    ids
}

fn change<T: PartialEq>(part: &str, [before, after]: [T; 2], show: impl Fn(T) -> String) -> Option<Change> {
    (before != after).then(|| Change { part: part.to_owned(), before: show(before), after: show(after) })
}

/// How a task's definition, and the files that it read, differ from those of its run's source.
pub fn changes(source: &RunState, run: &RunState, task: TaskIx) -> Vec<Change> {
    let Some(old) = source.plan.tasks.counterpart(run.plan.tasks[task].identity()) else { return Vec::new() };
    let mut comparison = Comparison::new(source, old, &run.plan, task);
    if let Some((before, after)) = files_read(source, old).zip(files_read(run, task)) {
        comparison.files = file_changes(before, after);
    }
    comparison.all().cloned().collect()
}

pub fn differences(mut before: BTreeMap<String, String>, mut after: BTreeMap<String, String>) -> Vec<Change> {
    let names: BTreeSet<String> = before.keys().chain(after.keys()).cloned().collect();
    let change = |part: String| Change {
        before: before.remove(&part).unwrap_or_default(),
        after: after.remove(&part).unwrap_or_default(),
        part,
    };
    names.into_iter().map(change).filter(|change| change.before != change.after).collect()
}

pub fn file_changes(before: &Files, after: &Files) -> Vec<Change> {
    let described =
        |files: &Files| files.iter().map(|(path, file)| (format!("file {path}"), file.digest.to_string())).collect();
    differences(described(before), described(after))
}

/// Such as "its command, env changed". `None` if nothing did.
pub fn in_words<'a>(changes: impl Iterator<Item = &'a Change>) -> Option<String> {
    let names: Vec<&str> = changes.map(|change| change.part.as_str()).collect();
    match names.split_at(names.len().min(NAMED_PARTS)) {
        ([], _) => None,
        (named, []) => Some(format!("its {} changed", named.join(", "))),
        (named, rest) => Some(format!("its {} and {} more changed", named.join(", "), rest.len())),
    }
}
