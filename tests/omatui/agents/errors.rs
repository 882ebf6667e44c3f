//! How a model call fails, and which failures a retry or a fallback may mend.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use wiremock::ResponseTemplate;

use super::server::{Server, closed_port};
use super::team::{append, assert_failed, fails, output, requests, solo, solo_at};
use super::wire::Wire::Chat;
use super::wire::{End, WIRES, Wire, framed, status, stream};
use crate::support::Sandbox;

const NO_RETRY: &str = "retry: { maxAttempts: 1 }";
const RETRY: &str = "retry: { maxAttempts: 2, backoffMs: 1 }";

#[test]
fn a_refused_key_is_not_retried_and_the_error_says_where_the_key_is() {
    for wire in WIRES {
        let server = Server::answering([status(401, "no such key")]);
        fails(
            &solo_at(wire, &server.url(), "", RETRY),
            "provider",
            "HTTP 401 (check the key in the file key): no such key",
        );
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn only_a_status_that_may_pass_is_retried() {
    for (code, kind, sent) in
        [(400, "provider", 1), (404, "provider", 1), (408, "server", 2), (429, "rate_limit", 2), (529, "server", 2)]
    {
        let server = Server::answering([status(code, "no")]);
        fails(&solo(&server, "", RETRY), kind, &format!("HTTP {code}"));
        assert_eq!(server.requests().len(), sent, "{code}");
    }
}

#[test]
fn a_server_error_is_retried_as_often_as_the_task_asks() {
    for wire in WIRES {
        let server = Server::answering([status(500, "oops"), status(500, "oops"), wire.says("Hello.")]);
        fails(&solo_at(wire, &server.url(), "", NO_RETRY), "server", "HTTP 500: oops");
        assert_eq!(server.requests().len(), 1);
        assert_eq!(output(&solo_at(wire, &server.url(), "", RETRY))["a"]["text"], "Hello.");
    }
}

#[test]
fn a_retry_waits_as_long_as_retry_after_asks() {
    let server = Server::answering([status(429, "slow down").insert_header("retry-after", "1"), Chat.says("Hello.")]);
    let sandbox = solo(&server, "", RETRY);
    output(&sandbox);
    let task = sandbox.task("last", "a");
    let [start, end] = ["startedAt", "endedAt"].map(|key| task[key].as_str().unwrap().parse::<Timestamp>().unwrap());
    assert!(task["attempt"] == 2 && end.duration_since(start).as_secs() >= 1, "{task}");
}

#[test]
fn a_refused_connection_is_a_plain_failure_that_is_retried() {
    for wire in WIRES {
        let sandbox = solo_at(wire, &closed_port(), "", RETRY);
        fails(&sandbox, "network", "cannot connect to http://127.0.0.1:");
        let statuses: Vec<_> = sandbox.effects("last").iter().map(|effect| effect["status"].clone()).collect();
        assert_eq!(statuses, ["failed", "failed"]);
    }
}

#[test]
fn nothing_of_a_stream_that_ends_early_reaches_the_answer() {
    for (wire, kept) in [(Chat, 2), (Wire::Responses, 4), (Wire::Messages, 6)] {
        let cut = stream(&wire.text("The first try", End::Complete)[..kept]);
        let server = Server::answering([cut.clone(), cut, wire.says("The second try")]);
        fails(&solo_at(wire, &server.url(), "", NO_RETRY), "network", "broke off");
        assert_eq!(output(&solo_at(wire, &server.url(), "", RETRY))["a"]["text"], "The second try");
    }
}

#[test]
fn a_connection_cut_in_the_middle_of_an_event_is_a_network_failure() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
        let body = framed(&Chat.text("Hello.", End::Complete));
        let head = format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}", body.len());
        write!(socket, "{head}\r\n\r\n{}", &body[..120]).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        io::copy(&mut socket, &mut io::sink())
    });
    fails(&solo_at(Chat, &url, "", NO_RETRY), "network", "broke off");
}

