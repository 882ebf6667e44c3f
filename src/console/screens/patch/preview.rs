//! What a patch would do to a run as it stands, worked out off the drawing thread, and the pages that show it.

use std::sync::Arc;

use crate::console::describe::{badges, graph};
use crate::console::graph::{GraphLayout, NodeMark};
use crate::console::log;
use crate::console::look::{Badge, Role, Words};
use crate::console::widget::Sheet;
use crate::ops::{self, Store};
use crate::run::rules::patch;
use crate::run::{ApprovalNo, Proposal, Proposer, Revision, RunId, RunState, Subject};
use crate::view::{RunView, names, some_of};
use crate::workflow::schema::Patch;
use crate::workflow::{Task, TaskIx};

const LOG_LINES: u16 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Before,
    After,
}

pub struct Preview {
    pub run: RunState,
    pub trigger: Option<TaskIx>,
    pub proposal: Option<Proposal>,
    /// The patch that is shown. It is a person's own once it differs from the proposal.
    pub patch: Patch,
    /// As far as the patch can be compiled, even when it has problems.
    pub revision: Revision,
    pub problems: Vec<String>,
    /// Before and after.
    pictures: [(Arc<GraphLayout>, Vec<NodeMark>); 2],
    log: Vec<Words>,
}

impl Preview {
    pub fn new(store: &Store, id: &RunId, approval: Option<ApprovalNo>, draft: Option<Patch>) -> ops::Result<Self> {
        let run = store.load(id)?;
        let (trigger, proposal) = match approval.and_then(|number| run.approval(number)).map(|asked| &asked.subject) {
            Some(Subject::Patch { trigger, proposal }) => (Some(*trigger), proposal.as_deref().cloned()),
            _ => (None, None),
        };
        let patch = draft.or(proposal.as_ref().map(|proposal| proposal.patch.clone())).unwrap_or_default();
        let checked = match approval.filter(|_| proposal.as_ref().is_some_and(|proposal| proposal.patch == patch)) {
            Some(approval) => store.review_proposal(&run, approval).map_err(|error| vec![error.to_string()]),
            None => store.check_patch(&run, trigger, &patch)?,
        };
        let (revision, problems) = match checked {
            Ok(revision) => (revision, Vec::new()),
            Err(problems) => (patch::compile(&run, &patch, Proposer::Operator, &mut Vec::new()), problems),
        };

        let before = graph::marks(RunView::of(store, &run)?);
        let changed = |badge: Badge| NodeMark { stands_out: true, ..badge.into() };
        let mut after = before.clone();
        for task in &revision.superseded {
            after[task.position()] = changed(badges::SUPERSEDED);
        }
        for (task, _) in &revision.retargeted {
            after[task.position()] = changed(badges::RETARGETED);
        }
        after.extend(revision.added.iter().map(|_| changed(badges::ADDED)));
        let layout = |added| graph::layout(&run.plan.tasks, added);
        let pictures = [(layout(&[]), before), (layout(&revision.added), after)];
        let log = trigger.map(|task| log::tail(&store.log(&run, task), LOG_LINES)).unwrap_or_default();
        Ok(Self { run, trigger, proposal, patch, revision, problems, pictures, log })
    }

    pub fn is_own(&self) -> bool {
        self.proposal.as_ref().is_none_or(|proposal| proposal.patch != self.patch)
    }

    pub fn picture(&self, side: Side) -> (Arc<GraphLayout>, Vec<NodeMark>) {
        self.pictures[side as usize].clone()
    }

    /// What a task that is added at this one needs: this one, or if it will not succeed, what it needed itself.
    pub fn needs_after(&self, index: usize) -> Vec<&str> {
        let is_dead_end = |index: usize| {
            let known = (index < self.run.plan.tasks.len()).then(|| TaskIx::new(index));
            known.is_some_and(|ix| self.revision.superseded.contains(&ix) || self.run.task(ix).failure().is_some())
        };
        let needs: Vec<usize> = match self.task(index) {
            Some(task) if is_dead_end(index) => task.needs.iter().map(|need| need.position()).collect(),
            _ => vec![index],
        };
        needs
            .into_iter()
            .filter(|need| !is_dead_end(*need))
            .filter_map(|need| Some(self.task(need).filter(|task| !task.is_scaffold())?.id.as_str()))
            .collect()
    }

