//! A plan reduced to what a drawing of it needs: its tasks, what each is, and their needs.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::workflow::schema::Safety;
use crate::workflow::template::as_text;
use crate::workflow::{ItemList, Plan, Task, TaskId, TaskIx, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// A fan-out, a loop or the call of a sub-workflow is one step.
    AsWritten,
    Expanded,
}

#[derive(Debug)]
pub struct Outline {
    /// A step comes after its needs.
    pub steps: Vec<OutlineStep>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OutlineStep {
    pub task_id: TaskId,
    /// Its name, which has its item where its id has only a hash.
    pub label: String,
    /// What kind of task it is, in a few words.
    pub summary: String,
    /// Positions among the steps.
    #[serde(skip)]
    pub needs: BTreeSet<usize>,
}

impl Outline {
    pub fn of(plan: &Plan, detail: Detail) -> Self {
        // The task that each one is drawn as. A parent comes after its children, so it is settled before them here.
        let mut shown_as: Vec<TaskIx> = plan.tasks.iter().map(|(task, _)| task).collect();
        let mut folded = vec![0usize; plan.tasks.len()];
        for (task, definition) in plan.tasks.iter().rev().filter(|_| detail == Detail::AsWritten) {
            if let Some(parent) = definition.origin.as_ref().and_then(|origin| plan.tasks.find(origin.parent.as_str()))
            {
                shown_as[task.position()] = shown_as[parent.position()];
                folded[shown_as[task.position()].position()] += 1;
            }
        }
        let (mut steps, mut needs) = (Vec::new(), BTreeSet::new());
        let mut step_of = vec![None; plan.tasks.len()];
        for (task, definition) in plan.tasks.iter() {
            // The tasks of one expansion are next to one another, and their needs become their parent's.
            needs.extend(definition.needs.iter().filter_map(|need| step_of[shown_as[need.position()].position()]));
            if shown_as[task.position()] == task {
                step_of[task.position()] = Some(steps.len());
                let (label, summary) = (
                    definition.name(),
                    summary(definition, plan.tasks.lister_of(task).map(|(_, it)| it), folded[task.position()]),
                );
                steps.push(OutlineStep {
                    task_id: definition.id.clone(),
                    label,
                    summary,
                    needs: std::mem::take(&mut needs),
                });
            }
        }
        Self { steps }
    }

    pub fn needs<'a>(&'a self, step: &'a OutlineStep) -> impl Iterator<Item = &'a OutlineStep> {
        step.needs.iter().map(|need| &self.steps[*need])
    }
}

fn summary(task: &Task, listing: Option<&ItemList>, folded: usize) -> String {
    let kind = match &task.work {
        Work::Command(it) if it.http.is_some() => format!("http {}, effect: {}", it.in_brief(), it.safety),
        Work::Command(command) if command.safety == Safety::Undeclared => "command".to_owned(),
        Work::Command(command) => format!("command, effect: {}", command.safety),
        Work::Agent(ask) => ask.agent.as_ref().map_or_else(|| "any agent".to_owned(), |name| format!("agent {name}")),
        Work::Builtin(action, _) => action.to_string().replace('_', " "),
        Work::Route(_) => "router".to_owned(),
        Work::List(_) => "lists the items".to_owned(),
        Work::Ask(_) => "asks a person".to_owned(),
        Work::Wait(wait) => format!("waits for {wait}"),
        Work::Gather if let Some(listing) = listing => format!("fan-out over {}", as_text(&listing.items)),
        Work::Gather => "fan-out".to_owned(),
        Work::Loop(_) => "loop".to_owned(),
        Work::Bind(_) if task.namespace.as_ref().is_some_and(|inner| inner.task_prefix == format!("{}--", task.id)) => {
            "sub-workflow".to_owned()
        }
        Work::Bind(_) => "values".to_owned(),
        Work::Manual(_) => "by hand".to_owned(),
    };
    let size = if folded > 0 && listing.is_none() { format!(" of {folded}") } else { String::new() };
    let condition = task.when.as_ref().map(|when| format!(", when {}", when.written.trim())).unwrap_or_default();
    let lock = task.lock.as_ref().map(|name| format!(", lock {name}")).unwrap_or_default();
    let most = task.pace.and_then(|it| it.max_parallel).map(|most| format!(", {most} at a time")).unwrap_or_default();
    format!("{kind}{size}{most}{lock}{condition}").replace('\n', " ")
}
