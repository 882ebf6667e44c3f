//! Locks, on tasks and on workflows.

use std::process::Child;

use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

/// The run `who=first` holds until it is released. `of_run` and `of_task` are the keys that name the lock.
fn locked(of_run: &str, of_task: &str) -> Sandbox {
    Sandbox::with(&format!(
        "inputs: {{ who: first, db: main }}
{of_run}
tasks:
  - id: load
    {of_task}
    env: {{ WHO: '${{{{ inputs.who }}}}' }}
    run: 'echo $WHO >> order; if [ $WHO = first -a ! -e again ]; then {HOLD}; fi; test ! -e broken'
    effect: idempotent"
    ))
}

const LOCK: &str = "lock: db-${{ inputs.db }}";

fn both_kinds() -> [Sandbox; 2] {
    [locked(LOCK, ""), locked("", LOCK)]
}

/// Starts another run, and waits until it shows who has the lock.
fn queue_up(sandbox: &Sandbox, who: &str) -> (Child, String) {
    let count = sandbox.run_ids().len();
    let (owner, run) = (sandbox.spawn(&format!("run flow.yaml --input who={who}")), sandbox.nth_run(count + 1));
    wait_until(&format!("{who} waits"), || {
        sandbox.human(&format!("inspect {run}")).stdout.contains("the lock db-main")
    });
    (owner, run)
}

#[test]
fn holders_take_turns_in_order_of_arrival_and_a_waiter_shows_who_has_it() {
    for sandbox in both_kinds() {
        let first = sandbox.run_until_held();
        let holder = sandbox.run_ids().remove(0);
        let waiters = ["c", "b", "d"].map(|who| queue_up(&sandbox, who));
        sandbox.human(&format!("inspect {}", waiters[0].1)).says(&holder);
        sandbox.json("run flow.yaml --input who=free --input db=other").exits(0);
        sandbox.release();
        Reply::of(first).exits(0);
        let runs = waiters.map(|(owner, _)| Reply::of(owner).exits(0).run_id());
        assert_eq!(sandbox.read("order"), "first\nfree\nc\nb\nd\n");
        sandbox.assert_replays(&runs[0]);
    }
}

#[test]
fn a_waiter_that_is_cancelled_or_dies_holds_nobody_up() {
    for sandbox in both_kinds() {
        let first = sandbox.run_until_held();
        let [(cancelled, run), (dead, interrupted), (last, _)] = ["b", "c", "d"].map(|who| queue_up(&sandbox, who));
        sandbox.json(&format!("cancel {run}")).exits(0);
        Reply::of(cancelled).exits(130);
        crash(dead);
        sandbox.release();
        [first, last].into_iter().for_each(|owner| drop(Reply::of(owner).exits(0)));
        sandbox.json(&format!("resume {interrupted}")).exits(0);
        assert_eq!(sandbox.read("order"), "first\nd\nc\n");
    }
}

#[test]
fn a_tasks_lock_is_held_by_a_command_that_outlives_its_owner() {
    let sandbox = locked("", LOCK);
    crash(sandbox.run_until_held());
    let (waiter, _) = queue_up(&sandbox, "b");
    assert_eq!(sandbox.read("order"), "first\n");
    sandbox.release();
    Reply::of(waiter).exits(0);
}

#[test]
fn a_workflows_lock_is_held_until_its_run_has_finished_and_its_repair_does_not_wait_for_it() {
    let sandbox = locked(LOCK, "");
    crash(sandbox.run_until_held());
    let first = sandbox.run_ids().remove(0);
    sandbox.json("effects kill last").exits(0);
    sandbox.reconcile("last", "not-applied").exits(0);
    let (waiter, _) = queue_up(&sandbox, "b");
    sandbox.write("again", "");
    sandbox.json(&format!("repair flow.yaml {first}")).exits(0);
    Reply::of(waiter).exits(0);
    assert_eq!(sandbox.read("order"), "first\nfirst\nb\n");
}

#[test]
fn a_failure_frees_the_lock() {
    for sandbox in both_kinds() {
        sandbox.write("broken", "");
        sandbox.json("run flow.yaml --input who=a").exits(4);
        sandbox.json("run flow.yaml --input who=b").exits(4);
        assert_eq!(sandbox.read("order"), "a\nb\n");
    }
}

#[test]
fn neither_a_task_nor_a_compensation_waits_for_its_own_runs_lock() {
    let sandbox = Sandbox::with(
        "lock: db
compensation: { onFailure: automatic }
tasks:
  - { id: a, lock: db, run: 'true', effect: once, compensate: { run: touch undone } }
  - { id: b, needs: a, run: exit 1 }",
    );
    sandbox.json("run flow.yaml").exits(4);
    assert!(sandbox.path("undone").exists());
}

#[test]
fn the_tasks_of_one_run_take_turns_too() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: a, foreach: [1, 2, 3, 4, 5], lock: db, run: 'mkdir inside && sleep 0.02 && rmdir inside' }]",
    );
    sandbox.json("run flow.yaml").exits(0);
}

#[test]
fn a_wait_that_would_close_a_cycle_fails_its_task_and_names_the_cycle() {
    let workflow = |own: &str, other: &str, first: &str| {
        format!("lock: {own}\ntasks: [{{ id: a, run: '{first}' }}, {{ id: b, needs: a, lock: {other}, run: 'true' }}]")
    };
    let sandbox = Sandbox::with(&workflow("left", "right", HOLD));
    sandbox.write("other.yaml", workflow("right", "left", "true"));
    let first = sandbox.run_until_held();
    let (second, run) = (sandbox.spawn("run other.yaml"), sandbox.nth_run(2));
    sandbox.wait_until_waiting(&run, "b", "lock");
    sandbox.release();
    Reply::of(first).exits(4).says(&format!("run {run} holds `right` and wants `left`"));
    Reply::of(second).exits(0);
}

#[test]
fn a_run_that_waited_does_not_repeat_what_the_holder_did_before_it_failed() {
    let sandbox = Sandbox::with(&format!(
        "lock: db\ntasks: [{{ id: pay, run: echo >> paid, effect: once }}, {{ id: ship, needs: pay, run: '{HOLD}; false' }}]"
    ));
    let first = sandbox.run_until_held();
    let second = sandbox.spawn("run flow.yaml");
    sandbox.nth_run(2);
    sandbox.release();
    Reply::of(first).exits(4);
    Reply::of(second).exits(3);
    assert_eq!(sandbox.count("paid"), 1);
}

#[test]
fn a_workflows_lock_is_held_by_a_command_that_outlives_its_cancelled_run() {
    let sandbox = locked(LOCK, "");
    crash(sandbox.run_until_held());
    let first = sandbox.run_ids().remove(0);
    let (waiter, run) = queue_up(&sandbox, "b");
    sandbox.human(&format!("inspect {run}")).says("needs a person");
    sandbox.json(&format!("cancel {first}")).exits(0);
    wait_until("the waiter has looked again", || {
        !sandbox.human(&format!("inspect {run}")).stdout.contains("needs a person")
    });
    sandbox.human(&format!("inspect {run}")).says("the lock db-main");
    sandbox.release();
    Reply::of(waiter).exits(0);
}
