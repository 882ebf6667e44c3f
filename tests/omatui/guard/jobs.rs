//! What `run` does when an earlier run of the job exists, and what an old run may do after a later one.

use super::{AGAIN, PAY_THEN_SHIP, REPAIR, RUN, failed, run_count};
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox};

const CHECK_THEN_PAY: &str = "tasks:
  - { id: check, run: test -e mended, effect: none }
  - { id: pay, needs: [check], run: echo paid >> bank, effect: once }";

#[test]
fn a_job_that_failed_after_its_once_task_is_refused_and_each_way_on_leads_to_success() {
    for (way, bank) in [("repair_instead", "paid\n"), ("compensate", "paid\nrefund\npaid\n"), ("again", "paid\npaid\n")]
    {
        let (sandbox, run) = failed(PAY_THEN_SHIP);
        let refusal = sandbox.json(RUN).refused("already_applied").says(&run).says("`pay`");
        assert_eq!((refusal.remedies(), run_count(&sandbox)), (vec!["repair_instead", "compensate", "again"], 1));
        sandbox.take(&refusal, way).exits(0);
        if way == "compensate" {
            sandbox.json(RUN).exits(0);
        }
        assert_eq!(sandbox.read("bank"), bank, "{way}");
    }
}

#[test]
fn a_job_that_succeeded_or_was_repaired_runs_again_unasked() {
    for effect in [", effect: once", ""] {
        let (sandbox, _) = failed(&PAY_THEN_SHIP.replace(", effect: once", effect));
        sandbox.json(REPAIR).exits(0);
        for paid in [2, 3] {
            assert!(!sandbox.human(RUN).exits(0).stderr.contains("note"));
            assert_eq!(sandbox.count("bank"), paid);
        }
    }
}

