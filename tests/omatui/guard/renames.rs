//! A `once` task that is gone, beside a new one.

use super::{PAY_THEN_SHIP, REPAIR, RUN, failed};
use crate::support::Sandbox;

fn rename(sandbox: &Sandbox) {
    sandbox.edit("flow.yaml", "id: pay", "id: charge");
    sandbox.edit("flow.yaml", "[pay]", "[charge]");
    sandbox.edit("flow.yaml", "echo paid", "echo  paid");
}

#[test]
fn a_task_that_is_renamed_and_edited_is_blocked_until_the_file_says_so() {
    let (sandbox, _) = failed(PAY_THEN_SHIP);
    rename(&sandbox);
    sandbox.human(REPAIR).exits(3).says("renamedFrom: pay").says("--waive pay");
    assert_eq!(sandbox.json(RUN).refused("task_gone").remedies(), ["rename", "forget"]);
    sandbox.json(super::AGAIN).refused("task_gone");

    sandbox.edit("flow.yaml", "id: charge", "id: charge, renamedFrom: pay");
    sandbox.json(RUN).refused("already_applied");
    sandbox.human(REPAIR).exits(3).says("--waive charge");
    sandbox.json(&format!("{REPAIR} --waive charge --reason 'only a space'")).exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_task_that_is_only_renamed_and_says_so_is_reused() {
    let (sandbox, _) = failed(PAY_THEN_SHIP);
    sandbox.write(
        "flow.yaml",
        PAY_THEN_SHIP.replace("id: pay", "id: charge, renamedFrom: pay").replace("[pay]", "[charge]"),
    );
    assert_eq!(sandbox.json(REPAIR).exits(0).data()["reusedTasks"][0], "charge");
    sandbox.edit("flow.yaml", ", renamedFrom: pay", "");
    sandbox.json(RUN).exits(0);
}

#[test]
fn a_waiver_lets_the_new_task_run_and_is_remembered() {
    let (sandbox, _) = failed(PAY_THEN_SHIP);
    rename(&sandbox);
    sandbox.json(&format!("{RUN} --waive nonesuch")).exits(2);
    sandbox.take(&sandbox.json(RUN), "forget").exits(0);
    sandbox.json(RUN).exits(0);
    sandbox.json(&format!("{RUN} --waive pay")).exits(0);

    let (sandbox, _) = failed(PAY_THEN_SHIP);
    rename(&sandbox);
    sandbox.json(&format!("{REPAIR} --waive pay --reason 'it is other work'")).exits(0);
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn business_keys_follow_a_rename_and_are_missed_without_one() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: pay, foreach: { items: [a, b] }, oncePer: '${{ vars.item }}', run: echo paid >> bank }]",
    );
    sandbox.json(RUN).exits(0);
    sandbox.edit("flow.yaml", "id: pay", "id: charge");
    sandbox.json(RUN).refused("task_gone").says("business keys");
    sandbox.edit("flow.yaml", "id: charge", "id: charge, renamedFrom: pay");
    sandbox.json(RUN).exits(0);
    sandbox.edit("flow.yaml", ", renamedFrom: pay", "");
    sandbox.json(RUN).refused("task_gone");
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn a_task_may_go_when_nothing_new_could_repeat_it_or_its_job_has_succeeded() {
    let (sandbox, _) = failed(PAY_THEN_SHIP);
    sandbox.write(
        "flow.yaml",
        "tasks: [{ id: ship, run: test -e mended }, { id: tell, run: 'true', effect: idempotent }]",
    );
    sandbox.json(RUN).exits(0);

    let (sandbox, _) = failed(PAY_THEN_SHIP);
    sandbox.json(REPAIR).exits(0);
    rename(&sandbox);
    sandbox.json(RUN).exits(0);
}

#[test]
fn an_old_run_is_not_repaired_into_what_a_later_run_did_under_the_old_name() {
    let (sandbox, old) = failed(
        "tasks:
  - { id: check, run: test -e mended, effect: none }
  - { id: pay, needs: [check], run: echo paid >> bank, effect: once }
  - { id: ship, needs: [pay], run: 'true', effect: none }",
    );
    sandbox.json(RUN).exits(0);
    rename(&sandbox);
    sandbox.human(&format!("repair flow.yaml {old}")).exits(3).says("renamedFrom: pay");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn an_undeclared_task_that_is_gone_holds_up_a_repair_but_not_a_new_run_or_one_that_declares_it_harmless() {
    let undeclared = PAY_THEN_SHIP.replace(" effect: once,", "");
    let (sandbox, _) = failed(&undeclared);
    rename(&sandbox);
    sandbox.human(REPAIR).exits(3).says("renamedFrom: pay").says("--waive pay");
    assert_eq!(sandbox.count("bank"), 1);
    sandbox.json(RUN).exits(0);

    let (sandbox, _) = failed(&undeclared);
    sandbox.write("flow.yaml", PAY_THEN_SHIP.replace("once", "none") + "\n  - { id: tell, run: 'true' }");
    sandbox.json(&format!("{REPAIR} --restart-successful")).exits(0);
}

#[test]
fn a_name_that_is_owned_up_to_late_does_not_hide_what_was_done_under_the_new_one() {
    let (sandbox, _) = failed(&PAY_THEN_SHIP.replace(" effect: once,", ""));
    sandbox.edit("flow.yaml", "id: pay", "id: pay, renamedFrom: charge");
    sandbox.human(&format!("{REPAIR} --restart-successful")).exits(3).says("--waive pay");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_keyed_task_is_not_renamed_beside_an_unfinished_run_that_has_yet_to_take_its_key() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, oncePer: one, approval: always, run: echo paid >> bank }]");
    let paused = sandbox.json(RUN).exits(3).run_id();
    sandbox.edit("flow.yaml", "id: pay", "id: charge");
    sandbox.json(RUN).refused("unfinished_run").says(&paused);
    sandbox.edit("flow.yaml", "id: charge", "id: charge, renamedFrom: pay");
    assert_ne!(sandbox.json(RUN).exits(3).run_id(), paused);
}

