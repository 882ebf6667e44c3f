//! Jobs. Two runs of a workflow are the same job, for a task, when they agree on every input that it reads.

use crate::{
    run::state::RunState,
    workflow::{Digest, InputDigests, InputNames, TaskIx, Written, schema::choice},
};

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

/// One task of one run, as other runs of the workflow know it.
#[derive(Clone, Debug)]
pub struct TaskJob<'a> {
    pub written: Written,
    /// The inputs that it reads.
    pub reads: &'a InputNames,
    values: &'a InputDigests,
}

impl<'a> TaskJob<'a> {
    pub fn of(state: &'a RunState, task: TaskIx) -> Self {
        let tasks = &state.plan.tasks;
        Self {
            written: tasks.written(&tasks[task]),
            reads: state.inputs_read.by(task),
            values: &state.inputs_read.values,
        }
    }

    /// The job, for a version of the task that reads these inputs. An edit that reads one more makes no new job, since
    /// each earlier effect is looked for by what was read then. `None` if the workflow no longer has one of them.
    pub fn digest(&self, reads: &InputNames) -> Option<Digest> {
        let values: Option<Vec<_>> = reads.iter().map(|name| self.values.get_key_value(name)).collect();
        Some(Digest::of(&(&self.written.name, &self.written.item, values?)))
    }
}

/// The name under which a tool holds its business keys, whichever task calls it. No task has such a name.
pub fn holder_of_tool(tool: &str) -> String {
    format!("tool:{tool}")
}
