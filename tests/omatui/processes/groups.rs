//! Commands as processes: outliving their owner, being killed, and printing a great deal.

use std::fs;

use rustix::process::Signal;

use crate::operator::{HOLD, crash, signal};
use crate::support::{Reply, Sandbox, wait_until};

/// A payment that is made once it is released.
fn held_payment() -> Sandbox {
    Sandbox::with(&format!("tasks: [{{ id: pay, run: '{HOLD}; echo paid >> payments; echo receipt', effect: once }}]"))
}

#[test]
fn a_command_outlives_its_owner_and_nothing_is_decided_while_it_lives() {
    let sandbox = held_payment();
    crash(sandbox.run_until_held());
    let effect = sandbox.effect_of("last", "pay");
    sandbox.reconcile(&effect, "not-applied").refused("effect_alive").says("effects kill");
    sandbox.json("resume last").refused("effect_alive");
    sandbox.human(&format!("effects inspect {effect}")).says("still running, in process group");

    sandbox.release();
    sandbox.wait_until_dead(&effect);
    sandbox.reconcile(&effect, "applied").exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["pay"]["stdout"], "receipt\n");
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn cancelling_an_interrupted_run_does_not_hide_its_survivor() {
    let sandbox = held_payment();
    crash(sandbox.run_until_held());
    sandbox.json("cancel last");
    let effect = sandbox.effect_of("last", "pay");
    sandbox.reconcile(&effect, "not-applied").refused("effect_alive");
    sandbox.json("cancel last --kill");
    sandbox.reconcile(&effect, "not-applied").exits(0);
    assert_eq!(sandbox.count("payments"), 0);
}

#[test]
fn a_run_is_its_owners_even_while_the_owner_is_stopped() {
    let sandbox = held_payment();
    let owner = sandbox.run_until_held();
    let effect = sandbox.effect_of("last", "pay");
    let refuses = || {
        sandbox.json("resume last").refused("owner_alive");
        sandbox.reconcile(&effect, "not-applied").refused("owner_alive");
        assert_eq!(sandbox.inspect("last")["run"]["state"], "running");
    };
    refuses();
    signal(&owner, Signal::STOP);
    sandbox.release();
    sandbox.wait_for_file("payments");
    refuses();
    signal(&owner, Signal::CONT);
    Reply::of(owner).exits(0);
}

#[test]
fn of_resumes_that_race_only_one_runs_the_task() {
    let sandbox =
        Sandbox::with(&format!("tasks: [{{ id: a, run: 'echo >> runs; [ -e go ] || {{ {HOLD}; }}', effect: none }}]"));
    crash(sandbox.run_until_held());
    sandbox.json(&format!("effects kill {}", sandbox.effect_of("last", "a"))).exits(0);
    sandbox.write("go", "");
    let racers: Vec<_> = (0..4).map(|_| sandbox.spawn("resume last")).collect();
    let winners = racers.into_iter().map(Reply::of).filter(|reply| reply.code == Some(0)).count();
    assert_eq!((winners, sandbox.count("runs")), (1, 2));
}

/// A task whose grandchild ignores TERM.
fn stubborn() -> Sandbox {
    let sandbox = Sandbox::with("tasks: [{ id: outer, run: sh child.sh & wait }]");
    sandbox.write("child.sh", "sh grandchild.sh & wait");
    sandbox.write("grandchild.sh", format!("trap '' TERM; echo $$ > pid; {HOLD}"));
    sandbox
}

#[test]
fn a_kill_leaves_nothing_even_of_a_grandchild_that_ignores_term() {
    let sandbox = stubborn();
    let owner = sandbox.run_until_held();
    sandbox.json("cancel last --kill");
    Reply::of(owner).exits(130);
    sandbox.wait_until_gone("pid");
    assert_eq!(sandbox.effects("last")[0]["status"], "uncertain");
}

#[test]
fn a_kill_reaches_that_grandchild_after_the_owner_has_died() {
    let sandbox = stubborn();
    crash(sandbox.run_until_held());
    sandbox.json("cancel last --kill");
    sandbox.wait_until_gone("pid");
    assert_eq!(sandbox.inspect("last")["run"]["state"], "cancelled");
}

