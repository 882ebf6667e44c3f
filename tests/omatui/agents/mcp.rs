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

#[test]
fn a_call_that_may_have_run_is_sent_once_and_waits_for_a_verdict() {
    let server = failing_calls_with(502);
    let sandbox = using(&format!("url: '{}'", server.url()), "");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.reconcile(&sandbox.effect_of("last", "a"), "applied").exits(0);
    sandbox.json("resume last").exits(0);
    let is_call = |request: &&Request| request.body_json::<Value>().is_ok_and(|it| it["method"] == "tools/call");
    assert_eq!(server.requests().iter().filter(is_call).count(), 1);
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
