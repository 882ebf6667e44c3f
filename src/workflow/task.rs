//! A compiled task.

use std::borrow::{Borrow, Cow};
use std::num::{NonZeroU8, NonZeroU32};
use std::sync::Arc;

use derive_more::Display;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::bindings::Bindings;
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

    pub(super) fn as_memory_key(&self) -> String {
        self.0.replace('-', "_")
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

/// A task's position in its plan. Its needs have lower positions, but for the items that a fan-out gains in a run.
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
        #[serde(default, skip_serializing_if = "Bindings::is_empty")]
        pub bindings: Bindings,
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
        /// On the task that gathers a fan-out: how its items are held back.
        pub pace: Option<Pace>,
        /// How many [patterns](super::ItemList) it lies in.
        pub patterns: Option<NonZeroU8>,
        /// The template of the name of its lock.
        pub lock: Option<String>,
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

    #[derive(Copy)]
    pub struct Pace {
        pub max_parallel: Option<NonZeroU32>,
        pub max_failures: Option<NonZeroU32>,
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
        let shape = Digest::of(&(&command.program, &command.env, &command.cwd, &self.vars, self.item()));
        let shape = command.exchange.as_ref().map_or(shape, |it| Digest::of(&(shape, &it.input, &command.stdin)));
        Some(command.http.as_ref().map_or(shape, |http| Digest::of(&(shape, http, &command.stdin))))
    }

    /// Whether it only serves to make the items of a fan-out, and so is neither counted nor listed.
    pub fn is_scaffold(&self) -> bool {
        self.patterns.is_some() || matches!(self.work, Work::List(_))
    }

    /// For people. A child of an expansion goes by its item, which says more than its id.
    pub fn name(&self) -> String {
        let Some(origin) = &self.origin else { return self.id.to_string() };
        // The id of a parent that is itself an item holds a hash, where the identity holds the item.
        let outer = origin.identity.iter().flat_map(|identity| identity.as_str().split("]#").skip(1));
        match &origin.identity {
            Some(identity) if outer.clone().any(|rest| rest.contains(['[', '-'])) => without_hashes(identity.as_str()),
            _ => format!("{}[{}]", origin.parent, origin.label),
        }
    }

    /// Its bindings, less its place in its fan-out.
    pub fn item(&self) -> Data {
        let mut item = self.bindings.to_data();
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

/// `deploy[eu]--migrate`, of `deploy[eu]#3f9a1c2b7d40--migrate`.
fn without_hashes(identity: &str) -> String {
    let mut parts = identity.split("]#");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |name, rest| name + "]" + rest.trim_start_matches(|it: char| it.is_ascii_hexdigit()))
}
