//! Terminals, signals, clocks and slots.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::console::opening::SMALL;
use crate::console::terminal::{Terminal, spawn};
use crate::operator::{HOLD, crash, signal};
use crate::support::{BINARY, Reply, Sandbox, wait_until};

/// `omatui run flow.yaml` as the leader of its terminal's session, and as a job of an interactive shell.
fn in_a_terminal(sandbox: &Sandbox) -> [Command; 2] {
    let direct = sandbox.command("run flow.yaml");
    let mut shell = Command::new("bash");
    shell.args(["--norc", "-ic", "\"$0\" run flow.yaml; exit $?", BINARY]).current_dir(sandbox.path("."));
    shell.envs(direct.get_envs().filter_map(|(name, value)| Some((name, value?))));
    [direct, shell]
}

#[test]
fn a_command_that_asks_for_a_terminal_fails_at_once() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: read x < /dev/tty }]");
    for command in in_a_terminal(&sandbox) {
        assert_eq!(Terminal::run(&command, (200, 50)).sees("it asked for a terminal, and tasks have none").ends(), 4);
    }
}

#[test]
fn ctrl_c_drains_a_foreground_run_and_a_second_kills_it() {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: a, run: '{HOLD}', effect: none }}]"));
    for command in in_a_terminal(&sandbox) {
        let mut terminal = Terminal::run(&command, SMALL);
        sandbox.wait_for_file("held");
        assert_eq!(terminal.press("\x03").sees("running tasks may settle").press("\x03").ends(), 130);
        sandbox.release();
    }
}

#[test]
fn a_foreground_run_finishes_when_its_terminal_closes() {
    let sandbox =
        Sandbox::with(&format!("tasks: [{{ id: a, run: '{HOLD}' }}, {{ id: b, needs: a, run: echo >> ran }}]"));
    for (command, runs) in in_a_terminal(&sandbox).iter().zip(1..) {
        let (pty, mut child) = spawn(command, SMALL);
        sandbox.wait_for_file("held");
        drop(pty);
        sandbox.release();
        sandbox.wait_for("last", "succeeded");
        child.wait().unwrap();
        assert_eq!(sandbox.count("ran"), runs);
    }
}

#[test]
fn term_is_passed_on_to_a_command_that_changes_nothing_and_any_other_finishes() {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: look, run: 'trap \"touch told; exit 1\" TERM; touch looking; sleep 600 & wait', effect: none }}
  - {{ id: pay, run: '{HOLD}; echo paid' }}
  - {{ id: down, needs: look, trigger: always, run: echo down, effect: none }}"
    ));
    let owner = sandbox.run_until_held();
    sandbox.wait_for_file("looking");
    signal(&owner, Signal::TERM);
    sandbox.wait_for_file("told");
    signal(&owner, Signal::TERM);
    wait_until("both are heard", || sandbox.json("events last").stdout.matches("stop_requested").count() == 2);
    sandbox.release();
    Reply::of(owner).exits(130);
    assert_eq!(
        ["look", "pay", "down"].map(|id| sandbox.task("last", id)["state"].clone()),
        ["cancelled", "succeeded", "succeeded"]
    );
}

#[test]
fn a_command_that_ended_while_its_owner_was_stopped_is_not_timed_out() {
    // The command stops its owner and ends. What it leaves behind says when the timeout has passed.
    let script = "kill -STOP $PPID; (sleep 2.5; touch late) >/dev/null 2>&1 & echo done";
    let sandbox =
        Sandbox::with(&format!("tasks: [{{ id: a, run: 'sleep 0.2; {script}', timeoutSeconds: 2, effect: once }}]"));
    let owner = sandbox.spawn("run flow.yaml");
    sandbox.wait_for_file("late");
    kill_process(Pid::from_child(&owner), Signal::CONT).unwrap();
    assert_eq!(Reply::of(owner).exits(0).printed("a"), "done\n");
}

#[test]
fn a_clock_that_was_set_back_does_not_lengthen_a_wait() {
    let sandbox =
        Sandbox::with("tasks: [{ id: a, run: test -e mended, retry: { maxAttempts: 2, backoffMs: 600000 } }]");
    let owner = sandbox.spawn("run flow.yaml");
    wait_until("it waits", || sandbox.json("events last").stdout.contains("retry_scheduled"));
    crash(owner);
    // The run as it would have been recorded by a clock that was a year ahead, with a moment of its wait left.
    let ahead = "UPDATE events SET at = at + 31536000000;
                 UPDATE events SET body = json_replace(body, '$.retry_scheduled.at', at + 200)";
    sandbox.database().execute_batch(ahead).unwrap();
    sandbox.write("mended", "");
    let owner = sandbox.spawn("resume last");
    sandbox.wait_for("last", "succeeded");
    Reply::of(owner).exits(0);
}

#[test]
fn recovery_actions_and_validators_count_against_max_concurrency() {
    let alone = "mkdir busy || touch overlapped; sleep 0.05; rmdir busy";
    let sandbox = Sandbox::with(&format!(
        "runtime: {{ maxConcurrency: 1 }}
recovery:
  actions: {{ mend: {{ run: '{alone}; touch $OMATUI_TASK_ID', validate: '{alone}', effect: idempotent }} }}
  diagnostics: [{{ action: mend }}]
tasks: [{{ id: a, foreach: [1, 2, 3, 4], run: '{alone}; test -e $OMATUI_TASK_ID', effect: none }}]"
    ));
    sandbox.json("run flow.yaml").exits(0);
    assert!(!sandbox.path("overlapped").exists());
}
