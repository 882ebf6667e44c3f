//! Chat completions, as llama.cpp, Ollama, vLLM and OpenRouter speak them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{self, Complaint, Flow, Tokens, Transcript, Wire};
use crate::run::{Failure, Message, ModelCall, Reply, Stop, ToolCall, Usage};
use crate::workflow::schema::{Data, Provider};

#[derive(Default)]
pub struct Chat {
    text: String,
    /// What the server wants back with this reply, by its field in the message.
    thoughts: Data,
    /// The same for each call, by its place.
    extras: BTreeMap<usize, Value>,
    calls: Vec<ToolCall>,
    /// Which of `calls` the server means by each of its indexes.
    positions: BTreeMap<usize, usize>,
    stop: Option<Stop>,
    refused: bool,
    usage: Usage,
}

/// A piece of a streamed reply, or a whole reply.
#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<ChatChoice>>,
    usage: Option<Tokens>,
    error: Option<Complaint>,
}

#[derive(Deserialize)]
struct ChatChoice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    /// DeepSeek's and llama.cpp's name, vLLM's, and OpenRouter's signed form.
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<usize>,
    id: Option<String>,
    function: Option<Function>,
    /// Gemini's signature of its thoughts.
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<String>,
}

impl Wire for Chat {
    const PATH: &'static str = "/chat/completions";

    fn request(call: &ModelCall) -> Value {
        let system = call.instructions.as_ref().map(|text| json!({"role": "system", "content": text}));
        let messages: Vec<_> = system.into_iter().chain(call.messages.iter().map(|said| message(call, said))).collect();
        // Local servers enforce a schema with a grammar that leaves no way to call a tool. So an agent with tools is
        // held to its schema only when it is corrected.
        let schema = wire::object_schema(call).filter(|_| call.tools.is_empty() || call.is_correction());
        let tools: Vec<_> = (call.tools.iter().filter(|_| schema.is_none()))
            .map(|tool| json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema}))
            .map(|function| json!({"type": "function", "function": function}))
            .collect();
        // OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
        let has_new_name =
            call.options.keys().any(|it| matches!(it.as_str(), "maxCompletionTokens" | "max_completion_tokens"));
        let limit = if has_new_name || is_openais(&call.provider) { "max_completion_tokens" } else { "max_tokens" };
        json!({
            "model": call.model,
            "messages": messages,
            "tools": (!tools.is_empty()).then_some(tools),
            "response_format":
                schema.map(|schema| json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}})),
            "reasoning_effort": call.reasoning.as_ref().map(|reasoning| &reasoning.effort),
            limit: call.max_output_tokens,
            "stream": true,
            "stream_options": {"include_usage": true},
        })
    }

    fn event(&mut self, data: &str, transcript: &mut Transcript) -> Result<Flow, Failure> {
        if data.trim() == "[DONE]" {
            self.stop.get_or_insert(Stop::Complete);
            return Ok(Flow::Done);
        }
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
        self.usage = chunk.usage.map_or(self.usage, Usage::from);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        self.stop = match choice.finish_reason.as_deref() {
            None | Some("") => self.stop.or(choice.message.as_ref().map(|_| Stop::Complete)),
            Some("length" | "model_length") => Some(Stop::TokenLimit),
            Some("content_filter") => Some(Stop::Refusal),
            Some("stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "stop_sequence" | "end_turn") => {
                Some(Stop::Complete)
            }
            Some(other) => return Err(wire::ended_short(other)),
        };
        let delta = choice.delta.or(choice.message).unwrap_or_default();
        self.refused |= delta.refusal.as_ref().is_some_and(|refusal| !refusal.is_empty());
        self.text.extend(delta.content.into_iter().chain(delta.refusal));
        self.think("reasoning_content", delta.reasoning_content);
        self.think("reasoning", delta.reasoning);
        delta.reasoning_details.into_iter().flatten().for_each(|piece| self.extend_details(piece));
        for (place, piece) in delta.tool_calls.into_iter().flatten().enumerate() {
            self.extend_call(piece.index.unwrap_or(place), piece);
        }
        Ok(())
    }

    fn finish(mut self, call: &ModelCall) -> Option<Reply> {
        for (place, unnamed) in self.calls.iter_mut().enumerate().filter(|(_, asked)| asked.id.is_empty()) {
            unnamed.id = format!("call_{}_{place}", call.turn);
        }
        let mid_thought = !(self.calls.is_empty() || self.thoughts.is_empty() && self.extras.is_empty());
        let extras = (0..self.calls.len()).map(|place| self.extras.remove(&place).unwrap_or_default());
        let kept = [self.thoughts.into()].into_iter().chain(extras).collect();
        Some(Reply {
            masked: None,
            commentary: None,
            stop: self.stop.map(|stop| if self.refused { Stop::Refusal } else { stop })?,
            text: self.text,
            tool_calls: self.calls,
            usage: self.usage,
            continuation: mid_thought.then(|| wire::continuation(call, kept)),
        })
    }
}

