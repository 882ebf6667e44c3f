//! `scheduler`, `schedules` and `run --slot`. Whole nights are tried beside the code, by a clock that is handed in.

use serde_json::json;

use super::helpers::{HOOKS, wait_until_past};
use crate::operator::{HOLD, crash};
use crate::support::{Running, Sandbox, wait_until};

const NIGHTLY: &str = "schedule: { cron: 30 2 * * *, timezone: Europe/Berlin, inputs: { region: us } }
inputs: { region: { type: choice, options: [eu, us], required: true } }
tasks:
  - { id: pay, env: { FOR: '${{ inputs.region }} ${{ run.scheduledAt | date }}' }, run: echo $FOR >> paid, effect: once, reads: [] }
  - { id: ship, needs: pay, run: test ! -e broken, effect: none }";

/// A schedule of which no slot comes within a test.
const RARELY: &str = "schedule: { cron: 0 0 29 2 * }";

#[test]
fn the_coming_slots_are_listed_in_utc() {
    let listed = Sandbox::with(NIGHTLY).json("schedules flow.yaml --from 2026-03-28 --count 3").exits(0);
    assert_eq!(listed.data()["slots"], json!(["2026-03-28T01:30:00Z", "2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z"]));
}

#[test]
fn a_slot_is_run_by_hand_once_and_then_only_with_again() {
    let sandbox = Sandbox::with(NIGHTLY);
    let line = "run flow.yaml --slot 2026-05-01T02:30";
    sandbox.json(line).exits(0);
    let refusal = sandbox.json("run flow.yaml --slot 2026-05-01T00:30Z").exits(3);
    assert_eq!(sandbox.read("paid"), "us 2026-05-01\n");
    sandbox.take(&refusal, "again").exits(0);
    assert_eq!(sandbox.count("paid"), 2);
    sandbox.human("run flow.yaml --slot 2026-05-02T02:30Z").exits(2).says("--slot 2026-05-03T00:30:00Z");
}

#[test]
fn one_bad_night_does_not_hold_up_the_next_and_is_repaired_with_its_own_date() {
    let sandbox = Sandbox::with(NIGHTLY);
    sandbox.write("broken", "");
    let monday = sandbox.json("run flow.yaml --slot 2026-05-04T02:30").exits(4).run_id();
    sandbox.shell("rm broken");
    sandbox.json("run flow.yaml --slot 2026-05-05T02:30").exits(0);
    sandbox.json(&format!("repair flow.yaml {monday}")).exits(0);
    assert_eq!(sandbox.read("paid"), "us 2026-05-04\nus 2026-05-05\n");
    assert_eq!(sandbox.inspect("last")["run"]["slot"], "2026-05-04T00:30:00Z");
}

#[test]
fn two_schedulers_start_each_slot_once_and_notice_an_edit() {
    let sandbox = Sandbox::with(
        "schedule: { cron: '* * * * * *' }
tasks: [{ id: a, env: { SLOT: '${{ run.scheduledAt }}' }, run: echo $SLOT >> before }]",
    );
    let schedulers = [(); 2].map(|()| Running(sandbox.spawn("scheduler flow.yaml")));
    wait_until("two slots have run", || sandbox.count("before") >= 2);
    sandbox.edit("flow.yaml", "before", "after");
    wait_until("the edit has run", || sandbox.count("after") >= 1);
    drop(schedulers);
    let mut slots = [sandbox.sorted("before"), sandbox.sorted("after")].concat();
    let count = slots.len();
    slots.dedup();
    assert_eq!(slots.len(), count);
}

#[test]
fn once_says_nothing_until_something_is_due_and_its_run_outlives_it() {
    let sandbox = Sandbox::with(&format!("schedule: {{ cron: '* * * * * *' }}\ntasks: [{{ id: a, run: '{HOLD}' }}]"));
    let first = sandbox.human("scheduler flow.yaml --once").exits(0);
    assert_eq!((first.stdout.as_str(), first.stderr.as_str()), ("", ""));
    wait_until("a slot is due", || sandbox.human("scheduler flow.yaml --once").exits(0).stdout.contains("started run"));
    sandbox.wait_for_file("held");
    sandbox.release();
    sandbox.wait_for("last", "succeeded");
    let past = sandbox.json("schedules flow.yaml").data()["past"].clone();
    assert!(past.as_array().unwrap().iter().any(|slot| slot["runId"] == sandbox.run_ids()[0]), "{past}");
}

#[test]
fn the_scheduler_fails_a_question_whose_time_has_run_out_and_the_hook_hears_of_it() {
    let sandbox = Sandbox::with(&format!(
        "{HOOKS}\ntasks: [{{ id: go, uses: ask, with: {{ message: Go? }}, timeoutSeconds: 0.3 }}]"
    ));
    let run = sandbox.json("run flow.yaml").exits(3).run_id();
    wait_until_past(&sandbox.task(&run, "go")["deadline"]);
    assert_eq!(sandbox.json("scheduler flow.yaml --once").exits(0).data()["resumed"], json!([run]));
    wait_until("the hook is told", || sandbox.count("events") == 2 && sandbox.read("events").ends_with('\n'));
    assert_eq!(sandbox.told(), ["paused", "failed"]);
}

#[test]
fn the_scheduler_tells_of_a_dead_owner_and_does_not_resume_its_run() {
    let sandbox = Sandbox::with(&format!("{RARELY}\n{HOOKS}\ntasks: [{{ id: a, run: '{HOLD}' }}]"));
    crash(sandbox.run_until_held());
    for _ in 0..2 {
        sandbox.json("scheduler flow.yaml --once").exits(0);
        assert_eq!(sandbox.told(), ["interrupted"]);
    }
    assert_eq!(sandbox.inspect("last")["run"]["state"], "interrupted");
}

#[test]
fn a_wrong_schedule_is_an_error_before_anything_starts() {
    for (from, to, says) in [
        ("30 2 * * *", "30 25 * * *", "not a cron line"),
        ("30 2 * * *", "30 2 * *", "minute, hour, day, month and weekday"),
        ("30 2 * * *", "0 0 31 2 *", "no day has such a time"),
        ("Europe/Berlin", "Berlin", "`Europe/Berlin`"),
        ("region: us }", "region: asia }", "`region`"),
        (", inputs: { region: us }", "", "`region`"),
        ("timezone", "overlap: wait, timezone", "queue"),
    ] {
        let sandbox = Sandbox::with(&NIGHTLY.replace(from, to));
        for command in ["check", "scheduler", "schedules"] {
            sandbox.human(&format!("{command} flow.yaml")).exits(2).says(says);
        }
    }
    Sandbox::with("tasks: [{ id: a, run: x }]").human("scheduler flow.yaml").exits(2).says("has no `schedule`");
}

#[test]
fn a_copy_that_keeps_its_name_is_refused_and_not_passed_over() {
    let sandbox = Sandbox::with(&format!("name: nightly\n{NIGHTLY}"));
    sandbox.write("copy.yaml", sandbox.read("flow.yaml"));
    sandbox.human("scheduler flow.yaml copy.yaml --once").exits(2).says("another `name`");
}

#[test]
fn a_night_that_has_been_repaired_is_shown_so() {
    let sandbox = Sandbox::with(NIGHTLY);
    sandbox.write("broken", "");
    sandbox.json("run flow.yaml --slot 2026-05-04T02:30").exits(4);
    sandbox.shell("rm broken");
    let repair = sandbox.json("repair flow.yaml last").exits(0).run_id();
    sandbox.human("schedules flow.yaml").says(&format!("failed; its repair {repair}: succeeded"));
}
