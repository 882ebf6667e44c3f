//! Against opencode, a real agent that speaks the Agent Client Protocol, which `.ci/acp` installs. Its model is a script.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use wiremock::Request;

use super::server::Server;
use super::team::answer;
use super::wire::Wire::Chat;
use super::wire::status;
use crate::support::{Reply, Sandbox};

#[test]
#[ignore = "needs opencode: run .ci/acp"]
fn opencode_asks_before_it_edits_and_goes_on_with_its_session_after_its_model_failed() {
    let (sandbox, is_down) = (Sandbox::new(), Arc::new(AtomicBool::new(true)));
    let (file, down) = (sandbox.path("greeting.txt"), Arc::clone(&is_down));
    let model = Server::new(move |request: &Request| {
        let body: Value = request.body_json().unwrap_or_default();
        let has_written = body["messages"].as_array().into_iter().flatten().any(|it| it["role"] == "tool");
        match (body["tools"].is_null(), has_written) {
            (true, _) => Chat.says("A title"),
            (_, false) => Chat.calls("write", json!({ "filePath": file, "content": "hello\n" })),
            _ if down.load(Ordering::Relaxed) => status(402, "no credit"),
            _ => Chat.says("I wrote the greeting."),
        }
    });
    let local =
        json!({ "npm": "@ai-sdk/openai-compatible", "options": { "baseURL": model.url() }, "models": { "m": {} } });
    let settings = json!({
        "model": "local/m", "enabled_providers": ["local"], "provider": { "local": local }, "permission": { "edit": "ask" },
        "autoupdate": false, "share": "disabled", "lsp": false, "formatter": false,
    });
    sandbox.write("opencode.json", settings.to_string());
    // Its home is the sandbox, and it fetches nothing.
    let env = json!({
        "HOME": sandbox.path(".home"), "OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1", "OPENCODE_PURE": "1", "npm_config_offline": "true",
    });
    let backend = json!({ "kind": "acp", "command": "opencode", "args": ["acp"], "env": env });
    let workflow = json!({ "agents": { "opencode": { "backend": backend } }, "tasks": [{ "id": "a", "prompt": "Write a greeting." }] });
    sandbox.write("flow.yaml", workflow.to_string());

    let owner = sandbox.spawn("run flow.yaml");
    sandbox.wait_until_waiting("last", "a", "approval");
    sandbox.human("approvals list").says("greeting.txt").says("+ hello");
    assert!(!sandbox.path("greeting.txt").exists());
    answer(&sandbox, "approve");
    Reply::of(owner).exits(4).says("no credit");
    assert_eq!(sandbox.read("greeting.txt"), "hello\n");

    is_down.store(false, Ordering::Relaxed);
    let continued = sandbox.json("retry last --continue a").exits(0);
    assert_eq!(continued.data()["output"]["a"]["text"], "I wrote the greeting.");
}
