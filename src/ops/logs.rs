//! A task's log: what each of its effects printed or said, in order.

use std::path::PathBuf;

use super::store::Store;
use crate::{
    run::{Answer, Call, Effect, Lane, Message, RunState},
    workflow::TaskIx,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSection {
    /// Such as `stdout`, `attempt 2, stderr` or `writer`.
    pub title: String,
    pub source: LogSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogSource {
    /// Raw bytes, which may still be growing. A stream that stays empty has no file.
    File(PathBuf),
    Text(String),
}

impl Store {
    /// Does no I/O. As a task goes on, sections are only ever added at the end.
    pub fn log(&self, state: &RunState, task: TaskIx) -> Vec<LogSection> {
        let run = state.task(task);
        let mut sections = Vec::new();
        let mut add = |title: String, source| sections.push(LogSection { title, source });
        // A carried result was executed elsewhere, and that run may be gone. Its record has what it printed.
        if let Some(success) = run.success().filter(|_| run.provenance.is_some()) {
            let said = ["stdout", "stderr", "text"].map(|key| Some((key, success.output[key].as_str()?)));
            for (key, text) in said.into_iter().chain([success.text.as_deref().map(|text| ("text", text))]).flatten() {
                add(key.to_owned(), LogSource::Text(text.to_owned()));
            }
        }
        for (number, effect) in state.effects_of(task).filter(|(_, effect)| effect.started_at.is_some()) {
            let [stdout, stderr] = self.layout().logs(&state.effect_id(number)).map(LogSource::File);
            let titled =
                |what: &str| prefix(effect).map_or_else(|| what.to_owned(), |prefix| format!("{prefix}, {what}"));
            match &effect.request.call {
                Call::Command(_) => {
                    add(titled("stdout"), stdout);
                    add(titled("stderr"), stderr);
                }
                Call::Model(call) => {
                    if let Some(Message::User(prompt)) = call.messages.last() {
                        add(titled(&format!("to {}", call.agent)), LogSource::Text(prompt.clone()));
                    }
                    add(titled(&call.agent), stdout);
                    if let Some(Answer::Reply(reply)) = effect.answer() {
                        for tool in &reply.tool_calls {
                            add(format!("{} calls {}", call.agent, tool.name), LogSource::Text(tool.arguments.clone()));
                        }
                    }
                }
                call => match effect.answer() {
                    Some(Answer::Text(Some(text)) | Answer::Tool(Err(text))) => {
                        add(titled(&call.to_string()), LogSource::Text(text.clone()))
                    }
                    Some(Answer::Tool(Ok(value))) => add(titled("result"), LogSource::Text(value.to_string())),
                    _ => {}
                },
            }
        }
        sections
    }
}

fn prefix(effect: &Effect) -> Option<String> {
    let request = &effect.request;
    request.tool.clone().or(match request.lane {
        Lane::Remedy(_) => Some("recovery action".to_owned()),
        Lane::Validation(_) => Some("validator".to_owned()),
        Lane::Replan => Some("replanner".to_owned()),
        Lane::PatchGate => Some("patch approval".to_owned()),
        _ => (request.attempt > 1).then(|| format!("attempt {}", request.attempt)),
    })
}
