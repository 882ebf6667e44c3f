//! What an agent reports during its turn, as a transcript, an answer and requests for permission.

use std::collections::HashMap;
use std::io::Write;

use serde_json::{Map, Value};
use similar::TextDiff;

use crate::effects::process::Log;
use crate::effects::redact::{Redacting, Redactor};
use crate::run::{FileDiff, PermissionRequest};

pub struct Transcript {
    log: Redacting<Log>,
    redactor: Redactor,
    /// What it has said since its latest call of a tool. What came before that is commentary.
    answer: String,
    is_mid_line: bool,
    /// Each call as far as it is known. An update has only what has changed.
    calls: HashMap<String, Map<String, Value>>,
}

impl Transcript {
    pub fn new(redactor: Redactor, log: Log) -> Self {
        Self { log: redactor.stream(log), redactor, answer: String::new(), is_mid_line: false, calls: HashMap::new() }
    }

    pub fn update(&mut self, update: &Value) {
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => {
                let text = update["content"]["text"].as_str().unwrap_or_default();
                self.answer.push_str(text);
                self.write(text);
            }
            Some(kind @ ("tool_call" | "tool_call_update")) => {
                let call = self.merge(update);
                let title = call["title"].as_str().unwrap_or("a tool");
                if kind == "tool_call" {
                    self.answer.clear();
                    self.line(&format!("calls {title}"));
                }
                if let Some(status @ ("completed" | "failed")) = update["status"].as_str() {
                    self.line(&format!("{status}: {title}"));
                    self.results(&call);
                }
            }
            _ => {}
        }
    }

    /// With secrets masked, since it is stored.
    pub fn request(&mut self, call: &Value) -> PermissionRequest {
        let call = self.merge(call);
        let call = self.redactor.value(call);
        let diffs = diffs_of(&call);
        PermissionRequest {
            title: call["title"].as_str().or(call["kind"].as_str()).unwrap_or("use a tool").to_owned(),
            input: Some(call["rawInput"].clone()).filter(|it| !it.is_null() && diffs.is_empty()),
            diffs,
        }
    }

    /// A line of omatui's own.
    pub fn line(&mut self, text: &str) {
        self.write(&format!("{}· {text}\n", if self.is_mid_line { "\n" } else { "" }));
    }

    /// Gives the answer.
    pub fn finish(mut self) -> String {
        let _ = self.log.flush();
        self.answer
    }

    fn merge(&mut self, update: &Value) -> Value {
        let call = self.calls.entry(update["toolCallId"].to_string()).or_default();
        let changed = update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        call.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
        call.clone().into()
    }

    fn results(&mut self, call: &Value) {
        for text in contents(call).filter_map(|it| it["content"]["text"].as_str()) {
            self.write(&format!("{}\n", text.trim_end()));
        }
        for FileDiff { path, before, after } in diffs_of(call) {
            self.write(&TextDiff::from_lines(&before, &after).unified_diff().header(&path, &path).to_string());
        }
    }

    /// The ledger holds the answer, so a log that cannot be written fails nothing.
    fn write(&mut self, text: &str) {
        self.is_mid_line = text.chars().next_back().map_or(self.is_mid_line, |last| last != '\n');
        let _ = self.log.write_all(text.as_bytes());
    }
}

fn contents(call: &Value) -> impl Iterator<Item = &Value> {
    call["content"].as_array().into_iter().flatten()
}

fn diffs_of(call: &Value) -> Vec<FileDiff> {
    let diff = |it: &Value| {
        let [path, before, after] =
            ["path", "oldText", "newText"].map(|key| it[key].as_str().unwrap_or_default().to_owned());
        FileDiff { path, before, after }
    };
    contents(call).filter(|it| it["type"] == "diff").map(diff).collect()
}
