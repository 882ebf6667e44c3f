//! What an agent is granted, and what its tools may reach.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::server::Server;
use super::team::{CHARGE, append, fails, output, solo};
use super::wire::Wire::Chat;
use crate::support::Sandbox;

/// A model that makes these calls, one in each turn.
pub fn calling(calls: &[(&str, Value)]) -> Server {
    let calls = calls.iter().map(|(tool, arguments)| Chat.calls(tool, arguments.clone()));
    Server::answering(calls.chain([Chat.says("Done.")]).collect::<Vec<_>>())
}

/// What the model was told of each call.
#[track_caller]
fn results(sandbox: &Sandbox, server: &Server) -> Vec<String> {
    output(sandbox);
    server.heard().split_off(1)
}

#[test]
fn a_list_narrows_a_preset_and_the_deny_list_narrows_both() {
    for (agent, granted) in [
        ("", ""),
        ("toolPreset: readonly", "file_read grep glob"),
        ("toolPreset: readwrite", "file_read grep glob file_write file_edit"),
        ("toolPreset: full, disallowedTools: [file_edit, grep]", "file_read glob file_write bash"),
        ("toolPreset: readonly, tools: [grep, bash, charge]", "grep charge"),
        ("tools: [bash, charge], disallowedTools: [charge]", "bash"),
    ] {
        let server = calling(&[]);
        output(&solo(&server, agent, ""));
        let offers = server.bodies()[0]["tools"].as_array().cloned().unwrap_or_default();
        let names: Vec<_> = offers.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect();
        assert_eq!(names.join(" "), granted, "{agent}");
    }
}

#[test]
fn a_tool_that_was_not_granted_does_not_run() {
    let server = calling(&[("charge", json!({})), ("bash", json!({"command": "touch charges"}))]);
    let sandbox = solo(&server, "toolPreset: readonly", "");
    assert!(results(&sandbox, &server).iter().all(|result| result.contains("was not granted")));
    assert!(!sandbox.path("charges").exists());
}

#[test]
fn the_policy_overrules_a_grant() {
    let server = calling(&[("charge", json!({}))]);
    let sandbox = solo(&server, "tools: [charge]", "");
    append(&sandbox, "policy: { toolsDeny: [charge] }");
    fails(&sandbox, "policy", "toolsDeny");
    assert!(!sandbox.path("charges").exists());
}

#[test]
fn the_preset_tools_work_in_the_agents_folder() {
    let server = calling(&[
        ("file_write", json!({"path": "notes/a.txt", "content": "one\ntwo\n"})),
        ("file_edit", json!({"path": "notes/a.txt", "old_string": "two", "new_string": "three"})),
        ("grep", json!({"pattern": "thr.e"})),
        ("glob", json!({"pattern": "*.txt"})),
        ("file_read", json!({"path": "notes/a.txt"})),
        ("bash", json!({"command": "cat notes/a.txt"})),
    ]);
    let sandbox = solo(&server, "toolPreset: full, cwd: desk", "");
    let results = results(&sandbox, &server);
    assert_eq!(sandbox.read("desk/notes/a.txt"), "one\nthree\n");
    // A path that a search gives can be handed to the other tools as it is.
    assert_eq!(results[2..4], ["notes/a.txt:2:three\n", "notes/a.txt\n"]);
    assert_eq!(results[4..], ["one\nthree\n", "exited 0\none\nthree\n"]);
}

#[test]
fn file_tools_stay_inside_their_roots_through_links_too() {
    let outside = tempfile::tempdir().unwrap();
    let private = outside.path().join("private.txt");
    fs::write(&private, "private").unwrap();
    let write = |path: &str| ("file_write", json!({"path": path, "content": "changed"}));
    let server = calling(&[
        ("file_read", json!({"path": private})),
        ("file_read", json!({"path": "door/private.txt"})),
        ("file_read", json!({"path": "../flow.yaml"})),
        ("file_edit", json!({"path": "link", "old_string": "private", "new_string": "changed"})),
        ("grep", json!({"pattern": "private", "path": "door"})),
        ("glob", json!({"pattern": "../*"})),
        write("door/new.txt"),
        write("link"),
        write("beside-out.txt"),
        ("grep", json!({"pattern": "private"})),
    ]);
    let sandbox = solo(&server, "toolPreset: readwrite, cwd: desk, maxTurns: 20", "");
    append(&sandbox, "policy: { writableRoots: [desk/out] }");
    fs::create_dir_all(sandbox.path("desk/out")).unwrap();
    symlink(outside.path(), sandbox.path("desk/door")).unwrap();
    symlink(&private, sandbox.path("desk/link")).unwrap();

    let mut results = results(&sandbox, &server);
    assert_eq!(results.pop().unwrap(), "nothing matches");
    assert!(results.len() == 9 && results.iter().all(|result| result.contains("is outside")), "{results:#?}");
    assert_eq!((fs::read_to_string(private).unwrap(), fs::read_dir(&outside).unwrap().count()), ("private".into(), 1));
}

#[test]
fn bad_arguments_and_a_tools_failure_are_for_the_model_to_mend() {
    let server = calling(&[
        ("charge", json!({"cents": "many"})),
        ("charge", json!({"cents": 5})),
        ("file_read", json!({"path": "absent.txt"})),
    ]);
    let sandbox = solo(&server, "tools: [charge, file_read]", "");
    let tool = "run: 'echo >> charges; echo 2 tests failed; echo see above >&2; exit 7', \
                inputSchema: { properties: { cents: { type: integer } } }";
    sandbox.edit("flow.yaml", CHARGE, &format!("tools: {{ charge: {{ {tool} }} }}\n"));
    let results = results(&sandbox, &server);
    assert!(results[0].starts_with("invalid arguments") && results[2].contains("no file"), "{results:?}");
    assert!(["exited 7", "2 tests failed", "see above"].iter().all(|words| results[1].contains(words)), "{results:?}");
    assert_eq!(sandbox.count("charges"), 1);
}
