//! Files as people save and write them mean the same as clean ones.

use serde_json::json;

use super::helpers::{load_with, plan, refused, task, write};
use crate::workflow::{Given, TextOr, Work, line_of, load, looks_like_workflow, spelling};

const CLEAN: &str = r#"name: café
tasks:
  - id: build
    run: "true"
    env: { VERSION: "1.10", DEBUG: "false", MODE: "0755" }
    timeoutSeconds: 5
  - id: ship
    needs: [build]
    run: [echo, "1.0", "~", "😀"]
    timeoutSeconds: 5
"#;

#[test]
fn respellings_give_the_same_plan() {
    let json = r#"{"name": "café", "tasks": [
        {"id": "build", "run": "true", "env": {"VERSION": "1.10", "DEBUG": false, "MODE": "0755"}, "timeoutSeconds": 5},
        {"id": "ship", "needs": ["build"], "run": ["echo", "1.0", "~", "😀"], "timeoutSeconds": 5.0, "title": null}]}"#;
    for respelled in [
        CLEAN.replace('"', ""),
        CLEAN.replace('"', "'"),
        CLEAN.replace("[build]", "build"),
        CLEAN.replace("[build]", "[build, build]"),
        CLEAN.replace("needs", "dependsOn").replace("id:", "key:"),
        CLEAN.replace(": 5", ": \"5\""),
        CLEAN.replace('\n', "  \r\n"),
        CLEAN.replace('\n', " # a comment\n\n"),
        format!("---\n{CLEAN}...\n"),
        format!("%YAML 1.2\n---\n{CLEAN}---\n"),
        format!("inputs:\nagents:\n{CLEAN}    reads:\n"),
        format!("x-slow: &slow {{ timeoutSeconds: 5, run: no }}\n{}", CLEAN.replace("timeoutSeconds: 5", "<<: *slow")),
        json.to_owned(),
        json.replace("        ", "\t"),
        json.replace('😀', r"\ud83d\ude00"),
    ] {
        assert_eq!(plan(&respelled), plan(CLEAN), "{respelled}");
    }
}

#[test]
fn encodings_and_paths_do_not_count() {
    let folder = tempfile::Builder::new().prefix("mes données ").tempdir().unwrap();
    let marked = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [marked.as_bytes().to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let path = write(&folder, "é a.yaml", bytes);
        assert_eq!(load(&path, &Given::default()).unwrap().plan, plan(CLEAN));
        assert_eq!(line_of(&path, "ship"), Some(7));
        assert!(looks_like_workflow(&path));
    }
}

