//! Files written for agentctl and for open-multi-agent, run unchanged.

use serde_json::json;

use crate::language::constructs::endings;
use crate::support::Sandbox;

fn agentctl(spec: &str) -> Sandbox {
    let actions = "  actions:
    set: { kind: builtin.assign }
    check: { kind: builtin.assert }
    save: { kind: builtin.write }
    env: { kind: builtin.shell.exec, command: env }
    fail: { kind: builtin.shell.exec, command: sh, args: [-c, 'echo x >> tries; exit 1'] }";
    Sandbox::with(&format!(
        "apiVersion: agentctl.dev/v1\nkind: Workflow\nmetadata: {{ name: n }}\nspec:\n{actions}\n{spec}"
    ))
}

#[test]
fn agentctl_denies_what_its_policy_does_not_list() {
    for task in ["uses: 'action:env'", "uses: 'action:save', with: { path: a, content: b }"] {
        agentctl(&format!("  tasks: [{{ id: t, {task} }}]")).human("run flow.yaml").exits(4).says("policy");
    }
}

#[test]
fn agentctl_asks_before_a_command_and_gives_it_an_empty_environment() {
    let sandbox = agentctl(
        "  policy: { processAllowlist: [env], environmentAllowlist: [USER] }
  tasks: [{ id: t, uses: 'action:env' }]",
    );
    sandbox.json("run flow.yaml").exits(3);
    let approval = sandbox.json("approvals list").data()["approvals"][0]["id"].as_str().unwrap().to_owned();
    sandbox.json(&format!("approvals approve {approval}")).exits(0);
    let output = sandbox.json("resume last").exits(0).data()["output"]["t"].clone();
    assert_eq!(
        (&output["status"], &output["changed"], &output["exitCode"]),
        (&json!("changed"), &json!(true), &json!(0))
    );
    assert!(
        output["stdout"].as_str().unwrap().lines().all(|line| line.starts_with("OMATUI_") || line.starts_with("PWD=")),
        "{output}"
    );
}

#[test]
fn agentctl_stops_at_a_failure_and_never_retries_an_exit() {
    let sandbox = agentctl(
        "  policy: { processAllowlist: [sh], approval: never }
  tasks:
    - { id: first, uses: 'action:set' }
    - { id: bad, uses: 'action:fail', retry: { maxAttempts: 3 } }
    - { id: other, uses: 'action:set' }
    - { id: last, uses: 'action:set', needs: [other] }",
    );
    assert_eq!(sandbox.json("run flow.yaml").exits(4).data()["output"], json!(null));
    assert_eq!(endings(&sandbox, "first bad other last"), "succeeded failed drained drained");
    assert_eq!(sandbox.count("tries"), 1);
}

#[test]
fn agentctl_skips_a_join_after_a_router_but_not_an_aggregate() {
    let sandbox = agentctl(
        "  tasks:
    - { id: pick, uses: router, route: { select: '${{ inputs.env }}', cases: [{ equals: prod, tasks: [a] }], default: [b] } }
    - { id: a, uses: 'action:set', needs: [pick], when: inputs.env == prod }
    - { id: b, uses: 'action:set', needs: [pick] }
    - { id: join, uses: 'action:set', needs: [a, b] }
    - { id: each, uses: 'action:set', needs: [join], foreach: { items: [1] } }",
    );
    let output = sandbox.json("run flow.yaml --input env=prod").exits(0).data()["output"].clone();
    assert_eq!(endings(&sandbox, "a b join each"), "succeeded route upstream_skipped succeeded");
    let route = json!({ "router": "pick", "selected": "prod", "matched": true });
    assert_eq!(output["b"], json!({ "reason": "route not selected", "route": route }));
    assert_eq!(output["each"]["items"][0]["error"], "dependency did not succeed");
    assert!(output.get("join").is_none());
}

#[test]
fn agentctl_gives_a_sub_workflows_outputs_though_one_of_its_tasks_failed_and_went_on() {
    let sandbox = agentctl(
        "  subworkflows:
    survey:
      version: 1.0.0
      inputSchema: { type: object }
      outputSchema: { type: object }
      tasks: [{ id: optional, uses: 'action:check', with: { that: false }, failure: continue }]
  tasks: [{ id: call, uses: 'workflow:survey' }, { id: after, uses: 'action:set', needs: [call] }]",
    );
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(endings(&sandbox, "call--optional call after"), "failed succeeded succeeded");
}

