//! A search that fails, and a patch that goes round it.

use serde_json::{Value, json};

use crate::support::{Sandbox, wait_until};

pub const SEARCH: &str = "tasks:
  - { id: search, run: test -e mended, effect: none }
  - { id: analyse, needs: [search], run: echo analyse >> ran, effect: none }
  - { id: report, needs: [analyse], run: echo report >> ran, effect: none }";

/// JSON, so that it can stand in a workflow, in a file or on a replanner's standard output.
pub const FALLBACK: &str = r#"{"reason": "use the mirror", "supersedePending": ["analyse"], "addTasks": [{"key": "mirror", "run": "echo mirror >> ran", "effect": "none"}]}"#;

/// A repairable workflow with these further keys of `recovery`. `patch.json` holds [`FALLBACK`].
pub fn repairable(recovery: &str, rest: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("recovery: {{ mode: repairable, {recovery} }}\n{rest}"));
    sandbox.write("patch.json", FALLBACK);
    sandbox
}

/// A replanner that answers the failure of `search` with this patch.
pub fn rule(patch: &str) -> String {
    format!("replanner: {{ rules: [{{ task: search, patch: {patch} }}] }}")
}

/// A run that has paused with [`FALLBACK`] proposed, and the id of that question.
pub fn proposed() -> (Sandbox, String) {
    let sandbox = repairable(&rule(FALLBACK), SEARCH);
    sandbox.json("run flow.yaml").exits(3);
    let approval = wait_for_approval(&sandbox, "search");
    (sandbox, approval)
}

pub fn waiting(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json("approvals list").data()["approvals"].as_array().cloned().unwrap_or_default()
}

/// The id of the question about a task, once there is one.
#[track_caller]
pub fn wait_for_approval(sandbox: &Sandbox, task: &str) -> String {
    let mut found = None;
    wait_until(&format!("{task} asks for approval"), || {
        found = waiting(sandbox).into_iter().find(|approval| approval["taskId"] == task);
        found.is_some()
    });
    found.unwrap()["id"].as_str().unwrap().to_owned()
}

/// The latest run's tasks as `{id: state}`.
pub fn states(sandbox: &Sandbox) -> Value {
    let inspection = sandbox.inspect("last");
    let tasks = inspection["tasks"].as_array().unwrap().iter();
    tasks.map(|task| (task["taskId"].as_str().unwrap(), task["state"].clone())).collect()
}

pub fn revisions(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.inspect("last")["planRevisions"].as_array().unwrap().clone()
}

/// Checks that the failure of `search` stands as it would in a fixed plan, and that the run says why.
#[track_caller]
pub fn assert_failure_stands(sandbox: &Sandbox, why: &str) {
    assert_eq!(states(sandbox), json!({ "search": "failed", "analyse": "skipped", "report": "skipped" }));
    assert_eq!(sandbox.task("last", "analyse")["skipCause"], "upstream_failed");
    assert!(revisions(sandbox).is_empty() && sandbox.read("ran").is_empty());
    sandbox.human("inspect last").says(why);
}
