//! A build without remote steps says how to get them.

use crate::support::Sandbox;

#[test]
fn a_remote_step_is_refused_before_anything_runs() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: touch ran }, { id: b, needs: [a], run: 'true', runsOn: q }]");
    sandbox.json("run flow.yaml").exits(2).says("--features temporal");
    assert!(!sandbox.path("ran").exists());
    sandbox.json("worker --queue q").exits(2).says("--features temporal");
}
