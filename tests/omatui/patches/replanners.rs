//! The command, the agent and the operator as replanners, and what happens when they err.

use serde_json::{Value, json};

use super::helpers::{FALLBACK, SEARCH, assert_failure_stands, repairable, revisions, wait_for_approval, waiting};
use crate::operator::HOLD;
use crate::support::Sandbox;

/// The replanner is an agent with these further keys.
fn with_agent(recovery: &str, keys: &str) -> Sandbox {
    let agents = format!(
        "providers: {{ fake: {{ kind: fake }} }}
agents: {{ planner: {{ provider: fake, model: m, {keys} }}, helper: {{ provider: fake, model: m }} }}"
    );
    repairable(&format!("approval: auto, replanner: {{ agent: planner, {recovery} }}"), &format!("{agents}\n{SEARCH}"))
}

/// Has the agent answer a failure with `patch`, and anything else with nothing.
fn answering(patch: &str) -> String {
    format!(r#"providerOptions: {{ replies: [{{ when: '"kind":"failure"', text: {patch} }}, 'null'] }}"#)
}

#[test]
fn a_command_is_told_every_outcome_and_may_print_a_patch_or_nothing() {
    let sandbox = repairable("approval: auto, replanner: { run: sh replan.sh }", SEARCH);
    sandbox.write(
        "replan.sh",
        "told=$(cat); printf '%s\\n' \"$told\" >> told; test $(wc -l < told) -gt 1 || cat patch.json",
    );
    sandbox.json("run flow.yaml").exits(0);
    let told: Vec<Value> = sandbox.read("told").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let outcomes: Value =
        told.iter().map(|it| json!([it["task"]["id"], it["task"]["state"], it["kind"], it["revisions"]])).collect();
    assert_eq!(outcomes, json!([["search", "failed", "failure", 0], ["mirror", "succeeded", "success", 1]]));
    assert_eq!((&told[0]["error"]["kind"], &told[0]["tasks"][1]["state"]), (&json!("exit"), &json!("pending")));
    assert_eq!(revisions(&sandbox)[0]["proposer"], "command");
}

#[test]
fn a_command_that_hangs_is_ended_and_the_failure_stands() {
    let sandbox = repairable(&format!("replanner: {{ run: '{HOLD}', timeoutSeconds: 0.2 }}"), SEARCH);
    sandbox.json("run flow.yaml").exits(4);
    assert_failure_stands(&sandbox, "the replanner failed");
    assert!(!sandbox.is_alive(&sandbox.effect_of("last", "search")));
}

#[test]
fn a_command_that_fails_or_prints_rubbish_lets_the_failure_stand() {
    let cases = [
        ("cat patch.json; exit 1", "the replanner failed"),
        ("echo I would try the mirror", "not a patch"),
        (r"printf '\000{['", "not a patch"),
        (r"printf '\377'", "not UTF-8"),
        ("echo '{\"addTask\": []}'", "addTask"),
        ("echo 'reason: nothing to do'", "changes nothing"),
    ];
    let sandbox = repairable("replanner: { run: sh replan.sh }", SEARCH);
    for (script, why) in cases {
        sandbox.write("replan.sh", script);
        sandbox.json("run flow.yaml").exits(4);
        assert_failure_stands(&sandbox, why);
    }
}

#[test]
fn a_replanner_that_errs_lets_a_success_stand_too() {
    let sandbox = repairable("replanner: { run: 'false' }", SEARCH);
    sandbox.write("mended", "");
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.read("ran"), "analyse\nreport\n");
}

#[test]
fn an_agent_may_add_an_agents_task_unasked() {
    let patch =
        "{ reason: why, supersedePending: [analyse], addTasks: [{ key: guess, agent: helper, prompt: Guess. }] }";
    let sandbox = with_agent("", &answering(patch));
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(
        json!(["proposer", "approver"].map(|key| revisions(&sandbox)[0][key].clone())),
        json!(["agent", "auto"])
    );
}

