//! The one fold: how each event changes a run. It costs no more than the edges of the task concerned.

use std::sync::Arc;

use serde_json::Value;

use super::clean_ups::clean_ups;
use super::locks::ClaimStanding;
use super::run_state::{Intervention, RunState};
use super::task_run::{Stage, TaskRun, TaskStatus};
use crate::run::facts::{
    Answer, Approval, Blocker, Call, Disposition, Effect, EffectNo, Ending, Event, Ladder, Outcome, Output, Phase,
    Provenance, Recorded, Round, Ruling, RunStatus, Signed, Skip, SkipCause, StopCause, Subject, Time,
};
use crate::workflow::schema::{Data, OutputFormat, Safety};
use crate::workflow::{Digest, TaskIx, Work};

/// How a fan-out takes an item that a patch has replaced, however that ended.
const REPLACED: Outcome = Outcome::Skipped(Skip { cause: SkipCause::Superseded, output: None });

/// An event that does not fit the run, which only a damaged ledger can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("event {0} refers to a task, effect or approval that its run does not have")]
pub struct Misfit(pub u64);

impl RunState {
    pub fn apply(&mut self, recorded: &Recorded) -> Result<(), Misfit> {
        self.fold(recorded.at, &recorded.event).ok_or(Misfit(recorded.seq))?;
        (self.seq, self.updated_at) = (recorded.seq, self.updated_at.max(recorded.at));
        Ok(())
    }

    /// Applies an event that this process has just decided on, as the run's next.
    pub fn advance(&mut self, at: Time, event: Event) -> Recorded {
        let recorded = Recorded { seq: self.seq + 1, at, event };
        self.apply(&recorded).expect("an event that was decided from a state fits that state");
        recorded
    }

