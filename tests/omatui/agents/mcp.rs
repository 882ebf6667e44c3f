//! MCP servers that misbehave. Those that behave are in `on_mcp`.

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::server::{Server, closed_port};
use super::team::{fails, output, scripted};
use crate::operator::{HOLD, crash};
use crate::support::Sandbox;

fn using(server: &str, tool: &str) -> Sandbox {
    scripted(&format!(
        "mcpServers: {{ shop: {{ {server} }} }}
tools: {{ order: {{ mcp: shop, {tool} }} }}
agents: {{ buyer: {{ model: m, tools: [order], providerOptions: {{ toolInput: {{}} }} }} }}
tasks: [{{ id: a, prompt: Buy., retry: {{ maxAttempts: 2, backoffMs: 1 }} }}]"
    ))
}

/// A server that shakes hands and lists its tool, and answers each call of it with this status.
fn failing_calls_with(status: u16) -> Server {
    Server::new(move |request: &Request| {
        let asked: Value = request.body_json().unwrap_or_default();
        let (key, value) = match asked["method"].as_str() {
            None => return ResponseTemplate::new(405),
            Some("tools/call") => return ResponseTemplate::new(status),
            Some("notifications/initialized") => return ResponseTemplate::new(202),
            Some("initialize") => {
                let about = json!({"name": "shop", "version": "1"});
                ("result", json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}))
            }
            Some("tools/list") => ("result", json!({"tools": [{"name": "order", "inputSchema": {"type": "object"}}]})),
            Some(_) => ("error", json!({"code": -32601, "message": "no such method"})),
        };
        ResponseTemplate::new(200).set_body_json(json!({"jsonrpc": "2.0", "id": asked["id"], key: value}))
    })
}

fn calls_to(server: &Server) -> usize {
    let is_call = |request: &&Request| request.body_json::<Value>().is_ok_and(|it| it["method"] == "tools/call");
    server.requests().iter().filter(is_call).count()
}

#[test]
fn a_call_that_may_have_run_is_sent_once_and_waits_for_a_verdict() {
    let server = failing_calls_with(502);
    let sandbox = using(&format!("url: '{}'", server.url()), "");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.reconcile(&sandbox.effect_of("last", "a"), "applied").exits(0);
    sandbox.json("resume last").exits(0);
    assert_eq!(calls_to(&server), 1);
}

#[test]
fn a_call_that_was_turned_away_or_is_declared_harmless_needs_no_verdict() {
    for (status, tool) in [(429, ""), (502, "effect: none")] {
        let server = failing_calls_with(status);
        let sandbox = using(&format!("url: '{}'", server.url()), tool);
        output(&sandbox);
        assert_eq!(sandbox.effects("last")[1]["status"], "failed");
    }
}

#[test]
fn a_server_that_is_not_there_fails_the_task_with_the_cause() {
    fails(&using(&format!("url: '{}'", closed_port()), ""), "network", "cannot reach the MCP server");
    fails(&using("command: no-such-mcp-server", ""), "spawn", "no-such-mcp-server");
    fails(&using("command: sh, args: [-c, 'echo no licence >&2']", ""), "spawn", "did not start: no licence");
}

#[test]
fn a_server_that_never_speaks_is_ended() {
    let sandbox = using("command: sh, args: [-c, 'echo $$ > pid; exec sleep 80'], timeoutSeconds: 2", "");
    fails(&sandbox, "timeout", "no answer");
    sandbox.wait_until_gone("pid");
}

#[test]
fn a_server_that_outlives_its_owner_in_the_middle_of_a_call_is_a_survivor() {
    let sandbox = using("command: sh, args: [server.sh]", "description: Orders., inputSchema: { type: object }");
    let greeting =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}});
    let server = format!(
        r#"while read -r line; do
          id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
          case $line in
            *'"initialize"'*) echo '{{"jsonrpc": "2.0", "id": '$id', "result": {greeting}}}';;
            *tools/call*) {HOLD};;
            *'"id"'*) echo '{{"jsonrpc": "2.0", "id": '$id', "error": {{"code": -32601, "message": "no"}}}}';;
          esac
        done"#
    );
    sandbox.write("server.sh", server);
    crash(sandbox.run_until_held());
    let effect = sandbox.effect_of("last", "a");
    sandbox.reconcile(&effect, "not-applied").refused("effect_alive");
    sandbox.json("resume last").refused("effect_alive");
    sandbox.json(&format!("effects kill {effect}")).exits(0);
    sandbox.reconcile(&effect, "not-applied").exits(0);
}

