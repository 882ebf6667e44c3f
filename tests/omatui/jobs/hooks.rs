//! Hooks are told, at least once, of everything that needs a person.

use serde_json::json;
use wiremock::ResponseTemplate;

use super::fan_out::{FOUND, over_a_list};
use super::helpers::HOOKS;
use crate::agents::server::Server;
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

fn hooked(tasks: &str) -> Sandbox {
    Sandbox::with(&format!("inputs: {{ region: eu }}\n{HOOKS}\ntasks: [{tasks}]"))
}

#[test]
fn a_failure_is_told_with_the_command_to_type_and_so_is_its_repair() {
    let sandbox = hooked("{ id: a, run: test -e mended, effect: none }");
    let run = sandbox.json("run flow.yaml").exits(4).run_id();
    let [event] = &sandbox.json_lines("events")[..] else { panic!("{}", sandbox.read("events")) };
    let facts = ["event", "runId", "workflow", "inputs", "tasks"].map(|key| event[key].clone());
    assert_eq!(facts, [json!("failed"), json!(run), json!("flow"), json!({ "region": "eu" }), json!(["a"])]);
    sandbox.write("mended", "");
    sandbox.shell(&format!("cd /; {}", event["next"].as_str().unwrap())).exits(0);
    sandbox.json(&format!("replay {run}"));
    assert_eq!(sandbox.told(), ["failed", "succeeded"]);
}

#[test]
fn a_pause_is_told_while_other_branches_still_run_and_only_once() {
    let sandbox = hooked(&format!("{{ id: slow, run: '{HOLD}' }}, {{ id: ship, run: 'true', approval: always }}"));
    let owner = sandbox.run_until_held();
    wait_until("the hook is told", || sandbox.count("events") == 1);
    sandbox.release();
    Reply::of(owner).exits(3);
    sandbox.json("resume last").exits(3);
    assert_eq!(sandbox.told(), ["paused"]);
    sandbox.shell(sandbox.json_lines("events")[0]["next"].as_str().unwrap()).exits(0).says("approved");
}

#[test]
fn a_fan_out_counts_as_one() {
    let sandbox =
        over_a_list("[1,2,3,4]", &format!("foreach: {{ {FOUND}, maxParallel: 2 }}, run: kill -9 $$, effect: once"));
    sandbox.edit("flow.yaml", "tasks:\n", &format!("{HOOKS}\ntasks:\n"));
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(sandbox.told(), ["paused"]);
    assert_eq!(sandbox.json_lines("events")[0]["tasks"], json!(["load"]));
}

#[test]
fn a_run_that_is_refused_is_told_and_a_cancel_is_not() {
    let sandbox = hooked("{ id: a, run: 'true', effect: once, approval: always }");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("run flow.yaml").refused("unfinished_run");
    sandbox.json("cancel last").exits(0);
    assert_eq!(sandbox.told(), ["paused", "refused"]);
}

#[test]
fn the_next_command_that_drives_a_run_tells_of_a_dead_owner() {
    let sandbox = hooked(&format!("{{ id: a, run: '{HOLD}' }}"));
    crash(sandbox.run_until_held());
    let run = sandbox.run_ids().remove(0);
    sandbox.write("other.yaml", "tasks: [{ id: b, run: 'true' }]");
    for _ in 0..2 {
        sandbox.json("run other.yaml").exits(0);
        assert_eq!(sandbox.told(), ["interrupted"]);
    }
    assert_eq!(sandbox.json_lines("events")[0]["runId"], run);
}

#[test]
fn an_alert_outlives_a_crash_during_its_delivery_and_the_deletion_of_its_run() {
    let sandbox = Sandbox::with(&format!(
        "hooks: {{ failed: {{ run: 'cat >> events; test -e again || {{ echo $$ > pid; {HOLD}; }}' }} }}\ntasks: [{{ id: a, run: exit 1, effect: none }}]"
    ));
    crash(sandbox.run_until_held());
    sandbox.write("again", "");
    sandbox.release();
    sandbox.wait_until_gone("pid");
    sandbox.json("gc --run last").exits(0);
    sandbox.write("flow.yaml", "tasks: [{ id: b, run: 'true' }]");
    sandbox.json("run flow.yaml").exits(0);
    let events = sandbox.json_lines("events");
    assert_eq!((events.len(), &events[0]), (2, &events[1]));
}

