//! Which tasks run again, and why.

use serde_json::json;

use super::helpers::{CHECK, blocked, executes, failed, mend, planned, texts};
use crate::support::Sandbox;

const REPAIR: &str = "repair flow.yaml last";
const RESTART: &str = "repair flow.yaml last --restart-successful";

/// The ids of a fan-out's or a loop's tasks, then its own.
fn family(sandbox: &Sandbox, parent: &str) -> Vec<String> {
    let inspection = sandbox.inspect("last");
    let ids = inspection["tasks"].as_array().unwrap().iter().map(|task| task["taskId"].as_str().unwrap());
    ids.filter(|id| id.starts_with(parent)).map(str::to_owned).collect()
}

#[test]
fn the_roots_are_what_failed_changed_or_is_new_and_nothing_below_those() {
    let (sandbox, _) = failed(&format!(
        "tasks:
  - {{ id: same, run: 'true' }}
  - {{ id: gone, run: echo gone, effect: none }}
  - {{ id: edited, needs: [same], run: echo one, effect: none }}
  - {{ id: check, needs: [same], {CHECK} }}
  - {{ id: last, needs: [edited, check], run: 'true' }}"
    ));
    mend(&sandbox);
    sandbox.edit("flow.yaml", "echo one", "echo two");
    sandbox.edit("flow.yaml", "{ id: gone, run: echo gone, effect: none }", "{ id: new, run: echo new }");
    let plan = sandbox.json(&format!("{RESTART} --plan")).exits(0);
    let lists = ["repairRoots", "reusedTasks", "newTasks", "removedTasks", "changedTasks"];
    let expected: [&[&str]; 5] = [&["new", "edited", "check"], &["same"], &["new"], &["gone"], &["edited"]];
    assert_eq!(lists.map(|key| texts(&plan.data()[key])), expected);
    assert_eq!(plan.data()["estimatedFreshEffects"], 4);
    assert_eq!(sandbox.json("runs").data()["runs"].as_array().unwrap().len(), 1);
    executes(&sandbox, RESTART, &texts(&plan.data()["rerunTasks"]));
}

#[test]
fn what_cannot_change_a_result_is_no_reason_to_run_again() {
    let (sandbox, _) = failed(&format!(
        "tasks:
  - {{ id: build, run: echo $A$B, env: {{ A: a, B: b }} }}
  - {{ id: check, needs: [build], {CHECK} }}"
    ));
    mend(&sandbox);
    let incidental = "env: { B: b, A: a }, title: Build, timeoutSeconds: 9, retry: { maxAttempts: 3 }, effect: once, \
                      probe: 'true', compensate: { run: 'true' }, approval: always";
    sandbox.edit("flow.yaml", "env: { A: a, B: b }", incidental);
    sandbox.edit("flow.yaml", "tasks:", "# A comment.\npolicy: { writableRoots: [out] }\ntasks:");
    executes(&sandbox, REPAIR, &["check"]);
}

#[test]
fn editing_only_a_script_a_prompt_file_or_a_file_that_is_read_names_the_file() {
    let sandbox = Sandbox::with(
        "
providers: { fake: { kind: fake } }
agents: { writer: { provider: fake, model: m, instructionsFile: brief.md } }
tasks:
  - { id: script, run: sh build.sh, reads: [], effect: none }
  - { id: prompt, agent: writer, prompt: Write. }
  - { id: reader, run: 'true', reads: ['data/*'], effect: none }",
    );
    let files = [("script", "build.sh"), ("prompt", "brief.md"), ("reader", "data/a.csv")];
    files.iter().for_each(|(_, file)| sandbox.write(file, "echo one"));
    sandbox.json("run flow.yaml").exits(0);
    for (task, file) in files {
        sandbox.write(file, "echo two");
        let plan = sandbox.json(&format!("{RESTART} --plan")).exits(0);
        assert!(planned(&plan, task)["reason"].as_str().unwrap().contains(file), "{plan:?}");
        executes(&sandbox, RESTART, &[task]);
    }
    sandbox.write("data/b.csv", "");
    executes(&sandbox, RESTART, &["reader"]);
}

