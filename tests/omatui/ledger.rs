//! The ledger under bad conditions: missing, foreign, damaged, out of space, and locked by someone else.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};

use crate::operator::HOLD;
use crate::support::{Reply, Sandbox, wait_until};

const LEDGER: &str = ".omatui/ledger.db";
const ONE_TASK: &str = "tasks: [{ id: a, run: echo ran >> runs; echo out, artifacts: [runs] }]";

impl Sandbox {
    pub fn database(&self) -> Connection {
        Connection::open(self.path(LEDGER)).unwrap()
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        assert_eq!(self.database().query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
    }
}

/// Every command fails with this code and a hint, starts nothing, and leaves the file as it was.
#[track_caller]
fn assert_refused_untouched(sandbox: &Sandbox, code: &str) {
    let (before, runs) = (fs::read(sandbox.path(LEDGER)).unwrap(), sandbox.count("runs"));
    for line in ["run flow.yaml", "runs", "inspect last", "resume last", "gc --older-than 1s"] {
        let reply = sandbox.json(line).exits(5);
        assert!(reply.error()["code"] == code && reply.error()["hint"] != "", "{line}: {reply:?}");
    }
    assert!(fs::read(sandbox.path(LEDGER)).unwrap() == before && sandbox.count("runs") == runs);
}

#[test]
fn a_missing_ledger_is_named_and_not_created_by_looking() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json("inspect last").exits(5).says(LEDGER).error()["code"], "ledger_missing");
    assert_eq!(fs::read_dir(sandbox.path(".omatui")).unwrap().count(), 0);
}

#[test]
fn a_file_that_is_not_a_ledger_is_left_as_it_is() {
    let text = Sandbox::with(ONE_TASK);
    text.write(LEDGER, "Dear diary,\n".repeat(100));
    assert_refused_untouched(&text, "ledger_foreign");

    let short = Sandbox::with(ONE_TASK);
    short.write(LEDGER, "x");
    assert_refused_untouched(&short, "ledger_foreign");

    let database = Sandbox::with(ONE_TASK);
    database.database().execute_batch("CREATE TABLE runs (miles); INSERT INTO runs VALUES (26)").unwrap();
    assert_refused_untouched(&database, "ledger_foreign");
}

#[test]
fn a_ledger_from_a_newer_version_is_left_as_it_is() {
    let sandbox = Sandbox::with(ONE_TASK);
    sandbox.json("run flow.yaml").exits(0);
    sandbox.database().pragma_update(None, "user_version", 999).unwrap();
    assert_refused_untouched(&sandbox, "ledger_newer");
}

#[test]
fn a_truncated_ledger_is_called_damaged() {
    let sandbox = Sandbox::with(ONE_TASK);
    sandbox.json("run flow.yaml").exits(0);
    sandbox.assert_sound();
    fs::File::options().write(true).open(sandbox.path(LEDGER)).unwrap().set_len(6000).unwrap();
    assert_refused_untouched(&sandbox, "ledger_damaged");
}

#[test]
fn a_run_with_a_damaged_event_is_never_acted_on_and_harms_no_other() {
    let sandbox = Sandbox::with(ONE_TASK);
    let run = sandbox.json("run flow.yaml").exits(0).run_id();
    let database = sandbox.database();
    let triggers = "SELECT group_concat('DROP TRIGGER ' || name, ';') FROM sqlite_schema WHERE type = 'trigger'";
    let drop_triggers: Option<String> = database.query_row(triggers, [], |row| row.get(0)).unwrap();
    database.execute_batch(&drop_triggers.unwrap_or_default()).unwrap();
    database.execute("DELETE FROM events WHERE seq = 3", []).unwrap();
    for verb in ["inspect", "retry", "replay"] {
        assert_eq!(sandbox.json(&format!("{verb} {run}")).exits(5).error()["code"], "ledger_damaged");
    }
    sandbox.human("doctor").says(&run);
    sandbox.json("run flow.yaml").exits(0);
}

#[test]
fn everything_in_the_ledger_is_private_to_its_user() {
    let sandbox = Sandbox::with(ONE_TASK);
    let run = sandbox.json("run flow.yaml --detach").run_id();
    sandbox.wait_for(&run, "succeeded");
    for entry in fs::read_dir(sandbox.path(".omatui")).unwrap().map(Result::unwrap) {
        let open_to_others = entry.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0);
        assert!(!open_to_others || entry.file_name() == ".gitignore", "{entry:?}");
    }
}

