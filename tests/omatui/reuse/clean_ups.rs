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
