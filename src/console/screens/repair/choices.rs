//! What a person has asked of a repair so far.

use crate::ops::RepairRequest;
use crate::repair::{RepairPlan, Wish};
use crate::run::Remedy;
use crate::workflow::TaskId;

#[derive(Clone, Debug, PartialEq)]
pub struct Choices {
    pub request: RepairRequest,
    pub wish: Wish,
}

impl Choices {
    /// Naming one root turns finding them off, so the suggested ones are named with it.
    pub fn toggle_root(&mut self, plan: &RepairPlan, task: &TaskId) {
        self.name_roots(&plan.repair_roots);
        _ = self.wish.from.remove(task.as_str()) || self.wish.from.insert(task.to_string());
    }

    /// Takes a remedy that is only a matter of asking for it.
    pub fn take(&mut self, plan: &RepairPlan, remedy: &Remedy) {
        match remedy {
            Remedy::AddRoot { task } => {
                self.name_roots(&plan.repair_roots);
                self.wish.from.insert(task.to_string());
            }
            Remedy::DropRoot { name } => _ = self.wish.from.remove(name),
            Remedy::RestartSuccessful => self.wish.restart_successful = true,
            Remedy::Waive { task } => _ = self.wish.waive.insert(task.to_string()),
            Remedy::Repeat { .. } => self.wish.repeat.extend(repeatable(plan).map(TaskId::to_string)),
            Remedy::Forget { name } => _ = self.wish.waive.insert(name.clone()),
            Remedy::Again => self.request.again = true,
            _ => {}
        }
    }

    /// Whether it takes one of the narrow exits, each of which is recorded with a reason.
    pub fn needs_reason(&self) -> bool {
        let is_plain = self.wish.waive.is_empty() && self.wish.supply.is_empty() && self.wish.repeat.is_empty();
        !is_plain || self.request.again || self.request.reason.is_some()
    }

    pub fn has_remedies(&self) -> bool {
        self.needs_reason() || self.wish.restart_successful
    }

    pub fn take_back_remedies(&mut self) {
        self.request.again = false;
        let Wish { from, actions, .. } = std::mem::take(&mut self.wish);
        self.wish = Wish { from, actions, ..Wish::default() };
    }

    fn name_roots(&mut self, suggested: &[TaskId]) {
        if self.wish.from.is_empty() {
            self.wish.from = suggested.iter().map(TaskId::to_string).collect();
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
