//! Random workflows: commands of every safety, agents with a mutating tool, files, gates, retries, recovery and patches.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::NOT_APPLIED_EXIT_CODE;
use crate::workflow::{Given, Plan, Source, load_source};

pub fn random_plan(rng: &mut Rng) -> Arc<Plan> {
    let tasks: Vec<Value> = (0..rng.usize(2..7)).map(|number| task(rng, number)).collect();
    let mut workflow = json!({
        "runtime": { "maxConcurrency": rng.u32(1..5) },
        "providers": { "fake": { "kind": "fake" } },
        "tools": { "pay": { "run": ["pay"], "description": "Pays.", "effect": "once" } },
        "agents": { "clerk": { "provider": "fake", "model": "m", "tools": ["pay"], "structuredOutput": { "type": "object" } } },
        "tasks": tasks,
    });
    if rng.bool() {
        let rules: Vec<Value> = (0..2).map(|number| rule(rng, number, &tasks)).collect();
        let approval = rng.choice(["auto", "operator"]);
        workflow["recovery"] = json!({ "mode": "repairable", "approval": approval, "replanner": { "rules": rules } });
    } else if rng.bool() {
        let action = json!({ "run": ["mend"], "validate": ["check"], "effect": "once", "maxAttempts": 2 });
        workflow["recovery"] = json!({ "actions": { "mend": action }, "diagnostics": [{ "match": { "kind": "exit" }, "action": "mend" }] });
    } else if rng.bool() {
        workflow["gate"] = json!(rng.choice(["dispatch", "round"]));
    }
    Arc::new(load_source(Source::named("random.yaml", workflow.to_string()), &Given::default()).unwrap().plan)
}

fn command(rng: &mut Rng, id: &str) -> Value {
    let mut task = json!({ "id": id, "run": ["do", id] });
    match rng.choice(["none", "idempotent", "undeclared", "once"]) {
        Some("undeclared") => {}
        Some("once") => (task["effect"], task["notAppliedExitCodes"]) = (json!("once"), json!([NOT_APPLIED_EXIT_CODE])),
        effect => task["effect"] = json!(effect),
    }
    if rng.u8(..4) == 0 {
        (task["reads"], task["artifacts"]) = (json!(["in"]), json!(["out"]));
    }
    task
}

fn task(rng: &mut Rng, number: usize) -> Value {
    let id = format!("t{number}");
    let mut task =
        if rng.u8(..6) == 0 { json!({ "id": id, "agent": "clerk", "prompt": "Pay." }) } else { command(rng, &id) };
    task["needs"] = (0..number).filter(|_| rng.u8(..5) < 2).map(|need| format!("t{need}")).collect();
    match rng.u8(..12) {
        0..4 => task["retry"] = json!({ "maxAttempts": 2, "backoffMs": 50 }),
        4 => task["approval"] = json!("always"),
        5 => task["failure"] = json!("stop"),
        _ => {}
    }
    task
}

/// Replaces a task's dependents with one added task.
fn rule(rng: &mut Rng, number: usize, tasks: &[Value]) -> Value {
    let trigger = &tasks[number]["id"];
    let dependents = tasks.iter().filter(|task| task["needs"].as_array().unwrap().contains(trigger));
    let superseded: Value = dependents.map(|task| task["id"].clone()).collect();
    let patch = json!({ "reason": "replace", "supersedePending": superseded, "addTasks": [command(rng, &format!("added{number}"))] });
    json!({ "task": trigger, "outcome": rng.choice(["failure", "success"]), "patch": patch })
}
