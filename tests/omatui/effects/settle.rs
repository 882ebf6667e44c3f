//! Many effects in doubt, settled from the command line.

use serde_json::Value;

use crate::nights::{assert_each_charged_once, charges_in_doubt};
use crate::operator::HOLD;
use crate::support::{Reply, Sandbox};

fn piles(reply: &Reply) -> [usize; 3] {
    ["applied", "notApplied", "unknown"].map(|pile| reply.data()[pile].as_array().unwrap().len())
}

fn verdicts(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json("effects list last").data()["reconciliations"].as_array().unwrap().clone()
}

#[test]
fn a_plan_records_nothing_and_settling_records_each_clear_answer() {
    let sandbox = charges_in_doubt(8);
    sandbox.write("out/unclear/inv-1", "");
    assert_eq!(piles(&sandbox.json("effects settle last --plan").exits(3)), [5, 2, 1]);
    assert!(verdicts(&sandbox).is_empty());

    let settled = sandbox.json("effects settle last").exits(3);
    assert_eq!((piles(&settled), verdicts(&sandbox).len()), ([5, 2, 1], 7));
    let unknown = settled.data()["unknown"][0].as_str().unwrap();
    sandbox.json(&format!("effects reconcile {unknown} --status applied --reason 'on the statement'")).exits(0);
    assert_eq!(piles(&sandbox.json("effects settle last").exits(0)), [0, 0, 0]);
    sandbox.json("resume last").exits(0);
    assert_each_charged_once(&sandbox, 8);
}

#[test]
fn a_task_is_named_as_it_is_shown() {
    let sandbox = charges_in_doubt(4);
    assert_eq!(piles(&sandbox.json("effects settle last --task 'charge[inv-4]'").exits(0)), [0, 1, 0]);
    assert_eq!(piles(&sandbox.json("effects settle last --task charge").exits(0)), [3, 0, 0]);
    sandbox.human("logs last 'charge[inv-2]'").says("the bank hung up");
}

#[test]
fn one_refused_verdict_stops_no_other() {
    let sandbox = charges_in_doubt(3);
    let ids = sandbox.json("effects settle last --plan").data()["applied"].clone();
    let [a, b, c] = [0, 1, 2].map(|place| ids[place].as_str().unwrap());
    let reply = sandbox.json(&format!("effects reconcile {a} nonsense {b} {c} --status applied --reason seen"));
    assert_ne!(reply.code, Some(0));
    assert_eq!((reply.data()["refused"][0]["id"].as_str(), verdicts(&sandbox).len()), (Some("nonsense"), 3));
}

#[test]
fn several_approvals_are_decided_by_one_command() {
    let sandbox = Sandbox::with("tasks: [{ id: a, foreach: { items: [1, 2] }, approval: always, run: echo >> ran }]");
    sandbox.json("run flow.yaml").exits(3);
    let listed = sandbox.json("approvals list last").data()["approvals"].clone();
    let [a, b] = [0, 1].map(|place| listed[place]["id"].as_str().unwrap());
    sandbox.json(&format!("approvals approve {a} {b} --reason both")).exits(0);
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.count("ran"), 2);
}

#[test]
fn a_command_that_outlives_its_owner_is_unknown_whatever_its_probe_says() {
    let sandbox = Sandbox::with(&format!(
        "tasks: [{{ id: pay, effect: once, run: '{HOLD}', probe: exit 10, settleSeconds: 0 }}]"
    ));
    let mut owner = sandbox.run_until_held();
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert_eq!(piles(&sandbox.json("effects settle last").exits(3)), [0, 0, 1]);
    assert!(verdicts(&sandbox).is_empty());
    sandbox.release();
}
