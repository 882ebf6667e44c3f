//! What a run needs of a person, in one line.

use super::cause::Cause;
use super::facts::{
    ApprovalNo, Blocker, Effect, EffectId, EffectOutcome, NextStep, RunKind, RunStatus, StopCause, Subject,
};
use super::state::{RunState, Wait};
use super::{Call, EffectNo, EffectStatus};
use crate::run::facts::{Failure, Outcome};
use crate::run::rules::signals::signal_for;
use crate::run::state::TaskRun;
use crate::workflow::schema::{choice, record};
use crate::workflow::{Task, TaskId, TaskIx, Work};

record! {
    pub struct Attention {
        pub need: Need,
        /// The task to open on.
        pub task: Option<TaskId>,
        pub text: String,
        /// `None` if nothing else is like it.
        pub cause: Option<Cause>,
    }
}

choice! {
    /// From the most pressing to the least.
    #[derive(PartialOrd, Ord)]
    pub enum Need in "snake_case" {
        Reconcile,
        Review,
        /// The run has paused to wait for a signal.
        Signal,
        Resume,
        /// Recovery was tried or proposed, and handed the failure on.
        Escalation,
        Repair,
        /// A later run of the same job has done what this one did not get to.
        Overtaken,
        /// A hook failed, so someone may not have been told.
        Hook,
    }
}

impl RunState {
    pub fn attention(&self) -> Option<Attention> {
        if let Some(effect) = self.uncertain.first().and_then(|number| self.effect(*number)) {
            let task = effect.request.task;
            // An idempotent effect is in doubt for a moment while recovery looks at it.
            if self.status != RunStatus::Running || self.task(task).wait() == Some(Wait::Effect) {
                let cause = self.cause_of_doubt(self.uncertain.iter().copied(), self.uncertain.len());
                return Some(self.doubt_about(task, cause));
            }
        }
        if let Some(asked) = self.open_approvals.first().and_then(|number| self.approval(*number)) {
            let attention = self.about(Need::Review, asked.subject.task(), self.question(&asked.subject));
            return Some(Attention { cause: self.cause_of_review(), ..attention });
        }
        match (self.status, self.failed.first()) {
            _ if self.header.kind == RunKind::Replay => None,
            (RunStatus::Paused, _) if let Some((task, name)) = self.awaited_signal() => Some(self.about(
                Need::Signal,
                Some(task),
                format!("{} waits for the signal {name}", self.plan.tasks[task].name()),
            )),
            (RunStatus::Paused, _) => Some(match self.awaited_elsewhere().next() {
                Some((task, effect)) => {
                    let text = format!(
                        "{} can be resumed once effect {effect} of another run has its verdict",
                        self.plan.tasks[task].name()
                    );
                    self.about(Need::Resume, Some(task), text)
                }
                None => self.about(Need::Resume, None, "ready to go on".to_owned()),
            }),
            (RunStatus::Failed, Some(task)) => {
                let (id, run) = (self.plan.tasks[*task].name(), self.task(*task));
                let need = if run.is_escalated() { Need::Escalation } else { Need::Repair };
                let why = run.failure()?;
                let text = if why.exit_code.is_some() { format!("{id} {why}") } else { format!("{id}: {why}") };
                let more = Some(self.failed.len() - 1)
                    .filter(|more| *more > 0)
                    .map(|more| format!(" (and {more} more failed)"));
                let cause = Some(self.cause_of_failure(*task, why));
                Some(Attention { cause, ..self.about(need, Some(*task), text + &more.unwrap_or_default()) })
            }
            (RunStatus::Failed, None) => Some(self.about(Need::Repair, None, self.error.clone()?)),
            _ => None,
        }
    }

    /// The first wait for a signal, unless an answer or a signal has come that the run could go on with.
    pub fn awaited_signal(&self) -> Option<(TaskIx, &str)> {
        let waiting = || self.waiting.iter().map(|task| (*task, self.task(*task)));
        let can_go_on = |(task, run): (TaskIx, &TaskRun)| match &run.blocked {
            Some(Blocker::Approval(it)) => !self.open_approvals.contains(it),
            Some(Blocker::Effect(it)) => !self.uncertain.contains(it),
            _ => signal_for(self, task).is_some(),
        };
        let first = waiting()
            .find_map(|(task, run)| Some((task, run.signal.as_deref().filter(|_| run.wait() == Some(Wait::Signal))?)));
        first.filter(|_| self.stop.is_none() && !waiting().any(can_go_on))
    }

    /// The tasks that wait for a verdict on another run's effect with their business key.
    pub fn awaited_elsewhere(&self) -> impl Iterator<Item = (TaskIx, &EffectId)> {
        self.tasks().filter_map(|(task, _, run)| match &run.blocked {
            Some(Blocker::Key { effect, is_running: false, .. }) if effect.run != self.header.id => {
                Some((task, effect))
            }
            _ => None,
        })
    }

    /// What it would need if its owner died at this moment.
    pub fn attention_if_interrupted(&self) -> Attention {
        match self.in_doubt(RunStatus::Interrupted).next() {
            Some((_, effect)) => {
                let is_cut_off = |it: &Effect| it.status_in(RunStatus::Interrupted) == EffectStatus::Uncertain;
                let cut_off =
                    self.in_flight.iter().filter(|number| self.effect(**number).is_some_and(is_cut_off)).count();
                let effects = self.in_doubt(RunStatus::Interrupted).map(|(number, _)| number);
                self.doubt_about(effect.request.task, self.cause_of_doubt(effects, self.uncertain.len() + cut_off))
            }
            None => self.about(Need::Resume, None, "its owner died; nothing is in doubt".to_owned()),
        }
    }

