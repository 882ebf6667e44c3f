//! Many effects, runs or approvals at once.

use super::opening::{ENTER, ESC, open};
use crate::nights::{REGIONS, assert_each_charged_once, charges_in_doubt, failed_deployments, lines_of};
use crate::support::{Sandbox, wait_until};

fn count_of(sandbox: &Sandbox, filter: &str) -> usize {
    sandbox.json(&format!("runs {filter}")).data()["runs"].as_array().unwrap().len()
}

#[test]
fn two_hundred_effects_in_doubt_are_settled_and_the_run_goes_on_in_two_keys() {
    let sandbox = charges_in_doubt(200);
    let mut console = open(&sandbox, "");
    console.sees("charge ×200 in doubt").press("u").sees("150 applied").sees("50 not applied").sees("0 unknown");
    assert!(sandbox.json("effects list last").data()["reconciliations"].as_array().unwrap().is_empty());
    console.press("y").sees("✓ succeeded");
    assert_each_charged_once(&sandbox, 200);
    assert_eq!(sandbox.json("effects list last").data()["reconciliations"].as_array().unwrap().len(), 200);
}

#[test]
fn what_the_probe_cannot_tell_is_walked_through_after_the_rest_is_recorded() {
    let sandbox = charges_in_doubt(8);
    sandbox.write("out/unclear/inv-3", "");
    let mut console = open(&sandbox, "");
    console.sees("u reconcile").press("u").sees("1 unknown").press("y").sees("Reconcile charge[inv-3]");
    console.press("\r\r").sees("● Verdict").press("j\rit is on the statement\ry").sees("✓ succeeded");
    assert_each_charged_once(&sandbox, 8);
}

#[test]
fn twelve_runs_that_failed_for_one_cause_are_one_row_and_are_repaired_in_five_keys() {
    let sandbox = failed_deployments(&REGIONS);
    let mut console = open(&sandbox, "");
    console.sees("Inbox (1)").sees("migrate ×12").press("r\r\r\ry").sees("12 of 12 under way");
    wait_until("all have succeeded", || count_of(&sandbox, "--state succeeded") == 12);
    console.sees("Nothing needs you");
    assert_eq!(lines_of(&sandbox, "out/snapshots"), REGIONS);
    assert_eq!(lines_of(&sandbox, "out/rollouts"), REGIONS);
}

#[test]
fn a_run_that_is_refused_stops_no_other_and_one_reason_is_kept_with_each() {
    let sandbox = failed_deployments(&REGIONS[..3]);
    let mut console = open(&sandbox, "");
    console.sees("migrate ×3").press("r\r\rthe typo is gone\r").sees("3 runs will start").sees("y repair");
    sandbox.json("repair flow.yaml last").exits(0);
    console.press("y").sees("2 of 3 under way");
    wait_until("all have succeeded", || count_of(&sandbox, "--state succeeded") == 3);
    assert_eq!(lines_of(&sandbox, "out/rollouts"), REGIONS[..3]);
    sandbox.human("report last").says("the typo is gone");
}

#[test]
fn a_verb_applies_to_the_marked_rows_and_to_no_other() {
    let sandbox = failed_deployments(&REGIONS[..4]);
    let mut console = open(&sandbox, "");
    console.sees("migrate ×4").press("lj j ").sees("2 marked").press("r").sees("Repair 2 runs").press("\r\r\ry");
    wait_until("both have succeeded", || count_of(&sandbox, "--state succeeded") == 2);
    assert_eq!(lines_of(&sandbox, "out/rollouts"), ["be", "de"]);

    console.sees("migrate ×2").press("g*").sees("2 marked").press("d").sees("Dismiss 2 runs");
    console.press("not this week\ry").sees("Nothing needs you");
    assert_eq!(count_of(&sandbox, ""), 6);
}

#[test]
fn the_approvals_of_a_fan_out_are_reviewed_together() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: drop, foreach: { items: [a, b, c] }, approval: always, run: [touch, 'done-${{ vars.item }}'] }]",
    );
    sandbox.json("run flow.yaml").exits(3);
    let mut console = open(&sandbox, "");
    console.sees("drop ×3 to approve").press("a").sees("drop[a]").sees("drop[c]").press(ENTER).sees("approve all 3");
    console.press("\r\ry").sees("3 of 3 approved");
    sandbox.wait_for("last", "succeeded");
    assert!(["a", "b", "c"].iter().all(|item| sandbox.path(&format!("done-{item}")).exists()));
}

