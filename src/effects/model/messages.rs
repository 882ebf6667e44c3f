//! Anthropic's Messages API. Its own structured output refuses most ordinary schemas, so one is asked for in words.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::wire::{self, Complaint, Flow, Transcript, Wire};
use crate::run::{Failure, Message, ModelCall, Reply, Stop, ToolCall, Usage};

const API_VERSION: &str = "2023-06-01";

#[derive(Default)]
pub struct Messages {
    blocks: BTreeMap<usize, ContentBlock>,
    stop: Option<Stop>,
    tokens: MessagesTokens,
    explanation: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum MessagesEvent {
    MessageStart {
        message: MessagesReply,
    },
    ContentBlockStart {
        index: usize,
        content_block: ContentBlock,
    },
    ContentBlockDelta {
        index: usize,
        delta: MessagesDelta,
    },
    MessageDelta {
        delta: MessagesReply,
        usage: Option<MessagesTokens>,
    },
    MessageStop,
    Error {
        error: Complaint,
    },
    #[serde(other)]
    Other,
}

/// A message, or what has changed in one.
#[derive(Deserialize)]
struct MessagesReply {
    content: Option<Vec<ContentBlock>>,
    stop_reason: Option<String>,
    stop_details: Option<StopDetails>,
    usage: Option<MessagesTokens>,
    error: Option<Complaint>,
}

#[derive(Deserialize)]
struct StopDetails {
    explanation: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentBlock {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        #[serde(default)]
        input: Value,
        /// The input as far as it has streamed.
        #[serde(skip)]
        partial: String,
    },
    Thinking {
        thinking: String,
        #[serde(default)]
        signature: String,
    },
    RedactedThinking {
        data: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct MessagesDelta {
    text: Option<String>,
    partial_json: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
}

/// Each count is a running total, and `input_tokens` leaves out what was cached.
#[derive(Clone, Copy, Default, Deserialize)]
struct MessagesTokens {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Clone, Copy, Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

impl Wire for Messages {
    const PATH: &'static str = "/messages";

    fn headers(call: &ModelCall, key: Option<&str>) -> Vec<(&'static str, String)> {
        let version = ("anthropic-version", call.provider.api_version.as_deref().unwrap_or(API_VERSION).to_owned());
        key.map(|key| ("x-api-key", key.to_owned())).into_iter().chain([version]).collect()
    }

    fn request(call: &ModelCall) -> Value {
        // The results of one turn's calls must share a message, and no message may be empty.
        let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
        for (role, content) in call.messages.iter().map(|said| content(call, said)).filter(|turn| !turn.1.is_empty()) {
            match turns.last_mut() {
                Some((last, blocks)) if *last == role => blocks.extend(content),
                _ => turns.push((role, content)),
            }
        }
        let tools = (call.tools.iter())
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}));
        json!({
            "model": call.model,
            "system": call.instructions,
            "messages": turns.iter().map(|(role, content)| json!({"role": role, "content": content})).collect::<Value>(),
            "tools": (!call.tools.is_empty()).then(|| tools.collect::<Value>()),
            "thinking": call.reasoning.as_ref().map(|_| json!({"type": "adaptive"})),
            "output_config": call.reasoning.as_ref().map(|reasoning| json!({"effort": reasoning.effort})),
            "max_tokens": call.max_output_tokens,
            "stream": true,
        })
    }

    fn event(&mut self, data: &str, transcript: &mut Transcript) -> Result<Flow, Failure> {
        match wire::parse(data)? {
            MessagesEvent::MessageStart { message } => self.update(MessagesReply { stop_reason: None, ..message })?,
            MessagesEvent::ContentBlockStart { index, content_block } => drop(self.blocks.insert(index, content_block)),
            MessagesEvent::ContentBlockDelta { index, delta } => {
                transcript.say(delta.text.as_deref().unwrap_or_default());
                match self.blocks.entry(index).or_insert(ContentBlock::Text { text: String::new() }) {
                    ContentBlock::Text { text } => text.extend(delta.text),
                    ContentBlock::ToolUse { partial, .. } => partial.extend(delta.partial_json),
                    ContentBlock::Thinking { thinking, signature } => {
                        thinking.extend(delta.thinking);
                        signature.extend(delta.signature);
                    }
                    ContentBlock::RedactedThinking { .. } | ContentBlock::Other => {}
                }
            }
            MessagesEvent::MessageDelta { delta, usage } => self.update(MessagesReply { usage, ..delta })?,
            MessagesEvent::MessageStop => {
                self.stop.get_or_insert(Stop::Complete);
                return Ok(Flow::Done);
            }
            MessagesEvent::Error { error } => return Err(error.failure()),
            MessagesEvent::Other => {}
        }
        Ok(Flow::More)
    }

