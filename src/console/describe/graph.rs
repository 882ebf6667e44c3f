//! A plan and a run's state, in the graph's own terms.

use std::cell::LazyCell;
use std::sync::Arc;

use super::badges;
use crate::console::graph::{GraphLayout, GraphNode, NodeMark, Period, Shape};
use crate::run::{RunState, RunStatus, TaskStatus, Wait};
use crate::view::{RunView, TaskView};
use crate::workflow::template::as_text;
use crate::workflow::{Task, TaskIx, Tasks, Work};

/// Lays out a plan's tasks, and after them any that a patch would add. It takes time on a large plan.
pub fn layout(tasks: &Tasks, added: &[Task]) -> Arc<GraphLayout> {
    layout_of(tasks, added, |_| true)
}

/// The same for some of its tasks. Scaffolds are never drawn.
pub fn layout_of(tasks: &Tasks, added: &[Task], is_shown: impl Fn(TaskIx) -> bool) -> Arc<GraphLayout> {
    let all = tasks.iter().filter(|(task, _)| is_shown(*task)).chain((tasks.len()..).map(TaskIx::new).zip(added));
    let shown = Vec::from_iter(all.filter(|(_, task)| !task.is_scaffold()));
    let positions = Vec::from_iter(shown.iter().map(|(task, _)| task.position()));
    let node_of = |task: TaskIx| positions.binary_search(&task.position()).ok();
    let node = |(index, task): &(TaskIx, &Task)| {
        let needs = if index.position() < tasks.len() { tasks.shown_needs(*index) } else { task.needs.clone() };
        GraphNode {
            name: task.name(),
            needs: needs.into_iter().filter_map(node_of).collect(),
            parent: task.origin.as_ref().and_then(|origin| node_of(tasks.find(origin.parent.as_str())?)),
            about: about(task),
            is_agent: matches!(task.work, Work::Agent(_)),
        }
    };
    Arc::new(GraphLayout::new(Shape::new(shown.iter().map(node).collect())).of_positions(positions))
}

fn about(task: &Task) -> String {
    const LONGEST: usize = 200;
    let text = task.title.clone().unwrap_or_else(|| match &task.work {
        Work::Command(command) => command.in_brief(),
        Work::Agent(ask) => as_text(&ask.prompt),
        Work::Ask(ask) => ask.message.clone(),
        Work::Wait(wait) => format!("waits for {wait}"),
        Work::Gather => "gathers its items".to_owned(),
        _ => String::new(),
    });
    text.lines().next().unwrap_or_default().chars().take(LONGEST).collect()
}

/// One for each task of the plan, by its position.
pub fn marks(run: RunView<'_>) -> Vec<NodeMark> {
    marks_of(run, (0..run.state.plan.tasks.len()).map(TaskIx::new)).map(|(_, mark)| mark).collect()
}

/// Those of some tasks, each with its position.
pub fn marks_of(run: RunView<'_>, tasks: impl IntoIterator<Item = TaskIx>) -> impl Iterator<Item = (usize, NodeMark)> {
    let culprits = LazyCell::new(move || run.state.culprits());
    let mark = move |view @ TaskView { state: task, .. }: TaskView<'_>| {
        let in_doubt =
            || run.state.effects_of(view.index).next_back()?.1.failure().filter(|_| task.wait() == Some(Wait::Effect));
        let trouble = task.failure().cloned().or_else(in_doubt).map(|failure| failure.message.replace('\n', " "));
        let awaited = || task.wait().and_then(|_| view.awaited()).map(|what| format!("for {what}"));
        let badge = badges::of_task(view);
        let needs_a_person =
            matches!(task.wait(), Some(Wait::Answer | Wait::Approval | Wait::Effect | Wait::Patch | Wait::Signal));
        // In a run that is not going on, a task's clock stopped with the run's last event.
        let end = task.ended_at.or((run.status != RunStatus::Running).then_some(run.state.updated_at));
        NodeMark {
            badge,
            stands_out: task.is_unrecovered() || needs_a_person || badge == badges::INTERRUPTED,
            period: task.started_at.map(|start| Period { start: start.0, end: end.map(|end| end.0) }),
            recovered_by: task.recovered_by,
            reason: (task.status() == TaskStatus::Skipped)
                .then(|| view.skipped_for(&culprits))
                .flatten()
                .map(Into::into),
            detail: view.agent_at_work().or(trouble).or_else(awaited).map(Into::into),
        }
    };
    tasks.into_iter().map(move |task| (task.position(), mark(run.task(task))))
}

/// For each task, whether the plan had it at a revision. `None` is the latest.
pub fn present_at(run: &RunState, revision: Option<usize>) -> Vec<bool> {
    run.tasks()
        .map(|(.., task)| task.added_by.zip(revision).is_none_or(|(added, revision)| added as usize <= revision))
        .collect()
}

/// The marks with what one revision did picked out, and with what later ones did undone.
pub fn marks_at(view @ RunView { state: run, .. }: RunView<'_>, revision: usize) -> Vec<NodeMark> {
    let mut marks = marks(view);
    for ((_, _, task), mark) in run.tasks().zip(&mut marks) {
        mark.recovered_by.take_if(|number| *number as usize > revision);
        if task.superseded_by.is_some_and(|number| number as usize > revision) {
            (mark.badge, mark.reason) = (badges::PENDING, None);
        } else if task.added_by.is_some_and(|number| number as usize == revision) {
            (mark.badge, mark.reason) = (badges::ADDED, None);
        }
    }
    let made = revision.checked_sub(1).and_then(|index| run.revisions.get(index));
    for (task, _) in made.iter().flat_map(|(_, made)| &made.retargeted) {
        marks[task.position()].badge = badges::RETARGETED;
    }
    marks
}
