//! What `${{ }}` means.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::workflow::template::{Operand, Reading, Root, Scope, TemplateError};

pub struct Values(pub Value);

impl Scope for Values {
    fn lookup(&self, root: Root, name: Option<&str>, _: Reading) -> Option<Operand> {
        let root = self.0.get(root.name())?;
        name.map_or(Some(root), |name| root.get(name)).map(|value| Operand::borrowed(Arc::new(value.clone())))
    }
}

fn rendered(template: &str) -> Result<Value, TemplateError> {
    let scope = Values(json!({
        "inputs": { "n": 3, "text": " a b\n", "list": [1, "two"], "none": null, "big": 9007199254740993u64, "0": "zero" },
        "vars": { "loopPrevious": { "done": true } },
        "tasks": { "build-it": { "output": { "items": [{ "exit-code": 7 }], "stdout": "{\"a\": [1]}" } } },
    }));
    Reading::Exact.value(&template.into(), &scope)
}

#[test]
fn expressions_have_the_values_that_the_manual_gives() {
    for (template, value) in [
        ("${{ inputs.n }}", json!(3)),
        ("${{inputs.n}} ", json!("3 ")),
        ("${{ inputs.list }}", json!([1, "two"])),
        ("is ${{ inputs.list }} ${{ inputs.none }}", json!("is [1,\"two\"] null")),
        ("${{ inputs.big }}", json!(9007199254740993u64)),
        ("${{ inputs.n - 1 }}", json!(2)),
        ("${{ inputs.n > 2 and not inputs.none }}", json!(true)),
        ("${{ inputs.none == null }}", json!(true)),
        ("${{ inputs.list[1] }}${{ inputs.list.0 }}", json!("two1")),
        ("${{ inputs['0'] }}", json!("zero")),
        ("${{ inputs.text | trim | upper }}", json!("A B")),
        ("${{ inputs.absent | default('x') }}", json!("x")),
        ("${{ inputs.absent is defined }}", json!(false)),
        ("${{ 'yes' if inputs.n == 3 else 'no' }}", json!("yes")),
        ("${{ tasks.build-it.output.items | length }}", json!(1)),
        ("${{ tasks['build-it'].output.items[0]['exit-code'] }}", json!(7)),
        ("${{ tasks.build-it.output.items[0].exit-code }}", json!(7)),
        ("${{ (tasks.build-it.output.stdout | fromjson).a }}", json!([1])),
        ("${{ {'a': {'b': '<'}} | tojson }}", json!(r#"{"a":{"b":"<"}}"#)),
        ("${{ loop.output.done }}", json!(true)),
        ("${{ 'inputs.n }}' }}", json!("inputs.n }}")),
        ("${{ '${{' }} x }}", json!("${{ x }}")),
        ("${#x} {{ y }} {% z %} $HOME", json!("${#x} {{ y }} {% z %} $HOME")),
    ] {
        assert_eq!(rendered(template), Ok(value), "{template}");
    }
}

#[test]
fn a_missing_key_is_named_with_its_nearest_neighbour() {
    let error = rendered("${{ tasks.build-it.output.stdot }}").unwrap_err();
    assert!(error.message.ends_with("`tasks.build-it.output` has no `stdot`"), "{error}");
    assert_eq!(error.hint, "did you mean `stdout`?");
}

#[test]
fn a_missing_value_is_never_quietly_false_or_empty() {
    for template in
        ["${{ inputs.x }}", "a${{ inputs.x }}", "${{ inputs.x == 1 }}", "${{ not inputs.x }}", "${{ [inputs.x] }}"]
    {
        assert!(rendered(template).is_err(), "{template}");
    }
}

#[test]
fn text_is_never_put_in_order_with_a_number() {
    assert!(rendered("${{ '7' > 100 }}").unwrap_err().message.contains("`| int`"));
    assert_eq!(rendered("${{ '7' | int >= 100 or inputs.n + 1 <= -4 or 'b' < 'a' }}"), Ok(json!(false)));
}

#[test]
fn text_that_spells_a_number_is_never_quietly_unequal_to_it() {
    for template in ["${{ '0\\n' == 0 }}", "${{ '7'!=-7 }}"] {
        assert!(rendered(template).unwrap_err().message.contains("`| trim | int`"), "{template}");
    }
    assert_eq!(rendered("${{ inputs.text != 0 and inputs.none != 0 and inputs.n + 1 == 4 }}"), Ok(json!(true)));
}

#[test]
fn an_expression_cannot_work_or_grow_without_bound() {
    for template in ["${{ 'x' * 10000000000 }}", "${{ ([1] * 99999999) | list }}", "${{ 'x' * 70000000 }}"] {
        assert!(rendered(template).is_err(), "{template}");
    }
}

#[test]
fn a_chain_of_filters_can_handle_all_that_a_command_captures() {
    let scope = Values(json!({ "inputs": { "log": "some line\n".repeat(100_000) } }));
    let template = "${{ inputs.log | trim | lower | replace('some', 'a') | split('\\n') | length }}";
    assert_eq!(Reading::Exact.value(&template.into(), &scope), Ok(json!(100_000)));
}
