//! Inputs that declare what they take, and the run's own times.

use serde_json::{Value, json};

use crate::support::Sandbox;

const TYPED: &str = r"inputs:
  name: { type: string, required: true, pattern: '[a-z0-9.]+' }
  count: { type: integer, default: 3, minimum: 1, maximum: 9 }
  ratio: { type: number, default: 0.5 }
  dry: { type: boolean, default: false }
  region: { type: choice, options: [eu, us], default: eu }
  day: { type: date, default: 2026-01-31 }
  hosts: { type: list, default: [] }
  extra: { type: object, default: {} }
  plain: 7
tasks: [{ id: a, uses: builtin.assign, with: { all: '${{ inputs }}' } }]
outputs: { all: '${{ tasks.a.output.output.all }}' }";

fn inputs_of(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("run flow.yaml {arguments}")).exits(0).data()["output"]["all"].clone()
}

#[test]
fn each_value_arrives_as_its_type() {
    let given = r#"--input name=1.10 --input count=9 --input ratio=2 --input dry=true --input region=us
        --input day=2028-02-29 --input 'hosts=["a"]' --input 'extra={"k":1}'"#;
    let all = json!({
        "name": "1.10", "count": 9, "ratio": 2, "dry": true, "region": "us", "day": "2028-02-29", "hosts": ["a"],
        "extra": { "k": 1 }, "plain": 7,
    });
    assert_eq!(inputs_of(&Sandbox::with(TYPED), given), all);
}

#[test]
fn a_wrong_or_missing_value_is_refused_before_the_run_starts_with_what_the_input_takes() {
    let sandbox = Sandbox::with(TYPED);
    for (given, takes) in [
        ("name=Ada", "[a-z0-9.]+"),
        ("count=0", "from 1 to 9"),
        ("count=2.5", "whole number"),
        ("ratio=half", "number"),
        ("dry=maybe", "true"),
        ("region=asia", "us"),
        ("day=2026-02-30", "date"),
        ("hosts=a", "list"),
        ("extra=[]", "object"),
        ("plain=seven", "number"),
    ] {
        let name = given.split('=').next().unwrap();
        let others = if name == "name" { "" } else { "--input name=ada" };
        sandbox
            .human(&format!("run flow.yaml {others} --input {given}"))
            .exits(2)
            .says(&format!("`{name}`"))
            .says(takes);
    }
    sandbox.human("run flow.yaml").exits(2).says("--input name=");
    assert!(sandbox.run_ids().is_empty());
    sandbox.human("check flow.yaml").exits(0).says("name");
    sandbox.human("graph flow.yaml").exits(0);
}

#[test]
fn a_wrong_declaration_is_an_error_in_the_file() {
    for (declaration, says) in [
        ("{ type: integr }", "integer"),
        ("{ type: choice }", "options"),
        ("{ type: choice, options: [a], default: b }", "one of a, not `b`"),
        ("{ type: integer, default: 0, minimum: 1 }", "1"),
        ("{ type: string, pattern: '(' }", "pattern"),
    ] {
        let sandbox = Sandbox::with(&format!("inputs: {{ x: {declaration} }}\ntasks: [{{ id: a, run: 'true' }}]"));
        sandbox.human("check flow.yaml").exits(2).says(says);
    }
}

#[test]
fn githubs_spelling_works_and_any_other_mapping_is_a_default() {
    let sandbox = Sandbox::with(TYPED);
    let declared =
        "inputs:\n  tag: { description: The tag, required: true }\n  db: { type: postgres, port: 5432 }\ntasks";
    sandbox.write("flow.yaml", format!("{declared}{}", TYPED.split_once("tasks").unwrap().1));
    sandbox.json("run flow.yaml").exits(2);
    assert_eq!(
        inputs_of(&sandbox, "--input tag=10"),
        json!({ "tag": "10", "db": { "type": "postgres", "port": 5432 } })
    );
}

#[test]
fn a_file_of_inputs_is_yaml_or_json_and_the_command_line_wins_over_it() {
    let sandbox = Sandbox::with(TYPED);
    for text in ["\u{feff}name: 1.10\r\ncount: 4\r\nregion: us\r\n", r#"{"name": "1.10", "count": 4, "region": "us"}"#]
    {
        sandbox.write("values", text);
        let all = inputs_of(&sandbox, "--inputs-file values --input count=5");
        assert_eq!([&all["name"], &all["count"], &all["region"]], [&json!("1.10"), &json!(5), &json!("us")]);
    }
    for (text, says) in [("name: a\ncuont: 4", "count"), ("name: a\ncount: many", "whole number"), ("[1]", "values")] {
        sandbox.write("values", text);
        sandbox.human("run flow.yaml --inputs-file values").exits(2).says(says);
    }
}

#[test]
fn a_repair_keeps_the_inputs_and_checks_new_ones() {
    let sandbox = Sandbox::with(
        "inputs: { n: { type: integer, required: true } }\ntasks: [{ id: a, run: [test, '${{ inputs.n }}', -gt, '1', -o, -e, mended], effect: none }]",
    );
    sandbox.json("run flow.yaml --input n=1").exits(4);
    sandbox.human("repair flow.yaml last --input n=two").exits(2).says("whole number");
    sandbox.write("mended", "");
    sandbox.json("repair flow.yaml last").exits(0);
}

#[test]
fn a_repair_has_the_times_of_the_lineages_first_run() {
    let sandbox = Sandbox::with(
        "tasks:
  - id: load
    env: { TIMES: '${{ run.startedAt }} ${{ run.scheduledAt }}' }
    run: echo $TIMES >> times; test -e mended
    effect: none",
    );
    sandbox.json("run flow.yaml").exits(4);
    let first = sandbox.read("times");
    let (started, scheduled) = first.trim().split_once(' ').unwrap();
    assert_eq!(started, scheduled);
    let next_second = started.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(1);
    super::helpers::wait_until_past(&json!(next_second.to_string()));
    sandbox.write("mended", "");
    sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(sandbox.read("times"), first.repeat(2));
}

#[test]
fn the_date_filter_takes_a_format_a_zone_and_days() {
    let sandbox = Sandbox::with(
        r#"schedule: { cron: "30 0 * * *", timezone: Europe/Berlin }
tasks: [{ id: a, run: "true" }]
outputs:
  own: ${{ run.scheduledAt | date }}
  before: ${{ run.scheduledAt | date(days=-1) }}
  utc: ${{ run.scheduledAt | date('%d %H:%M', zone='UTC') }}"#,
    );
    let run = sandbox.json("run flow.yaml --slot 2026-03-30T00:30").exits(0);
    assert_eq!(run.data()["output"], json!({ "own": "2026-03-30", "before": "2026-03-29", "utc": "29 22:30" }));
}
