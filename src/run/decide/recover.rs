//! The recovery ladder: classify, recall, choose, act, validate, escalate. Only allowed actions ever run.

use regex::Regex;
use serde_json::json;

use super::dispatch::{Progress, drive};
use super::doubt::await_verdict;
use super::precedents::own;
use super::step::Deciding;
use crate::run::facts::{
    Answer, Blocker, ChoiceSource, Chore, Effect, Episode, Event, Failure, JournalPart, Ladder, Report, Signature,
    Snapshot, Success,
};
use crate::run::guard::{Asker, Proposed, Question};
use crate::run::program::{Halt, Intent, Journal, caught, checkpoint_at_start, snapshot};
use crate::run::rules::job::render_command;
use crate::run::rules::scope::TaskScope;
use crate::run::state::RunState;
use crate::workflow::schema::{Diagnosis, FailureKind, Program, RecoveryAction, Safety};
use crate::workflow::{Command, Task, TaskIx, Work, spelling};

/// Takes a failure that the task's own retries could not mend.
pub fn fail(step: &mut Deciding<'_>, task: TaskIx, failure: Failure) {
    let (state, run) = (&*step.state, step.state.task(task));
    let hopeless = matches!(failure.kind, FailureKind::Budget | FailureKind::Guard | FailureKind::VerificationRejected);
    match &run.ladder {
        Some(ladder) if ladder.open_round().is_some() => {
            reject(step, task, format!("the task failed again: {failure}"), failure);
        }
        None if !state.plan.recovery.actions.is_empty() && state.stop.is_none() && !hopeless => {
            let signature = Signature::of(&state.plan.name, &state.plan.tasks[task], &failure);
            let checkpoint = checkpoint_at_start(state, task).ok().flatten().cloned();
            let ladder = Ladder { failure, signature, checkpoint, rounds: Vec::new(), escalation: None };
            step.emit(Event::RecoveryStarted { task, ladder: Box::new(ladder) });
        }
        _ => give_up(step, task, failure),
    }
}

/// Chooses an action: by verified memory, then the promoted policy, then the workflow's diagnostics.
pub fn diagnose(step: &mut Deciding<'_>, task: TaskIx, ladder: &Ladder) {
    let recall = Chore::Recall { signature: ladder.signature.id.clone() };
    let recalled =
        match drive(step, task, |state| Journal::new(state, task, JournalPart::Diagnosis).chore(recall).cloned()) {
            Progress::Done(Answer::Recalled(recalled)) => recalled,
            Progress::Failed(why) => {
                return escalate(step, task, format!("no action was chosen: {why}"), ladder.failure.clone());
            }
            _ => return,
        };
    let plan = step.state.plan.clone();
    let diagnosed = plan.recovery.diagnostics.iter().find(|rule| fits(rule, &plan.tasks[task], &ladder.failure));
    let choices = [
        (ChoiceSource::Memory, recalled.memory),
        (ChoiceSource::Policy, recalled.policy),
        (ChoiceSource::Diagnostic, diagnosed.map(|rule| rule.action.clone())),
    ];
    let allowed = |(source, action): (_, Option<String>)| {
        Some((source, action.filter(|it| plan.recovery.actions.contains_key(it))?))
    };
    match choices.into_iter().find_map(allowed) {
        Some((source, action)) => step.emit(Event::RecoveryChosen { task, action, source }),
        None => escalate(step, task, "no allowed action fits this failure".to_owned(), ladder.failure.clone()),
    }
}

/// Runs the chosen action, and then has the task run again.
pub fn remedy(step: &mut Deciding<'_>, task: TaskIx, ladder: &Ladder) {
    let plan = step.state.plan.clone();
    let Some(action) = ladder.open_round().and_then(|round| plan.recovery.actions.get(&round.action)) else { return };
    if let Some(objection) = objection(step.state, task, action, ladder).or_else(|| spent(step, task, ladder)) {
        record_episode(step, task, Report { passed: false, detail: objection.clone() });
        return escalate(step, task, objection, ladder.failure.clone());
    }
    let progress = drive(step, task, |state| {
        let mut journal = Journal::new(state, task, JournalPart::Remedy(ladder.rounds.len() as u32));
        match (&action.run, &plan.tasks[task].checkpoint, &ladder.checkpoint) {
            (Some(program), ..) => {
                run(&mut journal, action, program, action.effect.unwrap_or_default(), json!(ladder)).map(drop)
            }
            (None, Some(checkpoint), Some(before)) => {
                journal.chore(Chore::Restore { path: checkpoint.path.clone(), file: before.file }).map(drop)
            }
            _ => Err(Journal::mismatch()),
        }
    });
    match progress {
        Progress::Done(()) => step.emit(Event::RetryScheduled { task, at: step.now, failure: None }),
        Progress::Failed(why) => reject(step, task, format!("the action failed: {why}"), ladder.failure.clone()),
        Progress::Uncertain(effect) => step.block(task, Blocker::Effect(effect)),
        Progress::Again | Progress::Pending => {}
    }
}

