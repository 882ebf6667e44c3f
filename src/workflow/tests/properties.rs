//! Seeded searches for input that makes the loader panic, or makes data be read as a template.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::helpers::load_with;
use super::templates::Values;
use crate::workflow::template::{Reading, escape, references};
use crate::workflow::{Given, Plan, Source, Work, parts};

/// Between them, most of the keys of all three kinds of file.
const SAMPLES: [&str; 3] = [
    r#"inputs: { list: [1, 2], v: é }
outputs: { o: "${{ tasks.call.output }}" }
providers: { p: { kind: fake, credential: { env: K } } }
tools: { t: { run: [x, "${{ inputs.v }}"], effect: once, notAppliedExitCodes: [3] } }
agents: { w: { provider: p, model: m, tools: [t, grep], vars: { a: 1 }, fallbacks: [{ provider: p, model: n }] } }
subworkflows: { s: { inputs: { i: 1 }, outputs: { o: "${{ inputs.i }}" }, tasks: [{ id: in, uses: builtin.assign }] } }
recovery:
  mode: repairable
  replanner: { rules: [{ task: a, patch: { reason: r, addTasks: [{ key: n, needs: [a], run: x }] } }] }
tasks:
  - { id: a, run: x, env: { A: 1 }, retry: { maxAttempts: 2 }, compensate: { run: y }, metadata: { k: [v] } }
  - { id: r, needs: a, uses: router, route: { select: "${{ inputs.v }}", cases: [{ equals: 1, tasks: [each] }] } }
  - { id: each, needs: r, prompt: "${{ vars.item }}", foreach: { items: "${{ inputs.list }}" }, verify: { judges: w } }
  - { id: call, uses: "workflow:s", with: { i: 2 }, matrix: { axes: { x: [1, 2] } } }
  - { id: l, uses: builtin.memory.write, with: { key: k }, loop: { maxIterations: 2, while: vars.loopIndex < 1 } }
"#,
    r#"apiVersion: agentctl.dev/v1
kind: Workflow
metadata: { name: n }
spec:
  actions: { s: { kind: builtin.shell.exec, command: x, args: [y] }, a: { kind: builtin.assert, with: { that: true } } }
  tasks:
    - { id: a, uses: "action:s", foreach: { items: [1] } }
    - { id: b, uses: "action:a", needs: [a], with: { message: "is ${{ inputs.x }}" } }
    - { id: c, uses: "action:a", needs: [b], when: "tasks.a.output.items != x" }
"#,
    r#"{"orchestrator": {"defaultModel": "m"}, "team": {"name": "t", "agents": [{"name": "a", "apiKey": "é"}]},
"tasks": [{"title": "A b", "description": "d", "maxRetries": 1}, {"title": "C", "description": "d", "dependsOn": ["A b"]}]}"#,
];

const FRAGMENTS: &[&str] = &[
    "${{",
    "}}",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "'",
    "\"",
    "\\",
    ".",
    "-",
    ",",
    ": ",
    " ",
    "\n",
    "\t",
    "|",
    "*",
    "&a ",
    "*a",
    "<<: ",
    "!",
    "#",
    "~",
    "é",
    "😀",
    "0",
    "1e999",
    "-1",
    "==",
    "not ",
    "inputs",
    "inputs.v",
    "tasks",
    "vars",
    "loop.output",
    "{{",
    "{%",
    "$(x)",
    "---\n",
];

fn soup() -> impl Strategy<Value = String> {
    prop::collection::vec(select(FRAGMENTS), 0..12).prop_map(|fragments| fragments.concat())
}

/// A plan that loads can also be stored, read back and fingerprinted; an error can be shown.
fn survives(text: &str) {
    match load_with(text, &Given::default()) {
        Ok(workflow) => {
            let plan = workflow.plan;
            assert_eq!(serde_json::from_str::<Plan>(&json!(plan).to_string()).unwrap().tasks, plan.tasks);
            assert!(
                plan.tasks
                    .iter()
                    .all(|(_, task)| matches!(task.work, Work::Bind(_)) || !parts(&plan, task, None, &plan).is_empty())
            );
        }
        Err(errors) => assert!(errors.errors().next().is_some() && !errors.to_string().is_empty()),
    }
}

/// Replaces the value that comes `countdown` steps into a walk of `value`.
fn replace_nth(value: &mut Value, countdown: &mut isize, new: &Value) {
    *countdown -= 1;
    match value {
        _ if *countdown == -1 => *value = new.clone(),
        Value::Array(items) => {
            for item in items {
                replace_nth(item, countdown, new);
            }
        }
        Value::Object(map) => map.values_mut().for_each(|item| replace_nth(item, countdown, new)),
        _ => {}
    }
}

fn any_value() -> impl Strategy<Value = Value> {
    let fixed = json!([null, true, 0, -1, 0.5, u64::MAX, "", "a", "r", "call", "workflow:s", [], [[]], [null], ["a", "l"], {}, { "a": {} }]);
    prop_oneof![3 => select(fixed.as_array().unwrap().clone()), 1 => soup().prop_map(Value::from)]
}

#[test]
fn the_samples_load() {
    for sample in SAMPLES {
        load_with(sample, &Given::default()).unwrap_or_else(|errors| panic!("{errors}"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_loader_survives_damaged_text(sample in select(&SAMPLES[..]), at: prop::sample::Index, cut in 0..12usize, new in soup()) {
        let start = sample.floor_char_boundary(at.index(sample.len()));
        survives(&format!("{}{new}{}", &sample[..start], &sample[sample.floor_char_boundary(start + cut)..]));
    }

    #[test]
    fn the_loader_survives_any_value_in_any_place(
        sample in select(&SAMPLES[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any_value()), 1..3),
    ) {
        let mut document: Value = Source::named("", sample).value().unwrap();
        for (at, new) in edits {
            let mut walked = -1;
            replace_nth(&mut document, &mut walked, &new);
            replace_nth(&mut document, &mut (at.index((-1 - walked) as usize) as isize), &new);
        }
        survives(&document.to_string());
    }

    #[test]
    fn what_the_scanner_cannot_read_is_an_error_when_checked_and_when_rendered(before in soup(), inside in soup()) {
        let template = format!("{before}${{{{ {inside} }}}}");
        let rendered = Reading::Exact.value(&template.as_str().into(), &Values(json!({ "inputs": { "v": [1] } })));
        if references(&template).is_err_and(|error| error.message.contains("syntax error") || error.message.contains("never closed")) {
            prop_assert!(rendered.is_err());
        }
    }

    #[test]
    fn a_value_is_never_read_as_a_template(value in soup()) {
        let scope = Values(json!({ "inputs": { "v": value }, "tasks": { "a": { "output": [value] } } }));
        let template = json!(["${{ inputs.v }}", "${{ inputs.v }}${{ inputs.v }}", { "k": "${{ tasks.a.output }}" }]);
        prop_assert_eq!(Reading::Exact.value(&template, &scope), Ok(json!([value, value.repeat(2), { "k": [value] }])));
    }

    #[test]
    fn escaped_text_renders_as_itself(text in soup()) {
        prop_assert_eq!(Reading::Exact.text(&escape(&text), &Values(json!({}))), Ok(text));
    }
}