/// A server over HTTP that gives this result for a call, and has a session if it is `stateful`.
fn giving(result: Value, stateful: bool) -> Server {
    Server::new(move |request: &Request| {
        let asked: Value = request.body_json().unwrap_or_default();
        let about = json!({ "name": "shop", "version": "1" });
        let schema =
            json!({ "type": "object", "properties": { "region": { "type": "string", "x-mcp-header": "Region" } } });
        let kept = |mut result: Value| {
            (result["resultType"], result["ttlMs"], result["cacheScope"]) =
                (json!("complete"), json!(0), json!("private"));
            ("result", result)
        };
        let (key, value) = match asked["method"].as_str() {
            None => return ResponseTemplate::new(if request.method == "DELETE" { 200 } else { 405 }),
            Some("notifications/initialized") => return ResponseTemplate::new(202),
            Some("server/discover") if !stateful => kept(
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "serverInfo": about }),
            ),
            Some("initialize") => (
                "result",
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": about }),
            ),
            Some("tools/list") => kept(json!({ "tools": [{ "name": "order", "inputSchema": schema }] })),
            Some("tools/call") => ("result", result.clone()),
            Some(_) => ("error", json!({ "code": -32601, "message": "no such method" })),
        };
        let reply =
            ResponseTemplate::new(200).set_body_json(json!({ "jsonrpc": "2.0", "id": asked["id"], key: value }));
        if asked["method"] == "initialize" { reply.insert_header("Mcp-Session-Id", "s1") } else { reply }
    })
}

fn done() -> Value {
    json!({ "resultType": "complete", "content": [{ "type": "text", "text": "ordered" }] })
}

#[test]
fn a_session_over_http_is_ended_with_delete() {
    let server = giving(done(), true);
    output(&using(&format!("url: '{}'", server.url()), ""));
    assert!(server.requests().iter().any(|it| it.method == "DELETE" && it.headers["mcp-session-id"] == "s1"));
}

#[test]
fn an_argument_that_belongs_in_a_header_is_there_after_a_resume_too() {
    let server = giving(done(), false);
    let sandbox = using(&format!("url: '{}'", server.url()), "approval: always");
    sandbox.edit("flow.yaml", "toolInput: {}", "toolInput: { region: eu }");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.shell("omatui approvals approve last; omatui resume last").exits(0);
    let requests = server.requests();
    let call = requests.iter().find(|it| it.body_json::<Value>().is_ok_and(|it| it["method"] == "tools/call")).unwrap();
    assert_eq!(call.headers["mcp-param-region"], "eu");
}

