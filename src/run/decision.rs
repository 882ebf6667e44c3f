//! Operators' decisions. Each is checked against the run as it stands, in the transaction that records it, so of two
//! that race one wins. What follows from a decision is for the run's owner to work out.

use std::collections::BTreeMap;

use super::facts::{
    ApprovalNo, Blocker, EffectId, EffectNo, EffectOutcome, Ending, Event, Exited, Hint, NextStep, Phase, Proposer,
    Reconciliation, Refusal, Revision, Ruling, Signed, StopCause, Subject, Verdict,
};
use super::guard::History;
use super::rules::patch;
use super::rules::vouched::{Vouched, vouched_answer};
use super::state::RunState;
use crate::run::Signal;
use crate::run::facts::{Failure, Time};
use crate::run::rules::signals;
use crate::workflow::schema::{Data, FailureKind, Patch};
use crate::workflow::{Digest, TaskIx, Work, declared};

#[derive(Clone, Debug)]
pub enum Decision {
    /// Let the running tasks settle, and start no others but clean-ups.
    Cancel,
    /// Cancel, and end the running commands too.
    Kill,
    /// For a patch, this also revises the plan.
    Approve(ApprovalNo),
    /// Approves a question, with the values of its fields as they were typed.
    Answer(ApprovalNo, BTreeMap<String, String>),
    Signal {
        name: String,
        values: Data,
    },
    /// This stops the run, unless it is a patch or an agent's call that is rejected.
    Reject(ApprovalNo),
    RejectAndStop(ApprovalNo),
    /// The operator's own patch. With a trigger, it takes the place of whatever was proposed for that task.
    Patch {
        trigger: Option<TaskIx>,
        patch: Patch,
    },
    /// The caller has made sure that neither the effect's owner nor any of its processes is alive.
    Reconcile {
        effect: EffectNo,
        finding: Finding,
        evidence: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// With no result, the command's own output stands.
    Applied { result: Option<Vouched>, captured: Exited },
    /// The call may be made again.
    NotApplied,
    /// It happened, and this effect has undone it.
    Compensated { by: EffectId },
}

/// The events that record a decision. `history` holds the lineage's other runs.
pub fn record(
    state: &RunState,
    history: &History,
    decision: &Decision,
    signed: &Signed,
    now: Time,
) -> Result<Vec<Event>, Refusal> {
    let run = &state.header.id;
    let cancel = || Event::StopRequested { cause: StopCause::Cancel(signed.clone()) };
    let rule = |approval, ruling| Event::ApprovalDecided { approval, ruling, signed: signed.clone() };
    match decision {
        Decision::Cancel | Decision::Kill | Decision::Signal { .. } if state.status.is_finished() => {
            Err(Refusal::safety(
                "run_finished",
                format!("run {run} has already ended ({})", state.status),
                NextStep::Inspect { run: run.clone() },
            ))
        }
        Decision::Cancel => Ok(vec![cancel()]),
        Decision::Kill => {
            // Clean-ups outlast the first kill, unless it is they that a cancel is still waiting for.
            let is_awaited = |task: &TaskIx| state.task(*task).attempt > 0 && state.task(*task).outcome().is_none();
            let waits = matches!(state.stop, Some(StopCause::Cancel(_))) && state.clean_ups.iter().any(is_awaited);
            let spares_clean_ups = !state.killing && !waits;
            Ok(vec![cancel(), Event::KillRequested { actor: signed.actor.clone(), spares_clean_ups }])
        }
        Decision::Signal { name, values } => {
            signals::check(state, name, now)?;
            let signal = Signal { name: name.clone(), values: values.clone(), signed: signed.clone(), at: now };
            Ok(vec![Event::Signalled { signal: signal.into() }])
        }
        Decision::Answer(approval, typed) => {
            Ok(vec![answer(state, *approval, typed, now)?, rule(*approval, Ruling::Approved)])
        }
        Decision::Approve(approval) if let Subject::Question { .. } = open_subject(state, *approval)? => {
            record(state, history, &Decision::Answer(*approval, BTreeMap::new()), signed, now)
        }
        Decision::Approve(approval) => {
            let mut events = vec![rule(*approval, Ruling::Approved)];
            if let Subject::Patch { .. } = open_subject(state, *approval)? {
                events.extend(patch::commit(state, proposed_revision(state, history, *approval)?, &signed.actor));
            }
            Ok(events)
        }
        Decision::Reject(approval) | Decision::RejectAndStop(approval) => {
            let (subject, mut events) = (open_subject(state, *approval)?, vec![rule(*approval, Ruling::Rejected)]);
            let is_heard = state.is_asked_by_agent(subject);
            if let (true, Subject::Effect { effect, .. }) = (is_heard, subject) {
                let why = signed.stated_reason().map(|reason| format!(": {reason}")).unwrap_or_default();
                let failure = Failure::new(
                    FailureKind::Rejected,
                    format!("a person rejected this call, so it was not made{why}"),
                );
                events.push(Event::EffectEnded { effect: *effect, ending: Ending::Failed(failure).into() });
            }
            let goes_on =
                matches!(decision, Decision::Reject(_)) && (is_heard || matches!(subject, Subject::Patch { .. }));
            events.extend((!goes_on).then_some(Event::StopRequested { cause: StopCause::Rejection(*approval) }));
            Ok(events)
        }
        Decision::Patch { trigger, patch } => {
            let (trigger, proposer) = (*trigger, Proposer::Operator);
            let revision = patch::prepare(state, history, trigger, patch, proposer).map_err(|problems| {
                Refusal::input("invalid_patch", problems.join("; "), "correct the patch, and give it again")
            })?;
            let replaced =
                trigger.and_then(|task| state.task(task).approval).filter(|it| state.open_approvals.contains(it));
            let mut events = Vec::from_iter(replaced.map(|approval| rule(approval, Ruling::Withdrawn)));
            events.push(Event::PatchProposed { trigger, proposer, patch: Box::new(patch.clone()) });
            events.push(Event::PatchValidated { trigger, proposal: Box::new(patch::proposal(state, &revision)) });
            events.extend(patch::commit(state, revision, &signed.actor));
            Ok(events)
        }
        Decision::Reconcile { effect, finding, evidence } => {
            reconcile(state, history, *effect, finding, evidence.clone(), signed)
        }
    }
}

fn answer(
    state: &RunState,
    approval: ApprovalNo,
    typed: &BTreeMap<String, String>,
    now: Time,
) -> Result<Event, Refusal> {
    let id = state.approval_id(approval);
    let question = open_subject(state, approval)?.task().filter(|task| state.task(*task).has_asked);
    let Some((task, Work::Ask(ask))) = question.map(|task| (task, &state.plan.tasks[task].work)) else {
        return Err(Refusal::input(
            "no_fields",
            format!("{id} asks only for a yes or a no"),
            NextStep::Approve { approval: id },
        ));
    };
    if state.deadline(task).is_some_and(|due| due <= now) {
        return Err(signals::too_late(state, &format!("an answer to {id}")));
    }
    let answer =
        declared::answer(&ask.fields, typed).map_err(|it| Refusal::input("invalid_answer", it.message, it.hint))?;
    Ok(Event::QuestionAnswered { approval, answer })
}

fn open_subject(state: &RunState, approval: ApprovalNo) -> Result<&Subject, Refusal> {
    let (id, hint) = (state.approval_id(approval), NextStep::ListApprovals { run: state.header.id.clone() });
    let asked = state.approval(approval).ok_or_else(|| Refusal::unknown("approval", &id, hint.clone()))?;
    match &asked.decision {
        None => Ok(&asked.subject),
        Some((Ruling::Withdrawn, _)) => {
            Err(Refusal::safety("stale", format!("{id} is stale: what it showed no longer stands"), hint))
        }
        Some((ruling, signed)) => {
            Err(Refusal::safety("already_decided", format!("{id} was already {ruling} by {}", signed.actor), hint))
        }
    }
}

/// The revision that approving a waiting proposal would make now, unless other branches have made it stale.
pub fn proposed_revision(state: &RunState, history: &History, approval: ApprovalNo) -> Result<Revision, Refusal> {
    let (id, run) = (state.approval_id(approval), &state.header.id);
    let Subject::Patch { trigger, proposal: Some(shown) } = open_subject(state, approval)? else {
        let hint = Hint::new(
            "give one with {}, or {}",
            [NextStep::Patch { run: run.clone(), task: None }, NextStep::Reject { approval: id.clone() }],
        );
        return Err(Refusal::input("no_proposal", format!("{id} has no patch to approve"), hint));
    };
    let stale = |why: String| {
        let edit = NextStep::Patch { run: run.clone(), task: Some(state.plan.tasks[*trigger].id.clone()) };
        Refusal::safety("stale", format!("{id} is stale: {why}"), edit.within("replace it with {}, or reject it"))
    };
    let revision = patch::prepare(state, history, Some(*trigger), &shown.patch, shown.proposer)
        .map_err(|all| stale(all.join("; ")))?;
    if Digest::of(&patch::proposal(state, &revision)) != Digest::of(shown) {
        return Err(stale("it would now supersede other tasks than it showed".to_owned()));
    }
    Ok(revision)
}

fn reconcile(
    state: &RunState,
    history: &History,
    number: EffectNo,
    finding: &Finding,
    evidence: Option<String>,
    signed: &Signed,
) -> Result<Vec<Event>, Refusal> {
    let (id, run) = (state.effect_id(number), &state.header.id);
    let effect = state
        .effect(number)
        .ok_or_else(|| Refusal::unknown("effect", &id, NextStep::ListEffects { run: run.clone() }))?;
    let unreasoned =
        || Refusal::input("reason_required", "a verdict needs a reason", "say how you know, with --reason");
    let reason = signed.stated_reason().ok_or_else(unreasoned)?.to_owned();
    let refuse = |why: &str, hint: Hint| Err(Refusal::safety("not_reconcilable", format!("effect {id} {why}"), hint));
    let inspect = NextStep::InspectEffect { effect: id.clone() }.into();
    let outcome = effect.outcome();
    // `applied` is the safe side, so it may correct a `not-applied`. Nothing corrects it but a compensation.
    let correctable = outcome == EffectOutcome::NotApplied && !effect.verdicts.is_empty();
    // An undo step that failed may have done its work, whatever it was taken for when it ran.
    let is_undo = state.header.undoes.contains_key(&state.plan.tasks[effect.request.task].id);
    let is_open = outcome == EffectOutcome::Unknown || (is_undo && outcome == EffectOutcome::Failed);
    // Later runs take the result that a business key has, so a wrong one must not have to stay.
    let holds_key = outcome == EffectOutcome::Applied
        && effect.request.business_key.is_some()
        && state.task(effect.request.task).success().is_some();
    let (verdict, answer, compensation) = match finding {
        _ if !effect.is_mutation() => {
            return refuse("changes nothing, so it needs no verdict", NextStep::Inspect { run: run.clone() }.into());
        }
        Finding::NotApplied if is_open => (Verdict::NotApplied, None, None),
        Finding::Applied { result, captured } if is_open || correctable || (holds_key && result.is_some()) => {
            let answer = vouched_answer(state, effect, result.as_ref(), captured.clone()).map_err(|why| {
                let message = format!("the result does not fit the task: {why}");
                let hint = "give one that does, with --result-file";
                Refusal::input("invalid_result", message, hint)
            })?;
            (Verdict::Applied, Some(answer), None)
        }
        Finding::Compensated { by }
            if matches!(outcome, EffectOutcome::Applied | EffectOutcome::Failed | EffectOutcome::Unknown) =>
        {
            let undid_it = history
                .all()
                .iter()
                .any(|undo| undo.effect == *by && undo.undoes.contains(&id) && undo.outcome == EffectOutcome::Applied);
            if !undid_it {
                let task = &state.plan.tasks[effect.request.task].id;
                let undo = NextStep::Compensate { run: run.clone(), task: Some(task.clone()) };
                let by_hand = NextStep::CompensateByHand { run: run.clone(), task: task.clone() };
                let hint = Hint::new("{}, or if you have undone it by hand, {}", [undo, by_hand]);
                return refuse(&format!("was not undone by {by}"), hint);
            }
            (Verdict::Compensated, None, Some(by.clone()))
        }
        _ => return refuse(&format!("is not uncertain: it stands as {outcome}"), inspect),
    };
    let mut events = Vec::new();
    if effect.phase == Phase::Started {
        events.push(Event::EffectEnded { effect: number, ending: Box::new(Ending::lost()) });
        events.push(Event::TaskBlocked { task: effect.request.task, on: Blocker::Effect(number) });
    }
    let reconciliation =
        Reconciliation { verdict, actor: signed.actor.clone(), reason, evidence, answer, compensation };
    events.push(Event::EffectReconciled { effect: number, reconciliation: Box::new(reconciliation) });
    Ok(events)
}
