//! What is sent to a provider in each wire format, and how its reply is read.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::server::Server;
use super::team::{KEY, fails, output, solo_at};
use super::wire::{End, WIRES, Wire, function_call, messages, stream, tool_use};

#[test]
fn a_streamed_reply_gives_its_text_its_usage_and_a_log() {
    for wire in WIRES {
        let server = Server::answering([wire.says("Grüße, world")]);
        let sandbox = solo_at(wire, &server.url(), "", "");
        let said = &output(&sandbox)["a"];
        assert_eq!(said["text"], "Grüße, world", "{wire:?}");
        let counts = ["inputTokens", "outputTokens", "cacheReadTokens"].map(|key| said["usage"][key].clone());
        assert_eq!(counts, [11, 7, 4], "{wire:?}");
        sandbox.human("logs last a").exits(0).says("Grüße, world");
    }
}

#[test]
fn a_request_has_the_vendors_path_headers_and_fields() {
    let bearer = format!("Bearer {KEY}");
    let user = json!({"role": "user", "content": "Say hello."});
    let chat = json!({
        "model": "m", "messages": [{"role": "system", "content": "Be brief."}, user], "max_tokens": 50, "top_p": 0.5,
        "stream": true, "stream_options": {"include_usage": true},
    });
    let responses = json!({
        "model": "m", "instructions": "Be brief.", "input": [user], "max_output_tokens": 50, "top_p": 0.5,
        "stream": true, "store": false,
    });
    let messages = json!({
        "model": "m", "system": "Be brief.", "max_tokens": 50, "top_p": 0.5, "stream": true,
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Say hello."}]}],
    });
    for (wire, path, headers, body) in [
        (Wire::Chat, "/v1/chat/completions", &[("authorization", &*bearer)][..], chat),
        (Wire::Responses, "/v1/responses", &[("authorization", &*bearer)], responses),
        (Wire::Messages, "/v1/messages", &[("x-api-key", KEY), ("anthropic-version", "2023-06-01")], messages),
    ] {
        let server = Server::answering([wire.says("Hello.")]);
        let agent = "instructions: Be brief., maxOutputTokens: 50, providerOptions: { topP: 0.5 }";
        output(&solo_at(wire, &server.url(), agent, ""));
        let request = &server.requests()[0];
        assert_eq!((request.url.path(), server.bodies()), (path, vec![body]));
        headers.iter().for_each(|(name, value)| assert_eq!(request.headers[*name], value));
    }
}

#[test]
fn a_tools_result_goes_back_under_the_id_of_its_call() {
    let (arguments, written) = (json!({"cents": 250}), r#"{"cents":250}"#);
    let call = json!({"id": "call_1", "type": "function", "function": {"name": "charge", "arguments": written}});
    let chat = json!([
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "charged\n"},
    ]);
    let responses = json!([
        {"type": "function_call", "call_id": "call_1", "name": "charge", "arguments": written},
        {"type": "function_call_output", "call_id": "call_1", "output": "charged\n"},
    ]);
    let result = json!({"type": "tool_result", "tool_use_id": "call_1", "content": "charged\n", "is_error": false});
    let messages = json!([
        {"role": "assistant", "content": [{"type": "tool_use", "id": "call_1", "name": "charge", "input": arguments}]},
        {"role": "user", "content": [result]},
    ]);
    for (wire, offered, history, expected) in [
        (Wire::Chat, "/tools/0/function/name", "messages", chat),
        (Wire::Responses, "/tools/0/name", "input", responses),
        (Wire::Messages, "/tools/0/name", "messages", messages),
    ] {
        let server = Server::answering([wire.calls("charge", arguments.clone()), wire.says("Done.")]);
        let sandbox = solo_at(wire, &server.url(), "tools: [charge]", "");
        assert_eq!(output(&sandbox)["a"]["text"], "Done.");
        assert_eq!(sandbox.read("charges"), format!("{written}\n"));
        let bodies = server.bodies();
        assert_eq!(bodies[0].pointer(offered).unwrap(), "charge");
        assert_eq!(json!(bodies[1][history].as_array().unwrap()[1..]), expected);
    }
}

#[test]
fn a_server_that_does_not_stream_is_understood() {
    let text = |kind: &str| json!([{"type": kind, "text": "Hello."}]);
    for (wire, whole) in [
        (Wire::Chat, json!({"choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}]})),
        (
            Wire::Responses,
            json!({"status": "completed", "output": [{"type": "message", "content": text("output_text")}]}),
        ),
        (Wire::Messages, json!({"content": text("text"), "stop_reason": "end_turn"})),
    ] {
        let server = Server::answering([ResponseTemplate::new(200).set_body_json(whole)]);
        assert_eq!(output(&solo_at(wire, &server.url(), "", ""))["a"]["text"], "Hello.");
    }
}

#[test]
fn a_reply_cut_by_the_token_limit_or_a_filter_is_paid_for_and_never_an_answer() {
    for wire in WIRES {
        for (end, kind, words) in
            [(End::TokenLimit, "limit", "maxOutputTokens"), (End::Filtered, "provider", "declined")]
        {
            let server = Server::answering([stream(&wire.text("Once upon a", end))]);
            let sandbox = solo_at(wire, &server.url(), "", "retry: { maxAttempts: 3, backoffMs: 1 }");
            fails(&sandbox, kind, words);
            assert_eq!(server.requests().len(), 1);
            assert_eq!(sandbox.inspect("last")["receipt"]["totalTokens"], 18);
        }
    }
}

/// What the second request holds of the first reply, which thought and then called a tool.
fn handed_back(wire: Wire, first: &[Value], history: &str) -> Value {
    let server = Server::answering([stream(first), wire.says("Done.")]);
    output(&solo_at(wire, &server.url(), "tools: [charge], reasoning: { effort: low }", ""));
    server.bodies()[1][history][1].clone()
}

#[test]
fn signed_thinking_is_handed_back_unchanged() {
    let deltas =
        [json!({"type": "thinking_delta", "thinking": "Hm."}), json!({"type": "signature_delta", "signature": "c2ln"})];
    let first = messages([(json!({"type": "thinking", "thinking": ""}), deltas), tool_use("charge", "{}")], "tool_use");
    let thought = &handed_back(Wire::Messages, &first, "messages")["content"][0];
    assert_eq!(*thought, json!({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}));
}

#[test]
fn encrypted_reasoning_is_handed_back_unchanged() {
    let thought = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"});
    let response = json!({"status": "completed", "output": [thought, function_call("charge", "{}")]});
    let first = [json!({"type": "response.completed", "response": response})];
    assert_eq!(handed_back(Wire::Responses, &first, "input"), thought);
}
