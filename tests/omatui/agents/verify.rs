//! Judges, their quorum, and what follows dissent.

use super::server::Server;
use super::team::{append, fails, output, requests, scripted, team_at};
use super::wire::Wire::Chat;
use crate::support::Sandbox;

fn judged(verify: &str) -> Sandbox {
    scripted(&format!(
        r#"agents:
  writer: {{ model: m, providerOptions: {{ replies: [First draft., {{ when: cite a source, text: Second draft. }}] }} }}
  kind: {{ model: m, providerOptions: {{ finalText: {{ accept: true }} }} }}
  gentle: {{ model: m, providerOptions: {{ finalText: {{ accept: true }} }} }}
  harsh: {{ model: m, providerOptions: {{ finalText: {{ accept: false, critique: never }} }} }}
  vague: {{ model: m, providerOptions: {{ finalText: I accept. }} }}
  picky:
    model: m
    providerOptions:
      replies: [{{ text: {{ accept: false, critique: cite a source }} }}, {{ when: Second draft., text: {{ accept: true }} }}]
tasks: [{{ id: a, agent: writer, prompt: Write., retry: {{ maxAttempts: 2, backoffMs: 1 }}, verify: {{ {verify} }} }}]"#
    ))
}

#[test]
fn an_answer_stands_on_a_quorum_and_no_further_judge_is_asked() {
    for (verify, answer, asked) in [
        ("judges: [kind, gentle, harsh]", "First draft.", 3),
        ("judges: [harsh, kind]", "First draft.", 3),
        ("judges: [harsh], onDissent: keep", "First draft.", 2),
        ("judges: [picky]", "Second draft.", 4),
    ] {
        let sandbox = judged(verify);
        assert_eq!(output(&sandbox)["a"]["text"], answer, "{verify}");
        assert_eq!(requests(&sandbox), asked, "{verify}");
    }
}

#[test]
fn a_rejection_is_a_failure_of_its_own_kind_and_is_not_retried() {
    for (verify, critique, asked) in [
        ("judges: [picky], onDissent: reject", "cite a source", 2),
        ("judges: [harsh], maxRounds: 3", "never", 6),
        ("judges: [kind, harsh], quorum: 2, maxRounds: 1", "never", 3),
        ("judges: [vague], onDissent: reject", "no readable verdict", 2),
    ] {
        let sandbox = judged(verify);
        fails(&sandbox, "verification_rejected", critique);
        assert_eq!(requests(&sandbox), asked, "{verify}");
    }
}

#[test]
fn a_replanner_tells_a_rejection_from_a_failure() {
    let sandbox = judged("judges: [harsh], onDissent: reject");
    let rule = |outcome: &str| {
        format!(
            "{{ task: a, outcome: {outcome}, patch: {{ reason: r, addTasks: [{{ key: {outcome}, run: 'true' }}] }} }}"
        )
    };
    let rules = [rule("failure"), rule("verification_rejected")].join(", ");
    append(&sandbox, &format!("recovery: {{ mode: repairable, approval: auto, replanner: {{ rules: [{rules}] }} }}"));
    sandbox.json("run flow.yaml");
    assert_eq!(sandbox.inspect("last")["planRevisions"][0]["addedTasks"], serde_json::json!(["verification_rejected"]));
}

#[test]
fn judges_spend_the_runs_budget() {
    let sandbox = judged("judges: [harsh, kind]");
    append(&sandbox, "runtime: { budgets: { maxProviderRequests: 2 } }");
    fails(&sandbox, "budget", "maxProviderRequests");
    assert_eq!(requests(&sandbox), 2);
}

#[test]
fn a_quorum_that_cannot_be_met_and_an_unknown_judge_are_refused() {
    judged("judges: [kind], quorum: 2").json("check flow.yaml").exits(2).says("quorum");
    judged("judges: [kidn]").json("check flow.yaml").exits(2).says("kind");
}

#[test]
fn each_judge_sees_the_task_and_the_answer_through_its_own_lens() {
    let server = Server::answering([Chat.says("The draft."), Chat.says(r#"{"accept": true}"#)]);
    let workflow = "agents: { writer: { model: m }, one: { model: m }, two: { model: m } }
tasks: [{ id: a, agent: writer, prompt: The task., verify: { judges: [one, two], quorum: 2, mode: lens } }]";
    output(&team_at(Chat, &server.url(), workflow));
    let [_, one, two] = &server.heard()[..] else { panic!("{:?}", server.heard()) };
    assert!(one != two && [one, two].iter().all(|asked| asked.contains("The task.") && asked.contains("The draft.")));
}
