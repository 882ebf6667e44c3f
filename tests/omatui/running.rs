//! Running a workflow of commands, and looking at what it did.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Reply, Sandbox, wait_until};

#[test]
fn results_flow_from_task_to_task_and_into_the_outputs() {
    let sandbox = Sandbox::with(
        r#"
inputs: { who: world }
tasks:
  - { id: make-data, run: [printf, '{"greeting": "hello %s"}', "${{ inputs.who }}"], output: json }
  - { id: shout, needs: [make-data], run: 'echo "$TEXT" | tr a-z A-Z', env: { TEXT: "${{ tasks.make-data.output.greeting }}" } }
outputs: { said: "${{ tasks.shout.output.stdout }}" }
"#,
    );
    let reply = sandbox.json("run flow.yaml --input who=you").exits(0);
    assert_eq!(reply.data()["output"], json!({ "said": "HELLO YOU\n" }));
    assert!(reply.stderr.contains(&reply.run_id()), "the run's id is told from the start");
    assert_eq!(sandbox.human("logs last shout").exits(0).stdout, "HELLO YOU\n");
}

#[test]
fn a_failure_skips_its_dependents_while_other_branches_go_on() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: bad, run: echo out; echo why >&2; exit 7 }
  - { id: after, needs: [bad], run: touch after }
  - { id: aside, run: touch aside }",
    );
    let reply = sandbox.json("run flow.yaml").exits(4);
    assert_eq!((&reply.json["ok"], &reply.data()["state"]), (&json!(true), &json!("failed")));
    assert_eq!(sandbox.task("last", "bad")["error"], "exited 7: why");
    assert_eq!(sandbox.task("last", "after")["skipCause"], "upstream_failed");
    assert!(sandbox.path("aside").exists() && !sandbox.path("after").exists());
    sandbox.human("logs last bad").says("out\nwhy\n");
    sandbox.human("inspect last").says("Next: omatui repair flow.yaml");
}

#[test]
fn a_task_starts_without_waiting_for_an_unrelated_one() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: slow, run: 'until [ -e released ]; do sleep 0.01; done' }
  - { id: quick, run: 'true' }
  - { id: next, needs: [quick], run: touch released }",
    );
    sandbox.json("run flow.yaml").exits(0);
}

#[test]
fn no_more_tasks_run_at_once_than_the_limit() {
    let tasks: String = (0..8).map(|n| format!("  - {{ id: t{n}, run: 'true' }}\n")).collect();
    let sandbox = Sandbox::with(&format!("runtime: {{ maxConcurrency: 2 }}\ntasks:\n{tasks}"));
    sandbox.json("run flow.yaml").exits(0);
    let events = sandbox.json("events last").exits(0);
    let change = |event: &serde_json::Value| {
        i32::from(event["kind"] == "task_started") - i32::from(event["kind"] == "task_settled")
    };
    let running = events.data()["events"].as_array().unwrap().iter().scan(0, |running, event| {
        *running += change(event);
        Some(*running)
    });
    assert_eq!(running.max(), Some(2));
}

#[test]
fn a_retry_shows_consumers_only_the_last_attempt() {
    let sandbox = Sandbox::with(
        r#"
tasks:
  - { id: flaky, run: '[ -e tried ] || { touch tried; echo x; exit 1; }', retry: { maxAttempts: 3, backoffMs: 1 } }
  - { id: consumer, needs: [flaky], run: [printf, "[%s]", "${{ tasks.flaky.output.stdout }}"] }
"#,
    );
    assert_eq!(sandbox.json("run flow.yaml").exits(0).data()["output"]["consumer"]["stdout"], "[]");
    assert_eq!(sandbox.task("last", "flaky")["attempt"], 2);
}

#[test]
fn an_output_that_breaks_its_schema_fails_without_a_retry() {
    let sandbox = Sandbox::with(
        r#"
tasks:
  - id: count
    run: echo x >> ran; echo '{"n":"three"}'
    output: json
    outputSchema: { type: object, properties: { n: { type: integer } } }
    retry: { maxAttempts: 3 }
"#,
    );
    sandbox.json("run flow.yaml").exits(4).says("/n:");
    assert_eq!(sandbox.count("ran"), 1);
}

