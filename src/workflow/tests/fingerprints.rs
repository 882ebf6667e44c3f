//! Which edits change which part of a task's definition.

use serde_json::json;

use super::helpers::{plan, task, write};
use crate::workflow::contract::satisfies;
use crate::workflow::{Given, Part, load, output_contract, parts};

const FLOW: &str = "
policy: { processAllowlist: [sh, git], writableRoots: [out, docs] }
providers: { p: { kind: fake } }
tools: { look: { run: ./look.sh, effect: none } }
agents:
  writer: { model: small, instructions: Be brief., tools: [look], maxTurns: 3 }
  judge: { model: tiny }
  idle: { model: unused }
tasks:
  - { id: build, title: Build, run: make all, env: { A: '1' }, reads: [a, b], timeoutSeconds: 5, effect: once }
  - { id: save, uses: builtin.write, with: { path: out/a, content: hi } }
  - { id: ask, prompt: Describe it, agent: writer, verify: { judges: [judge] } }
";

/// `task: part` for every part that the edit changes.
fn changed(from: &str, to: &str) -> Vec<String> {
    assert!(FLOW.contains(from), "{from}");
    let all = |text: &str| {
        let plan = plan(text);
        let named = plan.tasks.iter().flat_map(|(_, task)| {
            parts(&plan, task, None, &plan)
                .into_iter()
                .map(|Part { name, text }| (format!("{}: {name}", task.id), text))
        });
        named.collect::<std::collections::BTreeSet<_>>()
    };
    let mut names: Vec<String> =
        (&all(FLOW) ^ &all(&FLOW.replace(from, to))).into_iter().map(|(name, _)| name).collect();
    names.dedup();
    names
}

#[test]
fn an_edit_changes_the_one_part_that_it_touches() {
    for (from, to, part) in [
        ("make all", "make test", "build: command"),
        ("run: make all", "run: [sh, -ec, make all]", "build: command"),
        ("A: '1'", "A: { env: '1' }", "build: env"),
        ("title: Build", "cwd: sub", "build: cwd"),
        ("title: Build", "output: json", "build: output"),
        ("title: Build", "when: 'true'", "build: when"),
        ("title: Build", "trigger: always", "build: trigger"),
        ("[a, b]", "[a]", "build: reads"),
        ("content: hi", "content: ho", "save: with"),
        ("[out, docs]", "[docs]", "save: policy"),
        ("Describe it", "Praise it", "ask: prompt"),
        ("Be brief.", "Be kind.", "ask: instructions"),
        ("small", "large", "ask: model"),
        ("maxTurns: 3", "maxTurns: 4", "ask: limits"),
        ("./look.sh", "./peek.sh", "ask: tools"),
        ("tiny", "huge", "ask: judge: model"),
    ] {
        assert_eq!(changed(from, to), [part], "{from} -> {to}");
    }
}

#[test]
fn what_cannot_change_a_result_is_no_part() {
    for (from, to) in [
        ("title: Build", "title: Other, retry: { maxAttempts: 3 }, approval: always, probe: p, compensate: { run: u }"),
        ("title: Build", "trigger: all-succeeded, output: text"),
        ("timeoutSeconds: 5, effect: once", "timeoutSeconds: 9, effect: none"),
        ("effect: none", "effect: once"),
        ("[a, b]", "[b, a]"),
        ("[sh, git]", "[sh]"),
        ("[out, docs]", "[out]"),
        ("unused", "other"),
        ("policy: {", "runtime: { maxConcurrency: 2 }\npolicy: { approval: always,"),
    ] {
        assert_eq!(changed(from, to), [""; 0], "{from} -> {to}");
    }
}

#[test]
fn instructions_are_named_for_their_file_and_nothing_for_its_folder() {
    let parts_in_a_new_folder = || {
        let folder = tempfile::tempdir().unwrap();
        write(&folder, "writer.md", "Be brief.");
        let file = write(&folder, "flow.yaml", FLOW.replace("instructions: Be brief.", "instructionsFile: writer.md"));
        let plan = load(&file, &Given::default()).unwrap().plan;
        parts(&plan, task(&plan, "ask"), None, &plan)
    };
    let part = Part { name: "instructions (writer.md)".to_owned(), text: "Be brief.".to_owned() };
    assert!(parts_in_a_new_folder().contains(&part));
    assert_eq!(parts_in_a_new_folder(), parts_in_a_new_folder());
}

#[test]
fn a_contract_holds_both_the_tasks_schema_and_its_agents() {
    let plan = plan(
        "providers: { p: { kind: fake } }
agents: { w: { model: m, structuredOutput: { $ref: '#/$defs/it', $defs: { it: { required: [a] } } } } }
tasks: [{ id: t, prompt: x, outputSchema: { $ref: '#/$defs/it', $defs: { it: { required: [b] } } } }]",
    );
    let contract = output_contract(&plan, task(&plan, "t"), Some("w")).unwrap();
    let verdicts = [json!({ "a": 1 }), json!({ "b": 1 }), json!({ "a": 1, "b": 1 })]
        .map(|output| satisfies(&contract, &output).is_ok());
    assert_eq!(verdicts, [false, false, true]);
}
