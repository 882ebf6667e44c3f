//! The tasks that are being added to a plan, held to the limits and budgets on its size.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU8;

use serde::Serialize;
use serde_json::Value;

use super::fanout::too_many_tasks;
use super::order;
use crate::workflow::limits;
use crate::workflow::plan::Plan;
use crate::workflow::problem::{Code, Problem};
use crate::workflow::schema::Budgets;
use crate::workflow::site::ProblemSite;
use crate::workflow::task::{Task, TaskId, TaskIx};
use crate::workflow::template::OPEN;
use crate::workflow::work::{Builtin, Work};

/// Nothing more can be expanded, and why has been reported.
pub struct Full;

pub struct Growth<'a> {
    plan: &'a Plan,
    budgets: Budgets,
    tasks: Vec<Task>,
    ids: HashSet<TaskId>,
    edges: usize,
    copied_bytes: usize,
    items: u64,
    iterations: u64,
    /// The task that last wrote each key of working memory.
    writers: BTreeMap<String, TaskIx>,
    is_on_trial: bool,
}

impl<'a> Growth<'a> {
    pub fn after(plan: &'a Plan) -> Self {
        let writers = plan.tasks.iter().flat_map(|(ix, task)| written_keys(task).into_iter().map(move |key| (key, ix)));
        let writers = writers.collect();
        Self {
            plan,
            budgets: plan.runtime.budgets.clone(),
            tasks: Vec::new(),
            ids: HashSet::new(),
            edges: 0,
            copied_bytes: 0,
            items: 0,
            iterations: 0,
            writers,
            is_on_trial: false,
        }
    }

    /// For tasks that are only checked, and so spend no budget.
    pub fn on_trial(plan: &'a Plan) -> Self {
        Self { budgets: Budgets::default(), is_on_trial: true, ..Self::after(plan) }
    }

    pub fn is_on_trial(&self) -> bool {
        self.is_on_trial
    }

    /// Makes all the tasks after `lister` its pattern.
    pub fn close_pattern(&mut self, lister: TaskIx) {
        let Some((lister, pattern)) = self.tasks[lister.position() - self.plan.tasks.len()..].split_first_mut() else {
            return;
        };
        if let Work::List(listing) = &mut lister.work {
            listing.size = pattern.len();
        }
        for task in pattern {
            task.patterns = Some(task.patterns.map_or(NonZeroU8::MIN, |count| count.saturating_add(1)));
        }
    }

    pub fn into_tasks(self) -> Vec<Task> {
        self.tasks
    }

    pub fn task(&self, ix: TaskIx) -> &Task {
        ix.position().checked_sub(self.plan.tasks.len()).map_or_else(|| &self.plan.tasks[ix], |own| &self.tasks[own])
    }

    pub fn next(&self) -> TaskIx {
        TaskIx::new(self.plan.tasks.len() + self.tasks.len())
    }

    pub fn push(&mut self, task: Task, site: ProblemSite<'_>) -> Result<TaskIx, Full> {
        let ix = self.next();
        self.edges += task.needs.len();
        if ix.position() >= limits::TASKS {
            site.report(too_many_tasks());
            return Err(Full);
        }
        if self.edges > limits::EDGES {
            let message = format!("a workflow may have {} needs once it is expanded", limits::EDGES);
            site.past_limit(message, "let one task gather a wide group, and have the others need that one");
            return Err(Full);
        }
        within_budget("maxTasks", self.budgets.max_tasks, ix.position() as u64 + 1, site)?;
        if self.plan.tasks.find(task.id.as_str()).is_some() || !self.ids.insert(task.id.clone()) {
            site.either(order::ID).report(order::taken(task.id.as_str()));
        }
        let keys = written_keys(&task);
        self.tasks.push(task);
        for key in keys {
            self.write(key, ix, site);
        }
        if site.is_full() { Err(Full) } else { Ok(ix) }
    }

    /// Accounts for `count` copies of `original` before they are made.
    pub fn copy(&mut self, original: &impl Serialize, count: usize, site: ProblemSite<'_>) -> Result<(), Full> {
        let bytes = serde_json::to_vec(original).map_or(0, |json| json.len());
        self.copied_bytes = self.copied_bytes.saturating_add(bytes.saturating_mul(count));
        if self.copied_bytes <= limits::EXPANDED_BYTES {
            return Ok(());
        }
        let message = format!("expansion may copy {} MiB of definitions", limits::EXPANDED_BYTES >> 20);
        site.past_limit(message, "move long text to a file or an input, or expand less");
        Err(Full)
    }

    pub fn fan_out(&mut self, items: usize, site: ProblemSite<'_>) -> Result<(), Full> {
        self.items += items as u64;
        within_budget("maxExpansionItems", self.budgets.max_expansion_items, self.items, site)
    }

    pub fn repeat(&mut self, iterations: usize, site: ProblemSite<'_>) -> Result<(), Full> {
        if iterations > limits::TASKS {
            site.report(too_many_tasks());
            return Err(Full);
        }
        self.iterations += iterations as u64;
        within_budget("maxLoopIterations", self.budgets.max_loop_iterations, self.iterations, site)
    }

    /// Writers of one key must form a chain, or the result would depend on which of them ends last.
    fn write(&mut self, key: String, writer: TaskIx, site: ProblemSite<'_>) {
        let Some(earlier) = self.writers.insert(key.clone(), writer) else { return };
        if self.plan.runtime.concurrency() > 1 && !self.follows(writer, earlier) {
            let (first, second) = (&self.task(earlier).id, &self.task(writer).id);
            let message = format!("`{first}` and `{second}` both write `memory.{key}`, in no fixed order");
            let hint = "make one of them need the other, use two keys, or set `runtime.maxConcurrency: 1`";
            site.report(Problem::new(Code::MemoryConflict, message, hint));
        }
    }

    fn follows(&self, task: TaskIx, ancestor: TaskIx) -> bool {
        let (mut seen, mut open) = (HashSet::new(), vec![task]);
        while let Some(next) = open.pop() {
            if next == ancestor {
                return true;
            }
            open.extend(self.task(next).needs.iter().filter(|need| **need >= ancestor && seen.insert(**need)));
        }
        false
    }
}

fn within_budget(name: &str, budget: Option<u64>, count: u64, site: ProblemSite<'_>) -> Result<(), Full> {
    let Some(budget) = budget.filter(|budget| count > *budget) else { return Ok(()) };
    let message = format!("this task takes the workflow past its budget `{name}` of {budget}");
    site.past_limit(message, format!("raise `runtime.budgets.{name}`"));
    Err(Full)
}

fn written_keys(task: &Task) -> Vec<String> {
    let Work::Builtin(Builtin::MemoryWrite, with) = &task.work else { return Vec::new() };
    let prefix = task.namespace.as_ref().map_or("", |namespace| &namespace.memory_prefix);
    match with.get("key").and_then(Value::as_str).filter(|key| !key.contains(OPEN)) {
        Some(key) => vec![format!("{prefix}{key}")],
        None => task.memory_writes.iter().map(|key| format!("{prefix}{key}")).collect(),
    }
}
