//! A task's log: what each of its effects printed or said, in order.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::differences::{LineChange, line_changes};
use super::store::Store;
use crate::run::{Answer, ByAgent, Call, Captured, Effect, EffectId, JournalPart, Message, RunState};
use crate::workflow::schema::{FailureKind, OutputFormat};
use crate::workflow::{TaskIx, Work, spelling};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogSection {
    /// Such as `stdout`, `attempt 2, stderr` or `writer`.
    pub title: String,
    /// Raw bytes, which may still be growing.
    pub file: Option<PathBuf>,
    /// What it holds when there is no such file.
    pub recorded: String,
    pub form: LogForm,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LogForm {
    /// As a program printed it, or a model said it.
    #[default]
    Raw,
    /// Its bytes are the diff from this text to the one that is recorded.
    Change { before: String },
    /// A line of omatui's own, such as stands for a call that is folded.
    Aside,
    /// The same, for something that went wrong.
    Trouble,
}

/// A section's bytes, as many as there were when it was opened.
pub struct LogBytes<'a> {
    pub length: u64,
    file: Option<File>,
    recorded: Cow<'a, [u8]>,
}

impl LogSection {
    pub fn text(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { title: title.into(), file: None, recorded: text.into(), form: LogForm::Raw }
    }

    pub fn open(&self) -> LogBytes<'_> {
        let file = self.file.as_ref().and_then(|path| File::open(path).ok());
        let recorded: Cow<'_, [u8]> = match &self.form {
            LogForm::Change { before } => {
                let lines = line_changes(before, &self.recorded).into_iter().map(LineChange::parts);
                String::from_iter(lines.flat_map(|(mark, text)| [mark, text, "\n"])).into_bytes().into()
            }
            _ => self.recorded.as_bytes().into(),
        };
        let length = file.as_ref().and_then(|file| file.metadata().ok()).map_or(recorded.len() as u64, |it| it.len());
        LogBytes { length, file, recorded }
    }
}

impl LogBytes<'_> {
    /// Bytes that cannot be read, as when the file was cut short meanwhile, come back as NUL.
    pub fn read(&self, range: Range<u64>) -> Vec<u8> {
        let (start, end) = (range.start.min(self.length), range.end.min(self.length));
        let Some(file) = &self.file else { return self.recorded[start as usize..end as usize].to_vec() };
        let mut bytes = vec![0; (end - start) as usize];
        _ = file.read_exact_at(&mut bytes, start);
        bytes
    }
}

impl Store {
    /// Opens no log. As a task goes on, sections are only ever added at the end.
    pub fn log(&self, state: &RunState, task: TaskIx) -> Vec<LogSection> {
        let run = state.task(task);
        let mut sections = Vec::new();
        // A carried result was executed elsewhere, and that run may be gone. Its record has what it printed.
        if let Some(success) = run.success().filter(|_| run.provenance.is_some()) {
            let said = ["stdout", "stderr", "text"].map(|key| Some((key, success.output.text_at(key, &*state.blobs)?)));
            let said = said.into_iter().chain([success.text.clone().map(|text| ("text", text))]).flatten();
            sections.extend(said.map(|(key, text)| LogSection::text(key, text)));
            if matches!(&state.plan.tasks[task].work, Work::Command(it) if it.output == Some(OutputFormat::Json)) {
                sections = vec![LogSection::text(
                    "stdout, as it was parsed",
                    spelling::pretty(&state.shown(&success.output)) + "\n",
                )];
            }
        }
        for (number, effect) in state.journal(task) {
            match effect.request.call.stands_in_for() {
                Some(made) if effect.request.part == JournalPart::Conversation => sections.push(taken(effect, made)),
                None if (effect.was_made() || effect.ending().is_some()) && !effect.is_chore() => {
                    let made = effect.request.continues.clone().unwrap_or_else(|| state.effect_id(number));
                    sections.extend(sections_of(effect, self.layout().logs(&made)));
                }
                _ => {}
            }
        }
        sections
    }
}

/// What a model was told of a tool's call that was not made again.
pub(super) fn taken(stand_in: &Effect, made: &EffectId) -> LogSection {
    let result = match stand_in.answer() {
        Some(Answer::Exited(exited)) => exited.stdout.text.clone(),
        Some(Answer::Tool(Ok(value))) => value.to_string(),
        _ => String::new(),
    };
    LogSection::text(format!("not run again: the result of effect {made}"), result)
}

pub(super) fn sections_of(effect: &Effect, [stdout, stderr]: [PathBuf; 2]) -> Vec<LogSection> {
    let titled = |what: &str| prefix(effect).map_or_else(|| what.to_owned(), |prefix| format!("{prefix}, {what}"));
    let stream = |what: &str, file, recorded: Option<&str>| LogSection {
        file: Some(file),
        ..LogSection::text(titled(what), recorded.unwrap_or_default())
    };
    match (&effect.request.call, effect.answer()) {
        _ if let Some(no) = effect.failure().filter(|it| it.kind == FailureKind::Rejected) => {
            vec![LogSection::text(titled("rejected"), no.message)]
        }
        (Call::Command(_), answer) => {
            let is_acp = matches!(effect.request.call.by_agent(), Some(ByAgent::Acp(_)));
            let [out, err] = if let Some(Answer::Exited(exited)) = answer { exited.whole_logs() } else { [None; 2] };
            if is_acp {
                vec![stream("transcript", stderr, err)]
            } else {
                vec![stream("stdout", stdout, out), stream("stderr", stderr, err)]
            }
        }
        (Call::Model(call), answer) => {
            let mut sections = Vec::new();
            if let Some(Message::User(prompt)) = call.messages.last().map(AsRef::as_ref) {
                sections.push(LogSection::text(titled(&format!("to {}", call.agent)), prompt));
            }
            sections.push(stream(
                &call.agent,
                stdout,
                if let Some(Answer::Reply(reply)) = answer { Some(&reply.text) } else { None },
            ));
            if let Some(Answer::Reply(reply)) = answer {
                for tool in &reply.tool_calls {
                    sections.push(LogSection::text(format!("{} calls {}", call.agent, tool.name), &tool.arguments));
                }
            }
            sections
        }
        (
            call,
            Some(Answer::Text(Some(text)) | Answer::MaskedText(Captured { text, .. }) | Answer::Tool(Err(text))),
        ) => {
            vec![LogSection::text(titled(&call.to_string()), text)]
        }
        (_, Some(Answer::Tool(Ok(value)))) => vec![LogSection::text(titled("result"), value.to_string())],
        (Call::File(_), _) if let Some(failure) = effect.failure() => {
            vec![LogSection::text(titled("failed"), failure.message)]
        }
        _ => Vec::new(),
    }
}

fn prefix(effect: &Effect) -> Option<String> {
    let request = &effect.request;
    request.tool.clone().or(match request.part {
        JournalPart::Remedy(_) => Some("recovery action".to_owned()),
        JournalPart::Validation(_) => Some("validator".to_owned()),
        JournalPart::Summary { .. } => Some("summary".to_owned()),
        JournalPart::Replan => Some("replanner".to_owned()),
        JournalPart::PatchGate => Some("patch approval".to_owned()),
        _ => (request.attempt > 1).then(|| format!("attempt {}", request.attempt)),
    })
}