#[test]
fn a_template_error_fails_only_its_own_task() {
    let sandbox = Sandbox::with(
        r#"
tasks:
  - { id: a, run: "true" }
  - { id: b, needs: [a], run: [echo, "${{ tasks.a.output.stdot }}"] }
  - { id: c, needs: [a], run: "true" }
"#,
    );
    sandbox.json("run flow.yaml").exits(4).says("did you mean `stdout`");
    assert_eq!(sandbox.task("last", "c")["state"], "succeeded");
}

const HELD: &str = "tasks:
  - { id: held, run: 'touch started; until [ -e go ]; do sleep 0.01; done', effect: none }
  - { id: later, needs: [held], run: touch later }";

#[test]
fn a_cancel_lets_running_tasks_settle_and_skips_the_rest() {
    let sandbox = Sandbox::with(HELD);
    let owner = sandbox.spawn("run flow.yaml");
    wait_until("it has started", || sandbox.path("started").exists());
    assert_eq!(sandbox.json("cancel last").exits(0).data()["state"], "running");
    sandbox.write("go", "");
    assert_eq!(Reply::of(owner).exits(130).data()["state"], "cancelled");
    assert_eq!(sandbox.task("last", "held")["state"], "succeeded");
    assert_eq!(sandbox.task("last", "later")["skipCause"], "drained");
    sandbox.json("cancel last").exits(3);
}

#[test]
fn a_second_interrupt_kills_what_the_first_let_run() {
    let sandbox = Sandbox::with(HELD);
    let owner = sandbox.spawn("run flow.yaml");
    wait_until("it has started", || sandbox.path("started").exists());
    kill_process(Pid::from_child(&owner), Signal::INT).unwrap();
    wait_until("it drains", || sandbox.json("events last").stdout.contains("stop_requested"));
    assert_eq!(sandbox.task("last", "held")["state"], "running");
    kill_process(Pid::from_child(&owner), Signal::INT).unwrap();
    Reply::of(owner).exits(130);
    assert_eq!(sandbox.task("last", "held")["state"], "cancelled");
}

#[test]
fn a_detached_run_has_an_owner_from_the_start_and_can_be_followed() {
    let sandbox = Sandbox::with(HELD);
    let run = sandbox.json("run flow.yaml --detach").exits(0).run_id();
    assert_eq!(sandbox.json("runs").data()["runs"][0]["state"], "running");
    let follower = sandbox.spawn(&format!("events {} -f", &run[..4]));
    sandbox.write("go", "");
    Reply::of(follower).exits(0).says("run_finished");
    sandbox.wait_for(&run, "succeeded");
}

#[test]
fn errors_are_json_too_with_the_exit_code_of_their_kind() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: 'true' }]");
    sandbox.json("run flow.yaml").exits(0);
    for (line, code) in
        [("inspect nosuchrun", 5), ("logs last nosuchtask", 5), ("run missing.yaml", 2), ("run", 2), ("resume last", 3)]
    {
        let reply = sandbox.json(line).exits(code);
        assert_eq!(reply.json["ok"], false);
        assert!(
            ["code", "message", "hint"].iter().all(|key| reply.error()[key].as_str().is_some_and(|it| !it.is_empty())),
            "{line}"
        );
    }
}

#[test]
fn what_a_task_prints_cannot_drive_the_terminal() {
    let sandbox = Sandbox::with(r#"tasks: [{ id: a, run: 'printf "\033]52;c;eA==\007\033[2Jboom" >&2; exit 1' }]"#);
    for reply in [sandbox.human("run flow.yaml --color always"), sandbox.human("events last --color always")] {
        let all = reply.says("boom");
        assert!(!format!("{}{}", all.stdout, all.stderr).contains("\x1b]"));
    }
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: seq 100000 }]");
    for line in ["run flow.yaml", "logs last a", "events last", "inspect last --output json", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let reply = Reply::from(sandbox.command(line).stdout(writer).output().unwrap()).exits(0);
        assert!(!reply.stderr.contains("panic"), "{line}: {}", reply.stderr);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_a_full_disk_lost_is_no_success() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: echo out }]");
    for line in ["run flow.yaml", "inspect last --output json", "schema"] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        Reply::from(sandbox.command(line).stdout(full).output().unwrap()).exits(5).says("No space left");
    }
}
