//! What a finished run has on record for its tasks: to be reused by a repair, or replayed.

use crate::run::rules::job::{RenderedWork, resolve};
use crate::run::rules::result::command_output;
use crate::run::{
    Answer, Disposition, EffectOutcome, Event, Files, JournalPart, Outcome, Provenance, Recorded, RunState, Success,
    Verdict,
};
use crate::workflow::TaskIx;
use crate::workflow::schema::Data;

/// The provenance of a task that is carried out of `source`. It cites the run that executed the task, however many
/// times the result has been handed on since.
pub fn carried_from(source: &RunState, task: TaskIx, disposition: Disposition) -> Provenance {
    let run = source.task(task);
    match run.provenance.as_deref() {
        Some(earlier) => Provenance { disposition, ..earlier.clone() },
        None => Provenance {
            attempt: run.attempt,
            millis: run.started_at.zip(run.ended_at).map_or(0, |(start, end)| end.millis_since(start)),
            tokens: run.usage.as_ref().map_or(0, |usage| usage.total_tokens()),
            ..Provenance::new(disposition, source.header.id.clone())
        },
    }
}

/// The files that a task read as its latest attempt began, if that is on record.
pub fn files_read(state: &RunState, task: TaskIx) -> Option<&Files> {
    let run = state.task(task);
    let surveyed = || {
        let attempt = state.journal(task).filter(|(_, it)| it.request.part == JournalPart::Attempt(run.attempt));
        let mut first_step = attempt.filter(|(_, it)| it.request.step == 1);
        let Answer::Files(files) = first_step.find_map(|(_, it)| it.answer())? else { return None };
        Some(files)
    };
    run.success().map(|success| &success.proof.files).or_else(surveyed)
}

/// A result that a new run could carry over.
pub struct ReusableResult {
    pub success: Success,
    pub provenance: Provenance,
}

/// The result that a run has for a task: its own, or the one that an `applied` verdict gave it after the run ended.
/// The artifacts of the second kind have yet to be collected.
pub fn result_of(source: &RunState, task: TaskIx) -> Option<ReusableResult> {
    let provenance = carried_from(source, task, Disposition::Reused);
    if let Some(success) = source.task(task).success() {
        return Some(ReusableResult { success: success.clone(), provenance });
    }
    if let Some(kept) = &source.task(task).kept {
        return Some(ReusableResult { success: kept.success.clone(), provenance: kept.provenance.clone() });
    }
    let (number, effect) =
        source.effects_of(task).rfind(|(_, it)| matches!(it.request.part, JournalPart::Attempt(_)))?;
    let is_reconciled = effect.verdicts.last().is_some_and(|(_, last)| last.verdict == Verdict::Applied);
    // The run may have been ended between a command's exit and the collection of its artifacts.
    let was_cut_short =
        source.task(task).outcome() == Some(&Outcome::Cancelled) && effect.outcome() == EffectOutcome::Applied;
    (is_reconciled || was_cut_short).then_some(())?;
    let (job, _) = resolve(source, task, &source.task(task).memory).ok()?;
    let (RenderedWork::Command(command, _), Some(Answer::Exited(exited))) = (&job, effect.answer()) else {
        return None;
    };
    let output = command_output(command, exited, &*source.blobs).ok()?;
    let mut success = Success::new(output, job.input_digest(source, task), Data::new(), &*source.blobs).ok()?;
    success.proof.files = files_read(source, task).cloned().unwrap_or_default();
    Some(ReusableResult {
        success,
        provenance: Provenance { reconciled: Some(source.effect_id(number)), ..provenance },
    })
}

/// Every event of the replay of a finished run, which starts from the same stored plan.
pub fn replay(source: &RunState, recorded: Vec<Recorded>) -> Vec<Event> {
    let mut events = vec![Event::RunStarted {}];
    let adds_tasks = |event: &Event| matches!(event, Event::PlanRevised { .. } | Event::ItemsListed { .. });
    events.extend(recorded.into_iter().map(|it| it.event).filter(adds_tasks));
    let mut tasks = Vec::from_iter(source.tasks().filter(|(.., run)| run.superseded_by.is_none()));
    if source.plan.writes_memory() {
        tasks.sort_by_key(|(.., run)| run.turn);
    }
    events.extend(tasks.into_iter().filter_map(|(task, _, run)| {
        let provenance = Box::new(carried_from(source, task, Disposition::Replayed));
        let (outcome, assignee, memory) = (run.outcome()?.clone(), run.assignee.clone(), run.memory.clone());
        Some(Event::TaskCarried { task, outcome, assignee, provenance, memory })
    }));
    events.push(Event::RunFinished {
        status: source.status,
        output: source.output.clone(),
        error: source.error.clone(),
    });
    events
}
