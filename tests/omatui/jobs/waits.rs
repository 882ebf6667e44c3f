//! Steps that wait for a person, a signal or a time.

use serde_json::json;

use super::helpers::wait_until_past;
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox};

const ASK: &str = "uses: ask, with: { message: 'Ship ${{ 1 + 1 }}?', fields: { boxes: { type: integer, required: true }, note: { type: string } } }";
const SIGNAL: &str = "uses: wait, with: { signal: closed }";

/// The output of the step `it` goes to a last task, which fails until the file `mended` exists.
fn around(step: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: first, run: echo >> firsts, effect: once }}
  - {{ id: it, needs: first, {step} }}
  - {{ id: last, needs: it, stdin: '${{{{ tasks.it.output }}}}', run: test -e mended && cat > got, effect: none }}"
    ));
    sandbox.write("mended", "");
    sandbox
}

#[test]
fn a_question_pauses_the_run_and_its_answer_is_the_output_and_is_on_record() {
    let sandbox = around(ASK);
    sandbox.human("run flow.yaml").exits(3).says("Ship 2?").says("--input 'boxes=");
    sandbox.human("approvals approve last").exits(2).says("`boxes`");
    sandbox.human("approvals approve last --input boxes=two").exits(2).says("whole number");
    sandbox.human("approvals approve last --input boxes=2 --input noet=x").exits(2).says("`note`");
    sandbox.json("approvals approve last --input boxes=2 --input note=007 --reason counted").exits(0);
    let run = sandbox.json("resume last").exits(0).run_id();
    assert_eq!(sandbox.read("got"), r#"{"boxes":2,"note":"007"}"#);
    let question = sandbox.task(&run, "it")["question"].clone();
    assert_eq!([&question["actor"], &question["reason"]], ["tester", "counted"]);
    assert!(question["at"].is_string());
    sandbox.human("inspect last").says("approved by tester").says("counted");
    sandbox.assert_replays(&run);
}

#[test]
fn no_to_a_question_stops_the_run_and_a_retry_asks_again() {
    let sandbox = around(ASK);
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("approvals reject last --reason 'not today'").exits(0);
    assert_ne!(sandbox.json("resume last").code, Some(0));
    assert!(!sandbox.path("got").exists());
    sandbox.human("retry last").exits(3).says("Ship 2?");
    assert_eq!(sandbox.count("firsts"), 1);
}

#[test]
fn a_repair_does_not_wait_again_for_what_has_come() {
    for (step, release) in [
        (ASK, "omatui approvals approve last --input boxes=2; omatui resume last"),
        (SIGNAL, "omatui signal last closed --input boxes=2"),
    ] {
        let sandbox = around(step);
        sandbox.shell("rm mended; omatui run flow.yaml").exits(3);
        sandbox.shell(release).exits(4);
        sandbox.write("mended", "");
        sandbox.json("repair flow.yaml last").exits(0);
        assert!(sandbox.read("got").contains(r#""boxes":2"#));
    }
}

#[test]
fn a_question_whose_words_have_changed_is_asked_again() {
    let sandbox = around(ASK);
    sandbox.shell("rm mended; omatui run flow.yaml").exits(3);
    sandbox.shell("omatui approvals approve last --input boxes=2; omatui resume last").exits(4);
    sandbox.edit("flow.yaml", "1 + 1", "100");
    sandbox.human("repair flow.yaml last --restart-successful").exits(3).says("Ship 100?");
}

#[test]
fn a_live_owner_takes_an_answer_or_a_signal_and_one_that_dies_loses_neither() {
    for (step, what, release) in [
        (ASK, "answer", "approvals approve last --input boxes=2"),
        (SIGNAL, "signal", "signal last closed --input boxes=2"),
    ] {
        for dies in [false, true] {
            let sandbox = around(step);
            sandbox.edit(
                "flow.yaml",
                "tasks:\n",
                &format!("tasks:\n  - {{ id: slow, run: 'test -e again || {{ {HOLD}; }}', effect: none }}\n"),
            );
            let mut owner = Some(sandbox.run_until_held());
            sandbox.wait_until_waiting("last", "it", what);
            owner.take_if(|_| dies).into_iter().for_each(crash);
            sandbox.json(release).exits(0);
            if dies {
                sandbox.write("again", "");
                sandbox.json("effects kill last");
                sandbox.json("resume last").exits(0);
            }
            sandbox.wait_for_file("got");
            sandbox.release();
            owner.into_iter().for_each(|owner| drop(Reply::of(owner).exits(0)));
            assert!(sandbox.read("got").contains(r#""boxes":2"#));
        }
    }
}

#[test]
fn a_signal_carries_on_a_run_that_paused_for_it() {
    let sandbox = around(SIGNAL);
    let paused = sandbox.human("run flow.yaml").exits(3);
    sandbox.human("signal last clsoed").exits(2).says("`closed`");
    sandbox.next(&paused).exits(0).says("succeeded");
    assert_eq!(sandbox.inspect("last")["run"]["signals"][0]["actor"], "tester");
    sandbox.assert_replays(&sandbox.run_ids()[0]);
}

#[test]
fn a_signal_that_comes_early_is_kept_even_for_a_repair_and_a_second_one_is_refused() {
    let sandbox = around(SIGNAL);
    sandbox.edit("flow.yaml", "echo >> firsts, effect: once", &format!("'test -e again || {{ {HOLD}; false; }}'"));
    let owner = sandbox.run_until_held();
    sandbox.json("signal last closed --input total=12").exits(0);
    sandbox.json("signal last closed --input total=13").refused("not_awaited");
    sandbox.release();
    Reply::of(owner).exits(4);
    sandbox.write("again", "");
    sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(sandbox.read("got"), r#"{"total":12}"#);
}

#[test]
fn what_comes_after_the_timeout_is_refused_and_a_repair_waits_anew() {
    for (step, late) in [(ASK, "approvals approve last --input boxes=2"), (SIGNAL, "signal last closed")] {
        let sandbox = around(&format!("{step}, timeoutSeconds: 0.3"));
        sandbox.json("run flow.yaml").exits(3);
        wait_until_past(&sandbox.task("last", "it")["deadline"]);
        let refusal = sandbox.json(late).refused("too_late");
        sandbox.follow(&refusal).exits(4);
        assert_eq!(sandbox.task("last", "it")["failure"]["kind"], "timeout");
        sandbox.edit("flow.yaml", "0.3", "3000");
        sandbox.json("repair flow.yaml last").exits(3);
        sandbox.json(late).exits(0);
    }
}

#[test]
fn a_wait_for_a_time_holds_no_slot_and_a_cancel_ends_it_at_once() {
    let sandbox = Sandbox::with(
        "runtime: { maxConcurrency: 1 }
tasks:
  - { id: nap, uses: wait, with: { seconds: 86400 }, priority: critical }
  - { id: other, run: touch other }
  - { id: after, needs: nap, run: touch after }
  - { id: tidy, needs: nap, trigger: always, run: touch tidy }",
    );
    let owner = sandbox.spawn("run flow.yaml");
    sandbox.wait_for_file("other");
    sandbox.json("cancel last").exits(0);
    let run = Reply::of(owner).exits(130).run_id();
    assert!(sandbox.path("tidy").exists() && !sandbox.path("after").exists());
    sandbox.assert_replays(&run);
}

#[test]
fn the_end_of_a_wait_survives_a_crash() {
    let sandbox = around("uses: wait, with: { seconds: 86400 }");
    let owner = sandbox.spawn("run flow.yaml");
    let until = sandbox.wait_until_waiting("last", "it", "time")["until"].clone();
    crash(owner);
    let owner = sandbox.spawn("resume last");
    sandbox.wait_for("last", "running");
    assert!(until.is_string() && sandbox.task("last", "it")["until"] == until);
    crash(owner);
}

#[test]
fn a_wait_ends_no_sooner_than_its_time_and_a_repair_does_not_sit_through_it_again() {
    let sandbox = around("uses: wait, with: { seconds: 0.4 }");
    let before = std::time::Instant::now();
    sandbox.shell("rm mended; omatui run flow.yaml").exits(4);
    assert!(before.elapsed().as_millis() >= 400);
    sandbox.write("mended", "");
    assert_eq!(sandbox.json("repair flow.yaml last").exits(0).data()["executedTasks"], json!(["last"]));
}

#[test]
fn a_time_that_has_passed_ends_a_wait_at_once_and_one_beyond_the_timeout_fails_it() {
    around("uses: wait, with: { until: 2020-01-01T06:00 }").json("run flow.yaml").exits(0);
    around("uses: wait, with: { until: 2999-01-01 }, timeoutSeconds: 0.1")
        .human("run flow.yaml")
        .exits(4)
        .says("timed out");
}

#[test]
fn a_cancel_ends_a_run_that_waits_and_closes_its_question() {
    for step in [ASK, SIGNAL] {
        let sandbox = around(step);
        sandbox.json("run flow.yaml").exits(3);
        assert_eq!(sandbox.json("cancel last").exits(0).data()["state"], "cancelled");
        assert_eq!(sandbox.json("approvals list").data()["approvals"], json!([]));
        assert_ne!(sandbox.json("signal last closed").code, Some(0));
    }
}

#[test]
fn a_patch_can_add_a_question() {
    let sandbox =
        Sandbox::with("recovery: { mode: repairable, replanner: { operator: true } }\ntasks: [{ id: a, run: exit 1 }]");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.write(
        "patch.yaml",
        "{ reason: by hand, addTasks: [{ key: done, uses: ask, with: { message: Is it done? } }] }",
    );
    sandbox.json("patch last patch.yaml").exits(0);
    sandbox.human("resume last").exits(3).says("Is it done?");
    sandbox.human("approvals approve last").exits(5).says("has asked more than once");
    sandbox.next(&sandbox.human("inspect last")).exits(0);
    sandbox.json("resume last").exits(0);
}

#[test]
fn a_secret_is_not_taken_as_an_answer() {
    let sandbox = around(ASK);
    sandbox.edit("flow.yaml", "effect: once", "effect: once, env: { T: { env: TOKEN } }");
    let secret = [("TOKEN", "hunter2-secret")];
    sandbox.json_with(&secret, "run flow.yaml").exits(3);
    let refusal =
        sandbox.json_with(&secret, "approvals approve last --input boxes=1 --input note=hunter2-secret").exits(2);
    assert!(!refusal.stdout.contains("hunter2-secret"));
}

#[test]
fn a_wrong_wait_is_an_error_in_the_file() {
    for (step, says) in [
        ("uses: wait", "`seconds`"),
        ("uses: wait, with: { seconds: 1, signal: x }", "`seconds`"),
        ("uses: wait, with: { seconds: -1 }", "-1"),
        ("uses: wait, with: { until: teatime }", "is not a time"),
        ("uses: ask, with: { mesage: x }", "message"),
        ("uses: ask, with: { message: x, fields: { a: { type: choice } } }", "options"),
    ] {
        around(step).human("check flow.yaml").exits(2).says(says);
    }
}

#[test]
fn waits_side_by_side_share_a_signal_and_one_that_comes_after_them_takes_the_next() {
    let sandbox = Sandbox::with(&format!(
        "tasks: [{{ id: each, foreach: [1, 2, 3], {SIGNAL} }}, {{ id: then, needs: each, {SIGNAL} }}]"
    ));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("signal last closed").exits(3);
    assert_eq!(sandbox.json("signal last closed --input n=2").exits(0).data()["output"]["then"], json!({ "n": 2 }));
}

#[test]
fn a_signal_is_late_for_its_own_wait_though_another_of_its_name_is_to_come() {
    let sandbox = around(&format!("{SIGNAL}, timeoutSeconds: 0.3"));
    sandbox.edit("flow.yaml", "tasks:\n", &format!("tasks:\n  - {{ id: later, needs: last, {SIGNAL} }}\n"));
    sandbox.json("run flow.yaml").exits(3);
    wait_until_past(&sandbox.task("last", "it")["deadline"]);
    sandbox.json("signal last closed").refused("too_late");
}
