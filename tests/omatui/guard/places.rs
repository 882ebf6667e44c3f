//! The ledger and its place: moved projects, one ledger for a workflow, and records that were lost.

use std::fs;

use super::{AGAIN, PAY_THEN_SHIP, RUN, failed};
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox};

/// A sandbox with a project in `x`, whose first run has failed.
fn project(workflow: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("x/flow.yaml", workflow.replace("test -e mended", "touch shipped; test -e ../mended"));
    sandbox.shell("cd x; omatui run flow.yaml").exits(4);
    sandbox.write("mended", "");
    fs::remove_file(sandbox.path("x/shipped")).unwrap();
    sandbox
}

#[test]
fn a_project_that_was_moved_or_copied_goes_on_in_its_new_folder() {
    for (how, line) in
        ["cp -R x y", "mv x y"].into_iter().flat_map(|how| [(how, "retry last"), (how, "repair flow.yaml last")])
    {
        let sandbox = project(PAY_THEN_SHIP);
        sandbox.shell(&format!("{how}; cd y; omatui {RUN} --output json")).refused("already_applied");
        sandbox.shell(&format!("cd y; omatui {line}")).exits(0);
        assert!(sandbox.path("y/shipped").exists() && !sandbox.path("x/shipped").exists(), "{how}, {line}");
        assert_eq!(sandbox.count("y/bank"), 1);
    }
}

#[test]
fn a_copy_undoes_in_the_copy_even_if_its_file_was_renamed() {
    let sandbox = project(PAY_THEN_SHIP);
    sandbox.shell("cp -R x y; cd y; mv flow.yaml new.yaml; omatui compensate last").exits(0);
    assert_eq!((sandbox.count("x/bank"), sandbox.count("y/bank")), (1, 2));
}

#[test]
fn a_ledger_that_moves_alone_leaves_its_project_where_it_is() {
    let sandbox = project(PAY_THEN_SHIP);
    sandbox.shell("mkdir attic; mv x/.omatui attic; cd attic; omatui retry last").exits(0);
    assert!(sandbox.path("x/shipped").exists());
}

#[test]
fn a_workflow_is_known_by_its_name_when_its_file_is_renamed() {
    let (sandbox, _) = failed(&format!("name: orders\n{PAY_THEN_SHIP}"));
    fs::rename(sandbox.path("flow.yaml"), sandbox.path("new.yaml")).unwrap();
    sandbox.follow(&sandbox.json("run new.yaml").refused("already_applied")).exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn two_workflows_with_the_same_task_hold_nothing_against_each_other() {
    let (sandbox, _) = failed(PAY_THEN_SHIP);
    for file in ["other.yaml", "sub/flow.yaml"] {
        sandbox.write(file, "tasks: [{ id: pay, run: 'true', effect: once }]");
        sandbox.json(&format!("run {file}")).exits(0);
    }
    sandbox.json(RUN).refused("already_applied");
}

#[test]
fn a_workflow_has_one_ledger_from_whichever_folder_it_is_started() {
    let lines = ["cd elsewhere; omatui run ../x/flow.yaml", "cd x; omatui run flow.yaml"];
    for (first, second) in [(lines[0], lines[1]), (lines[1], lines[0])] {
        let sandbox = Sandbox::new();
        sandbox.write("x/flow.yaml", PAY_THEN_SHIP);
        sandbox.write("elsewhere/notes", "");
        sandbox.shell(first).exits(4);
        sandbox.write("x/mended", "");
        let hint = sandbox.shell(&format!("{second} --output json")).refused("already_applied").error()["hint"].clone();
        sandbox.shell(&format!("{}; {}", second.split(';').next().unwrap(), hint.as_str().unwrap())).exits(0);
        assert_eq!(sandbox.count("x/bank"), 1);
        sandbox.shell(&format!("{second} --db apart.db")).exits(0);
    }
}

#[test]
fn last_beside_a_file_is_that_workflows_newest_run_and_another_workflows_needs_a_reason() {
    let (sandbox, own) = failed(PAY_THEN_SHIP);
    sandbox.write("other.yaml", "tasks: [{ id: ship, run: exit 1 }]");
    let other = sandbox.json("run other.yaml").exits(4).run_id();
    for verb in ["repair", "retry"] {
        assert_eq!(sandbox.json(&format!("{verb} flow.yaml last --plan")).exits(0).data()["sourceRunId"], own);
    }
    sandbox.json(&format!("repair flow.yaml {other}")).refused("other_workflow");
    sandbox.write("third.yaml", "tasks: [{ id: ship, run: 'true' }]");
    sandbox.json("repair third.yaml last").exits(5).says("has no run");
    sandbox.json(&format!("repair third.yaml {other} --reason 'it was split off'")).exits(0);
}

#[test]
fn a_ledger_that_is_gone_or_older_starts_no_mutation_until_again() {
    let losses = [("rm -r .omatui", "was deleted"), ("cp backup .omatui/ledger.db", "is older")];
    for (loss, said) in losses {
        let sandbox = Sandbox::with(PAY_THEN_SHIP);
        sandbox.write("look.yaml", "tasks: [{ id: a, run: 'true', effect: none }]");
        sandbox.shell("omatui run look.yaml; cp .omatui/ledger.db backup").exits(0);
        sandbox.json(RUN).exits(4);
        sandbox.shell(&format!("{loss}; touch mended")).exits(0);

        assert_ne!(sandbox.shell("omatui doctor").says(said).code, Some(0));
        sandbox.json(RUN).refused("ledger_lost_records").says(said);
        sandbox.json("run look.yaml").exits(0);
        sandbox.follow(&sandbox.json(RUN).refused("ledger_lost_records")).exits(0);
        sandbox.json(RUN).exits(0);
        sandbox.json("doctor").exits(0);
    }
}

#[test]
fn a_write_ahead_log_that_is_deleted_after_a_crash_is_missed() {
    let sandbox = Sandbox::with(&PAY_THEN_SHIP.replace("test -e mended", &format!("'{HOLD}'")));
    sandbox.write("look.yaml", "tasks: [{ id: a, run: 'true', effect: none }]");
    sandbox.json("run look.yaml").exits(0);
    crash(sandbox.run_until_held());
    sandbox.release();
    fs::remove_file(sandbox.path(".omatui/ledger.db-wal")).unwrap();
    sandbox.json(RUN).refused("ledger_lost_records").says("its latest `once` effect");
    sandbox.human("doctor").says("is older");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn an_owner_whose_ledger_is_deleted_starts_nothing_more() {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: pay, run: 'echo paid >> bank; {HOLD}', effect: once }}
  - {{ id: ship, needs: [pay], run: touch shipped }}"
    ));
    let owner = sandbox.run_until_held();
    fs::remove_dir_all(sandbox.path(".omatui")).unwrap();
    sandbox.json(RUN).refused("ledger_lost_records");
    sandbox.release();
    assert_eq!(Reply::of(owner).exits(5).error()["code"], "ledger_replaced");
    assert!(!sandbox.path("shipped").exists());
}