#[test]
fn a_killed_command_gets_time_to_clean_up() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: [sh, tidy.sh] }]");
    sandbox.write("tidy.sh", format!("trap 'sleep 0.2; touch tidied; exit 0' TERM; {HOLD}"));
    let owner = sandbox.run_until_held();
    sandbox.json("cancel last --kill");
    Reply::of(owner).exits(130);
    assert!(sandbox.path("tidied").exists());
    assert_eq!(sandbox.effects("last")[0]["status"], "uncertain", "its exit 0 says nothing of its work");
}

#[test]
fn what_a_command_leaves_in_the_background_neither_holds_up_the_run_nor_is_killed() {
    for env in ["{}", "{ TOKEN: { env: USER } }"] {
        let script = format!("({HOLD}; echo late; touch done) & printf test");
        let sandbox = Sandbox::with(&format!("tasks: [{{ id: a, run: '{script}', env: {env} }}]"));
        assert_eq!(sandbox.json("run flow.yaml").exits(0).data()["output"]["a"]["stdout"], "test");
        sandbox.wait_for_file("held");
        sandbox.release();
        sandbox.wait_for_file("done");
    }
}

#[test]
fn a_flood_of_output_is_logged_whole_in_bounded_memory_and_its_cut_is_stated() {
    const MEGABYTE: u64 = 1_000_000;
    let sandbox = Sandbox::with(
        "tasks:
  - id: flood
    run: |
      flood() { head -c 10000000 /dev/zero | tr '\\0' x; yes line | head -c 190000000; }
      flood; flood >&2
  - { id: weigh, needs: [flood], run: 'grep VmHWM /proc/$PPID/status > peak || true' }
outputs: {}",
    );
    sandbox.json("run flow.yaml").exits(0);
    let run = sandbox.inspect("last")["run"]["runId"].as_str().unwrap().to_owned();
    let logs = fs::read_dir(sandbox.path(&format!(".omatui/ledger.db.files/runs/{run}"))).unwrap();
    assert_eq!(logs.filter(|log| log.as_ref().unwrap().metadata().unwrap().len() == 200 * MEGABYTE).count(), 2);
    let mut output = sandbox.task("last", "flood")["output"].take();
    assert_eq!(output["stdout"].take().as_str().unwrap().len(), 1 << 20);
    assert_eq!(output["stderr"].take().as_str().unwrap().len(), 1 << 20);
    assert!(output.to_string().contains("200000000"), "{output}");
    if cfg!(target_os = "linux") {
        let kilobytes: u64 = sandbox.read("peak").split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!(kilobytes * 1000 < 100 * MEGABYTE, "{kilobytes} kB");
    }
}

#[test]
fn a_command_is_given_none_of_the_owners_open_files() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: [ls, /dev/fd] }, { id: b, run: [cat] }]");
    let run = sandbox.json("run flow.yaml --detach").run_id();
    sandbox.wait_for(&run, "succeeded");
    let open = |listing: &str| listing.lines().count();
    let ours = std::process::Command::new("ls").arg("/dev/fd").output().unwrap().stdout;
    assert_eq!(open(&sandbox.human("logs last a").stdout), open(&String::from_utf8(ours).unwrap()));
}

#[test]
fn the_first_interrupt_kills_nothing_though_the_run_already_drains() {
    let sandbox = held_payment();
    let bad = "{ id: bad, run: 'until test -e held; do sleep 0.02; done; false', failure: stop }";
    sandbox.edit("flow.yaml", "once }", &format!("once }}, {bad}"));
    let owner = sandbox.run_until_held();
    let stops = || sandbox.json("events last").stdout.matches("stop_requested").count();
    wait_until("the run drains", || stops() == 1);
    signal(&owner, Signal::INT);
    wait_until("the interrupt is taken", || stops() == 2);
    sandbox.release();
    Reply::of(owner);
    assert_eq!(sandbox.task("last", "pay")["state"], "succeeded");
}

#[test]
fn a_retry_after_a_death_by_signal_does_not_overlap_with_what_was_left() {
    let sandbox = Sandbox::with(
        "tasks:
  - id: a
    run: test ! -e pid || exit 0; sleep 80 & echo $! > pid; exit 137
    effect: idempotent
    retry: { maxAttempts: 2 }",
    );
    sandbox.json("run flow.yaml").exits(0);
    let left = fs::read_to_string(format!("/proc/{}/cmdline", sandbox.read("pid").trim())).unwrap_or_default();
    assert_eq!(left, "");
}
