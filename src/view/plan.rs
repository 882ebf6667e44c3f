//! A repair plan: what it would do, what has changed, and what to know before starting it.

use serde::Serialize;

use super::description::*;
use crate::repair::{Block, Happened, RepairPlan, Savings};
use crate::run::Remedy;
use crate::workflow::TaskId;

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

    /// A task's id, with its item if it is one.
    pub fn name(self, id: &TaskId) -> String {
        let tasks = &self.0.preview.plan.tasks;
        let item = tasks.find(id.as_str()).and_then(|task| tasks[task].as_item());
        item.map_or_else(|| id.to_string(), |origin| format!("{id} [{}]", origin.label))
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
        for task in plan.tasks.iter().filter(|task| !task.changes.is_empty()).take(MOST_DIFFS) {
            it.changes(self.name(&task.task_id), &task.changes);
        }
        it.heading("");
        it.detail("Changed too", Role::Text, plan.changed_tasks.get(MOST_DIFFS..).map(some_of));
        it.detail("New", Role::Text, Some(some_of(&plan.new_tasks)));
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
        it.fact("Tasks", Role::Text, some_of(unproven.tasks.iter().map(|task| self.short_name(task))));
        it
    }

    pub fn diffs(self) -> Description {
        let mut it = Description::default();
        it.changes("Changed files", self.0.unproven.as_ref().map_or(&[], |it| &it.diffs));
        it
    }

    fn short_name(self, id: &TaskId) -> String {
        let tasks = &self.0.preview.plan.tasks;
        tasks.find(id.as_str()).map_or_else(|| id.to_string(), |task| tasks[task].name())
    }

    /// What the plan takes on trust.
    pub fn assumptions(self) -> impl Iterator<Item = String> {
        let Self(RepairPlan { assumed, unrelated, preview, .. }) = self;
        let said = [
            (some_of(assumed), "it is assumed that no reused task read {}, which only tasks that run again start"),
            (some_of(unrelated.values().flatten()), "said to be unrelated: {}"),
            (some_of(&preview.header.asked_again), "{} changed since the go-ahead, and will wait for approval"),
        ];
        said.into_iter().filter(|(names, _)| !names.is_empty()).map(|(names, text)| text.replace("{}", &names))
    }

    pub fn notes(self) -> impl Iterator<Item = String> {
        let Self(RepairPlan { probes, warnings, restored_artifacts, .. }) = self;
        let probes = probes
            .iter()
            .map(|effect| format!("the probe of effect {effect} is asked first, and a clear answer settles it"));
        let restored = restored_artifacts.keys().map(|path| format!("{path} is missing, and will be put back"));
        let lists = self.0.unknown_lists.iter().map(|task| {
            format!("the list of {task} is not yet known: items that are still listed and unchanged are reused, and new ones run")
        });
        probes.chain(lists).chain(self.assumptions()).chain(warnings.iter().cloned()).chain(restored)
    }

    /// What starting it would do.
    pub fn work(self) -> Description {
        let (mut it, Self(plan)) = (Description::default(), self);
        let names = |tasks: &[TaskId]| if tasks.is_empty() { "none".to_owned() } else { some_of(tasks) };
        it.fact("Reuses", Role::Reused, names(&plan.reused_tasks)).fact("Runs", Role::Fresh, names(&plan.rerun_tasks));
        it.fact("Mutations", Role::Text, names(&plan.mutating_tasks)).detail("Saves", Role::Text, Some(self.savings()));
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
