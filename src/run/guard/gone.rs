//! Edits that would hide a task's effects from the guard: the task is gone, or its business key is another.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::job::{JobTerms, holder_of_tool};
use super::mutation::Mutation;
use super::obstacle::Stopped;
use crate::run::facts::{Remedy, RunKind};
use crate::run::state::RunState;
use crate::workflow::{Plan, TaskIx, Written};

/// One version of a task, or of a tool, that a workflow has had. Runs are numbered in the order of their creation.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskVersion {
    pub terms: JobTerms,
    pub first_run: i64,
    /// The last run whose file had it so, if it has been `once` or undeclared.
    pub last_run: Option<i64>,
    /// The last run for which an operator waived its being gone.
    pub waived: Option<i64>,
}

/// By name.
pub type TaskVersions = BTreeMap<String, Vec<TaskVersion>>;

/// A task that may mutate, and that a workflow no longer has as it was.
#[derive(Clone, Debug, PartialEq)]
pub struct Disappearance {
    /// As `renamedFrom` and `--waive` take it.
    pub name: String,
    /// The runs whose effects it would hide.
    pub runs: RangeInclusive<i64>,
    /// The `oncePer` that it had, if the task is still there with another or with none.
    pub former_key: Option<String>,
    pub terms: JobTerms,
    /// The names that the workflow had beside it.
    contemporaries: BTreeSet<String>,
}

/// A disappearance that matters, since this effect would stand in the way of the task under its old name.
#[derive(Clone, Debug, PartialEq)]
pub struct GoneTask {
    pub change: Disappearance,
    pub past: Mutation,
}

impl Disappearance {
    pub fn all(versions: &TaskVersions, plan: &Plan) -> Vec<Self> {
        let guarded =
            versions.iter().flat_map(|(name, all)| all.iter().filter_map(move |it| Some((name, it, it.last_run?))));
        let guarded: Vec<_> = guarded.collect();
        if guarded.is_empty() {
            return Vec::new();
        }
        let tasks = plan.tasks.iter().map(|(_, task)| task).filter(|task| plan.safety_of(task).is_guarded());
        let tools = plan.tools.iter().map(|(name, tool)| (holder_of_tool(name), &tool.once_per));
        let present: BTreeMap<_, _> =
            tasks.map(|task| (plan.tasks.written(task).name, &task.once_per)).chain(tools).collect();
        let changed = guarded.into_iter().filter_map(|(name, version, last_run)| {
            let former_key = match present.get(name) {
                Some(key) => Some(version.terms.once_per.clone().filter(|_| **key != version.terms.once_per)?),
                None => None,
            };
            let runs = version.waived.map_or(version.first_run, |waived| waived.max(version.first_run))..=last_run;
            let (terms, contemporaries) = (version.terms.clone(), BTreeSet::new());
            (!runs.is_empty()).then(|| Self { name: name.clone(), runs, former_key, terms, contemporaries })
        });
        changed.collect()
    }

    /// `then` is the plan of the last run that had it, unless that run has been forgotten.
    pub fn hiding(self, past: Mutation, versions: &TaskVersions, then: Option<&Plan>) -> GoneTask {
        let last_run = *self.runs.end();
        // A name may have gone and come back, so a task that is known from before and after need not have been there.
        let names = |plan: &Plan| {
            BTreeSet::from_iter(
                plan.tasks
                    .iter()
                    .map(|(_, task)| plan.tasks.written(task).name)
                    .chain(plan.tools.keys().map(|it| holder_of_tool(it))),
            )
        };
        let then = then.map(names);
        let was_there = |name: &String, it: &TaskVersion| {
            it.first_run <= last_run
                && it
                    .last_run
                    .is_none_or(|last| last >= last_run && then.as_ref().is_none_or(|then| then.contains(name)))
        };
        let beside = versions.iter().filter(|(name, all)| all.iter().any(|it| was_there(name, it)));
        GoneTask { change: Self { contemporaries: beside.map(|(name, _)| name.clone()).collect(), ..self }, past }
    }
}

impl GoneTask {
    /// Stops `task` if it may do the same work.
    pub(super) fn heir(&self, state: &RunState, task: TaskIx) -> Option<Stopped> {
        let (plan, definition) = (&*state.plan, &state.plan.tasks[task]);
        let (Disappearance { name, former_key, contemporaries, .. }, effect) = (&self.change, &self.past.effect);
        let may_be_it = |new: &String| if former_key.is_some() { new == name } else { !contemporaries.contains(new) };
        let written = plan.tasks.written(definition);
        let (new, rename) = if self.past.tool.as_ref().is_some_and(|tool| holder_of_tool(tool) == *name) {
            let granted = plan.agents_of(definition).into_iter().flat_map(|agent| agent.grants());
            let mut guarded = granted.filter(|it| plan.tools.get(*it).is_some_and(|it| it.kind.safety().is_guarded()));
            (guarded.find(|tool| may_be_it(&holder_of_tool(tool)))?, None)
        } else if plan.safety_of(definition).is_guarded() && (may_be_it(&written.name) || written.id == *name) {
            (&written.id, renaming(name, &written))
        } else {
            return None;
        };
        let holds = match self.past.business_key {
            Some(_) => format!("it holds business keys, such as that of effect {effect}"),
            None => format!("its effect {effect} stands"),
        };
        let cause = match former_key {
            Some(key) => format!(
                "the `oncePer` of `{name}` was `{key}`, and {holds}; under other keys it would do that work again"
            ),
            None => format!("`{name}` is gone, but {holds}, and the new `{new}` may do the same"),
        };
        let first = match (state.header.kind, &state.header.source) {
            // No edit reaches the plan that a run has stored.
            (RunKind::Retry, Some(source)) => Remedy::RepairInstead { run: source.clone() },
            _ => rename.unwrap_or_else(|| Remedy::PutBack { name: name.clone() }),
        };
        Some(Stopped {
            task: plan.tasks.id_to_show(definition),
            code: "task_gone",
            cause,
            remedies: vec![first, Remedy::Forget { name: name.clone() }],
        })
    }
}

/// The `renamedFrom` that would make the two one, on the task itself or on a sub-workflow's call that it lies in.
fn renaming(old: &str, new: &Written) -> Option<Remedy> {
    let [old, names, ids] = [old, &new.name, &new.id].map(|name| name.split("--").collect::<Vec<_>>());
    let differing: Vec<_> = (0..old.len()).filter(|level| names.get(*level) != old.get(*level)).collect();
    match differing[..] {
        [level] if old.len() == names.len() => {
            Some(Remedy::Rename { task: (*ids.get(level)?).into(), from: old[level].to_owned() })
        }
        _ => None,
    }
}
