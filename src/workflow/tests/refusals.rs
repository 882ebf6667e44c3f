//! What is refused before a run, each with one error that says why.

use super::helpers::{errors, plan, refused, task};
use crate::workflow::limits;
use crate::workflow::problem::Code;

const TEAM: &str = "
inputs: { version: a }
providers: { p: { kind: fake } }
agents:
  writer: { provider: p, model: m, capabilities: [prose], toolPreset: readonly }
  judge: { provider: p, model: m }
";

#[test]
fn each_slip_in_a_task_has_one_error() {
    for (keys, expected) in [
        ("", "has nothing to do"),
        ("run: x, prompt: y", "only one of"),
        ("run: ''", "command is empty"),
        ("run: []", "command is empty"),
        ("run: x, neds: [first]", "did you mean `needs`?"),
        ("command: x", "did you mean `run`?"),
        ("run: x, timeout: 3", "did you mean `timeoutSeconds`?"),
        ("run: x, name: Tidy up", "did you mean `title`?"),
        ("run: [make all, make test]", "one program and its arguments"),
        ("run: x, needs: 'first, other'", "`[first, other]`"),
        ("run: x, retry: 3", "its keys are maxAttempts, backoffMs, backoffFactor"),
        ("run: x, env: { A: [1, 2] }", "neither text nor a secret"),
        ("run: [x, '${{ item }}'], foreach: [a, b]", "did you mean `vars.item`?"),
        ("run: x, when: version", "did you mean `inputs.version`?"),
        ("run: x, needs: [frist]", "did you mean `first`?"),
        ("run: x, needs: [t]", "t -> t"),
        ("run: 'echo ${{ inputs.version }}'", r#"env: { VERSION: "${{ inputs.version }}" }"#),
        ("run: 'cat ${{ inputs.path }}'", "env: { VALUE:"),
        ("run: x, probe: 'p ${{ inputs.version }}'", "data into code"),
        ("run: x, compensate: { run: 'u ${{ inputs.version }}' }", "data into code"),
        ("run: x, cwd: '${{ inputs.version }}'", "not evaluated in `cwd`"),
        ("run: [x, '${{ tasks.first.output }}']", "add `first` to `needs`"),
        ("run: [x, '${{ tasks.frist.output }}']", "did you mean `first`?"),
        ("run: [x, '${{ tasks.first.stdout }}'], needs: first", "tasks.first.output.stdout"),
        ("run: [x, '${{ inputs.verison }}']", "did you mean `version`?"),
        ("run: [x, '${{ vars.item }}']", "no variable `item`"),
        ("run: [x, '${{ input.version }}']", "did you mean `inputs`"),
        ("run: [x, '${{ inputs.version | uper }}']", "did you mean `upper`?"),
        ("run: [x, '${{ inputs.version']", "never closed"),
        ("run: x, vars: { a: 1, b: '${{ vars.a }}' }", "no variable `a`"),
        ("run: x, when: '${{ inputs.version }} == a'", "one whole expression"),
        ("run: x, when: 'inputs.version && true'", "`and`"),
        ("run: x, env: [A=1]", "expected a map"),
        ("run: x, timeoutSeconds: 0", "a timeout is more than 0"),
        ("run: x, timeoutSeconds: 1e300", "at most ten years"),
        ("run: x, timeoutSeconds: soon", "expected a number"),
        ("run: x, retry: { maxAttempts: 0 }", "1 or more"),
        ("run: x, retry: { backoffFactor: 0.5 }", "from 1 to 1000"),
        ("run: x, effect: onse", "did you mean `once`?"),
        ("run: x, notAppliedExitCodes: [3]", "only for `effect: once`"),
        ("run: x, effect: once, notAppliedExitCodes: [0]", "from 1 to 255"),
        ("run: x, reads: ['src/[']", "not a glob"),
        ("run: x, artifacts: [../out]", "inside the workspace"),
        ("run: x, outputSchema: { type: strng }", "not a valid JSON Schema"),
        ("run: x, outputSchema: { $ref: other.json }", "not a valid JSON Schema"),
        ("run: x, checkpoint: { path: c.json, iteration: step }", "write `/step`"),
        ("run: x, runsOn: q, artifacts: [a]", "a task with `runsOn`"),
        ("run: x, with: { a: 1 }", "`with` has no meaning"),
        ("run: x, agent: writer", "only a task with `prompt`"),
        ("run: x, metadata: { apiKey: a }", "looks like a credential"),
        ("run: x, metadata: { oma.x: a }", "reserved"),
        ("run: x, metadata: { a: [1, b] }", "does not fit"),
        ("run: x, metadata: { 1a: b }", "cannot be a key"),
        ("run: x, foreach: { items: [a, b], maxItems: 1 }", "raise `maxItems`"),
        ("run: x, foreach: { items: '${{ inputs.version }}' }", "must be a list"),
        ("run: x, foreach: { items: '${{ tasks.first.output }}' }", "add `first` to `needs`"),
        ("run: x, foreach: { items: [a] }, vars: { item: 1 }", "already sets `vars.item`"),
        ("run: x, when: 'true', loop: { maxIterations: 2, while: 'true' }", "no meaning on a loop"),
        ("prompt: x, effect: none", "`effect` has no meaning"),
        ("prompt: x, agent: writter", "did you mean `writer`?"),
        ("prompt: x, requires: { requiredTools: [bash] }", "`writer` lacks the tool `bash`"),
        ("prompt: x, agent: judge, requires: { requiredCapabilities: [prose] }", "lacks the capability `prose`"),
        ("prompt: x, verify: { judges: [jugde] }", "did you mean `judge`?"),
        ("prompt: x, verify: { judges: [judge], quorum: 2 }", "quorum of 2"),
        ("uses: builtin.asign", "did you mean `builtin.assign`?"),
        ("uses: assign", "`action:NAME`"),
        ("uses: 'action:none'", "no action `none`"),
        ("uses: 'workflow:none'", "no sub-workflow `none`"),
        ("uses: mcp.call", "needs a declared action"),
        ("uses: builtin.write, with: { path: a }", "needs `content`"),
        ("uses: builtin.assert, with: { that: 1 == 1 }", "must be a boolean"),
        ("uses: builtin.memory.write, with: { key: '${{ inputs.version }}' }", "needs `memoryWrites`"),
        ("uses: router", "needs `route`"),
        (
            "uses: router, route: { select: '${{ 1 }}', cases: [{ equals: 1, tasks: [first] }] }",
            "does not need its router",
        ),
    ] {
        let error = refused(&format!("{TEAM}tasks:\n  - {{ id: first, run: x }}\n  - {{ id: t, {keys} }}\n"), expected);
        assert_eq!(error.position.map(|at| at.line), Some(9), "{keys}");
    }
}

#[test]
fn each_slip_in_the_settings_has_one_error() {
    for (settings, expected) in [
        ("runtime: { maxConcurrency: 5000 }", "at most 1024"),
        ("runtime: { budgets: { maxTasks: 1 } }", "budget `maxTasks` of 1"),
        ("scheduling: { weights: { fit: 0, load: 0 } }", "not both 0"),
        ("policy: { workspaceRoot: no-such-folder }", "no folder"),
        ("outputs: { a: '${{ tasks.c.output }}' }", "no task `c`"),
        ("providers: { p: { kind: openai_compatible } }", "`endpoint` is missing"),
        ("providers: { p: { kind: openai, endpoint: 'localhost:80' } }", "not an HTTP URL"),
        ("providers: { p: { kind: azure_openai } }", "`endpoint` is missing"),
        ("agents: { w: { instructions: hi } }", "has no `provider`"),
        ("agents: { w: { backend: { kind: process, command: c }, instructionsFile: none.md } }", "cannot read"),
        ("agents: { w: { backend: { kind: process, command: c }, tools: [grpe] } }", "did you mean `grep`?"),
        ("providers: { p: { kind: fake } }\nagents: { w: { model: m, reasoning: { effort: low } } }", "`reasoning`"),
        (
            "runtime: { budgets: { maxCostMicrousd: 1 } }\nproviders: { p: { kind: fake } }\nagents: { w: { model: m } }",
            "the price of `p/m`",
        ),
        ("tools: { t: { description: d } }", "exactly one of `run`, `mcp` and `kind`"),
        ("tools: { t: { run: 'x ${{ vars.a }}' } }", "data into code"),
        ("tools: { t: { mcp: s } }", "no MCP server `s`"),
        ("mcpServers: { s: { args: [a] } }", "exactly one of `command` and `url`"),
        ("subworkflows: { s: { tasks: [{ id: x, needs: [a], run: x }] } }", "no task `a`"),
        ("subworkflows: { s: { tasks: [{ id: x, uses: 'workflow:s' }] } }", "s -> s"),
        ("gate: round\nrecovery: { mode: repairable }", "excludes"),
        ("recovery: { approval: atuo }", "did you mean `auto`?"),
        ("recovery: { replanner: { run: x, operator: true } }", "exactly one of `rules`"),
        ("recovery: { replanner: { agent: w } }", "no agent `w`"),
        ("recovery: { replanner: { rules: [{ task: zz, patch: { reason: r } }] } }", "no task `zz`"),
        (
            "recovery: { replanner: { rules: [{ task: a, patch: { reason: r, addTasks: [{ key: b, run: x }] } }] } }",
            "already a task `b`",
        ),
        ("recovery: { actions: { fix: { validate: x } } }", "exactly one of `run` and `uses"),
        ("recovery: { diagnostics: [{ action: fix }] }", "no recovery action `fix`"),
        (
            "recovery: { actions: { fix: { run: x } }, diagnostics: [{ match: { stderr: '(' }, action: fix }] }",
            "not a regular expression",
        ),
        ("memory: { longTerm: { provider: redis } }", "sqlite"),
    ] {
        let error = refused(&format!("{settings}\ntasks: [{{ id: a, run: x }}, {{ id: b, run: x }}]"), expected);
        assert!(error.position.is_some(), "{settings}");
    }
}

#[test]
fn tasks_that_are_written_under_their_names_are_told_to_be_a_list() {
    refused("tasks:\n  build: { run: x }\n  test: { run: y }", "start each item with `- `");
}

#[test]
fn every_error_of_a_file_is_reported_at_once_and_none_for_anothers_sake() {
    let text = "tasks:
  - id: a
    run: x
    timeoutSeconds: soon
    neds: [b]
  - run: y
  - { id: b, needs: [zz], run: x }
  - { id: b, effect: sometimes, run: x }
";
    let lines: Vec<usize> = errors(text).into_iter().map(|error| error.position.unwrap().line).collect();
    assert_eq!(lines, [4, 5, 6, 7, 8, 8]);
}

#[test]
fn a_cycle_is_shown_as_its_path_and_nothing_more() {
    let text = "tasks: [{id: z, needs: a, run: x}, {id: a, needs: b, run: x}, {id: b, needs: c, run: x}, {id: c, needs: a, run: x}]";
    assert_eq!(refused(text, "cycle: a -> b -> c -> a (").code, Code::Cycle);
}

#[test]
fn unordered_writers_of_one_memory_key_conflict_only_if_tasks_run_together() {
    let write = "uses: builtin.memory.write, with: { key: k, value: 1 }";
    let tasks = |needs: &str| {
        format!("tasks: [{{id: a, {write}}}, {{id: m, needs: a, run: x}}, {{id: b, needs: [{needs}], {write}}}]")
    };
    assert_eq!(refused(&tasks(""), "`a` and `b` both write `memory.k`").code, Code::MemoryConflict);
    plan(&tasks("m"));
    plan(&format!("runtime: {{ maxConcurrency: 1 }}\n{}", tasks("")));
}

#[test]
fn a_key_written_in_the_file_is_never_shown() {
    let error = refused(
        "providers: { p: { kind: openai, credential: hunter2-abc } }\ntasks: [{ id: a, run: x }]",
        "never written",
    );
    assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
}

#[test]
fn credentials_in_metadata_are_redacted() {
    let plan = plan(
        "tasks: [{ id: a, run: x, metadata: { n: [use sk-abcdefgh12 now, 'https://u:pw@h/?token=t0&a=1', task-12345678] } }]",
    );
    let expected = ["use [redacted] now", "https://[redacted]@h/?token=[redacted]&a=1", "task-12345678"];
    assert_eq!(task(&plan, "a").metadata["n"], serde_json::json!(expected));
}

#[test]
fn input_past_a_limit_is_refused_without_being_built() {
    let numbers = format!("{:?}", Vec::from_iter(0..1000));
    let nested = (0..=limits::NESTING)
        .map(|depth| format!("  s{depth}: {{ tasks: [{{ id: t, uses: 'workflow:s{}' }}] }}\n", depth + 1));
    let laughs = (1..12).map(|level| format!("x-{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let megabyte = "x".repeat(1 << 20);
    for text in [
        format!("tasks: [{{ id: a, run: x, matrix: {{ axes: {{ a: {numbers}, b: {numbers}, c: {numbers} }} }} }}]"),
        "tasks: [{ id: a, run: x, loop: { maxIterations: 4000000000, while: 'true' } }]".to_owned(),
        format!("tasks: [{{ id: a, run: {megabyte}, foreach: {{ items: {numbers} }} }}]"),
        format!("subworkflows:\n{}  s17: {{}}\ntasks: [{{ id: t, uses: 'workflow:s0' }}]", String::from_iter(nested)),
        format!("x-0: &a0 [1]\n{}", String::from_iter(laughs)),
        format!("x-a: &a {megabyte}\nx-b: [{}]", "*a, ".repeat(1000)),
        format!("inputs: {}", "[".repeat(1_000_000)),
    ] {
        assert_eq!(errors(&text)[0].code, Code::LimitExceeded, "{text:.80}");
    }
}

#[test]
fn brackets_that_are_only_text_are_not_taken_for_nesting() {
    plan(&format!("tasks: [{{ id: a, run: 'printf {}' }}]", r"\033[31m".repeat(3000)));
}