#[test]
fn a_ledger_that_held_nothing_open_may_be_deleted() {
    let (sandbox, _) = failed(PAY_THEN_SHIP);
    sandbox.json(AGAIN).exits(0);
    fs::remove_dir_all(sandbox.path(".omatui")).unwrap();
    sandbox.json(RUN).exits(0);
}

#[test]
fn omatui_works_with_no_state_folder() {
    for setting in ["unset XDG_STATE_HOME HOME", "touch file; XDG_STATE_HOME=$PWD/file"] {
        let sandbox = Sandbox::with(PAY_THEN_SHIP);
        sandbox.shell(&format!("{setting}; omatui {RUN}")).exits(4);
        sandbox.shell(&format!("{setting}; omatui {RUN} --output json")).refused("already_applied");
    }
}

const KEYED: &str = "tasks: [{ id: pay, oncePer: one, run: echo paid >> $HOME/bank }]";

#[test]
fn a_file_that_is_renamed_or_moved_keeps_its_keys_through_later_edits() {
    for file in ["billing.yaml", "flows/flow.yaml"] {
        let sandbox = Sandbox::with(KEYED);
        let run = format!("omatui run {file}");
        sandbox.shell(&format!("export HOME=$PWD; omatui {RUN}; mkdir flows; mv flow.yaml {file}; {run}")).exits(0);
        sandbox.edit(file, "paid", "charged");
        sandbox.shell(&format!("export HOME=$PWD; {run}")).exits(0);
        assert_eq!(sandbox.count("bank"), 1, "{file}");
    }
}

#[test]
fn a_workflow_does_not_inherit_the_keys_of_one_that_it_ran_beside() {
    let sandbox = Sandbox::new();
    sandbox.write("eu/flow.yaml", KEYED);
    sandbox.write("us/flow.yaml", KEYED.replace("one", "two"));
    sandbox.shell("export HOME=$PWD; omatui run eu/flow.yaml; omatui run us/flow.yaml; rm -r eu").exits(0);
    sandbox.write("us/flow.yaml", KEYED);
    sandbox.shell("export HOME=$PWD; omatui run us/flow.yaml --waive pay").exits(0);
    assert_eq!(sandbox.count("bank"), 3);
}

#[test]
fn the_command_that_accepts_a_loss_does_no_more_than_was_asked() {
    let second = "  - { id: fee, run: 'true', effect: once, compensate: { run: echo fee >> bank } }";
    let (sandbox, run) = failed(&format!("{PAY_THEN_SHIP}\n{second}"));
    sandbox.write("other.yaml", "tasks: [{ id: a, run: 'true', oncePer: one }]");
    sandbox.shell("cp .omatui/ledger.db backup; omatui run other.yaml; cp backup .omatui/ledger.db").exits(0);
    sandbox.follow(&sandbox.json(&format!("compensate {run} --task pay")).refused("ledger_lost_records")).exits(0);
    assert_eq!(sandbox.read("bank"), "paid\nrefund\n");
}
