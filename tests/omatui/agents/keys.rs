//! A provider's key reaches that provider's headers, and nothing else.

use serde_json::json;

use super::server::Server;
use super::team::{KEY, solo, solo_at};
use super::wire::Wire::Chat;
use super::wire::{WIRES, status};
use crate::processes::secrets::assert_nowhere;
use crate::support::{Reply, Sandbox};

#[track_caller]
fn run_without_a_leak(sandbox: &Sandbox, code: i32) {
    let run = Reply::from(sandbox.command("run flow.yaml").env("MODEL_KEY", KEY).output().unwrap()).exits(code);
    assert!(!format!("{run:?}").contains(KEY));
    assert_nowhere(sandbox, KEY);
}

#[test]
fn a_key_that_the_provider_quotes_is_in_no_ledger_log_or_output() {
    for wire in WIRES {
        let replies = [
            wire.says(&format!("({KEY})")),
            wire.calls("charge", json!({"note": KEY})),
            status(401, &format!("Incorrect API key provided: {KEY}")),
        ];
        let server = Server::answering(replies);
        for (code, shown) in [(0, "([REDACTED])"), (4, "provided: [REDACTED]")] {
            let sandbox = solo_at(wire, &server.url(), "tools: [charge]", "");
            run_without_a_leak(&sandbox, code);
            sandbox.json("inspect last").says(shown);
        }
    }
}

#[test]
fn a_secret_header_is_sent_and_hidden() {
    let server = Server::answering([status(403, &format!("{KEY} has expired"))]);
    let sandbox = solo(&server, "", "");
    sandbox.edit("flow.yaml", "credential: { file: key }", "headers: { api-key: { env: MODEL_KEY } }");
    run_without_a_leak(&sandbox, 4);
    assert_eq!(server.requests()[0].headers["api-key"], KEY);
}

#[test]
fn a_key_that_a_tool_or_a_command_comes_across_is_hidden_too() {
    for credential in ["file: key", "env: MODEL_KEY"] {
        let server = Server::answering([
            Chat.calls("bash", json!({"command": "echo $MODEL_KEY; cat key"})),
            Chat.calls("file_read", json!({"path": "notes"})),
            Chat.calls("grep", json!({"pattern": "^key: "})),
            Chat.says("Done."),
        ]);
        let sandbox = solo(&server, "toolPreset: full", "}, { id: b, run: echo $MODEL_KEY");
        sandbox.edit("flow.yaml", "file: key", credential);
        sandbox.write("notes", format!("key: {KEY}"));
        run_without_a_leak(&sandbox, 0);
        assert!(server.heard()[1..].iter().all(|result| result.contains("[REDACTED]") && !result.contains(KEY)));
    }
}
