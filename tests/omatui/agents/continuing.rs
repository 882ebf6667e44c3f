//! A conversation is never thrown away: `--continue`, rejected calls, and providers that stumble.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde_json::{Value, json};
use wiremock::Request;

use super::server::Server;
use super::team::{answer, append, fails, output, requests, solo, team_at, waiting};
use super::wire::Wire::Chat;
use super::wire::{End, WIRES, status, stream};
use crate::console::opening::open;
use crate::operator::{HOLD, crash};
use crate::reuse::helpers::COMMIT;
use crate::support::Sandbox;

/// How often the model has spoken in the conversation that a request holds.
pub fn turn_of(request: &Request) -> usize {
    let body: Value = request.body_json().unwrap();
    body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count()
}

fn bash(command: &str) -> wiremock::ResponseTemplate {
    Chat.calls("bash", json!({ "command": command }))
}

#[test]
fn sixty_turns_outlast_a_provider_failure_a_rejected_edit_a_spent_budget_and_a_killed_owner() {
    let (is_down, answered) = (Arc::new(AtomicBool::new(true)), Arc::new(Mutex::new(Vec::new())));
    let edit = |old: &str, new: &str| {
        Chat.calls("file_edit", json!({ "path": "stats.py", "old_string": old, "new_string": new }))
    };
    let (down, turns) = (Arc::clone(&is_down), Arc::clone(&answered));
    let server = Server::new(move |request: &Request| {
        let turn = turn_of(request) + 1;
        if turn == 40 && down.load(Ordering::Relaxed) {
            return status(503, "overloaded");
        }
        turns.lock().push(turn);
        match turn {
            5 | 58 => bash("echo >> .git/tested; python3 -B -m unittest"),
            10 => edit("def median", "# Reviewed.\ndef median"),
            20 => edit("return ordered[middle]", "return 2.5"),
            30 => edit("return ordered[middle]", "return (ordered[middle] + ordered[~middle]) / 2"),
            55 => bash(&format!("echo >> .git/slow; {HOLD}")),
            60 => Chat.says("Mended."),
            _ => Chat.calls("grep", json!({ "pattern": format!("median|turn{turn}") })),
        }
    });
    let sandbox = team_at(
        Chat,
        &server.url(),
        "policy: { approval: mutations }
runtime: { budgets: { maxTotalTokens: 900 } }
agents: { coder: { model: m, toolPreset: full, maxTurns: 80 } }
tasks:
  - { id: mend, prompt: Make the tests pass. }
  - { id: test, needs: mend, run: python3 -B -m unittest, effect: none }",
    );
    let example = Sandbox::example("coding");
    ["stats.py", "test_stats.py"].into_iter().for_each(|file| sandbox.write(file, example.read(file)));
    sandbox.shell(COMMIT).exits(0);
    let approve_and_resume = |code| {
        answer(&sandbox, "approve");
        sandbox.human("resume last").exits(code)
    };

    sandbox.json("run flow.yaml").exits(3);
    (0..2).for_each(|_| drop(approve_and_resume(3)));
    sandbox.human("approvals list").says("- return ordered[middle]").says("+ return 2.5");
    answer(&sandbox, "reject --reason 'that only fits one test'");
    sandbox.json("resume last").exits(3);
    let outage = approve_and_resume(4).says("HTTP 503").says("Next: omatui retry");
    assert!(server.heard()[20].contains("that only fits one test"));

    is_down.store(false, Ordering::Relaxed);
    let spent = sandbox.next(&outage).exits(4).says("maxTotalTokens").says("Next: omatui repair");
    assert_eq!(answered.lock().len(), 51);
    sandbox.edit("flow.yaml", "maxTotalTokens: 900", "maxTotalTokens: 2000");
    sandbox.next(&spent).exits(3);

    answer(&sandbox, "approve");
    let owner = sandbox.spawn("resume last");
    sandbox.wait_for_file("held");
    crash(owner);
    let slow = sandbox.effect_of("last", "mend");
    sandbox.release();
    sandbox.wait_until_dead(&slow);
    sandbox.reconcile(&slow, "applied").exits(0);
    sandbox.json("resume last").exits(3);
    approve_and_resume(0);

    assert_eq!(*answered.lock(), Vec::from_iter(1..=60));
    assert_eq!((sandbox.count(".git/tested"), sandbox.count(".git/slow")), (2, 1));
    assert!(sandbox.shell("git diff --shortstat stats.py").stdout.contains("2 insertions(+), 1 deletion(-)"));
    assert_eq!(sandbox.task("last", "mend")["usage"]["inputTokens"], 60 * 11);
    sandbox.assert_replays(&sandbox.run_ids()[0]);
    assert_eq!(server.requests().len(), 63);
}

