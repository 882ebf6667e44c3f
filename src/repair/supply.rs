//! A result that an operator gives for work that they did by hand.

use super::draft::Draft;
use super::planner::may_mutate;
use crate::run::rules::job::{RenderedWork, resolve};
use crate::run::rules::vouched::{exited, supplied_output};
use crate::run::{
    Answer, Call, Disposition, EffectOutcome, Ending, Event, JournalPart, Mutation, Provenance, Refusal, Request,
    Success, Survey, Vouched,
};
use crate::workflow::schema::{Data, Safety};
use crate::workflow::{Digest, TaskIx, Work};

/// The events that give `task` this result, if it satisfies the task's contract.
pub fn supply(draft: &Draft<'_>, task: TaskIx, result: &Vouched) -> Result<Vec<Event>, Refusal> {
    let header = &draft.preview.header;
    let signed = Some(header.signed.clone());
    let provenance = Provenance { signed, ..Provenance::new(Disposition::Supplied, header.id.clone()) };
    let outcome = success(draft, task, result)?.into();
    let memory = resolve(&draft.preview, task, &draft.preview.memory).map(|(_, read)| read).unwrap_or_default();
    let carried = Event::TaskCarried { task, outcome, assignee: None, provenance: Box::new(provenance), memory };
    Ok(mutation(draft, task, result).into_iter().flatten().chain([carried]).collect())
}

fn success(draft: &Draft<'_>, task: TaskIx, result: &Vouched) -> Result<Success, Refusal> {
    let (preview, plan) = (&draft.preview, &draft.preview.plan);
    let (definition, id) = (&plan.tasks[task], &plan.tasks[task].id);
    if let Some(need) = definition.needs.iter().find(|need| preview.task(**need).outcome().is_none()) {
        let message = format!("`{id}` cannot be supplied, because `{}` runs again before it", plan.tasks[*need].name());
        return Err(Refusal::input("invalid_supply", message, "supply that task too, or neither"));
    }
    let misfit = |hint: &'static str| {
        move |why: String| Refusal::input("invalid_result", format!("the result for `{id}` does not fit: {why}"), hint)
    };
    let output = supplied_output(preview, definition, result).map_err(misfit("correct the file"))?;
    let mut success = Success::new(output, Digest::of(&result.value), Data::new(), &*preview.blobs)
        .map_err(|why| why.0)
        .map_err(misfit("correct the file"))?;
    success.proof.artifacts =
        draft.collect(task).map_err(|it| it.why).map_err(misfit("make the artifact by hand too"))?;
    // A later repair holds the task against its surroundings as they are now, as though it had run in them.
    if let Ok((job, _)) = resolve(preview, task, &preview.memory) {
        let survey =
            job.survey(preview, task, &preview.memory).ok().flatten().map(|it| Survey { required: Vec::new(), ..it });
        success.proof.files = survey.and_then(|it| draft.situation.observations.survey(&it).ok()).unwrap_or_default();
        success.proof.input = Some(job.input_digest(preview, task));
    }
    Ok(success)
}

/// What was done by hand changed the world as the task would have, so it is recorded as an effect: one that the guard
/// keeps from being repeated and that can be compensated. If the lineage has applied it already, that is its record.
fn mutation(draft: &Draft<'_>, task: TaskIx, result: &Vouched) -> Option<[Event; 3]> {
    let (preview, definition) = (&draft.preview, &draft.preview.plan.tasks[task]);
    // What was done under a business key uses that key up, and its result is there for whoever comes with it next.
    let (business_key, answer) = match resolve(preview, task, &preview.memory) {
        Ok((RenderedWork::Command(command, key @ Some(_)), _)) => {
            (key, exited(&command, result).map_or(Answer::Done, Answer::Exited))
        }
        _ => (None, Answer::Done),
    };
    let history = draft.situation.history;
    let is_same_key =
        |past: &Mutation| business_key.as_ref().is_none_or(|key| past.business_key.is_none_or(|it| it == key.digest));
    let is_recorded =
        history.of_task(definition).any(|past| past.outcome == EffectOutcome::Applied && is_same_key(past));
    if !may_mutate(&preview.plan, definition) || is_recorded {
        return None;
    }
    let safety = match &definition.work {
        Work::Command(command) => command.safety,
        Work::Builtin(..) => Safety::Idempotent,
        _ => Safety::Undeclared,
    };
    let (effect, call) = (preview.next_effect(), Call::Note(format!("`{}` was done by hand", definition.id).into()));
    let request = Request { task, part: JournalPart::BY_HAND, call, safety, business_key, ..Request::default() };
    Some([
        Event::EffectRequested { effect, request: Box::new(request) },
        Event::EffectStarted { effect },
        Event::EffectEnded { effect, ending: Box::new(Ending::Answered(answer)) },
    ])
}
