//! An agent's turn loop: its limits, its one correction, and that no call is made twice.

use std::time::Duration;

use serde_json::json;

use super::server::Server;
use super::team::{CHARGE, assert_failed, each, fails, output, requests, scripted, solo, team_at};
use super::wire::Wire::Chat;
use super::wire::status;
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

const SCHEMA: &str = "structuredOutput: { type: object, required: [count], properties: { count: { type: integer } } }";
const RETRY: &str = "retry: { maxAttempts: 3, backoffMs: 1 }";

#[test]
fn turns_tool_calls_and_tokens_are_limited_and_a_limit_is_not_retried() {
    for (limit, key, asked, charges) in [
        ("maxTurns: 2", "maxTurns", 2, 2),
        ("maxToolCalls: 2", "maxToolCalls", 3, 2),
        ("usageLimit: { maxOutputTokens: 14 }", "usageLimit.maxOutputTokens", 3, 2),
    ] {
        let server = Server::answering([1, 2, 3].map(|n| Chat.calls("charge", json!({ "n": n }))));
        let sandbox = solo(&server, &format!("tools: [charge], {limit}"), RETRY);
        fails(&sandbox, "limit", key);
        assert_eq!((server.requests().len(), sandbox.count("charges")), (asked, charges), "{limit}");
    }
}

#[test]
fn a_tasks_timeout_covers_its_tools_and_nothing_is_asked_after_it() {
    let server = Server::answering([Chat.calls("charge", json!({})), Chat.says("Done.")]);
    let sandbox = solo(&server, "tools: [charge]", "timeoutSeconds: 1");
    sandbox.edit("flow.yaml", CHARGE, "tools: { charge: { run: sleep 80, effect: none } }\n");
    fails(&sandbox, "timeout", "`timeoutSeconds`");
    assert!(server.requests().len() <= 1);
}

#[test]
fn a_tool_that_mutated_runs_once_though_the_model_then_fails() {
    let server = Server::answering([Chat.calls("charge", json!({})), status(500, "oops"), Chat.says("Done.")]);
    let sandbox = solo(&server, "tools: [charge]", RETRY);
    assert_eq!(output(&sandbox)["a"]["text"], "Done.");
    assert_eq!(sandbox.count("charges"), 1);
    assert_eq!(server.heard(), ["Say hello.", "charged\n", "charged\n"]);
}

#[test]
fn a_resume_repeats_no_turn_and_no_tool_call_that_was_committed() {
    let never = Chat.says("Too late.").set_delay(Duration::from_secs(600));
    let server = Server::answering([Chat.calls("charge", json!({})), never, Chat.says("Done.")]);
    let sandbox = solo(&server, "tools: [charge]", "");
    let owner = sandbox.spawn("run flow.yaml");
    wait_until("the second turn is asked for", || server.requests().len() == 2);
    crash(owner);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["a"]["text"], "Done.");
    assert_eq!(sandbox.count("charges"), 1);
    assert_eq!(server.heard(), ["Say hello.", "charged\n", "charged\n"]);
}

#[test]
fn a_retry_of_the_run_is_blocked_by_what_a_tool_did() {
    let server = Server::answering([Chat.calls("charge", json!({})), status(400, "no")]);
    let sandbox = solo(&server, "tools: [charge]", "");
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(sandbox.json("retry last").exits(3).data()["blockedReuse"][0]["taskId"], "a");
    assert_eq!(sandbox.count("charges"), 1);
}

#[test]
fn a_tool_of_unknown_outcome_waits_for_a_verdict_and_the_model_is_not_told() {
    let server = Server::answering([Chat.calls("charge", json!({})), Chat.says("Done.")]);
    let sandbox = solo(&server, "tools: [charge]", RETRY);
    sandbox.edit("flow.yaml", "echo charged", "echo charged; exit 1");
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(server.requests().len(), 1);
    sandbox.reconcile(&sandbox.effect_of("last", "a"), "applied").exits(0);
    sandbox.json("resume last").exits(0);
    assert_eq!((sandbox.count("charges"), server.heard()[1].as_str()), (1, "charged\n"));
}

#[test]
fn a_killed_run_does_not_wait_for_its_model() {
    let server = Server::answering([Chat.says("Too late.").set_delay(Duration::from_secs(600))]);
    let sandbox = solo(&server, "", "");
    let owner = sandbox.spawn("run flow.yaml");
    wait_until("the model is asked", || server.requests().len() == 1);
    sandbox.json("cancel last --kill").exits(0);
    Reply::of(owner).exits(130);
}

