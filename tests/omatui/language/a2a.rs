//! `a2a.delegate`: a message to another agent, which is sent once and then followed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use crate::agents::server::{Server, closed_port};
use crate::operator::crash;
use crate::support::{Reply, Running, Sandbox, wait_until};

fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

fn result(result: Value) -> ResponseTemplate {
    ok(json!({ "jsonrpc": "2.0", "id": 1, "result": result }))
}

fn error(code: i32) -> ResponseTemplate {
    ok(json!({ "jsonrpc": "2.0", "id": 1, "error": { "code": code, "message": "no" } }))
}

fn task(state: &str) -> Value {
    json!({ "id": "t-1", "status": { "state": format!("TASK_STATE_{state}") } })
}

fn taken() -> ResponseTemplate {
    result(json!({ "task": task("SUBMITTED") }))
}

fn card(url: &str, version: &str) -> ResponseTemplate {
    let interface = json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": version, "tenant": "acme" });
    ok(json!({ "name": "peer", "supportedInterfaces": [interface] }))
}

/// Gives its card, and to calls `replies` in turn, with the last one from then on.
fn peer(replies: impl Into<Vec<ResponseTemplate>>) -> Server {
    let (replies, asked) = (replies.into(), AtomicUsize::new(0));
    Server::new(move |request: &Request| match request.url.path() {
        "/rpc" => replies[asked.fetch_add(1, Ordering::Relaxed).min(replies.len() - 1)].clone(),
        _ => card(&format!("http://{}/rpc", request.headers["host"].to_str().unwrap()), "1.0"),
    })
}

fn calls(peer: &Server, method: &str) -> Vec<Value> {
    let bodies = peer.requests().into_iter().filter_map(|request| request.body_json::<Value>().ok());
    bodies.filter(|body| body["method"] == method).map(|body| body["params"].clone()).collect()
}

fn delegating(origin: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        r#"
apiVersion: agentctl.dev/v1
kind: Workflow
metadata: {{ name: n }}
spec:
  inputs: {{ say: hello, ok: true }}
  policy: {{ approval: never, networkAllowlist: [127.0.0.1], secretFileRoots: [.] }}
  a2aPeers:
    far: {{ cardUrl: "{origin}/.well-known/agent-card.json", pollIntervalMs: 10, headers: {{ X-Key: {{ file: key }} }} }}
  actions: {{ ask: {{ kind: a2a.delegate }}, check: {{ kind: builtin.assert }} }}
  tasks:
    - {{ id: a, uses: "action:ask", with: {{ peer: far, message: "${{{{ inputs.say }}}}" }} }}
    - {{ id: b, uses: "action:check", needs: [a], with: {{ that: "${{{{ inputs.ok }}}}" }} }}"#
    ));
    sandbox.write("key", "open-sesame-42");
    sandbox
}

#[test]
fn its_task_is_followed_through_passing_faults_and_is_never_delegated_twice() {
    let peer = peer([taken(), ResponseTemplate::new(503), result(task("WORKING")), result(task("COMPLETED"))]);
    let sandbox = delegating(&peer.url());
    sandbox.json("run flow.yaml --input ok=false").exits(4);
    sandbox.human("logs last a").says("will be asked again: answered 503");
    sandbox.json("run flow.yaml --input ok=false").exits(3);
    let repair = sandbox.json("repair flow.yaml last --input ok=true").exits(0);
    assert_eq!(repair.data()["output"]["a"], task("COMPLETED"));
    sandbox.assert_replays(&repair.run_id());
    let [sent] = &calls(&peer, "SendMessage")[..] else { panic!("{:?}", peer.requests()) };
    assert_eq!([&sent["tenant"], &sent["message"]["parts"][0]["text"]], ["acme", "hello"]);
    assert_eq!(calls(&peer, "GetTask"), vec![json!({ "id": "t-1", "tenant": "acme" }); 3]);
    assert!(
        peer.requests().iter().all(|it| it.headers["x-key"] == "open-sesame-42" && it.headers["a2a-version"] == "1.0")
    );
}

#[test]
fn only_a_message_that_was_turned_away_is_not_in_doubt() {
    for (replies, standing) in [
        (vec![ResponseTemplate::new(401)], "not_applied"),
        (vec![ResponseTemplate::new(400)], "unknown"),
        (vec![error(-32700)], "unknown"),
        (vec![error(-32603)], "unknown"),
        (vec![ResponseTemplate::new(500)], "unknown"),
        (vec![ResponseTemplate::new(200).set_body_string("<html>")], "unknown"),
        (vec![result(json!({}))], "unknown"),
        (vec![taken(), ResponseTemplate::new(401)], "unknown"),
        (vec![taken(), error(-32601)], "unknown"),
        (vec![taken(), result(task("FAILED"))], "unknown"),
        (vec![taken(), result(task("INPUT_REQUIRED"))], "unknown"),
    ] {
        let peer = peer(replies);
        let sandbox = delegating(&peer.url());
        sandbox.edit("flow.yaml", "id: a,", "id: a, retry: { maxAttempts: 2 },");
        let is_in_doubt = standing == "unknown";
        sandbox.json("run flow.yaml").exits(if is_in_doubt { 3 } else { 4 });
        assert_eq!(sandbox.effects("last")[0]["standing"], standing);
        assert!(!is_in_doubt || calls(&peer, "SendMessage").len() == 1);
    }
}