#[test]
fn a_script_that_failed_runs_again_and_says_what_a_repair_would_have_reused() {
    let (sandbox, run) = failed(&PAY_THEN_SHIP.replace(", effect: once", ""));
    sandbox.human(RUN).exits(0).says(&format!("a repair of run {run} would have reused 1 task (pay)"));
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn a_cancelled_job_is_open_too_and_one_that_never_reached_its_once_task_holds_nothing() {
    let sandbox = Sandbox::with(&PAY_THEN_SHIP.replace("run: test -e mended", "run: 'true', approval: always"));
    sandbox.json(RUN).exits(3);
    sandbox.json("cancel last").exits(0);
    sandbox.json(RUN).refused("already_applied");

    let (sandbox, _) = failed(CHECK_THEN_PAY);
    sandbox.json(RUN).exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_run_whose_owner_was_killed_holds_its_job_until_it_is_resumed_or_repaired() {
    for (effect, way) in [(", effect: once", "resume"), ("", "resume"), (", effect: once", "repair_instead")] {
        let ship = format!("run: 'test -e mended || {{ {HOLD}; }}', effect: none");
        let sandbox =
            Sandbox::with(&PAY_THEN_SHIP.replace(", effect: once", effect).replace("run: test -e mended", &ship));
        crash(sandbox.run_until_held());
        sandbox.release();
        sandbox.wait_until_dead(&sandbox.effect_of("last", "ship"));
        sandbox.write("mended", "");
        sandbox.take(&sandbox.json(RUN).refused("unfinished_run").says("interrupted"), way).exits(0);
        assert_eq!(sandbox.count("bank"), 1);
    }
}

#[test]
fn of_runs_that_start_at_once_one_gets_in() {
    for effect in [", effect: once", ""] {
        let sandbox = Sandbox::with(&format!("tasks: [{{ id: load, run: 'echo x >> loads; {HOLD}'{effect} }}]"));
        let mut owners: Vec<_> = (0..6).map(|_| sandbox.spawn(RUN)).collect();
        crate::support::wait_until("all but one are refused", || {
            owners.iter_mut().filter_map(|owner| owner.try_wait().unwrap()).count() == 5
        });
        sandbox.wait_for_file("held");
        sandbox.release();
        let (won, lost): (Vec<_>, Vec<_>) = owners.into_iter().map(Reply::of).partition(|reply| reply.code == Some(0));
        for reply in lost {
            sandbox.follow(&reply.refused("unfinished_run").says(&won[0].run_id())).exits(0);
        }
        assert_eq!((sandbox.count("loads"), run_count(&sandbox)), (1, 1));
    }
}

#[test]
fn tasks_that_are_harmless_or_keyed_or_left_out_never_cause_a_refusal() {
    for keys in ["effect: none", "effect: idempotent", "oncePer: one", "effect: once, when: '${{ inputs.live }}'"] {
        let sandbox = Sandbox::with(&format!(
            "inputs: {{ live: false }}
tasks:
  - {{ id: work, run: 'true', {keys} }}
  - {{ id: wait, run: 'true', effect: none, approval: always }}"
        ));
        for _ in 0..2 {
            assert_eq!(sandbox.json(RUN).exits(3).data()["state"], "paused", "{keys}");
        }
    }
}

const FOR_A_CUSTOMER: &str = "inputs: { customer: acme, carrier: post }
tasks:
  - { id: find, run: [echo, '${{ inputs.customer }}'], effect: none }
  - { id: pay, needs: [find], run: echo paid >> bank, effect: once }
  - { id: ship, needs: [pay], run: [test, '${{ inputs.carrier }}', '=', van] }";

#[test]
fn a_job_is_told_by_the_inputs_that_a_task_reads_itself_or_upstream() {
    let (sandbox, _) = failed(FOR_A_CUSTOMER);
    sandbox.json(&format!("{RUN} --input customer=bolt")).exits(4);
    sandbox.json(&format!("{RUN} --input customer=acme")).refused("already_applied");
    let refusal = sandbox.json(&format!("{RUN} --input carrier=van")).refused("already_applied");
    sandbox.follow(&refusal).exits(0);
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn an_edit_makes_no_new_job() {
    let edits = [
        ("echo paid >> bank", "echo  paid >> bank"),
        ("echo paid >> bank, effect: once", "echo paid >> bank"),
        ("id: pay, ", "id: pay, env: { BY: '${{ inputs.carrier }}' }, "),
        ("needs: [find], ", ""),
        ("customer", "client"),
        ("id: pay, ", "id: pay, foreach: { items: [eu] }, "),
        ("inputs: {", "name: orders\ninputs: {"),
    ];
    for (from, to) in edits {
        let (sandbox, _) = failed(FOR_A_CUSTOMER);
        sandbox.edit("flow.yaml", from, to);
        sandbox.json(RUN).refused("already_applied");
    }
}

#[test]
fn a_task_that_is_declared_once_after_it_ran_is_guarded_from_then_on() {
    let (sandbox, _) = failed(&PAY_THEN_SHIP.replace(", effect: once", ""));
    sandbox.write("flow.yaml", PAY_THEN_SHIP);
    sandbox.json(RUN).refused("already_applied");
}

#[test]
fn an_item_is_the_same_job_in_any_list() {
    let (sandbox, _) = failed(
        "inputs: { who: [a, b] }
tasks:
  - { id: pay, foreach: { items: '${{ inputs.who }}' }, effect: once, env: { W: '${{ vars.item }}' }, run: echo $W >> bank }
  - { id: ship, needs: [pay], run: test -e mended }",
    );
    let refusal = sandbox.json(&format!(r#"{RUN} --input 'who=["c","b"]'"#)).refused("already_applied");
    assert!(!refusal.error()["hint"].as_str().unwrap().contains("--input"), "the repair would drop an item");
    sandbox.json(&format!(r#"{RUN} --input 'who=["c"]'"#)).exits(0);
    assert_eq!(sandbox.count("bank"), 3);
}

#[test]
fn runs_with_lists_that_overlap_do_not_both_do_an_item() {
    let sandbox = Sandbox::with(
        "inputs: { who: [a] }
tasks:
  - { id: ask, run: 'true', effect: none, approval: always }
  - { id: pay, needs: [ask], foreach: { items: '${{ inputs.who }}' }, effect: once, env: { W: '${{ vars.item }}' }, run: echo $W >> bank }",
    );
    let first = sandbox.json(RUN).exits(3).run_id();
    let overlapping = format!(r#"{RUN} --input 'who=["a","b"]'"#);
    sandbox.json(&overlapping).refused("unfinished_run").says(&first);

    let runs = [first, sandbox.json(&format!("{overlapping} --again --reason 'both'")).exits(3).run_id()];
    runs.iter().for_each(|run| drop(sandbox.json(&format!("approvals approve {run}")).exits(0)));
    sandbox.json(&format!("resume {}", runs[1])).exits(0);
    sandbox.json(&format!("resume {}", runs[0])).refused("already_applied");
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn again_needs_a_reason_is_recorded_and_leaves_nothing_against_later_runs() {
    let (sandbox, _) = failed(
        &format!("{PAY_THEN_SHIP}\n  - {{ id: gate, run: '! test -e shut', effect: none }}")
            .replace("id: pay,", "id: pay, needs: [gate],"),
    );
    sandbox.json(&format!("{RUN} --again")).exits(2);
    sandbox.json(&format!("{RUN} --again --reason ' '")).exits(2);
    sandbox.write("shut", "");
    sandbox.json(AGAIN).exits(4);
    sandbox.human("inspect last").says("as new work").says("a second order");
    std::fs::remove_file(sandbox.path("shut")).unwrap();
    sandbox.json(RUN).exits(0);
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn again_holds_for_the_repairs_of_its_run_and_is_not_remembered_for_the_next_run() {
    let sandbox = Sandbox::with(PAY_THEN_SHIP);
    sandbox.json(RUN).exits(4);
    let second = sandbox.json(AGAIN).exits(4).run_id();
    sandbox.json(RUN).refused("already_applied").says(&second);
    sandbox.write("mended", "");
    sandbox.json(REPAIR).exits(0);
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn again_passes_neither_a_once_effect_that_is_running_or_in_doubt_nor_its_own_lineage() {
    let sandbox =
        Sandbox::with(&format!("tasks: [{{ id: pay, effect: once, run: 'echo x >> bank; {HOLD}; exit 1' }}]"));
    let owner = sandbox.run_until_held();
    assert_eq!(sandbox.json(RUN).refused("unfinished_run").remedies(), ["watch", "cancel"]);
    sandbox.json(AGAIN).refused("effect_alive");
    sandbox.release();
    Reply::of(owner).exits(3);
    sandbox.json("cancel last").exits(0);
    for line in [RUN, AGAIN] {
        assert_eq!(sandbox.json(line).refused("unreconciled_effect").remedies(), ["reconcile"]);
    }
    assert_eq!(sandbox.count("bank"), 1);

    let (sandbox, _) = failed(PAY_THEN_SHIP);
    sandbox.json(&format!("{REPAIR} --from pay --restart-successful --again --reason new")).exits(3);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn an_old_run_is_not_repaired_or_retried_into_what_a_later_run_did() {
    for effect in [", effect: once", ""] {
        let (sandbox, old) = failed(&CHECK_THEN_PAY.replace(", effect: once", effect));
        let later = sandbox.json(RUN).exits(0).run_id();
        for verb in ["repair flow.yaml", "retry"] {
            sandbox.human(&format!("{verb} {old}")).exits(3).says(&format!("the later run {later}")).says("--again");
        }
        let inbox = sandbox.json("");
        assert_eq!((&inbox.data()["inbox"][0]["need"], sandbox.count("bank")), (&"overtaken".into(), 1));
        sandbox.json(&format!("retry {old} --again --reason 'both are wanted'")).exits(0);
        assert_eq!(sandbox.count("bank"), 2);
    }
}

#[test]
fn an_old_run_is_not_resumed_into_what_a_later_run_did() {
    for way in ["cancel", "again"] {
        let sandbox = Sandbox::with(&CHECK_THEN_PAY.replace("run: test -e mended", "run: 'true', approval: always"));
        let old = sandbox.json(RUN).exits(3).run_id();
        sandbox.json(&format!("approvals approve {old}")).exits(0);
        sandbox.edit("flow.yaml", ", approval: always", "");
        sandbox.json(AGAIN).exits(0);
        let refusal = sandbox.json(&format!("resume {old}")).refused("already_applied");
        let taken = sandbox.take(&refusal, way);
        assert_eq!(sandbox.inspect(&old)["run"]["state"], "cancelled", "{taken:?}");
        assert_eq!(sandbox.count("bank"), 1);
    }
}

#[test]
fn a_fork_without_a_reason_is_judged_as_a_run_is() {
    let (sandbox, old) = failed(&format!("{CHECK_THEN_PAY}\n  - {{ id: ship, needs: [pay], run: exit 1 }}"));
    sandbox.json(RUN).exits(4);
    let refusal = sandbox.json(&format!("fork {old}")).refused("already_applied");
    sandbox.take(&refusal, "again").exits(4);
    assert_eq!(sandbox.count("bank"), 2);
}

#[test]
fn gc_keeps_what_an_open_job_did_and_what_overtook_a_run_that_is_left() {
    let (sandbox, run) = failed(PAY_THEN_SHIP);
    sandbox.json(&format!("gc --run {run}")).exits(0);
    let refusal = sandbox.json(RUN).refused("already_applied");
    assert_eq!(refusal.remedies(), ["compensate", "again"]);
    sandbox.take(&refusal, "again").exits(0);
    sandbox.json("gc --run last").exits(0);
    assert_eq!(sandbox.database().query_row("SELECT count(*) FROM mutations", [], |row| row.get(0)), Ok(0));

    let (sandbox, old) = failed(CHECK_THEN_PAY);
    sandbox.json(RUN).exits(0);
    sandbox.json("gc --run last").exits(0);
    sandbox.json(&format!("retry {old}")).exits(3);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_once_task_that_a_patch_adds_again_in_a_new_run_is_not_repeated() {
    let (sandbox, _) = failed(
        "recovery:
  mode: repairable
  approval: auto
  replanner:
    rules:
      - task: a
        outcome: failure
        patch:
          reason: by hand
          addTasks: [{ key: pay, run: echo paid >> bank, effect: once }, { key: ship, needs: [pay], run: exit 1, effect: none }]
tasks: [{ id: a, run: exit 1, effect: none }]",
    );
    sandbox.json(RUN).exits(4).says("it was not started");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn an_undeclared_item_does_not_start_beside_an_unfinished_run_that_has_it_in_another_list() {
    let sandbox = Sandbox::with(
        "inputs: { who: [a, b] }
tasks:
  - { id: tell, foreach: { items: '${{ inputs.who }}' }, run: echo told >> post }
  - { id: ask, needs: [tell], run: 'true', effect: none, approval: always }",
    );
    let paused = sandbox.json(RUN).exits(3).run_id();
    sandbox.json(&format!(r#"{RUN} --input 'who=["c","b"]'"#)).refused("unfinished_run").says(&paused);
    assert_eq!(sandbox.count("post"), 2);
    sandbox.edit("flow.yaml", "id: tell", "id: write");
    sandbox.edit("flow.yaml", "[tell]", "[write]");
    sandbox.json(&format!(r#"{RUN} --input 'who=["c","b"]'"#)).refused("unfinished_run");
    sandbox.json(&format!(r#"{RUN} --input 'who=["c"]'"#)).exits(3);
    assert_eq!(sandbox.count("post"), 3);
}

#[test]
fn the_repair_of_an_old_run_does_not_let_gc_forget_what_a_later_run_left_open() {
    let sandbox = Sandbox::with(PAY_THEN_SHIP);
    let old = sandbox.json(RUN).exits(4).run_id();
    let later = sandbox.json(AGAIN).exits(4).run_id();
    sandbox.write("mended", "");
    sandbox.json(&format!("repair flow.yaml {old}")).exits(0);
    sandbox.json(&format!("gc --run {later}")).exits(0);
    sandbox.json(RUN).refused("already_applied");
    assert_eq!(sandbox.count("bank"), 2);
}
