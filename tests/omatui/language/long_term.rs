//! Long-term memory, which lasts from one run to the next.

use serde_json::{Value, json};

use crate::support::Sandbox;

fn step(sandbox: &Sandbox, verb: &str, with: Value) -> Value {
    let task = json!({ "id": "a", "uses": format!("builtin.long_term_memory.{verb}"), "with": with });
    sandbox.write("flow.yaml", json!({ "memory": { "longTerm": { "namespace": "n" } }, "tasks": [task] }).to_string());
    sandbox.json("run flow.yaml").exits(0).data()["output"]["a"].clone()
}

#[test]
fn an_entry_outlives_its_run_until_it_expires() {
    let sandbox = Sandbox::new();
    step(&sandbox, "write", json!({ "key": "k", "value": { "n": 1 } }));
    step(&sandbox, "write", json!({ "key": "k", "value": { "n": 2 }, "retentionDays": 1 }));
    sandbox.json("gc --older-than 0s").exits(0);
    assert_eq!(step(&sandbox, "read", json!({ "key": "k" }))["value"], json!({ "n": 2 }));
    assert_eq!(step(&sandbox, "read", json!({ "key": "k", "namespace": "other" }))["value"], Value::Null);
    sandbox.database().execute("UPDATE long_term_memory SET expires_at = expires_at - 86400000", []).unwrap();
    assert_eq!(step(&sandbox, "read", json!({ "key": "k" }))["record"], Value::Null);
}

#[test]
fn a_search_gives_the_best_first_with_agentctls_scores() {
    let sandbox = Sandbox::new();
    for (key, text, team) in
        [("a", "Disk full on web", "ops"), ("b", "disk slow", "ops"), ("c", "disk full", "dev"), ("d", "lunch", "ops")]
    {
        step(
            &sandbox,
            "write",
            json!({ "key": key, "content": { "type": "text", "text": text }, "metadata": { "team": team } }),
        );
    }
    let found = |with: Value| {
        let results = step(&sandbox, "search", with)["results"].as_array().unwrap().clone();
        Value::from_iter(results.iter().map(|it| json!([it["record"]["key"], it["scoreMillionths"]])))
    };
    assert_eq!(found(json!({ "query": "full disk", "limit": 2 })), json!([["a", 1_000_000], ["c", 1_000_000]]));
    let hybrid = json!({ "query": "full disk", "mode": "hybrid", "filters": { "team": "ops" } });
    assert_eq!(found(hybrid), json!([["a", 853_553], ["b", 500_000]]));
}

#[test]
fn a_write_is_a_mutation_for_the_policy_and_a_wrong_key_is_named() {
    let sandbox = Sandbox::with(
        "policy: { approval: mutations, processAllowlist: [] }
tasks:
  - { id: look, uses: builtin.long_term_memory.read, with: { key: k } }
  - { id: keep, needs: look, uses: builtin.long_term_memory.write, with: { key: k, value: 1 } }",
    );
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(sandbox.task("last", "look")["state"], "succeeded");
    sandbox.json("approvals approve last").exits(0);
    sandbox.json("resume last").exits(0);
    sandbox.edit("flow.yaml", "value", "valeu");
    sandbox.human("check flow.yaml").exits(2).says("did you mean `value`?");
}