#[test]
fn a_disk_that_fills_up_stops_the_run_and_loses_nothing() {
    const TASKS: usize = 40;
    let task = |n: usize| format!("  - {{ id: t{n}, run: echo $OMATUI_EFFECT_ID >> world; seq 2000, effect: once }}\n");
    let tasks: String = (0..TASKS).map(task).collect();
    let sandbox = Sandbox::with(&format!("runtime: {{ maxConcurrency: 2 }}\noutputs: {{}}\ntasks:\n{tasks}"));
    // No file may grow past the limit, and with the signal ignored a write past it fails as on a full disk.
    let cramped = "trap '' XFSZ; ulimit -f 800; exec omatui run flow.yaml --output json";
    sandbox.shell(cramped).exits(5).says("free");

    assert_eq!(sandbox.inspect("last")["run"]["state"], "interrupted");
    let effects = sandbox.effects("last");
    assert!((1..TASKS).contains(&effects.len()), "it filled up after {} tasks", effects.len());
    for effect in effects.iter().filter(|effect| effect["status"] == "uncertain") {
        let id = effect["id"].as_str().unwrap();
        sandbox.wait_until_dead(id);
        let happened = sandbox.read("world").lines().any(|line| line == id);
        sandbox.reconcile(id, if happened { "applied" } else { "not-applied" }).exits(0);
    }
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.count("world"), TASKS);
    sandbox.assert_sound();
}

#[test]
fn runs_that_start_a_ledger_together_all_get_in() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: 'true', effect: none }]");
    let owners: Vec<_> = (0..8).map(|_| sandbox.spawn("run flow.yaml")).collect();
    owners.into_iter().for_each(|owner| drop(Reply::of(owner).exits(0)));
    assert_eq!(sandbox.json("runs").data()["runs"].as_array().unwrap().len(), 8);
}

#[test]
fn an_outside_write_lock_delays_runs_but_loses_nothing_and_blocks_no_reader() {
    const RUNS: usize = 8;
    let sandbox = Sandbox::with(&format!(
        "inputs: {{ n: 0 }}
tasks:
  - {{ id: first, env: {{ N: '${{{{ inputs.n }}}}' }}, run: 'touch held; echo >> waiting; {}; echo >> firsts', effect: once }}
  - {{ id: second, needs: [first], run: echo >> seconds, effect: once }}",
        HOLD.trim_start_matches("touch held; ")
    ));
    let owners: Vec<_> = (0..RUNS).map(|n| sandbox.spawn(&format!("run flow.yaml --input n={n}"))).collect();
    wait_until("every run is under way", || sandbox.count("waiting") == RUNS);
    let followers = [(); 2].map(|()| sandbox.command("events last -f").stdout(Stdio::piped()).spawn().unwrap());

    let outsider = sandbox.database();
    outsider.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.release();
    wait_until("the first tasks are done", || sandbox.count("firsts") == RUNS);
    for _ in 0..10 {
        assert_eq!(sandbox.json("runs").exits(0).data()["runs"][0]["state"], "running");
        thread::sleep(Duration::from_secs(1));
    }
    assert_eq!(sandbox.count("seconds"), 0, "a task started unrecorded");
    drop(outsider);

    owners.into_iter().for_each(|owner| drop(Reply::of(owner).exits(0)));
    followers.into_iter().for_each(|follower| drop(Reply::of(follower).says("succeeded")));
    assert_eq!((sandbox.count("firsts"), sandbox.count("seconds")), (RUNS, RUNS));
    sandbox.assert_sound();
}

#[test]
fn a_cancel_that_comes_while_the_owner_waits_for_the_ledger_starts_nothing_more() {
    let sandbox = Sandbox::with(&format!(
        "tasks: [{{ id: a, run: '{HOLD}; touch ended' }}, {{ id: b, needs: [a], run: touch ran }}]"
    ));
    let owner = sandbox.run_until_held();
    let outsider = sandbox.database();
    outsider.execute_batch("BEGIN IMMEDIATE").unwrap();
    sandbox.release();
    sandbox.wait_for_file("ended");
    let blocked = Instant::now();
    wait_until("the owner's decision is stale", || blocked.elapsed() > Duration::from_secs(1));
    kill_process(Pid::from_child(&owner), Signal::INT).unwrap();
    wait_until("the signal is old", || blocked.elapsed() > Duration::from_secs(2));
    outsider.execute_batch("ROLLBACK").unwrap();
    Reply::of(owner).exits(130);
    assert!(!sandbox.path("ran").exists());
}
