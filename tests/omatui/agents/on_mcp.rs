//! Against the protocol's reference servers, which `.ci/mcp` installs.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::server::Server;
use super::team::{KEY, fails, output, team_at};
use super::wire::Wire::Chat;
use crate::processes::secrets::assert_nowhere;
use crate::support::{Reply, Running, Sandbox, wait_until};

const OVER_STDIO: &str = "command: mcp-server-everything, args: [stdio]";

/// The server listens on every interface by itself. This holds it to a free loopback port, which it writes down.
const ON_LOOPBACK: &str = r#"
const { Server } = require("node:net");
const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => require("node:fs").writeFileSync("port", `${this.address().port}`));
};"#;

struct OverHttp {
    _server: Running,
    home: Sandbox,
}

impl OverHttp {
    fn start() -> Self {
        let home = Sandbox::new();
        home.write("loopback.cjs", ON_LOOPBACK);
        let mut command = Command::new("mcp-server-everything");
        command.arg("streamableHttp").env("NODE_OPTIONS", "--require ./loopback.cjs").current_dir(home.path(""));
        let server = Running(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("the MCP server listens", || !home.read("port").is_empty());
        Self { _server: server, home }
    }

    fn keys(&self) -> String {
        format!("url: 'http://127.0.0.1:{}/mcp'", self.home.read("port"))
    }
}

/// An agent that calls its one tool with each of `calls`.
fn using(server: &str, tool: &str, calls: &[Value]) -> (Sandbox, Server) {
    let replies = calls.iter().map(|arguments| Chat.calls("it", arguments.clone())).chain([Chat.says("Done.")]);
    let model = Server::answering(replies.collect::<Vec<_>>());
    let workflow = format!(
        "mcpServers: {{ real: {{ {server} }} }}
tools: {{ it: {{ mcp: real, {tool} }} }}
agents: {{ user: {{ model: m, tools: [it] }} }}
tasks: [{{ id: a, prompt: Go. }}]"
    );
    (team_at(Chat, &model.url(), &workflow), model)
}

#[test]
#[ignore = "needs the MCP reference servers: run .ci/mcp"]
fn a_tool_is_described_by_its_server_and_called_over_both_transports() {
    let http = OverHttp::start();
    for server in [OVER_STDIO, &http.keys()] {
        let (sandbox, model) = using(server, "name: get-sum", &[json!({"a": "two"}), json!({"a": 2, "b": 40})]);
        output(&sandbox);
        let offer = &model.bodies()[0]["tools"][0]["function"];
        assert!(offer["description"] != "" && offer["parameters"]["required"] == json!(["a", "b"]), "{offer}");
        let heard = model.heard();
        assert!(heard[1].starts_with("invalid arguments") && heard[2].contains("is 42"), "{heard:?}");
    }
}

#[test]
#[ignore = "needs the MCP reference servers: run .ci/mcp"]
fn structured_content_is_preferred_and_an_image_is_only_named() {
    for (tool, arguments, told) in [
        ("get-structured-content", json!({"location": "Chicago"}), r#""temperature":"#),
        ("get-tiny-image", json!({}), "[image]"),
    ] {
        let (sandbox, model) = using(OVER_STDIO, &format!("name: {tool}"), &[arguments]);
        output(&sandbox);
        assert!(model.heard()[1].contains(told), "{:?}", model.heard());
    }
}

#[test]
#[ignore = "needs the MCP reference servers: run .ci/mcp"]
fn a_call_with_no_answer_is_uncertain_unless_it_is_declared_harmless() {
    let http = OverHttp::start();
    for server in [OVER_STDIO, &http.keys()] {
        let (tool, calls) = ("name: trigger-long-running-operation, timeoutSeconds: 1", [json!({"duration": 60})]);
        let (sandbox, model) = using(server, tool, &calls);
        sandbox.json("run flow.yaml").exits(3);
        assert_eq!((&sandbox.effects("last")[1]["status"], model.requests().len()), (&json!("uncertain"), 1));

        let (sandbox, model) = using(server, &format!("{tool}, effect: none"), &calls);
        output(&sandbox);
        assert!(model.heard()[1].contains("no answer in 1 s"), "{:?}", model.heard());
    }
}

#[test]
#[ignore = "needs the MCP reference servers: run .ci/mcp"]
fn a_real_mutation_happens_and_a_real_error_goes_to_the_model() {
    let calls = [json!({"path": "note.txt", "content": "hello"}), json!({"path": "no/such/folder", "content": "x"})];
    let (sandbox, model) = using("command: mcp-server-filesystem, args: [.]", "name: write_file", &calls);
    output(&sandbox);
    assert_eq!(sandbox.read("note.txt"), "hello");
    assert!(model.heard()[2].contains("no/such"), "{:?}", model.heard());
    sandbox.json("fork last").refused("reason_required");
}

#[test]
#[ignore = "needs the MCP reference servers: run .ci/mcp"]
fn a_server_gets_only_its_own_variables_and_its_secret_is_hidden() {
    let server = format!("{OVER_STDIO}, env: {{ TOKEN: {{ file: key }} }}");
    let (sandbox, model) = using(&server, "name: get-env", &[json!({})]);
    Reply::from(sandbox.command("run flow.yaml").env("UNRELATED", "1").output().unwrap()).exits(0);
    let told: Value = serde_json::from_str(&model.heard()[1]).unwrap();
    assert_eq!((&told["TOKEN"], &told["UNRELATED"]), (&json!("[REDACTED]"), &Value::Null));
    assert_nowhere(&sandbox, KEY);
}

#[test]
#[ignore = "needs the MCP reference servers: run .ci/mcp"]
fn a_tool_that_the_server_lacks_is_named_before_the_model_is_asked() {
    let (sandbox, model) = using(OVER_STDIO, "name: get-sun", &[]);
    fails(&sandbox, "validation", "get-sum");
    assert_eq!(model.requests().len(), 0);
}