    fn fold(&mut self, now: Time, event: &Event) -> Option<()> {
        let seq = self.seq;
        match event {
            Event::RunStarted {} => self.running_since = Some(now),
            Event::RunResumed { actor } => {
                self.interventions.push((now, Intervention::Resume { actor: actor.clone() }));
                self.stop_clock(self.updated_at);
                (self.status, self.running_since) = (RunStatus::Running, Some(now));
                self.free_after_crash();
            }
            Event::RunPaused {} => {
                self.stop_clock(now);
                self.status = RunStatus::Paused;
            }
            Event::StopRequested { cause } => {
                if let StopCause::Cancel(signed) = cause {
                    self.interventions.push((now, Intervention::Cancel(signed.clone())));
                }
                if self.stop.is_none() && !self.awaits_turn() {
                    self.clean_ups = clean_ups(self);
                }
                if self.stop.is_none() || matches!(cause, StopCause::Cancel(_)) {
                    self.stop = Some(cause.clone());
                }
                self.first_approval_since_stop = self.next_approval();
            }
            Event::KillRequested { actor, spares_clean_ups } => {
                self.interventions.push((now, Intervention::Kill { actor: actor.clone() }));
                self.killing = true;
                self.clean_ups.retain(|_| *spares_clean_ups);
            }
            Event::RunFinished { status, output, error } => {
                self.stop_clock(now);
                (self.status, self.output, self.error) = (*status, output.clone(), error.clone());
                self.ended_at = Some(now);
            }
            Event::RoundOpened { tasks } => self.round = Some(tasks.iter().copied().collect()),

            Event::TurnAwaited { holder } => self.turn_of = Some(holder.clone()),
            Event::LockTaken { task: None, .. } => (self.has_turn, self.turn_of) = (true, None),
            Event::LockTaken { task: Some(task), name } => {
                self.tasks.get(task.position())?;
                self.claim(*task, name, ClaimStanding::Held);
            }
            Event::ItemsListed { task, items } => self.list_items(*task, items)?,
            Event::Signalled { signal } => self.signals.push((**signal).clone()),
            Event::QuestionAnswered { approval, answer } => self.approvals.get_mut(approval)?.answer.clone_from(answer),
            Event::TaskAssigned { task, agent } => {
                self.assignments += 1;
                self.change(*task, |run| run.assignee = Some(agent.clone()))?;
            }
            Event::TaskStarted { task, attempt, memory } => self.change(*task, |run| {
                (run.stage, run.blocked, run.attempt) = (Stage::Working, None, *attempt);
                run.memory.clone_from(memory);
                run.kept = None;
                run.started_at.get_or_insert(now);
                run.turn.get_or_insert(seq);
            })?,
            Event::TaskBlocked { task, on } => {
                self.change(*task, |run| run.blocked = Some(on.clone()))?;
                match on {
                    Blocker::Lock { name, .. } => self.claim(*task, name, ClaimStanding::Waiting(seq)),
                    Blocker::Wait { signal, .. } => {
                        self.tasks[task.position()].signal = signal.as_deref().map(Into::into)
                    }
                    _ => {}
                }
            }
            Event::TaskContinued { task } => self.change(*task, |run| run.blocked = None)?,
            Event::RetryScheduled { task, at, failure } => {
                self.change(*task, |run| {
                    run.stage = Stage::Backoff(*at);
                    run.retries += u32::from(failure.is_some());
                    run.last_failure.clone_from(failure);
                })?;
                self.overtake(*task)?;
            }
            Event::OutcomeHeld { task, outcome } => {
                self.change(*task, |run| (run.stage, run.blocked) = (Stage::Held(outcome.clone()), None))?;
            }
            Event::TaskSettled { task, outcome } => {
                self.settle(now, *task, outcome)?;
                let sizes = outcome.success().into_iter().flat_map(|success| success.proof.artifacts.values());
                self.spent.artifact_bytes += sizes.map(|file| file.size).sum::<u64>();
            }
            Event::TaskCarried { task, outcome, assignee, provenance, memory } => {
                self.count_as_not_fresh(*task, outcome.success().is_some())?;
                self.change(*task, |run| {
                    (run.assignee, run.provenance, run.memory, run.kept) =
                        (assignee.clone(), Some(provenance.clone()), memory.clone(), None)
                })?;
                self.settle(now, *task, outcome)?;
            }
            Event::TaskKept { task, kept } => self.change(*task, |run| run.kept = Some(kept.clone()))?,
            Event::ResultTaken { task, effect } => {
                self.count_as_not_fresh(*task, true)?;
                let cited = Provenance::new(Disposition::Reused, effect.run.clone());
                let provenance = Box::new(Provenance { taken: Some(effect.clone()), ..cited });
                self.change(*task, |run| run.provenance = Some(provenance))?;
            }

            Event::EffectRequested { effect, request } => {
                if let Some(key) = &request.business_key {
                    self.keyed.entry(key.digest).or_default().push(*effect);
                }
                self.tasks.get_mut(request.task.position())?.effects.push(*effect);
                if self.plan.recovery.is_repairable() && !matches!(request.call, Call::Chore(_) | Call::Model(_)) {
                    for digest in self.plan.tasks[request.task].shape().into_iter().chain([request.call.digest()]) {
                        self.alike.entry((digest, request.safety.is_guarded())).or_default().push(*effect);
                    }
                }
                let requested = Effect {
                    request: (**request).clone(),
                    phase: Phase::Requested,
                    requested_at: now,
                    started_at: None,
                    ended_at: None,
                    verdicts: Vec::new(),
                    overtaken: false,
                    session: None,
                };
                self.effects.insert(*effect, Box::new(requested));
                if request.continues.is_some() {
                    self.count_call(*effect)?;
                }
            }
            Event::EffectStarted { effect } => {
                self.change_effect(*effect, |effect| (effect.phase, effect.started_at) = (Phase::Started, Some(now)))?;
                self.count_call(*effect)?;
            }
            Event::SessionOpened { effect, session } => {
                self.change_effect(*effect, |it| it.session = Some(session.clone()))?
            }
            Event::ConversationContinued { task, remarks } => {
                self.change(*task, |run| run.remarks = remarks[..].into())?
            }
            Event::EffectEnded { effect, ending } => {
                self.change_effect(*effect, |effect| {
                    (effect.phase, effect.ended_at) = (Phase::Ended((**ending).clone()), Some(now));
                })?;
                if let Some(ended) = self.effect(*effect).filter(|ended| !ended.is_chore()) {
                    self.charge(ended.request.task, ending)?;
                }
                self.withdraw_permission(now, *effect);
            }
            Event::EffectCancelled { effect } => {
                self.change_effect(*effect, |effect| effect.phase = Phase::Cancelled)?
            }
            Event::EffectOvertaken { effect } => self.change_effect(*effect, |effect| effect.overtaken = true)?,
            Event::EffectReconciled { effect, reconciliation } => {
                self.change_effect(*effect, |effect| effect.verdicts.push((now, (**reconciliation).clone())))?;
            }

            Event::ApprovalRequested { approval, subject, digest } => {
                if let Some(task) = subject.task() {
                    let has_asked = matches!(**subject, Subject::Question { .. });
                    self.change(task, |run| (run.approval, run.has_asked) = (Some(*approval), has_asked))?;
                }
                let asked = Approval {
                    subject: (**subject).clone(),
                    digest: *digest,
                    requested_at: now,
                    decision: None,
                    decided_at: None,
                    answer: Data::new(),
                };
                self.approvals.insert(*approval, asked);
                self.open_approvals.insert(*approval);
            }
            Event::ApprovalDecided { approval, ruling, signed } => {
                let asked = self.approvals.get_mut(approval)?;
                (asked.decision, asked.decided_at) = (Some((*ruling, signed.clone())), Some(now));
                self.open_approvals.remove(approval);
            }

            Event::PatchDropped { trigger, problems } => {
                self.change(*trigger, |run| run.patch_problems.clone_from(problems))?
            }
            Event::PlanRevised { revision } => self.revise(now, revision)?,

            Event::RecoveryStarted { task, ladder } => {
                self.change(*task, |run| (run.stage, run.ladder) = (Stage::Diagnosing, Some(ladder.clone())))?;
            }
            Event::RecoveryChosen { task, action, source } => {
                self.ladder(*task)?.rounds.push(Round { action: action.clone(), source: *source, report: None });
                self.change(*task, |run| run.stage = Stage::Remedying)?;
            }
            Event::RecoveryApplied { task, success } => {
                self.change(*task, |run| run.stage = Stage::Validating(success.clone()))?;
            }
            Event::RecoveryValidated { task, episode } => {
                self.ladder(*task)?.rounds.last_mut()?.report = Some(episode.report.clone())
            }
            Event::RecoveryEscalated { task, reason } => {
                self.ladder(*task)?.escalation = Some(reason.clone());
                self.change(*task, |run| run.stage = Stage::Working)?;
            }

            Event::ProbeUnclear { .. } | Event::PatchProposed { .. } | Event::PatchValidated { .. } => {}
        }
        Some(())
    }

