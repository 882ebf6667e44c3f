//! Which action is chosen, when it may run, and what counts as its having worked.

use std::net::TcpListener;

use super::batch::{BATCH, promoted};
use crate::operator::{HOLD, crash};
use crate::support::Sandbox;

#[test]
fn memory_comes_before_policy_and_policy_before_diagnostics() {
    let (_teacher, registry) = promoted(None);
    let [blank, taught, seasoned] =
        [(); 3].map(|()| Sandbox::with(&BATCH.replace("action: reindex", "action: rebuild")));
    assert_eq!(blank.recover("", 0), ["rebuild", "diagnostic"]);
    assert_eq!(taught.recover(&registry, 0), ["reindex", "policy"]);

    seasoned.recover("", 0);
    assert_eq!(seasoned.recover(&registry, 0), ["rebuild", "memory"]);
    assert_eq!(seasoned.read("acted"), "rebuild\nrebuild\n");
}

#[test]
fn an_episode_that_failed_validation_is_not_recalled_nor_are_those_before_it() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.recover("", 0);
    sandbox.diagnose_as("reindex", "rebuild");
    sandbox.write("doubt", "");
    assert_eq!(sandbox.recover("", 4), ["reindex", "memory"]);
    assert_eq!(sandbox.recover("", 4), ["rebuild", "diagnostic"]);
}

#[test]
fn an_action_that_the_workflow_does_not_allow_never_runs_whoever_names_it() {
    let (sandbox, registry) = promoted(None);
    sandbox.edit("flow.yaml", "    reindex: {", "    renumber: {");
    sandbox.diagnose_as("reindex", "rebuild");
    assert_eq!(sandbox.recover(&registry, 0), ["rebuild", "diagnostic"]);
}

#[test]
fn a_signature_ignores_numbers_and_paths_but_not_the_exit_code() {
    let [here, there, other] = [BATCH, BATCH, &BATCH.replace("exit 3", "exit 4")].map(|workflow| {
        let sandbox = Sandbox::with(workflow);
        sandbox.recover("", 0);
        sandbox.ladder()["signature"].clone()
    });
    assert_eq!(here["text"], "batch/encode exit 3: node <n> of <path> is out of range");
    assert_eq!(here, there);
    assert_ne!(here["id"], other["id"]);
}

#[test]
fn inspect_shows_the_failure_the_choice_its_source_and_the_report() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.recover("", 0);
    let shown = sandbox.human("inspect last").says("Failure    exited 3: node");
    shown.says("reindex: from the workflow's diagnostics").says("Passed     compact");
}

#[test]
fn the_tasks_own_retries_come_first() {
    let sandbox =
        Sandbox::with(&BATCH.replace("effect: none", "effect: none\n    retry: { maxAttempts: 3, backoffMs: 1 }"));
    sandbox.recover("", 0);
    assert_eq!((sandbox.count("tries"), sandbox.count("acted")), (4, 1));
}

#[test]
fn a_task_that_succeeds_again_still_fails_if_the_validator_does() {
    let sandbox = Sandbox::with(BATCH);
    sandbox.write("doubt", "");
    sandbox.recover("", 4);
    assert_eq!(sandbox.ladder()["rounds"][0]["report"]["passed"], false);
    assert_eq!((sandbox.count("tries"), sandbox.count("acted")), (2, 1));
    assert_eq!(sandbox.task("last", "encode")["state"], "failed");
}

#[test]
fn an_action_is_tried_as_often_as_its_max_attempts() {
    let sandbox = Sandbox::with(&BATCH.replace("reindex >> acted; touch mended", "reindex >> acted, maxAttempts: 3"));
    sandbox.recover("", 4);
    assert_eq!((sandbox.count("tries"), sandbox.count("acted"), sandbox.episodes().len()), (4, 3, 3));
}

