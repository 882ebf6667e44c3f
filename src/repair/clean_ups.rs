//! What the clean-ups that have run mean for the results that a plan would reuse.

use std::collections::BTreeSet;

use super::orders::Orders;
use super::pass::Pass;
use super::planner::{may_mutate, reaches_out};
use super::report::Fate;
use super::teardown::{Teardown, teardowns};
use crate::run::{Mutation, RunId, RunState};
use crate::workflow::schema::Trigger;
use crate::workflow::{TaskIx, Work};

/// A clean-up that may or may not have taken down what the plan builds on.
pub struct Doubtful {
    pub name: String,
    /// It has not run since the source was planned.
    pub is_carried: bool,
    pub reused: Vec<TaskIx>,
}

/// Has each set-up that is gone run again, if anything that needs it does.
pub fn redo_set_ups(pass: &Pass<'_>, orders: &mut Orders) {
    let tasks = &pass.draft.preview.plan.tasks;
    for clean_up in clean_ups(pass) {
        let Some(set_ups) = &clean_up.undone else { continue };
        let executes = |task: &TaskIx| pass.fate(*task) == Fate::Execute;
        let is_needed = clean_up.has_succeeded && !needed(pass, set_ups, &clean_up.tasks, &[]).is_empty();
        if !is_needed && !set_ups.iter().any(executes) {
            continue;
        }
        // The whole of what it took down is set up again. A clean-up proper then takes it down again.
        let gone = set_ups
            .iter()
            .filter(|_| clean_up.has_succeeded)
            .map(|task| (task, format!("`{}` has taken it down", clean_up.name)));
        let own = clean_up
            .tasks
            .iter()
            .filter(|_| clean_up.is_always)
            .map(|task| (task, "what it takes down is set up again".to_owned()));
        for (task, reason) in gone.chain(own) {
            orders.taken_down.insert(tasks[*task].id.clone(), clean_up.run.clone());
            orders.redo.extend(pass.reuses(*task).then(|| (tasks[*task].id.clone(), reason)));
        }
    }
}

pub fn in_doubt(pass: &Pass<'_>) -> Vec<Doubtful> {
    let (situation, plan) = (pass.draft.situation, &pass.draft.preview.plan);
    let doubted = |Teardown { name, tasks, undone, run, .. }| {
        let leaves_something =
            |task: &TaskIx| matches!(plan.tasks[*task].work, Work::Command(_)) || may_mutate(plan, &plan.tasks[*task]);
        // One that is no longer in the workflow has no place in it that could narrow this down.
        let earlier =
            || if tasks.is_empty() { plan.tasks.iter().map(|it| it.0).collect() } else { plan.tasks.before(&tasks) };
        let mut at_stake = undone.unwrap_or_else(|| earlier().into_iter().filter(leaves_something).collect());
        at_stake.retain(|task| pass.reuses(*task));
        let is_carried = run != situation.source.header.id && situation.later.iter().all(|it| it.header.id != run);
        Doubtful { name, is_carried, reused: needed(pass, &at_stake, &tasks, &tasks) }
    };
    clean_ups(pass).into_iter().filter(|it| it.undone.is_none() || !it.has_succeeded).map(doubted).collect()
}

/// Those of the source and of the runs after it, with the tasks of the corrected plan.
fn clean_ups(pass: &Pass<'_>) -> Vec<Teardown> {
    let (situation, plan) = (pass.draft.situation, &pass.draft.preview.plan);
    let runs = Vec::from_iter([situation.source].into_iter().chain(situation.later));
    let mut found = Vec::new();
    for (position, state) in runs.iter().enumerate() {
        let here = |tasks: &[TaskIx]| {
            Vec::from_iter(tasks.iter().filter_map(|old| plan.tasks.counterpart(state.plan.tasks[*old].identity())))
        };
        for teardown in teardowns(state, plan).into_iter().filter(|it| position == 0 || it.run == state.header.id) {
            let undone = teardown.undone.as_deref().map(here);
            // A run after this one may have set it up again, and then nobody knows what is there.
            let has_set_up = |later: &&RunState| {
                let theirs = undone
                    .iter()
                    .flatten()
                    .filter_map(|task| later.plan.tasks.counterpart(plan.tasks[*task].identity()));
                theirs.map(|task| later.task(task)).any(|run| run.attempt > 0)
            };
            let has_succeeded = teardown.has_succeeded && !runs[position + 1..].iter().any(has_set_up);
            found.push(Teardown { tasks: here(&teardown.tasks), undone, has_succeeded, ..teardown });
        }
    }
    found.extend(of_deleted_runs(pass));
    found
}

/// Of a later run that has been deleted, only the mutations are known.
fn of_deleted_runs(pass: &Pass<'_>) -> Vec<Teardown> {
    let (situation, tasks) = (pass.draft.situation, &pass.draft.preview.plan.tasks);
    let source = &situation.source.header.id;
    let is_deleted = |run: &RunId| {
        run != source
            && situation.later.iter().all(|it| it.header.id != *run)
            && situation.history.descends(run, source)
    };
    let teardown = |past: &Mutation| {
        let task = tasks.counterpart(&past.identity)?;
        let undoes = tasks.and_calls(task).find_map(|it| it.undoes.as_ref());
        let is_always = tasks.and_calls(task).any(|it| it.trigger == Some(Trigger::Always));
        let (name, run) = (tasks.written(&tasks[task]).id, past.effect.run.clone());
        let is_clean_up = undoes.map_or(is_always, |names| !names.is_empty());
        is_clean_up.then(|| Teardown { name, tasks: vec![task], undone: None, is_always, has_succeeded: false, run })
    };
    situation.history.all().iter().filter(|past| is_deleted(&past.effect.run)).filter_map(teardown).collect()
}

/// Those of `set_ups` that a task which executes needs. What follows the clean-up has always done without them.
fn needed(pass: &Pass<'_>, set_ups: &[TaskIx], clean_up: &[TaskIx], left_out: &[TaskIx]) -> Vec<TaskIx> {
    let tasks = &pass.draft.preview.plan.tasks;
    let mut region = &tasks.after(set_ups) - &tasks.after(clean_up);
    left_out.iter().for_each(|task| _ = region.remove(task));
    let mut is_needed = BTreeSet::<TaskIx>::new();
    let in_order = if region.is_empty() { Vec::new() } else { tasks.in_order() };
    for task in in_order.into_iter().rev().filter(|task| region.contains(task)) {
        if is_needed.contains(&task) || (pass.fate(task) == Fate::Execute && reaches_out(&tasks[task])) {
            is_needed.extend(&tasks[task].needs);
        }
    }
    set_ups.iter().copied().filter(|task| is_needed.contains(task)).collect()
}
