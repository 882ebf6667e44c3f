//! What was set up is torn down, however the run stops.

use crate::agents::team::answer;
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

/// Sets up, does `work`, and tears down with `clean_up`.
fn around(head: &str, work: &str, clean_up: &str) -> Sandbox {
    Sandbox::with(&format!(
        "{head}
tasks:
  - {{ id: up, run: echo up }}
  - {{ id: work, needs: up, {work} }}
  - {{ id: more, needs: work, run: echo more >> ran }}
  - {{ id: down, needs: more, trigger: always, {clean_up} }}
  - {{ id: after, needs: down, run: echo after >> ran }}"
    ))
}

const DOWN: &str = "run: echo down >> ran";

#[test]
fn a_clean_up_runs_after_a_cancel_a_kill_or_the_cancel_of_a_run_with_no_owner() {
    for (cancel, is_crashed) in [("cancel last", false), ("cancel last --kill", false), ("cancel last --kill", true)] {
        let sandbox = around("", &format!("run: '{HOLD}'"), DOWN);
        let mut owner = Some(sandbox.run_until_held());
        owner.take_if(|_| is_crashed).into_iter().for_each(crash);
        sandbox.json(cancel);
        sandbox.release();
        owner.into_iter().for_each(|owner| drop(Reply::of(owner).exits(130)));
        sandbox.wait_for("last", "cancelled");
        assert_eq!(sandbox.read("ran"), "down\n", "{cancel}");
    }
}

#[test]
fn a_clean_up_runs_after_a_stop_on_failure_a_rejection_or_a_spent_budget() {
    let failed = around("", "run: 'false', failure: stop", DOWN);
    failed.json("run flow.yaml").exits(4).says("task `work` failed");
    let spent = around("runtime: { budgets: { maxProcessOutputBytes: 1 } }", "run: echo work >> ran", DOWN);
    spent.json("run flow.yaml").exits(4).says("maxProcessOutputBytes");
    let rejected = around("", "run: echo work >> ran, approval: always", DOWN);
    rejected.json("run flow.yaml").exits(3);
    answer(&rejected, "reject");
    rejected.json("resume last").exits(4).says("rejected");
    assert_eq!([failed, spent, rejected].map(|sandbox| sandbox.read("ran")), ["down\n"; 3]);
}

#[test]
fn a_clean_up_is_left_out_if_nothing_upstream_of_it_had_started() {
    let sandbox = around("", "run: 'true'", DOWN);
    sandbox.edit("flow.yaml", "run: echo up", "run: echo up, approval: always");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("cancel last");
    assert_eq!((sandbox.read("ran").as_str(), sandbox.task("last", "down")["state"].as_str()), ("", Some("skipped")));
}

#[test]
fn a_second_kill_ends_a_clean_up_too() {
    for first in ["cancel last --kill", "cancel last"] {
        let sandbox =
            around("", &format!("run: '{HOLD}'"), "run: 'touch cleaning; while [ -e cleaning ]; do sleep 0.02; done'");
        let owner = sandbox.run_until_held();
        sandbox.json(first);
        sandbox.release();
        sandbox.wait_for_file("cleaning");
        sandbox.json("cancel last --kill");
        Reply::of(owner).exits(130);
        assert_eq!(sandbox.task("last", "down")["state"], "cancelled");
    }
}

#[test]
fn the_first_kill_spares_a_clean_up_that_is_under_way() {
    let sandbox = around("", "run: 'false'", &format!("run: '{HOLD}; echo down >> ran'"));
    sandbox.write("flow.yaml", sandbox.read("flow.yaml") + "\n  - { id: beside, run: sleep 600, effect: none }");
    let owner = sandbox.run_until_held();
    sandbox.json("cancel last --kill");
    wait_until("the other is killed", || sandbox.task("last", "beside")["state"] == "cancelled");
    sandbox.release();
    Reply::of(owner).exits(130);
    assert_eq!(sandbox.read("ran"), "down\n");
}

#[test]
fn a_clean_up_may_be_retried_fanned_out_or_a_sub_workflow() {
    let head =
        "subworkflows: { tidy: { tasks: [{ id: a, run: echo a >> ran }, { id: b, needs: a, run: echo b >> ran }] } }";
    for (clean_up, lines) in [
        ("run: 'echo >> ran; false', retry: { maxAttempts: 3, backoffMs: 10 }", 3),
        ("foreach: [1, 2], run: echo >> ran", 2),
        ("uses: 'workflow:tidy'", 2),
    ] {
        let sandbox = around(head, "run: 'false', failure: stop", clean_up);
        sandbox.json("run flow.yaml").exits(4);
        assert_eq!(sandbox.count("ran"), lines, "{clean_up}");
    }
}

#[test]
fn a_clean_up_that_needs_approval_pauses_a_stopped_run_until_it_is_answered_or_cancelled_again() {
    for (verb, ran) in [("approve", "down\n"), ("reject", ""), ("cancel", "")] {
        let sandbox = around("", "run: 'false', failure: stop", &format!("{DOWN}, approval: always"));
        sandbox.human("run flow.yaml").exits(3).says("approvals");
        if verb == "cancel" {
            sandbox.json("cancel last");
        } else {
            answer(&sandbox, verb);
            sandbox.json("resume last").exits(4);
        }
        assert_eq!(sandbox.read("ran"), ran, "{verb}");
        assert!(sandbox.inspect("last")["run"]["endedAt"].is_string());
    }
}

#[test]
fn a_clean_up_that_a_crash_cut_off_is_not_run_twice() {
    let sandbox = around("", "run: 'false', failure: stop", &format!("run: 'echo down >> ran; {HOLD}', effect: once"));
    crash(sandbox.run_until_held());
    sandbox.release();
    sandbox.wait_until_dead(&sandbox.effect_of("last", "down"));
    sandbox.json("resume last").exits(4);
    assert_eq!(
        (sandbox.read("ran").as_str(), sandbox.effects("last")[2]["status"].as_str()),
        ("down\n", Some("uncertain"))
    );
}

#[test]
fn a_clean_up_does_not_overtake_a_command_that_has_outlived_its_owner() {
    let sandbox = around("", &format!("run: '{HOLD}; echo work >> ran'"), DOWN);
    crash(sandbox.run_until_held());
    sandbox.json("cancel last").exits(3).says("still running");
    sandbox.release();
    sandbox.wait_until_dead(&sandbox.effect_of("last", "work"));
    sandbox.json("cancel last");
    assert_eq!(sandbox.read("ran"), "work\ndown\n");
}

#[test]
fn a_clean_up_can_read_the_items_that_ended_after_the_cancel() {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: up, foreach: [a], run: '{HOLD}; echo host' }}
  - {{ id: down, needs: up, trigger: always, run: cat > ran, stdin: '${{{{ tasks.up.output.items[0].output.stdout }}}}' }}"
    ));
    let owner = sandbox.run_until_held();
    sandbox.json("cancel last");
    sandbox.release();
    Reply::of(owner).exits(130);
    assert_eq!(sandbox.read("ran"), "host\n");
}
