//! The graph that a plan's tasks form.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Index;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize, Serializer};

use super::task::{Origin, Task, TaskId, TaskIx};
use super::work::Work;

/// A task as its file knows it. All the items of a fan-out have the same `id` and `name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Written {
    /// With the ids of the sub-workflow calls that it lies in.
    pub id: String,
    /// The same, before any `renamedFrom`.
    pub name: String,
    /// Empty unless it lies in a fan-out or a loop.
    pub item: String,
}

/// A file's tasks in topological order, ties by declaration, and then those that a run has appended.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Task>")]
pub struct Tasks {
    pub(super) list: Vec<Task>,
    by_id: HashMap<TaskId, TaskIx>,
    /// Only those whose identity is not their id.
    by_identity: HashMap<TaskId, TaskIx>,
    dependents: Vec<Vec<TaskIx>>,
    /// For each task that lists items: the first task of each item that is on its list, in order.
    pub(super) listed: HashMap<TaskIx, IndexSet<TaskIx>>,
    /// For each item that a patch has replaced, the task that stands in for it.
    stand_ins: HashMap<TaskIx, TaskIx>,
}

impl Tasks {
    /// Appends a task whose id is new and whose needs are already here.
    pub fn push(&mut self, task: Task) -> TaskIx {
        let ix = self.link(&task);
        self.list.push(task);
        ix
    }

    fn link(&mut self, task: &Task) -> TaskIx {
        let ix = TaskIx::new(self.dependents.len());
        for need in &task.needs {
            self.dependents[need.position()].push(ix);
        }
        self.by_id.insert(task.id.clone(), ix);
        if *task.identity() != task.id {
            self.by_identity.insert(task.identity().clone(), ix);
        }
        self.dependents.push(Vec::new());
        ix
    }

    /// Has the task that gathers a fan-out wait for one more.
    pub(super) fn add_need(&mut self, gather: TaskIx, need: TaskIx) {
        self.list[gather.position()].needs.push(need);
        self.dependents[need.position()].push(gather);
    }

    /// From here on, a fan-out takes the outcome of `stand_in` for that of `item`.
    pub fn replace_item(&mut self, gather: TaskIx, item: TaskIx, stand_in: TaskIx) {
        self.stand_ins.insert(item, stand_in);
        self.add_need(gather, stand_in);
    }

    pub fn is_replaced(&self, item: TaskIx) -> bool {
        self.stand_ins.contains_key(&item)
    }

    /// The task whose outcome is that of each item of a fan-out, in the order of its list.
    pub fn items_of(&self, gather: TaskIx) -> Vec<TaskIx> {
        let stand_ins = HashSet::<_>::from_iter(self[gather].needs.iter().filter_map(|need| self.stand_ins.get(need)));
        let items = match self.lister_of(gather) {
            Some((lister, listing)) => self.listed_by(lister).map(|first| listing.last_from(first)).collect(),
            None => Vec::from_iter(self[gather].needs.iter().copied().filter(|need| !stand_ins.contains(need))),
        };
        let latest = |item| std::iter::successors(Some(item), |it| self.stand_ins.get(it).copied()).last();
        items.into_iter().filter_map(latest).collect()
    }

    /// The nearest fan-out that a task lies in, and the task that stands for its item there.
    pub fn enclosing_item(&self, task: TaskIx) -> Option<(TaskIx, TaskIx)> {
        let parent = |task: &TaskIx| self.find(self[*task].origin.as_ref()?.parent.as_str());
        let with_gather = |item| Some((parent(&item).filter(|it| self[*it].work == Work::Gather)?, item));
        let as_stand_in = || {
            let gather = self.dependents(task).iter().find(|it| self[**it].work == Work::Gather)?;
            self.stand_ins.values().any(|it| *it == task).then_some((*gather, task))
        };
        std::iter::successors(Some(task), parent).find_map(with_gather).or_else(as_stand_in)
    }

    /// The needs whose results a task's own rests on. An item's does not rest on the rest of its list.
    pub fn grounds(&self, task: TaskIx) -> Vec<TaskIx> {
        match (&self[task].work, self.lister_of(task)) {
            (Work::Gather, _) => self.items_of(task),
            (_, Some((lister, listing))) => self[task]
                .needs
                .iter()
                .copied()
                .filter(|need| *need != lister && !listing.sources.contains(need))
                .collect(),
            _ => self[task].needs.clone(),
        }
    }

    /// A task's needs, without scaffolds. A fan-out that has no items shows those of its list.
    pub fn shown_needs(&self, task: TaskIx) -> Vec<TaskIx> {
        let own = Vec::from_iter(self[task].needs.iter().copied().filter(|need| !self[*need].is_scaffold()));
        match self.lister_of(task) {
            Some((lister, _)) if own.is_empty() => self[lister].needs.clone(),
            _ => own,
        }
    }

