//! An agent depends on what its tools touched.

use serde_json::{Value, json};

use super::helpers::REPAIR;
use crate::agents::server::Server;
use crate::agents::team::solo;
use crate::agents::wire::Wire::Chat;

/// Whether the agent's result is reused after `edit`, once it has made this call.
fn is_reused(tool: &str, arguments: Value, edit: &str) -> bool {
    let server = Server::answering(vec![Chat.calls(tool, arguments), Chat.says("Done.")]);
    let sandbox = solo(&server, "toolPreset: full", "");
    sandbox.shell("mkdir src; echo old > src/a.c; echo old > other").exits(0);
    sandbox.json("run flow.yaml").exits(0);
    sandbox.json(&format!("{REPAIR} --plan")).exits(0);
    sandbox.shell(edit).exits(0);
    sandbox.json(&format!("{REPAIR} --plan")).code == Some(0)
}

#[test]
fn an_agent_depends_on_what_its_file_tools_read_and_on_no_other_file() {
    assert!(!is_reused("file_read", json!({ "path": "src/a.c" }), "echo new > src/a.c"));
    assert!(!is_reused("grep", json!({ "pattern": "x", "path": "src" }), "echo x > src/b.h"));
    assert!(!is_reused("glob", json!({ "pattern": "*" }), "rm other"));
    assert!(is_reused("file_read", json!({ "path": "src/a.c" }), "echo new > other"));
}

#[test]
fn an_agent_that_used_bash_depends_on_the_workspace() {
    assert!(!is_reused("bash", json!({ "command": "true" }), "echo new > other"));
}

#[test]
fn an_agent_is_not_reused_once_its_edits_are_reverted() {
    let edit = json!({ "path": "src/a.c", "old_string": "old", "new_string": "new" });
    assert!(!is_reused("file_edit", edit, "echo old > src/a.c"));
    assert!(!is_reused("file_write", json!({ "path": "src/b.c", "content": "new" }), "echo mine > src/b.c"));
}
