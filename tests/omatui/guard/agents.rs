//! Agents' `once` tools and backends.

use super::{AGAIN, RUN};
use crate::support::Sandbox;

/// An agent that gives these replies, with a tool that adds its arguments to `bank`, and a judge that wants one revision.
fn agent(tool: &str, replies: &[&str], task: &str) -> Sandbox {
    let line = |reply: &&str| match reply.parse::<u32>() {
        Ok(order) => {
            format!("{{ toolCalls: [{{ name: pay, arguments: {{ order: {}, cents: {order} }} }}] }}", order / 100)
        }
        Err(_) => format!("'{reply}'"),
    };
    let replies = replies.iter().map(line).collect::<Vec<_>>().join(", ");
    Sandbox::with(&format!(
        r#"providers: {{ fake: {{ kind: fake }} }}
tools: {{ pay: {{ run: 'cat >> bank; echo >> bank; echo receipt $(wc -l < bank)', {tool} }} }}
agents:
  payer: {{ model: m, tools: [pay], providerOptions: {{ replies: [{replies}] }} }}
  judge: {{ model: m, providerOptions: {{ replies: ['{{"accept": false}}', {{ when: Revised, text: '{{"accept": true}}' }}] }} }}
tasks:
  - {{ id: a, agent: payer, prompt: Pay., {task} }}"#
    ))
}

const ONCE: &str = "effect: once";
const JUDGED: &str = "verify: { judges: [judge], onDissent: revise }";
const SHAPED: &str = "outputSchema: { type: object }";

#[test]
fn the_same_call_again_gets_the_recorded_result() {
    let cases: [(&[&str], _); 3] = [
        (&["100", "100", "Paid."], ""),
        (&["100", "Paid.", "100", "Revised."], JUDGED),
        (&["100", "Paid.", "100", "{}"], SHAPED),
    ];
    for (replies, task) in cases {
        let sandbox = agent(ONCE, replies, task);
        sandbox.json(RUN).exits(0);
        assert_eq!(sandbox.count("bank"), 1, "{task}");
        assert_eq!(sandbox.human("logs last a").stdout.matches("receipt 1").count(), 2, "{task}");
    }
}

#[test]
fn other_arguments_run_unasked_in_one_answer_and_need_a_person_when_it_is_redone() {
    let sandbox = agent(ONCE, &["100", "200", "Paid."], "");
    sandbox.json(RUN).exits(0);
    assert_eq!(sandbox.count("bank"), 2);

    for (last, task) in [("Revised.", JUDGED), ("{}", SHAPED)] {
        let sandbox = agent(ONCE, &["100", "Paid.", "200", last], task);
        sandbox.json(RUN).exits(3);
        sandbox.human("approvals list").says("may it use it again");
        assert_eq!(sandbox.count("bank"), 1);
        sandbox.json("approvals approve last").exits(0);
        sandbox.json("resume last").exits(0);
        assert_eq!(sandbox.count("bank"), 2);
    }
}

#[test]
fn a_patchs_replacement_needs_a_person_to_use_the_tool_again() {
    let sandbox = agent(ONCE, &["100", "Paid.", "Still not JSON."], SHAPED);
    let second =
        "second: { model: m, tools: [pay], providerOptions: { replies: [{ toolCalls: [{ name: pay }] }, Done.] } }";
    sandbox.edit("flow.yaml", "agents:\n", &format!("agents:\n  {second}\n"));
    let patch = "{ reason: another try, addTasks: [{ key: b, agent: second, prompt: Pay. }] }";
    let recovery = format!(
        "{{ mode: repairable, approval: auto, replanner: {{ rules: [{{ task: a, outcome: failure, patch: {patch} }}] }} }}"
    );
    sandbox.edit("flow.yaml", "tasks:\n", &format!("recovery: {recovery}\ntasks:\n"));
    sandbox.json(RUN).exits(3);
    sandbox.human("approvals list").says("may it use it again");
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_tool_with_a_business_key_is_told_apart_by_that_alone() {
    let sandbox = agent("oncePer: '${{ args.order }}'", &["100", "101", "Paid.", "200", "Revised."], JUDGED);
    for line in [RUN, AGAIN] {
        sandbox.json(line).exits(0);
        assert_eq!(sandbox.count("bank"), 2);
    }
    sandbox.write(
        "flow.yaml",
        sandbox.read("flow.yaml").replace("pay,", "send,").replace("pay]", "send]").replace("pay:", "send:"),
    );
    sandbox.take(&sandbox.json(RUN).refused("task_gone"), "forget").exits(0);
}

#[test]
fn a_job_whose_agent_used_a_once_tool_is_refused() {
    let sandbox = agent(ONCE, &["100", "Paid.", "Still not JSON."], SHAPED);
    sandbox.json(RUN).exits(4);
    sandbox.json(RUN).refused("already_applied");
}

#[test]
fn a_once_backend_is_not_started_again_for_a_correction_or_a_revision() {
    for task in [SHAPED, JUDGED] {
        for (effect, starts) in [("once", 1), ("none", 2)] {
            let sandbox = agent(ONCE, &[], task);
            let backend = format!(
                "backend: {{ kind: process, command: sh, args: [-c, 'echo x >> starts; echo Done.'], effect: {effect} }}"
            );
            sandbox.edit("flow.yaml", "model: m, tools: [pay], providerOptions: { replies: [] }", &backend);
            sandbox.json(RUN).exits(4);
            assert_eq!(sandbox.count("starts"), starts, "{task}, {effect}");
        }
    }
}