#[test]
fn an_action_with_no_validator_is_only_proposed() {
    let sandbox = Sandbox::with(&BATCH.replace(", validate: test ! -e doubt; echo compact", ""));
    assert_eq!(sandbox.recover("", 4), ["reindex", "diagnostic"]);
    assert_eq!(sandbox.episodes()[0]["passed"], false);
    assert_eq!((sandbox.count("tries"), sandbox.count("acted")), (1, 0));
}

#[test]
fn recovery_never_reruns_a_command_that_may_have_changed_something() {
    let sandbox = Sandbox::with(&BATCH.replace("    effect: none\n", ""));
    sandbox.recover("", 4);
    assert_eq!((sandbox.count("tries"), sandbox.count("acted")), (1, 0));
    sandbox.human("inspect last").says("declare it `effect: none` or `idempotent`");
}

#[test]
fn an_operator_can_try_an_allowed_action_on_an_escalation() {
    let sandbox = Sandbox::with(&BATCH.replace("stderr: out of range", "stderr: something else"));
    assert_eq!(sandbox.recover("", 4), ["none", "none"]);
    assert_eq!(sandbox.ladder()["escalation"], "no allowed action fits this failure");

    sandbox.json("retry last --action encode=reboot").exits(2).says("reindex");
    sandbox.json("retry last --action encode=rebuild").exits(0);
    assert_eq!(sandbox.ladder()["rounds"][0]["source"], "operator");
    assert_eq!(sandbox.read("acted"), "rebuild\n");
}

#[test]
fn an_action_that_a_crash_left_in_doubt_waits_for_a_verdict() {
    let sandbox =
        Sandbox::with(&BATCH.replace("reindex >> acted; touch mended", "reindex >> acted; touch mended; sh hold.sh"));
    sandbox.write("hold.sh", HOLD);
    crash(sandbox.run_until_held());
    let action = sandbox.effect_of("last", "encode");
    sandbox.release();
    sandbox.wait_until_dead(&action);
    sandbox.json("resume last").exits(3);

    sandbox.reconcile(&action, "applied").exits(0);
    sandbox.json("resume last").exits(0);
    assert_eq!((sandbox.count("tries"), sandbox.count("acted")), (2, 1));
}

#[test]
fn a_corrupt_policy_file_is_an_error_and_no_action_is_guessed() {
    let (teacher, registry) = promoted(None);
    teacher.write("policies/active_policy.json", "{ \"version\": ");
    let sandbox = Sandbox::with(BATCH);
    sandbox.human(&format!("policy show {registry}")).exits(5).says("active_policy.json").says("rollback");
    assert_eq!(sandbox.recover(&registry, 4), ["none", "none"]);
    sandbox.human("inspect last").says("active_policy.json");
    assert_eq!(sandbox.count("acted"), 0);
}

#[test]
fn an_unreachable_registry_is_an_error_and_no_action_is_guessed() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || server.incoming().for_each(drop));
    let registry = format!("--registry postgres://ops:hunter2@{address}/policies");
    let sandbox = Sandbox::with(BATCH);
    let shown = sandbox.human(&format!("policy show {registry}")).exits(5).says(&address.to_string());
    assert_eq!(sandbox.recover(&registry, 4), ["none", "none"]);
    let told = sandbox.human("inspect last").says(&address.to_string());
    assert!(!(shown.stderr + &told.stdout).contains("hunter2"));
    assert_eq!(sandbox.count("acted"), 0);
}

#[test]
fn an_action_that_may_happen_once_does_so_once_in_a_lineage() {
    let sandbox = Sandbox::with(&BATCH.replace("acted; touch mended,", "acted, effect: once, maxAttempts: 2,"));
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json("retry last").exits(4);
    sandbox.json(&format!("gc --run {first}")).exits(0);
    sandbox.json("retry last").exits(4);
    sandbox.human("inspect last").says("has already applied it");
    assert_eq!(sandbox.count("acted"), 1);
}
