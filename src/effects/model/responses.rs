//! OpenAI's Responses API. Each request carries the whole conversation, so nothing depends on what the server stores.

use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::{self, Complaint, Flow, Tokens, Transcript, Wire};
use crate::run::{Failure, Message, ModelCall, Reply, Stop, ToolCall, Usage};

#[derive(Default)]
pub struct Responses {
    /// The output as the server wrote it, since it may have to be handed back.
    items: Vec<Value>,
    streamed: String,
    stop: Option<Stop>,
    usage: Usage,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum ResponsesEvent {
    #[serde(rename = "response.output_text.delta", alias = "response.refusal.delta")]
    Text { delta: String },
    #[serde(rename = "response.output_item.done")]
    Item { item: Value },
    #[serde(rename = "response.completed", alias = "response.incomplete", alias = "response.failed")]
    End { response: Box<Response> },
    /// The complaint is either the event itself or inside it.
    #[serde(rename = "error")]
    Error { error: Option<Complaint> },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Response {
    status: Option<String>,
    output: Option<Vec<Value>>,
    usage: Option<Tokens>,
    error: Option<Complaint>,
    incomplete_details: Option<Incomplete>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item {
    Message { content: Vec<ContentPart>, phase: Option<String> },
    FunctionCall { call_id: String, name: String, arguments: String },
    Reasoning { encrypted_content: Option<String> },
}

#[derive(Deserialize)]
struct ContentPart {
    text: Option<String>,
    refusal: Option<String>,
}

impl Wire for Responses {
    const PATH: &'static str = "/responses";

    fn request(call: &ModelCall) -> Value {
        // Strict mode takes only schemas with every property required. Arguments and answers are checked here anyway.
        let tools = call.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.input_schema,
                "strict": false,
            })
        });
        let format = |schema| json!({"type": "json_schema", "name": "answer", "schema": schema, "strict": false});
        let mut request = json!({
            "model": call.model,
            "instructions": call.instructions,
            "input": call.messages.iter().flat_map(|said| input(call, said)).collect::<Value>(),
            "tools": (!call.tools.is_empty()).then(|| tools.collect::<Value>()),
            "text": wire::object_schema(call).map(|schema| json!({"format": format(schema)})),
            "max_output_tokens": call.max_output_tokens,
            "store": false,
            "stream": true,
        });
        if let Some(reasoning) = &call.reasoning {
            request["reasoning"] = json!(reasoning);
            request["include"] = json!(["reasoning.encrypted_content"]);
        }
        request
    }

    fn event(&mut self, data: &str, transcript: &mut Transcript) -> Result<Flow, Failure> {
        match wire::parse(data)? {
            ResponsesEvent::Text { delta } => {
                transcript.say(&delta);
                self.streamed.push_str(&delta);
            }
            ResponsesEvent::Item { item } => self.items.push(item),
            ResponsesEvent::End { response } => return self.end(*response).map(|()| Flow::Done),
            ResponsesEvent::Error { error } => return Err(error.map_or_else(|| wire::parse(data), Ok)?.failure()),
            ResponsesEvent::Other => {}
        }
        Ok(Flow::More)
    }

    fn whole(&mut self, json: &str) -> Result<(), Failure> {
        match wire::parse(json)? {
            Response { output: None, error: None, .. } => Ok(()),
            response => self.end(response),
        }
    }

    fn finish(self, call: &ModelCall) -> Option<Reply> {
        let mut reply = Reply { stop: self.stop?, usage: self.usage, ..Reply::default() };
        // llama.cpp says `completed` even of a reply that the limit cut.
        if self.usage.output_tokens >= call.output_limit().0 {
            reply.stop = Stop::TokenLimit;
        }
        let mut has_phases = false;
        // Items of other types, such as a hosted tool's, say nothing that an agent can use.
        for item in self.items.iter().filter_map(|item| Item::deserialize(item).ok()) {
            match item {
                Item::Message { content, phase } => {
                    if content.iter().any(|part| part.refusal.is_some()) {
                        reply.stop = Stop::Refusal;
                    }
                    let is_commentary = phase.as_deref() == Some("commentary") && reply.stop != Stop::Refusal;
                    let text = if is_commentary { reply.commentary.get_or_insert_default() } else { &mut reply.text };
                    text.extend(content.into_iter().filter_map(|part| part.text.or(part.refusal)));
                    has_phases |= phase.is_some();
                }
                Item::FunctionCall { call_id, name, arguments } => {
                    reply.tool_calls.push(ToolCall { id: call_id, name, arguments });
                }
                Item::Reasoning { encrypted_content: Some(sealed) } if !sealed.is_empty() => {
                    reply.continuation = Some(wire::continuation(call, self.items.clone()));
                }
                Item::Reasoning { .. } => {}
            }
        }
        if has_phases && reply.continuation.is_none() {
            // With nothing stored, an item's id would be looked up in vain beside reasoning that cannot be handed back.
            let said = self.items.into_iter().filter(|item| item["type"] != "reasoning").map(|mut item| {
                item.as_object_mut().map(|it| it.remove("id"));
                item
            });
            reply.continuation = Some(wire::continuation(call, said.collect()));
        }
        match &reply.commentary {
            None if reply.text.is_empty() => reply.text = self.streamed,
            // It has only said what it is about to do.
            Some(_) if reply.text.is_empty() && reply.tool_calls.is_empty() && reply.stop == Stop::Complete => {
                reply.stop = Stop::Paused
            }
            _ => {}
        }
        Some(reply)
    }
}

impl Responses {
    fn end(&mut self, response: Response) -> Result<(), Failure> {
        if let Some(error) = response.error {
            return Err(error.failure());
        }
        let reason = response.incomplete_details.and_then(|details| details.reason);
        self.stop = Some(match (response.status.as_deref(), reason.as_deref()) {
            (_, Some("content_filter")) => Stop::Refusal,
            (Some("incomplete"), None) | (_, Some("max_output_tokens" | "max_tokens")) => Stop::TokenLimit,
            (_, Some(other)) => return Err(wire::ended_short(other)),
            (Some("completed") | None, None) => Stop::Complete,
            (Some(status), None) => return Err(Complaint::Text(format!("its status is {status}")).failure()),
        });
        self.usage = response.usage.unwrap_or_default().into();
        if let Some(output) = response.output.filter(|output| !output.is_empty()) {
            self.items = output;
        }
        Ok(())
    }
}

fn input(call: &ModelCall, said: &Message) -> Vec<Value> {
    match said {
        Message::User(text) => vec![json!({"role": "user", "content": text})],
        Message::Tool(result) => {
            vec![json!({"type": "function_call_output", "call_id": result.id, "output": result.content})]
        }
        Message::Assistant(reply) => wire::handed_back(call, reply).map(<[_]>::to_vec).unwrap_or_else(|| {
            let text = (!reply.text.is_empty())
                .then(|| json!({"type": "message", "role": "assistant", "content": reply.text}));
            let calls = reply.tool_calls.iter().map(|asked| {
                let arguments = wire::arguments(asked).to_string();
                json!({"type": "function_call", "call_id": asked.id, "name": asked.name, "arguments": arguments})
            });
            text.into_iter().chain(calls).collect()
        }),
    }
}
