//! `uses: http`, against a loopback server.

use std::time::Duration;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::agents::server::{Server, closed_port};
use crate::operator::crash;
use crate::support::{Reply, Sandbox, wait_until};

fn calling(url: &str, with: Value, keys: Value) -> Sandbox {
    let mut task = keys;
    (task["id"], task["uses"], task["with"]) = (json!("call"), json!("http"), with);
    task["with"]["url"] = json!(url);
    Sandbox::of(&json!({ "inputs": { "id": "a/b?c&d" }, "tasks": [task] }))
}

fn posting(url: &str, keys: Value) -> Sandbox {
    calling(url, json!({ "method": "POST", "json": { "cents": 5 } }), keys)
}

fn status(code: u16) -> ResponseTemplate {
    ResponseTemplate::new(code)
}

fn never() -> ResponseTemplate {
    status(200).set_delay(Duration::from_secs(600))
}

#[test]
fn a_get_keeps_each_value_in_its_place_and_gives_the_parsed_reply() {
    let server = Server::answering([status(200).set_body_json(json!({ "n": 1 })).insert_header("X-Page", "2")]);
    let with = json!({ "query": { "q": "${{ inputs.id }}", "n": 2 } });
    let sandbox = calling(&format!("{}/users/${{{{ inputs.id }}}}", server.url()), with, json!({}));
    let run = sandbox.json("run flow.yaml").exits(0);
    let output = &run.data()["output"]["call"];
    assert_eq!(
        [&output["status"], &output["body"], &output["headers"]["x-page"]],
        [&json!(200), &json!({ "n": 1 }), &json!("2")]
    );
    sandbox.assert_replays(&run.run_id());
    let [request] = &server.requests()[..] else { panic!("a replay sends nothing") };
    assert_eq!((request.url.path(), request.url.query()), ("/users/a%2Fb%3Fc%26d", Some("n=2&q=a%2Fb%3Fc%26d")));
    assert!(!request.headers.contains_key("idempotency-key"));
}

#[test]
fn a_mutation_has_the_same_idempotency_key_in_each_attempt_and_in_a_repair() {
    let server = Server::answering([status(429), status(429), status(201).set_body_string("made")]);
    let sandbox = posting(&server.url(), json!({ "retry": { "maxAttempts": 2 } }));
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(sandbox.json("repair flow.yaml last").exits(0).data()["output"]["call"]["body"], "made");
    let requests = server.requests();
    assert_eq!(server.bodies(), vec![json!({ "cents": 5 }); 3]);
    assert!(requests.iter().all(|it| it.headers["idempotency-key"] == requests[0].headers["idempotency-key"]));
    assert_eq!(requests[0].headers["content-type"], "application/json");
}

#[test]
fn a_refusal_is_not_applied_and_any_other_failure_leaves_a_mutation_in_doubt() {
    let refusals = [400, 401, 402, 404, 422, 429].map(|code| (status(code), "not_applied"));
    let doubts = [302, 408, 409, 500, 503].map(|code| (status(code).insert_header("Location", "/there"), "unknown"));
    for (reply, standing) in refusals.into_iter().chain(doubts).chain([(never(), "unknown")]) {
        let server = Server::answering([reply]);
        let sandbox = posting(&server.url(), json!({ "retry": { "maxAttempts": 1 }, "timeoutSeconds": 1 }));
        sandbox.json("run flow.yaml").exits(if standing == "unknown" { 3 } else { 4 });
        assert_eq!(sandbox.effects("last")[0]["standing"], standing);
        assert!(server.requests().len() <= 1);
    }
    let sandbox = posting(&closed_port(), json!({}));
    sandbox.human("run flow.yaml").exits(4).says("cannot reach");
    assert_eq!(sandbox.effects("last")[0]["standing"], "not_applied");
}