/// Choosing and running an action prove nothing. Only its validator does.
pub fn validate(step: &mut Deciding<'_>, task: TaskIx, ladder: &Ladder, success: Success) {
    let plan = step.state.plan.clone();
    let Some(action) = ladder.open_round().and_then(|round| plan.recovery.actions.get(&round.action)) else { return };
    let progress = drive(step, task, |state| {
        let mut journal = Journal::new(state, task, JournalPart::Validation(ladder.rounds.len() as u32));
        let mut findings = Vec::new();
        if action.uses.is_some() {
            let (recorded, reloaded) = (left_by_step(state, task), snapshot(&mut journal)?);
            findings.push(one_iteration(ladder.checkpoint.as_ref(), recorded, reloaded));
        }
        if let Some(validator) = &action.validate {
            let told = json!({ "output": state.shown(&success.output.without_flawed()) });
            let verdict = caught(run(&mut journal, action, validator, Safety::None, told))?;
            findings.push(verdict.map_err(|why| format!("the validator {why}")));
        }
        Ok(findings.into_iter().collect::<Result<Vec<_>, _>>().map(|details| details.join("; ")))
    });
    let detail = match progress {
        Progress::Done(Ok(detail)) => {
            record_episode(step, task, Report { passed: true, detail });
            return step.conclude(task, success.into());
        }
        Progress::Done(Err(detail)) => detail,
        Progress::Failed(why) => why.message,
        _ => return,
    };
    let failure =
        Failure::new(FailureKind::Validation, format!("{}; its recovery did not pass: {detail}", ladder.failure));
    reject(step, task, detail, failure);
}

/// Ends a round that did not pass, and tries again if the action may.
fn reject(step: &mut Deciding<'_>, task: TaskIx, detail: String, failure: Failure) {
    record_episode(step, task, Report { passed: false, detail: detail.clone() });
    let rounds = step.state.task(task).ladder.as_ref().map_or(&[][..], |ladder| &ladder.rounds);
    let allowed = |action: &str| step.state.plan.recovery.actions.get(action)?.max_attempts;
    match rounds.last().filter(|last| allowed(&last.action).is_some_and(|most| most.get() as usize > rounds.len())) {
        Some(last) if step.state.stop.is_none() => {
            step.emit(Event::RecoveryChosen { task, action: last.action.clone(), source: last.source });
        }
        _ => escalate(step, task, detail, failure),
    }
}

fn record_episode(step: &mut Deciding<'_>, task: TaskIx, report: Report) {
    let (state, header) = (&*step.state, &step.state.header);
    let Some((ladder, round)) = state.task(task).ladder.as_deref().and_then(|it| Some((it, it.open_round()?))) else {
        return;
    };
    let episode = Episode {
        id: format!("{}-r{}", header.id, state.seq + 1),
        run_id: header.id.clone(),
        lineage: header.lineage.clone(),
        at: step.now,
        signature: ladder.signature.clone(),
        action: round.action.clone(),
        source: round.source,
        allowed: state.plan.recovery.actions.keys().cloned().collect(),
        report,
    };
    step.emit(Event::RecoveryValidated { task, episode: Box::new(episode) });
}

fn escalate(step: &mut Deciding<'_>, task: TaskIx, reason: String, failure: Failure) {
    step.emit(Event::RecoveryEscalated { task, reason });
    give_up(step, task, failure);
}

/// The task fails, unless it must first wait for a verdict on what it did.
fn give_up(step: &mut Deciding<'_>, task: TaskIx, failure: Failure) {
    // A checkpoint says how far the task got, so there is nothing for a person to find out once it has stopped.
    let has_checkpoint = step.state.plan.tasks[task].checkpoint.is_some();
    let has_stopped = |effect: &Effect| {
        let is_dead = effect.failure().is_some_and(|why| why.kind != FailureKind::Lost);
        has_checkpoint && is_dead && effect.request.safety == Safety::Idempotent
    };
    let doubtful = step.state.effects_of(task).filter(|(_, effect)| effect.is_uncertain());
    for (effect, has_stopped) in doubtful.map(|(number, it)| (number, has_stopped(it))).collect::<Vec<_>>() {
        if !has_stopped {
            return await_verdict(step, task, effect);
        }
        step.emit(Event::EffectOvertaken { effect });
    }
    step.conclude(task, failure.into());
}