/// An agent that has charged, and whose provider then refused it.
fn cut_off(then: Vec<wiremock::ResponseTemplate>) -> (Server, Sandbox) {
    let server =
        Server::answering([vec![Chat.calls("charge", json!({ "n": 1 })), status(402, "no credit")], then].concat());
    let sandbox = solo(&server, "tools: [charge], maxTurns: 9", "compensate: { run: touch refunded }");
    fails(&sandbox, "provider", "no credit");
    (server, sandbox)
}

#[test]
fn after_a_once_tool_continuing_is_the_first_way_on_and_the_same_call_is_not_made_again() {
    let (server, sandbox) = cut_off(vec![Chat.calls("charge", json!({ "n": 1 })), Chat.says("Done.")]);
    let blocked = sandbox.json("retry last").exits(3);
    assert_eq!(blocked.data()["blockedReuse"][0]["remedies"][0]["kind"], "continue");
    sandbox.json("retry last --continue a --reason 'Credit is back.'").exits(0);
    assert_eq!(server.heard()[2..], ["Credit is back.", "charged\n"]);
    assert_eq!((sandbox.count("charges"), requests(&sandbox)), (1, json!(4)));
    sandbox.human("logs last a").says("writer calls charge");
}

#[test]
fn typing_the_same_continuation_again_repeats_nothing() {
    let (_server, sandbox) = cut_off(vec![Chat.calls("charge", json!({ "n": 2 })), Chat.says("Done.")]);
    let line = format!("retry {} --continue a", sandbox.run_ids()[0]);
    sandbox.json(&line).exits(0);
    sandbox.json(&line).exits(3);
    assert_eq!(sandbox.count("charges"), 2);
}

#[test]
fn a_continued_task_is_undone_with_what_it_did_before_even_after_that_run_is_deleted() {
    let (_server, sandbox) = cut_off(vec![Chat.says("Done.")]);
    let source = sandbox.run_ids().remove(0);
    sandbox.json("retry last --continue a").exits(0);
    sandbox.json(&format!("gc --run {source}")).exits(0);
    sandbox.json("compensate last").exits(0);
    assert!(sandbox.path("refunded").exists());
}

#[test]
fn the_route_and_the_limits_may_change_and_the_prompt_the_instructions_and_the_tools_may_not() {
    let (server, sandbox) = cut_off(vec![Chat.says("Done.")]);
    let before = sandbox.read("flow.yaml");
    for (from, to, part) in [
        ("Say hello.", "Say more.", "prompt"),
        ("model: m,", "model: m, instructions: Be brief.,", "instructions"),
        ("[charge]", "[charge, bash]", "tools"),
    ] {
        sandbox.write("flow.yaml", before.replace(from, to));
        sandbox.human("repair flow.yaml last --continue a").exits(2).says(&format!("its {part}"));
    }
    sandbox.write("flow.yaml", before.replace("model: m,", "model: larger, timeoutSeconds: 9, context: summarize,"));
    sandbox.json("repair flow.yaml last --continue a").exits(0);
    assert_eq!((&server.bodies()[2]["model"], turn_of(&server.requests()[2])), (&json!("larger"), 1));
    sandbox.human("retry last --from a --restart-successful --continue a").exits(2).says("no conversation");
}

#[test]
fn a_reply_that_was_cut_is_asked_for_again_and_is_still_paid_for() {
    let cut = stream(&Chat.text("Hal", End::TokenLimit));
    let server = Server::answering([Chat.calls("charge", json!({})), cut, Chat.says("Whole.")]);
    let sandbox = solo(&server, "tools: [charge], maxOutputTokens: 70", "");
    let failed = sandbox.human("run flow.yaml").exits(4);
    sandbox.edit("flow.yaml", "maxOutputTokens: 70", "maxOutputTokens: 700");
    sandbox.next(&failed).exits(0);
    let output = sandbox.task("last", "a")["output"].clone();
    assert_eq!(
        (&output["text"], &output["usage"]["outputTokens"], sandbox.count("charges")),
        (&json!("Whole."), &json!(21), 1)
    );
}

