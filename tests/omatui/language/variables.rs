//! `vars`, `varsFiles`, `--var` and `--vars-file`.

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn each_layer_replaces_whole_values_of_those_beneath_it() {
    let sandbox = Sandbox::with(
        "apiVersion: agentctl.dev/v1
kind: Workflow
metadata: { name: n }
spec:
  varsFiles: [0.yaml, 1.yaml]
  vars: { c: 2, d: 2, e: 2, f: 2, g: 2, h: 2, i: 2 }
  providers: { fake: { kind: fake } }
  agents:
    echo: { provider: fake, model: m, instructions: Echo., varsFiles: [3.yaml], vars: { e: 4, f: 4, g: 4, h: 4, i: 4 } }
  actions: { set: { kind: builtin.assign, with: { e: '${{ vars.e }}' } } }
  tasks:
    - { id: t, uses: 'agent:echo', varsFiles: [5.yaml], vars: { g: 6, h: 6, i: 6 }, with: { prompt: 'SAID' } }
    - { id: u, uses: 'action:set', when: vars.c == 2 }
  outputs: { said: '${{ tasks.t.output.text }}', set: '${{ tasks.u.output.output.e }}', whole: '${{ vars.map }}' }",
    );
    sandbox.edit("flow.yaml", "SAID", &String::from_iter(('a'..='i').map(|name| format!("${{{{ vars.{name} }}}}"))));
    for layer in [0, 1, 3, 5, 7] {
        let values = ('a'..='i').skip(layer).map(|name| format!("{name}: {layer}\n"));
        sandbox.write(&format!("{layer}.yaml"), format!("{}map: {{ of{layer}: 1 }}", String::from_iter(values)));
    }
    let output = sandbox.json("run flow.yaml --var i=0 --var i=8 --vars-file 7.yaml").exits(0).data()["output"].clone();
    assert_eq!(output, json!({ "said": "fake: 012345678", "set": 2, "whole": { "of7": 1 } }));
}

fn deployment() -> Sandbox {
    let sandbox = Sandbox::with(
        r#"varsFiles: [settings.yaml]
tasks:
  - { id: build, run: 'echo "$TAG" >> builds', env: { TAG: "${{ vars.tag }}" }, effect: idempotent }
  - { id: ship, needs: [build], run: '[ "$TO" = good ]', env: { TO: "${{ vars.host }}" }, effect: none }"#,
    );
    sandbox.write("settings.yaml", "\u{feff}tag: 1.10\r\nhost: bad\r\n");
    sandbox
}

#[test]
fn a_changed_variable_runs_only_its_readers_again_and_asks_nothing() {
    let sandbox = deployment();
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("settings.yaml", "bad", "good");
    sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(sandbox.read("builds"), "1.10\n");
}

#[test]
fn given_variables_are_data_and_carry_over_to_a_retry_and_a_repair() {
    let sandbox = deployment();
    sandbox.json("run flow.yaml --var 'tag=${{ 1 + 1 }}'").exits(4);
    sandbox.json("retry flow.yaml last").exits(4);
    sandbox.json("retry last --var host=worse").exits(4);
    sandbox.json("repair flow.yaml last --var host=good").exits(0);
    assert_eq!(sandbox.read("builds"), "${{ 1 + 1 }}\n");
}

#[test]
fn a_resume_keeps_the_values_that_its_run_began_with() {
    let sandbox = Sandbox::with(
        r#"varsFiles: [v.yaml]
tasks:
  - { id: go, uses: wait, with: { signal: go } }
  - { id: say, needs: [go], run: [echo, "${{ vars.word }}"], effect: none }"#,
    );
    sandbox.write("v.yaml", "word: first");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.write("v.yaml", "word: second");
    assert_eq!(sandbox.json("signal last go").exits(0).printed("say"), "first\n");
}

#[test]
fn a_wrong_file_of_variables_is_named_with_its_cause() {
    for (content, words) in [
        ("- a", "expected a map"),
        ("tag: 1\ntag: 2", "settings.yaml, line 2"),
        ("include: other.yaml", "cannot have `include`"),
        ("matrix: 1", "only a fan-out or a loop"),
    ] {
        let sandbox = deployment();
        sandbox.write("settings.yaml", content);
        sandbox.human("check flow.yaml").exits(2).says(words);
    }
    let sandbox = deployment();
    sandbox.human("check flow.yaml --var loopIndex=1").exits(2).says("only a fan-out or a loop");
    sandbox.write("inner/flow.yaml", sandbox.read("flow.yaml").replace("settings", "../settings"));
    sandbox.human("check inner/flow.yaml").exits(2).says("outside the workspace");
    sandbox.edit("flow.yaml", "settings", "absent");
    sandbox.human("check flow.yaml").exits(2).says("cannot read");
}

#[test]
fn a_task_that_names_the_file_itself_is_not_reused_after_it_has_changed() {
    let sandbox = deployment();
    sandbox.edit("flow.yaml", r#"echo "$TAG""#, "cat settings.yaml");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("settings.yaml", "bad", "good");
    sandbox.human("repair flow.yaml last").exits(3).says("settings.yaml changed");
}

#[test]
fn a_fan_out_over_a_variable_is_repaired_by_item() {
    let sandbox = Sandbox::with(
        r#"vars: { hosts: [a, bad] }
tasks:
  - { id: ping, foreach: "${{ vars.hosts }}", run: '[ $H != bad ] && echo $H >> pings', env: { H: "${{ vars.item }}" } }"#,
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.json(r#"repair flow.yaml last --var 'hosts=["a", "b"]'"#).exits(0);
    assert_eq!(sandbox.read("pings"), "a\nb\n");
    sandbox.human("check flow.yaml --var hots=1").exits(0).says("did you mean `hosts`?");
}

#[test]
fn a_sub_workflow_reads_the_workflows_values_but_not_its_templates() {
    let sandbox = Sandbox::with(
        r#"inputs: { stage: live }
vars: { host: db }
subworkflows:
  s: { inputs: { stage: test }, tasks: [{ id: a, run: [echo, "${{ vars.host }}"] }] }
tasks: [{ id: call, uses: "workflow:s" }]"#,
    );
    assert_eq!(sandbox.json("run flow.yaml").exits(0).printed("call--a"), "db\n");
    sandbox.edit("flow.yaml", "host: db", r#"host: "db.${{ inputs.stage }}""#);
    sandbox.human("check flow.yaml").exits(2).says("a sub-workflow cannot read `vars.host`");
}

#[test]
fn a_hook_reads_the_workflows_settings() {
    let sandbox = deployment();
    let hook = r#"hooks: { failed: { run: 'echo "$TO" > paged', env: { TO: "${{ vars.host }}" } } }"#;
    sandbox.write("flow.yaml", format!("{hook}\n{}", sandbox.read("flow.yaml")));
    sandbox.json("run flow.yaml --var host=worse").exits(4);
    assert_eq!(sandbox.read("paged"), "worse\n");
}
