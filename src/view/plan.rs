//! A repair plan: what it would do, what has changed, and what to know before starting it.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;

use super::description::*;
use super::fold_alike;
use super::tally::Tally;
use crate::repair::{Block, Happened, PlannedTask, RepairPlan, Savings};
use crate::run::Remedy;
use crate::workflow::{Task, TaskId, Tasks};

/// Past this many changed tasks, the rest are only named.
const MOST_DIFFS: usize = 50;

#[derive(Clone, Copy, Serialize)]
pub struct PlanView<'a>(pub &'a RepairPlan);

impl<'a> PlanView<'a> {
    /// The blocks but for that of unproven results, and those that its first remedy takes with it.
    pub fn other_blocks(self) -> impl Iterator<Item = &'a Block> {
        let goes_with_it = move |block: &&Block| match &block.remedies[..] {
            _ if self.0.unproven.is_none() => false,
            [Remedy::RunAgain { .. } | Remedy::RestartSuccessful, ..] => true,
            remedies => remedies.iter().any(|it| matches!(it, Remedy::Repeat { .. })),
        };
        self.0.blocked_reuse.iter().filter(move |block| !goes_with_it(block))
    }

    pub fn headline(self) -> String {
        let is_probed =
            |remedy: &Remedy| matches!(remedy, Remedy::Reconcile { effect } if self.0.probes.contains(effect));
        let verdict = match &self.0.blocked_reuse[..] {
            [] => "can run",
            blocks if blocks.iter().all(|block| block.remedies.iter().any(is_probed)) => "depends on what a probe says",
            _ => "is blocked",
        };
        format!("The {} of run {} {verdict}", self.0.preview.header.kind, self.0.source_run_id)
    }

    pub fn name(self, id: &TaskId) -> String {
        let tasks = &self.0.preview.plan.tasks;
        tasks.find(id.as_str()).map_or_else(|| id.to_string(), |task| tasks[task].name())
    }

    /// Its name, unless that would not be read as this task alone.
    pub fn name_to_type(self, id: &TaskId) -> String {
        let (name, tasks) = (self.name(id), &self.0.preview.plan.tasks);
        let place = |task: &'a Task| task.origin.as_ref().map(|origin| (&origin.parent, &origin.label));
        let own = tasks.find(id.as_str()).and_then(|task| place(&tasks[task]));
        let namesakes = tasks.iter().filter(|(_, task)| place(task) == own).count();
        if namesakes == 1 && !name.contains(['=', '*', '?']) { name } else { id.to_string() }
    }

    /// A sentence of the planner's, which knows tasks by their ids, with their names instead.
    pub fn in_names(self, text: impl ToString) -> String {
        Self::in_names_of(&self.0.preview.plan.tasks, text)
    }

    pub fn in_names_of(tasks: &Tasks, text: impl ToString) -> String {
        let is_of_an_id = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
        let name = |piece: &str| {
            let (word, after) = piece.split_at(piece.trim_end_matches(|letter| !is_of_an_id(letter)).len());
            tasks.find(word).map_or(piece.to_owned(), |task| tasks[task].name() + after)
        };
        text.to_string().split_inclusive(|letter| !is_of_an_id(letter)).map(name).collect()
    }

    pub fn warnings(self) -> Vec<String> {
        fold_alike(self.0.warnings.iter().map(|warning| self.in_names(warning)))
    }

    pub fn tally(self, ids: &[TaskId]) -> Tally {
        Tally::of_ids(&self.0.preview.plan.tasks, ids)
    }

    /// Empty if it saves nothing.
    pub fn savings(self) -> String {
        let Savings { millis, tokens } = self.0.savings;
        let saved = [
            (millis > 0).then(|| format!("{} of work", duration(millis))),
            (tokens > 0).then(|| format!("{tokens} tokens")),
        ];
        Vec::from_iter(saved.into_iter().flatten()).join(" and ")
    }

    /// Everything that differs from the source run.
    pub fn changes(self) -> Description {
        let (mut it, Self(plan)) = (Description::default(), self);
        it.changes("Inputs", &plan.changed_inputs);
        let (tasks, mut alike) = (&plan.preview.plan.tasks, IndexMap::<_, Vec<&PlannedTask>>::new());
        for planned in plan.tasks.iter().filter(|task| !task.changes.is_empty()) {
            let step =
                tasks.find(planned.task_id.as_str()).map(|task| tasks.step(&tasks[task])).ok_or(&planned.task_id);
            alike
                .entry((step, Vec::from_iter(planned.changes.iter().map(|it| (&it.part, &it.before, &it.after)))))
                .or_default()
                .push(planned);
        }
        for planned in alike.values().take(MOST_DIFFS) {
            let names = Tally::of_ids(tasks, planned.iter().map(|it| &it.task_id));
            it.changes(
                if names.is_empty() { self.name(&planned[0].task_id) } else { names.to_string() },
                &planned[0].changes,
            );
        }
        let rest = alike.values().skip(MOST_DIFFS).flatten().map(|it| &it.task_id);
        it.heading("");
        it.detail("Changed too", Role::Text, Some(Tally::of_ids(tasks, rest)));
        it.detail("New", Role::Text, Some(self.tally(&plan.new_tasks)));
        it.detail("Removed", Role::Text, Some(some_of(&plan.removed_tasks)));
        it
    }

    /// What has changed that reused results may rest on, and whose results those are.
    pub fn unproven(self) -> Description {
        let mut it = Description::default();
        let Some(unproven) = &self.0.unproven else { return it };
        for (label, happened) in [("Edited", Happened::Edited), ("Deleted", Happened::Deleted), ("New", Happened::New)]
        {
            let files = unproven.files.iter().filter(|file| file.change == happened);
            it.detail(label, Role::Warning, Some(some_of(files.map(|file| &file.path))));
        }
        it.detail("Variables", Role::Warning, Some(some_of(&unproven.variables)));
        it.detail(
            "Clean-ups",
            Role::Warning,
            unproven
                .clean_ups
                .first()
                .map(|_| some_of(&unproven.clean_ups) + " ran, and may have undone what they did"),
        );
        it.detail(
            "Files",
            Role::Warning,
            unproven.is_unseen.then_some("omatui could not look through the workspace, which is too large"),
        );
        it.fact("Tasks", Role::Text, self.tally(&unproven.tasks));
        it
    }

    pub fn diffs(self) -> Description {
        let mut it = Description::default();
        it.changes("Changed files", self.0.unproven.as_ref().map_or(&[], |it| &it.diffs));
        it
    }

    /// What the plan takes on trust.
    pub fn assumptions(self) -> impl Iterator<Item = String> {
        let Self(RepairPlan { assumed, unrelated, preview, .. }) = self;
        let said = [
            (some_of(assumed), "it is assumed that no reused task read {}, which only tasks that run again use"),
            (some_of(unrelated.values().flatten()), "said to be unrelated: {}"),
            (some_of(&preview.header.asked_again), "{} changed since the go-ahead, and will wait for approval"),
        ];
        said.into_iter().filter(|(names, _)| !names.is_empty()).map(|(names, text)| text.replace("{}", &names))
    }

    pub fn notes(self) -> impl Iterator<Item = String> {
        let Self(RepairPlan { probes, restored_artifacts, .. }) = self;
        let probes = probes
            .iter()
            .map(|effect| format!("the probe of effect {effect} is asked first, and a clear answer settles it"));
        let restored = restored_artifacts.keys().map(|path| format!("{path} is missing, and will be put back"));
        let lists = self.0.unknown_lists.iter().map(|task| {
            format!("the list of {task} is not yet known: items that are still listed and unchanged are reused, and new ones run")
        });
        fold_alike(probes).into_iter().chain(lists).chain(self.assumptions()).chain(self.warnings()).chain(restored)
    }

    /// What starting it would do. The mutations and the warnings come first.
    pub fn work(self, warnings: Vec<String>) -> Description {
        let (mut it, Self(plan)) = (Description::default(), self);
        let or_none = |names: String| if names.is_empty() { "none".to_owned() } else { names };

        let (tasks, mutating) = (&plan.preview.plan.tasks, HashSet::<_>::from_iter(&plan.mutating_tasks));
        // A fan-out whose list is not yet known is there by its pattern.
        let all = tasks.iter().map(|(_, task)| task);
        it.mutations(&plan.preview.plan, all.filter(|task| mutating.contains(&tasks.id_to_show(task))));
        it.0.extend(warnings.into_iter().map(Statement::Warning));
        it.fact("Runs", Role::Fresh, or_none(self.tally(&plan.rerun_tasks).to_string()));
        it.fact("Reuses", Role::Reused, or_none(self.tally(&plan.reused_tasks).to_string()));

        for (label, number, noun) in
            [("Asks", plan.estimated_approvals, "approval"), ("Models", plan.estimated_provider_tasks, "task")]
        {
            it.detail(label, Role::Text, (number > 0).then(|| count(number, noun)));
        }
        it.detail("Restores", Role::Text, Some(some_of(plan.restored_artifacts.keys())));
        it.detail("Removes", Role::Text, Some(some_of(&plan.removed_tasks)));
        it
    }
}
