//! No habit repeats a mutation, and none that is harmless is questioned.

mod agents;
mod jobs;
mod keys;
mod places;
mod probes;
mod readme;
mod renames;
mod survivors;
mod undoing;

use crate::support::Sandbox;

const RUN: &str = "run flow.yaml";
const AGAIN: &str = "run flow.yaml --again --reason 'a second order'";
const REPAIR: &str = "repair flow.yaml last";

const PAY_THEN_SHIP: &str = "tasks:
  - { id: pay, run: echo paid >> bank, effect: once, compensate: { run: echo refund >> bank } }
  - { id: ship, needs: [pay], run: test -e mended }";

/// A sandbox whose first run has failed, with the cause of that since mended.
fn failed(workflow: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::with(workflow);
    let run = sandbox.json(RUN).exits(4).run_id();
    sandbox.write("mended", "");
    (sandbox, run)
}

fn run_count(sandbox: &Sandbox) -> usize {
    sandbox.json("runs").data()["runs"].as_array().unwrap().len()
}
