//! Undoing what a run did: by its declared steps, by hand, and unasked.

use crate::operator::{HOLD, crash};
use crate::support::Sandbox;

const BOOKING: &str = r#"
tasks:
  - id: book
    run: echo book >> world; printf seat-12
    effect: once
    compensate: { run: echo "unbook $SEAT" >> world, env: { SEAT: "${{ tasks.book.output.stdout }}" } }
  - { id: pay, needs: [book], run: echo pay >> world, effect: once, compensate: { run: echo refund >> world } }
  - { id: check, needs: [pay], run: test -e mended, effect: none }
"#;
const DONE: &str = "book\npay\n";
const UNDONE: &str = "book\npay\nrefund\nunbook seat-12\n";

fn failed(workflow: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::with(workflow);
    let run = sandbox.json("run flow.yaml").exits(4).run_id();
    (sandbox, run)
}

#[test]
fn undo_steps_run_in_reverse_as_a_linked_run_and_only_once() {
    let (sandbox, run) = failed(BOOKING);
    sandbox.json(&format!("compensate {run}")).exits(0);
    assert_eq!(sandbox.inspect("last")["run"]["sourceRunId"], run);
    let listed = sandbox.json(&format!("effects list {run}"));
    let verdict = &listed.data()["reconciliations"][1];
    assert_eq!(verdict["status"], "compensated");
    assert_eq!(verdict["compensationEffectId"], sandbox.effect_of("last", "compensate--pay"));
    sandbox.json(&format!("compensate {run}")).refused("nothing_to_undo");
    assert_eq!(sandbox.read("world"), UNDONE);
}

#[test]
fn a_plan_to_compensate_touches_nothing() {
    let (sandbox, run) = failed(BOOKING);
    let plan = sandbox.human("compensate last --plan").exits(0).stdout;
    assert!(plan.find("refund").unwrap() < plan.find("unbook").unwrap(), "{plan}");
    assert_eq!((sandbox.read("world"), &sandbox.inspect("last")["run"]["runId"]), (DONE.into(), &run.into()));
}

#[test]
fn undone_work_is_done_again_and_not_reused() {
    let (sandbox, run) = failed(BOOKING);
    sandbox.json("compensate last --task pay").exits(0);
    sandbox.write("mended", "");
    sandbox.json(&format!("repair flow.yaml {run}")).exits(0);
    assert_eq!(sandbox.read("world"), "book\npay\nrefund\npay\n");
}

#[test]
fn compensating_a_repair_undoes_the_work_that_it_reused() {
    let (sandbox, run) = failed(BOOKING);
    sandbox.json("repair flow.yaml last").exits(4);
    sandbox.json("compensate last").exits(0);
    sandbox.json(&format!("compensate {run}")).refused("nothing_to_undo");
    assert_eq!(sandbox.read("world"), UNDONE);
}

#[test]
fn a_manual_compensation_runs_nothing_and_frees_the_task() {
    let (sandbox, run) = failed(&BOOKING.replace(", compensate: { run: echo refund >> world }", ""));
    sandbox.json("compensate last --task pay").refused("no_undo_step").says("--manual");
    sandbox.json("compensate last --task pay --manual").exits(2);
    sandbox.json("compensate last --task pay --manual --reason 'refunded at the desk'").exits(0);
    sandbox.json(&format!("effects list {run}")).says("refunded at the desk");
    sandbox.json(&format!("repair flow.yaml {run}")).exits(4);
    assert_eq!(sandbox.read("world"), "book\npay\npay\n");
}

#[test]
fn an_unrelated_effect_is_no_compensation() {
    let (sandbox, run) = failed(BOOKING);
    sandbox.json("compensate last --task pay").exits(0);
    let book = sandbox.effect_of(&run, "book");
    for unrelated in [sandbox.effect_of(&run, "pay"), sandbox.effect_of("last", "compensate--pay"), book.clone()] {
        sandbox.reconcile(&book, &format!("compensated --compensation-effect {unrelated}")).refused("not_reconcilable");
    }
}

