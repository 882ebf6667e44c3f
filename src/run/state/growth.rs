//! The part of the fold that adds tasks to a run: by a revision, or as the items of a fan-out.

use std::sync::Arc;

use super::run_state::RunState;
use super::task_run::{Needs, TaskRun};
use crate::run::facts::{Outcome, Revision, SkipCause, Time};
use crate::workflow::{Item, TaskIx};

impl RunState {
    pub(super) fn revise(&mut self, now: Time, revision: &Revision) -> Option<()> {
        let number = Some(revision.number);
        for task in &revision.added {
            task.needs.iter().all(|need| need.position() < self.plan.tasks.len()).then_some(())?;
            let added = Arc::make_mut(&mut self.plan).tasks.push(task.clone());
            self.take_in(added, TaskRun { added_by: number, ..TaskRun::default() });
        }
        self.inputs_read.catch_up(&self.plan);
        if let Some((gather, item)) = revision.replaces {
            let stand_in = TaskIx::new(self.tasks.len().checked_sub(1)?);
            self.tasks.get_mut(gather.position())?.needs.open += 1;
            Arc::make_mut(&mut self.plan).tasks.replace_item(gather, item, stand_in);
        }
        for (task, agent) in &revision.retargeted {
            self.change(*task, |run| run.assignee = Some(agent.clone()))?;
        }
        for task in &revision.superseded {
            self.change(*task, |run| run.superseded_by = number)?;
            self.count_as_not_fresh(*task, false)?;
            self.settle(now, *task, &Outcome::skipped(SkipCause::Superseded))?;
        }
        if let Some(trigger) = revision.recovers() {
            self.change(trigger, |run| run.recovered_by = number)?;
        }
        self.revisions.push((now, revision.clone()));
        Some(())
    }

    /// Each new task takes after the one of the pattern that it is a copy of.
    pub(super) fn list_items(&mut self, lister: TaskIx, items: &[Item]) -> Option<()> {
        let (known, listing) = (self.tasks.len(), self.plan.tasks.listing(lister)?);
        let (size, gather) = (listing.size, listing.gather_after(lister));
        Arc::make_mut(&mut self.plan).tasks.list_items(lister, items)?;
        let added = self.plan.tasks.len() - known;
        self.tasks.reserve(added);
        for offset in 0..added {
            let (task, original) = (TaskIx::new(known + offset), TaskIx::new(lister.position() + 1 + offset % size));
            let TaskRun { assignee, added_by, .. } = self.task(original);
            self.take_in(task, TaskRun { assignee: assignee.clone(), added_by: *added_by, ..TaskRun::default() });
            if self.clean_ups.contains(&original) {
                self.clean_ups.insert(task);
            }
        }
        self.tasks[gather.position()].needs.open += added.checked_div(size)? as u32;
        self.inputs_read.catch_up(&self.plan);
        Some(())
    }

    /// Gives a task that the plan has gained its place in the run.
    fn take_in(&mut self, task: TaskIx, mut run: TaskRun) {
        let definition = &self.plan.tasks[task];
        let mut needs = Needs { open: definition.needs.len() as u32, ..Needs::default() };
        definition.needs.iter().filter_map(|need| self.task(*need).outcome()).for_each(|outcome| needs.close(outcome));
        definition.needs.iter().for_each(|need| run.come_after(self.task(*need).signals_through().as_ref()));
        self.counts.total += u32::from(!definition.is_scaffold());
        self.counts.fresh += u32::from(!definition.is_scaffold());
        self.tasks.push(TaskRun { needs, ..run });
    }
}
