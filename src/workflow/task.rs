//! A compiled task, and the graph that tasks form.

use std::borrow::{Borrow, Cow};
use std::collections::{BTreeSet, HashMap};
use std::ops::Index;
use std::sync::Arc;

use derive_more::Display;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::digest::Digest;
use super::document::TextOr;
use super::limits;
use super::schema::{
    Asking, Checkpoint, Condition, Data, OnFailure, Priority, Read, Reconciler, Retry, Trigger, record,
};
use super::work::Work;

/// A task's name, unique in its plan.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, Default)]
pub struct TaskId(Arc<str>);

impl TaskId {
    /// Whether a file may give a task this id.
    pub fn is_valid(id: &str) -> bool {
        id.len() <= limits::ID_CHARS
            && id.starts_with(|first: char| first.is_ascii_alphabetic())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for TaskId {
    fn from(id: &T) -> Self {
        Self(id.as_ref().into())
    }
}

impl Borrow<str> for TaskId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// A task's position in its plan. A task's needs always have lower positions than it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Default)]
pub struct TaskIx(u32);

impl TaskIx {
    pub fn new(position: usize) -> Self {
        Self(u32::try_from(position).expect("plans are far smaller than 2^32 tasks"))
    }

    pub fn position(self) -> usize {
        self.0 as usize
    }
}

record! {
    #[derive(Default)]
    pub struct Task {
        pub id: TaskId,
        pub title: Option<String>,
        /// The id that the file gave it before, without the prefix of a sub-workflow.
        pub renamed_from: Option<TaskId>,
        /// Without repeats.
        pub needs: Vec<TaskIx>,
        pub work: Work,
        pub trigger: Option<Trigger>,
        pub when: Option<Box<Condition>>,
        /// The routers, among its needs, that must choose this task.
        pub routed_by: Vec<RoutedBy>,
        /// Templates, which see `bindings` but not one another. The assignee's own `vars` lie beneath them.
        pub vars: Data,
        /// Variables that expansion gave this task. They are data, never templates.
        pub bindings: Data,
        /// The need whose output is `vars.loopPrevious`, for a loop and all but its first iteration.
        pub previous: Option<TaskIx>,
        /// Set if its templates belong to a sub-workflow.
        pub namespace: Option<Arc<Namespace>>,
        /// Set if it was expanded from a fan-out, a loop or a sub-workflow.
        pub origin: Option<Box<Origin>>,
        /// The memory keys that it may write, if its key is a template; without the namespace's prefix.
        pub memory_writes: Vec<String>,
        pub output_schema: Option<Arc<Value>>,
        /// Templates. `None` if it does not say what it reads.
        pub reads: Option<Vec<TextOr<Read>>>,
        pub artifacts: Vec<String>,
        pub checkpoint: Option<Box<Checkpoint>>,
        /// The template of its business key.
        pub once_per: Option<String>,
        pub reconcile: Option<Reconciler>,
        pub settle_seconds: Option<f64>,
        pub undo: Option<Box<Undo>>,
        /// The tasks whose work it takes down, without the prefix of a sub-workflow. `None` if it does not say.
        pub undoes: Option<Vec<String>>,
        /// With `runtime.defaultTimeoutSeconds` already applied.
        pub timeout_seconds: Option<f64>,
        pub retry: Option<Retry>,
        pub failure: Option<OnFailure>,
        pub approval: Option<Asking>,
        pub priority: Option<Priority>,
        pub role: Option<String>,
        /// Already bounded and redacted.
        pub metadata: Data,
    }

    pub struct RoutedBy {
        pub router: TaskIx,
        /// What the router calls this task.
        pub name: String,
    }

    /// How the names in a sub-workflow's templates map onto the plan.
    pub struct Namespace {
        /// `tasks.x` is the task whose id is this and then `x`.
        pub task_prefix: String,
        /// `memory.x` is the key that is this and then `x`.
        pub memory_prefix: String,
        /// The task whose output is `inputs`. Every task of the namespace needs it.
        pub inputs: TaskId,
    }

    pub struct Origin {
        /// The task that stands for the whole expansion. It comes after its children.
        pub parent: TaskId,
        /// What tells this child from its siblings, for people: its item, not its hash.
        pub label: String,
        /// See [`Task::identity`]. It is set within a fan-out or a loop, and where something was renamed.
        pub identity: Option<TaskId>,
    }

    /// The step that undoes a task. Its templates see what the task's own see, and the task's output.
    pub struct Undo {
        pub work: Work,
        pub retry: Option<Retry>,
        pub timeout_seconds: Option<f64>,
    }
}

impl Task {
    pub fn new(id: TaskId, work: Work) -> Self {
        Self { id, work, ..Self::default() }
    }

    /// What makes it the same task from one run to the next. An item's id holds its place in the list, which this
    /// does not, so an item that only moves keeps its result, its idempotency key and the guard on its effects.
    /// So does a task that says `renamedFrom`.
    pub fn identity(&self) -> &TaskId {
        let within = self.origin.as_ref().and_then(|origin| origin.identity.as_ref());
        within.or(self.renamed_from.as_ref()).unwrap_or(&self.id)
    }

    /// Its command as it is written, by which a renamed task is known before its templates can be rendered.
    pub fn shape(&self) -> Option<Digest> {
        let Work::Command(command) = &self.work else { return None };
        Some(Digest::of(&(&command.program, &command.env, &command.cwd, &self.vars, self.item())))
    }

    /// For people. A child of an expansion goes by its item, which says more than its id.
    pub fn name(&self) -> String {
        self.origin
            .as_ref()
            .map_or_else(|| self.id.to_string(), |origin| format!("{}[{}]", origin.parent, origin.label))
    }

    /// Its bindings, less its place in its fan-out.
    pub fn item(&self) -> Data {
        let mut item = self.bindings.clone();
        item.retain(|name, _| !matches!(name.as_str(), "foreachIndex" | "matrixIndex"));
        item
    }

    /// Its origin, if it is one item of a fan-out or one iteration of a loop.
    pub fn as_item(&self) -> Option<&Origin> {
        self.origin.as_deref().filter(|_| !self.bindings.is_empty())
    }

    /// Its id, and for one item of a fan-out `test--0002` and `test[linux]`.
    pub fn own_names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let id = self.id.as_str();
        let numbered = id.rsplit_once('-').filter(|_| self.as_item().is_some());
        let labelled = self.origin.iter().map(|_| self.name().into());
        [id].into_iter().chain(numbered.map(|(head, _)| head)).map(Cow::from).chain(labelled)
    }

    /// Everything that an operator may call it: its own names, and that of the fan-out, loop or call that it is part of.
    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.own_names().chain(self.origin.iter().map(|origin| origin.parent.as_str().into()))
    }

    /// Whether a workflow that names `name` means this task: it is that task, or was expanded from it.
    pub fn answers_to(&self, name: &str) -> bool {
        self.id.as_str() == name || self.origin.as_ref().is_some_and(|origin| origin.parent.as_str() == name)
    }
}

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

/// Tasks in topological order, ties by declaration. Tasks are only ever appended.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Vec<Task>")]
pub struct Tasks {
    list: Vec<Task>,
    by_id: HashMap<TaskId, TaskIx>,
    /// Only those whose identity is not their id.
    by_identity: HashMap<TaskId, TaskIx>,
    dependents: Vec<Vec<TaskIx>>,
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
        self.list.iter().map(|task| task.id.as_str())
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