#[test]
fn an_effect_in_doubt_must_be_settled_before_a_conversation_goes_on() {
    let server = Server::answering([bash(&format!("echo >> ran; {HOLD}")), Chat.says("Done.")]);
    let sandbox = solo(&server, "tools: [bash]", "");
    crash(sandbox.run_until_held());
    sandbox.json("effects kill last").exits(0);
    sandbox.json("retry last --continue a").exits(3);
    sandbox.reconcile("last", "applied").exits(0);
    sandbox.json("retry last --continue a").exits(0);
    assert_eq!((sandbox.count("ran"), server.requests().len()), (1, 2));
    assert!(server.heard()[1].contains("its exit code is not known"));
}

#[test]
fn the_wizard_continues_a_conversation_on_one_key() {
    let (server, sandbox) = cut_off(vec![Chat.says("Done.")]);
    let mut console = open(&sandbox, "");
    console.sees("r repair").press("r\r\r").sees("G continue it").press("G").sees("G start afresh");
    console.press("\r\ry").sees("✓ succeeded");
    assert_eq!((sandbox.count("charges"), server.requests().len()), (1, 3));
}

#[test]
fn a_rejected_call_is_told_to_the_model_and_only_stop_ends_the_run() {
    for (flag, code) in [("", 0), ("--stop", 4)] {
        let server = Server::answering([Chat.calls("charge", json!({})), Chat.says("I will not.")]);
        let sandbox = solo(&server, "tools: [charge]", "");
        append(&sandbox, "policy: { approval: mutations }");
        sandbox.json("run flow.yaml").exits(3);
        answer(&sandbox, &format!("reject {flag} --reason 'too dear'"));
        sandbox.json("resume last").exits(code);
        if code != 0 {
            sandbox.json("retry last --continue a").exits(0);
        }
        assert!(server.heard()[1].contains("too dear") && !sandbox.path("charges").exists());
    }
}

#[test]
fn a_reviewer_sees_a_diff_and_whether_it_is_for_every_occurrence() {
    let edit = json!({ "path": "a.txt", "old_string": "one", "new_string": "two", "replace_all": true });
    let write = json!({ "path": "a.txt", "content": "kept\nnew\n" });
    let server =
        Server::answering([Chat.calls("file_edit", edit), Chat.calls("file_write", write), Chat.says("Done.")]);
    let sandbox = solo(&server, "toolPreset: readwrite", "");
    append(&sandbox, "policy: { approval: mutations }");
    sandbox.write("a.txt", "kept\none one\n");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.human("approvals list").says("every occurrence").says("- one").says("+ two");
    answer(&sandbox, "approve");
    sandbox.json("resume last").exits(3);
    assert!(!sandbox.human("approvals list").says("- two two").says("+ new").stdout.contains("+ kept"));
}

#[test]
fn a_passing_error_is_retried_twice_unasked_each_time_that_it_comes() {
    for wire in WIRES {
        let busy = || status(429, "slow down").insert_header("Retry-After", "0");
        let replies = [busy(), busy(), wire.calls("charge", json!({})), busy(), busy(), wire.says("Done."), busy()];
        let server = Server::answering(replies);
        let sandbox = super::team::solo_at(wire, &server.url(), "tools: [charge]", "");
        output(&sandbox);
        fails(&sandbox, "rate_limit", "slow down");
        assert_eq!((server.requests().len(), sandbox.count("charges")), (9, 1));
    }
}

#[test]
fn a_process_that_an_agent_started_decides_nothing_in_its_ledger() {
    let commands = ["approvals approve last", "approvals reject last", "patch last patch.yaml", "signal last go"];
    let lines = commands.map(|it| format!("{} {it} --db .omatui/ledger.db", crate::support::BINARY));
    let server = Server::answering([bash(&lines.join("; ")), Chat.says("Done.")]);
    let sandbox = solo(&server, "tools: [bash]", "");
    sandbox.edit("flow.yaml", "tasks: [", "recovery: { mode: repairable, replanner: { operator: true } }\ntasks: [{ id: release, run: touch released, approval: always }, ");
    sandbox.write("patch.yaml", "{ reason: mine, supersedePending: [release] }");
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(server.heard()[1].matches("an agent started this process").count(), 4, "{:?}", server.heard());
    assert_eq!((waiting(&sandbox).len(), sandbox.path("released").exists()), (1, false));
}

