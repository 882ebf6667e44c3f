//! The effect guard over a whole lineage, and the idempotency key.

use crate::operator::HOLD;
use crate::support::{Reply, Sandbox};

const PAY_THEN_CHECK: &str = "tasks:
  - { id: pay, run: echo paid >> payments, effect: once }
  - { id: check, needs: [pay], run: test -e mended, effect: none }";

const CHECK_THEN_PAY: &str = "tasks:
  - { id: check, run: test -e mended, effect: none }
  - { id: pay, needs: [check], run: echo paid >> payments, effect: once }";

#[test]
fn a_repair_of_a_repair_still_cites_the_first_run() {
    let sandbox = Sandbox::with(PAY_THEN_CHECK);
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json("repair flow.yaml last").exits(4);
    sandbox.write("mended", "");
    sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(sandbox.count("payments"), 1);
    let pay = sandbox.task("last", "pay");
    assert!(pay["disposition"] == "reused" && pay["provenance"].to_string().contains(&first), "{pay}");
}

#[test]
fn a_second_repair_of_one_run_is_blocked_and_names_the_first() {
    let sandbox = Sandbox::with(CHECK_THEN_PAY);
    let source = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("mended", "");
    let sibling = sandbox.json("repair flow.yaml last").exits(0).run_id();
    sandbox.json(&format!("repair flow.yaml {source}")).exits(3).says(&sibling);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn of_repairs_that_race_only_one_pays() {
    let sandbox = Sandbox::with(CHECK_THEN_PAY);
    let source = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("mended", "");
    let racers: Vec<_> = (0..6).map(|_| sandbox.spawn(&format!("repair flow.yaml {source}"))).collect();
    let mut codes: Vec<_> = racers.into_iter().map(|racer| Reply::of(racer).code.unwrap()).collect();
    codes.sort_unstable();
    assert_eq!((codes, sandbox.count("payments")), (vec![0, 3, 3, 3, 3, 3], 1));
}

#[test]
fn a_repair_is_refused_by_name_while_another_is_running() {
    let sandbox = Sandbox::with(CHECK_THEN_PAY);
    let source = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.edit("flow.yaml", "test -e mended", &format!("'{HOLD}'"));
    let sibling = sandbox.json("repair flow.yaml last --detach").run_id();
    sandbox.wait_for_file("held");
    sandbox.json(&format!("repair flow.yaml {source}")).refused("unfinished_run").says(&sibling);
    sandbox.release();
    sandbox.wait_for(&sibling, "succeeded");
}

#[test]
fn a_new_task_above_a_reused_mutation_does_not_repeat_an_ancestors_work() {
    let sandbox = Sandbox::with(PAY_THEN_CHECK);
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json("repair flow.yaml last").exits(4);
    sandbox.edit("flow.yaml", "{ id: pay,", "{ id: quote, run: 'true', effect: none }\n  - { id: pay, needs: [quote],");
    sandbox.json("repair flow.yaml last --restart-successful").exits(3).says(&sandbox.effect_of(&first, "pay"));
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn renaming_a_mutation_does_not_repeat_it() {
    let sandbox = Sandbox::with(PAY_THEN_CHECK);
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("flow.yaml", PAY_THEN_CHECK.replace("id: pay", "id: charge").replace("[pay]", "[charge]"));
    sandbox.json("repair flow.yaml last --restart-successful").exits(3).says(&sandbox.effect_of(&first, "pay"));
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn deleting_the_run_that_paid_does_not_free_its_source_to_pay_again() {
    let sandbox = Sandbox::with(CHECK_THEN_PAY);
    let source = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("mended", "");
    let sibling = sandbox.json("repair flow.yaml last").exits(0).run_id();
    sandbox.json(&format!("gc --run {sibling}")).exits(0);
    sandbox.json(&format!("repair flow.yaml {source}")).exits(3).says(&sibling);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn the_idempotency_key_lasts_until_the_inputs_change_or_the_work_is_undone() {
    let sandbox = Sandbox::with(
        r#"
inputs: { amount: 5 }
tasks:
  - id: pay
    run: echo "$OMATUI_IDEMPOTENCY_KEY $OMATUI_EFFECT_ID" >> sent; test -e mended
    env: { AMOUNT: "${{ inputs.amount }}" }
    effect: idempotent
    retry: { maxAttempts: 2 }
    compensate: { run: "true" }"#,
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    sandbox.json("repair flow.yaml last").exits(0);
    let changed = sandbox.json("repair flow.yaml last --input amount=6 --restart-successful").exits(0).run_id();
    sandbox.json("compensate last").exits(0);
    sandbox.json(&format!("repair flow.yaml {changed}")).exits(0);
    sandbox.json("run flow.yaml").exits(0);

    let sent = sandbox.read("sent");
    let (keys, ids): (Vec<&str>, Vec<&str>) = sent.lines().map(|line| line.split_once(' ').unwrap()).unzip();
    let first_uses =
        |all: &[&str]| all.iter().map(|it| all.iter().position(|at| at == it).unwrap()).collect::<Vec<_>>();
    assert_eq!(first_uses(&keys), [0, 0, 0, 3, 4, 5]);
    assert_eq!(first_uses(&ids), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_command_that_moves_to_a_new_task_is_not_repeated_though_its_old_id_lives_on() {
    let sandbox = Sandbox::with(PAY_THEN_CHECK);
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.edit("flow.yaml", "{ id: pay,", "{ id: pay, run: 'true', effect: none }\n  - { id: charge,");
    sandbox.json("repair flow.yaml last --restart-successful").exits(3).says(&sandbox.effect_of(&first, "pay"));
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_task_that_is_renamed_and_edited_is_blocked_whether_or_not_it_declared_an_effect() {
    let anew = "tasks: [{ id: charge, run: echo paid >> payments; true, effect: once }]";
    for effect in ["", ", effect: once"] {
        let applied = Sandbox::with(&PAY_THEN_CHECK.replace(", effect: once", effect));
        applied.json("run flow.yaml").exits(4);
        applied.write("flow.yaml", anew);
        applied.human("repair flow.yaml last --plan").exits(3).says("renamedFrom: pay");
    }

    let in_doubt = Sandbox::with(&PAY_THEN_CHECK.replace(">> payments", ">> payments; false"));
    in_doubt.human("run flow.yaml").exits(3).says("exited 1");
    in_doubt.json("cancel last");
    in_doubt.write("flow.yaml", anew);
    in_doubt.human("repair flow.yaml last").exits(3).says("is still in doubt");
    in_doubt.human("doctor").exits(3).says(&in_doubt.effect_of("last", "pay"));
    assert_eq!(in_doubt.count("payments"), 1);
}

#[test]
fn a_fork_needs_a_reason_for_what_a_repair_did_under_another_name() {
    let sandbox = Sandbox::with(CHECK_THEN_PAY);
    let source = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("mended", "");
    sandbox.edit("flow.yaml", "id: pay", "id: charge");
    sandbox.json("repair flow.yaml last").exits(0);
    sandbox.json(&format!("fork {source}")).refused("reason_required").says("charge");
}

#[test]
fn a_verdict_that_is_corrected_to_applied_stops_a_repair_under_way() {
    let sandbox = Sandbox::with(&CHECK_THEN_PAY.replace(">> payments", ">> payments; false"));
    sandbox.write("mended", "");
    let source = sandbox.json("run flow.yaml").exits(3).run_id();
    sandbox.json("cancel last");
    let effect = sandbox.effect_of(&source, "pay");
    sandbox.reconcile(&effect, "not-applied").exits(0);
    sandbox.edit("flow.yaml", "test -e mended", &format!("'{HOLD}'"));
    sandbox.edit("flow.yaml", "; false", "");
    let repair = sandbox.spawn("repair flow.yaml last --restart-successful");
    sandbox.wait_for_file("held");
    sandbox.reconcile(&effect, "applied").exits(0);
    sandbox.release();
    Reply::of(repair).exits(4).says(&effect);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_harmless_command_that_was_cut_off_and_is_now_declared_once_gets_a_warning() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, run: exit 137, effect: none }]");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("flow.yaml", "none", "once");
    assert!(!sandbox.human("retry last --plan").exits(0).stdout.contains("cut off"));
    sandbox.human("repair flow.yaml last --plan").exits(0).says("it may have done its work");
}
