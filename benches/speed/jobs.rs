//! Jobs: a fan-out over what a task found, and a scheduler with nothing to do.

use std::thread;
use std::time::Duration;

use crate::measure::{OMATUI, Scratch, busy_seconds};

const FAN_OUT: &str = r#"tasks:
  - { id: find, run: [cat, list.json], output: json, effect: none }
  - id: each
    needs: find
    foreach: { items: "${{ tasks.find.output }}", key: vars.item.id, maxParallel: 8 }
    run: [/bin/true, "${{ vars.item.id }}"]
    effect: once
  - { id: report, needs: each, run: [/bin/true] }"#;

pub fn fan_out() {
    let [small, large] = [10_000, 100_000].map(|items| {
        let list = Vec::from_iter((0..items).map(|number| format!(r#"{{"id": "inv-{number}", "cents": 1900}}"#)));
        let scratch = Scratch::with("flow.yaml", FAN_OUT);
        std::fs::write(scratch.path().join("list.json"), format!("[{}]", list.join(","))).unwrap();
        let cost = scratch.cost(OMATUI, "run flow.yaml");
        println!("  {items} items: {:.1} s, {:.0} MB", cost.seconds, cost.peak_megabytes);
        cost.seconds
    });
    println!("  ten times the items take {:.1} times as long", large / small);
}

/// Its ledger has a run that is paused with a deadline, and hooks, so that it has everything to look after.
pub fn idle_scheduler() {
    const SECONDS: u64 = 60;
    let scratch = Scratch::with(
        "flow.yaml",
        "schedule: { cron: 0 0 29 2 * }
hooks: { interrupted: { run: 'true' } }
tasks: [{ id: go, uses: ask, with: { message: Go? }, timeoutSeconds: 86400 }]",
    );
    scratch.seconds_to_exit("run flow.yaml", 3);
    let mut scheduler = scratch.command(OMATUI, "scheduler flow.yaml").spawn().unwrap();
    thread::sleep(Duration::from_secs(2));
    let before = busy_seconds(scheduler.id());
    thread::sleep(Duration::from_secs(SECONDS));
    println!("  {:.3}% of a core", (busy_seconds(scheduler.id()) - before) / SECONDS as f64 * 100.0);
    scheduler.kill().unwrap();
    scheduler.wait().unwrap();
}
