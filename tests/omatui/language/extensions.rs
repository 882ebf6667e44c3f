//! `extension.process`: a program that shakes hands, and is then told JSON and answers with JSON.

use serde_json::{Value, json};

use crate::operator::{HOLD, crash};
use crate::support::Sandbox;

/// Keeps each request in `calls`, does what `then.sh` says, and answers with the input that it was given.
const PROGRAM: &str = r#"
case $1 in
  --agentctl-handshake) cat handshake.json ;;
  --agentctl-invoke)
    request=$(cat); echo "$request" >> calls
    . ./then.sh
    echo "$request" | sed 's/"input":/"output":/' ;;
esac"#;

fn extended(idempotency: &str) -> Sandbox {
    let schema = json!({ "type": "object", "required": ["n"], "properties": { "n": { "type": "integer" } } });
    let contract = json!({
        "protocolVersion": "agentctl.dev/process-extension/v1",
        "inputSchema": schema, "outputSchema": schema, "capabilities": ["count"],
    });
    let (mut action, mut handshake) = (contract.clone(), contract);
    let own = json!({ "kind": "extension.process", "command": "sh", "args": ["count.sh"], "idempotency": idempotency });
    action.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
    handshake["name"] = "counter".into();
    let sandbox = Sandbox::of(&json!({
        "apiVersion": "agentctl.dev/v1", "kind": "Workflow", "metadata": { "name": "n" },
        "spec": {
            "inputs": { "n": 3, "ok": true },
            "policy": { "approval": "never", "processAllowlist": ["sh"] },
            "actions": { "count": action, "check": { "kind": "builtin.assert" } },
            "tasks": [
                { "id": "a", "uses": "action:count", "with": { "n": "${{ inputs.n }}" },
                  "compensate": { "uses": "action:count", "with": { "n": -1, "of": "${{ tasks.a.output.n }}" } } },
                { "id": "b", "uses": "action:check", "needs": ["a"], "with": { "that": "${{ inputs.ok }}" } },
            ],
        },
    }));
    sandbox.write("count.sh", PROGRAM);
    sandbox.write("then.sh", "");
    sandbox.write("handshake.json", handshake.to_string());
    sandbox
}

fn calls(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("calls").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn its_output_is_the_tasks_and_a_repair_reuses_it_and_an_undo_calls_it() {
    let sandbox = extended("at_most_once");
    sandbox.json("run flow.yaml --input ok=false").exits(4);
    sandbox.json("run flow.yaml --input ok=false").exits(3);
    assert_eq!(sandbox.json("repair flow.yaml last --input ok=true").exits(0).data()["output"]["a"], json!({ "n": 3 }));
    sandbox.json("compensate last").exits(0);
    let inputs = Value::from_iter(calls(&sandbox).iter().map(|call| call["input"].clone()));
    assert_eq!(inputs, json!([{ "n": 3 }, { "n": -1, "of": 3 }]));
}

#[test]
fn a_wrong_handshake_or_input_fails_before_anything_is_called() {
    for (from, to, words) in [
        ("count\"]", "other\"]", r#"gives ["other"] for `capabilities`"#),
        ("/v1", "/v2", "for `protocolVersion`"),
        ("counter", "", "no `name`"),
        ("{", "", "its handshake is not JSON"),
    ] {
        let sandbox = extended("at_most_once");
        sandbox.edit("handshake.json", from, to);
        sandbox.human("run flow.yaml").exits(4).says(words);
        assert_eq!(sandbox.count("calls"), 0);
    }
    let sandbox = extended("at_most_once");
    sandbox.human("run flow.yaml --input n=many").exits(4).says("`inputSchema`");
    assert_eq!(sandbox.count("calls"), 0);
}

#[test]
fn a_call_with_no_good_reply_is_in_doubt_until_an_operator_gives_its_result() {
    let other_call = r#"request=$(echo "$request" | sed 's/"effectId":"/&x/')"#;
    for then in ["exit 1", "echo oops", other_call, r#"request=$(echo "$request" | sed 's/"n":3/"n":"3"/')"#] {
        let sandbox = extended("at_most_once");
        sandbox.write("then.sh", then);
        sandbox.json("run flow.yaml").exits(3);
        let settle = format!(
            "effects reconcile {} --status applied --reason seen --result-file r.json",
            sandbox.effect_of("last", "a")
        );
        sandbox.write("r.json", r#"{"n": "wrong"}"#);
        sandbox.human(&settle).exits(2).says("`outputSchema`");
        sandbox.write("r.json", r#"{"n": 7}"#);
        sandbox.json(&settle).exits(0);
        assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["a"], json!({ "n": 7 }), "{then}");
        assert_eq!(sandbox.count("calls"), 1);
    }
}

#[test]
fn the_reply_of_a_call_that_outlived_its_owner_stands_as_its_result() {
    let sandbox = extended("at_most_once");
    sandbox.write("then.sh", HOLD);
    crash(sandbox.run_until_held());
    let effect = sandbox.effect_of("last", "a");
    sandbox.release();
    sandbox.wait_until_dead(&effect);
    sandbox.reconcile(&effect, "applied").exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["a"], json!({ "n": 3 }));
    assert_eq!(sandbox.count("calls"), 1);
}

#[test]
fn a_keyed_call_has_the_same_id_when_it_is_made_again() {
    let sandbox = extended("keyed");
    sandbox.write("then.sh", "[ -e ready ] || exit 1");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("ready", "");
    sandbox.json("retry last").exits(0);
    let calls = calls(&sandbox);
    assert!(calls.len() == 2 && calls[0]["effectId"] == calls[1]["effectId"], "{calls:?}");
}

#[test]
fn even_a_pure_one_waits_for_approval_under_agentctls_usual_policy() {
    let sandbox = extended("pure");
    sandbox.edit("flow.yaml", "never", "mutations");
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(sandbox.count("calls"), 0);
}