#[test]
fn a_mutation_in_doubt_is_not_retried_and_a_read_is() {
    let server = Server::answering([status(503), status(503), status(200)]);
    let retry = json!({ "retry": { "maxAttempts": 3 } });
    let sandbox = posting(&server.url(), retry.clone());
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(server.requests().len(), 1);
    calling(&server.url(), json!({}), retry).json("run flow.yaml").exits(0);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_crash_or_a_kill_leaves_a_mutation_in_doubt_until_someone_says() {
    for is_killed in [false, true] {
        let server = Server::answering([never(), status(200)]);
        let sandbox = posting(&server.url(), json!({}));
        let owner = sandbox.spawn("run flow.yaml");
        wait_until("the request has come", || !server.requests().is_empty());
        if is_killed {
            sandbox.json("cancel last --kill").exits(0);
            Reply::of(owner).exits(130);
        } else {
            crash(owner);
            sandbox.json("resume last").exits(3);
        }
        sandbox.json("retry last").exits(3);
        assert_eq!(server.requests().len(), 1);
        sandbox.reconcile("last", "not-applied").exits(0);
        sandbox.json(if is_killed { "retry last" } else { "resume last" }).exits(0);
        assert_eq!(server.requests().len(), 2);
    }
}

#[test]
fn a_probe_settles_a_request_whose_reply_was_lost() {
    let server = Server::answering([status(502)]);
    posting(&server.url(), json!({ "probe": "true", "reconcile": "probe" })).json("run flow.yaml").exits(0);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_secret_header_is_sent_to_its_own_server_only_and_is_never_stored() {
    let other = Server::answering([status(200).set_body_string("it was hunter2-secret")]);
    let server = Server::answering([status(307).insert_header("Location", other.url())]);
    let sandbox = calling(&server.url(), json!({ "headers": { "X-Key": { "env": "TOKEN" } } }), json!({}));
    sandbox.json_with(&[("TOKEN", "hunter2-secret")], "run flow.yaml").exits(0);
    assert_eq!(server.requests()[0].headers["x-key"], "hunter2-secret");
    assert!(!other.requests()[0].headers.contains_key("x-key"));
    sandbox.shell("grep -r hunter2-secret .omatui").exits(1);
}

#[test]
fn a_line_break_in_a_header_sends_nothing() {
    let server = Server::answering([status(200)]);
    let sandbox = calling(&server.url(), json!({ "headers": { "X-Id": "${{ inputs.id }}" } }), json!({}));
    sandbox.human(r#"run flow.yaml --input 'id="a\r\nX-Admin: 1"'"#).exits(4).says("X-Id");
    assert!(server.requests().is_empty());
}

#[test]
fn the_network_policy_applies() {
    let server = Server::answering([status(200)]);
    let sandbox = calling(&server.url(), json!({}), json!({}));
    sandbox.edit("flow.yaml", r#""tasks""#, r#""policy": { "networkAllowlist": ["bank.example.com"] }, "tasks""#);
    assert_ne!(sandbox.human("run flow.yaml").says("networkAllowlist").code, Some(0));
    assert!(server.requests().is_empty());
}

#[test]
fn a_request_can_undo_a_request() {
    let server = Server::answering([status(201).set_body_json(json!({ "id": 41 })), status(204)]);
    let url = format!("{}/orders/${{{{ tasks.call.output.body.id }}}}", server.url());
    let sandbox =
        posting(&server.url(), json!({ "compensate": { "uses": "http", "with": { "method": "DELETE", "url": url } } }));
    sandbox.json("run flow.yaml").exits(0);
    sandbox.json("compensate last").exits(0);
    let undo = &server.requests()[1];
    assert_eq!((undo.method.as_str(), undo.url.path()), ("DELETE", "/orders/41"));
}

#[test]
fn a_wrong_request_is_an_error_in_the_file() {
    for (url, with, says) in [
        ("example.com/x", json!({}), "https://"),
        ("ftp://example.com", json!({}), "https://"),
        ("https://ada:pw@example.com", json!({}), "headers"),
        ("https://example.com", json!({ "method": "PSOT" }), "POST"),
        ("https://example.com", json!({ "method": "POST", "json": 1, "body": "x" }), "`body`"),
        ("https://example.com", json!({ "method": "GET", "json": {} }), "has no body"),
        ("https://example.com", json!({ "headers": { "a b": "c" } }), "a b"),
    ] {
        calling(url, with, json!({})).human("check flow.yaml").exits(2).says(says);
    }
}
