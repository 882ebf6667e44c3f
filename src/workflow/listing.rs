//! A fan-out whose list only the run can know.
//!
//! It is compiled as a task that lists the items, then a *pattern*, and then the task that gathers them. The pattern
//! is one item that never runs. So whatever looks at a plan before it runs, as the guard does, sees what its items
//! would do, and a run makes each real item by copying the pattern.

use std::num::NonZeroU8;
use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::Value;

use super::item::{self, Item};
use super::problem::Problem;
use super::schema::{Data, record};
use super::task::{Namespace, Task, TaskId, TaskIx};
use super::tasks::Tasks;
use super::work::Work;

record! {
    pub struct ItemList {
        /// Templates that give a list.
        pub items: Value,
        /// The variable that holds the item.
        pub name: String,
        /// A template over that variable.
        pub key: Option<String>,
        pub max_items: Option<u32>,
        /// How many tasks the pattern has. They come right after the task that lists.
        pub size: usize,
        /// The needs that only tell which items there are, or when to start on them.
        pub sources: Vec<TaskIx>,
    }
}

impl ItemList {
    /// The last task of the item that begins with `first`, whose outcome is the item's.
    pub fn last_from(&self, first: TaskIx) -> TaskIx {
        TaskIx::new(first.position() + self.size - 1)
    }

    pub fn gather_after(&self, lister: TaskIx) -> TaskIx {
        TaskIx::new(lister.position() + self.size + 1)
    }

    pub fn identify(&self, values: Vec<Value>) -> Result<Vec<Item>, Problem> {
        Item::all(values, &self.name, self.key.as_deref())
    }
}

impl Tasks {
    pub fn listing(&self, lister: TaskIx) -> Option<&ItemList> {
        if let Work::List(listing) = &self.list.get(lister.position())?.work { Some(listing) } else { None }
    }

    /// The task that lists the items, for the one that gathers them and for the first task of each.
    pub fn lister_of(&self, task: TaskIx) -> Option<(TaskIx, &ItemList)> {
        let lister = *self[task].needs.first()?;
        Some((lister, self.listing(lister)?))
    }

    /// The first task of each item on the latest list.
    pub fn listed_by(&self, lister: TaskIx) -> impl Iterator<Item = TaskIx> {
        self.listed.get(&lister).into_iter().flatten().copied()
    }

    pub fn is_listed(&self, lister: TaskIx, first: TaskIx) -> bool {
        self.listed.get(&lister).is_some_and(|listed| listed.contains(&first))
    }

    /// The values on the latest list. `None` if there has been no list.
    pub fn listed_values(&self, lister: TaskIx) -> Option<Vec<Value>> {
        let name = &self.listing(lister)?.name;
        self.listed.get(&lister)?.iter().map(|first| self[*first].bindings.get(name)).collect()
    }

    /// Makes these the items of a fan-out. One that it already has keeps its tasks, and the others are appended.
    pub fn list_items(&mut self, lister: TaskIx, items: &[Item]) -> Option<()> {
        let listing = self.listing(lister)?.clone();
        let gather = listing.gather_after(lister);
        let pattern = self.list.get(lister.position() + 1..gather.position())?.to_vec();
        let (parent, mut listed) = (self.list.get(gather.position())?.clone(), IndexSet::with_capacity(items.len()));
        self.list.reserve(items.len().saturating_sub(self.listed_by(lister).count()) * pattern.len());
        for (index, item) in items.iter().enumerate() {
            let label = item.label();
            let identity = item::identity(parent.identity(), &label, item.digest(), 0);
            let first = match self.counterpart(&identity) {
                Some(last) => TaskIx::new((last.position() + 1).checked_sub(listing.size)?),
                None => {
                    let id = TaskId::from(&format!("{}--{index:04}-{}", parent.id, item.digest().short()));
                    let copy = PatternCopy {
                        lister,
                        first: TaskIx::new(self.len()),
                        last: pattern.last()?,
                        id,
                        identity,
                        label,
                    };
                    pattern.iter().for_each(|task| _ = self.push(copy.of(task)));
                    self.add_need(gather, listing.last_from(copy.first));
                    copy.first
                }
            };
            let bindings = [(listing.name.clone(), item.value.clone()), ("foreachIndex".to_owned(), index.into())];
            self.list[first.position()].bindings = Data::from_iter(bindings).into();
            listed.insert(first);
        }
        self.listed.insert(lister, listed);
        Some(())
    }
}

/// One item's copy of a pattern. Every name in the pattern begins with that of its last task.
struct PatternCopy<'a> {
    lister: TaskIx,
    first: TaskIx,
    last: &'a Task,
    id: TaskId,
    identity: TaskId,
    label: String,
}

impl PatternCopy<'_> {
    fn of(&self, original: &Task) -> Task {
        let mut task = Task { id: self.id(&original.id), ..original.clone() };
        task.patterns = task.patterns.and_then(|count| NonZeroU8::new(count.get() - 1));
        let routers = task.routed_by.iter_mut().map(|by| &mut by.router);
        task.needs.iter_mut().chain(&mut task.previous).chain(routers).for_each(|need| *need = self.position(*need));
        if let Work::List(listing) = &mut task.work {
            listing.sources.iter_mut().for_each(|need| *need = self.position(*need));
        }
        if let Some(origin) = &mut task.origin {
            origin.parent = self.id(&origin.parent);
            let identity = renamed(original.identity().as_str(), self.last.identity().as_str(), self.identity.as_str());
            origin.identity = Some(TaskId::from(&identity));
            if original.id == self.last.id {
                origin.label.clone_from(&self.label);
            }
        }
        if let Some(namespace) = task.namespace.as_mut().filter(|it| it.task_prefix.starts_with(self.last.id.as_str()))
        {
            *namespace = Arc::new(Namespace {
                task_prefix: renamed(&namespace.task_prefix, self.last.id.as_str(), self.id.as_str()),
                memory_prefix: renamed(
                    &namespace.memory_prefix,
                    &self.last.id.as_memory_key(),
                    &self.id.as_memory_key(),
                ),
                inputs: self.id(&namespace.inputs),
            });
        }
        task
    }

    fn id(&self, original: &TaskId) -> TaskId {
        TaskId::from(&renamed(original.as_str(), self.last.id.as_str(), self.id.as_str()))
    }

    fn position(&self, original: TaskIx) -> TaskIx {
        let within = original.position().checked_sub(self.lister.position() + 1);
        within.map_or(original, |offset| TaskIx::new(self.first.position() + offset))
    }
}

fn renamed(name: &str, from: &str, to: &str) -> String {
    name.strip_prefix(from).map_or_else(|| name.to_owned(), |rest| format!("{to}{rest}"))
}
