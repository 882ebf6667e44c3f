//! What the home screen tells before a key is pressed.

use super::opening::{ENTER, open};
use crate::nights::{REGIONS, charges_in_doubt, failed_deployments};
use crate::operator::HOLD;
use crate::support::{Reply, Sandbox};

#[test]
fn it_says_what_broke_for_which_inputs_what_has_changed_and_which_key_to_press() {
    let sandbox = failed_deployments(&REGIONS[..3]);
    let mut console = open(&sandbox, "");
    console.sees("migrate failed in all 3 runs").sees("no table adress").sees("region=cz, be, at");
    console.sees("snapshot ×3 went through").sees("Press r to repair all 3");

    let sandbox = charges_in_doubt(5);
    let mut console = open(&sandbox, "");
    console.sees("charge ×5 may or may not have happened").sees("the bank hung up").sees("region=eu");
    console.sees("open-books went through").sees("Press u to ask about all 5");
}

#[test]
fn failures_of_one_task_for_two_causes_are_two_rows() {
    let sandbox = Sandbox::with("inputs: { n: 1 }\ntasks: [{ id: a, run: cat why >&2; exit 1, effect: none }]");
    for (n, why) in ["the disk is full", "the disk is full", "permission denied"].iter().enumerate() {
        sandbox.write("why", why);
        sandbox.json(&format!("run flow.yaml --input n={n}")).exits(4);
    }
    open(&sandbox, "").sees("Inbox (2)").sees("a ×2 exited 1: the disk is full").sees("permission denied");
}

#[test]
fn a_repaired_run_counts_as_done_in_its_workflows_record() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: test -e mended }]");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    sandbox.json("retry last").exits(0);
    open(&sandbox, "").sees("Recent").press("3").sees("repaired");
}

#[test]
fn a_running_run_says_which_lock_it_waits_for() {
    let sandbox = Sandbox::with(&format!(
        "lock: db\ninputs: {{ n: 1 }}\ntasks: [{{ id: a, run: '[ -e once ] || {{ touch once; {HOLD}; }}' }}]"
    ));
    let (first, second) = (sandbox.run_until_held(), sandbox.spawn("run flow.yaml --input n=2"));
    let mut console = open(&sandbox, "");
    console.sees("Running").sees("for lock db");
    sandbox.release();
    for owner in [first, second] {
        Reply::of(owner).exits(0);
    }
    console.until("nothing running", |it| !it.text().contains("Running"));
}

#[test]
fn a_slot_that_no_scheduler_has_seen_is_run_from_its_row() {
    let sandbox = Sandbox::with(
        "name: load\nschedule: { cron: 30 2 1 1 * }\ntasks: [{ id: a, run: [sh, -c, 'echo $0 > ran', '${{ run.scheduledAt }}'] }]",
    );
    sandbox.json("scheduler flow.yaml --once").exits(0);
    let mut console = open(&sandbox, "");
    console.sees("Next").sees("Its next slot is");

    let ledger = rusqlite::Connection::open(sandbox.path(".omatui/ledger.db")).unwrap();
    ledger.execute("UPDATE schedules SET through = unixepoch('2025-12-01') * 1000", []).unwrap();
    console.sees("no scheduler").press("S").sees("y start").press("y").sees("✓ succeeded");
    assert!(sandbox.read("ran").starts_with("2026-01-01"), "{}", sandbox.read("ran"));
}

#[test]
fn a_skip_says_why_and_an_item_has_its_own_name() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: load, foreach: { items: [eu, us] }, run: [test, '${{ vars.item }}', '=', eu], effect: none }
  - { id: publish, needs: load, run: 'true' }
  - { id: extra, when: false, run: 'true' }",
    );
    sandbox.json("run flow.yaml").exits(4);
    open(&sandbox, "").sees("load[us]").press(ENTER).sees("blocked by load").sees("not needed").sees("load[eu]");
}

#[test]
fn a_failure_that_only_some_of_a_row_have_is_not_said_of_all() {
    let sandbox = Sandbox::with(
        "inputs: { region: eu }
tasks:
  - { id: a, run: exit 1, effect: none }
  - { id: b, foreach: { items: [x, y] }, run: [test, '${{ inputs.region }}', '=', eu], effect: none }",
    );
    for region in ["eu", "us"] {
        sandbox.json(&format!("run flow.yaml --input region={region}")).exits(4);
    }
    open(&sandbox, "").sees("a failed in all 2 runs").sees("b ×2 failed in 1 of 2 runs");
}

#[test]
fn a_failure_is_not_offered_for_repair_while_its_repair_runs() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: exit 1, effect: none }]");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("flow.yaml", "exit 1", &format!("'{HOLD}; exit 1'"));
    let repair = sandbox.spawn("repair flow.yaml last");
    sandbox.wait_for_file("held");
    let mut console = open(&sandbox, "");
    console.sees("Nothing needs you").sees("Running a");
    sandbox.release();
    Reply::of(repair).exits(4);
    console.sees("Inbox (1)");
}
