//! External agents that speak the Agent Client Protocol. A real one is in `on_acp`.

use serde_json::{Value, json};

use super::team::{answer, fails, output, waiting};
use crate::console::opening::open;
use crate::jobs::helpers::{HOOKS, wait_until_past};
use crate::operator::crash;
use crate::support::{Reply, Sandbox, wait_until};

fn with_agent(prompt: &str, backend: &str, task: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "agents: {{ outside: {{ backend: {{ kind: acp, command: python3, args: [agent.py], {backend} }} }} }}
tasks: [{{ id: a, prompt: {prompt}, {task} }}]"
    ));
    sandbox.write("agent.py", include_str!("acp_agent.py"));
    sandbox
}

fn methods(sandbox: &Sandbox) -> String {
    let heard = sandbox.json_lines("heard");
    Vec::from_iter(heard.iter().map(|it| it["method"].as_str().unwrap_or("reply").trim_start_matches("session/")))
        .join(" ")
}

fn last_prompt(sandbox: &Sandbox) -> Value {
    sandbox.json_lines("heard").iter().rfind(|it| it["method"] == "session/prompt").unwrap()["params"]["prompt"][0]["text"].clone()
}

#[test]
fn a_turn_is_one_mutation_whose_transcript_has_its_messages_calls_and_diffs() {
    let sandbox = with_agent("edit", "permission: allow", "");
    assert_eq!(output(&sandbox)["a"]["text"], "I was told allow_once.");
    assert_eq!(methods(&sandbox), "initialize new prompt reply");
    sandbox.human("logs last a").says("Let me see").says("calls Edit a.txt").says("-old\n+new");
    let [effect] = &sandbox.effects("last")[..] else { panic!("one turn is one effect") };
    assert_eq!(effect["effect"], "undeclared");
    assert_eq!(output(&with_agent("edit", "permission: reject", ""))["a"]["text"], "I was told reject_once.");
}

#[test]
fn a_request_waits_for_a_person_while_the_owner_lives_and_the_timeout_stands_still() {
    for (verb, told) in [("approve", "allow_once"), ("reject", "reject_once")] {
        let sandbox = with_agent("edit", "", "timeoutSeconds: 2");
        sandbox.write("flow.yaml", format!("{HOOKS}\n{}", sandbox.read("flow.yaml")));
        let owner = sandbox.spawn("run flow.yaml");
        sandbox.wait_until_waiting("last", "a", "approval");
        sandbox.human("approvals list").says("Edit a.txt").says("- old").says("+ new");
        let asked: jiff::Timestamp = waiting(&sandbox)[0]["requestedAt"].as_str().unwrap().parse().unwrap();
        wait_until_past(&json!((asked + jiff::SignedDuration::from_millis(2200)).to_string()));
        answer(&sandbox, verb);
        assert_eq!(Reply::of(owner).exits(0).data()["output"]["a"]["text"], format!("I was told {told}."));
        assert_eq!(
            (sandbox.path("a.txt").exists(), sandbox.told()),
            (verb == "approve", vec!["paused".to_owned(), "succeeded".to_owned()])
        );
    }
}

#[test]
fn a_request_is_answered_in_the_console() {
    let sandbox = with_agent("edit", "", "");
    let owner = sandbox.spawn("run flow.yaml");
    sandbox.wait_until_waiting("last", "a", "approval");
    open(&sandbox, "").sees("Edit a.txt").press("a").sees("+ new").press("\r\ry").sees("succeeded");
    Reply::of(owner).exits(0);
}

