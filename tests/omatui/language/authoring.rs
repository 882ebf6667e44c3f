//! `init`, `graph` and `schema`, and the workflows that the manual prints.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::manual;
use crate::support::Sandbox;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn init_writes_a_workflow_that_runs_and_never_replaces_a_file() {
    let sandbox = Sandbox::new();
    sandbox.human("init").exits(0).says("run workflow.yaml");
    assert_eq!(sandbox.json("run workflow.yaml").exits(0).data()["output"], json!({ "greeting": "hello, world" }));
    sandbox.write("workflow.yaml", "mine");
    sandbox.human("init").exits(2).says("name a new file");
    assert_eq!(sandbox.read("workflow.yaml"), "mine");
}

const GRAPH: &str = r#"tasks:
  - { id: build, run: x, effect: idempotent }
  - { id: test, needs: build, run: x, foreach: { items: ['a"]; b', c] } }
  - { id: lint, needs: build, run: x, when: "true" }
  - { id: end, needs: [test, lint], uses: builtin.assign }
"#;

#[test]
fn the_graph_folds_an_expansion_into_the_task_that_was_written() {
    let sandbox = Sandbox::with(GRAPH);
    let drawing = "\
●    build  (command, effect: idempotent)
├─╮
● │  test  (fan-out of 2)
│ ●  lint  (command, when true)
├─╯
●  end  (assign)
";
    assert_eq!(sandbox.human("graph flow.yaml").exits(0).stdout, drawing);
    assert_eq!(sandbox.json("graph flow.yaml").data()["tasks"][1]["needs"], json!(["build"]));
    assert!(!sandbox.path(".omatui/ledger.db").exists());
}

#[test]
fn no_id_or_item_can_break_out_of_a_mermaid_label() {
    let chart = Sandbox::with(GRAPH).human("graph flow.yaml --format mermaid --expand").exits(0).stdout;
    let lines: Vec<&str> = chart.lines().map(str::trim).collect();
    assert_eq!(lines[..4], ["flowchart TD", r#"t0["build"]"#, r#"t1["test[a#34;]#59; b]"]"#, "t0 --> t1"]);
    assert_eq!(lines[lines.len() - 3..], [r#"t5["end"]"#, "t3 --> t5", "t4 --> t5"]);
}

#[test]
fn a_graph_too_wide_for_rails_lists_each_tasks_needs() {
    let items = json!(Vec::from_iter(0..100));
    let sandbox = Sandbox::with(&GRAPH.replace(r#"['a"]; b', c]"#, &items.to_string()));
    sandbox.human("graph flow.yaml --expand").exits(0).says("\ntest[99]  (command)  <- build\n");
}

#[test]
fn the_published_schema_is_the_one_that_the_binary_prints() {
    let (path, printed) = (Path::new(ROOT).join("docs/workflow.schema.json"), Sandbox::new().human("schema").exits(0));
    if std::env::var_os("OMATUI_BLESS").is_some() {
        return fs::write(path, printed.stdout).unwrap();
    }
    assert!(printed.stdout == fs::read_to_string(path).unwrap(), "it has drifted: run the tests with OMATUI_BLESS=1");
}

#[test]
fn the_schema_accepts_the_manual_and_the_examples_and_catches_a_slip() {
    let schema = jsonschema::validator_for(Sandbox::new().json("schema").data()).unwrap();
    let parse = |text: &str| serde_yaml::from_str::<Value>(text).unwrap();
    let examples =
        walkdir::WalkDir::new(Path::new(ROOT).join("workflows")).into_iter().map(|entry| entry.unwrap().into_path());
    let examples = examples.filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let examples = examples.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap()));
    for (source, workflow) in examples.chain(manual::workflows()) {
        let workflow = parse(&workflow);
        if workflow.get("tasks").is_some() {
            schema.validate(&workflow).unwrap_or_else(|error| panic!("{source}: {}: {error}", error.instance_path()));
        }
    }
    assert!(!schema.is_valid(&parse("tasks: [{ id: a, run: x, neds: [b] }]")));
    assert!(!schema.is_valid(&parse("tasks: [{ run: x }]")));
    assert!(schema.is_valid(&parse("tasks: [{ id: a, run: x, foreach: [1, 2] }]")));
}