    fn count_call(&mut self, effect: EffectNo) -> Option<()> {
        let request = &self.effects.get(&effect)?.request;
        self.spent.provider_requests += u64::from(matches!(request.call, Call::Model(_)));
        self.spent.tool_calls += u64::from(request.tool.is_some());
        Some(())
    }

    /// Nobody is there any more to hear the answer.
    fn withdraw_permission(&mut self, now: Time, ended: EffectNo) -> Option<()> {
        let number = self.task(self.effect(ended)?.request.task).approval?;
        let asked = self.approvals.get_mut(&number).filter(|it| matches!(it.subject, Subject::Permission { .. }))?;
        if self.open_approvals.remove(&number) {
            let signed = Signed { actor: "omatui".to_owned(), reason: Some("the agent has stopped".to_owned()) };
            (asked.decision, asked.decided_at) = (Some((Ruling::Withdrawn, signed)), Some(now));
        }
        Some(())
    }

    fn stop_clock(&mut self, now: Time) {
        (self.ran_millis, self.running_since) = (self.wall_millis(now), None);
    }

    fn ladder(&mut self, task: TaskIx) -> Option<&mut Ladder> {
        self.tasks.get_mut(task.position())?.ladder.as_deref_mut()
    }

    /// The one way that a task changes, so that the counts cannot drift from it.
    pub(super) fn change(&mut self, task: TaskIx, edit: impl FnOnce(&mut TaskRun)) -> Option<()> {
        self.tasks.get(task.position())?;
        self.tally(task, -1);
        edit(&mut self.tasks[task.position()]);
        self.tally(task, 1);
        self.free_if_idle(task);
        Some(())
    }

    pub(super) fn count_as_not_fresh(&mut self, task: TaskIx, is_reused: bool) -> Option<()> {
        self.tasks.get(task.position())?;
        if !self.plan.tasks[task].is_scaffold() {
            self.counts.fresh = self.counts.fresh.checked_sub(1)?;
            self.counts.reused += u32::from(is_reused);
        }
        Some(())
    }

