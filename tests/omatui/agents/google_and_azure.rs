//! The providers `google` and `azure_openai`.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::server::Server;
use super::team::{KEY, fails, output, solo};
use super::wire::{Wire, stream};
use crate::support::Sandbox;

fn of_kind(kind: &str, server: &Server, agent: &str) -> Sandbox {
    let sandbox = solo(server, &format!("tools: [charge], {agent}"), "retry: { maxAttempts: 1 }");
    sandbox.edit("flow.yaml", "openai_compatible", kind);
    sandbox
}

fn piece(parts: Value, reason: Option<&str>) -> Value {
    let usage = json!({ "promptTokenCount": 11, "candidatesTokenCount": 4, "thoughtsTokenCount": 3 });
    json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": reason }], "usageMetadata": usage })
}

pub fn gemini_says(text: &str) -> ResponseTemplate {
    let thought = json!([{ "text": "Hmm.", "thought": true }]);
    stream(&[piece(thought, None), piece(json!([{ "text": text }]), Some("STOP"))])
}

fn two_calls() -> Value {
    json!([
        { "functionCall": { "name": "charge", "args": { "n": 1 } }, "thoughtSignature": "c2ln" },
        { "functionCall": { "id": "second", "name": "charge", "args": { "n": 2 } } },
    ])
}

fn conversation() -> [ResponseTemplate; 3] {
    [stream(&[piece(two_calls(), Some("STOP"))]), gemini_says("Prose."), gemini_says("{}")]
}

const AGENT: &str = "instructions: Be brief., reasoning: { effort: low }, structuredOutput: { type: object }, \
    providerOptions: { temperature: 0.5, store: false }";

#[test]
fn gemini_gets_its_signature_back_and_the_results_of_one_reply_in_one_turn() {
    let server = Server::answering(conversation());
    let sandbox = of_kind("google", &server, AGENT);
    assert_eq!(output(&sandbox)["a"], json!({}));
    let (request, bodies) = (&server.requests()[0], server.bodies());
    assert_eq!((request.url.path(), request.url.query()), ("/v1beta/models/m:streamGenerateContent", Some("alt=sse")));
    assert_eq!(request.headers["x-goog-api-key"], KEY);
    assert_eq!(
        bodies[0]["generationConfig"],
        json!({ "maxOutputTokens": 8192, "temperature": 0.5, "thinkingConfig": { "thinkingLevel": "LOW" } })
    );
    let result = json!({ "name": "charge", "response": { "output": "charged\n" } });
    let mut named = result.clone();
    named["id"] = "second".into();
    assert_eq!(bodies[1]["contents"][1], json!({ "role": "model", "parts": two_calls() }));
    assert_eq!(
        bodies[1]["contents"][2]["parts"],
        json!([{ "functionResponse": result }, { "functionResponse": named }])
    );
    assert_eq!(
        (&bodies[2]["tools"], &bodies[2]["generationConfig"]["responseJsonSchema"]),
        (&Value::Null, &json!({ "type": "object" }))
    );
    assert_eq!(sandbox.inspect("last")["receipt"]["usage"]["outputTokens"], 21);
}

#[test]
fn only_a_reply_that_gemini_finished_is_an_answer() {
    let ending = |reason| piece(json!([{ "text": "Half" }]), reason);
    for (event, kind, words) in [
        (ending(Some("MAX_TOKENS")), "limit", "was cut"),
        (ending(Some("SAFETY")), "provider", "declined"),
        (ending(Some("MALFORMED_FUNCTION_CALL")), "server", "MALFORMED_FUNCTION_CALL"),
        (ending(None), "network", "broke off"),
        (json!({ "promptFeedback": { "blockReason": "OTHER" } }), "provider", "the prompt was blocked"),
        (
            json!({ "error": { "code": 429, "message": "Slow down.", "status": "RESOURCE_EXHAUSTED" } }),
            "rate_limit",
            "Slow",
        ),
    ] {
        fails(&of_kind("google", &Server::answering([stream(&[event])]), ""), kind, words);
    }
}

#[test]
fn azure_gets_the_responses_format_with_its_own_header_and_version() {
    let server = Server::answering([Wire::Responses.says("Hi.")]);
    assert_eq!(output(&of_kind("azure_openai", &server, ""))["a"]["text"], "Hi.");
    let request = &server.requests()[0];
    assert_eq!((request.url.path(), request.url.query()), ("/openai/v1/responses", Some("api-version=v1")));
    assert!(request.headers["api-key"] == KEY && !request.headers.contains_key("authorization"));
}

#[test]
#[ignore = "needs the vendors' client libraries: run .ci/vendors"]
fn googles_own_client_takes_our_requests_and_our_mocks_replies() {
    let server = Server::answering(conversation());
    let sandbox = of_kind("google", &server, AGENT);
    output(&sandbox);
    sandbox.write("requests.json", json!(server.bodies()).to_string());
    sandbox.write("check.py", include_str!("gemini.py"));
    let mock = Server::answering(conversation());
    let checked = sandbox.shell(&format!("python3 check.py {}", mock.url())).exits(0);
    assert_eq!(checked.stdout, "charge charge 11 4\nProse. 11 4\n{} 11 4\n");
    let addresses = |server: &Server| Vec::from_iter(server.requests().iter().map(|it| it.url.path().to_owned()));
    assert_eq!(addresses(&mock), addresses(&server));
}
