//! Backups, and ledgers that are read-only, unreadable or restored.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::operator::{HOLD, crash};
use crate::support::{BINARY, Reply, Sandbox};

const FLOW: &str = "tasks:
  - { id: pay, run: echo paid >> bank; seq 9000, effect: once, artifacts: [bank] }
  - { id: b, needs: pay, run: echo why >&2; test -e mended }";

fn failed() -> Sandbox {
    let sandbox = Sandbox::with(FLOW);
    sandbox.json("run flow.yaml").exits(4);
    sandbox
}

#[test]
fn a_backup_is_whole_and_private_and_overwrites_nothing() {
    let sandbox = failed();
    let inspection = sandbox.inspect("last");
    sandbox.shell("umask 0; omatui backup kept/monday").exits(0).says("--db kept/monday/ledger.db");
    sandbox.json("backup kept/monday").refused("would_overwrite");
    for entry in walkdir::WalkDir::new(sandbox.path("kept/monday")) {
        assert_eq!(entry.unwrap().path().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    fs::remove_dir_all(sandbox.path(".omatui")).unwrap();
    assert_eq!(sandbox.inspect("last --db kept/monday/ledger.db"), inspection);
    sandbox.json("doctor --db kept/monday/ledger.db").exits(0);
    sandbox.human("logs last b --db kept/monday/ledger.db").says("why");
}

#[test]
fn a_backup_is_taken_while_a_run_goes_on() {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: a, run: echo 1 }}, {{ id: b, needs: a, run: '{HOLD}' }}]"));
    let owner = sandbox.run_until_held();
    sandbox.json("backup copy").exits(0);
    sandbox.release();
    Reply::of(owner).exits(0);
    let copy = sandbox.inspect("last --db copy/ledger.db");
    assert_eq!(
        (copy["run"]["state"].as_str(), copy["tasks"][0]["state"].as_str()),
        (Some("interrupted"), Some("succeeded"))
    );
}

#[test]
fn a_restored_backup_goes_back_to_wal_mode_and_is_repaired() {
    let sandbox = failed();
    sandbox.json("backup copy").exits(0);
    sandbox.shell("rm -r .omatui; mv copy .omatui; touch mended; omatui retry last").exits(0);
    let mode: String = sandbox.database().pragma_query_value(None, "journal_mode", |row| row.get(0)).unwrap();
    assert_eq!((mode.as_str(), sandbox.count("bank")), ("wal", 1));
}

#[test]
fn a_backup_that_its_ledger_has_left_behind_repeats_no_mutation() {
    let sandbox = Sandbox::with(&FLOW.replace("id: pay,", "id: pay, approval: always,"));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.shell("omatui approvals approve last; omatui backup copy").exits(0);
    sandbox.json("resume last").exits(4);
    sandbox.json("resume last --db copy/ledger.db").exits(3).says("older than it was");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_backup_does_not_do_a_job_that_its_ledger_has_finished_since() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: a, run: test -e ready, effect: none }, { id: pay, needs: a, run: echo >> bank, effect: once }]",
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.shell("omatui backup copy; touch ready; omatui retry last").exits(0);
    sandbox.json("retry last --db copy/ledger.db").exits(3).says("older than it was");
    sandbox.shell("rm -r .omatui; mv copy .omatui; omatui retry last").exits(3).says("older than it was");
    assert_eq!(sandbox.count("bank"), 1);
}

/// Runs a command after `chmod`, as a user whom that binds.
fn after_chmod(sandbox: &Sandbox, chmod: &str, line: &str) -> Reply {
    let copy = sandbox.path("omatui");
    if !copy.exists() {
        // By another process, so that no thread of this one forks while the copy is open for writing.
        sandbox.shell(&format!("cp '{BINARY}' omatui")).exits(0);
    }
    sandbox.shell(&format!("chmod -R a+rX .; chmod {chmod}")).exits(0);
    let mut command = Command::new(copy);
    command.args(line.split(' ')).current_dir(sandbox.path(".")).env_clear();
    if rustix::process::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    let reply = command.output().unwrap().into();
    sandbox.shell("chmod -R u+rwX .").exits(0);
    reply
}

#[test]
fn a_ledger_that_cannot_be_read_is_an_error_and_a_read_only_one_is_inspected() {
    let sandbox = failed();
    for chmod in ["0 .omatui/ledger.db", "0 .omatui"] {
        after_chmod(&sandbox, chmod, "runs").exits(5).says("Permission denied");
    }
    for (line, said) in [("runs", "failed"), ("inspect last", "exited 1: why"), ("logs last pay", "8999\n9000")] {
        after_chmod(&sandbox, "-R a-w .omatui", line).exits(0).says(said);
    }
    after_chmod(&sandbox, "-R a-w .omatui", "retry last").exits(5).says("read-only");
}

#[test]
fn an_interrupted_run_holds_back_only_its_own_blobs() {
    let sandbox = failed();
    let old = sandbox.inspect("last")["run"]["runId"].clone();
    sandbox.write(
        "flow.yaml",
        format!("name: other\ntasks: [{{ id: a, run: seq 8000 }}, {{ id: b, needs: a, run: '{HOLD}' }}]"),
    );
    fs::rename(sandbox.path("flow.yaml"), sandbox.path("other.yaml")).unwrap();
    let owner = sandbox.spawn("run other.yaml");
    sandbox.wait_for_file("held");
    crash(owner);
    let collected = sandbox.json(&format!("gc --run {old}")).exits(0);
    assert_eq!(collected.data()["deletedBlobs"].as_array().unwrap().len(), 2);
    assert!(sandbox.task("last", "a")["output"]["stdout"].as_str().unwrap().ends_with("8000\n"));
}
