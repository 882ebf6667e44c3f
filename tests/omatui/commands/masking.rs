//! Masking never changes data: what held a secret is handed to no task, no command and no file.

use std::fs;

use serde_json::json;

use crate::agents::server::Server;
use crate::agents::team::{KEY, assert_failed, solo};
use crate::agents::wire::Wire::Chat;
use crate::operator::{HOLD, crash};
use crate::processes::secrets::assert_nowhere;
use crate::support::Sandbox;

const SECRET: &str = "hunter2-8c1f";

fn with_token(tasks: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("env: {{ TOKEN: {{ file: token }} }}\n{tasks}"));
    sandbox.write("token", format!("{SECRET}\r\n\n"));
    sandbox
}

fn writing(value: &str) -> String {
    format!(
        "\n  - {{ id: b, needs: a, uses: builtin.write, with: {{ path: out, content: '${{{{ tasks.a.output.{value} }}}}' }} }}"
    )
}

#[test]
fn a_task_that_is_handed_what_held_a_secret_fails_and_names_it() {
    for (first, value) in [
        ("run: echo url=$TOKEN", "stdout"),
        ("run: echo $TOKEN >&2", "stderr"),
        ("run: seq 9000; echo $TOKEN | base64", "stdout"),
        (r#"run: 'echo "{\"a\": [\"$TOKEN\"]}"', output: json"#, "a[0]"),
        ("run: echo $TOKEN, foreach: [1]", "items[0].output.stdout"),
        ("uses: builtin.read, with: { path: token }", "content"),
        ("uses: builtin.write, with: { path: token, content: x }", "before"),
    ] {
        let sandbox = with_token(&format!("tasks:\n  - {{ id: a, {first} }}{}", writing(value)));
        sandbox.json("run flow.yaml").exits(4).says("held a secret from the file token");
        sandbox.json("retry last").exits(4).says("held a secret from the file token");
        assert!(!sandbox.path("out").exists(), "{first}");
    }
}

#[test]
fn what_held_no_secret_is_still_handed_on_and_a_runs_outputs_only_show_the_mask() {
    let sandbox = with_token(
        r#"outputs: { shown: "${{ tasks.a.output.key }}", b: "${{ tasks.b.output }}" }
tasks:
  - { id: a, run: 'echo "{\"key\": \"$TOKEN\", \"id\": 7}"', output: json }
  - { id: looks, run: "echo [REDACTED]; echo $TOKEN >&2" }
  - { id: b, needs: [a, looks], run: [echo, "${{ tasks.a.output.id }}", "${{ tasks.looks.output.stdout }}"] }"#,
    );
    let run = sandbox.json("run flow.yaml").exits(0);
    assert_eq!((run.data()["output"]["shown"].as_str(), run.printed("b")), (Some("[REDACTED]"), "7 [REDACTED]\n"));
}

#[test]
fn an_error_that_quotes_a_secret_is_handed_on_without_the_quotation() {
    let sandbox = with_token(
        "tasks:\n  - { id: a, run: echo bad $TOKEN >&2; exit 3 }
  - { id: tell, needs: a, trigger: always, run: cat > told, stdin: '${{ tasks.a.error }}' }",
    );
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(sandbox.read("told"), "exited 3");
}

#[test]
fn a_mask_is_known_for_one_after_a_crash_a_probe_or_a_result_by_hand() {
    for way in ["applied", "probe", "applied --result-file result --evidence-file result", "supply"] {
        let task = format!("run: 'echo $TOKEN; {HOLD}', effect: once, probe: echo found $TOKEN");
        let sandbox = with_token(&format!("tasks:\n  - {{ id: a, {task} }}{}", writing("stdout")));
        sandbox.write("result", format!("key {SECRET}"));
        crash(sandbox.run_until_held());
        sandbox.release();
        sandbox.wait_until_dead(&sandbox.effect_of("last", "a"));
        let reply = match way {
            "probe" => sandbox.json("retry last"),
            "supply" => {
                sandbox.reconcile("last", "not-applied").exits(0);
                sandbox.json(&format!("retry last --supply a=result --reason 'paid with {SECRET}'"))
            }
            status => {
                sandbox.reconcile("last", status).exits(0);
                sandbox.json("resume last")
            }
        };
        reply.exits(4).says("held a secret from the file token");
        assert_nowhere(&sandbox, SECRET);
    }
}

#[test]
fn a_model_can_write_no_mask_to_a_file_and_its_answer_hands_none_on() {
    let server = Server::answering([
        Chat.calls("file_write", json!({ "path": "notes", "content": "[REDACTED] is only a word here" })),
        Chat.calls("file_read", json!({ "path": "config" })),
        Chat.calls("file_write", json!({ "path": "config", "content": "key: [REDACTED]\nport: 2" })),
        Chat.calls("file_edit", json!({ "path": "config", "old_string": "port: 1", "new_string": "port: 2" })),
        Chat.says("The key is [REDACTED]."),
    ]);
    let sandbox = solo(&server, "toolPreset: full", "}, { id: b, needs: a, prompt: Go on.");
    sandbox.write("config", format!("key: {KEY}\nport: 1"));
    sandbox.json("run flow.yaml").exits(4);
    assert!(server.heard()[3].contains("only stands for a secret") && sandbox.path("notes").exists());
    assert_eq!(sandbox.read("config"), format!("key: {KEY}\nport: 2"));
    assert_failed(&sandbox, "b", "payload", "held a secret from the file key");
}

#[test]
fn an_artifact_that_holds_a_secret_is_recorded_by_its_digest_alone() {
    let sandbox = with_token(
        "tasks:\n  - { id: a, run: echo $TOKEN > conf; echo 1 > plain, artifacts: [conf, plain], effect: idempotent }
  - { id: b, needs: a, run: 'false' }",
    );
    sandbox.json("run flow.yaml").exits(4);
    assert_nowhere(&sandbox, SECRET);
    sandbox.json("artifacts export last copy").exits(0).says("not stored: it holds a secret");
    assert!(sandbox.path("copy/plain").exists() && !sandbox.path("copy/conf").exists());
    sandbox.json("doctor").exits(0);
    assert_eq!(sandbox.json("retry last --plan").exits(0).data()["reusedTasks"], json!(["a"]));
    sandbox.write("conf", "edited");
    sandbox.json("retry last --plan").exits(3).says("artifact_integrity");
    fs::remove_file(sandbox.path("conf")).unwrap();
    sandbox.json("retry last --plan").exits(3).says("held a secret, so it was not stored");
}

#[test]
fn an_empty_secret_is_an_error() {
    let sandbox = with_token("tasks: [{ id: a, run: touch ran, env: { B: { env: OTHER } } }]");
    sandbox.json_with(&[("OTHER", "")], "run flow.yaml").exits(4).says("OTHER: it is empty");
    sandbox.write("token", "\n\n");
    sandbox.json_with(&[("OTHER", "x")], "run flow.yaml").exits(4).says("the file token: it is empty");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn nothing_for_a_loopback_address_goes_to_a_proxy() {
    let (proxy, model, collector) = [(); 3].map(|()| Server::answering([Chat.says("Hello.")])).into();
    let (proxy_url, collector_url) = (proxy.url(), collector.url());
    let variables = [("HTTP_PROXY", &*proxy_url), ("http_proxy", &*proxy_url), ("NO_PROXY", ""), ("no_proxy", "")];
    let variables = [&variables[..], &[("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector_url)]].concat();
    for host in ["127.0.0.1", "localhost"] {
        let sandbox = solo(&model, "", "");
        sandbox.edit("flow.yaml", "127.0.0.1", host);
        sandbox.json_with(&variables, "run flow.yaml").exits(0);
    }
    assert_eq!((proxy.requests().len(), model.requests().len(), collector.requests().is_empty()), (0, 2, false));
}
