//! The kinds of repair, the steps of the wizard, and what a person has asked for so far.

use std::collections::BTreeSet;

use derive_more::Display;

use crate::ops::{RepairRequest, RepairTarget};
use crate::repair::{RepairOptions, RepairPlan};
use crate::run::{Remedy, RunId};
use crate::workflow::TaskId;

#[derive(Clone, Debug, PartialEq)]
pub struct Choices {
    pub request: RepairRequest,
    pub options: RepairOptions,
    /// The repeats and waivers that came with the one key for unproven results, which needs no reason.
    pub implied: BTreeSet<String>,
}

impl Choices {
    /// Nothing is asked for yet, and the plan is the one that the run stored.
    pub fn of(source: RunId) -> Self {
        let request = RepairRequest::new(source, RepairTarget::Stored);
        Self { request, options: RepairOptions::default(), implied: BTreeSet::new() }
    }

    /// Naming one root turns finding them off, so the suggested ones are named with it.
    pub fn toggle_root(&mut self, plan: &RepairPlan, task: &TaskId) {
        self.name_roots(&plan.repair_roots);
        _ = self.options.from.remove(task.as_str()) || self.options.from.insert(task.to_string());
    }

    /// Takes a remedy that is only a matter of asking for it.
    pub fn take(&mut self, plan: &RepairPlan, remedy: &Remedy) {
        match remedy {
            Remedy::AddRoot { task } => {
                self.name_roots(&plan.repair_roots);
                self.options.from.insert(task.to_string());
            }
            Remedy::DropRoot { name } => _ = self.options.from.remove(name),
            Remedy::RestartSuccessful => self.options.restart_successful = true,
            Remedy::Waive { task } => _ = self.options.waive.insert(task.to_string()),
            Remedy::Repeat { .. } => self.options.repeat.extend(repeatable(plan).map(TaskId::to_string)),
            Remedy::Keep { task } => _ = self.options.keep.insert(task.to_string()),
            Remedy::Continue { task } => _ = self.options.continues.insert(task.to_string()),
            Remedy::Forget { name } => _ = self.options.waive.insert(name.clone()),
            Remedy::RunAgain { repeat, waive, .. } => {
                self.implied.extend(repeat.iter().chain(waive).cloned());
                self.options.take(remedy);
            }
            Remedy::Unrelated { repeat, .. } => {
                self.implied.extend(repeat.iter().cloned());
                self.options.take(remedy);
            }
            Remedy::Again => self.request.again = true,
            _ => {}
        }
    }

    /// Whether it takes one of the narrow exits, each of which is recorded with a reason.
    pub fn needs_reason(&self) -> bool {
        let RepairOptions { waive, supply, repeat, .. } = &self.options;
        let is_plain = supply.is_empty() && waive.is_subset(&self.implied) && repeat.is_subset(&self.implied);
        !is_plain || self.request.again || self.request.reason.is_some()
    }

    pub fn has_remedies(&self) -> bool {
        self.needs_reason()
            || self.options.restart_successful
            || !self.options.unrelated.is_empty()
            || !self.options.keep.is_empty()
            || !self.options.continues.is_empty()
            || !self.implied.is_empty()
    }

    pub fn take_back_remedies(&mut self) {
        (self.request.again, self.implied) = (false, BTreeSet::new());
        let RepairOptions { from, actions, .. } = std::mem::take(&mut self.options);
        self.options = RepairOptions { from, actions, ..RepairOptions::default() };
    }

    fn name_roots(&mut self, suggested: &[TaskId]) {
        if self.options.from.is_empty() {
            self.options.from = suggested.iter().map(TaskId::to_string).collect();
        }
    }
}

/// The tasks that are blocked only because they declare no effect.
pub fn repeatable(plan: &RepairPlan) -> impl Iterator<Item = &TaskId> {
    plan.blocked_reuse.iter().flat_map(|block| &block.remedies).filter_map(|remedy| match remedy {
        Remedy::Repeat { task } => Some(task),
        _ => None,
    })
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    /// By a corrected workflow file.
    Repair,
    /// By the plan that the run stored.
    Retry,
    /// A retry that first takes a recovery action for an escalated failure: this task's, if it has one.
    Recover(Option<TaskId>),
}

/// A side step comes right after the step that it is reached from, so that going back from it leads there.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Display)]
pub enum RepairStep {
    Failure,
    Action,
    Fix,
    Inputs,
    File,
    Roots,
    Checks,
    Supply,
    Reason,
    Confirm,
}
