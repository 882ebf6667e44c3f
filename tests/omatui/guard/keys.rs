//! Business keys: one applied effect for each, whatever the run.

use super::{AGAIN, REPAIR, RUN};
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

const CHARGE: &str = "inputs: { invoices: [{ id: 1 }, { id: 2 }] }
tasks:
  - id: charge
    foreach: { items: '${{ inputs.invoices }}' }
    oncePer: ${{ vars.item.id }}
    env: { ID: '${{ vars.item.id }}' }
    run: echo $ID $OMATUI_IDEMPOTENCY_KEY >> bank; echo receipt $ID of $OMATUI_RUN_ID
    compensate: { run: echo refund >> refunds }";

fn one(run: &str, more: &str) -> Sandbox {
    Sandbox::with(&format!("tasks: [{{ id: charge, oncePer: order-7, run: '{run}', {more} }}]"))
}

fn charged(sandbox: &Sandbox) -> Vec<String> {
    let mut ids: Vec<_> = sandbox.read("bank").lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

#[test]
fn a_later_task_with_the_key_takes_the_recorded_result_and_cites_the_run() {
    let sandbox = Sandbox::with(CHARGE);
    let first = sandbox.json(RUN).exits(0).run_id();
    let second =
        sandbox.json(&format!(r#"{RUN} --input 'invoices=[{{"id":"2","note":"resent"}},{{"id":3}}]'"#)).exits(0);
    assert_eq!(charged(&sandbox), ["1", "2", "3"]);
    let reused = second.data()["reusedTasks"].as_array().unwrap();
    let task = sandbox.task("last", reused[0].as_str().unwrap());
    assert_eq!((reused.len(), &task["output"]["stdout"]), (1, &format!("receipt 2 of {first}\n").into()));
    sandbox.human("inspect last").says("reused").says(&first);
}

#[test]
fn one_key_twice_in_one_list_is_charged_once() {
    let sandbox = Sandbox::with(&CHARGE.replace("{ id: 2 }", "{ id: 1, copy: true }, { id: ' 1' }"));
    sandbox.json(RUN).exits(0);
    assert_eq!(charged(&sandbox), ["1"]);
}

#[test]
fn nothing_but_compensation_frees_a_key() {
    let sandbox = Sandbox::with(CHARGE);
    let first = sandbox.json(RUN).exits(0).run_id();
    let repair = format!("repair flow.yaml {first} --from charge --restart-successful");
    for line in [AGAIN, "fork last --reason again", &format!("fork {first}"), &repair, "gc --older-than 0s", RUN] {
        sandbox.json(line).exits(0);
        assert_eq!(sandbox.count("bank"), 2, "{line}");
    }
    sandbox.human("inspect last --output json").says(&format!("receipt 1 of {first}"));
    sandbox.json("compensate last").refused("nothing_to_undo");
}

#[test]
fn a_compensated_key_is_charged_again_under_a_new_idempotency_key() {
    let sandbox = Sandbox::with(&CHARGE.replace(", { id: 2 }", ""));
    for _ in 0..3 {
        sandbox.json(RUN).exits(0);
        sandbox.json("compensate last").exits(0);
    }
    let bank = sandbox.read("bank");
    assert_eq!(bank.lines().collect::<std::collections::BTreeSet<_>>().len(), 3, "{bank}");
}

#[test]
fn the_idempotency_key_follows_from_the_key_whatever_the_run_or_the_command() {
    let sandbox = one("echo $OMATUI_IDEMPOTENCY_KEY >> sent; exit 75", "notAppliedExitCodes: [75]");
    sandbox.json(RUN).exits(4);
    sandbox.edit("flow.yaml", "exit 75", "true");
    sandbox.json(RUN).exits(0);
    let elsewhere = one("echo $OMATUI_IDEMPOTENCY_KEY >> sent", "");
    elsewhere.json(RUN).exits(0);
    assert_eq!(sandbox.read("sent"), elsewhere.read("sent").repeat(2));
}

#[test]
fn a_key_that_is_empty_fails_its_task() {
    for (key, item) in
        [("${{ vars.item.id }}", "''"), ("${{ vars.item.id }}", "null"), ("order-${{ vars.item.id }}", "' '")]
    {
        let workflow = CHARGE.replace("oncePer: ${{ vars.item.id }}", &format!("oncePer: {key}"));
        let sandbox = Sandbox::with(&workflow.replace("{ id: 2 }", &format!("{{ id: {item} }}")));
        sandbox.json(RUN).exits(4).says("key is empty");
        assert_eq!(charged(&sandbox), ["1"]);
    }
}

#[test]
fn a_task_waits_while_another_run_uses_its_key() {
    let sandbox = one(&format!("echo x >> bank; {HOLD}"), "");
    let first = sandbox.run_until_held();
    let second = sandbox.spawn(RUN);
    wait_until("the second waits", || sandbox.human("events last").stdout.contains("which has its business key"));
    sandbox.release();
    Reply::of(first).exits(0);
    assert_eq!(Reply::of(second).exits(0).data()["reusedTasks"][0], "charge");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_key_in_doubt_needs_that_verdict() {
    for (verdict, lines) in [("applied", 1), ("not-applied", 2)] {
        let sandbox = one("echo x >> bank; test -e mended", "");
        let effect = sandbox.effect_of(&sandbox.json(RUN).exits(3).run_id(), "charge");
        sandbox.write("mended", "");
        sandbox.next(&sandbox.human(RUN).exits(3).says(&format!("a verdict on effect {effect}"))).says(&effect);
        sandbox.json("resume last").exits(3);
        sandbox.reconcile(&effect, verdict).exits(0);
        sandbox.json("resume last").exits(0);
        sandbox.json(&format!("resume {}", &effect[..8])).exits(0);
        assert_eq!(sandbox.count("bank"), lines, "{verdict}");
    }
}

#[test]
fn a_task_that_waits_for_a_key_may_probe_for_it_when_that_owner_dies() {
    let sandbox = one(&format!("{HOLD}; echo x >> bank"), "probe: test -e bank || exit 10, reconcile: probe");
    let first = sandbox.run_until_held();
    let second = sandbox.spawn(RUN);
    wait_until("the second waits", || sandbox.human("events last").stdout.contains("which has its business key"));
    crash(first);
    sandbox.release();
    assert_eq!(Reply::of(second).exits(0).data()["reusedTasks"][0], "charge");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_result_is_not_taken_while_its_undo_is_in_doubt_nor_reused_once_it_is_undone() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: charge, oncePer: one, run: echo x >> bank, compensate: { run: exit 1 } }
  - { id: ship, needs: [charge], run: test -e mended, effect: none }",
    );
    let [first, second] = [(); 2].map(|()| sandbox.json(RUN).exits(4).run_id());
    let undo = sandbox.json(&format!("compensate {first}")).exits(3).run_id();
    let refund = sandbox.effect_of(&undo, "compensate--charge");
    sandbox.human(RUN).exits(3).says(&refund);
    sandbox.reconcile(&refund, "applied").exits(0);
    sandbox.write("mended", "");
    sandbox.json(&format!("retry {second}")).exits(0);
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn a_result_that_was_supplied_uses_its_key_up() {
    let sandbox = one("exit 75", "notAppliedExitCodes: [75]");
    sandbox.json(RUN).exits(4);
    sandbox.write("result.json", r#""paid at the desk""#);
    sandbox.json(&format!("{REPAIR} --supply charge=result.json --reason 'by hand'")).exits(0);
    sandbox.json(RUN).exits(0).says("paid at the desk");
}

#[test]
fn giving_a_task_a_key_does_not_let_it_repeat_what_an_open_job_did_without_one() {
    let (sandbox, _) = super::failed(super::PAY_THEN_SHIP);
    sandbox.edit("flow.yaml", "effect: once", "oncePer: one");
    sandbox.json(RUN).refused("already_applied");
}

#[test]
fn a_run_does_not_go_on_from_a_result_that_it_took_and_that_has_since_been_undone() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: charge, oncePer: one, run: echo paid >> bank, compensate: { run: echo refund >> bank } }
  - { id: ship, needs: [charge], run: 'true', effect: none, approval: always }",
    );
    let [first, second] = [(); 2].map(|()| sandbox.json(RUN).exits(3).run_id());
    sandbox.json(&format!("compensate {first}")).exits(0);
    sandbox.json(&format!("approvals approve {second}")).exits(0);
    sandbox.follow(&sandbox.json(&format!("resume {second}")).refused("work_undone")).exits(3);
    assert_eq!(sandbox.read("bank"), "paid\nrefund\npaid\n");
}

#[test]
fn a_recorded_result_that_does_not_fit_says_where_it_came_from_and_can_be_supplied() {
    let sandbox = one("echo x >> bank; echo oops", "output: json");
    sandbox.json(RUN).exits(4);
    sandbox.json(RUN).exits(4).says("had its business key").says("--supply charge=FILE");
    sandbox.write("result.json", "{}");
    sandbox.json(&format!("{REPAIR} --supply charge=result.json --reason 'from the statement'")).exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn the_result_that_a_key_holds_can_be_corrected_for_later_runs() {
    let sandbox = Sandbox::with(
        r#"tasks:
  - { id: bill, run: "echo x >> bank; exit 1", oncePer: A1, probe: test -s bank }
  - { id: sum, needs: bill, run: 'test "$R" = I-1', env: { R: "${{ tasks.bill.output.stdout }}" }, effect: none }"#,
    );
    let first = sandbox.json("run flow.yaml").exits(3).run_id();
    sandbox.json("effects settle last").exits(0);
    sandbox.json("resume last").exits(4);
    sandbox.write("result", "I-1");
    let effect = sandbox.effect_of(&first, "bill");
    sandbox
        .human("repair flow.yaml last --supply bill=result")
        .exits(0)
        .says(&format!("still take the result of effect {effect}"));
    sandbox.reconcile(&effect, "not-applied").exits(3);
    sandbox.reconcile(&effect, "applied --result-file result").exits(0);
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}