#[test]
fn an_agentctl_agent_calls_its_tool_and_hands_on_a_structured_reply() {
    let sandbox = agentctl(
        r#"  policy: { approval: never, writableRoots: [out] }
  providers: { fake: { kind: fake } }
  tools:
    put:
      kind: builtin.workspace.write
      description: Write a file.
      inputSchema: { type: object, properties: { path: { type: string }, content: { type: string } }, required: [path, content], additionalProperties: false }
      outputSchema: { type: object, required: [path, bytes, sha256] }
      capability: filesystem.write
      risk: medium
      effectClass: workspace_mutate
      idempotency: idempotent
      retrySafe: true
      timeoutSeconds: 5
  agents:
    worker:
      provider: fake
      model: scripted
      instructions: Work.
      tools: [put]
      maxTurns: 2
      structuredOutput: { type: object, required: [done] }
      providerOptions: { toolInput: { path: out/a.txt, content: hi }, finalText: '{"done": true}' }
    echo: { provider: fake, model: scripted, instructions: Echo., vars: { who: agent, how: well } }
  tasks:
    - { id: work, uses: "agent:worker" }
    - { id: tell, uses: "agent:echo", needs: [work], vars: { who: task }, with: { b: "${{ tasks.work.output.done }}", a: "${{ vars.who }} ${{ vars.how }}" } }"#,
    );
    let output = sandbox.json("run flow.yaml").exits(0).data()["output"].clone();
    assert_eq!((sandbox.read("out/a.txt").as_str(), &output["work"]), ("hi", &json!({ "done": true })));
    let usage = json!({
        "inputTokens": 1, "outputTokens": 1, "reasoningTokens": 0, "cacheReadTokens": 0, "cacheWriteTokens": 0, "costMicrousd": null,
    });
    assert_eq!(output["tell"], json!({ "text": r#"fake: {"a":"task well","b":true}"#, "usage": usage }));
}

#[test]
fn an_agentctl_output_schema_is_of_the_text_and_usage_unless_the_agent_has_a_structure() {
    let sandbox = agentctl(
        "  providers: { fake: { kind: fake } }
  agents: { a: { provider: fake, model: m, instructions: Go., providerOptions: { finalText: prose } } }
  tasks: [{ id: t, uses: 'agent:a', outputSchema: { type: object, required: [text, usage] } }]",
    );
    assert_eq!(sandbox.json("run flow.yaml").exits(0).data()["output"]["t"]["text"], "prose");
    sandbox.edit("flow.yaml", "[text, usage]", "[verdict]");
    sandbox.human("run flow.yaml").exits(4).says("the output breaks its schema");
}

fn team() -> serde_json::Value {
    let agent = |name: &str, command: &str, args: &[&str]| json!({ "name": name, "model": "none", "backend": { "kind": "process", "command": command, "args": args } });
    json!({ "name": "pair", "agents": [agent("loud", "tr", &["a-z", "A-Z"]), agent("echo", "cat", &[])] })
}

#[test]
fn a_task_file_hands_each_task_the_output_of_its_dependencies() {
    let sandbox = Sandbox::new();
    let tasks = json!([
        { "title": "Say it again", "description": "repeat ${{ this }}", "assignee": "echo", "dependsOn": ["Shout"] },
        { "title": "Shout", "description": "three short words", "assignee": "loud" },
    ]);
    sandbox.write(
        "tasks.json",
        json!({ "orchestrator": { "maxConcurrency": 2 }, "team": team(), "tasks": tasks }).to_string(),
    );
    let output = sandbox.json("run tasks.json").exits(0).data()["output"].clone();
    let text = output["say-it-again"]["text"].as_str().unwrap();
    assert!(text.starts_with("Say it again\n\nrepeat ${{ this }}") && text.contains("THREE SHORT WORDS"), "{text}");
}

#[test]
fn a_plan_artifact_runs_with_a_team_and_can_be_retried_without_it() {
    let sandbox = Sandbox::new();
    let mut team = team();
    team["agents"][1]["backend"]["args"] = json!(["ready"]);
    sandbox.write("team.json", team.to_string());
    let tasks = json!([{ "id": "one", "title": "One", "description": "d", "assignee": "echo" }]);
    sandbox.write("plan.json", json!({ "version": 1, "goal": "g", "tasks": tasks }).to_string());
    sandbox.human("run plan.json").exits(2).says("--team");
    sandbox.json("run plan.json --team team.json").exits(4);
    sandbox.write("ready", "now");
    assert_eq!(sandbox.json("retry plan.json last").exits(0).data()["output"]["one"]["text"], "now");
}
