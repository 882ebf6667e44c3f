//! What a task is told of those before it, and what the run records of who did what.

use serde_json::json;

use super::team::{assert_failed, output, requests, scripted};
use crate::support::Sandbox;

/// `reader` says its prompt back, and needs `source`.
fn handing(source: &str, reader: &str) -> Sandbox {
    scripted(&format!(
        r#"agents:
  echo: {{ model: m }}
  typed: {{ model: m, structuredOutput: {{ type: object }}, providerOptions: {{ finalText: 'So: {{"b": 2, "a": 1}}' }} }}
tasks:
  - {{ id: first, run: echo earliest }}
  - {{ id: source, needs: [first], {source} }}
  - {{ id: reader, needs: [source], agent: echo, prompt: Read., {reader} }}"#
    ))
}

#[test]
fn a_payload_is_the_text_the_canonical_json_both_or_nothing() {
    let (raw, structured) = (r#"So: {"b": 2, "a": 1}"#, r#"{"a":1,"b":2}"#);
    let section = |body: &str| format!("\n\n## Result of source\n{body}");
    for (reader, added) in [
        ("", section(raw)),
        ("dependencyPayload: structured", section(structured)),
        ("dependencyPayload: both", section(&format!("Raw output:\n{raw}\n\nStructured result:\n{structured}"))),
        ("dependencyPayload: none", String::new()),
        ("memoryScope: all", format!("\n\n## Result of first\nearliest{}", section(raw))),
    ] {
        let output = output(&handing("agent: typed, prompt: Go.", reader));
        assert_eq!(output["reader"]["text"], format!("fake: Read.{added}"));
    }
}

#[test]
fn a_missing_structure_never_falls_back_to_text() {
    for (source, mode) in [("agent: echo, prompt: Go.", "structured"), ("run: 'echo {}'", "both")] {
        let sandbox = handing(source, &format!("dependencyPayload: {mode}"));
        sandbox.json("run flow.yaml").exits(4);
        assert_failed(&sandbox, "reader", "payload", "DEPENDENCY_STRUCTURED_RESULT_MISSING");
    }
}

#[test]
fn a_structured_payload_may_be_64_kib_and_text_has_no_such_limit() {
    let with = |bytes: usize, mode: &str| {
        let sandbox = handing("run: cat data.json, output: json", &format!("dependencyPayload: {mode}"));
        sandbox.write("data.json", json!(["x".repeat(bytes - 4)]).to_string());
        sandbox
    };
    output(&with(64 << 10, "structured"));
    output(&with(100 << 10, "output"));
    let sandbox = with((64 << 10) + 1, "structured");
    sandbox.json("run flow.yaml").exits(4);
    assert_failed(&sandbox, "reader", "payload", "DEPENDENCY_PAYLOAD_TOO_LARGE");
    assert_eq!(requests(&sandbox), 0);
}

#[test]
fn the_receipt_keeps_workers_apart_from_roles_and_counts_usage_once() {
    let sandbox = scripted(
        "agents: { reader-1: { model: m }, reader-2: { model: m }, idle: { model: m } }
tasks:
  - { id: a, agent: reader-1, role: extraction, prompt: Go. }
  - { id: b, agent: reader-2, role: extraction, prompt: Go. }
  - { id: c, agent: reader-1, role: review, prompt: Go. }",
    );
    output(&sandbox);
    let receipt = &sandbox.inspect("last")["receipt"];
    assert_eq!(receipt["workerInstancesExecuted"], json!(["reader-1", "reader-2"]));
    assert_eq!(receipt["taskRolesExecuted"], json!(["extraction", "review"]));
    let (agent, task) = (&receipt["agentResults"]["reader-1"], &receipt["taskResults"]["c"]);
    assert_eq!(agent["taskIds"], json!(["a", "c"]));
    assert_eq!([&agent["usage"]["outputTokens"], &task["usage"]["outputTokens"], &receipt["totalTokens"]], [2, 1, 6]);
}

fn with_metadata(metadata: &serde_json::Value) -> Sandbox {
    Sandbox::with(&format!("tasks: [{{ id: a, run: 'true', metadata: {metadata} }}]"))
}

#[test]
fn metadata_is_bounded() {
    let entries = |count: usize| (0..count).map(|n| (format!("k{n}"), n)).collect();
    let at_limit = json!({"k".repeat(64): "é".repeat(1024), "list": vec![1; 16], "a.b_c-d": true});
    for allowed in [entries(16), at_limit] {
        let sandbox = with_metadata(&allowed);
        output(&sandbox);
        assert_eq!(sandbox.task("last", "a")["metadata"], allowed);
    }
    for refused in [
        entries(17),
        json!({"k".repeat(65): 1}),
        json!({"1st": 1}),
        json!({"oma.role": 1}),
        json!({"api_key": 1}),
        json!({"long": "x".repeat(1025)}),
        json!({"list": vec![1; 17]}),
        json!({"mixed": [1, "one"]}),
        json!({"nested": {"a": 1}}),
    ] {
        with_metadata(&refused).json("check flow.yaml").exits(2).says("metadata");
    }
}

#[test]
fn what_looks_like_a_credential_in_metadata_never_reaches_the_ledger() {
    let sandbox = with_metadata(&json!({
        "note": "use sk-hunter2hunter2 here", "source": "https://ann:hunter2@db/x", "seen": ["password=hunter2"],
    }));
    output(&sandbox);
    assert_eq!(sandbox.task("last", "a")["metadata"]["note"], "use [redacted] here");
    crate::processes::secrets::assert_nowhere(&sandbox, "hunter2");
}