#[test]
fn a_command_that_an_agent_adds_always_needs_a_person() {
    let sandbox = with_agent("", &answering(FALLBACK));
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(sandbox.read("ran"), "");
    sandbox.json(&format!("approvals approve {}", wait_for_approval(&sandbox, "search"))).exits(0);
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.read("ran"), "mirror\n");
}

#[test]
fn an_agent_that_rambles_or_hangs_lets_the_failure_stand() {
    let cases = [
        ("", "providerOptions: { finalText: Perhaps a mirror? }", "not a patch"),
        ("", "timeoutSeconds: 0.1, providerOptions: { delayMs: 600000 }", "the replanner failed"),
        ("timeoutSeconds: 0.1", "providerOptions: { delayMs: 20000 }", "no whole reply in 0.1 s"),
    ];
    for (recovery, keys, why) in cases {
        let sandbox = with_agent(recovery, keys);
        sandbox.json("run flow.yaml").exits(4);
        assert_failure_stands(&sandbox, why);
    }
}

#[test]
fn the_operator_is_asked_for_a_patch_only_when_a_task_fails() {
    let sandbox = repairable("replanner: { operator: true }", SEARCH);
    sandbox.json("run flow.yaml").exits(3);
    sandbox.human("approvals list").says("FILE --task search");
    sandbox.json("approvals approve last").exits(2).says("no patch to approve");
    sandbox.json("patch last patch.json").exits(0);
    assert!(waiting(&sandbox).is_empty());
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.task("last", "search")["recoveredByRevision"], 1);
}

#[test]
fn the_operator_must_say_which_of_several_failures_a_patch_answers() {
    let sandbox = repairable("replanner: { operator: true }", &format!("{SEARCH}\n  - {{ id: other, run: 'false' }}"));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("patch last patch.json").exits(2).says("--task").says("search");
    sandbox.json("patch last patch.json --task report").exits(2).says("not waiting for a patch");
    sandbox.json("patch last patch.json --task search").exits(0);
}

#[test]
fn a_workflow_has_exactly_one_replanner() {
    for replanner in ["{}", "{ run: 'true', operator: true }"] {
        repairable(&format!("replanner: {replanner}"), SEARCH).json("check flow.yaml").exits(2).says("exactly one");
    }
}

/// An agent replans a workflow whose second task fails. It says `replies` in turn.
fn replanned_by_an_agent(replies: serde_json::Value, more: serde_json::Value) -> Sandbox {
    let mut recovery = json!({ "mode": "repairable", "approval": { "run": "cat > gate" }, "replanner": more });
    recovery["replanner"]["agent"] = json!("planner");
    Sandbox::of(&json!({
        "providers": { "fake": { "kind": "fake" } },
        "agents": { "planner": { "model": "m", "providerOptions": { "replies": replies } } },
        "recovery": recovery,
        "tasks": [{ "id": "fine", "run": "true" }, { "id": "bad", "needs": "fine", "run": "echo no disk >&2; exit 1" }],
    }))
}

#[test]
fn an_agent_is_asked_about_failures_unless_outcomes_says_more() {
    for (more, calls) in [(json!({}), 1), (json!({ "outcomes": ["failure", "success"] }), 2)] {
        let sandbox = replanned_by_an_agent(json!(["null"]), more);
        sandbox.json("run flow.yaml").exits(4);
        assert_eq!(crate::agents::team::requests(&sandbox), calls);
    }
}

#[test]
fn an_agents_invalid_patch_gets_one_correction_and_the_gate_reads_the_outcome() {
    let patch = |needs: &str| json!({ "text": { "reason": "again", "addTasks": [{ "key": "other", "prompt": "Do it.", "needs": [needs] }] } });
    let sandbox = replanned_by_an_agent(json!([patch("nonesuch"), patch("fine")]), json!({}));
    let run = sandbox.json("run flow.yaml").exits(0);
    assert_eq!(run.data()["planRevisions"][0]["addedTasks"], json!(["other"]));
    assert!(sandbox.json_lines("gate")[0]["error"]["message"].as_str().unwrap().contains("no disk"));

    let sandbox = replanned_by_an_agent(json!([patch("nonesuch")]), json!({}));
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(crate::agents::team::requests(&sandbox), 2);
}