#[test]
fn an_error_inside_a_stream_has_the_kind_that_it_names() {
    let failed = json!({"status": "failed", "error": {"code": "invalid_prompt", "message": "bad"}});
    for (wire, event, kind) in [
        (Chat, json!({"error": {"code": 429, "message": "bad"}}), "rate_limit"),
        (Wire::Responses, json!({"type": "error", "code": "server_error", "message": "bad"}), "server"),
        (Wire::Responses, json!({"type": "response.failed", "response": failed}), "provider"),
        (Wire::Messages, json!({"type": "error", "error": {"type": "overloaded_error", "message": "bad"}}), "server"),
    ] {
        let server = Server::answering([stream(&[event])]);
        fails(&solo_at(wire, &server.url(), "", ""), kind, "ended in an error: bad");
    }
}

#[test]
fn a_wrong_address_is_explained_and_a_redirect_is_not_followed() {
    let elsewhere = Server::answering([Chat.says("Hello.")]);
    let moved = ResponseTemplate::new(307).insert_header("location", elsewhere.url());
    let page = ResponseTemplate::new(200).set_body_raw("<html>", "text/html");
    for reply in [moved, page] {
        fails(&solo(&Server::answering([reply]), "", RETRY), "provider", "`endpoint`");
    }
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn a_reply_is_bounded_in_size_and_in_time() {
    let server = Server::answering([Chat.says(&"word ".repeat(1000))]);
    let sandbox = solo(&server, "", "");
    append(&sandbox, "policy: { network: { maxResponseBytes: 1000 } }");
    fails(&sandbox, "limit", "maxResponseBytes");

    let silent = Server::answering([Chat.says("Too late.").set_delay(Duration::from_secs(600))]);
    fails(&solo(&silent, "timeoutSeconds: 0.1", ""), "timeout", "timeoutSeconds");
}

#[test]
fn a_missing_key_fails_by_name_and_sends_nothing() {
    let server = Server::answering([Chat.says("Hello.")]);
    let sandbox = solo(&server, "", "");
    sandbox.edit("flow.yaml", "file: key", "env: ABSENT_KEY");
    fails(&sandbox, "io", "ABSENT_KEY");
    assert_eq!(server.requests().len(), 0);
}

/// Task `a`, on `first` with `spare`, which speaks Messages, as its fallback.
fn with_fallback(first: &Server, spare: &Server, task: &str) -> Sandbox {
    let sandbox = solo(first, "provider: main, tools: [charge], fallbacks: [{ provider: spare, model: other }]", task);
    let provider = format!("spare: {{ kind: anthropic, endpoint: '{}', credential: {{ file: key }} }}", spare.url());
    sandbox.edit("flow.yaml", "providers:\n", &format!("providers:\n  {provider}\n"));
    sandbox
}

#[test]
fn a_fallback_takes_over_the_conversation_in_its_own_format() {
    let first = Server::answering([Chat.calls("charge", json!({})), status(503, "busy")]);
    let spare = Server::answering([Wire::Messages.says("Done.")]);
    let sandbox = with_fallback(&first, &spare, "");
    assert_eq!(output(&sandbox)["a"]["text"], "Done.");
    let body = &spare.bodies()[0];
    assert_eq!((&body["model"], &body["messages"][2]["content"][0]["content"]), (&json!("other"), &json!("charged\n")));
    assert_eq!((sandbox.count("charges"), requests(&sandbox)), (1, json!(3)));
}

#[test]
fn no_fallback_follows_a_terminal_error_or_crosses_a_required_provider() {
    let spare = Server::answering([Wire::Messages.says("Done.")]);
    for (code, task, kind) in [
        (400, "", "provider"),
        (503, "requires: { requiredProvider: main }", "server"),
        (503, "requires: { requiredProvider: openai_compatible }", "server"),
    ] {
        let first = Server::answering([status(code, "no")]);
        let sandbox = with_fallback(&first, &spare, task);
        sandbox.json("run flow.yaml").exits(4);
        assert_failed(&sandbox, "a", kind, "main/m");
    }
    assert_eq!(spare.requests().len(), 0);
}
