//! Gates: nothing behind one starts until a person says so, and a rejection drains the run.

use serde_json::json;

use super::server::Server;
use super::team::{CHARGE, answer, append, each, fails, requests, scripted, solo, waiting};
use super::wire::Wire::Chat;
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox};

fn gated(gate: &str) -> Sandbox {
    scripted(&format!(
        "gate: {gate}
agents: {{ writer: {{ model: m }} }}
tasks:
  - {{ id: a, prompt: Draft it. }}
  - {{ id: b, needs: [a], run: echo b >> ran }}
  - {{ id: c, needs: [a], run: echo c >> ran }}"
    ))
}

#[test]
fn a_dispatch_gate_asks_before_every_task_once_it_has_an_assignee() {
    let sandbox = gated("dispatch");
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(requests(&sandbox), 0);
    sandbox.human("approvals list").says("Agent      writer").says("Prompt     Draft it.");
    answer(&sandbox, "approve");
    sandbox.json("resume last").exits(3);
    assert_eq!(answer(&sandbox, "approve")["taskId"], "b");
    sandbox.json("resume last").exits(3);
    assert_eq!(each(&sandbox, "state"), ["succeeded", "succeeded", "waiting"]);
}

#[test]
fn a_round_gate_asks_once_between_rounds() {
    for (verb, state, ran) in [("approve", "succeeded", 2), ("reject", "failed", 0)] {
        let sandbox = gated("round");
        sandbox.json("run flow.yaml").exits(3);
        assert_eq!((waiting(&sandbox).len(), sandbox.count("ran")), (1, 0));
        assert_eq!(answer(&sandbox, verb)["shown"]["tasks"], json!(["b", "c"]));
        sandbox.json("resume last");
        assert_eq!(sandbox.inspect("last")["run"]["state"], state);
        assert_eq!(sandbox.count("ran"), ran);
    }
}

fn beside_a_running_task() -> Sandbox {
    Sandbox::with(&format!(
        "tasks:
  - {{ id: a, run: '{HOLD}', effect: none }}
  - {{ id: b, run: touch gated, approval: always }}
  - {{ id: c, needs: [a], run: 'true' }}"
    ))
}

#[test]
fn a_live_owner_acts_on_an_approval_at_once() {
    let sandbox = beside_a_running_task();
    let owner = sandbox.run_until_held();
    assert!(!sandbox.path("gated").exists());
    answer(&sandbox, "approve");
    sandbox.wait_for_file("gated");
    sandbox.release();
    Reply::of(owner).exits(0);
}

#[test]
fn a_rejection_lets_running_tasks_settle_and_then_skips_the_rest() {
    let sandbox = beside_a_running_task();
    let owner = sandbox.run_until_held();
    answer(&sandbox, "reject");
    assert_eq!(sandbox.task("last", "a")["state"], "running");
    sandbox.release();
    Reply::of(owner).exits(4);
    assert_eq!(sandbox.task("last", "a")["state"], "succeeded");
    assert_eq!(sandbox.task("last", "c")["skipCause"], "drained");
    assert!(!sandbox.path("gated").exists());
}

#[test]
fn a_question_survives_a_crash_and_takes_one_answer() {
    let sandbox = beside_a_running_task();
    let owner = sandbox.run_until_held();
    let asked = waiting(&sandbox);
    crash(owner);
    sandbox.release();
    assert_eq!(waiting(&sandbox), asked);
    let id = asked[0]["id"].as_str().unwrap();
    let racing = ["approve", "reject"].map(|verb| sandbox.spawn(&format!("approvals {verb} {id}")));
    let mut codes = racing.map(|child| Reply::of(child).code);
    codes.sort();
    assert_eq!(codes, [Some(0), Some(3)]);
}

#[test]
fn each_call_of_a_gated_tool_is_asked_about_with_its_arguments() {
    let ask_always = CHARGE.replace("effect: once", "effect: once, approval: always");
    for (tools, policy) in [(&*ask_always, ""), (CHARGE, "policy: { approval: mutations }")] {
        let server = Server::answering([250, 300].map(|cents| Chat.calls("charge", json!({ "cents": cents }))));
        let sandbox = solo(&server, "tools: [charge]", "");
        sandbox.edit("flow.yaml", CHARGE, tools);
        append(&sandbox, policy);
        sandbox.json("run flow.yaml").exits(3);
        sandbox.human("approvals list").says(r#"{"cents":250}"#);
        assert_eq!(sandbox.count("charges"), 0);

        answer(&sandbox, "approve");
        sandbox.json("resume last").exits(3);
        answer(&sandbox, "reject --stop");
        sandbox.json("resume last").exits(4);
        assert_eq!((sandbox.count("charges"), server.requests().len()), (1, 2));
    }
}

#[test]
fn a_policy_may_gate_model_calls_or_fail_rather_than_wait() {
    let server = Server::answering([Chat.says("Hello.")]);
    let sandbox = solo(&server, "", "");
    append(&sandbox, "policy: { approval: always }");
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(server.requests().len(), 0);
    answer(&sandbox, "approve");
    sandbox.json("resume last").exits(0);

    sandbox.edit("flow.yaml", "approval: always", "approval: always, nonInteractive: fail");
    fails(&sandbox, "policy", "needs approval");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_task_whose_dispatch_was_rejected_is_skipped() {
    let sandbox = Sandbox::with("gate: dispatch\ntasks: [{ id: a, run: 'true' }, { id: b, run: 'true' }]");
    sandbox.json("run flow.yaml").exits(3);
    answer(&sandbox, "reject");
    sandbox.json("resume last").exits(4);
    assert_eq!(super::team::each(&sandbox, "state"), ["skipped"; 2]);
}