    /// Every task after its needs, and otherwise by position.
    pub fn in_order(&self) -> Vec<TaskIx> {
        let (mut order, mut is_seen) = (Vec::with_capacity(self.len()), vec![false; self.len()]);
        let mut open = Vec::from_iter(self.iter().rev().map(|(task, _)| (task, false)));
        while let Some((task, are_needs_placed)) = open.pop() {
            if are_needs_placed {
                order.push(task);
            } else if !std::mem::replace(&mut is_seen[task.position()], true) {
                open.push((task, true));
                open.extend(
                    self[task].needs.iter().rev().filter(|need| !is_seen[need.position()]).map(|need| (*need, false)),
                );
            }
        }
        order
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn find(&self, id: &str) -> Option<TaskIx> {
        self.by_id.get(id).copied()
    }

    /// The task here that is the same as one of another plan, by [`Task::identity`].
    pub fn counterpart(&self, identity: &TaskId) -> Option<TaskIx> {
        self.by_identity.get(identity).or_else(|| self.by_id.get(identity)).copied()
    }

    /// The task of the file that this one was expanded from, and which of its items this one is.
    pub fn written(&self, task: &Task) -> Written {
        let own = |id: &str| task.renamed_from.as_ref().map_or(id, TaskId::as_str).to_owned();
        let within = task.origin.as_deref().and_then(|origin| Some((origin, self.find(origin.parent.as_str())?)));
        let Some((Origin { parent: parent_id, label, .. }, parent)) = within else {
            return Written { id: task.id.to_string(), name: own(task.id.as_str()), item: String::new() };
        };
        let outer = self.written(&self[parent]);
        if task.id.as_str() == format!("{parent_id}--{label}") {
            return Written {
                id: format!("{}--{label}", outer.id),
                name: format!("{}--{}", outer.name, own(label)),
                ..outer
            };
        }
        let hash = task.identity().as_str().rsplit('#').next().unwrap_or_default();
        Written { item: outer.item + hash, ..outer }
    }

    /// What a task goes by when it is counted with its like: its id in the file.
    pub fn step<'a>(&self, task: &'a Task) -> Cow<'a, str> {
        match (&task.origin, task.as_item()) {
            (None, _) => task.id.as_str().into(),
            (_, Some(origin)) if !origin.parent.as_str().contains("--") => origin.parent.as_str().into(),
            _ => self.written(task).id.into(),
        }
    }

    /// As [`Task::name`], but that a scaffold goes by its fan-out.
    pub fn name_to_show(&self, task: &Task) -> String {
        if task.is_scaffold() { self.id_to_show(task).to_string() } else { task.name() }
    }

    /// What to call a task in a message. A pattern goes by its name in the file.
    pub fn id_to_show(&self, task: &Task) -> TaskId {
        match (&task.work, &task.origin) {
            _ if task.patterns.is_some() => TaskId::from(&self.written(task).id),
            (Work::List(_), Some(origin)) => origin.parent.clone(),
            _ => task.id.clone(),
        }
    }

    /// The task, and then each fan-out, loop or call that it lies in.
    pub fn and_parents<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(task), |task| Some(&self[self.find(task.origin.as_ref()?.parent.as_str())?]))
    }

    /// The task, and then the one that binds the inputs of each call that it lies in. That one has the call's keys.
    pub fn and_calls(&self, task: TaskIx) -> impl Iterator<Item = &Task> {
        std::iter::successors(Some(task), |task| self.call_of(*task)).map(|task| &self[task])
    }

    /// The tasks that any number of steps lead to from these.
    fn reached<'a>(&'a self, from: &[TaskIx], step: impl Fn(TaskIx) -> &'a [TaskIx]) -> BTreeSet<TaskIx> {
        let (mut reached, mut open) = (BTreeSet::new(), from.to_vec());
        while let Some(task) = open.pop() {
            open.extend(step(task).iter().filter(|next| reached.insert(**next)));
        }
        reached
    }

    pub fn before(&self, tasks: &[TaskIx]) -> BTreeSet<TaskIx> {
        self.reached(tasks, |task| &self[task].needs)
    }

    pub fn after(&self, tasks: &[TaskIx]) -> BTreeSet<TaskIx> {
        self.reached(tasks, |task| self.dependents(task))
    }

    /// The task that binds the inputs of the sub-workflow in which this one lies.
    pub fn call_of(&self, task: TaskIx) -> Option<TaskIx> {
        self.find(self[task].namespace.as_ref()?.inputs.as_str())
    }

    pub fn dependents(&self, task: TaskIx) -> &[TaskIx] {
        &self.dependents[task.position()]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (TaskIx, &Task)> + ExactSizeIterator {
        self.list.iter().enumerate().map(|(position, task)| (TaskIx::new(position), task))
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.list.iter().filter(|task| !task.is_scaffold()).map(|task| task.id.as_str())
    }
}

impl Index<TaskIx> for Tasks {
    type Output = Task;

    fn index(&self, task: TaskIx) -> &Task {
        &self.list[task.position()]
    }
}

impl TryFrom<Vec<Task>> for Tasks {
    type Error = String;

    fn try_from(list: Vec<Task>) -> Result<Self, String> {
        let mut tasks = Self::default();
        for (position, task) in list.iter().enumerate() {
            if task.needs.iter().any(|need| need.position() >= position) {
                return Err(format!("task `{}` needs a task that comes after it", task.id));
            }
            tasks.link(task);
        }
        Ok(Self { list, ..tasks })
    }
}

impl Serialize for Tasks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.list.serialize(serializer)
    }
}