    /// The effects that await a verdict, oldest first, if the run is seen to have this status.
    pub fn in_doubt(&self, status: RunStatus) -> impl Iterator<Item = (EffectNo, &Effect)> {
        let open = self.uncertain.union(&self.in_flight).filter_map(|number| Some((*number, self.effect(*number)?)));
        open.filter(move |(_, effect)| effect.status_in(status) == EffectStatus::Uncertain)
    }

    /// The tasks whose work is yet to be done. A fan-out whose list is not yet known is among them by its pattern.
    pub fn left_to_do(&self) -> impl Iterator<Item = (TaskIx, &Task)> {
        let is_applied = |task| {
            self.effects_of(task).next_back().is_some_and(|(_, it)| {
                it.is_own_command() && it.outcome() == EffectOutcome::Applied && !it.verdicts.is_empty()
            })
        };
        self.tasks()
            .filter(move |(index, _, run)| run.outcome().is_none() && !is_applied(*index))
            .map(|(index, task, _)| (index, task))
    }

    /// An approval as a question.
    pub fn question(&self, subject: &Subject) -> String {
        let id = |task: &TaskIx| self.plan.tasks[*task].name();
        let changed = subject.bound().and_then(|bound| bound.changed.first());
        let changed = changed.map(|path| if path.is_empty() { "the workspace" } else { path });
        match subject {
            Subject::Task { task, .. } if let Some(path) = changed => {
                format!("may {} start, though {path} has changed?", id(task))
            }
            Subject::Task { task, .. } => format!("may {} start?", id(task)),
            Subject::Effect { task, effect, redoes, .. } => {
                let call = self.effect(*effect).map(|effect| effect.request.call.to_string()).unwrap_or_default();
                match redoes {
                    Some(made) => {
                        format!("{} used this `once` tool as effect {made}; may it use it again: {call}", id(task))
                    }
                    None => format!("{} needs approval: {call}", id(task)),
                }
            }
            Subject::Permission { task, request, .. } => format!("{} needs approval: {}", id(task), request.title),
            Subject::Question { task, message, .. } => format!("{}: {message}", id(task)),
            Subject::Round { tasks } => {
                let named = Vec::from_iter(tasks.iter().take(5).map(id));
                format!("may the next round start? ({}{})", named.join(", "), if tasks.len() > 5 { ", …" } else { "" })
            }
            Subject::Patch { trigger, proposal: None } => {
                format!("{} failed; patch the plan, or let it stand", id(trigger))
            }
            Subject::Patch { proposal: Some(it), .. } => {
                format!(
                    "patch: {} (+{} tasks, −{})",
                    it.patch.reason.trim(),
                    it.patch.add_tasks.len(),
                    it.superseded.len()
                )
            }
        }
    }

    /// If it is one agent, or one fan-out of agents, that has stopped the run: a retry after a provider's error, and
    /// otherwise a repair, for which a limit can be raised.
    pub fn way_to_continue(&self) -> Option<NextStep> {
        let is_cut_off = |task: &TaskIx| {
            self.failed.contains(task)
                || self.task(*task).outcome() == Some(&Outcome::Cancelled)
                || self.can_continue(*task)
        };
        let stopped = Vec::from_iter(self.plan.tasks.iter().map(|(task, _)| task).filter(is_cut_off));
        let name = |task: &TaskIx| match &self.plan.tasks[*task] {
            Task { origin: Some(origin), .. } if stopped.len() > 1 => &origin.parent,
            task => &task.id,
        };
        let task = stopped.first().map(name).filter(|first| stopped.iter().all(|it| name(it) == *first))?.clone();
        let has_passed = |task: &TaskIx| self.task(*task).failure().is_none_or(Failure::is_transient);
        let may_pass = stopped.iter().all(has_passed) && !matches!(self.stop, Some(StopCause::Budget(_)));
        let (file, run) = ((!may_pass).then(|| self.header.file.clone()), self.header.id.clone());
        let can_go_on = stopped.iter().any(|task| self.can_continue(*task)) && !self.owes_compensation();
        can_go_on.then_some(NextStep::Continue { file, run, task })
    }

    /// What to type to say yes to an approval.
    pub fn way_to_approve(&self, number: ApprovalNo) -> NextStep {
        let approval = self.approval_id(number);
        match self.approval(number).map(|asked| &asked.subject) {
            Some(Subject::Question { task, .. }) if let Work::Ask(ask) = &self.plan.tasks[*task].work => {
                let required = ask.fields.iter().filter(|(_, field)| field.fallback().is_none());
                NextStep::Answer { approval, fields: required.map(|(name, _)| name.clone()).collect() }
            }
            Some(Subject::Patch { trigger, proposal: None }) => {
                NextStep::Patch { run: approval.run, task: Some(self.plan.tasks[*trigger].id.clone()) }
            }
            _ => NextStep::Approve { approval },
        }
    }

    fn doubt_about(&self, task: TaskIx, cause: Cause) -> Attention {
        let text = format!("{} may or may not have happened", self.plan.tasks[task].name());
        Attention { cause: Some(cause), ..self.about(Need::Reconcile, Some(task), text) }
    }

    fn about(&self, need: Need, task: Option<TaskIx>, text: String) -> Attention {
        Attention { need, task: task.map(|task| self.plan.tasks[task].id.clone()), text, cause: None }
    }
}

impl Effect {
    /// Whether it is all that its task does, and not a call by an agent or a recovery action.
    pub fn is_own_command(&self) -> bool {
        self.request.tool.is_none() && self.request.action.is_none() && !matches!(self.request.call, Call::Model(_))
    }
}
