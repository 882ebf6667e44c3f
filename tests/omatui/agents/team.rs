//! Workflows with agents, and what became of their tasks.

use serde_json::Value;

use super::server::Server;
use super::wire::Wire;
use crate::support::Sandbox;

pub const KEY: &str = "sk-test-7c1f90d2a4b6";

/// A tool that mutates: it adds its arguments to `charges`.
pub const CHARGE: &str = "tools: { charge: { run: 'cat >> charges; echo >> charges; echo charged', effect: once } }\n";

/// `workflow`, with one provider, `main`, at `url`.
pub fn team_at(wire: Wire, url: &str, workflow: &str) -> Sandbox {
    let provider = format!("main: {{ kind: {}, endpoint: '{url}', credential: {{ file: key }} }}", wire.kind());
    let sandbox = Sandbox::with(&format!("providers:\n  {provider}\n{workflow}"));
    sandbox.write("key", format!("{KEY}\n"));
    sandbox
}

/// As [`team_at`], with one agent and one task, `a`. `agent` and `task` are more keys for them.
pub fn solo_at(wire: Wire, url: &str, agent: &str, task: &str) -> Sandbox {
    let (agents, tasks) = (format!("{{ model: m, {agent} }}"), format!("{{ id: a, prompt: Say hello., {task} }}"));
    team_at(wire, url, &format!("{CHARGE}agents: {{ writer: {agents} }}\ntasks: [{tasks}]\n"))
}

pub fn solo(server: &Server, agent: &str, task: &str) -> Sandbox {
    solo_at(Wire::Chat, &server.url(), agent, task)
}

/// `workflow`, with the fake provider.
pub fn scripted(workflow: &str) -> Sandbox {
    Sandbox::with(&format!("providers: {{ fake: {{ kind: fake }} }}\n{workflow}"))
}

pub fn append(sandbox: &Sandbox, keys: &str) {
    sandbox.write("flow.yaml", format!("{}\n{keys}\n", sandbox.read("flow.yaml")));
}

/// The output of a run that must succeed.
#[track_caller]
pub fn output(sandbox: &Sandbox) -> Value {
    sandbox.json("run flow.yaml").exits(0).data()["output"].clone()
}

/// Checks how a task of the last run failed.
#[track_caller]
pub fn assert_failed(sandbox: &Sandbox, task: &str, kind: &str, words: &str) {
    let task = sandbox.task("last", task);
    assert!(task["failure"]["kind"] == kind && task["error"].as_str().unwrap().contains(words), "{}", task["failure"]);
}

/// Runs a workflow whose task `a` must fail in this way.
#[track_caller]
pub fn fails(sandbox: &Sandbox, kind: &str, words: &str) {
    sandbox.json("run flow.yaml").exits(4);
    assert_failed(sandbox, "a", kind, words);
}

/// One field of each task of the last run, in the order of their ids.
#[track_caller]
pub fn each(sandbox: &Sandbox, field: &str) -> Vec<String> {
    let mut tasks = sandbox.inspect("last")["tasks"].as_array().unwrap().clone();
    tasks.sort_by_key(|task| task["taskId"].to_string());
    tasks.iter().map(|task| task[field].as_str().unwrap_or("-").to_owned()).collect()
}

#[track_caller]
pub fn requests(sandbox: &Sandbox) -> Value {
    sandbox.inspect("last")["receipt"]["usage"]["providerRequests"].clone()
}

#[track_caller]
pub fn waiting(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json("approvals list").exits(0).data()["approvals"].as_array().unwrap().clone()
}

/// Approves or rejects the first approval that waits, and returns it.
#[track_caller]
pub fn answer(sandbox: &Sandbox, verb: &str) -> Value {
    let approval = waiting(sandbox).remove(0);
    sandbox.json(&format!("approvals {verb} {}", approval["id"].as_str().unwrap())).exits(0);
    approval
}
