//! Streamed replies in each of the three wire formats. Each uses 11 input tokens and 7 output tokens.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Chat,
    Responses,
    Messages,
}

pub const WIRES: [Wire; 3] = [Wire::Chat, Wire::Responses, Wire::Messages];

#[derive(Clone, Copy)]
pub enum End {
    Complete,
    TokenLimit,
    Filtered,
}

impl Wire {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Chat => "openai_compatible",
            Self::Responses => "openai",
            Self::Messages => "anthropic",
        }
    }

    pub fn says(self, text: &str) -> ResponseTemplate {
        stream(&self.text(text, End::Complete))
    }

    /// The call's id is always `call_1`.
    pub fn calls(self, tool: &str, arguments: impl ToString) -> ResponseTemplate {
        let arguments = arguments.to_string();
        stream(&match self {
            Self::Chat => {
                let piece = |call: Value| json!({"tool_calls": [call]});
                let [head, tail] = halves(&arguments);
                let first = json!({"index": 0, "id": "call_1", "function": {"name": tool, "arguments": head}});
                chat([piece(first), piece(json!({"index": 0, "function": {"arguments": tail}}))], "tool_calls")
            }
            Self::Responses => responses([], function_call(tool, &arguments), None),
            Self::Messages => messages([tool_use(tool, &arguments)], "tool_use"),
        })
    }

    /// The events of a reply whose text comes in two pieces.
    pub fn text(self, text: &str, end: End) -> Vec<Value> {
        let pieces = halves(text);
        let pick = |reasons: [&'static str; 3]| reasons[end as usize];
        match self {
            Self::Chat => chat(pieces.map(|it| json!({"content": it})), pick(["stop", "length", "content_filter"])),
            Self::Responses => responses(
                pieces.map(|it| json!({"type": "response.output_text.delta", "delta": it})),
                json!({
                    "type": "message", "id": "msg_1", "status": "completed", "role": "assistant",
                    "content": [{"type": "output_text", "text": text, "annotations": []}],
                }),
                Some(pick(["", "max_output_tokens", "content_filter"])).filter(|reason| !reason.is_empty()),
            ),
            Self::Messages => {
                let deltas = pieces.map(|it| json!({"type": "text_delta", "text": it}));
                messages([(json!({"type": "text", "text": ""}), deltas)], pick(["end_turn", "max_tokens", "refusal"]))
            }
        }
    }
}

pub fn stream(events: &[Value]) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_raw(framed(events), "text/event-stream")
}

/// Server-sent events.
pub fn framed(events: &[Value]) -> String {
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(marker), _) => format!("data: {marker}\n\n"),
        (None, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

pub fn status(code: u16, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(code).set_body_json(json!({"error": {"type": "error", "message": message}}))
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn chat(deltas: [Value; 2], reason: &str) -> Vec<Value> {
    let end = [
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}),
        json!({"choices": [], "usage": {
            "prompt_tokens": 11, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 4},
        }}),
        json!("[DONE]"),
    ];
    let chunk = |delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null});
    deltas.into_iter().map(chunk).chain(end).collect()
}

pub fn function_call(tool: &str, arguments: &str) -> Value {
    json!({"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": tool, "arguments": arguments})
}

fn responses(deltas: impl IntoIterator<Item = Value>, item: Value, incomplete: Option<&str>) -> Vec<Value> {
    let status = if incomplete.is_some() { "incomplete" } else { "completed" };
    let response = json!({
        "status": status, "output": [item], "error": null,
        "incomplete_details": incomplete.map(|reason| json!({"reason": reason})),
        "usage": {"input_tokens": 11, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 4}},
    });
    let end = [
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": format!("response.{status}"), "response": response}),
    ];
    let start = json!({"type": "response.created", "response": {"status": "in_progress", "output": []}});
    [start].into_iter().chain(deltas).chain(end).collect()
}

/// A content block as it starts, and its deltas.
pub type Block = (Value, [Value; 2]);

pub fn tool_use(tool: &str, arguments: &str) -> Block {
    let deltas = halves(arguments).map(|it| json!({"type": "input_json_delta", "partial_json": it}));
    (json!({"type": "tool_use", "id": "call_1", "name": tool, "input": {}}), deltas)
}

pub fn messages(blocks: impl IntoIterator<Item = Block>, reason: &str) -> Vec<Value> {
    let usage = json!({"input_tokens": 7, "cache_read_input_tokens": 4, "output_tokens": 1});
    let mut events =
        vec![json!({"type": "message_start", "message": {"content": [], "stop_reason": null, "usage": usage}})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.extend([json!({"type": "ping"}), json!({"type": "content_block_stop", "index": index})]);
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 7}}));
    events.push(json!({"type": "message_stop"}));
    events
}