#[test]
fn leaving_the_probes_answers_records_nothing() {
    let sandbox = charges_in_doubt(4);
    open(&sandbox, "").sees("u reconcile").press("u").sees("3 applied").press(ESC).sees("charge ×4 in doubt");
    assert!(sandbox.json("effects list last").data()["reconciliations"].as_array().unwrap().is_empty());
}

#[test]
fn a_batch_does_not_make_again_for_one_run_what_another_reuses() {
    let sandbox = Sandbox::with(
        "inputs: { region: eu }
env: { R: '${{ inputs.region }}' }
tasks:
  - { id: build, run: echo $R > app.txt, effect: idempotent, artifacts: [app.txt] }
  - { id: check, needs: build, run: test -e .omatui/mended, effect: none }
  - { id: ship, needs: check, run: 'echo $R=$(cat app.txt) >> .omatui/shipped', effect: once }",
    );
    for region in ["eu", "us"] {
        sandbox.json(&format!("run flow.yaml --input region={region}")).exits(4);
    }
    sandbox.write(".omatui/mended", "");
    let mut console = open(&sandbox, "");
    console.sees("check ×2").press("t\r\r").sees("1 of 2 are blocked").press("+R").sees("would be made again");
    console.press("\ron purpose\ry").sees("1 of 1 under way");
    sandbox.wait_for("last", "succeeded");
    assert_eq!(sandbox.read(".omatui/shipped"), "us=us\n");
}

#[test]
fn a_batch_asks_the_probes_of_its_runs() {
    let sandbox = Sandbox::with(
        "inputs: { n: 1 }
tasks: [{ id: pay, env: { N: '${{ inputs.n }}' }, run: exit 1, effect: once, probe: exit 10, settleSeconds: 0 }]",
    );
    (1..=2).for_each(|n| drop(sandbox.json(&format!("run flow.yaml --input n={n}")).exits(3)));
    sandbox.edit("flow.yaml", "run: exit 1", "run: echo $N >> .omatui/paid");
    open(&sandbox, "").sees("pay ×2").press("r\r\r").sees("Nothing blocks").press("\r\ry").sees("2 of 2 under way");
    wait_until("both have succeeded", || count_of(&sandbox, "--state succeeded") == 2);
    assert_eq!(lines_of(&sandbox, ".omatui/paid"), ["1", "2"]);
}

#[test]
fn every_way_on_names_a_fan_out_whose_list_is_not_yet_known() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: charge, foreach: { items: [a, b] }, run: exit 1, effect: once, probe: 'true' }
  - { id: list, needs: charge, run: 'echo [1,2,3]', output: json, effect: none }
  - { id: mail, needs: list, foreach: { items: '${{ tasks.list.output }}' }, run: 'true', effect: once }
  - { id: go, needs: mail, uses: ask, with: { message: Go? } }",
    );
    sandbox.json("run flow.yaml").exits(3);
    let mut console = open(&sandbox, "");
    console.sees("u reconcile").press("u").sees("Mutations  mail ").press(ESC).sees("Needs you");
    sandbox.json("effects settle last").exits(0);
    console.sees("s resume").press("s").sees("Mutations  mail ").press(ESC).sees("Needs you");
    console.press("t\r\r\r").sees("Mutations  mail ").sees("list, mail, go").press(&ESC.repeat(4)).sees("Needs you");
    sandbox.json("resume last").exits(3);
    console.sees("a review").press("s").sees("Mutations  none");
}

#[test]
fn a_batch_repair_leaves_a_run_that_only_waits() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: test -e .omatui/mended, effect: none }]");
    sandbox.write("gate.yaml", "name: gate\ntasks: [{ id: drop, approval: always, run: 'true' }]");
    sandbox.json("run flow.yaml").exits(4);
    let waiting = sandbox.json("run gate.yaml").exits(3).run_id();
    let mut console = open(&sandbox, "");
    console.sees("Inbox (2)").press("*r").sees("it only waits").press("\r\r\ry").sees("1 of 1 under way");
    assert_eq!(sandbox.inspect(&waiting)["run"]["state"], "paused");
}