#[test]
fn changing_an_input_and_the_concurrency_runs_only_the_inputs_reader() {
    let sandbox = Sandbox::with(
        "
inputs: { early: a, late: a, unsaid: a }
runtime: { maxConcurrency: 1 }
tasks:
  - { id: first, run: [echo, '${{ inputs.early }}'], effect: once }
  - { id: last, needs: [first], run: [echo, '${{ inputs.late }}${{ inputs.unsaid }}'], effect: none }",
    );
    sandbox.json("run flow.yaml --input early=given").exits(0);
    sandbox.edit("flow.yaml", "maxConcurrency: 1", "maxConcurrency: 4");
    sandbox.edit("flow.yaml", "early: a, late: a, unsaid: a", "early: z, late: a, unsaid: z");
    let line = format!("{RESTART} --input late=b");
    let plan = sandbox.json(&format!("{line} --plan")).exits(0);
    let changed: Vec<_> = plan.data()["changedInputs"].as_array().unwrap().iter().map(|it| &it["part"]).collect();
    assert_eq!(changed, ["late", "unsaid"]);
    assert_eq!(executes(&sandbox, &line, &["last"]).data()["output"]["last"]["stdout"], "bz\n");
    sandbox.json(&format!("{REPAIR} --input lat=b")).exits(2).says("`late`");
}

#[test]
fn an_input_that_a_loop_does_not_read_leaves_it_alone_though_it_ended_early() {
    let (sandbox, _) = failed(
        "
inputs: { code: 1 }
tasks:
  - { id: poll, loop: { maxIterations: 3, while: vars.loopIndex < 1 }, run: 'true', effect: none }
  - { id: pay, needs: [poll], run: echo paid, effect: once }
  - { id: last, needs: [pay], run: exit $CODE, env: { CODE: '${{ inputs.code }}' }, effect: none }",
    );
    executes(&sandbox, &format!("{REPAIR} --input code=0"), &["last"]);
}

#[test]
fn a_task_that_its_condition_skipped_stays_skipped_until_the_condition_holds() {
    let (sandbox, _) = failed(&format!(
        "
inputs: {{ live: false }}
tasks:
  - {{ id: deploy, when: inputs.live, run: echo out >> deployed }}
  - {{ id: announce, needs: [deploy], run: 'true' }}
  - {{ id: check, {CHECK} }}
  - {{ id: report, needs: [check], run: 'true' }}"
    ));
    mend(&sandbox);
    sandbox.human(&format!("{REPAIR} --from check --from deploy --plan")).exits(0).says("`deploy` does not run");
    executes(&sandbox, REPAIR, &["check", "report"]);
    assert_eq!((&sandbox.task("last", "deploy")["skipCause"], sandbox.count("deployed")), (&json!("condition"), 0));
    executes(&sandbox, &format!("{REPAIR} --input live=true"), &["deploy", "announce"]);
}

#[test]
fn a_task_whose_output_a_check_rejected_can_be_the_root() {
    let (sandbox, _) = failed(
        "tasks:
  - { id: fetch, run: test -e mended && echo good || echo bad, effect: none }
  - { id: check, needs: [fetch], uses: builtin.assert, with: { that: '${{ \"good\" in tasks.fetch.output.stdout }}' } }",
    );
    mend(&sandbox);
    executes(&sandbox, &format!("{RESTART} --from fetch"), &["fetch", "check"]);
}

#[test]
fn no_consumer_sees_what_a_failed_attempt_printed() {
    let (sandbox, _) = failed(&format!(
        "tasks:
  - id: flaky
    run: test -e tried || {{ touch tried; echo x; exit 1; }}
    retry: {{ maxAttempts: 2 }}
  - id: broken
    run: test -e mended || {{ echo x; exit 1; }}
  - {{ id: check, {CHECK} }}
  - id: consumer
    needs: [flaky, broken, check]
    run: [echo, '<${{{{ tasks.flaky.output.stdout }}}}${{{{ tasks.broken.output.stdout }}}}>']"
    ));
    mend(&sandbox);
    let repaired = executes(&sandbox, REPAIR, &["broken", "check", "consumer"]).says("may have done part of its work");
    assert_eq!(repaired.data()["output"]["consumer"]["stdout"], "<>\n");
}

