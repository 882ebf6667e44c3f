//! Many tasks in a few words. The items of a fan-out are counted under its name: `build, charge ×212`.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::description::{Description, Role, figure, some_of};
use crate::run::Counts;
use crate::workflow::schema::Safety;
use crate::workflow::{Plan, Task, TaskId, Tasks, Work};

/// For each step: how many there are, and the name of the first.
#[derive(Clone, Debug, Default)]
pub struct Tally(IndexMap<String, (usize, String)>);

impl Tally {
    pub fn of<'a>(tasks: &Tasks, members: impl IntoIterator<Item = &'a Task>) -> Self {
        let mut tally = Self::default();
        members.into_iter().for_each(|task| tally.add_task(tasks, task));
        tally
    }

    /// An id that the plan does not have stands for itself.
    pub fn of_ids<'a>(tasks: &Tasks, ids: impl IntoIterator<Item = &'a TaskId>) -> Self {
        let mut tally = Self::default();
        for id in ids {
            match tasks.find(id.as_str()) {
                Some(task) => tally.add_task(tasks, &tasks[task]),
                None => tally.add(id.as_str().into(), || id.to_string()),
            }
        }
        tally
    }

    pub fn add_task(&mut self, tasks: &Tasks, task: &Task) {
        // The task that gathers a fan-out is not one more of its items, but stands for them until there are any.
        if task.work != Work::Gather || task.needs.iter().all(|need| tasks[*need].is_scaffold()) {
            self.add(tasks.step(task), || tasks.name_to_show(task));
        }
    }

    pub fn add(&mut self, step: Cow<'_, str>, name: impl FnOnce() -> String) {
        match self.0.get_mut(&*step) {
            Some((count, _)) => *count += 1,
            None => drop(self.0.insert(step.into_owned(), (1, name()))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> usize {
        self.0.values().map(|(count, _)| count).sum()
    }

    /// Every step, however many there are.
    pub fn in_full(&self) -> String {
        Vec::from_iter(self.names()).join(", ")
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(step, (count, first))| if *count == 1 { first.clone() } else { times(step, *count) })
    }
}

/// The first few steps.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&some_of(self.names()))
    }
}

/// `charge ×212`
pub fn times(step: &str, count: usize) -> String {
    format!("{step} ×{}", figure(count))
}

/// How many tasks stand where, in the order of a bar of progress.
pub fn standings(counts: &Counts) -> impl Iterator<Item = (Role, usize, &'static str)> + Clone {
    let standings = [
        (Role::Succeeded, counts.succeeded, "done"),
        (Role::Failed, counts.failed, "failed"),
        (Role::Waiting, counts.waiting, "waiting"),
        (Role::Running, counts.running, "started"),
        (Role::Muted, counts.skipped, "skipped"),
        (Role::Muted, counts.cancelled, "cancelled"),
        (Role::Pending, counts.pending(), "not begun"),
    ];
    standings.into_iter().filter(|(_, count, _)| *count > 0).map(|(role, count, word)| (role, count as usize, word))
}

/// Sentences that differ only in an item, or in an id, are told by the first and a count.
pub fn fold_alike(sentences: impl IntoIterator<Item = String>) -> Vec<String> {
    static PARTICULARS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[[^\]]*\]|\b(run|effect) [0-9a-z]{8}(-e\d+)?\b").expect("the pattern is valid"));
    let mut alike = IndexMap::<String, (String, usize)>::new();
    for sentence in sentences {
        alike.entry(PARTICULARS.replace_all(&sentence, "").into_owned()).or_insert((sentence, 0)).1 += 1;
    }
    let told = |(first, count): (String, usize)| match count - 1 {
        0 => first,
        more => format!("{first} (and {} more like this)", figure(more)),
    };
    alike.into_values().map(told).collect()
}

impl Description {
    /// Those of these tasks that change the world. Every step that declares so is named, however many there are.
    pub fn mutations<'a>(&mut self, plan: &'a Plan, tasks: impl IntoIterator<Item = &'a Task>) {
        self.mutations_across(tasks.into_iter().map(|task| (plan, task)));
    }

    /// The same for tasks of several plans.
    pub fn mutations_across<'a>(&mut self, tasks: impl IntoIterator<Item = (&'a Plan, &'a Task)>) {
        let [mut declared, mut undeclared] = [Tally::default(), Tally::default()];
        let mut is_any_keyed = false;
        for (plan, task) in tasks {
            is_any_keyed |= task.once_per.is_some();
            match plan.safety_of(task) {
                Safety::None => {}
                Safety::Undeclared => undeclared.add_task(&plan.tasks, task),
                Safety::Idempotent | Safety::Once => declared.add_task(&plan.tasks, task),
            }
        }
        self.fact("Mutations", Role::Warning, declared.in_full());
        match (declared.is_empty(), undeclared.is_empty()) {
            (true, true) => self.then(Role::Text, "none"),
            (false, true) => self,
            (is_all, false) => {
                self.then(Role::Muted, if is_all { "perhaps " } else { ", and perhaps " }).then(Role::Text, undeclared)
            }
        };
        if is_any_keyed {
            self.then(Role::Muted, "; what `oncePer` has done already is not repeated");
        }
    }
}
