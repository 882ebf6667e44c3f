//! The three narrow exits: `--waive`, `--supply` and `--repeat`.

use serde_json::json;

use super::helpers::{CHECK, advice_leads_to, blocked, executes, failed, mend, planned};
use crate::support::Sandbox;

const ACKNOWLEDGE: &str = "successful_root_requires_acknowledgement";

const BY_HAND: &str = "tasks:
  - id: migrate
    run: echo tried >> tries; exit 3
    effect: once
    notAppliedExitCodes: [3]
    output: json
    outputSchema: { type: object, required: [rows], properties: { rows: { type: integer } } }
  - { id: report, needs: [migrate], run: [echo, '${{ tasks.migrate.output.rows }}'], effect: none }";

#[test]
fn a_waiver_covers_one_edit_of_a_script_and_not_the_next() {
    let sandbox = Sandbox::with(&format!(
        "tasks: [{{ id: build, run: sh build.sh, effect: once }}, {{ id: check, needs: [build], {CHECK} }}]"
    ));
    sandbox.write("build.sh", "echo built >> builds\n");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("build.sh", "echo", "# A comment.\necho");
    sandbox.json("repair flow.yaml last --waive build --reason 'only a comment'").exits(4);
    let provenance = &sandbox.task("last", "build")["provenance"];
    assert_eq!(provenance["signed"], json!({ "actor": "tester", "reason": "only a comment" }));
    assert_ne!(provenance["waiver"]["from"], provenance["waiver"]["to"]);

    sandbox.json("repair flow.yaml last").exits(4);
    sandbox.edit("build.sh", "echo built", "echo rebuilt");
    let block = blocked(&sandbox, "repair flow.yaml last --from check", "build", "definition_fingerprint_mismatch");
    assert!(block["message"].as_str().unwrap().contains("build.sh"));
    assert_eq!(sandbox.count("builds"), 1);
}

#[test]
fn a_waived_definition_does_not_waive_a_changed_input() {
    let (sandbox, _) = failed(&format!(
        "
inputs: {{ word: one }}
tasks:
  - {{ id: say, run: [echo, '${{{{ inputs.word }}}}'], effect: none }}
  - {{ id: check, needs: [say], {CHECK} }}"
    ));
    mend(&sandbox);
    sandbox.edit("flow.yaml", "[echo,", "[/bin/echo,");
    let line = "repair flow.yaml last --waive say";
    blocked(&sandbox, &format!("{line} --from check --input word=two"), "say", "resolved_input_digest_mismatch");
    sandbox.human(&format!("{line} --input word=two --restart-successful --plan")).says("in spite of its waiver");
    executes(&sandbox, line, &["check"]);
}

#[test]
fn a_waiver_does_not_hand_on_an_output_that_breaks_the_new_contract() {
    let sandbox =
        Sandbox::with("tasks: [{ id: say, run: echo one, effect: none }, { id: other, run: 'true', effect: none }]");
    sandbox.json("run flow.yaml").exits(0);
    sandbox.edit("flow.yaml", "id: say,", "id: say, outputSchema: { required: [absent] },");
    blocked(
        &sandbox,
        "repair flow.yaml last --waive say --from other --restart-successful",
        "say",
        "output_contract_mismatch",
    );
}

#[test]
fn an_agents_untyped_text_is_waived_once_for_all_later_repairs() {
    let (sandbox, _) = failed(&format!(
        "
providers: {{ fake: {{ kind: fake }} }}
agents: {{ writer: {{ provider: fake, model: m }} }}
tasks: [{{ id: write, agent: writer, prompt: Write. }}, {{ id: check, needs: [write], {CHECK} }}]"
    ));
    sandbox.json("repair flow.yaml last --waive write").exits(4);
    mend(&sandbox);
    executes(&sandbox, "repair flow.yaml last", &["check"]);
}

