//! A command's processes are found and ended, however they hide and however few file descriptors are left.

use super::{RUN, run_count};
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

/// A task that leaves `child` in a session of its own, with `streams` redirected, and then exits with `code`.
fn leaving(child: &str, streams: &str, code: i32, effect: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: pay, run: sh start.sh{effect} }}]"));
    let start = format!(
        "test -e mended && exit\nperl -MPOSIX -e 'setsid; exec @ARGV' sh -c '{HOLD}; {child}' {streams} &
         until test -e held; do sleep 0.01; done; exit {code}"
    );
    sandbox.write("start.sh", start);
    sandbox
}

#[test]
fn a_silent_child_that_left_the_group_keeps_a_verdict_from_being_given() {
    for streams in ["", "> /dev/null 2>&1"] {
        let sandbox = leaving("echo paid >> bank; echo late", streams, 1, ", effect: once");
        let effect = sandbox.effect_of(&sandbox.json(RUN).exits(3).run_id(), "pay");
        sandbox.reconcile(&effect, "not-applied").refused("effect_alive");
        sandbox.release();
        sandbox.wait_until_dead(&effect);
        assert_eq!(sandbox.human("logs last pay").stdout.contains("late"), streams.is_empty());
        sandbox.reconcile(&effect, "applied").exits(0);
    }
}

#[test]
fn what_a_failed_script_left_at_work_holds_its_job_until_it_is_ended() {
    let sandbox = leaving("true", "", 1, "");
    sandbox.json(RUN).exits(4);
    let refusal = sandbox.json(RUN).refused("effect_alive");
    sandbox.follow(&refusal).exits(0);
    sandbox.write("mended", "");
    sandbox.json(RUN).exits(0);
}

#[test]
fn a_server_that_a_command_started_is_no_survivor() {
    let sandbox = leaving("true", "", 0, "");
    sandbox.edit("flow.yaml", "}]", "}, { id: test, needs: [pay], run: test -e mended }]");
    sandbox.json(RUN).exits(4);
    sandbox.write("mended", "");
    sandbox.json(RUN).exits(0);
}

const RUNS_FOLDER: &str = ".omatui/ledger.db.files/runs";

#[test]
fn a_run_whose_folder_is_deleted_keeps_its_one_owner_and_goes_on() {
    let sandbox = Sandbox::with(&format!(
        "tasks: [{{ id: wait, run: '{HOLD}', effect: none }}, {{ id: pay, needs: [wait], run: echo paid >> bank, effect: once }}]"
    ));
    let owner = sandbox.run_until_held();
    std::fs::remove_dir_all(sandbox.path(RUNS_FOLDER)).unwrap();
    sandbox.json("resume last").refused("owner_alive");
    sandbox.release();
    Reply::of(owner).exits(0);
    assert_eq!((sandbox.count("bank"), run_count(&sandbox)), (1, 1));
}

#[test]
fn a_survivor_is_found_though_its_runs_folder_is_deleted() {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: pay, run: '{HOLD}', effect: once }}]"));
    crash(sandbox.run_until_held());
    // The keeper creates the command's logs when its owner dies.
    wait_until("the folder is deleted", || std::fs::remove_dir_all(sandbox.path(RUNS_FOLDER)).is_ok());
    let effect = sandbox.effect_of("last", "pay");
    sandbox.follow(&sandbox.reconcile(&effect, "not-applied").refused("effect_alive")).exits(0);
    sandbox.reconcile(&effect, "not-applied").exits(0);
}

/// Runs so many commands at once under a limit on open files. Each notes its pid and its own limit, and times out.
fn crowd(count: usize, limit: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "runtime: {{ maxConcurrency: {count} }}
tasks:
  - id: wait
    foreach: {{ items: {:?}, maxItems: {count} }}
    effect: none
    timeoutSeconds: 2
    run: echo $$ $(ulimit -Sn) >> started; exec sleep 600",
        Vec::from_iter(0..count)
    ));
    sandbox.shell(&format!("ulimit {limit}; omatui run flow.yaml")).exits(4);
    let tasks = sandbox.inspect("last")["tasks"].as_array().unwrap().clone();
    assert_eq!(tasks.iter().filter(|task| task["failure"]["kind"] == "timeout").count(), count);
    sandbox
}

#[test]
fn commands_that_time_out_together_are_all_ended_and_keep_the_limit_that_omatui_was_given() {
    for (count, limit, given) in [(330, "-n 1024", "1024"), (100, "-Sn 128", "128")] {
        let sandbox = crowd(count, limit);
        for (pid, own) in sandbox.read("started").lines().map(|line| line.split_once(' ').unwrap()) {
            assert_eq!(own, given);
            let pid = rustix::process::Pid::from_raw(pid.parse().unwrap()).unwrap();
            wait_until("it is gone", || rustix::process::test_kill_process(pid).is_err());
        }
    }
}

#[test]
fn a_log_that_reaches_the_limit_on_a_files_size_does_not_cut_off_the_mutation_beside_it() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: noisy, run: head -c 30000000 /dev/zero; touch printed, effect: none }
  - { id: pay, run: 'until [ -e printed ]; do sleep 0.02; done; echo paying; echo paid >> bank', effect: once }",
    );
    sandbox.shell("ulimit -f 10000; omatui run flow.yaml").exits(4).says("could not be kept");
    assert_eq!((&sandbox.task("last", "pay")["state"], sandbox.count("bank")), (&"succeeded".into(), 1));
}
