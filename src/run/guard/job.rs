//! Jobs. Two runs of a workflow are the same job, for a task, when they agree on every input that it reads.

use std::collections::BTreeMap;

use crate::run::facts::Time;
use crate::run::state::RunState;
use crate::workflow::schema::{choice, record};
use crate::workflow::{Digest, TaskIx, Written};

choice! {
    /// What a run still holds against the other runs of its jobs.
    pub enum JobState in "snake_case" {
        /// Neither it nor a repair of it has succeeded.
        Open,
        /// An operator passed it with `--again`.
        Passed,
        Closed,
    }
}

record! {
    /// What tells one job of a task from another, as one version of the workflow has it.
    #[derive(Default, Eq, PartialOrd, Ord)]
    pub struct JobTerms {
        pub reads: Vec<String>,
        /// It lies in a fan-out or a loop.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub is_item: bool,
        pub once_per: Option<String>,
    }
}

/// One task of one run, as other runs of the workflow know it.
#[derive(Clone, Debug)]
pub struct TaskJob<'a> {
    pub written: Written,
    pub task: TaskIx,
    state: &'a RunState,
}

impl<'a> TaskJob<'a> {
    pub fn of(state: &'a RunState, task: TaskIx) -> Self {
        Self { written: state.plan.tasks.written(&state.plan.tasks[task]), state, task }
    }

    /// Whether it stands for whatever items the run is yet to list.
    pub fn is_any_item(&self) -> bool {
        self.state.plan.tasks[self.task].patterns.is_some()
    }

    /// The digests of the inputs that these terms read.
    pub fn inputs(&self, terms: &JobTerms) -> BTreeMap<&String, &Digest> {
        terms.reads.iter().filter_map(|name| self.state.inputs_read.values.get_key_value(name)).collect()
    }

    pub fn terms(&self) -> JobTerms {
        JobTerms {
            reads: self.state.inputs_read.by(self.task).iter().cloned().collect(),
            is_item: !self.written.item.is_empty(),
            once_per: self.state.plan.tasks[self.task].once_per.clone(),
        }
    }

    /// The job, on these terms. An edit that reads one more input makes no new job, since each earlier effect is looked
    /// for on the terms of its own time. `None` if the task has changed so that they no longer apply.
    pub fn digest(&self, terms: &JobTerms, slot: Option<Time>) -> Option<Digest> {
        let (Written { name, item, .. }, inputs) = (&self.written, &self.state.inputs_read.values);
        let values: Vec<_> = terms.reads.iter().map(|name| inputs.get_key_value(name)).collect::<Option<_>>()?;
        let job = (terms.is_item != item.is_empty()).then(|| Digest::of(&(name, item, values)))?;
        Some(slot.map_or(job, |slot| Digest::of(&(job, slot))))
    }
}

/// The name under which a tool holds its business keys, whichever task calls it. No task has such a name.
pub fn holder_of_tool(tool: &str) -> String {
    format!("tool:{tool}")
}