#[test]
fn two_agents_may_use_the_same_tool_call_id() {
    let [one, two] =
        [1, 2].map(|cents| Server::answering([Chat.calls("charge", json!({"cents": cents})), Chat.says("Done.")]));
    let rest = "
agents:
  first: { provider: main, model: m, tools: [charge] }
  second: { provider: other, model: m, tools: [charge] }
tasks: [{ id: a, agent: first, prompt: Pay. }, { id: b, agent: second, prompt: Pay. }]";
    let other = format!("  other: {{ kind: openai_compatible, endpoint: '{}' }}", two.url());
    let sandbox = team_at(Chat, &one.url(), &format!("{other}\n{CHARGE}{rest}"));
    output(&sandbox);
    let charges = sandbox.read("charges");
    assert_eq!([r#"{"cents":1}"#, r#"{"cents":2}"#].map(|charge| charges.matches(charge).count()), [1, 1]);
}

#[test]
fn structured_output_is_the_tasks_output_however_the_model_wraps_it() {
    for reply in [
        r#"{"count": 3}"#,
        "Here it is:\n```json\n{\"count\": 3}\n```",
        "By [the rules] and {my count}:\n```json\n{\"count\": 3}\n```\nSee [1].",
    ] {
        let server = Server::answering([Chat.says(reply)]);
        assert_eq!(output(&solo(&server, SCHEMA, ""))["a"], json!({"count": 3}));
        let [body] = &server.bodies()[..] else { panic!("it needed a correction: {reply}") };
        assert_eq!(body["response_format"]["json_schema"]["schema"]["required"], json!(["count"]));
    }
}

#[test]
fn a_reply_that_breaks_the_schema_is_told_why() {
    let server = Server::answering([Chat.says(r#"{"count": "three"}"#), Chat.says(r#"{"count": 3}"#)]);
    assert_eq!(output(&solo(&server, SCHEMA, ""))["a"], json!({"count": 3}));
    assert!(server.heard()[1].contains(r#""three" is not of type "integer""#), "{:?}", server.heard());
}

#[test]
fn an_agent_with_tools_is_held_to_its_schema_when_it_is_corrected() {
    for wrong in ["Three.", r#"{"count": "three"}"#] {
        let server = Server::answering([Chat.says(wrong), Chat.says(r#"{"count": 3}"#)]);
        let agents = format!("agents: {{ helper: {{ model: m, tools: [charge], {SCHEMA} }} }}");
        output(&team_at(Chat, &server.url(), &format!("{CHARGE}{agents}\ntasks: [{{ id: a, prompt: Count. }}]")));
        let sent = |body: &serde_json::Value| [body["tools"].is_array(), body["response_format"].is_object()];
        assert_eq!(server.bodies().iter().map(sent).collect::<Vec<_>>(), [[true, false], [false, true]], "{wrong}");
    }
}

#[test]
fn there_is_exactly_one_correction_even_with_retries() {
    let server = Server::answering([Chat.says("Three."), status(500, "oops"), Chat.says("Three!")]);
    fails(&solo(&server, SCHEMA, RETRY), "validation", "StructuredOutputValidationError");
    let heard = server.heard();
    assert!(heard.len() == 3 && heard[1] == heard[2], "{heard:?}");
}

fn external(backend: &str) -> Sandbox {
    let agents = format!("agents: {{ outside: {{ instructions: Shout., backend: {{ kind: process, {backend} }} }} }}");
    Sandbox::with(&format!("{agents}\ntasks: [{{ id: a, prompt: 'hello $(id)' }}]"))
}

#[test]
fn an_external_agent_gets_its_prompt_as_data() {
    for (backend, said) in [
        ("command: tr, args: [a-z, A-Z]", "SHOUT.\n\nHELLO $(ID)"),
        ("command: echo, input: argument", "Shout.\n\nhello $(id)"),
        ("command: cat, input: none", ""),
    ] {
        assert_eq!(output(&external(backend))["a"]["text"], said);
    }
    fails(&external("command: sh, args: [-c, 'echo sorry >&2; exit 3']"), "exit", "sorry");
}

#[test]
fn an_external_agent_is_an_effect_like_any_command() {
    let sandbox = external(&format!("command: sh, args: [-c, 'echo >> calls; {HOLD}; echo done']"));
    crash(sandbox.run_until_held());
    let effect = sandbox.effect_of("last", "a");
    sandbox.release();
    sandbox.wait_until_dead(&effect);
    sandbox.json("resume last").exits(3);
    sandbox.reconcile(&effect, "applied").exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["a"]["text"], "done");
    assert_eq!(sandbox.count("calls"), 1);
}

#[test]
fn the_fake_provider_follows_its_script_without_a_warning() {
    let sandbox = scripted(&format!(
        "{CHARGE}agents:
  payer: {{ model: m, tools: [charge], providerOptions: {{ failFirst: 1, replies: [{{ toolCalls: [{{ name: charge }}] }}, Paid.] }} }}
tasks: [{{ id: a, prompt: Pay., {RETRY} }}]"
    ));
    assert_eq!(sandbox.json("check flow.yaml").exits(0).data()["diagnostics"], json!([]));
    assert_eq!(output(&sandbox)["a"]["text"], "Paid.");
    assert_eq!((sandbox.count("charges"), requests(&sandbox)), (1, json!(3)));
}

#[test]
fn repairing_the_report_example_reuses_the_analysis_with_no_model_call() {
    let sandbox = Sandbox::example("report");
    sandbox.json("run report.yaml").exits(4);
    assert_failed(&sandbox, "publish", "limit", "turn limit of 1");

    sandbox.edit("report.yaml", "maxTurns: 1", "maxTurns: 2");
    let repair = sandbox.json("repair report.yaml last").exits(0);
    assert_eq!(
        (&repair.data()["reusedTasks"], &repair.data()["output"]["degraded"]),
        (&json!(["analyze"]), &json!("search"))
    );
    assert_eq!(each(&sandbox, "disposition"), ["reused", "executed", "executed", "executed"]);
    assert!(sandbox.effects("last").iter().all(|effect| effect["taskId"] != "analyze"));
    assert_eq!((requests(&sandbox), sandbox.read("out/finding.txt")), (json!(2), "search is degraded".to_owned()));
}