#[test]
fn the_model_is_told_what_an_unusual_result_means() {
    let text = json!([{ "type": "text", "text": "ordered" }]);
    for (result, told) in [
        (json!({ "content": text, "structuredContent": null }), "ordered"),
        (json!({ "isError": true }), "did not say which"),
        (json!({ "isError": true, "content": [], "structuredContent": { "code": 7 } }), r#"{"code":7}"#),
        (json!({ "resultType": "input_required", "requestState": "x" }), "ask for more input"),
    ] {
        let server = giving(result, false);
        let sandbox = using(&format!("url: '{}'", server.url()), "");
        output(&sandbox);
        sandbox.human("logs last a").says(told);
    }
}

#[test]
fn a_redirect_gets_the_hint_about_a_final_slash() {
    let server = Server::answering([ResponseTemplate::new(307).insert_header("Location", "/mcp/")]);
    fails(&using(&format!("url: '{}/mcp'", server.url()), ""), "provider", "final slash");
}

#[test]
fn a_process_that_crashes_at_discovery_is_greeted_the_old_way_and_is_given_time_to_end() {
    let sandbox = using("command: python3, args: [server.py]", "");
    sandbox.write(
        "server.py",
        r#"import json, sys, time
results = {
    "initialize": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": {"name": "old", "version": "1"}},
    "tools/list": {"tools": [{"name": "order", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": []},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": results[asked["method"]]}), flush=True)
time.sleep(0.2)
open("saved", "w")
"#,
    );
    output(&sandbox);
    assert!(sandbox.path("saved").exists());
}

fn stepping(server: &Server, action: &str) -> Sandbox {
    Sandbox::with(&format!(
        "apiVersion: agentctl.dev/v1
kind: Workflow
metadata: {{ name: n }}
spec:
  inputs: {{ n: 2 }}
  policy: {{ approval: never, secretFileRoots: [.], networkAllowlist: [127.0.0.1] }}
  mcpServers: {{ shop: {{ url: '{}', headers: {{ X-Key: {{ file: key }} }} }} }}
  actions: {{ call: {{ kind: mcp.call, {action} }} }}
  tasks: [{{ id: a, uses: 'action:call', with: {{ server: shop, tool: order, arguments: {{ n: '${{{{ inputs.n }}}}' }} }} }}]",
        server.url()
    ))
}

#[test]
fn a_step_gives_the_tools_structure_or_else_its_content_and_masks_the_servers_secret() {
    let mut structured = done();
    structured["structuredContent"] = json!({ "order": 7, "by": "hunter2hunter2" });
    for (result, wanted) in
        [(done(), done()["content"].clone()), (structured, json!({ "order": 7, "by": "[REDACTED]" }))]
    {
        let server = giving(result, true);
        let sandbox = stepping(&server, "idempotency: keyed");
        sandbox.write("key", "hunter2hunter2");
        assert_eq!(output(&sandbox)["a"], wanted);
        let bodies = server.requests().into_iter().filter_map(|it| it.body_json::<Value>().ok());
        let calls = Vec::from_iter(bodies.filter(|it| it["method"] == "tools/call").map(|it| it["params"].clone()));
        assert_eq!((calls.len(), &calls[0]["arguments"]), (1, &json!({ "n": 2 })));
        assert_eq!(calls[0]["_meta"]["agentctl.dev/idempotency-key"], sandbox.effects("last")[0]["idempotencyKey"]);
    }
}

#[test]
fn a_step_that_may_have_run_waits_for_a_verdict_and_one_that_the_policy_denies_is_not_sent() {
    let server = failing_calls_with(502);
    let sandbox = stepping(&server, "");
    sandbox.write("key", "hunter2hunter2");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("resume last").exits(3);
    assert_eq!(calls_to(&server), 1);

    let denied = stepping(&server, "");
    denied.write("key", "hunter2hunter2");
    denied.edit("flow.yaml", "[127.0.0.1]", "[]");
    fails(&denied, "policy", "networkAllowlist");
    assert_eq!(calls_to(&server), 1);
}

#[test]
fn a_step_that_is_safe_to_repeat_is_sent_once_more() {
    let server = failing_calls_with(502);
    let sandbox = stepping(&server, "idempotency: pure");
    sandbox.write("key", "hunter2hunter2");
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(calls_to(&server), 2);
}

#[test]
fn the_policys_limit_on_a_response_holds_for_a_server_too() {
    let server = giving(json!({ "content": [{ "type": "text", "text": "x".repeat(2000) }] }), true);
    let sandbox = stepping(&server, "idempotency: pure");
    sandbox.write("key", "hunter2hunter2");
    sandbox.json("run flow.yaml").exits(0);
    sandbox.edit("flow.yaml", "approval: never", "approval: never, network: { maxResponseBytes: 1000 }");
    sandbox.human("run flow.yaml").exits(4).says("gave no result");
}

#[test]
fn a_secret_in_json_inside_a_steps_text_is_masked() {
    let text = json!({ "by": "pass\"word-123" }).to_string();
    let server = giving(json!({ "resultType": "complete", "content": [{ "type": "text", "text": text }] }), true);
    let sandbox = stepping(&server, "");
    sandbox.write("key", "pass\"word-123");
    assert_eq!(output(&sandbox)["a"][0]["text"], r#"{"by":"[REDACTED]"}"#);
    sandbox.shell("! grep -rq word-123 .omatui").exits(0);
}

#[test]
fn a_step_is_not_reused_after_its_servers_script_or_variables_have_changed() {
    let server = r#"while read -r line; do
      id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
      case $line in
        *'"initialize"'*) said='"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}';;
        *tools/call*) said='"result": {"content": []}';;
        *'"id"'*) said='"error": {"code": -32601, "message": "no"}';;
        *) continue;;
      esac
      echo '{"jsonrpc": "2.0", "id": '$id", $said}"
    done"#;
    for (file, from, to) in [("flow.yaml", "staging", "live"), ("server.sh", "done", "done # edited")] {
        let sandbox = Sandbox::with(
            "policy: { approval: mutations }
mcpServers: { db: { command: sh, args: [server.sh], env: { DB: staging } } }
actions: { call: { kind: mcp.call } }
tasks:
  - { id: a, uses: 'action:call', with: { server: db, tool: count } }
  - { id: b, needs: a, run: exit 1, effect: none }",
        );
        sandbox.write("server.sh", server);
        sandbox.json("run flow.yaml").exits(3);
        sandbox.json("approvals approve last").exits(0);
        sandbox.json("resume last").exits(4);
        sandbox.json("repair flow.yaml last --plan").exits(0);
        sandbox.edit(file, from, to);
        assert_eq!(sandbox.json("repair flow.yaml last --plan").exits(3).data()["blockedReuse"][0]["taskId"], "a");
    }
}
