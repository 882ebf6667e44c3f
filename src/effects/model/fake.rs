//! The `fake` provider, which follows the script in an agent's `providerOptions`.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::wire::Transcript;
use crate::run::{Failure, ModelCall, Reply, ToolCall, Usage};
use crate::workflow::TextOr;
use crate::workflow::schema::FailureKind;
use crate::workflow::template::as_text;

const PIECE_CHARS: usize = 8;

/// How many calls each provider has had in this process.
#[derive(Default)]
pub struct Fake(Mutex<BTreeMap<String, u64>>);

/// Other keys are left alone: they are for the real provider that the fake stands in for.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Script {
    tool_input: Option<Value>,
    final_text: Option<Value>,
    delay_ms: u64,
    fail_first: u64,
    replies: Vec<TextOr<Line>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Line {
    /// Takes the line out of the sequence: it is said whenever the latest message holds this text.
    when: Option<String>,
    text: Option<Value>,
    tool_calls: Vec<ScriptedCall>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedCall {
    name: String,
    arguments: Option<Value>,
}

impl Fake {
    pub async fn reply(&self, call: &ModelCall, transcript: &mut Transcript) -> Result<Reply, Failure> {
        let script = Script::deserialize(&call.options).map_err(|error| {
            Failure::new(FailureKind::Validation, format!("the agent's `providerOptions` are not a script: {error}"))
        })?;
        let delay = Duration::from_millis(script.delay_ms);
        if self.count(&call.provider_name) <= script.fail_first {
            wait(delay).await;
            return Err(Failure::new(FailureKind::Server, "HTTP 503: scripted by `failFirst`"));
        }

        let turn = call.turn;
        let line = script.line(call, turn);
        let text = line.text.as_ref().map(as_text).unwrap_or_default();
        // The delay is spread over the pieces, so that a slow reply can be watched as it arrives.
        let letters: Vec<_> = text.chars().collect();
        let (start, pieces) = (tokio::time::Instant::now(), letters.len().div_ceil(PIECE_CHARS) as f64);
        for (done, piece) in (1..).zip(letters.chunks(PIECE_CHARS)) {
            wait(delay.mul_f64(f64::from(done) / pieces).saturating_sub(start.elapsed())).await;
            transcript.say(&piece.iter().collect::<String>());
        }
        wait(delay.saturating_sub(start.elapsed())).await;

        let tool_calls = line.tool_calls.into_iter().enumerate().map(|(place, scripted)| ToolCall {
            id: format!("fake_{turn}_{place}"),
            name: scripted.name,
            arguments: scripted.arguments.as_ref().map_or_else(|| "{}".to_owned(), as_text),
        });
        let usage = Usage { input_tokens: 1, output_tokens: 1, ..Usage::default() };
        Ok(Reply { text, tool_calls: tool_calls.collect(), usage, ..Reply::default() })
    }

    /// Counts a call, and returns its number from 1.
    fn count(&self, provider: &str) -> u64 {
        let mut calls = self.0.lock();
        *calls.entry(provider.to_owned()).and_modify(|count| *count += 1).or_insert(1)
    }
}

impl Script {
    fn line(self, call: &ModelCall, turn: usize) -> Line {
        let saying = |text: Value| Line { text: Some(text), ..Line::default() };
        let lines = self.replies.into_iter().map(|line| match line {
            TextOr::Text(text) => saying(text.into()),
            TextOr::Other(line) => line,
        });
        let (cued, sequence): (Vec<_>, Vec<_>) = lines.partition(|line| line.when.is_some());
        let latest = call.messages.last().map_or("", |it| it.text());
        let cued = cued.iter().find(|line| line.when.as_ref().is_some_and(|cue| latest.contains(cue)));
        if let Some(line) = cued.or(sequence.get(turn)).or(sequence.last()) {
            return line.clone();
        }
        match (self.tool_input, call.tools.first()) {
            (arguments @ Some(_), Some(tool)) if turn == 0 => {
                Line { tool_calls: vec![ScriptedCall { name: tool.name.clone(), arguments }], ..Line::default() }
            }
            _ => saying(
                self.final_text.unwrap_or(format!("fake: {}", call.messages.first().map_or("", |it| it.text())).into()),
            ),
        }
    }
}

/// The timer would round even no time up to a millisecond.
async fn wait(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}
