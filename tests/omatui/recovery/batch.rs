//! A workflow that fails in the same way on every run, and that either of two actions mends.

use serde_json::Value;

use crate::support::Sandbox;

pub const BATCH: &str = r#"
name: batch
tasks:
  - { id: collect, run: rm -f mended, effect: idempotent }
  - id: encode
    needs: [collect]
    run: echo >> tries; test -e mended || { echo "node $$ of $PWD/batch is out of range" >&2; exit 3; }
    effect: none
recovery:
  actions:
    reindex: { run: echo reindex >> acted; touch mended, validate: test ! -e doubt; echo compact }
    rebuild: { run: echo rebuild >> acted; touch mended, validate: test ! -e doubt; echo rebuilt }
  diagnostics:
    - { match: { task: encode, stderr: out of range }, action: reindex }
"#;

impl Sandbox {
    /// Runs `flow.yaml` to this exit code, and gives the action that was chosen for `encode` and where it came from.
    #[track_caller]
    pub fn recover(&self, flags: &str, code: i32) -> [String; 2] {
        self.json(&format!("run flow.yaml {flags}")).exits(code);
        let round = &self.ladder()["rounds"][0];
        ["action", "source"].map(|key| round[key].as_str().unwrap_or("none").to_owned())
    }

    pub fn ladder(&self) -> Value {
        self.task("last", "encode")["recovery"].clone()
    }

    /// Makes the diagnostics name another action.
    pub fn diagnose_as(&self, from: &str, to: &str) {
        self.edit("flow.yaml", &format!("action: {from}"), &format!("action: {to}"));
    }

    pub fn episodes(&self) -> Vec<Value> {
        self.json("policy episodes").exits(0).data()["episodes"].as_array().unwrap().clone()
    }

    pub fn signature(&self) -> String {
        self.episodes()[0]["signature"].as_str().unwrap().to_owned()
    }
}

/// A sandbox in which `reindex` has been promoted, and the flag that names its registry.
pub fn promoted(registry: Option<String>) -> (Sandbox, String) {
    let sandbox = Sandbox::with(BATCH);
    let flag = format!("--registry {}", registry.unwrap_or_else(|| sandbox.path("policies").display().to_string()));
    for _ in 0..2 {
        sandbox.recover(&flag, 0);
    }
    sandbox.json(&format!("policy promote {} {flag}", sandbox.signature())).exits(0);
    (sandbox, flag)
}
