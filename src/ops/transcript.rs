//! An agent's work as a conversation, with its calls folded and its edits as diffs.

use std::collections::HashMap;

use super::logs::{LogForm, LogSection, sections_of, taken};
use super::store::Store;
use crate::run::{Answer, Call, Chore, Effect, EffectNo, FileCall, FileOperation, JournalPart, Phase, RunState};
use crate::workflow::TaskIx;
use crate::workflow::schema::FailureKind;

/// The characters of a call that its line shows.
const CALL_CHARS: usize = 120;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Folding {
    /// A call takes one line.
    #[default]
    Folded,
    /// It is followed by all that it printed.
    Whole,
}

/// A change to a file that a task has asked for, whether or not it was made.
pub struct FileEdit<'a> {
    pub effect: (EffectNo, &'a Effect),
    pub path: &'a str,
    /// Of a write, the file as the task last saw it, which is empty if it never did.
    pub before: &'a str,
    pub after: &'a str,
}

/// Oldest first.
pub fn edits(state: &RunState, task: TaskIx) -> Vec<FileEdit<'_>> {
    let (mut known, mut edits) = (HashMap::<&str, &str>::new(), Vec::new());
    for (number, effect) in state.journal(task) {
        let FileCall { operation, path, .. } = match &effect.request.call {
            Call::File(call) => call,
            Call::Chore(chore) if let Chore::Look(call) = &**chore => call,
            _ => continue,
        };
        let (before, after, holds) = match operation {
            FileOperation::Edit { old, new, .. } => (old.as_str(), new, None),
            FileOperation::Write { content } => {
                (known.get(&**path).copied().unwrap_or_default(), content, Some(content))
            }
            FileOperation::Read => {
                known.extend(effect.answer().and_then(Answer::text).map(|text| (&**path, text)));
                continue;
            }
            FileOperation::Grep { .. } | FileOperation::Glob { .. } => continue,
        };
        edits.push(FileEdit { effect: (number, effect), path, before, after });
        if effect.answer().is_some() {
            known.remove(&**path);
            known.extend(holds.map(|text| (&**path, &**text)));
        }
    }
    edits
}

impl Store {
    /// As [`Self::log`], for a task of an agent's.
    pub fn transcript(&self, state: &RunState, task: TaskIx, folding: Folding) -> Vec<LogSection> {
        if state.task(task).provenance.is_some() || state.assignee(task).is_none() {
            return self.log(state, task);
        }
        let edits = HashMap::<_, _>::from_iter(edits(state, task).into_iter().map(|edit| (edit.effect.0, edit)));
        let is_told = |it: &Effect| {
            !it.is_chore()
                || (it.request.part == JournalPart::Conversation && it.request.call.stands_in_for().is_some())
        };
        let (mut sections, mut journal) = (Vec::new(), state.journal(task).filter(|(_, it)| is_told(it)).peekable());
        while let Some((number, effect)) = journal.next() {
            let made = effect.request.continues.clone().unwrap_or_else(|| state.effect_id(number));
            let whole = || sections_of(effect, self.layout().logs(&made));
            match (&effect.request.call, edits.get(&number)) {
                (call, _) if let Some(made) = call.stands_in_for() => sections.push(taken(effect, made)),
                (_, Some(FileEdit { before, after, .. })) => {
                    let form = LogForm::Change { before: (*before).to_owned() };
                    sections.push(LogSection { form, ..LogSection::text(effect.request.call.to_string(), *after) });
                    sections.push(aside(effect, "  ".to_owned() + &transcript_line(effect)));
                }
                (Call::Model(_), _) => {
                    // A call that became no effect, such as one of a tool that is not there, shows only here.
                    let are_calls_next =
                        journal.peek().is_some_and(|(_, next)| !matches!(next.request.call, Call::Model(_)));
                    let calls =
                        if let Some(Answer::Reply(reply)) = effect.answer() { reply.tool_calls.len() } else { 0 };
                    let mut said = whole();
                    said.truncate(said.len().saturating_sub(if are_calls_next { calls } else { 0 }));
                    sections.extend(said);
                }
                (call, _) if let Some(tool) = &effect.request.tool => {
                    let call = call.to_string().replace('\n', " ");
                    let cut = call.chars().take(CALL_CHARS).chain(call.chars().nth(CALL_CHARS).map(|_| '…'));
                    let call = if folding == Folding::Whole { call.clone() } else { cut.collect() };
                    sections.push(aside(effect, format!("› {tool}: {call} · {}", transcript_line(effect))));
                    sections.extend((folding == Folding::Whole).then(whole).into_iter().flatten());
                }
                _ => sections.extend(whole()),
            }
        }
        sections
    }
}

fn aside(effect: &Effect, text: String) -> LogSection {
    let form = if effect.failure().is_some() { LogForm::Trouble } else { LogForm::Aside };
    LogSection { form, ..LogSection::text("", text) }
}

/// What came of an agent's call, in a few words.
pub fn transcript_line(effect: &Effect) -> String {
    let lines = |text: &str| match text.lines().count() {
        0 => "done".to_owned(),
        1 => "1 line".to_owned(),
        lines => format!("{lines} lines"),
    };
    match (&effect.phase, effect.failure(), effect.answer()) {
        (Phase::Requested, ..) => "waits for approval".to_owned(),
        (Phase::Cancelled, ..) => "never made".to_owned(),
        (Phase::Started, ..) => "under way".to_owned(),
        (_, Some(failure), _) if failure.kind == FailureKind::Rejected => {
            failure.message.split_once(": ").map_or("rejected".to_owned(), |(_, reason)| format!("rejected: {reason}"))
        }
        (_, Some(failure), _) => failure.message.replace('\n', " "),
        (.., Some(Answer::Exited(exited))) => lines(&exited.stdout.text),
        (.., answer) => lines(answer.and_then(Answer::text).filter(|_| !effect.is_mutation()).unwrap_or_default()),
    }
}
