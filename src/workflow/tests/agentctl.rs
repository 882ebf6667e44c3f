//! agentctl's envelope, defaults and expressions.

use serde_json::{Value, json};

use super::helpers::{load_with, needs, plan, refused, task};
use super::templates::Values;
use crate::workflow::problem::Code;
use crate::workflow::schema::{ApprovalMode, OnFailure};
use crate::workflow::template::Reading;
use crate::workflow::{Given, Work};

fn file(spec: &str) -> String {
    let actions = "actions: { set: { kind: builtin.assign }, sh: { kind: builtin.shell.exec, command: echo, args: ['${{ x }}'] } }";
    format!("apiVersion: agentctl.dev/v1\nkind: Workflow\nmetadata: {{ name: n }}\nspec: {{\n{actions},\n{spec} }}")
}

#[test]
fn its_defaults_are_its_own() {
    let plan = plan(&file("outputs: {}, packs: [], tasks: [{ id: a, uses: 'action:sh', retry: { maxAttempts: 3 } }]"));
    assert_eq!((plan.name.as_str(), plan.runtime.concurrency(), &plan.outputs), ("n", 1, &None));
    assert_eq!((plan.policy.approval, &plan.policy.process_allowlist), (ApprovalMode::Mutations, &Some(Vec::new())));
    let task = task(&plan, "a");
    assert_eq!((task.failure, task.timeout_seconds, task.retry), (Some(OnFailure::Stop), Some(120.0), None));
}

#[test]
fn a_shell_actions_words_are_never_templates() {
    let plan = plan(&file("tasks: [{ id: a, uses: 'action:sh' }]"));
    let Work::Command(command) = &task(&plan, "a").work else { panic!() };
    assert_eq!(
        Reading::Exact.text(json!(command.program)[1].as_str().unwrap(), &Values(json!({}))).unwrap(),
        "${{ x }}"
    );
}

fn value(template: &str) -> Option<Value> {
    let plan = plan(&file(&format!("tasks: [{{ id: a, uses: 'action:set', with: {{ v: {} }} }}]", json!(template))));
    let Work::Builtin(_, with) = &task(&plan, "a").work else { panic!() };
    Reading::Exact
        .value(
            &with["v"],
            &Values(json!({ "inputs": { "env": "prod-eu", "n": 1, "list": [1], "none": null, "404": "it's" } })),
        )
        .ok()
}

#[test]
fn its_expressions_keep_their_meaning() {
    for (template, expected) in [
        ("${{ inputs.env == prod-eu }}", Some(json!(true))),
        ("${{ inputs.env != 'prod-eu' }}", Some(json!(false))),
        ("${{ inputs.env == inputs.env }}", Some(json!(false))),
        ("${{ not inputs.n == 2 }}", Some(json!(true))),
        ("${{ inputs.n == true }}", Some(json!(false))),
        ("${{ inputs.n == \"1\" }}", Some(json!(false))),
        ("${{ inputs.list == [1] }}", Some(json!(true))),
        ("${{ inputs.none == null }}", Some(json!(true))),
        ("${{ inputs.n >= -0.5 }}", Some(json!(true))),
        ("${{ not inputs.list }}", Some(json!(false))),
        ("${{ inputs.n }}, ${{ inputs.none }}", Some(json!("1, null"))),
        ("${{ inputs.404 }}", Some(json!("it's"))),
        ("${{ inputs.404 == it's }}", Some(json!(true))),
        ("${{ inputs.env < 3 }}", None),
        ("${{ inputs.absent == 3 }}", None),
        ("a ${{ inputs.list }}", None),
    ] {
        assert_eq!(value(template), expected, "{template}");
    }
}

#[test]
fn a_condition_may_read_any_task_that_runs_before_it_and_keeps_its_spelling() {
    let tasks = |needs: &str| {
        file(&format!(
            "tasks: [{{ id: a, uses: 'action:set' }}, {{ id: b, uses: 'action:set', needs: [{needs}] }},
             {{ id: c, uses: 'action:set', needs: [b], when: 'tasks.a.output.status == unchanged' }}]"
        ))
    };
    let plan = plan(&tasks("a"));
    assert_eq!(needs(&plan, task(&plan, "c")), ["b", "a"]);
    assert_eq!(task(&plan, "c").when.as_ref().unwrap().written, "tasks.a.output.status == unchanged");

    let (read, reader) = ("{ id: a, uses: 'action:set' }", "{ id: b, uses: 'action:set', when: tasks.a.output }");
    let above = self::plan(&file(&format!("tasks: [{read}, {reader}]")));
    assert_eq!(needs(&above, task(&above, "b")), ["a"]);
    refused(&file(&format!("tasks: [{reader}, {read}]")), "add `a` to `needs`");
}

#[test]
fn an_input_need_not_be_declared() {
    let given = Given { inputs: [("late".to_owned(), "1".to_owned())].into(), ..Given::default() };
    let text = file("tasks: [{ id: a, uses: 'action:set', with: { v: '${{ inputs.late }}' } }]");
    assert_eq!(load_with(&text, &given).unwrap().plan.inputs["late"], 1);
}

#[test]
fn its_upper_bounds_hold() {
    let items = format!("{:?}", Vec::from_iter(0..33));
    refused(
        &file(&format!("tasks: [{{ id: a, uses: 'action:set', foreach: {{ items: {items} }} }}]")),
        "`maxItems` is 32",
    );
    refused(&file("runtime: { maxConcurrency: 65 }, tasks: [{ id: a, uses: 'action:set' }]"), "at most 64");
}

#[test]
fn what_omatui_lacks_is_refused_by_name() {
    let base = file("tasks: [{ id: a, uses: 'action:set' }]");
    for (from, to, name) in [
        ("/v1", "/v1alpha1", "v1alpha1"),
        ("kind: Workflow", "kind: Pack", "Pack"),
        ("tasks:", "packs: [{ name: p }], tasks:", "packs"),
        ("tasks:", "providers: { p: { kind: openai, credential: { process: {} } } }, tasks:", "secrets from a process"),
        ("command: echo", "command: echo, isolation: container", "containers"),
    ] {
        assert_eq!(refused(&base.replace(from, to), name).code, Code::UnsupportedFeature);
    }
    let with_packs = base.replace("tasks:", "packs: [{ name: p }], packTrust: { allowUnsigned: true }, tasks:");
    refused(&with_packs.replace("action:set", "action:p.set"), "packs");
}
