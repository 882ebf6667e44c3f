//! Where a task stands, and why.

use serde_json::{Value, json};

use super::description::*;
use super::run::{RunView, dollars, spending};
use crate::ledger::Summary;
use crate::ops::now;
use crate::run::rules::signals::signal_for;
use crate::run::{
    Approval, Blocker, Call, Disposition, Need, Outcome, Provenance, Revision, RunState, RunStatus, SkipCause, Stage,
    Subject, TaskRun, TaskStatus, Wait,
};
use crate::workflow::{Digest, Task, TaskIx, Work, output_contract, parts};

#[derive(Clone, Copy)]
pub struct TaskView<'a> {
    pub run: RunView<'a>,
    pub index: TaskIx,
    pub definition: &'a Task,
    pub state: &'a TaskRun,
}

impl TaskView<'_> {
    /// How long it took, or has taken so far.
    pub fn millis(self) -> Option<u64> {
        Some(self.state.ended_at.unwrap_or_else(|| self.run.clock()).millis_since(self.state.started_at?))
    }

    /// What it waits for, in words that can follow "for".
    pub fn waits_for(self) -> Option<String> {
        let wait = self.state.wait()?;
        self.awaited().or_else(|| Some(if wait == Wait::Effect { "a verdict".to_owned() } else { wait.to_string() }))
    }

    /// For a table.
    pub fn in_brief(self, culprits: &[Option<TaskIx>]) -> String {
        let Self { run: RunView { state, .. }, index: task, state: run, .. } = self;
        let notes = [
            self.waits_for().map(|what| format!("for {what}")),
            state.effects_of(task).find(|(_, it)| it.is_uncertain()).and_then(|(_, it)| Some(it.failure()?.message)),
            run.recovered_by.map(|number| format!("recovered by revision {number}")),
            run.failure().map(ToString::to_string),
            run.superseded_by
                .map(|number| format!("superseded by revision {number}"))
                .or_else(|| self.skipped_for(culprits)),
            run.added_by.map(|number| format!("added by revision {number}")),
            run.provenance.as_ref().filter(|it| it.run != state.header.id).map(|it| format!("from {}", it.run)),
            state.assignee(task).map(|agent| format!("agent {agent}")),
            (run.attempt > 1).then(|| format!("attempt {}", run.attempt)),
        ];
        notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// Why it was skipped, in a few words. `culprits` are those of [`RunState::culprits`].
    pub fn skipped_for(self, culprits: &[Option<TaskIx>]) -> Option<String> {
        let tasks = &self.run.state.plan.tasks;
        Some(match self.state.outcome()?.skip_cause()? {
            SkipCause::Condition | SkipCause::Route | SkipCause::UpstreamSkipped => "not needed".to_owned(),
            SkipCause::UpstreamFailed => {
                culprits.get(self.index.position()).copied().flatten().map_or("blocked".to_owned(), |it| {
                    match tasks.step(&tasks[it]).to_string() {
                        own if own == tasks[self.index].id.as_str() => "blocked by an item".to_owned(),
                        other => format!("blocked by {other}"),
                    }
                })
            }
            SkipCause::Superseded => "superseded".to_owned(),
            SkipCause::Unlisted => "no longer listed".to_owned(),
            SkipCause::TooManyFailures => "too many failed".to_owned(),
            SkipCause::Drained => "run stopped".to_owned(),
        })
    }

    /// For an agent: `turn 4 · file_edit · $0.02`.
    pub fn agent_at_work(self) -> Option<String> {
        let state = self.run.state;
        let agent = state.assignee(self.index)?;
        let turns = state.effects_of(self.index).filter(|(_, it)| matches!(it.request.call, Call::Model(_))).count();
        let latest = state.effects_of(self.index).next_back().filter(|_| self.state.outcome().is_none());
        let cost = self.state.usage.as_ref().map(|usage| {
            usage.cost_microusd.map_or_else(|| format!("{} tok", figure(usage.total_tokens() as usize)), dollars)
        });
        let turn = if turns == 0 { agent.to_owned() } else { format!("turn {turns}") };
        let parts = [Some(turn), latest.and_then(|(_, it)| it.request.tool.clone()), cost];
        Some(Vec::from_iter(parts.into_iter().flatten()).join(" · "))
    }

    /// A few lines, the cause first.
    pub fn summary(self) -> Description {
        let (mut it, Self { run: RunView { state: run, .. }, index, definition, state }) =
            (Description::default(), self);
        it.0.extend(state.failure().map(|failure| Statement::Error(failure.message.clone())));
        if let Some(reason) = run.header.reasons.get(&definition.id).filter(|_| state.provenance.is_none()) {
            it.line(Role::Fresh, "fresh: ").then(Role::Text, reason);
        }
        self.progress(&mut it);
        if let Some(asked @ Approval { subject: Subject::Question { message, .. }, .. }) = self.question() {
            it.line(Role::Strong, message).answer(asked);
        }
        signal_for(run, index).filter(|_| state.success().is_some()).into_iter().for_each(|signal| it.signal(signal));
        if let Some(number) = state.recovered_by {
            it.line(Role::Text, format!("revision {number} of the plan replaced it"));
        }
        if state.is_escalated() && state.is_unrecovered() {
            it.line(Role::Waiting, "recovery gave up; ").and(Phrase::Key(Need::Escalation, "tries an action"));
        }
        if let Some((_, effect)) = run.effects_of(index).next_back()
            && let Some(queue) = effect.request.call.queue()
        {
            let worker = effect.worker().map(|worker| format!(", worker {worker}")).unwrap_or_default();
            it.line(Role::Muted, format!("on queue {queue}{worker}"));
        }
        if let Some(agent) = run.assignee(index) {
            let used = state.usage.as_ref().map(|usage| format!(": {}", spending(usage)));
            it.line(Role::Command, agent).then(Role::Muted, used.unwrap_or_default());
            if let left @ [_, ..] = &self.run.budget_left()[..] {
                it.line(Role::Muted, format!("left: {}", left.join(", ")));
            }
        }
        it
    }

    fn progress(self, it: &mut Description) -> &mut Description {
        let (Self { run, state, .. }, attempt) = (self, self.state.attempt);
        let (elapsed, review) = (duration(self.millis().unwrap_or(0)), Phrase::Key(Need::Review, "reviews it"));
        let is_asked = state.approval.is_some_and(|asked| run.state.open_approvals.contains(&asked));
        let (role, text) = match (&state.stage, state.wait()) {
            _ if let Some(Provenance { disposition, run, .. }) = state.provenance.as_deref() => {
                let (role, how) = match disposition {
                    Disposition::Supplied => (Role::Supplied, "done by hand".to_owned()),
                    Disposition::Replayed => (Role::Supplied, format!("as run {run} recorded it")),
                    Disposition::Reused | Disposition::Executed => (Role::Reused, format!("it ran in {run}")),
                };
                return it.line(role, format!("{disposition}: ")).then(Role::Text, how);
            }
            (Stage::Backoff(due), Some(Wait::Retry)) => {
                (Role::Waiting, format!("attempt {} in {}", attempt + 1, duration(due.millis_since(now()))))
            }
            (_, Some(wait)) if let Some(what) = self.awaited() => {
                let key = match wait {
                    Wait::Answer if is_asked => Phrase::Key(Need::Review, "answers it"),
                    Wait::Signal => Phrase::Key(Need::Signal, "sends it"),
                    _ => return it.line(Role::Waiting, format!("waits for {what}")),
                };
                return it.line(Role::Waiting, format!("waits for {what}; ")).and(key);
            }
            (_, Some(wait)) => {
                let is_early = matches!(state.blocked, Some(Blocker::Probe { after: Some(_), .. }));
                let (text, key) = match wait {
                    Wait::Approval => ("waits for approval; ", Some(review)),
                    Wait::Key => ("waits for another effect with its business key to end", None),
                    Wait::Probe if is_early => {
                        ("its probe finds nothing yet; it is asked again once the call can no longer land", None)
                    }
                    Wait::Probe => ("it may or may not have happened; its probe is being asked", None),
                    Wait::Effect => {
                        ("it may or may not have happened; ", Some(Phrase::Key(Need::Reconcile, "reconciles it")))
                    }
                    Wait::Patch if is_asked => ("waits for a patch to the plan; ", Some(review)),
                    Wait::Patch => ("waits for the replanner", None),
                    Wait::Recovery | Wait::Retry => ("a recovery is under way", None),
                    Wait::Answer | Wait::Lock | Wait::Signal | Wait::Time => ("waits", None),
                };
                return key.into_iter().fold(it.line(Role::Waiting, text), Description::and);
            }
            (Stage::Settled(Outcome::Skipped(skip)), _) => (Role::Text, self.why_skipped(skip.cause)),
            (Stage::Settled(Outcome::Cancelled), _) => (Role::Text, "cancelled".to_owned()),
            (Stage::Settled(_), _) => (Role::Muted, format!("attempt {attempt}, took {elapsed}")),
            (Stage::Pending, _) if let Some(why) = run.awaited_turn() => (Role::Waiting, format!("the run {why}")),
            (Stage::Pending, _)
                if run
                    .state
                    .plan
                    .tasks
                    .lister_of(self.index)
                    .is_some_and(|(it, _)| run.state.task(it).outcome().is_none()) =>
            {
                (
                    Role::Muted,
                    format!(
                        "its list is not yet known; it starts after {}",
                        self.needs(|need| need.outcome().is_none())
                    ),
                )
            }
            (Stage::Pending, _) if state.needs.open == 0 => (Role::Muted, "ready to start".to_owned()),
            (Stage::Pending, _) => {
                (Role::Muted, format!("starts after {}", self.needs(|need| need.outcome().is_none())))
            }
            _ if run.status == RunStatus::Interrupted => {
                (Role::Waiting, "it was running when the run's process died".to_owned())
            }
            _ => (Role::Muted, format!("attempt {attempt}, running for {elapsed}")),
        };
        it.line(role, text)
    }

    fn why_skipped(self, cause: SkipCause) -> String {
        let is_broken = |need: &TaskRun| need.outcome().is_some_and(Outcome::is_broken);
        match cause {
            SkipCause::UpstreamSkipped => {
                format!("skipped with {}", self.needs(|it| it.status() == TaskStatus::Skipped))
            }
            SkipCause::UpstreamFailed => format!("skipped: {} did not succeed", self.needs(is_broken)),
            SkipCause::Superseded => {
                format!("superseded by revision {} of the plan", self.state.superseded_by.unwrap_or(0))
            }
            _ => format!("skipped: {}", cause.in_words()),
        }
    }

    fn needs(self, holds: impl Fn(&TaskRun) -> bool) -> String {
        names(
            self.run.state,
            self.run
                .state
                .plan
                .tasks
                .shown_needs(self.index)
                .into_iter()
                .filter(|need| holds(self.run.state.task(*need))),
        )
    }

    /// Its recovery, its revisions and its definition.
    pub fn background(self) -> Description {
        let (mut it, Self { run: RunView { state: run, .. }, index, definition: task, state }) =
            (Description::default(), self);
        state.ladder.iter().for_each(|ladder| it.ladder("Recovery", ladder));
        it.patch_problems("A patch came to nothing", &state.patch_problems);
        let concerns_it = |revision: &Revision| {
            [state.added_by, state.superseded_by].contains(&Some(revision.number))
                || revision.trigger == Some(index)
                || revision.retargeted.iter().any(|(task, _)| *task == index)
        };
        run.revisions.iter().filter(|(_, revision)| concerns_it(revision)).for_each(|made| it.revision(run, made));
        it.heading("Definition");
        it.detail("Title", Role::Text, task.title.as_ref());
        it.detail("Id", Role::Text, task.origin.as_ref().map(|_| &task.id));
        it.detail("Role", Role::Text, task.role.as_ref());
        if task.work == Work::Gather {
            run.plan.tasks.lister_of(index).into_iter().for_each(|(lister, _)| it.work(&run.plan.tasks[lister]));
            it.fact("Gathers", Role::Text, count(run.plan.tasks.items_of(index).len(), "item"));
        }
        it.work(task);
        it.detail("Needs", Role::Text, Some(self.needs(|_| true)));
        it.detail("Needed by", Role::Text, Some(names(run, run.plan.tasks.dependents(index).iter().copied())));
        it.values(&task.metadata);
        it.detail("Read", Role::Text, state.success().map(|success| some_of(success.proof.files.keys())));
        it.detail("Artifacts", Role::Text, state.success().map(|success| some_of(success.proof.artifacts.keys())));
        it
    }

    pub(super) fn json(self, children: &[(Summary, RunState)]) -> Value {
        let Self { run: RunView { state, .. }, index: task, definition, state: run } = self;
        let plan = &state.plan;
        let (proof, provenance) = (run.success().map(|success| &success.proof), run.provenance.as_deref());
        let carries = |child: &RunState| {
            child
                .plan
                .tasks
                .find(definition.id.as_str())
                .is_some_and(|it| child.task(it).disposition() == Disposition::Reused)
        };
        json!({
            "taskId": definition.id, "title": definition.title, "state": run.status(), "waitingFor": run.wait(),
            "deadline": state.deadline(task).map(|due| due.to_string()), "until": self.until().map(|it| it.to_string()),
            "lockHolder": self.lock_holder(), "question": self.question_json(),
            "skipCause": run.outcome().and_then(Outcome::skip_cause), "attempt": run.attempt, "disposition": run.disposition(),
            "needs": plan.tasks.shown_needs(task).into_iter().map(|need| &plan.tasks[need].id).collect::<Vec<_>>(),
            "name": self.definition.name(), "parentTaskId": definition.origin.as_ref().map(|origin| &origin.parent), "label": definition.origin.as_ref().map(|origin| &origin.label),
            "assignee": state.assignee(task), "role": definition.role, "metadata": definition.metadata, "usage": run.usage,
            "output": run.output().map(|output| state.shown(output)), "error": run.failure().map(|failure| &failure.message), "failure": run.failure(),
            "addedByRevision": run.added_by, "recoveredByRevision": run.recovered_by, "supersededByRevision": run.superseded_by,
            "patchProblems": run.patch_problems, "recovery": run.ladder, "reason": state.header.reasons.get(&definition.id),
            "definitionFingerprint": Digest::of(&parts(plan, definition, run.assignee.as_deref(), plan)),
            "outputContractFingerprint": output_contract(plan, definition, state.assignee(task)).map(|contract| Digest::of(&contract)),
            "inputDigest": proof.map(|it| it.input), "outputDigest": proof.map(|it| it.output), "stateDelta": proof.map(|it| &it.delta),
            "files": proof.map(|it| &it.files), "artifacts": proof.map(|it| &it.artifacts),
            "sourceRunId": provenance.map(|it| &it.run), "sourceAttempt": provenance.map(|it| it.attempt), "provenance": provenance,
            "reusedBy": children.iter().filter(|(_, child)| carries(child)).map(|(child, _)| &child.id).collect::<Vec<_>>(),
            "startedAt": run.started_at.map(|at| at.to_string()), "endedAt": run.ended_at.map(|at| at.to_string()),
        })
    }
}

pub fn names(run: &RunState, tasks: impl IntoIterator<Item = TaskIx>) -> String {
    let tasks = tasks.into_iter().map(|task| &run.plan.tasks[task]).filter(|task| task.patterns.is_none());
    some_of(tasks.map(|task| run.plan.tasks.name_to_show(task)))
}