#[test]
fn chosen_roots_are_joined_by_the_tasks_that_never_ran() {
    let (sandbox, _) = failed(&format!(
        "
runtime: {{ maxConcurrency: 1 }}
tasks:
  - {{ id: check, {CHECK}, failure: stop, priority: high }}
  - {{ id: drained, run: 'true' }}"
    ));
    mend(&sandbox);
    executes(&sandbox, &format!("{REPAIR} --from check"), &["check", "drained"]);
}

#[test]
fn one_item_of_a_fan_out_runs_again_by_itself_under_any_of_its_names() {
    let (sandbox, _) = failed(
        "
inputs: { systems: [linux, macos, bsd] }
tasks:
  - id: test
    foreach: { items: '${{ inputs.systems }}' }
    run: test $OS != macos || test -e mended
    env: { OS: '${{ vars.item }}' }
    effect: none",
    );
    mend(&sandbox);
    let ids = family(&sandbox, "test");
    executes(&sandbox, REPAIR, &[&ids[1], "test"]);
    for name in [&ids[2], "test--0002", "test[bsd]"] {
        executes(&sandbox, &format!("{RESTART} --from {name}"), &[&ids[2], "test"]);
    }
    executes(&sandbox, &format!("{RESTART} --from test"), &[&ids[0], &ids[1], &ids[2], "test"]);

    let grown = sandbox.json("retry last --input 'systems=[\"linux\",\"macos\",\"bsd\",\"hurd\"]'").exits(0);
    assert_eq!(texts(&grown.data()["reusedTasks"]), ids[..3]);
}

#[test]
fn a_loop_runs_again_from_one_iteration() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: poll, loop: { maxIterations: 4, while: vars.loopIndex < 3 }, run: 'true', effect: none }]",
    );
    sandbox.json("run flow.yaml").exits(0);
    let ids = family(&sandbox, "poll");
    executes(&sandbox, &format!("{RESTART} --from 'poll[#1]'"), &[&ids[1], &ids[2], "poll"]);
}

#[test]
fn memory_is_rebuilt_from_the_new_initial_memory_and_the_reused_writes() {
    let (sandbox, _) = failed(&format!(
        "
memory: {{ working: {{ base: old }} }}
tasks:
  - {{ id: kept, uses: builtin.memory.write, with: {{ key: kept, value: 1 }} }}
  - {{ id: dropped, uses: builtin.memory.write, with: {{ key: dropped, value: 2 }} }}
  - {{ id: check, needs: [kept], {CHECK} }}
  - {{ id: reader, needs: [check], uses: builtin.assign, with: {{ seen: '${{{{ memory }}}}' }} }}"
    ));
    mend(&sandbox);
    sandbox.edit("flow.yaml", "base: old", "base: new");
    sandbox.edit(
        "flow.yaml",
        "  - { id: dropped, uses: builtin.memory.write, with: { key: dropped, value: 2 } }\n",
        "",
    );
    let repaired = executes(&sandbox, REPAIR, &["check", "reader"]);
    assert_eq!(repaired.data()["output"]["reader"]["output"]["seen"], json!({ "base": "new", "kept": 1 }));

    sandbox.edit("flow.yaml", "base: new", "base: newer");
    blocked(&sandbox, REPAIR, "reader", "successful_root_requires_acknowledgement");
}

#[test]
fn a_task_that_runs_again_does_not_see_what_its_dependents_wrote_to_memory() {
    let sandbox = Sandbox::with(
        "
memory: { working: { stage: early } }
tasks:
  - { id: reader, uses: builtin.assign, with: { seen: '${{ memory.stage }}' } }
  - { id: writer, needs: [reader], uses: builtin.memory.write, with: { key: stage, value: late } }
  - { id: other, uses: builtin.memory.write, with: { key: other, value: 1 } }",
    );
    let first = sandbox.json("run flow.yaml").exits(0);
    let repaired = executes(&sandbox, &format!("{RESTART} --from reader"), &["reader", "writer"]);
    assert_eq!(repaired.data()["output"], first.data()["output"]);
}