#[test]
fn a_supplied_result_is_checked_handed_on_and_labelled() {
    let (sandbox, _) = failed(BY_HAND);
    let line = "repair flow.yaml last --supply migrate=result.json --reason 'ran it in psql'";
    sandbox.json(line).exits(2).says("result.json");
    sandbox.write("result.json", r#"{"rows": "many"}"#);
    sandbox.json(line).exits(2).says("rows");
    sandbox.write("result.json", r#"{"rows": 7}"#);
    assert_eq!(planned(&sandbox.json(&format!("{line} --plan")), "migrate")["disposition"], "supply");

    assert_eq!(executes(&sandbox, line, &["report"]).data()["output"]["report"]["stdout"], "7\n");
    let migrate = sandbox.task("last", "migrate");
    assert_eq!((&migrate["disposition"], &migrate["attempt"]), (&json!("supplied"), &json!(0)));
    assert_eq!(migrate["provenance"]["signed"], json!({ "actor": "tester", "reason": "ran it in psql" }));
    assert_eq!(sandbox.count("tries"), 1);
}

#[test]
fn work_that_was_done_by_hand_is_reused_and_guarded_like_any_other() {
    let (sandbox, source) = failed(BY_HAND);
    sandbox.write("result.json", r#"{"rows": 7}"#);
    sandbox.json("repair flow.yaml last --supply migrate=result.json").exits(0);
    executes(&sandbox, "repair flow.yaml last --from report --restart-successful", &["report"]);
    blocked(&sandbox, &format!("repair flow.yaml {source}"), "migrate", "unreconciled_effect");
    assert_eq!(sandbox.count("tries"), 1);
}

#[test]
fn a_result_cannot_be_supplied_below_a_task_that_runs_again() {
    let (sandbox, _) = failed(BY_HAND);
    sandbox.write("result.txt", "seven");
    sandbox.json("repair flow.yaml last --supply report=result.txt").exits(2).says("`migrate` runs again before it");
}

#[test]
fn an_undeclared_command_that_succeeded_runs_again_only_by_name_and_only_that_once() {
    let sandbox = Sandbox::with("tasks: [{ id: send, run: echo sent >> mail }]");
    sandbox.json("run flow.yaml").exits(0);
    let line = "repair flow.yaml last --from send --restart-successful";
    blocked(&sandbox, line, "send", "unreconciled_effect");
    advice_leads_to(&sandbox, line, &["send"]);
    assert_eq!(sandbox.inspect("last")["run"]["repeatedTasks"], json!(["send"]));
    blocked(&sandbox, line, "send", "unreconciled_effect");

    sandbox.edit("flow.yaml", "id: send,", "id: send, effect: idempotent,");
    executes(&sandbox, line, &["send"]);
    assert_eq!(sandbox.count("mail"), 3);
}

#[test]
fn neither_repeat_nor_waive_nor_a_new_declaration_frees_a_command_that_was_once() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, run: echo paid >> payments, effect: once }]");
    sandbox.json("run flow.yaml").exits(0);
    sandbox.edit("flow.yaml", "effect: once", "effect: none");
    let line = "repair flow.yaml last --from pay --restart-successful --repeat pay --waive pay";
    blocked(&sandbox, line, "pay", "unreconciled_effect");
}

#[test]
fn a_changed_task_that_succeeded_offers_both_ways_on() {
    let sandbox = Sandbox::with("tasks: [{ id: say, run: echo one, effect: none }]");
    sandbox.json("run flow.yaml").exits(0);
    sandbox.edit("flow.yaml", "echo one", "echo two");
    blocked(&sandbox, "repair flow.yaml last", "say", ACKNOWLEDGE);
    sandbox.human("repair flow.yaml last").says("--restart-successful").says("--waive say");
}

#[test]
fn a_misspelt_task_is_refused_by_every_flag() {
    let (sandbox, _) = failed(BY_HAND);
    sandbox.write("result.json", "{}");
    for flag in ["--waive migrat", "--repeat migrat", "--supply migrat=result.json"] {
        sandbox.json(&format!("repair flow.yaml last {flag}")).exits(2).says("`migrate`");
    }
}
