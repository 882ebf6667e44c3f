//! A run as an onlooker sees it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::approval::ApprovalView;
use super::description::*;
use super::effect::EffectView;
use super::task::TaskView;
use super::waits::signal_json;
use crate::ledger::Summary;
use crate::ops::{self, Store, now};
use crate::run::rules::budget::{self, Meter};
use crate::run::{
    Answer, Approval, ApprovalNo, Call, Disposition, Effect, EffectNo, Ending, Header, NextStep, Ruling, RunKind,
    RunState, RunStatus, Subject, Time, Usage,
};
use crate::workflow::{Digest, TaskIx};

#[derive(Clone, Copy)]
pub struct RunView<'a> {
    pub state: &'a RunState,
    /// `Interrupted` if it should be running and has no owner.
    pub status: RunStatus,
}

impl<'a> RunView<'a> {
    pub fn of(store: &Store, state: &'a RunState) -> ops::Result<Self> {
        Ok(Self { state, status: store.status(&state.header.id, state.status)? })
    }

    pub fn task(self, index: TaskIx) -> TaskView<'a> {
        TaskView { run: self, index, definition: &self.state.plan.tasks[index], state: self.state.task(index) }
    }

    pub fn tasks(self) -> impl Iterator<Item = TaskView<'a>> {
        self.state.listed_tasks().map(move |(index, ..)| self.task(index))
    }

    pub fn effect(self, (number, effect): (EffectNo, &'a Effect)) -> EffectView<'a> {
        EffectView { run: self, id: self.state.effect_id(number), effect, status: effect.status_in(self.status) }
    }

    /// Those that wait for an answer, oldest first.
    pub fn approvals(self) -> impl Iterator<Item = ApprovalView<'a>> {
        let is_heard = move |it: &Approval| {
            self.status != RunStatus::Interrupted || !matches!(it.subject, Subject::Permission { .. })
        };
        let open = self.state.approvals().filter(move |(_, it)| it.decision.is_none() && is_heard(it));
        open.map(move |(number, approval)| ApprovalView { run: self, id: self.state.approval_id(number), approval })
    }

    /// Such as `repair 9d1x8m of 7f3k2q`, in two parts.
    pub fn title(self) -> (String, String) {
        let Header { kind, id, source, .. } = &self.state.header;
        (format!("{kind} {id}"), source.as_ref().map(|source| format!(" of {source}")).unwrap_or_default())
    }

    /// The present, or for a run that is not going on, its last event.
    pub fn clock(self) -> Time {
        if self.status == RunStatus::Running { now() } else { self.state.updated_at }
    }

    pub fn millis(self) -> u64 {
        self.state.wall_millis(self.clock())
    }

    fn only_question(self) -> Option<ApprovalNo> {
        let only = self.state.open_approvals.first().copied().filter(|_| self.state.open_approvals.len() == 1)?;
        matches!(self.state.approval(only)?.subject, Subject::Question { .. }).then_some(only)
    }

    /// Whether the time for an answer or a signal has run out.
    fn is_overdue(self) -> bool {
        self.state.waiting.iter().filter_map(|task| self.state.deadline(*task)).any(|due| due <= now())
    }

    /// Who has the lock that the run waits for, in words.
    pub fn awaited_turn(self) -> Option<String> {
        let (name, holder) =
            self.state.header.lock.as_ref().zip(self.state.turn_of.as_ref()).filter(|_| self.state.awaits_turn())?;
        Some(format!("waits for the lock {name}, which {holder} has"))
    }

    pub fn next_step(self, store: &Store) -> NextStep {
        let (Self { state, status }, header) = (self, &self.state.header);
        let (run, is_undoing) = (header.id.clone(), header.kind == RunKind::Compensation);
        let repair = NextStep::Repair { file: Some(header.file.clone()), run: run.clone() };
        if let Some((number, effect)) = state.in_doubt(status).next() {
            // A command that exited with an error wants correcting, and the repair asks its probe.
            let has_erred = effect.request.probe.is_some() && matches!(effect.ending(), Some(Ending::Answered(_)));
            let is_repairable = has_erred && status != RunStatus::Running && !is_undoing;
            let are_many = effect.request.probe.is_some() && state.in_doubt(status).nth(1).is_some();
            return match (is_repairable, are_many) {
                (true, _) => repair,
                (_, true) => NextStep::Settle { run },
                _ => NextStep::InspectEffect { effect: state.effect_id(number) },
            };
        }
        if let Some((_, effect)) = state.awaited_elsewhere().find(|(_, effect)| store.is_in_doubt(effect)) {
            return NextStep::InspectEffect { effect: effect.clone() };
        }
        match (status, header.source.clone().filter(|_| is_undoing)) {
            (RunStatus::Paused, _) if self.is_overdue() => NextStep::Resume { run: Some(run) },
            (RunStatus::Failed, _) if state.refusal().is_some() => NextStep::ListRuns,
            // A question is shown whole, so there is nothing more to read before it is answered.
            _ if let Some(only) = self.only_question() => state.way_to_approve(only),
            _ if !state.open_approvals.is_empty() => NextStep::ListApprovals { run },
            (RunStatus::Paused, _) if let Some((_, name)) = state.awaited_signal().filter(|_| !self.is_overdue()) => {
                NextStep::Signal { run, name: name.to_owned() }
            }
            (RunStatus::Paused | RunStatus::Interrupted, _) => NextStep::Resume { run: Some(run) },
            (RunStatus::Succeeded, Some(run)) if matches!(store.summary(&run), Ok(Some(_))) => {
                NextStep::Inspect { run }
            }
            (RunStatus::Running | RunStatus::Succeeded, _) => NextStep::Open { run: Some(run) },
            (_, Some(run)) => NextStep::Compensate { run, task: None },
            _ if let Some(step) = state.way_to_continue() => step,
            (RunStatus::Cancelled, _) => NextStep::Retry { run },
            (RunStatus::Failed, _) => repair,
        }
    }

    pub fn revisions_json(self) -> impl Iterator<Item = Value> {
        let id = move |task: &TaskIx| &self.state.plan.tasks[*task].id;
        self.state.revisions.iter().map(move |(at, it)| {
            json!({
                "revision": it.number, "at": at.to_string(), "reason": it.patch.reason,
                "triggerTaskId": it.trigger.as_ref().map(id), "outcome": it.outcome, "proposer": it.proposer,
                "approver": it.approver, "addedTasks": Vec::from_iter(it.added.iter().map(|task| &task.id)),
                "supersededTasks": Vec::from_iter(it.superseded.iter().map(id)),
                "retargetedTasks": Value::from_iter(
                    it.retargeted.iter().map(|(task, agent)| json!({ "taskId": id(task), "assignee": agent }))
                ),
            })
        })
    }

    /// Answers, signals, revisions, patches that came to nothing, and recoveries.
    pub fn history(self) -> Description {
        let mut it = Description::default();
        for (_, asked) in self.state.approvals().filter(|(_, it)| it.decision.is_some()) {
            if let Subject::Question { task, message, .. } = &asked.subject {
                it.heading(format!("{} asked: {message}", self.task(*task).definition.name()));
                it.answer(asked);
            }
        }
        for signal in &self.state.signals {
            it.heading(format!("The signal {}", signal.name));
            it.signal(signal);
        }
        self.state.revisions.iter().for_each(|revision| it.revision(self.state, revision));
        for (_, asked) in self.state.approvals() {
            if let (Subject::Patch { trigger, .. }, Some((Ruling::Rejected, signed))) =
                (&asked.subject, &asked.decision)
            {
                it.heading(format!("No patch for {}", self.task(*trigger).definition.name()));
                it.line(Role::Text, format!("rejected by {signed}"));
            }
        }
        for TaskView { definition, state, .. } in
            self.tasks().filter(|it| it.state.ladder.is_some() || !it.state.patch_problems.is_empty())
        {
            let id = definition.name();
            it.patch_problems(format!("No patch for {id}"), &state.patch_problems);
            state.ladder.iter().for_each(|ladder| it.ladder(format!("Recovery of {id}"), ladder));
        }
        it
    }

    /// What is left of each budget that the workflow sets: `4100 of 5000 total tokens`.
    pub(super) fn budget_left(self) -> Vec<String> {
        let left = |Meter { name, used, limit }| {
            let unit = name
                .trim_start_matches("max")
                .chars()
                .flat_map(|letter| letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase()));
            match name {
                "maxCostMicrousd" => format!("{} of {}", dollars(limit.saturating_sub(used)), dollars(limit)),
                _ => format!("{} of {limit}{}", limit.saturating_sub(used), String::from_iter(unit)),
            }
        };
        budget::meters(self.state, self.clock()).map(left).collect()
    }

    /// `children` are the runs that follow from this one, each with the tasks that it carried over.
    pub fn json(self, children: &[(Summary, RunState)]) -> Value {
        let (Self { state, status }, header) = (self, &self.state.header);
        let budgets =
            budget::meters(state, now()).map(|meter| (meter.name, json!({ "used": meter.used, "limit": meter.limit })));
        json!({
            "run": {
                "runId": header.id, "name": state.plan.name, "kind": header.kind, "state": status, "output": state.shown(&state.output),
                "error": state.error, "sourceRunId": header.source, "traceId": header.trace_id, "lineage": header.lineage,
                "childRuns": children.iter().map(|(child, _)| json!({ "runId": child.id, "kind": child.kind, "state": child.status })).collect::<Value>(),
                "file": header.file.display().to_string(), "workflowDigest": Digest::of(&state.plan), "inputs": state.plan.inputs,
                "workingMemory": state.memory, "repairRoots": header.roots, "repeatedTasks": header.repeats,
                "again": header.again, "waivedTasks": header.waived,
                "keptTasks": header.kept,
                "slot": header.slot.map(|slot| slot.to_string()),
                "lock": header.lock,
                "lockHolder": state.turn_of.as_ref().filter(|_| state.awaits_turn()),
                "signals": state.signals.iter().map(signal_json).collect::<Value>(), "unrelated": header.unrelated,
                "actor": header.signed.actor, "reason": header.signed.reason, "budgets": budgets.collect::<Value>(),
                "createdAt": header.created_at.to_string(), "endedAt": state.ended_at.map(|at| at.to_string()),
            },
            "planRevisions": self.revisions_json().collect::<Value>(),
            "receipt": self.receipt(),
            "tasks": self.tasks().map(|task| task.json(children)).collect::<Value>(),
        })
    }

    /// Who did what in this run. Its two indexes refer to the same executions, so usage is counted once.
    fn receipt(self) -> Value {
        let state = self.state;
        let executed =
            || state.tasks().filter(|(.., run)| run.attempt > 0 && run.disposition() == Disposition::Executed);
        let mut by_agent = BTreeMap::<&str, (Vec<_>, Usage)>::new();
        for (task, definition, _) in executed() {
            if let Some(agent) = state.assignee(task) {
                by_agent.entry(agent).or_default().0.push(&definition.id);
            }
        }
        // By the call, since a task's delegates and judges are other agents than its assignee.
        for (_, effect) in state.effects() {
            if let (Call::Model(call), Some(Answer::Reply(reply))) = (&effect.request.call, effect.answer()) {
                by_agent.entry(&call.agent).or_default().1 += reply.usage;
            }
        }
        let workers: Vec<_> = by_agent.keys().collect();
        let by_task = executed().filter_map(|(task, definition, run)| {
            Some((
                definition.id.as_str(),
                json!({ "assignee": state.assignee(task)?, "state": run.status(), "usage": run.usage }),
            ))
        });
        json!({
            "rolesExecuted": workers, "workerInstancesExecuted": workers,
            "taskRolesExecuted": executed().filter_map(|(_, task, _)| task.role.as_ref()).collect::<BTreeSet<_>>(),
            "taskResults": by_task.collect::<Value>(),
            "agentResults": by_agent.iter().map(|(agent, (tasks, usage))| (*agent, json!({ "taskIds": tasks, "usage": usage }))).collect::<Value>(),
            "usage": state.spent, "totalTokens": state.spent.usage.total_tokens(),
        })
    }
}

/// `1200 tokens (900 in, 300 out), $0.0042`
pub fn spending(usage: &Usage) -> String {
    let cost = usage.cost_microusd.map(|cost| format!(", {}", dollars(cost))).unwrap_or_default();
    format!("{} tokens ({} in, {} out){cost}", usage.total_tokens(), usage.input_tokens, usage.output_tokens)
}

pub(super) fn dollars(microusd: u64) -> String {
    format!("${:.*}", if microusd < 1_000_000 { 4 } else { 2 }, microusd as f64 / 1e6)
}
