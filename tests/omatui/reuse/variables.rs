//! A run goes on only with the variables that it had.

use serde_json::json;

use super::helpers::{REPAIR, question, unrun};
use crate::agents::team::answer;
use crate::support::Sandbox;

/// Whether a repair asks about a variable that differs from the run's.
fn is_asked_about(name: &str, set_up: &str, task: &str) -> bool {
    let sandbox = unrun(set_up, &format!("{{ id: build, reads: [], {task} }}"));
    sandbox.json_with(&[(name, "/bin:/usr/bin:/staging")], "run flow.yaml").exits(4).says("task `check` failed");
    sandbox.json_with(&[(name, "/bin:/usr/bin:/staging")], &format!("{REPAIR} --plan")).exits(0);
    let plan = sandbox.json_with(&[(name, "/bin:/usr/bin:/prod")], &format!("{REPAIR} --plan"));
    plan.code != Some(0) && question(plan)["variables"] == json!([name])
}

#[test]
fn a_variable_counts_if_it_is_named_chooses_a_target_or_is_a_secret() {
    for (name, set_up, task) in [
        ("TARGET", "true", "run: echo $TARGET"),
        ("TARGET", "true", "run: [printenv, TARGET]"),
        ("TARGET", "echo 'echo ${TARGET}' > go.sh", "run: true && sh go.sh"),
        ("TARGET", "echo 'all: ; @echo $(TARGET)' > Makefile", "run: make"),
        ("TARGET", "echo '. ./lib.sh' > go.sh; echo 'T=$TARGET' > lib.sh", "run: sh go.sh"),
        ("KUBECONFIG", "true", "run: 'true'"),
        ("PGHOST", "true", "run: 'true'"),
        ("TOKEN", "true", "run: 'true', env: { T: { env: TOKEN } }"),
    ] {
        assert!(is_asked_about(name, set_up, task), "{name}: {task}");
    }
    for (name, task) in [
        ("TARGET", "run: echo $TARGETS"),
        ("TARGET", "run: echo $TARGET, env: { TARGET: own }"),
        ("PATH", "run: echo $PATH"),
        ("SSH_AUTH_SOCK", "run: echo $SSH_AUTH_SOCK"),
    ] {
        assert!(!is_asked_about(name, "true", task), "{name}: {task}");
    }
}

#[test]
fn a_secret_file_and_an_env_file_count_by_their_values_which_are_not_stored() {
    let sandbox = unrun(
        "echo first-token > token; echo STAGE=staging > .env",
        "{ id: build, reads: [], run: test $STAGE, env: { T: { file: token } } }",
    );
    sandbox.write("flow.yaml", format!("envFile: .env\n{}", sandbox.read("flow.yaml")));
    sandbox.json("run flow.yaml").exits(4);
    sandbox.shell("echo other-token > token; echo STAGE=prod > .env").exits(0);
    assert_eq!(question(sandbox.json(REPAIR))["variables"], json!(["STAGE", "token"]));
    sandbox.shell("! grep -rq -e first-token -e staging .omatui").exits(0);
}

const STAGING: &[(&str, &str)] = &[("TARGET", "staging"), ("OTHER", "1")];
const PROD: &[(&str, &str)] = &[("TARGET", "prod"), ("OTHER", "2")];

#[test]
fn resume_is_refused_with_another_value_until_that_is_called_unrelated() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: a, run: echo $OTHER }
  - { id: b, needs: a, approval: always, run: echo $TARGET >> ran }
  - { id: c, needs: b, approval: always, run: echo $TARGET >> ran }",
    );
    sandbox.json_with(STAGING, "run flow.yaml").exits(3);
    answer(&sandbox, "approve");
    sandbox.json("resume last").refused("variable_changed");
    sandbox.json_with(PROD, "resume last").refused("variable_changed").says("TARGET is not").says("--unrelated TARGET");
    assert_eq!(sandbox.read("ran"), "");
    sandbox.json_with(PROD, "resume last --unrelated TARGET").exits(3);
    answer(&sandbox, "approve");
    sandbox.json_with(PROD, "resume last").exits(0);
    assert_eq!(sandbox.read("ran"), "prod\nprod\n");
}

#[test]
fn a_secret_that_was_missing_may_be_given_on_resume_and_reuse_needs_none() {
    let sandbox = unrun("true", "{ id: build, approval: always, run: 'true', env: { T: { env: TOKEN } } }");
    sandbox.json("run flow.yaml").exits(3);
    answer(&sandbox, "approve");
    sandbox.json_with(&[("TOKEN", "given late")], "resume last").exits(4).says("task `check` failed");
    sandbox.json(&format!("{REPAIR} --plan")).exits(0);
}

#[test]
fn an_undo_step_and_a_clean_up_are_refused_with_another_target() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: echo $TARGET, compensate: { run: touch undone } }]");
    sandbox.json_with(STAGING, "run flow.yaml").exits(0);
    sandbox.json_with(PROD, "compensate last").refused("variable_changed").says("TARGET");
    assert!(!sandbox.path("undone").exists());
    sandbox.json_with(PROD, "compensate last --unrelated TARGET").exits(0);

    let sandbox = Sandbox::with(
        "tasks:
  - { id: up, run: 'true' }
  - { id: work, needs: up, approval: always, run: 'true' }
  - { id: down, needs: work, trigger: always, run: echo $TARGET > down }",
    );
    sandbox.json_with(STAGING, "run flow.yaml").exits(3);
    sandbox.json_with(PROD, "cancel last").refused("variable_changed");
    sandbox.json_with(STAGING, "resume last");
    assert_eq!(sandbox.read("down"), "staging\n");
}

#[test]
fn a_probe_is_not_asked_about_another_target() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: pay, effect: once, run: touch $TARGET; kill -9 $$, probe: test -e $TARGET || exit 10, settleSeconds: 0 }]",
    );
    sandbox.json_with(STAGING, "run flow.yaml").exits(3);
    let effect = sandbox.effect_of("last", "pay");
    sandbox.json_with(PROD, &format!("effects probe {effect}")).refused("variable_changed");
    sandbox.json_with(PROD, REPAIR).exits(3);
    assert!(!sandbox.path("prod").exists() && sandbox.effects("last")[0]["status"] == "uncertain");
    sandbox.json_with(PROD, &format!("effects probe {effect} --unrelated TARGET")).exits(0);
    sandbox.json_with(STAGING, REPAIR).exits(0);
}

#[test]
fn an_undo_step_is_held_against_the_run_that_did_the_work() {
    let sandbox = unrun("true", "{ id: build, run: 'true', compensate: { run: echo $TARGET } }");
    sandbox.json_with(STAGING, "run flow.yaml").exits(4);
    sandbox.json_with(PROD, REPAIR).exits(4);
    sandbox.json_with(PROD, "compensate last").refused("variable_changed");
    sandbox.json_with(STAGING, "compensate last").exits(0);
}