/// Why an action may be proposed but not taken.
fn objection(state: &RunState, task: TaskIx, action: &RecoveryAction, ladder: &Ladder) -> Option<String> {
    if action.run.is_some() && action.validate.is_none() {
        return Some("the action has no validator, so it was only proposed".to_owned());
    }
    if action.uses.is_some() && (ladder.checkpoint.is_none() || state.plan.tasks[task].checkpoint.is_none()) {
        return Some("the task has no checkpoint to resume from".to_owned());
    }
    // An agent's calls are replayed rather than repeated, so only what an attempt does afresh is at stake.
    let afresh = own(state, task, |effect| match effect.request.part {
        JournalPart::Attempt(_) => true,
        part => part == JournalPart::Conversation && effect.request.tool.is_none(),
    });
    Question::new(Asker::Recovery, Proposed::Same).given(afresh).obstacle().map(|_| {
        "recovery never reruns a command that may have changed something; declare it `effect: none` or `idempotent`"
            .to_owned()
    })
}

/// An action that is `effect: once` happens once for a task, however often the task fails in its lineage.
fn spent(step: &Deciding<'_>, task: TaskIx, ladder: &Ladder) -> Option<String> {
    let (state, action) = (&*step.state, ladder.open_round()?.action.as_str());
    let this_round = JournalPart::Remedy(ladder.rounds.len() as u32);
    let here = own(state, task, |it| it.request.part != this_round && it.request.action.as_deref() == Some(action));
    let earlier = here.chain(step.history.spent_action(&state.plan.tasks[task], action).cloned());
    let obstacle = Question::new(Asker::Recovery, Proposed::Same).given(earlier).obstacle()?;
    Some(format!("`{action}` is `effect: once`, and effect {} has already applied it", obstacle.effect()?))
}

fn fits(Diagnosis { pattern, .. }: &Diagnosis, task: &Task, failure: &Failure) -> bool {
    let said = failure.stderr.as_ref().unwrap_or(&failure.message);
    pattern.task.as_ref().is_none_or(|name| task.answers_to(name))
        && pattern.kind.is_none_or(|kind| kind == failure.kind)
        && pattern.exit_code.is_none_or(|code| Some(code) == failure.exit_code)
        && pattern.stderr.as_ref().is_none_or(|regex| Regex::new(regex).is_ok_and(|regex| regex.is_match(said)))
}

/// Runs an action or its validator where the task runs and with its `env`, and gives the last line that it prints.
fn run(
    journal: &mut Journal<'_>,
    action: &RecoveryAction,
    program: &Program,
    safety: Safety,
    mut told: serde_json::Value,
) -> Result<String, Halt> {
    let (state, task) = (journal.state, &journal.state.plan.tasks[journal.task]);
    let mut command = Command::new(program.clone(), safety);
    if let Work::Command(own) = &task.work {
        (command.env, command.cwd) = (own.env.clone(), own.cwd.clone());
    }
    command.env.extend(action.env.clone());
    told["taskId"] = json!(task.id);
    let scope = TaskScope::new(state, journal.task, &state.task(journal.task).memory)?;
    let command = render_command(&command.told(&spelling::json(&told)), &scope)?;
    let exited = journal.run(Intent::aside(state, &command, action.timeout_seconds))?;
    Ok(exited.stdout.text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("the validator passed").to_owned())
}

fn left_by_step(state: &RunState, task: TaskIx) -> Option<&Snapshot> {
    let part = JournalPart::Attempt(state.task(task).attempt);
    state.journal(task).rev().filter(|(_, chore)| chore.request.part == part).find_map(|(_, chore)| {
        match chore.answer() {
            Some(Answer::Snapshot(snapshot)) => Some(snapshot),
            _ => None,
        }
    })
}

fn one_iteration(
    before: Option<&Snapshot>,
    recorded: Option<&Snapshot>,
    reloaded: Option<&Snapshot>,
) -> Result<String, String> {
    let (Some(before), Some(recorded), Some(reloaded)) = (before, recorded, reloaded) else {
        return Err("the checkpoint was not recorded".to_owned());
    };
    let from = before
        .iteration
        .as_ref()
        .map_err(|why| format!("the checkpoint that the step began with is unusable: {why}"))?;
    let to = reloaded.iteration.as_ref().map_err(|why| format!("the checkpoint does not reload: {why}"))?;
    if reloaded.file != recorded.file {
        return Err("the checkpoint no longer matches the hash recorded when the step ended".to_owned());
    }
    let progress = format!("the checkpoint went from iteration {from} to {to}");
    if from.checked_add(1) == Some(*to) { Ok(progress) } else { Err(format!("{progress}, not exactly one further")) }
}