#[test]
fn a_repaired_agent_starts_a_new_conversation_and_a_typed_one_is_not_asked_again() {
    let (sandbox, _) = failed(
        "
providers: { fake: { kind: fake } }
tools: { look: { run: echo looked >> looks, description: Looks., effect: none } }
agents:
  analyst: { provider: fake, model: m, structuredOutput: { type: object }, providerOptions: { finalText: { n: 1 } } }
  author: { provider: fake, model: m, tools: [look], maxTurns: 1, providerOptions: { toolInput: {} } }
tasks:
  - { id: analyse, agent: analyst, prompt: Analyse. }
  - { id: publish, needs: [analyse], agent: author, prompt: Publish. }",
    );
    sandbox.edit("flow.yaml", "maxTurns: 1", "maxTurns: 3");
    let plan = sandbox.json(&format!("{REPAIR} --plan")).exits(0);
    assert_eq!((&plan.data()["estimatedProviderTasks"], &plan.data()["savings"]["tokens"]), (&json!(1), &json!(2)));
    let looks = sandbox.count("looks");
    executes(&sandbox, REPAIR, &["publish"]);
    let effects = sandbox.effects("last");
    assert!(effects.len() == 3 && effects.iter().all(|effect| effect["taskId"] == "publish"), "{effects:?}");
    assert_eq!(sandbox.count("looks"), looks + 1);
}

#[test]
fn a_run_that_is_running_and_one_of_another_workflow_are_refused() {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: a, run: '{}' }}]", crate::operator::HOLD));
    let owner = sandbox.run_until_held();
    sandbox.json(REPAIR).refused("owner_alive");
    sandbox.release();
    let run = crate::support::Reply::of(owner).exits(0).run_id();
    sandbox.write("other.yaml", "tasks: [{ id: b, run: 'true' }]");
    sandbox.json(&format!("repair other.yaml {run}")).exits(2).says("no task in common");
}

#[test]
fn an_input_reaches_the_agents_whose_instructions_tools_or_variables_read_it() {
    let (sandbox, _) = failed(&format!(
        r#"
inputs: {{ language: French }}
providers: {{ fake: {{ kind: fake }} }}
tools: {{ look: {{ run: [echo, "${{{{ inputs.language }}}}"], description: Looks., effect: none }} }}
agents:
  told: {{ provider: fake, model: m, instructions: "Answer in ${{{{ inputs.language }}}}." }}
  handy: {{ provider: fake, model: m, tools: [look] }}
  plain: {{ provider: fake, model: m }}
tasks:
  - {{ id: a, agent: told, prompt: Hello. }}
  - {{ id: b, agent: handy, prompt: Hello. }}
  - {{ id: c, agent: plain, prompt: Hello., vars: {{ in: "${{{{ inputs.language }}}}" }} }}
  - {{ id: d, agent: plain, prompt: Hello. }}
  - {{ id: check, {CHECK} }}"#
    ));
    mend(&sandbox);
    executes(&sandbox, "retry last --input language=German --restart-successful", &["a", "b", "c", "check"]);
}

#[test]
fn a_retry_in_a_folder_that_has_moved_starts_nothing_and_points_to_repair() {
    let sandbox = Sandbox::new();
    sandbox.write("here/flow.yaml", format!("tasks: [{{ id: check, {CHECK} }}]"));
    sandbox.json("run here/flow.yaml").exits(4);
    std::fs::rename(sandbox.path("here"), sandbox.path("there")).unwrap();
    assert_eq!(sandbox.json("retry last").exits(2).says("omatui repair").error()["code"], "workspace_missing");
    sandbox.write("there/mended", "");
    executes(&sandbox, "repair there/flow.yaml last", &["check"]);
}