    fn tally(&mut self, task: TaskIx, by: i32) {
        let status = self.task(task).status();
        if status == TaskStatus::Waiting {
            if by > 0 {
                self.waiting.insert(task)
            } else {
                self.waiting.remove(&task)
            };
        }
        if let Some(count) = self.counts.of(status).filter(|_| !self.plan.tasks[task].is_scaffold()) {
            *count = count.saturating_add_signed(by);
        }
        if let Some(agent) = self.assignee(task).filter(|_| status == TaskStatus::Running).map(str::to_owned) {
            let load = self.load.entry(agent).or_default();
            *load = load.saturating_add_signed(by);
        }
        if self.task(task).is_unrecovered() {
            if by > 0 {
                self.failed.insert(task)
            } else {
                self.failed.remove(&task)
            };
        }
    }

    fn change_effect(&mut self, number: EffectNo, edit: impl FnOnce(&mut Effect)) -> Option<()> {
        let effect = self.effects.get_mut(&number)?;
        edit(effect);
        for (set, member) in
            [(&mut self.in_flight, effect.phase == Phase::Started), (&mut self.uncertain, effect.is_uncertain())]
        {
            if member {
                set.insert(number)
            } else {
                set.remove(&number)
            };
        }
        Some(())
    }

    /// A further attempt settles the doubt about an idempotent effect of the attempt before.
    fn overtake(&mut self, task: TaskIx) -> Option<()> {
        let doubtful = |effect: &Effect| effect.request.safety == Safety::Idempotent && effect.is_uncertain();
        let overtaken: Vec<_> = self.journal(task).filter(|(_, effect)| doubtful(effect)).map(|(no, _)| no).collect();
        overtaken.into_iter().try_for_each(|number| self.change_effect(number, |effect| effect.overtaken = true))
    }

    fn charge(&mut self, task: TaskIx, ending: &Ending) -> Option<()> {
        match ending {
            Ending::Answered(Answer::Reply(reply)) => {
                self.spent.turns += 1;
                self.spent.usage += reply.usage;
                **self.tasks.get_mut(task.position())?.usage.get_or_insert_default() += reply.usage;
            }
            Ending::Answered(Answer::Exited(exited)) => {
                self.spent.process_output_bytes += exited.stdout.size() + exited.stderr.size();
            }
            _ => {}
        }
        Some(())
    }

    pub(super) fn settle(&mut self, now: Time, task: TaskIx, outcome: &Outcome) -> Option<()> {
        let (seq, writes) = (self.seq, outcome.success().is_some_and(|it| it.proof.delta_digest.is_some()));
        self.change(task, |run| {
            (run.stage, run.blocked, run.ended_at) = (Stage::Settled(outcome.clone()), None, Some(now));
            run.turn = run.turn.filter(|_| !writes).or(Some(seq));
        })?;
        self.memory.extend(outcome.success().and_then(|success| success.proof.delta.clone()).unwrap_or_default());
        self.note_printed(task, outcome);
        if let Some(round) = &mut self.round {
            round.remove(&task);
        }
        let signals = self.task(task).signals_through();
        for dependent in self.plan.tasks.dependents(task) {
            self.tasks[dependent.position()].come_after(signals.as_ref());
            let is_replaced = self.plan.tasks.is_replaced(task) && self.plan.tasks[*dependent].work == Work::Gather;
            self.tasks[dependent.position()].needs.close(if is_replaced { &REPLACED } else { outcome });
        }
        Some(())
    }

    fn note_printed(&mut self, task: TaskIx, outcome: &Outcome) {
        let prints = self.plan.tasks[task].work.command().is_some_and(|it| it.output != Some(OutputFormat::Json));
        let Some(success) = outcome.success().filter(|_| prints) else { return };
        for stream in ["stdout", "stderr"].into_iter().filter_map(|key| success.output.field(key)) {
            let line = stream.as_plain().and_then(Value::as_str).filter(|text| text.ends_with('\n'));
            let stored = if let Output::Text(blob) = stream { Some(blob.digest) } else { None };
            if let Some(digest) = line.map(Digest::of_bytes).or(stored) {
                Arc::make_mut(&mut self.printed).add(digest);
            }
        }
    }
}
