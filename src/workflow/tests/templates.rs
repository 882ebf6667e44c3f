//! What `${{ }}` means.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::workflow::spelling;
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
        "inputs": { "n": 3, "text": " a b\n", "list": [1, "two"], "none": null, "big": 9007199254740993u64, "0": "zero",
            "v": spelling::number("3.10"), "huge": spelling::number(&"9".repeat(43)), "nine": "9" },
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
fn a_number_is_written_as_it_was_spelled_even_beside_arithmetic() {
    for (template, value) in [
        ("${{ 'v' ~ inputs.v if inputs.n > 0 else '' }}", json!("v3.10")),
        ("${{ inputs.v ~ '-' ~ (inputs.n + 1) }}", json!("3.10-4")),
        ("${{ ('v' ~ inputs.v) | upper }}", json!("V3.10")),
        ("${{ (inputs.v | split('.'))[1] | int + 1 }}", json!(11)),
        ("${{ inputs.v == '3.10' and inputs.v != '3.1' and inputs.v > 3 }}", json!(true)),
        ("${{ inputs.huge == inputs.huge and inputs.huge != inputs.n }}", json!(true)),
        ("${{ inputs.n * inputs.n ~ '!' }}", json!("9!")),
    ] {
        assert_eq!(rendered(template), Ok(value), "{template}");
    }
}

#[test]
fn what_would_be_compared_or_computed_as_text_is_refused() {
    for expression in [
        "inputs.nine > inputs.text",
        "inputs.n <= inputs.nine",
        "inputs.nine in [9, 10]",
        "inputs.nine not in [9, 10]",
        "inputs.huge * 2",
        "inputs.huge < inputs.n",
    ] {
        assert!(rendered(&format!("${{{{ {expression} }}}}")).is_err(), "{expression}");
    }
    let sound = "${{ inputs.nine | int > inputs.n and inputs.nine > '1' and inputs.n not in [9, 10] }}";
    assert_eq!(rendered(sound), Ok(json!(true)));
}

#[test]
fn brackets_that_are_compared_give_a_value_in_a_condition_too() {
    let scope = Values(json!({ "inputs": { "no": "false" } }));
    assert_eq!(Reading::Condition.evaluate("(inputs.no or 'x') == 'false'", &scope), Ok(json!(true)));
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