#[test]
fn a_cancel_reaches_it_even_while_it_asks_and_continuing_loads_its_session() {
    for prompt in ["hang", "edit"] {
        let sandbox = with_agent(prompt, "", "");
        let owner = sandbox.spawn("run flow.yaml");
        wait_until("it is at work", || {
            sandbox.path("held").exists() || sandbox.json("approvals list").stdout.contains("Edit")
        });
        sandbox.json("cancel last").exits(0);
        Reply::of(owner).exits(130);
        assert!(methods(&sandbox).contains("prompt cancel") && waiting(&sandbox).is_empty());
        let continued = sandbox.json("retry last --continue a --reason 'Be quick.'").exits(0);
        assert_eq!(continued.data()["output"]["a"]["text"], r#"{"went": "on"}"#);
        assert!(
            methods(&sandbox).ends_with("initialize load prompt")
                && last_prompt(&sandbox).as_str().unwrap().ends_with("Be quick.")
        );
    }
}

#[test]
fn an_agent_that_cannot_load_a_session_is_told_everything_again() {
    let sandbox = with_agent("long", "", "");
    sandbox.edit("flow.yaml", "agent.py", "agent.py, --forgetful");
    fails(&sandbox, "exit", "max_tokens");
    sandbox.json("retry last --continue a --reason Shorter.").exits(0);
    assert_eq!(methods(&sandbox), "initialize new prompt initialize new prompt");
    assert_eq!(
        last_prompt(&sandbox),
        json!("You were cut off. See what you had done, and go on with this:\n\nlong\n\nShorter.")
    );
}

#[test]
fn a_correction_goes_to_the_same_session() {
    let sandbox = with_agent("Answer.", "", "outputSchema: { type: object }");
    assert_eq!(output(&sandbox)["a"], json!({ "went": "on" }));
    assert_eq!(methods(&sandbox), "initialize new prompt initialize load prompt");
}

#[test]
fn a_crash_or_a_timeout_fails_its_task_and_only_a_dead_owner_leaves_it_in_doubt() {
    fails(&with_agent("crash", "", ""), "signal", "out of memory");
    fails(&with_agent("hang", "", "timeoutSeconds: 1"), "timeout", "no answer in time");
    with_agent("crash", "effect: once", "").json("run flow.yaml").exits(3);

    let sandbox = with_agent("edit", "", "");
    let owner = sandbox.spawn("run flow.yaml");
    sandbox.wait_until_waiting("last", "a", "approval");
    crash(owner);
    sandbox.wait_until_dead(&sandbox.effect_of("last", "a"));
    sandbox.json("resume last").exits(3);
    assert!(waiting(&sandbox).is_empty());
    sandbox.reconcile("last", "not-applied").exits(0);
    sandbox.json("resume last").exits(0);
    assert!(methods(&sandbox).ends_with("load prompt"));
}

#[test]
fn its_own_secret_is_masked_in_its_transcript() {
    let sandbox = with_agent("edit", "permission: allow, env: { OWN: { env: TOKEN } }", "");
    sandbox.json_with(&[("TOKEN", "hunter2-secret")], "run flow.yaml").exits(0);
    sandbox.human("logs last a").says("Let me see [REDACTED]");
    sandbox.shell("grep -r hunter2-secret .omatui").exits(1);
}

#[test]
fn a_program_that_is_no_such_agent_has_changed_nothing() {
    let sandbox = with_agent("edit", "effect: once", "");
    sandbox.write("agent.py", "raise SystemExit('usage: agent --acp')");
    fails(&sandbox, "signal", "usage: agent --acp");
}

#[test]
fn a_turn_that_crashed_is_not_retried_from_scratch() {
    let sandbox = with_agent("crash", "", "retry: { maxAttempts: 3, backoffMs: 0 }");
    fails(&sandbox, "signal", "out of memory");
    assert_eq!(methods(&sandbox), "initialize new prompt");
}

#[test]
fn its_death_is_noticed_though_its_child_keeps_its_output_open() {
    fails(&with_agent("leave a child and crash", "", ""), "signal", "without an answer");
}

#[test]
fn a_request_whose_owner_has_died_is_stale_and_the_turn_is_continued_after_its_verdict() {
    let sandbox = with_agent("edit", "", "");
    let owner = sandbox.spawn("run flow.yaml");
    sandbox.wait_until_waiting("last", "a", "approval");
    crash(owner);
    sandbox.human("approvals approve last").exits(3).says("stale");
    assert_eq!(waiting(&sandbox), Vec::<Value>::new());
    sandbox.json("effects kill last").exits(0);
    sandbox.reconcile("last", "applied").exits(0);
    let cut_off = sandbox.human("resume last").exits(4).says("--continue a");
    sandbox.next(&cut_off).exits(0);
    assert!(last_prompt(&sandbox).as_str().unwrap().starts_with("You were cut off"));
}
