//! Which agent gets a task, and which task goes first.

use super::team::{each, output, scripted};
use crate::support::Sandbox;

const AGENTS: &str = "agents:
  ann: { model: m, capabilities: [prose], instructions: You edit changelogs. }
  bob: { model: m, capabilities: [rust, review], toolPreset: readwrite, disallowedTools: [file_write] }
  cat: { backend: { kind: process, command: cat, effect: none }, capabilities: [sql] }
";

/// Who gets each task. All that are ready are assigned in one step, before any has ended.
#[track_caller]
fn assignees(scheduling: &str, tasks: &[&str]) -> String {
    let tasks: String = tasks.iter().enumerate().map(|(n, keys)| format!("  - {{ id: t{n}, {keys} }}\n")).collect();
    let sandbox = scripted(&format!("{AGENTS}scheduling: {{ {scheduling} }}\ntasks:\n{tasks}"));
    output(&sandbox);
    each(&sandbox, "assignee").join(" ")
}

#[test]
fn round_robin_takes_each_agent_in_turn() {
    assert_eq!(assignees("strategy: round-robin", &["prompt: Go."; 4]), "ann bob cat ann");
}

#[test]
fn least_busy_counts_the_tasks_that_name_their_agent_too() {
    let tasks = ["prompt: Go., agent: ann", "prompt: Go., agent: cat", "prompt: Go.", "prompt: Go."];
    assert_eq!(assignees("strategy: least-busy", &tasks), "ann cat bob ann");
}

#[test]
fn capability_match_prefers_capabilities_to_instructions_and_rotates_with_neither() {
    let tasks = ["prompt: Tune the SQL.", "prompt: Edit changelogs about rust.", "prompt: Edit changelogs."];
    assert_eq!(assignees("strategy: capability-match", &tasks), "cat bob ann");
    assert_eq!(assignees("strategy: capability-match", &["prompt: Go."; 3]), "ann bob cat");
}

#[test]
fn composite_weighs_fit_against_load() {
    let tasks = ["prompt: Write rust."; 2];
    assert_eq!(assignees("strategy: composite", &tasks), "bob bob");
    assert_eq!(assignees("strategy: composite, weights: { fit: 0.2, load: 0.8 }", &tasks), "bob ann");
}

#[test]
fn every_strategy_ranks_only_the_eligible() {
    let tasks = [
        "prompt: Write prose., requires: { requiredTools: [file_edit] }",
        "prompt: Write prose., requires: { requiredBackend: process }",
        "prompt: Write prose., requires: { requiredCapabilities: [rust, review] }",
        "prompt: Tune the SQL., requires: { requiredProvider: fake, requiredCapabilities: [prose] }",
    ];
    for strategy in ["round-robin", "least-busy", "capability-match", "dependency-first", "composite"] {
        assert_eq!(assignees(&format!("strategy: {strategy}"), &tasks), "bob cat bob ann", "{strategy}");
    }
}

#[test]
fn by_default_the_task_that_blocks_the_most_starts_first() {
    for (scheduling, first) in [("", "root"), ("strategy: composite", "root"), ("strategy: round-robin", "leaf")] {
        let sandbox = Sandbox::with(&format!(
            "scheduling: {{ {scheduling} }}
runtime: {{ maxConcurrency: 1 }}
tasks:
  - {{ id: leaf, run: echo leaf >> order }}
  - {{ id: root, run: echo root >> order }}
  - {{ id: after, needs: [root], run: 'true' }}"
        ));
        output(&sandbox);
        assert_eq!(sandbox.read("order").lines().next(), Some(first), "{scheduling}");
    }
}

#[test]
fn requirements_are_checked_for_the_whole_plan_before_anything_runs() {
    for (keys, code) in [
        ("requires: { requiredCapabilities: [prose, rust] }", "NO_ELIGIBLE_AGENT"),
        ("requires: { requiredTools: [file_write] }", "NO_ELIGIBLE_AGENT"),
        ("requires: { requiredProvider: anthropic }", "NO_ELIGIBLE_AGENT"),
        ("agent: ann, requires: { requiredCapabilities: [rust] }", "ASSIGNEE_REQUIREMENTS_MISMATCH"),
    ] {
        let tasks = format!("tasks: [{{ id: a, run: touch ran }}, {{ id: b, needs: [a], prompt: Go., {keys} }}]");
        let sandbox = scripted(&format!("{AGENTS}{tasks}"));
        sandbox.json("run flow.yaml").exits(2).says("INVALID_TASK_REQUIREMENTS").says(code);
        assert!(!sandbox.path("ran").exists());
    }
}