    /// A task of the plan as it would be after the patch.
    pub fn task(&self, index: usize) -> Option<&Task> {
        let tasks = &self.run.plan.tasks;
        index
            .checked_sub(tasks.len())
            .map_or_else(|| Some(&tasks[TaskIx::new(index)]), |added| self.revision.added.get(added))
    }

    pub fn write_trigger(&self, sheet: &mut Sheet) {
        let Some(trigger) = self.trigger else { return };
        let name = Role::Strong.say(names(&self.run, [trigger])) + " ";
        match self.run.task(trigger).failure() {
            Some(failure) => sheet.item(badges::FAILED.glyph() + " ", name + Role::Failed.say(&failure.message)),
            None => sheet.item(badges::DONE.glyph() + " ", name + "succeeded"),
        }
        sheet.gap();
        sheet.quote(&self.log);
        sheet.gap();
        match &self.proposal {
            Some(Proposal { patch, proposer, .. }) => {
                sheet.fact_text("Proposal", Role::Strong, &patch.reason);
                let text = match proposer {
                    Proposer::Rules => "the workflow's rules",
                    Proposer::Command => "the workflow's replanner command",
                    Proposer::Agent => "an agent",
                    Proposer::Operator => "an operator",
                };
                sheet.fact("From", text);
            }
            None => sheet.line("The workflow leaves it to you: patch the plan, or let this outcome stand."),
        }
        sheet.gap();
        sheet.note("Its dependents wait for your decision. Other branches go on.");
    }

    pub fn write_changes(&self, sheet: &mut Sheet) {
        let name = |task: &TaskIx| names(&self.run, [*task]);
        for task in &self.revision.added {
            sheet.item(badges::ADDED.glyph() + " ", Words::from(task.name()) + " " + badges::ADDED.word());
        }
        for (task, agent) in &self.revision.retargeted {
            sheet.item(badges::RETARGETED.glyph() + " ", format!("{} goes to {agent}", name(task)));
        }
        if !self.revision.superseded.is_empty() {
            let tasks = &self.run.plan.tasks;
            let names = Vec::from_iter(self.revision.superseded.iter().map(|task| tasks.name_to_show(&tasks[*task])))
                .join(", ");
            sheet.item(Role::Muted.say("⊘ "), Words::from(names) + Role::Muted.say(" superseded"));
        }
    }

    pub fn write_problems(&self, sheet: &mut Sheet) {
        sheet.gap();
        for problem in &self.problems {
            sheet.error(problem);
        }
    }

    pub fn write_added(&self, sheet: &mut Sheet) {
        for task in &self.revision.added {
            sheet.gap();
            sheet.line(badges::ADDED.glyph() + " " + Role::Strong.say(task.name()));
            sheet.tell(|it| it.work(task));
            if !task.needs.is_empty() {
                let text = some_of(task.needs.iter().filter_map(|need| self.task(need.position())).map(Task::name));
                sheet.fact("Needs", text);
            }
        }
    }

    pub fn write_checks(&self, sheet: &mut Sheet) {
        if self.problems.is_empty() {
            let text = "It passes every check: states, references, agents, policy, cycles and the effect guard.";
            sheet.item(Role::Succeeded.say("✓ "), text);
        }
        for problem in &self.problems {
            sheet.error(problem);
        }
        let recovery = &self.run.plan.recovery;
        let revisions = self.run.revisions.iter().map(|(_, past)| past).chain([&self.revision]);
        let added: usize = revisions.map(|revision| revision.added.len()).sum();
        let (number, most) = (self.revision.number, recovery.revision_limit());
        let text = Role::Muted.say(format!(
            "It makes revision {number} of {most}, and {added} of {} added tasks.",
            recovery.added_task_limit()
        ));
        sheet.item("  ", text);
    }
}