/// Sends the order that it is given, between two checks.
fn sending(id: &str) -> String {
    format!(
        "inputs: {{ order: 0 }}
tasks:
  - {{ id: check, run: test ! -e early, effect: none }}
  - {{ id: {id}, needs: [check], env: {{ N: '${{{{ inputs.order }}}}' }}, run: 'echo $N >> post # {id}' }}
  - {{ id: last, needs: [{id}], run: test ! -e late, effect: none }}"
    )
}

#[test]
fn a_name_that_comes_back_does_not_hide_what_was_done_under_the_one_in_between() {
    let sandbox = Sandbox::with(&sending("mail"));
    sandbox.write("late", "");
    let runs = [("mail", 1), ("send", 2), ("mail", 3)].map(|(id, order)| {
        sandbox.write("flow.yaml", sending(id));
        sandbox.json(&format!("{RUN} --input order={order}")).exits(4).run_id()
    });
    sandbox.human(&format!("repair flow.yaml {}", runs[1])).exits(3).says("renamedFrom: send");
    assert_eq!(sandbox.count("post"), 3);
}

#[test]
fn a_retry_is_held_up_by_a_renamed_task_only_in_its_own_job() {
    let sandbox = Sandbox::with(&sending("send"));
    sandbox.write("early", "");
    let runs = [1, 2].map(|order| sandbox.json(&format!("{RUN} --input order={order}")).exits(4).run_id());
    sandbox.shell("rm early").exits(0);
    sandbox.write("flow.yaml", sending("mail"));
    sandbox.json(&format!("{RUN} --input order=2")).exits(0);
    sandbox.json(&format!("retry {}", runs[0])).exits(0);
    sandbox.human(&format!("retry {}", runs[1])).exits(3).says("--waive mail").says("omatui repair");
    assert_eq!(sandbox.read("post"), "2\n1\n");
}

#[test]
fn a_renamed_harmless_task_that_blocks_what_follows_it_is_pointed_out_and_its_log_is_kept() {
    let (sandbox, _) = failed(
        "tasks:
  - { id: count, run: 'echo [7]', output: json, effect: none }
  - { id: pay, needs: [count], run: echo paid >> bank, effect: once }
  - { id: ship, needs: [pay], run: test -e mended }",
    );
    sandbox.edit("flow.yaml", "id: count", "id: total");
    sandbox.edit("flow.yaml", "[count]", "[total]");
    sandbox.human(REPAIR).exits(3).says("`renamedFrom: count`").says("- take back the edit");
    sandbox.edit("flow.yaml", "id: total", "id: total, renamedFrom: count");
    sandbox.json(REPAIR).exits(0);
    sandbox.human("logs last total").says("  7");
}

const PAY: &str = "{ id: pay, oncePer: '${{ 7 }}', run: echo paid >> bank }";

fn in_a_call(id: &str) -> String {
    format!("subworkflows: {{ paying: {{ tasks: [{PAY}] }} }}\ntasks: [{{ id: {id}, uses: 'workflow:paying' }}]")
}

#[test]
fn a_task_is_gone_though_something_else_has_its_name_and_so_is_a_key_that_is_written_otherwise() {
    let edits = [
        in_a_call("pay"),
        format!("tasks: [{{ id: pay, run: 'true', effect: none }}, {}]", PAY.replace("id: pay", "id: charge")),
        format!("tasks: [{}]", PAY.replace("'${{", "'inv-${{")),
        format!("tasks: [{}]", PAY.replace("oncePer: '${{ 7 }}'", "effect: once")),
    ];
    for edit in edits {
        let sandbox = Sandbox::with(&format!("tasks: [{PAY}]"));
        sandbox.json(RUN).exits(0);
        sandbox.write("flow.yaml", &edit);
        sandbox.json(&format!("{REPAIR} --restart-successful")).exits(3);
        let refusal = sandbox.json(RUN).refused("task_gone");
        assert_eq!(sandbox.count("bank"), 1, "{edit}");
        sandbox.take(&refusal, "forget").exits(0);
        sandbox.json(RUN).exits(0);
    }
}

#[test]
fn a_renamed_call_of_a_sub_workflow_is_what_gets_the_key() {
    let sandbox = Sandbox::with(&in_a_call("old"));
    sandbox.json(RUN).exits(0);
    sandbox.write("flow.yaml", in_a_call("new"));
    sandbox.json(RUN).refused("task_gone").says("give new the key `renamedFrom: old`");
    sandbox.write("flow.yaml", in_a_call("new, renamedFrom: old"));
    sandbox.json(RUN).exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}