#[test]
fn the_coding_example_runs_with_no_key_whichever_edit_is_taken() {
    for verbs in [&["approve"][..], &["reject --reason 'too clever'", "approve"]] {
        let sandbox = Sandbox::example("coding");
        let mut reply = sandbox.json("run coding.yaml");
        for verb in verbs {
            reply.exits(3);
            answer(&sandbox, verb);
            reply = sandbox.json("resume last");
        }
        reply.exits(0);
        assert_eq!(sandbox.read("stats.py").contains("~middle"), verbs.len() == 1);
    }
}

#[test]
fn a_write_is_asked_about_again_with_its_true_diff_if_its_file_has_changed() {
    let write = json!({ "path": "a.txt", "content": "new\n" });
    let server = Server::answering([Chat.calls("file_write", write), Chat.says("Done.")]);
    let builtin = Sandbox::with(r#"tasks: [{ id: a, uses: builtin.write, with: { path: a.txt, content: "new\n" } }]"#);
    for sandbox in [solo(&server, "toolPreset: readwrite", ""), builtin] {
        sandbox.write("flow.yaml", format!("policy: {{ approval: mutations }}\n{}", sandbox.read("flow.yaml")));
        sandbox.write("a.txt", "old\n");
        sandbox.json("run flow.yaml").exits(3);
        answer(&sandbox, "approve");
        sandbox.write("a.txt", "old\nmine\n");
        sandbox.json("resume last").exits(3);
        sandbox.human("approvals list").says("- mine").says("before a.txt changed");
        answer(&sandbox, "approve");
        sandbox.json("resume last").exits(0);
        assert_eq!(sandbox.read("a.txt"), "new\n");
    }
}

#[test]
fn a_continued_agent_is_told_once_of_an_edit_that_was_reverted() {
    let edit = Chat.calls("file_edit", json!({ "path": "a.txt", "old_string": "old", "new_string": "new" }));
    let server = Server::answering([edit, status(402, "no credit"), status(402, "no credit"), Chat.says("Done.")]);
    let sandbox = solo(&server, "toolPreset: readwrite", "");
    sandbox.write("a.txt", "old\n");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("a.txt", "old\n");
    for code in [4, 0] {
        sandbox.json("retry last --continue a --reason Hurry.").exits(code);
    }
    let sent = server.bodies()[3].to_string();
    assert_eq!(["changed these files: a.txt", "Hurry."].map(|it| sent.matches(it).count()), [1, 1], "{sent}");
}

#[test]
fn the_hint_continues_the_items_that_were_cut_off_and_reuses_the_others() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = Arc::clone(&is_down);
    let server = Server::new(move |request: &Request| match turn_of(request) {
        0 => bash("echo >> ran"),
        _ if down.load(Ordering::Relaxed) && !String::from_utf8_lossy(&request.body).contains("item 1") => {
            status(402, "no credit")
        }
        _ => Chat.says("Done."),
    });
    let workflow = "agents: { coder: { model: m, tools: [bash] } }
tasks: [{ id: a, foreach: [1, 2, 3], prompt: 'item ${{ vars.item }}' }]";
    let sandbox = team_at(Chat, &server.url(), workflow);
    let failed = sandbox.human("run flow.yaml").exits(4).says("--continue a ");
    is_down.store(false, Ordering::Relaxed);
    sandbox.next(&failed).exits(0);
    assert_eq!(sandbox.count("ran"), 3);
}

#[test]
fn the_hint_still_continues_after_the_budget_was_not_raised() {
    let server = Server::answering([bash("true"), bash("true"), Chat.says("Done.")]);
    let sandbox = solo(&server, "tools: [bash]", "");
    append(&sandbox, "runtime: { budgets: { maxTotalTokens: 20 } }");
    let spent = sandbox.human("run flow.yaml").exits(4);
    sandbox.next(&spent).exits(4).says("--continue a");
}

#[test]
fn a_conversation_with_delegates_does_not_go_on_at_another_depth() {
    let delegate = Chat.calls("delegate_to_agent", json!({ "target_agent": "other", "prompt": "Help." }));
    let server = Server::answering([delegate, status(402, "no credit")]);
    let workflow = "agents: { lead: { model: m, tools: [delegate_to_agent] }, other: { model: m } }
tasks: [{ id: a, agent: lead, prompt: Go. }]";
    let sandbox = team_at(Chat, &server.url(), workflow);
    sandbox.json("run flow.yaml").exits(4);
    append(&sandbox, "runtime: { maxDelegationDepth: 1 }");
    sandbox.human("repair flow.yaml last --continue a").exits(2).says("maxDelegationDepth");
}