    fn whole(&mut self, json: &str) -> Result<(), Failure> {
        self.update(wire::parse(json)?)
    }

    fn finish(self, call: &ModelCall) -> Option<Reply> {
        let mut reply = Reply { stop: self.stop?, usage: self.tokens.usage(), ..Reply::default() };
        let (mut items, mut thought) = (Vec::new(), false);
        for mut block in self.blocks.into_values() {
            match &mut block {
                ContentBlock::Text { text } if !text.is_empty() => reply.text.push_str(text),
                ContentBlock::ToolUse { id, name, input, partial } => {
                    let arguments =
                        if partial.is_empty() && input.is_object() { &input.to_string() } else { &*partial };
                    let asked = ToolCall { id: id.clone(), name: name.clone(), arguments: arguments.clone() };
                    *input = wire::arguments(&asked);
                    reply.tool_calls.push(asked);
                }
                ContentBlock::Thinking { .. } | ContentBlock::RedactedThinking { .. } => thought = true,
                ContentBlock::Text { .. } | ContentBlock::Other => continue,
            }
            items.push(json!(block));
        }
        reply.text = self.explanation.filter(|_| reply.stop == Stop::Refusal).unwrap_or(reply.text);
        // Signed thinking must come back unchanged, in its place among the other blocks.
        reply.continuation = thought.then(|| wire::continuation(call, items));
        Some(reply)
    }
}

impl Messages {
    fn update(&mut self, message: MessagesReply) -> Result<(), Failure> {
        if let Some(error) = message.error {
            return Err(error.failure());
        }
        self.blocks.extend(message.content.into_iter().flatten().enumerate());
        self.tokens = message.usage.unwrap_or_default().or(self.tokens);
        self.stop = match message.stop_reason.as_deref() {
            None => self.stop,
            Some("end_turn" | "stop_sequence" | "tool_use") => Some(Stop::Complete),
            Some("max_tokens") => Some(Stop::TokenLimit),
            Some("model_context_window_exceeded") => Some(Stop::WindowFull),
            Some("pause_turn") => Some(Stop::Paused),
            Some("refusal") => Some(Stop::Refusal),
            Some(other) => return Err(wire::ended_short(other)),
        };
        self.explanation = message.stop_details.and_then(|it| it.explanation).or(self.explanation.take());
        Ok(())
    }
}

impl MessagesTokens {
    fn or(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.or(earlier.input_tokens),
            output_tokens: self.output_tokens.or(earlier.output_tokens),
            cache_read_input_tokens: self.cache_read_input_tokens.or(earlier.cache_read_input_tokens),
            cache_creation_input_tokens: self.cache_creation_input_tokens.or(earlier.cache_creation_input_tokens),
            output_tokens_details: self.output_tokens_details.or(earlier.output_tokens_details),
        }
    }

    fn usage(self) -> Usage {
        let (read, written) =
            (self.cache_read_input_tokens.unwrap_or(0), self.cache_creation_input_tokens.unwrap_or(0));
        Usage {
            input_tokens: self.input_tokens.unwrap_or(0).saturating_add(read).saturating_add(written),
            output_tokens: self.output_tokens.unwrap_or(0),
            reasoning_tokens: self.output_tokens_details.and_then(|details| details.thinking_tokens).unwrap_or(0),
            cache_read_tokens: read,
            cache_write_tokens: written,
            cost_microusd: None,
        }
    }
}

/// A message's role and blocks.
fn content(call: &ModelCall, said: &Message) -> (&'static str, Vec<Value>) {
    let text = |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text})).into_iter();
    match said {
        Message::User(prompt) => ("user", text(prompt).collect()),
        Message::Tool(result) => {
            let (id, content, is_error) = (&result.id, &result.content, result.is_error);
            ("user", vec![json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error})])
        }
        Message::Assistant(reply) => {
            let calls = reply.tool_calls.iter().map(
                |asked| json!({"type": "tool_use", "id": asked.id, "name": asked.name, "input": wire::arguments(asked)}),
            );
            let rebuilt = || text(&reply.text).chain(calls).collect();
            ("assistant", wire::handed_back(call, reply).map_or_else(rebuilt, <[_]>::to_vec))
        }
    }
}
