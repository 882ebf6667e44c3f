//! A set-up that was torn down is not reused.

use serde_json::json;

use super::helpers::{REPAIR, question, way_on};
use crate::repair::helpers::{executes, failed, mend};
use crate::support::Sandbox;

fn torn_down(teardown: &str) -> Sandbox {
    let (sandbox, _) = failed(&format!(
        "tasks:
  - {{ id: lint, run: 'true' }}
  - {{ id: setup, run: 'touch .omatui/db; echo $OMATUI_IDEMPOTENCY_KEY >> .omatui/keys', compensate: {{ run: 'true' }} }}
  - {{ id: test, needs: setup, run: test -e .omatui/db -a -e mended }}
  - {{ id: teardown, needs: test, trigger: always, {teardown} }}
  - {{ id: publish, needs: [test, teardown], run: test ! -e offline }}"
    ));
    mend(&sandbox);
    sandbox
}

#[test]
fn a_set_up_that_a_clean_up_undoes_runs_again_unasked_with_a_new_key() {
    let sandbox = torn_down("run: rm .omatui/db, undoes: [setup]");
    sandbox.write("offline", "");
    sandbox.json("compensate last").refused("no_undo_step");
    sandbox.json(REPAIR).exits(4).says("task `publish` failed");
    let keys = sandbox.read(".omatui/keys");
    assert!(keys.lines().count() == 2 && keys.lines().next() != keys.lines().last(), "{keys}");
    // What comes after the clean-up has never needed the set-up.
    sandbox.shell("rm offline").exits(0);
    executes(&sandbox, &format!("{REPAIR} --unrelated offline"), &["publish"]);
}

#[test]
fn undoes_is_read_from_the_corrected_file_and_is_no_part_of_a_definition() {
    let sandbox = torn_down("run: rm .omatui/db");
    let unproven = question(sandbox.json(REPAIR));
    assert_eq!([&unproven["cleanUps"], &unproven["tasks"]], [&json!(["teardown"]), &json!(["setup"])]);
    sandbox.human(REPAIR).says("`undoes: [setup]`");
    sandbox.edit("flow.yaml", "trigger: always", "trigger: always, undoes: [setup]");
    executes(&sandbox, REPAIR, &["setup", "test", "teardown", "publish"]);
}

#[test]
fn a_clean_up_that_says_nothing_or_failed_is_asked_about_once() {
    for teardown in ["run: rm .omatui/db", "run: rm .omatui/db; test -e mended, undoes: [setup]"] {
        let sandbox = torn_down(teardown);
        question(sandbox.json(REPAIR));
        executes(
            &sandbox,
            &way_on(&sandbox.human(REPAIR), "run them again"),
            &["setup", "test", "teardown", "publish"],
        );
    }
    let sandbox = torn_down("run: 'true'");
    executes(&sandbox, &way_on(&sandbox.human(REPAIR), "say that this"), &["test", "teardown", "publish"]);
}

#[test]
fn a_clean_up_that_undoes_nothing_or_changes_nothing_is_not_asked_about() {
    for teardown in ["run: 'true', effect: idempotent, undoes: []", "run: 'true', effect: none"] {
        executes(&torn_down(teardown), REPAIR, &["test", "teardown", "publish"]);
    }
}

#[test]
fn undoes_covers_fan_outs_and_calls_and_cannot_name_what_happens_once() {
    let workflow = "subworkflows: { down: { tasks: [{ id: rm, run: rm -f .omatui/up* }] } }
tasks:
  - { id: up, foreach: [a, b], run: [touch, '.omatui/up-${{ vars.item }}'] }
  - { id: test, needs: up, run: test -e .omatui/up-b -a -e mended }
  - { id: down, needs: test, trigger: always, uses: 'workflow:down', undoes: [up] }";
    let (sandbox, _) = failed(workflow);
    mend(&sandbox);
    sandbox.json(REPAIR).exits(0);
    sandbox.edit("flow.yaml", "foreach:", "effect: once, foreach:");
    sandbox.json("check flow.yaml").exits(2).says("`up` may happen only once");
    sandbox.edit("flow.yaml", "undoes: [up]", "undoes: [upp]");
    sandbox.json("check flow.yaml").exits(2).says("did you mean `up`");
}

/// `up` and `down` say so in a log, and `work` fails.
fn logged(down: &str) -> (Sandbox, String) {
    failed(&format!(
        "tasks:
  - {{ id: up, run: echo up >> .omatui/log, compensate: {{ run: 'true' }} }}
  - {{ id: work, needs: up, run: 'false' }}
  - {{ id: down, needs: work, trigger: always, undoes: [up], {down} }}"
    ))
}

#[test]
fn one_teardown_frees_one_repeat() {
    let (sandbox, first) = logged("run: test ! -e .omatui/stuck");
    sandbox.write(".omatui/stuck", "");
    sandbox.json(REPAIR).exits(4);
    sandbox.json(&format!("repair flow.yaml {first}")).exits(3);
    assert_eq!(sandbox.count(".omatui/log"), 2);

    let (sandbox, _) = logged("run: 'true', effect: once");
    for _ in 0..3 {
        sandbox.json(&format!("{REPAIR} --waive down")).exits(4);
    }
    assert_eq!(sandbox.count(".omatui/log"), 2);
}

#[test]
fn a_teardown_in_a_later_run_counts_even_after_that_run_is_deleted() {
    let (sandbox, first) = logged("run: 'true', when: 'false'");
    sandbox.edit("flow.yaml", ", when: 'false'", "");
    let second = sandbox.json(REPAIR).exits(4).run_id();
    assert_eq!(sandbox.json(&format!("repair flow.yaml {first} --plan")).data()["repairRoots"][0], "up");
    sandbox.json(&format!("gc --run {second}")).exits(0);
    question(sandbox.json(&format!("repair flow.yaml {first} --plan")));
}

#[test]
fn a_clean_up_that_did_only_part_of_its_work_is_asked_about_and_leaves_the_undo_step_in_place() {
    let (sandbox, _) = logged("foreach: ['true', 'false'], run: ['${{ vars.item }}']");
    question(sandbox.json(REPAIR));
    sandbox.json("compensate last").exits(0);
}

#[test]
fn each_clean_up_of_a_sub_workflow_undoes_what_it_names() {
    let (sandbox, _) = failed(
        "subworkflows:
  it:
    tasks:
      - { id: db, run: 'true' }
      - { id: web, run: 'true' }
      - { id: test, needs: web, run: test -e mended }
      - { id: rmdb, needs: db, trigger: always, undoes: [db], run: 'true' }
      - { id: rmweb, needs: test, trigger: always, undoes: [web], run: 'true' }
tasks: [{ id: a, uses: 'workflow:it' }]",
    );
    mend(&sandbox);
    executes(&sandbox, REPAIR, &["a--web", "a--test", "a--rmweb", "a"]);
}

#[test]
fn a_task_that_undoes_another_and_is_no_clean_up_keeps_its_own_guard() {
    let (sandbox, _) = failed(
        "tasks: [{ id: stage, run: echo 1 }, { id: promote, needs: stage, undoes: [stage], run: 'true' }, { id: tell, needs: promote, run: 'false' }]",
    );
    sandbox.edit("flow.yaml", "echo 1", "echo 2");
    sandbox.human(&format!("{REPAIR} --restart-successful")).exits(3).says("--repeat promote");
}
