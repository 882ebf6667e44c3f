//! One loopback server, which stands for the model, the bank, the MCP server and the A2A peer that the manual names.

use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use crate::agents::server::Server;
use crate::agents::wire::Wire::Chat;

const HOSTS: [&str; 4] =
    ["http://127.0.0.1:8080", "https://bank.example.com", "https://tracker.example.com", "https://writer.example.com"];

pub fn redirected(text: &str, server: &Server) -> String {
    HOSTS.iter().fold(text.to_owned(), |text, host| text.replace(host, &server.url()))
}

pub fn start() -> Server {
    Server::new(|request: &Request| {
        let asked: Value = request.body_json().unwrap_or_default();
        match request.url.path() {
            "/v1/chat/completions" => model(&asked),
            "/mcp" => tracker(&asked),
            "/.well-known/agent-card.json" => card(request.headers["host"].to_str().unwrap()),
            "/a2a" => writer(),
            _ => ResponseTemplate::new(200),
        }
    })
}

/// Asked to mend `add.sh`, it gets that right at its second try.
fn model(asked: &Value) -> ResponseTemplate {
    let results = asked["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool").count();
    match ["*", "+"].get(results).filter(|_| asked["messages"].to_string().contains("add.sh")) {
        Some(sign) => Chat.calls("file_edit", json!({ "path": "add.sh", "old_string": "-", "new_string": sign })),
        None => Chat.says(r#"{"notes": "Done."}"#),
    }
}

fn tracker(asked: &Value) -> ResponseTemplate {
    let about = json!({ "name": "tracker", "version": "1" });
    let (key, value) = match asked["method"].as_str() {
        None => return ResponseTemplate::new(405),
        Some("notifications/initialized") => return ResponseTemplate::new(202),
        Some("initialize") => {
            ("result", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about }))
        }
        Some("tools/list") => {
            ("result", json!({ "tools": [{ "name": "create_issue", "inputSchema": { "type": "object" } }] }))
        }
        Some(_) => ("error", json!({ "code": -32601, "message": "no such method" })),
    };
    ResponseTemplate::new(200).set_body_json(json!({ "jsonrpc": "2.0", "id": asked["id"], key: value }))
}

fn card(host: &str) -> ResponseTemplate {
    let interface =
        json!({ "url": format!("http://{host}/a2a"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
    ResponseTemplate::new(200).set_body_json(json!({ "supportedInterfaces": [interface] }))
}

fn writer() -> ResponseTemplate {
    let artifacts = json!([{ "parts": [{ "text": "All is well." }] }]);
    let task = json!({ "id": "1", "status": { "state": "TASK_STATE_COMPLETED" }, "artifacts": artifacts });
    ResponseTemplate::new(200).set_body_json(json!({ "result": { "task": task } }))
}
