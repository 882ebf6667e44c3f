//! Runbooks and nightly jobs, from the console alone.

use super::opening::{ENTER, ESC, open};
use super::terminal::Terminal;
use crate::operator::HOLD;
use crate::support::{Reply, Sandbox};

const PAGE_DOWN: &str = "\x1b[6~";

/// Starts the example from the list of workflows, on production with a short soak, and says go.
fn deploy(console: &mut Terminal, version: &str) {
    console.sees("deploy.yaml").press(ENTER).sees("▸ version").press(ENTER).sees("version needs text");
    console.press(version).press("\t").press(&PAGE_DOWN.repeat(9)).press("\t ").sees("● production");
    console.press("\ry").sees(&format!("Deploy {version} to the 4 hosts")).sees("paused");
    console.press("a\r\rOPS-1\r\ry");
}

fn versions(sandbox: &Sandbox) -> [String; 4] {
    [1, 2, 3, 4].map(|host| sandbox.read(&format!("out/production/web-{host}")))
}

#[test]
fn a_runbook_is_started_answered_and_rolled_back() {
    let sandbox = Sandbox::example("deploy");
    let mut console = open(&sandbox, "");
    deploy(console.press("n"), "1.4.0");
    console.sees_task("promote", "waiting").sees("paused").press("a").sees("The canary is healthy").press("\r\r\ry");
    console.sees("✓ succeeded");
    assert_eq!(versions(&sandbox), ["1.4.0\n"; 4]);

    deploy(console.press(ESC), "1.5.0-bad");
    console.sees_task("healthy", "failed").press(ESC).press("2");
    console.until("the rollback", |it| it.text().lines().any(|row| row.contains("✓ ╰ compensation")));
    assert_eq!(versions(&sandbox), ["1.4.0\n"; 4]);
}

#[test]
fn a_second_deployment_waits_for_the_lock_and_a_no_go_rolls_the_first_back() {
    let sandbox = Sandbox::example("deploy");
    let (mut first, mut second) = (open(&sandbox, ""), open(&sandbox, ""));
    deploy(first.press("n"), "1.4.0");
    first.sees_task("promote", "waiting").sees("paused");
    second.press("n").sees("deploy.yaml").press(ENTER).sees("▸ version").press("1.5.0\t\t \ry");
    second.sees("waits for the lock deploy-production");
    assert_eq!(versions(&sandbox)[0], "1.4.0\n");

    first.press("a").sees("The canary is healthy").press("\rj\r\ry").sees("✗ failed");
    second.sees_task("go", "waiting");
    assert_eq!(versions(&sandbox), [""; 4]);
}

#[test]
fn a_signal_is_sent_from_the_inbox() {
    let sandbox = Sandbox::with("tasks: [{ id: settled, uses: wait, with: { signal: closed } }]");
    sandbox.json("run flow.yaml").exits(3);
    open(&sandbox, "").sees("settled waits for the signal closed").press("a\ry").sees("succeeded");
}

#[test]
fn a_hook_that_failed_is_in_the_inbox_and_is_tried_again_there() {
    let sandbox =
        Sandbox::with("hooks: { succeeded: { run: test -e up && touch told } }\ntasks: [{ id: a, run: 'true' }]");
    sandbox.json("run flow.yaml").exits(0);
    sandbox.write("up", "");
    open(&sandbox, "").sees("Inbox (1)").sees("hook").press("a\r\ry").sees("delivered");
    assert!(sandbox.path("told").exists());
}

#[test]
fn the_items_of_a_list_appear_in_the_graph_as_the_run_finds_them() {
    let sandbox = Sandbox::with(&format!(
        "schedule: {{ cron: 30 2 * * * }}
tasks:
  - {{ id: find, run: '{HOLD}; echo [41,42]', output: json }}
  - {{ id: load, needs: find, foreach: {{ items: '${{{{ tasks.find.output }}}}' }}, run: 'true' }}"
    ));
    let owner = sandbox.run_until_held();
    let mut console = open(&sandbox, "open last");
    console.sees_task("load", "pending").sees("0/2 done");
    sandbox.release();
    console.sees("4/4 done").sees("41").sees("42").press(ESC).press("3").sees("30 2 * * *");
    Reply::of(owner).exits(0);
}
