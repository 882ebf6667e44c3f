//! Where providers differ from the plainest reading of their formats.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::server::Server;
use super::team::{append, fails, output, solo_at};
use super::wire::Wire::{self, Chat, Messages, Responses};
use super::wire::{End, WIRES, function_call, messages, stream};
use crate::support::Sandbox;

/// An agent whose model gives these replies, and that is not retried.
fn hearing(wire: Wire, replies: impl Into<Vec<ResponseTemplate>>, agent: &str) -> (Server, Sandbox) {
    let server = Server::answering(replies);
    let sandbox = solo_at(wire, &server.url(), &format!("tools: [charge], {agent}"), "retry: { maxAttempts: 1 }");
    (server, sandbox)
}

fn whole(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

fn phased(phase: &str, text: &str) -> Value {
    json!({ "type": "message", "id": "msg_1", "role": "assistant", "phase": phase, "content": [{ "type": "output_text", "text": text }] })
}

fn response(items: &[Value]) -> ResponseTemplate {
    whole(json!({ "status": "completed", "output": items }))
}

fn chunk(delta: Value, reason: Option<&str>) -> Value {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }] })
}

#[test]
fn commentary_is_no_part_of_an_answer_and_is_sent_back_with_its_phase() {
    let replies = [
        response(&[phased("commentary", "I will charge."), function_call("charge", "{}")]),
        response(&[phased("commentary", r#"{"accept": true}"#)]),
        response(&[
            phased("commentary", r#"A pass would be {"accept": true}."#),
            phased("final_answer", r#"{"accept": false}"#),
        ]),
    ];
    let (server, sandbox) = hearing(Responses, replies, "structuredOutput: { type: object }");
    assert_eq!(output(&sandbox)["a"], json!({ "accept": false }));
    let input = server.bodies()[2]["input"].clone();
    assert_eq!([&input[1]["phase"], &input[2]["call_id"], &input[4]["phase"]], ["commentary", "call_1", "commentary"]);
}

#[test]
fn what_a_chat_server_needs_of_its_reasoning_is_sent_back() {
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let call = json!({ "index": 0, "id": "c", "function": { "name": "charge", "arguments": "{}" }, "extra_content": signature });
    let detail = |text: &str, signature: Value| json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]);
    let sealed = json!({ "type": "reasoning.encrypted", "index": 0, "data": "abc" });
    let thinking = stream(&[
        chunk(json!({ "reasoning": "Let ", "reasoning_details": detail("Let ", Value::Null) }), None),
        chunk(json!({ "reasoning": "me.", "reasoning_details": detail("me.", json!("sig")) }), None),
        chunk(json!({ "reasoning_details": [sealed], "tool_calls": [call] }), Some("tool_calls")),
    ]);
    let (server, sandbox) = hearing(Chat, [thinking, Chat.says("Done.")], "");
    output(&sandbox);
    let said = server.bodies()[1]["messages"][1].clone();
    assert_eq!((&said["reasoning"], &said["tool_calls"][0]["extra_content"]), (&json!("Let me."), &signature));
    assert_eq!(said["reasoning_details"], json!([detail("Let me.", json!("sig"))[0], sealed]));
}

fn ending_with(reason: &str) -> ResponseTemplate {
    let deltas = ["Hal", "f."].map(|it| json!({ "type": "text_delta", "text": it }));
    stream(&messages([(json!({ "type": "text", "text": "" }), deltas)], reason))
}

#[test]
fn only_a_known_good_end_is_a_success() {
    let starved = stream(&[chunk(json!({ "content": "Half" }), Some("insufficient_system_resource")), json!("[DONE]")]);
    let unfinished =
        whole(json!({ "status": "incomplete", "incomplete_details": { "reason": "steered" }, "output": [] }));
    for (wire, reply, kind, words) in [
        (Chat, starved, "server", "insufficient_system_resource"),
        (Responses, unfinished, "server", "steered"),
        (Messages, ending_with("schema_enforcement_failed"), "server", "schema_enforcement_failed"),
        (Messages, ending_with("model_context_window_exceeded"), "limit", "`context.maxTokens`"),
    ] {
        fails(&hearing(wire, [reply], "").1, kind, words);
    }
}

#[test]
fn a_paused_turn_is_handed_back_and_goes_on() {
    let (server, sandbox) = hearing(Messages, [ending_with("pause_turn"), Messages.says("Whole.")], "");
    assert_eq!(output(&sandbox)["a"]["text"], "Whole.");
    assert_eq!(
        server.bodies()[1]["messages"][1],
        json!({ "role": "assistant", "content": [{ "type": "text", "text": "Half." }] })
    );
}

#[test]
fn a_cut_reply_is_held_against_the_limit_that_was_sent() {
    let agent = "maxOutputTokens: 5, providerOptions: { maxOutputTokens: 900 }";
    assert_eq!(output(&hearing(Responses, [Responses.says("Whole.")], agent).1)["a"]["text"], "Whole.");
    for wire in WIRES {
        let (_server, sandbox) =
            hearing(wire, [stream(&wire.text("Hal", End::TokenLimit))], "providerOptions: { max_tokens: 7 }");
        fails(&sandbox, "limit", "cut at 7 tokens; raise `providerOptions.max_tokens`");
    }
}

#[test]
fn tokens_that_are_only_in_the_total_count_against_the_budget() {
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 500 });
    let (_server, sandbox) =
        hearing(Chat, [whole(json!({ "choices": [{ "message": { "content": "Hi." } }], "usage": usage }))], "");
    append(&sandbox, "runtime: { budgets: { maxTotalTokens: 100 } }");
    sandbox.human("run flow.yaml").exits(4).says("the run needs 500");
}

#[test]
fn azure_gets_the_name_of_the_limit_that_its_reasoning_models_take() {
    let (server, sandbox) = hearing(Chat, [Chat.says("Hi.")], "");
    sandbox.edit("flow.yaml", "credential:", "apiVersion: 2025-04-01-preview, credential:");
    output(&sandbox);
    assert_eq!(
        [&server.bodies()[0]["max_completion_tokens"], &server.bodies()[0]["max_tokens"]],
        [&json!(8192), &Value::Null]
    );
}

#[test]
fn an_account_with_no_credit_is_not_retried() {
    let error =
        json!({ "message": "You exceeded your quota.", "type": "insufficient_quota", "code": "insufficient_quota" });
    let (server, sandbox) =
        hearing(Responses, [ResponseTemplate::new(429).set_body_json(json!({ "error": error }))], "");
    sandbox.edit("flow.yaml", "maxAttempts: 1", "maxAttempts: 3");
    fails(&sandbox, "provider", "exceeded your quota");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_refusal_is_given_with_its_explanation() {
    let why = "This could enable harm.";
    let details = json!({ "type": "refusal", "category": "cyber", "explanation": why });
    for (wire, reply) in [
        (
            Chat,
            whole(json!({ "choices": [{ "message": { "content": null, "refusal": why }, "finish_reason": "stop" }] })),
        ),
        (Responses, response(&[json!({ "type": "message", "content": [{ "type": "refusal", "refusal": why }] })])),
        (Messages, whole(json!({ "content": [], "stop_reason": "refusal", "stop_details": details }))),
        (
            Messages,
            stream(&[
                json!({ "type": "message_delta", "delta": { "stop_reason": "refusal", "stop_details": details } }),
            ]),
        ),
    ] {
        fails(&hearing(wire, [reply], "").1, "provider", why);
    }
}

#[test]
fn a_tools_schema_always_says_that_it_is_an_object() {
    let (server, sandbox) = hearing(Messages, [Messages.says("Hi.")], "");
    sandbox.edit("flow.yaml", "effect: once", "effect: once, inputSchema: { required: [n] }");
    output(&sandbox);
    assert_eq!(server.bodies()[0]["tools"][0]["input_schema"], json!({ "type": "object", "required": ["n"] }));
}

#[test]
#[ignore = "needs the vendors' client libraries: run .ci/vendors"]
fn the_vendors_own_clients_take_our_requests_and_our_mocks_replies() {
    for wire in WIRES {
        let agent =
            "toolPreset: full, instructions: Be brief., reasoning: { effort: low }, structuredOutput: { type: object }";
        let replies = || [wire.calls("charge", json!({ "n": 1 })), wire.says("Prose."), wire.says("{}")];
        let (server, sandbox) = hearing(wire, replies(), agent);
        sandbox.edit("flow.yaml", "tools: [charge]", "tools: [charge, bash, file_read, file_edit]");
        output(&sandbox);
        sandbox.write("requests.json", json!(server.bodies()).to_string());
        sandbox.write("check.py", include_str!("vendors.py"));
        let mock = Server::answering(replies());
        let checked = sandbox.shell(&format!("python3 check.py {} {}", wire.kind(), mock.url())).exits(0);
        assert_eq!(checked.stdout, "charge {\"n\": 1} 11 7\nProse. 11 7\n{} 11 7\n", "{wire:?}");
    }
}

#[test]
fn tokens_that_a_server_does_not_count_are_estimated() {
    let reply =
        whole(json!({ "choices": [{ "message": { "content": "abc".repeat(500) } }], "usage": { "prompt_tokens": 9 } }));
    let (_server, sandbox) = hearing(Chat, [reply], "");
    append(&sandbox, "runtime: { budgets: { maxOutputTokens: 100 } }");
    sandbox.human("run flow.yaml").exits(4).says("the run needs 500");
}
