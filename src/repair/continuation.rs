//! Carries an agent's conversation into a new run, which goes on from its last committed turn.

use std::collections::BTreeSet;

use super::compare::{Comparison, in_words};
use super::draft::Draft;
use super::options::Situation;
use super::timeline::Happened;
use crate::run::rules::job::resolve;
use crate::run::{
    Answer, Call, Effect, EffectOutcome, Ending, Event, Failure, JournalPart, Remark, Request, RunState, Stop,
};
use crate::workflow::schema::{FailureKind, Safety};
use crate::workflow::{Part, TaskIx, ToolKind};

const MOST_NAMED: usize = 50;

/// Why the conversation of `old` cannot go on as that of `task`, which is to run.
pub fn obstacle(draft: &Draft<'_>, task: TaskIx, old: TaskIx, comparison: &Comparison) -> Option<String> {
    let (source, preview) = (draft.situation.source, &draft.preview);
    let input =
        |state: &RunState, task| Some(resolve(state, task, &source.task(old).memory).ok()?.0.input_digest(state, task));
    let edits = comparison.all().filter(|change| !Part::leaves_conversation_intact(&change.part));
    if !source.can_continue(old) {
        Some("it has no conversation that was cut off".to_owned())
    } else if draft.situation.history.was_undone(source, old) {
        Some("its work has been compensated".to_owned())
    } else if source.plan.runtime.max_delegation_depth != preview.plan.runtime.max_delegation_depth
        && has_delegated(source, old)
    {
        Some("`maxDelegationDepth` has changed, which decides who said what".to_owned())
    } else if preview.task(task).needs.open > 0 {
        Some("a task before it runs again".to_owned())
    } else {
        in_words(edits)
            .or_else(|| (input(source, old) != input(preview, task)).then(|| "what it is told has changed".to_owned()))
    }
}

fn has_delegated(run: &RunState, task: TaskIx) -> bool {
    let tools = run.effects_of(task).filter_map(|(_, it)| run.plan.tools.get(it.request.tool.as_ref()?));
    tools.into_iter().any(|tool| tool.kind == ToolKind::Delegate)
}

/// The agent believes that its edits stand, so it is told of those that may not.
fn changed_meanwhile(draft: &Draft<'_>, old: TaskIx, after: u32) -> Option<Remark> {
    let Situation { source, timeline, .. } = draft.situation;
    let changes = timeline.changes_since(timeline.start_of(&source.plan.tasks[old]), &|_| false);
    let paths = Vec::from_iter(
        changes
            .iter()
            .filter(|it| it.change != Happened::New)
            .map(|it| it.path.as_str())
            .filter(|path| !source.header.file.ends_with(path))
            .take(MOST_NAMED),
    );
    let text = format!("While you were cut off, someone else changed these files: {}.", paths.join(", "));
    (!paths.is_empty()).then_some(Remark { after, text })
}

pub fn carry(draft: &mut Draft<'_>, task: TaskIx, old: TaskIx) {
    let source = draft.situation.source;
    let is_said = |it: &Effect| matches!(it.request.part, JournalPart::Conversation | JournalPart::Summary { .. });
    let mut said = Vec::from_iter(source.journal(old).filter(|(_, it)| is_said(it)).filter_map(|(number, effect)| {
        let (ending, stands) = ending_of(effect)?;
        let continues = Some(effect.request.continues.clone().unwrap_or_else(|| source.effect_id(number)));
        // No program comes to step 0, so such a call is only counted.
        let step = if stands { effect.request.step } else { 0 };
        let request = Request {
            task,
            attempt: 0,
            step,
            safety: Safety::None,
            business_key: None,
            continues,
            ..effect.request.clone()
        };
        Some((request, ending, effect.session.clone()))
    }));
    said.sort_by_key(|(request, ..)| request.step > 0);
    let steps = said.iter().filter(|(it, ..)| it.part == JournalPart::Conversation).map(|(it, ..)| it.step);
    let after = steps.max().unwrap_or(0);
    let runs = BTreeSet::from_iter(said.iter().filter_map(|(it, ..)| Some(it.continues.as_ref()?.run.clone())));
    for (request, ending, session) in said {
        let effect = draft.preview.next_effect();
        draft.emit(Event::EffectRequested { effect, request: request.into() });
        session.into_iter().for_each(|session| draft.emit(Event::SessionOpened { effect, session }));
        draft.emit(Event::EffectEnded { effect, ending: ending.into() });
    }
    source.task(old).assignee.iter().for_each(|agent| draft.emit(Event::TaskAssigned { task, agent: agent.clone() }));
    let remark = draft.preview.header.signed.stated_reason().map(|text| Remark { after, text: text.to_owned() });
    let mut remarks = source.task(old).remarks.to_vec();
    let unheard = Vec::from_iter(
        changed_meanwhile(draft, old, after).into_iter().chain(remark).filter(|it| !remarks.contains(it)),
    );
    remarks.extend(unheard);
    draft.emit(Event::ConversationContinued { task, remarks });
    draft.preview.header.continued.insert(draft.preview.plan.tasks[task].identity().clone(), runs);
}

/// How a call ended, verdicts included, and whether that stands or the call is to be made again.
fn ending_of(effect: &Effect) -> Option<(Ending, bool)> {
    let (ending, is_tool) = (effect.ending()?, effect.request.tool.is_some());
    let answer = effect.answer().filter(|_| effect.outcome() == EffectOutcome::Applied);
    Some(match (answer, ending) {
        _ if effect.request.step == 0 => (ending.clone(), false),
        (Some(reply @ Answer::Reply(it)), _) => {
            let is_summary = effect.request.part != JournalPart::Conversation;
            (Ending::Answered(reply.clone()), is_summary || matches!(it.stop, Stop::Complete | Stop::Paused))
        }
        (Some(Answer::Exited(it)), _) if it.is_unseen && it.stdout.text.is_empty() && effect.session.is_some() => {
            (Ending::Failed(Failure::new(FailureKind::Signal, "its turn was cut off")), false)
        }
        (Some(answer), _) => (Ending::Answered(answer.clone()), true),
        (None, Ending::Unknown(why)) if effect.outcome() == EffectOutcome::Failed || !effect.verdicts.is_empty() => {
            // A kill would end the new run's attempt too.
            let cut_off = Failure { kind: FailureKind::Signal, ..why.clone() };
            (Ending::Failed(cut_off), is_tool && effect.verdicts.is_empty())
        }
        (None, _) => {
            let was_stopped =
                ending.failure().is_some_and(|it| matches!(it.kind, FailureKind::Cancelled | FailureKind::Lost));
            let is_told =
                is_tool && !was_stopped && effect.verdicts.is_empty() && !matches!(effect.request.call, Call::Chore(_));
            (ending.clone(), is_told)
        }
    })
}
