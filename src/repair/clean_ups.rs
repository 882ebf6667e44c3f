//! What the clean-ups that have run mean for the results that a plan would reuse.

use std::collections::HashSet;

use super::orders::Orders;
use super::pass::Pass;
use super::planner::{may_mutate, reaches_out};
use super::report::Fate;
use crate::run::{RunId, RunState, TaskRun};
use crate::workflow::schema::Trigger;
use crate::workflow::{Task, TaskId, TaskIx, Work};

/// A task of the file, or all the items of one, that has run and may have taken something down.
struct CleanUp<'a> {
    id: &'a TaskId,
    /// Its tasks in the corrected plan.
    own: Vec<TaskIx>,
    /// For each task of the corrected plan, whether it came before this one.
    earlier: Vec<bool>,
    undoes: Option<Vec<String>>,
    has_succeeded: bool,
    run: &'a RunId,
}

/// Has each set-up that is gone run again, if anything that needs it does.
pub fn redo_set_ups(pass: &Pass<'_>, orders: &mut Orders) {
    let tasks = &pass.draft.preview.plan.tasks;
    for clean_up in clean_ups(pass).iter().filter(|it| it.undoes.is_some()) {
        let is_needed = clean_up.needed(pass, true);
        let set_ups =
            Vec::from_iter(tasks.iter().filter(|(_, task)| clean_up.undoes(pass, task)).map(|(task, _)| task));
        let executes = |task: &TaskIx| pass.fate(*task) == Fate::Execute;
        let is_due = |task: &TaskIx| executes(task) || (clean_up.has_succeeded && is_needed[task.position()]);
        if !set_ups.iter().any(is_due) {
            continue;
        }
        // The whole of what it took down is set up again, and so it is taken down again.
        let gone = set_ups.iter().filter(|_| clean_up.has_succeeded);
        for task in gone.chain(&clean_up.own) {
            orders.taken_down.insert(tasks[*task].id.clone(), clean_up.run.clone());
            let reason = match clean_up.own.contains(task) {
                true => "what it takes down is set up again".to_owned(),
                false => format!("`{}` has taken it down", clean_up.id),
            };
            orders.redo.extend((pass.fate(*task) == Fate::Reuse).then(|| (tasks[*task].id.clone(), reason)));
        }
    }
}

/// Each clean-up that may or may not have taken down what the plan builds on, with the reused tasks in question.
pub fn in_doubt(pass: &Pass<'_>) -> Vec<(TaskId, Vec<TaskIx>)> {
    let plan = &pass.draft.preview.plan;
    let doubted = |clean_up: CleanUp<'_>| {
        let is_needed = clean_up.needed(pass, false);
        let is_at_stake = |(task, definition): &(TaskIx, &Task)| match clean_up.undoes {
            Some(_) => !clean_up.has_succeeded && clean_up.undoes(pass, definition),
            None => {
                let leaves_something = matches!(definition.work, Work::Command(_)) || may_mutate(plan, definition);
                clean_up.earlier[task.position()] && leaves_something
            }
        };
        let reused = plan.tasks.iter().filter(|(task, _)| pass.reuses(*task) && is_needed[task.position()]);
        (clean_up.id.clone(), reused.filter(is_at_stake).map(|(task, _)| task).collect())
    };
    clean_ups(pass).into_iter().map(doubted).collect()
}

fn clean_ups<'a>(pass: &'a Pass<'_>) -> Vec<CleanUp<'a>> {
    let (situation, plan) = (pass.draft.situation, &pass.draft.preview.plan);
    let mut found = Vec::<CleanUp<'a>>::new();
    for state in [situation.source].into_iter().chain(situation.later) {
        let is_source = state.header.id == situation.source.header.id;
        let has_run = |(task, _, run): &(TaskIx, &Task, &TaskRun)| {
            state.effects_of(*task).any(|(_, it)| it.started_at.is_some()) || (is_source && run.success().is_some())
        };
        for (old, then, run) in state.tasks().filter(|(_, task, _)| reaches_out(task)).filter(has_run) {
            // What it undoes is read from the corrected file, while it is still there.
            let now = plan.tasks.counterpart(then.identity());
            let (of, task) = now.map_or((&*state.plan, old), |task| (plan, task));
            let undoes = of.tasks.undone_by(task);
            if undoes.as_ref().map_or(!is_always(state, old) || !may_mutate(of, &of.tasks[task]), Vec::is_empty) {
                continue;
            }
            let id = of.tasks[task].origin.as_ref().map_or(&of.tasks[task].id, |origin| &origin.parent);
            let at = found.iter().position(|it| it.id == id && *it.run == state.header.id).unwrap_or_else(|| {
                let before = state.plan.tasks.upstream_of(|it| it == old);
                let was_before =
                    |task: &Task| state.plan.tasks.counterpart(task.identity()).is_some_and(|it| before[it.position()]);
                let earlier = plan.tasks.iter().map(|(_, task)| was_before(task)).collect();
                found.push(CleanUp {
                    id,
                    own: Vec::new(),
                    earlier,
                    undoes,
                    has_succeeded: true,
                    run: &state.header.id,
                });
                found.len() - 1
            });
            found[at].own.extend(now);
            found[at].has_succeeded &= run.success().is_some();
        }
    }
    found
}

/// Whether it runs however its needs end, by its own trigger or by that of a call that it lies in.
fn is_always(state: &RunState, task: TaskIx) -> bool {
    let tasks = &state.plan.tasks;
    std::iter::successors(Some(task), |task| tasks.call_of(*task))
        .any(|task| tasks[task].trigger == Some(Trigger::Always))
}

impl CleanUp<'_> {
    fn undoes(&self, pass: &Pass<'_>, task: &Task) -> bool {
        let mut within = pass.draft.preview.plan.tasks.and_parents(task);
        reaches_out(task) && within.any(|it| self.undoes.iter().flatten().any(|name| name == it.id.as_str()))
    }

    /// For each task, whether one that executes needs it. What follows the clean-up has always done without.
    fn needed(&self, pass: &Pass<'_>, counts_itself: bool) -> Vec<bool> {
        let (tasks, own) = (&pass.draft.preview.plan.tasks, HashSet::<_>::from_iter(&self.own));
        let follows = tasks.downstream_of(|task| own.contains(&task));
        tasks.upstream_of(|task| {
            let is_work = pass.fate(task) == Fate::Execute && reaches_out(&tasks[task]);
            is_work && !follows[task.position()] && (counts_itself || !own.contains(&task))
        })
    }
}