#[test]
fn a_hook_that_fails_changes_no_outcome_and_is_listed_until_it_is_delivered_or_dismissed() {
    let sandbox =
        Sandbox::with("hooks: { succeeded: { run: 'test -e up && cat >> events' } }\ntasks: [{ id: a, run: 'true' }]");
    let failed = || sandbox.json("hooks list").data()["hooks"].as_array().unwrap().clone();
    for _ in 0..2 {
        sandbox.human("run flow.yaml").exits(0).says("hook of flow failed");
    }
    sandbox.json("hooks retry").exits(4);
    assert_eq!(failed().len(), 2);
    sandbox.json(&format!("hooks dismiss {}", failed()[0]["eventId"])).exits(0);
    sandbox.write("up", "");
    sandbox.json("hooks retry").exits(0);
    assert_eq!((failed().len(), sandbox.count("events")), (0, 1));
}

#[test]
fn a_hook_can_be_a_request_with_a_secret_and_a_body_of_its_own() {
    let server = Server::answering([ResponseTemplate::new(200)]);
    let post = |with: serde_json::Value| json!({ "uses": "http", "with": with });
    let sandbox = Sandbox::of(&json!({
        "hooks": {
            "failed": post(json!({ "url": server.url(), "headers": { "Authorization": { "env": "TOKEN" } } })),
            "succeeded": post(json!({ "url": server.url(), "json": { "text": "${{ vars.event.workflow }} is done" } })),
        },
        "tasks": [{ "id": "a", "run": "echo $TOKEN >&2; test -e mended", "effect": "none" }],
    }));
    let secret = [("TOKEN", "hunter2-secret")];
    sandbox.json_with(&secret, "run flow.yaml").exits(4);
    sandbox.write("mended", "");
    sandbox.json_with(&secret, "retry last").exits(0);
    let (bodies, first) = (server.bodies(), &server.requests()[0]);
    assert_eq!((&bodies[0]["event"], &bodies[1]), (&json!("failed"), &json!({ "text": "flow is done" })));
    assert_eq!(first.headers["authorization"], "hunter2-secret");
    assert_eq!(first.headers["idempotency-key"], bodies[0]["eventId"].as_str().unwrap());
    assert!(!bodies[0].to_string().contains("hunter2-secret"));
}

#[test]
fn a_detached_run_tells_its_hooks() {
    let sandbox = hooked("{ id: a, run: exit 1 }");
    sandbox.json("run flow.yaml --detach").exits(0);
    wait_until("the hook is told", || sandbox.read("events").ends_with('\n'));
    assert_eq!(sandbox.told(), ["failed"]);
}

#[test]
fn a_wrong_hook_is_an_error_in_the_file() {
    for (hooks, says) in
        [("{ faild: { run: x } }", "failed"), ("{ failed: { uses: ask } }", "http"), ("{ failed: {} }", "run")]
    {
        Sandbox::with(&format!("hooks: {hooks}\ntasks: [{{ id: a, run: x }}]"))
            .human("check flow.yaml")
            .exits(2)
            .says(says);
    }
}

#[test]
fn a_dead_owner_is_told_to_the_failed_hook_if_there_is_no_other() {
    let task = format!("{{ id: a, run: '{HOLD}' }}, {{ id: b, run: '{HOLD}' }}");
    let sandbox = Sandbox::with(&format!("hooks: {{ failed: {{ run: cat >> events }} }}\ntasks: [{task}]"));
    crash(sandbox.run_until_held());
    sandbox.write("other.yaml", "tasks: [{ id: c, run: 'true' }]");
    sandbox.json("run other.yaml").exits(0);
    assert_eq!(sandbox.told(), ["interrupted"]);
    assert_eq!(sandbox.json_lines("events")[0]["message"], "a and 1 more may or may not have happened");
}