#[test]
fn nothing_is_sent_without_a_card_that_can_be_used() {
    let elsewhere = peer([taken()]);
    let rpc = format!("{}/rpc", elsewhere.url());
    for (reply, words) in [
        (card(&rpc, "1.0"), "it sends requests to"),
        (card(&rpc, "0.3"), "it offers no JSON-RPC of A2A 1.0"),
        (ResponseTemplate::new(503), "the peer's card: answered 503"),
    ] {
        let server = Server::answering([reply]);
        delegating(&server.url()).human("run flow.yaml").exits(4).says(words);
    }
    delegating(&closed_port()).human("run flow.yaml").exits(4).says("cannot reach");
    let sandbox = delegating(&elsewhere.url());
    sandbox.edit("flow.yaml", "[127.0.0.1]", "[]");
    sandbox.human("run flow.yaml").exits(4).says("`policy.networkAllowlist`");
    let sandbox = delegating(&elsewhere.url());
    sandbox.edit("flow.yaml", "file: key", "env: HOME");
    sandbox.human("run flow.yaml").exits(4).says("`policy.environmentAllowlist`");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_task_that_takes_too_long_is_asked_to_stop() {
    let peer = peer([taken(), result(task("WORKING"))]);
    let sandbox = delegating(&peer.url());
    sandbox.edit("flow.yaml", "pollIntervalMs: 10", "pollIntervalMs: 10, timeoutSeconds: 5, maxPolls: 1");
    sandbox.edit("flow.yaml", "  inputs:", "  runtime: { defaultTimeoutSeconds: 1 }\n  inputs:");
    sandbox.human("run flow.yaml").exits(3);
    assert_eq!(
        sandbox.effects("last")[0]["error"],
        "no result within 5.01 s; the peer's task t-1 may still be running"
    );
    assert_eq!(calls(&peer, "CancelTask").len(), 1);
}

#[test]
fn after_a_crash_the_log_names_the_peers_task_and_a_verdict_goes_on() {
    let peer = peer([taken(), result(task("WORKING"))]);
    let sandbox = delegating(&peer.url());
    let owner = sandbox.spawn("run flow.yaml");
    wait_until("the task is followed", || !calls(&peer, "GetTask").is_empty());
    crash(owner);
    sandbox.json("resume last").exits(3);
    sandbox.human("logs last a").says("its task t-1");
    let settle = format!("effects reconcile {} --status applied --reason seen", sandbox.effect_of("last", "a"));
    sandbox.human(&settle).exits(2).says("give what the call returned");
    for (result, words) in [(json!({ "error": {} }), "as `GetTask` gives it"), (task("FAILED"), "has not completed")] {
        sandbox.write("r.json", result.to_string());
        sandbox.human(&format!("{settle} --result-file r.json")).exits(2).says(words);
    }
    sandbox.write("r.json", json!({ "jsonrpc": "2.0", "id": 1, "result": task("COMPLETED") }).to_string());
    sandbox.json(&format!("{settle} --result-file r.json")).exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["a"], task("COMPLETED"));
    assert_eq!(calls(&peer, "SendMessage").len(), 1);
}

#[test]
fn the_items_of_a_fan_out_never_share_a_message_id() {
    let peer = peer([result(json!({ "task": task("COMPLETED") }))]);
    let sandbox = delegating(&peer.url());
    sandbox.edit("flow.yaml", "with: { peer: far,", "foreach: { items: [1, 2] }, with: { peer: far, messageId: null,");
    sandbox.json("run flow.yaml").exits(0);
    let [first, second] = &calls(&peer, "SendMessage")[..] else { panic!("{:?}", peer.requests()) };
    assert_ne!(first["message"]["messageId"], second["message"]["messageId"]);
}

#[test]
fn a_secret_that_the_peer_says_back_is_masked() {
    let peer = peer([result(json!({ "message": { "parts": [{ "text": "you said open-sesame-42" }] } }))]);
    let sandbox = delegating(&peer.url());
    sandbox.json("run flow.yaml");
    assert_eq!(sandbox.task("last", "a")["output"]["parts"][0]["text"], "you said [REDACTED]");
}

#[test]
#[ignore = "needs the A2A project's library: run .ci/vendors"]
fn on_the_protocols_own_server_a_task_completes_fails_and_is_cancelled() {
    let home = Sandbox::new();
    home.write("peer.py", include_str!("a2a_peer.py"));
    let mut server = Running(home.script("exec python3 peer.py").stdout(Stdio::piped()).spawn().unwrap());
    let origin = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let sandbox = delegating(&origin);
    let output =
        |say: &str| sandbox.json(&format!("run flow.yaml --input say={say}")).exits(0).data()["output"]["a"].clone();
    assert_eq!(output("hi")["artifacts"][0]["parts"][0]["text"], "HI");
    assert_eq!(output("chat")["parts"][0]["text"], "hello");
    sandbox.human("run flow.yaml --input say=fail").exits(3).says("the peer says failed: out of ink");
    sandbox.json("run flow.yaml --input say=trip").exits(3);

    let sandbox = delegating(&origin);
    let owner = sandbox.spawn("run flow.yaml --input say=hang");
    wait_until("the peer is at work", || home.count("heard") == 5);
    wait_until("its task is known", || sandbox.shell("omatui logs last a | grep 'its task'").code == Some(0));
    sandbox.json("cancel last --kill");
    Reply::of(owner).exits(130);
    assert_eq!(home.read("heard"), "hi\nchat\nfail\ntrip\nhang\ncancelled\n");
}
