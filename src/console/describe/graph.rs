//! A plan and a run's state, in the graph's own terms.

use std::sync::Arc;

use super::badges;
use crate::console::graph::{GraphLayout, GraphNode, NodeMark, Period, Shape};
use crate::run::{RunState, RunStatus, Wait};
use crate::view::{RunView, TaskView};
use crate::workflow::{Task, Tasks};

/// Lays out a plan's first `count` tasks, and after them any that a patch would add. It takes time on a large plan.
pub fn layout(tasks: &Tasks, count: usize, added: &[Task]) -> Arc<GraphLayout> {
    let node = |task: &Task| GraphNode {
        name: task.name(),
        needs: task.needs.iter().map(|need| need.position()).collect(),
        parent: (task.origin.as_ref().and_then(|origin| tasks.find(origin.parent.as_str())))
            .map(|parent| parent.position())
            .filter(|parent| *parent < count),
    };
    Arc::new(GraphLayout::new(Shape::new(
        tasks.iter().take(count).map(|(_, task)| task).chain(added).map(node).collect(),
    )))
}

pub fn marks(run: RunView<'_>) -> Vec<NodeMark> {
    let mark = |view @ TaskView { state: task, .. }: TaskView<'_>| {
        let badge = badges::of_task(view);
        let needs_a_person = matches!(task.wait(), Some(Wait::Approval | Wait::Effect | Wait::Patch));
        // In a run that is not going on, a task's clock stopped with the run's last event.
        let end = task.ended_at.or((run.status != RunStatus::Running).then_some(run.state.updated_at));
        NodeMark {
            badge,
            stands_out: task.is_unrecovered() || needs_a_person || badge == badges::INTERRUPTED,
            period: task.started_at.map(|start| Period { start: start.0, end: end.map(|end| end.0) }),
            recovered_by: task.recovered_by,
        }
    };
    run.tasks().map(mark).collect()
}

/// How many tasks the plan had at a revision.
pub fn size_at(run: &RunState, revision: usize) -> usize {
    run.plan.tasks.len() - run.revisions.iter().skip(revision).map(|(_, later)| later.added.len()).sum::<usize>()
}

/// The marks with what one revision did picked out, and with what later ones did undone.
pub fn marks_at(view @ RunView { state: run, .. }: RunView<'_>, revision: usize) -> Vec<NodeMark> {
    let mut marks = marks(view);
    for ((_, _, task), mark) in run.tasks().zip(&mut marks) {
        mark.recovered_by.take_if(|number| *number as usize > revision);
        if task.superseded_by.is_some_and(|number| number as usize > revision) {
            mark.badge = badges::PENDING;
        } else if task.added_by.is_some_and(|number| number as usize == revision) {
            mark.badge = badges::ADDED;
        }
    }
    let made = revision.checked_sub(1).and_then(|index| run.revisions.get(index));
    for (task, _) in made.iter().flat_map(|(_, made)| &made.retargeted) {
        marks[task.position()].badge = badges::RETARGETED;
    }
    marks
}