#[test]
fn a_failed_run_is_undone_unasked_if_its_workflow_says_so() {
    let automatic = format!("{BOOKING}compensation: {{ onFailure: automatic }}");
    assert_eq!(failed(&automatic).0.read("world"), UNDONE);

    let detached = Sandbox::with(&automatic);
    detached.json("run flow.yaml --detach");
    detached.wait_for("last", "succeeded");
    assert_eq!(detached.read("world"), UNDONE);
}

#[test]
fn an_undo_step_that_is_turned_down_undoes_nothing_and_stops_the_earlier_ones() {
    let refund = "notAppliedExitCodes: [1], run: test -e bank-open; echo refund";
    let (sandbox, run) = failed(&BOOKING.replace("run: echo refund", refund));
    sandbox.json("compensate last").exits(4);
    assert_eq!(sandbox.read("world"), DONE);
    sandbox.write("bank-open", "");
    sandbox.json(&format!("compensate {run}")).exits(0);
    assert_eq!(sandbox.read("world"), UNDONE);
}

#[test]
fn an_effect_in_doubt_is_not_undone() {
    let sandbox = Sandbox::with(&BOOKING.replace("echo pay >> world", "echo pay >> world; exit 1"));
    let run = sandbox.json("run flow.yaml").exits(3).run_id();
    sandbox.json("compensate last").refused("unreconciled_effect");
    sandbox.reconcile(&sandbox.effect_of(&run, "pay"), "applied").exits(0);
    sandbox.json("compensate last").exits(0);
    sandbox.json(&format!("resume {run}")).refused("work_undone");
    assert_eq!(sandbox.read("world"), UNDONE);
}

#[test]
fn a_crash_while_undoing_does_not_refund_twice() {
    let (sandbox, run) = failed(&BOOKING.replace("echo refund >> world", &format!("'echo refund >> world; {HOLD}'")));
    let owner = sandbox.spawn("compensate last");
    sandbox.wait_for_file("held");
    crash(owner);
    sandbox.release();
    let refund = sandbox.effect_of("last", "compensate--pay");
    sandbox.wait_until_dead(&refund);
    for line in [format!("compensate {run}"), format!("retry {run}"), "resume last".into()] {
        sandbox.json(&line).exits(3);
    }
    sandbox.reconcile(&refund, "applied").exits(0);
    sandbox.json("resume last").exits(0);
    sandbox.json(&format!("compensate {run}")).refused("nothing_to_undo");
    assert_eq!(sandbox.read("world"), UNDONE);
}

#[test]
fn an_undo_that_is_confirmed_after_its_run_has_ended_counts_as_done() {
    let (sandbox, run) = failed(&BOOKING.replace("echo refund >> world", "echo refund >> world; exit 137"));
    sandbox.json("compensate last --task pay").exits(3);
    sandbox.json("cancel last");
    sandbox.reconcile(&sandbox.effect_of("last", "compensate--pay"), "applied").exits(0);
    sandbox.json(&format!("compensate {run} --task pay")).refused("nothing_to_undo");
    sandbox.write("mended", "");
    sandbox.json(&format!("retry {run}")).exits(0);
    assert_eq!(sandbox.read("world"), "book\npay\nrefund\npay\n");
}

#[test]
fn a_supplied_result_is_undone_by_undoing_the_effect_that_it_rests_on() {
    let (sandbox, _) = failed(&BOOKING.replace("id: pay,", "id: pay, output: json,"));
    sandbox.write("result.json", "{}");
    sandbox.json("retry last --supply pay=result.json").exits(4);
    sandbox.json("compensate last").exits(0);
    assert_eq!(sandbox.read("world"), UNDONE);
}

#[test]
fn an_undo_step_sees_memory_as_its_task_did_even_from_a_repair() {
    let (sandbox, _) = failed(
        r#"
memory: { working: { account: A } }
tasks:
  - id: pay
    run: echo pay $TO >> world
    env: { TO: "${{ memory.account }}" }
    compensate: { run: echo refund $TO >> world }
  - { id: switch, needs: pay, uses: builtin.memory.write, with: { key: account, value: B } }
  - { id: check, needs: switch, run: exit 1, effect: none }"#,
    );
    sandbox.json("retry last").exits(4);
    sandbox.json("compensate last").exits(0);
    assert_eq!(sandbox.read("world"), "pay A\nrefund A\n");
}
