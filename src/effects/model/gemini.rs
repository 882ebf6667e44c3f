//! Google's `streamGenerateContent`.

use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::wire::{self, Complaint, Flow, Transcript, Wire};
use crate::run::{Failure, Message, ModelCall, Reply, Stop, ToolCall, Usage};

#[derive(Default)]
pub struct Gemini {
    text: String,
    calls: Vec<ToolCall>,
    /// Every part as it came, since the signature of a thought must go back on the part that bore it.
    parts: Vec<Value>,
    stop: Option<Stop>,
    usage: Usage,
}

/// A piece of a streamed reply, or a whole reply.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Vec<Candidate>,
    prompt_feedback: Value,
    usage_metadata: Option<Tokens>,
    error: Option<Complaint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: Content,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    parts: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    prompt_token_count: u64,
    tool_use_prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

impl Wire for Gemini {
    const PATH: &'static str = "/models";

    fn aim(url: &mut Url, call: &ModelCall) {
        let model = call.model.strip_prefix("models/").unwrap_or(&call.model);
        if let Ok(mut path) = url.path_segments_mut() {
            path.push(&format!("{model}:streamGenerateContent"));
        }
        url.query_pairs_mut().append_pair("alt", "sse");
    }

    fn request(call: &ModelCall) -> Value {
        // Most of its models refuse a schema beside tools, so an agent with tools gets one only when it is corrected.
        let schema = call.schema.as_ref().filter(|_| call.tools.is_empty() || call.is_correction());
        let tools = Vec::from_iter(call.tools.iter().filter(|_| schema.is_none()).map(
            |tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.input_schema}),
        ));
        // The results of one reply's calls are one turn.
        let turns =
            call.messages.chunk_by(|one, next| matches!((&**one, &**next), (Message::Tool(_), Message::Tool(_))));
        let contents = turns.map(|turn| {
            let role = if matches!(*turn[0], Message::Assistant(_)) { "model" } else { "user" };
            json!({"role": role, "parts": Value::from_iter(turn.iter().flat_map(|said| parts(call, said)))})
        });
        json!({
            "systemInstruction": call.instructions.as_ref().map(|text| json!({"parts": [{"text": text}]})),
            "contents": Value::from_iter(contents),
            "tools": (!tools.is_empty()).then(|| json!([{"functionDeclarations": tools}])),
            "generationConfig": Value::from_iter(
                [
                    ("maxOutputTokens", Some(json!(call.max_output_tokens))),
                    ("responseMimeType", schema.map(|_| json!("application/json"))),
                    ("responseJsonSchema", schema.cloned()),
                    ("thinkingConfig", call.reasoning.as_ref().map(|it| json!({"thinkingLevel": it.effort.to_uppercase()}))),
                ]
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
            ),
        })
    }

    fn event(&mut self, data: &str, transcript: &mut Transcript) -> Result<Flow, Failure> {
        let shown = self.text.len();
        self.whole(data)?;
        transcript.say(&self.text[shown..]);
        Ok(Flow::More)
    }

    fn whole(&mut self, json: &str) -> Result<(), Failure> {
        let chunk: Chunk = wire::parse(json)?;
        if let Some(error) = chunk.error {
            return Err(error.failure());
        }
        self.usage = chunk.usage_metadata.map_or(self.usage, Usage::from);
        if let Some(why) = chunk.prompt_feedback["blockReason"].as_str() {
            (self.stop, self.text) = (Some(Stop::Refusal), format!("{}the prompt was blocked ({why})", self.text));
        }
        let Some(candidate) = chunk.candidates.into_iter().next() else { return Ok(()) };
        for part in candidate.content.parts {
            self.text.extend(part["text"].as_str().filter(|_| part["thought"] != true));
            self.calls.extend(part.get("functionCall").map(|asked| ToolCall {
                id: asked["id"].as_str().unwrap_or_default().to_owned(),
                name: asked["name"].as_str().unwrap_or_default().to_owned(),
                arguments: asked.get("args").map_or_else(|| "{}".to_owned(), Value::to_string),
            }));
            self.parts.push(part);
        }
        self.stop = match candidate.finish_reason.as_deref() {
            None | Some("FINISH_REASON_UNSPECIFIED") => self.stop,
            Some("STOP") => Some(Stop::Complete),
            Some("MAX_TOKENS") => Some(Stop::TokenLimit),
            Some("SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII") => Some(Stop::Refusal),
            Some(other) => return Err(wire::ended_short(other)),
        };
        Ok(())
    }

    fn finish(self, call: &ModelCall) -> Option<Reply> {
        let is_signed = self.parts.iter().any(|part| part.get("thoughtSignature").is_some());
        let mut calls = self.calls;
        for (place, unnamed) in calls.iter_mut().enumerate().filter(|(_, asked)| asked.id.is_empty()) {
            unnamed.id = format!("{OWN_ID}{}_{place}", call.turn);
        }
        Some(Reply {
            stop: self.stop?,
            text: self.text,
            tool_calls: calls,
            usage: self.usage,
            continuation: is_signed.then(|| wire::continuation(call, self.parts)),
            ..Reply::default()
        })
    }
}

/// How the id starts of a call that came with none. Such an id is not sent back.
const OWN_ID: &str = "unnamed_";

fn parts(call: &ModelCall, said: &Message) -> Vec<Value> {
    let with_id = |mut part: Value, id: &str| {
        if !id.starts_with(OWN_ID) {
            part["id"] = id.into();
        }
        part
    };
    match said {
        Message::User(text) => vec![json!({"text": text})],
        Message::Tool(result) => {
            let response = json!({(if result.is_error { "error" } else { "output" }): result.content});
            vec![json!({"functionResponse": with_id(json!({"name": result.name, "response": response}), &result.id)})]
        }
        Message::Assistant(reply) if let Some(signed) = wire::handed_back(call, reply) => signed.to_vec(),
        Message::Assistant(reply) => {
            let text = (!reply.text.is_empty() || reply.tool_calls.is_empty()).then(|| json!({"text": reply.text}));
            let calls = reply.tool_calls.iter().map(|asked| {
                json!({"functionCall": with_id(json!({"name": asked.name, "args": wire::arguments(asked)}), &asked.id)})
            });
            text.into_iter().chain(calls).collect()
        }
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self {
            input_tokens: tokens.prompt_token_count.saturating_add(tokens.tool_use_prompt_token_count),
            output_tokens: tokens.candidates_token_count.saturating_add(tokens.thoughts_token_count),
            reasoning_tokens: tokens.thoughts_token_count,
            cache_read_tokens: tokens.cached_content_token_count,
            ..Self::default()
        }
    }
}
