//! Every construct of the workflow language, run to its end.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Runs `flow.yaml`, and returns the run's output.
#[track_caller]
fn output(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("run flow.yaml {arguments}")).exits(0).data()["output"].clone()
}

/// How each of `ids` ended in the last run: its state, or why it was skipped.
#[track_caller]
pub fn endings(sandbox: &Sandbox, ids: &str) -> String {
    let inspection = sandbox.inspect("last");
    let ending = |id: &str| {
        let task = inspection["tasks"].as_array().unwrap().iter().find(|task| task["taskId"] == id);
        let task = task.unwrap_or_else(|| panic!("there is no task {id} in {inspection}"));
        task["skipCause"].as_str().or(task["state"].as_str()).unwrap()
    };
    ids.split(' ').map(ending).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_trigger_says_how_the_needs_must_have_ended() {
    let sandbox = Sandbox::with(
        r#"tasks:
  - { id: off, when: "false", run: "true" }
  - { id: bad, run: exit 3 }
  - { id: strict, needs: off, run: "true" }
  - { id: tolerant, needs: off, trigger: none-failed, run: "true" }
  - { id: wary, needs: [off, bad], trigger: none-failed, run: "true" }
  - { id: tidy, needs: bad, trigger: always, when: tasks.bad.state == 'failed', run: echo "$WHY" > why, env: { WHY: "${{ tasks.bad.error }}" } }
"#,
    );
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(
        endings(&sandbox, "off strict tolerant wary tidy"),
        "condition upstream_skipped succeeded upstream_failed succeeded"
    );
    assert!(sandbox.read("why").contains('3'), "{}", sandbox.read("why"));
}

#[test]
fn failure_stop_admits_nothing_more() {
    let sandbox = Sandbox::with(
        "runtime: { maxConcurrency: 1 }\ntasks: [{ id: a, run: exit 1, failure: stop }, { id: b, run: touch b }]",
    );
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(endings(&sandbox, "a b"), "failed drained");
}

#[test]
fn a_template_that_cannot_be_rendered_fails_only_its_task() {
    let sandbox = Sandbox::with(
        r#"tasks:
  - { id: count, run: echo 7 }
  - { id: slip, needs: count, run: [touch, "${{ tasks.count.output.stdot }}"] }
  - { id: as-text, needs: count, when: tasks.count.output.stdout > 100, run: touch wrong }
  - { id: as-number, needs: count, when: tasks.count.output.stdout | trim | int < 100, run: "true" }
"#,
    );
    sandbox.human("run flow.yaml").exits(4).says("has no `stdot`");
    assert_eq!(endings(&sandbox, "slip as-text as-number"), "failed failed succeeded");
}

#[test]
fn a_router_runs_one_branch_whatever_kind_of_task_it_starts_with() {
    let sandbox = Sandbox::with(
        r#"inputs: { to: x }
subworkflows: { s: { outputs: { said: "${{ tasks.in.output.stdout }}" }, tasks: [{ id: in, trigger: always, run: echo call >> log }] } }
tasks:
  - id: pick
    uses: router
    route: { select: "${{ inputs.to }}", cases: [{ equals: 1, tasks: each }, { equals: "1", tasks: call }], default: other }
  - { id: each, needs: pick, foreach: { items: [a] }, run: echo each >> log }
  - { id: call, needs: pick, uses: "workflow:s" }
  - { id: other, needs: pick, run: echo other >> log }
  - { id: after-each, needs: each, run: echo after >> log }
  - { id: join, needs: [after-each, call, other], trigger: none-failed, run: echo join >> log }
"#,
    );
    for (value, log) in [("1", "each\nafter\njoin\n"), (r#"'"1"'"#, "call\njoin\n"), ("x", "other\njoin\n")] {
        sandbox.write("log", "");
        output(&sandbox, &format!("--input to={value}"));
        assert_eq!(sandbox.read("log"), log, "{value}");
    }
}

#[test]
fn a_fan_out_gathers_its_children_in_order() {
    let sandbox = Sandbox::with(
        r#"inputs: { files: [a] }
tasks:
  - id: each
    foreach: { items: "${{ inputs.files }}", as: file }
    vars: { name: "${{ vars.foreachIndex }}-${{ vars.file }}" }
    when: vars.file != 'skip'
    run: [printf, "%s", "${{ vars.name }}"]
  - { id: grid, needs: each, matrix: { axes: { y: [1, 2], x: [a] } }, uses: builtin.assign, with: { at: "${{ vars.matrix.x }}${{ vars.matrix.y }}" } }
outputs:
  each: ${{ tasks.each.output.items | selectattr('state', 'eq', 'succeeded') | map(attribute='output.stdout') }}
  grid: ${{ tasks.grid.output.items | map(attribute='output.output.at') | join(' ') }}
"#,
    );
    assert_eq!(
        output(&sandbox, r#"--input 'files=["x", "skip", "y"]'"#),
        json!({ "each": ["0-x", "2-y"], "grid": "a1 a2" })
    );
    assert_eq!(output(&sandbox, "--input files=[]"), json!({ "each": [], "grid": "a1 a2" }));
}

#[test]
fn a_failed_child_holds_up_what_follows_unless_failure_is_continue() {
    let sandbox = Sandbox::with(
        r#"tasks:
  - { id: each, foreach: { items: ["true", "false"] }, run: ["${{ vars.item }}"], title: T }
  - { id: after, needs: each, run: "true" }
"#,
    );
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(endings(&sandbox, "each after"), "upstream_failed upstream_failed");
    sandbox.edit("flow.yaml", "title: T", "failure: continue");
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(endings(&sandbox, "each after"), "succeeded succeeded");
    assert_eq!(sandbox.task("last", "each")["output"]["items"][1]["state"], "failed");
}

#[test]
fn a_loop_runs_while_its_condition_holds_and_fails_if_it_never_ends() {
    let sandbox = Sandbox::with(
        r#"inputs: { until: 0 }
tasks:
  - id: double
    loop: { maxIterations: 3, while: vars.n < inputs.until, initial: { n: 1 } }
    vars: { n: "${{ vars.loopPrevious.n }}", round: "${{ vars.loopIndex }}" }
    run: [echo, '{"n": ${{ vars.n * 2 }}}']
    output: json
outputs: { rounds: "${{ tasks.double.output.iterations }}" }
"#,
    );
    for (until, rounds) in [(1, 0), (2, 1), (4, 2), (8, 3)] {
        assert_eq!(output(&sandbox, &format!("--input until={until}")), json!({ "rounds": rounds }));
    }
    sandbox.human("run flow.yaml --input until=9").exits(4).says("still holds after 3 iterations");
}

#[test]
fn each_call_of_a_sub_workflow_has_its_own_inputs_tasks_and_memory() {
    let sandbox = Sandbox::with(
        r#"inputs: { name: outer }
memory: { working: { seen: outer } }
subworkflows:
  note:
    inputs: { name: nobody }
    inputSchema: { properties: { name: { type: string } } }
    outputs: { text: "${{ tasks.say.output.stdout }} ${{ memory.seen }}" }
    tasks:
      - { id: keep, uses: builtin.memory.write, with: { key: seen, value: "${{ inputs.name }}" } }
      - { id: say, needs: keep, run: [printf, "inputs.txt:%s", "${{ inputs.name }}"] }
  twice:
    outputs: { texts: "${{ tasks.say.output.items | map(attribute='output.text') }}" }
    tasks: [{ id: say, uses: "workflow:note", foreach: { items: [a, b] }, with: { name: "${{ vars.item }}" } }]
tasks:
  - { id: say, uses: "workflow:note", with: { name: "${{ inputs.name }}" } }
  - { id: plain, uses: "workflow:note" }
  - { id: nested, uses: "workflow:twice" }
outputs: { all: "${{ [tasks.say.output.text, tasks.plain.output.text, tasks.nested.output.texts, memory.seen] }}" }
"#,
    );
    let expected =
        json!(["inputs.txt:me me", "inputs.txt:nobody nobody", ["inputs.txt:a a", "inputs.txt:b b"], "outer"]);
    assert_eq!(output(&sandbox, "--input name=me")["all"], expected);
    sandbox.human("run flow.yaml --input name=7").exits(4).says("/name");
    assert_eq!(endings(&sandbox, "say--say say plain"), "upstream_failed upstream_failed succeeded");
}

#[test]
fn built_in_actions_read_write_assert_and_remember() {
    let sandbox = Sandbox::with(
        r#"inputs: { key: a }
actions: { save: { kind: builtin.write, with: { path: out/new.txt, content: default } } }
tasks:
  - { id: write, uses: "action:save", with: { content: héllo } }
  - { id: again, needs: write, uses: "action:save", with: { content: héllo } }
  - { id: read, needs: again, uses: builtin.read, with: { path: out/new.txt } }
  - { id: keep, needs: read, uses: builtin.memory.write, memoryWrites: [a], with: { key: "${{ inputs.key }}", value: "${{ tasks.read.output.content }}" } }
  - { id: recall, needs: keep, uses: builtin.memory.read, with: { key: a } }
  - { id: check, needs: recall, uses: builtin.assert, with: { that: "${{ tasks.recall.output.value == 'héllo' }}" } }
outputs: { changed: "${{ [tasks.write.output.changed, tasks.again.output.changed, tasks.check.output.passed] }}" }
"#,
    );
    assert_eq!(output(&sandbox, "")["changed"], json!([true, false, true]));
    assert_eq!(sandbox.read("out/new.txt"), "héllo");
    sandbox.human("run flow.yaml --input key=b").exits(4).says("memoryWrites");
}

#[test]
fn an_output_must_satisfy_its_schema() {
    let sandbox = Sandbox::with(
        r#"tasks: [{ id: a, run: [echo, '{"n": "x"}'], output: json, outputSchema: { properties: { n: { type: integer } } } }]"#,
    );
    sandbox.human("run flow.yaml").exits(4).says("/n");
}

#[test]
fn values_from_inputs_tasks_and_models_are_never_evaluated() {
    let sandbox = Sandbox::with(
        r#"inputs: { text: "", list: [] }
providers: { p: { kind: fake } }
agents: { echo: { model: m } }
subworkflows:
  pass: { inputs: { v: "" }, outputs: { v: "${{ tasks.in.output.stdout }}" }, tasks: [{ id: in, run: [printf, "%s", "${{ inputs.v }}"] }] }
tasks:
  - { id: shell, run: printf %s "$V", env: { V: "${{ inputs.text }}" } }
  - { id: model, needs: shell, uses: "agent:echo", with: { prompt: "${{ tasks.shell.output.stdout }}" } }
  - { id: call, needs: model, uses: "workflow:pass", with: { v: "${{ tasks.model.output.text }}" } }
  - { id: keep, needs: call, uses: builtin.memory.write, with: { key: k, value: "${{ tasks.call.output.v }}" } }
  - { id: each, needs: keep, foreach: { items: "${{ inputs.list }}" }, vars: { v: "${{ vars.item }}" }, run: [printf, "%s", "${{ vars.v }}"] }
  - id: again
    needs: keep
    loop: { maxIterations: 2, while: vars.loopIndex < 2, initial: { stdout: "${{ memory.k }}" } }
    run: [printf, "%s", "${{ vars.loopPrevious.stdout }}"]
    compensate: { run: [sh, -c, 'printf %s "$1" > undone', sh, "${{ vars.loopPrevious.stdout }}"] }
outputs: { item: "${{ tasks.each.output.items[0].output.stdout }}", passed: "${{ tasks.again.output.items[1].output.stdout }}" }
"#,
    );
    const FRAGMENTS: [&str; 14] = [
        "${{ 6 * 7 }}",
        "${{",
        "}}",
        "{{ 1 }}",
        "{% if %}",
        "$(touch ran)",
        "`touch ran`",
        "; touch ran;",
        "$HOME",
        "'",
        "\"",
        "\\",
        "\n",
        "*",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..4 {
        let mut fragments = FRAGMENTS;
        random.shuffle(&mut fragments);
        let text = fragments.concat();
        let inputs = [format!("--input=text={}", json!(text)), format!("--input=list={}", json!([text]))];
        let arguments = shlex::try_join(inputs.iter().map(String::as_str)).unwrap();
        assert_eq!(output(&sandbox, &arguments), json!({ "item": text, "passed": format!("fake: {text}") }));
        sandbox.json("compensate last --task again").exits(0);
        assert_eq!(sandbox.read("undone"), format!("fake: {text}"));
        assert!(!sandbox.path("ran").exists());
    }
}