impl Chat {
    fn think(&mut self, field: &str, piece: Option<String>) {
        if let Some(piece) = piece.filter(|it| !it.is_empty())
            && let Value::String(text) = self.thoughts.entry(field).or_insert_with(|| "".into())
        {
            text.push_str(&piece);
        }
    }

    /// Text and summaries are streamed in pieces, whose signature comes with the last.
    fn extend_details(&mut self, piece: Value) {
        let Value::Array(details) = self.thoughts.entry("reasoning_details").or_insert_with(|| json!([])) else {
            return;
        };
        let is_same_block = |it: &&mut Value| {
            it["type"] != "reasoning.encrypted" && (&it["type"], &it["index"]) == (&piece["type"], &piece["index"])
        };
        let (Some(Value::Object(block)), Some(fields)) = (details.last_mut().filter(is_same_block), piece.as_object())
        else {
            return details.push(piece);
        };
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null() && *value != "") {
            match (block.entry(name).or_insert(Value::Null), value) {
                (Value::String(text), Value::String(more)) if name == "text" || name == "summary" => {
                    text.push_str(more)
                }
                (field, _) => *field = value.clone(),
            }
        }
    }

    /// Some servers give every call the index 0, so a new id starts a new call too.
    fn extend_call(&mut self, index: usize, piece: CallDelta) {
        let id = piece.id.unwrap_or_default();
        let known = self.positions.get(&index).copied().filter(|at| id.is_empty() || self.calls[*at].id == id);
        let position = known.unwrap_or_else(|| {
            self.calls.push(ToolCall { id, name: String::new(), arguments: String::new() });
            self.calls.len() - 1
        });
        self.positions.insert(index, position);
        self.extras.extend(piece.extra_content.map(|extra| (position, extra)));
        let (call, function) = (&mut self.calls[position], piece.function.unwrap_or_default());
        if call.name.is_empty() {
            call.name.extend(function.name);
        }
        call.arguments.extend(function.arguments);
    }
}

/// Azure's deployments are told by their host, or by the version that only they ask for.
fn is_openais(provider: &Provider) -> bool {
    let url = provider.endpoint().and_then(|it| url::Url::parse(it).ok());
    let is_theirs = |host: &str| {
        host == "api.openai.com"
            || host.ends_with(".openai.azure.com")
            || host.ends_with(".cognitiveservices.azure.com")
    };
    provider.api_version.is_some() || url.is_some_and(|it| it.host_str().is_some_and(is_theirs))
}

/// The start and the end of a text that has more than `most` bytes.
fn excerpt(text: &str, most: Option<u64>) -> String {
    let Some(half) = most.filter(|most| text.len() as u64 > *most).map(|most| most as usize / 2) else {
        return text.to_owned();
    };
    format!("{}…{}", &text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..])
}

fn message(call: &ModelCall, said: &Message) -> Value {
    match said {
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Tool(result) => json!({"role": "tool", "tool_call_id": result.id, "content": result.content}),
        Message::Assistant(reply) => {
            let mut message = json!({"role": "assistant", "content": reply.text});
            if !reply.tool_calls.is_empty() {
                let calls = reply.tool_calls.iter().map(|asked| {
                    let function = json!({"name": asked.name, "arguments": wire::arguments(asked).to_string()});
                    json!({"id": asked.id, "type": "function", "function": function})
                });
                message["tool_calls"] = calls.collect();
            }
            match wire::handed_back(call, reply) {
                Some([Value::Object(thoughts), ..]) if let Some(most) = call.options.get("reasoningAsText") => {
                    let thought = thoughts.values().find_map(Value::as_str).map(|text| excerpt(text, most.as_u64()));
                    let thought = thought.map(|text| format!("<thinking>{text}</thinking>"));
                    message["content"] = (thought.unwrap_or_default() + &reply.text).into();
                }
                Some([Value::Object(thoughts), extras @ ..]) => {
                    thoughts.iter().for_each(|(field, thought)| message[field] = thought.clone());
                    let calls = message["tool_calls"].as_array_mut().into_iter().flatten().zip(extras);
                    calls
                        .filter(|(_, extra)| !extra.is_null())
                        .for_each(|(asked, extra)| asked["extra_content"] = extra.clone());
                }
                // As format 1 stored it.
                Some([reasoning]) => message["reasoning_content"] = reasoning.clone(),
                _ => {}
            }
            message
        }
    }
}