#[test]
fn other_files_do_not_look_like_workflows() {
    let folder = tempfile::tempdir().unwrap();
    assert!(!looks_like_workflow(&write(&folder, "ci.yaml", "jobs:\n  test:\n    steps:\n      - id: a\n")));
    assert!(!looks_like_workflow(&write(&folder, "deno.json", r#"{"tasks": {"dev": "deno run"}}"#)));
    assert!(!looks_like_workflow(&write(&folder, "notes.txt", CLEAN)));
}

#[test]
fn a_number_in_env_keeps_its_spelling() {
    let plan = plan("tasks: [{ id: a, run: x, env: { A: 1.10, B: 007, C: 1e3, D: 0x1F, E: True, F: .inf, G: } }]");
    let Work::Command(command) = &task(&plan, "a").work else { panic!() };
    let expected = ["1.10", "007", "1e3", "0x1F", "True", ".inf", ""].map(|text| TextOr::Text(text.to_owned()));
    assert!(command.env.values().eq(&expected), "{:?}", command.env);
}

#[test]
fn a_number_among_data_keeps_its_spelling_and_a_setting_is_a_plain_number() {
    let text =
        "inputs: { version: 1.10 }\ntasks: [{ id: a, run: x, timeoutSeconds: 1.50, outputSchema: { maximum: 1e3 } }]";
    let workflow = load_with(text, &Given::default()).unwrap();
    let only = task(&workflow.plan, "a");
    assert_eq!((spelling::json(&workflow.plan.inputs["version"]).as_str(), workflow.warnings.0.len()), ("1.10", 0));
    assert_eq!((only.timeout_seconds, only.output_schema.as_deref()), (Some(1.5), Some(&json!({ "maximum": 1000.0 }))));
}

#[test]
fn duplicate_keys_and_tabs_are_named() {
    let duplicate = refused("tasks:\n  - id: a\n    run: x\n    run: y\n", "duplicate key `run`");
    assert_eq!(duplicate.position.unwrap().line, 4);
    refused("tasks:\n  - id: a\n    run: x\n    env: { A: 1, A: 2 }\n", "duplicate key `A`");
    refused(r#"{"name": "\ud83d\ude00", "name": "b", "tasks": [{"id": "a", "run": "x"}]}"#, "duplicate key `name`");
    refused("tasks:\n\t- id: a\n", "a tab is used for indentation");
    refused("tasks: [{ id: a, run: x }]\n---\ntasks: []\n", "second document");
}

#[test]
fn what_comes_with_copying_from_a_page_is_named() {
    refused("```yaml\ntasks: [{ id: a, run: x }]\n```\n", "Markdown fence");
    refused("// a note\n{\"tasks\": [{ \"id\": \"a\", \"run\": \"x\" }]}", "`//` starts no comment");
    let after_a_key = refused("name:\u{a0}n\ntasks: [{ id: a, run: x }]", "no-break space");
    assert_eq!(after_a_key.position.unwrap().line, 1);
    refused("tasks: [{ id: a, run: x, env: { A:\u{a0}1 } }]", "no-break space");
    plan("tasks:\n  - id: a\n    run: |\n      echo Note:\u{a0}bien\n");
}

#[test]
fn a_list_of_items_stands_for_a_whole_foreach() {
    let with = |foreach: &str| plan(&format!("inputs: {{ l: [a] }}\ntasks: [{{ id: a, run: x, foreach: {foreach} }}]"));
    for items in ["[a, { b: 1 }]", "'${{ inputs.l }}'"] {
        assert_eq!(with(items), with(&format!("{{ items: {items} }}")));
    }
}

#[test]
fn a_switch_is_never_given_text_that_would_count_as_true() {
    for raw in ["no", "False", "off"] {
        let given = Given { inputs: [("deploy".to_owned(), raw.to_owned())].into(), ..Given::default() };
        let errors = load_with("inputs: { deploy: false }\ntasks: [{ id: a, run: x }]", &given).unwrap_err();
        assert_eq!(errors.0[0].hint, "write `deploy=true` or `deploy=false`");
    }
}

#[test]
fn a_given_input_is_json_and_is_never_respelled() {
    let text = "inputs: { version: '1', ratio: 1, list: [], word: a }\ntasks: [{ id: a, run: x }]";
    let raw = [("version", "1.10"), ("ratio", "1.50"), ("list", "[1, 2]"), ("word", "${{ 1 }} x")];
    let inputs = raw.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let workflow = load_with(text, &Given { inputs, ..Given::default() }).unwrap();
    assert_eq!(
        spelling::json(&workflow.plan.inputs.into()),
        r#"{"list":[1,2],"ratio":1.50,"version":"1.10","word":"${{ 1 }} x"}"#
    );
}

#[test]
fn a_typed_input_must_be_declared_and_a_carried_one_may_lapse() {
    let text = "inputs: { version: a, other: b }\ntasks: [{ id: a, run: x }]";
    let carried = json!({ "version": 2, "gone": 1 }).as_object().unwrap().clone();
    let workflow = load_with(text, &Given { carried, ..Given::default() }).unwrap();
    assert_eq!(json!(workflow.given), json!({ "version": 2 }));
    assert_eq!(json!(workflow.plan.inputs), json!({ "version": 2, "other": "b" }));
    let slip = Given { inputs: [("verison".to_owned(), "2".to_owned())].into(), ..Given::default() };
    assert_eq!(load_with(text, &slip).unwrap_err().0[0].hint, "did you mean `version`?");
}
