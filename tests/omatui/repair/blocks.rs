//! Every block: what provokes it, and that its advice leads to a run that succeeds.

use std::fs;

use serde_json::json;

use super::helpers::{CHECK, advice_leads_to, blocked, damage_first_result, executes, failed, mend, next, take_advice};
use crate::support::Sandbox;

const FROM_CHECK: &str = "repair flow.yaml last --from check";

/// `first` has succeeded, and `check` has failed and would now succeed.
fn after(first: &str) -> (Sandbox, String) {
    let (sandbox, run) = failed(&format!(
        "
inputs: {{ word: one }}
providers: {{ fake: {{ kind: fake }} }}
agents: {{ writer: {{ provider: fake, model: m }} }}
tasks:
  - {{ id: first, {first} }}
  - {{ id: check, needs: [first], {CHECK} }}"
    ));
    mend(&sandbox);
    (sandbox, run)
}

fn after_echo() -> Sandbox {
    after("run: echo one, effect: none").0
}

fn after_memory_write() -> Sandbox {
    after("uses: builtin.memory.write, with: { key: k, value: 1 }").0
}

/// A payment that failed and so is in doubt, in a run that was then cancelled. Gives its effect.
fn after_doubt() -> (Sandbox, String) {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: pay, run: 'test -e mended || exit 1; echo paid >> payments', effect: once }}
  - {{ id: check, needs: [pay], {CHECK} }}"
    ));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("cancel last");
    mend(&sandbox);
    let effect = sandbox.effect_of("last", "pay");
    (sandbox, effect)
}

/// Checks that `first` is blocked, and that the advice is to run it again.
#[track_caller]
fn first_must_run_again(sandbox: &Sandbox, line: &str, rule: &str, cause: &str) {
    let block = blocked(sandbox, line, "first", rule);
    assert!(block["message"].as_str().unwrap().contains(cause), "{block}");
    assert_eq!(block["suggestedRepairRoots"], json!(["first"]));
    advice_leads_to(sandbox, line, &["first", "check"]);
}

#[test]
fn a_root_that_is_missing_is_left_out() {
    let (sandbox, line) = (after_echo(), "repair flow.yaml last --from chekc");
    sandbox.edit("flow.yaml", "id: check", "id: checks");
    let plan = sandbox.json(line).exits(3).says("use one of: first, checks");
    assert!(plan.data()["blockedReuse"].as_array().unwrap().iter().any(|it| it["rule"] == "repair_root_missing"));
    advice_leads_to(&sandbox, line, &["checks"]);
}

#[test]
fn a_root_that_succeeded_needs_acknowledging() {
    let line = "repair flow.yaml last --from first";
    first_must_run_again(&after_echo(), line, "successful_root_requires_acknowledgement", "chosen as a root");
}

#[test]
fn a_changed_definition_is_not_reused() {
    let sandbox = after_echo();
    sandbox.edit("flow.yaml", "echo one", "echo two");
    sandbox.human(FROM_CHECK).says("- echo one").says("+ echo two");
    first_must_run_again(&sandbox, FROM_CHECK, "definition_fingerprint_mismatch", "command");
}

#[test]
fn a_task_with_other_needs_is_not_reused() {
    let (sandbox, _) = failed(&format!(
        "tasks:
  - {{ id: other, run: 'true', effect: none }}
  - {{ id: first, run: 'true', effect: none }}
  - {{ id: check, needs: [first], {CHECK} }}"
    ));
    mend(&sandbox);
    sandbox.edit("flow.yaml", "id: first,", "id: first, needs: [other],");
    first_must_run_again(&sandbox, FROM_CHECK, "dependency_set_mismatch", "other");
}

#[test]
fn a_task_whose_input_changed_is_not_reused() {
    let (sandbox, _) = after("run: [echo, '${{ inputs.word }}'], effect: none");
    first_must_run_again(
        &sandbox,
        &format!("{FROM_CHECK} --input word=two"),
        "resolved_input_digest_mismatch",
        "it reads the input `word`, which changed",
    );
    assert_eq!(sandbox.task("last", "first")["output"]["stdout"], "two\n");
}

#[test]
fn an_agents_untyped_text_is_not_handed_on() {
    let (sandbox, _) = after("agent: writer, prompt: Write.");
    first_must_run_again(&sandbox, FROM_CHECK, "missing_output_contract", "untyped");
}

#[test]
fn a_task_with_another_contract_is_not_reused() {
    let sandbox = after_echo();
    sandbox.edit("flow.yaml", "id: first,", "id: first, outputSchema: { required: [stdout] },");
    first_must_run_again(&sandbox, FROM_CHECK, "output_contract_mismatch", "contract");
}

#[test]
fn an_output_that_was_altered_is_not_reused_even_with_a_waiver() {
    let sandbox = after_echo();
    damage_first_result(&sandbox, "json_set(body, '@.output.stdout', 'forged')");
    blocked(&sandbox, "repair flow.yaml last --waive first", "first", "output_digest_mismatch");
    first_must_run_again(&sandbox, FROM_CHECK, "output_digest_mismatch", "digest");
}

#[test]
fn a_record_with_no_state_delta_is_not_reused() {
    let sandbox = after_memory_write();
    damage_first_result(&sandbox, "json_remove(body, '@.proof.delta')");
    first_must_run_again(&sandbox, "repair flow.yaml last", "state_delta_missing", "memory");
}

#[test]
fn a_state_delta_that_was_altered_is_not_reused() {
    let sandbox = after_memory_write();
    damage_first_result(&sandbox, "json_set(body, '@.proof.delta.k', 2)");
    first_must_run_again(&sandbox, "repair flow.yaml last", "state_delta_invalid", "memory");
    assert_eq!(sandbox.inspect("last")["run"]["workingMemory"], json!({ "k": 1 }));
}

#[test]
fn a_record_of_a_missing_or_unknown_version_names_the_safe_root() {
    for edit in ["json_remove(body, '@.proof.version')", "json_set(body, '@.proof.version', 99)"] {
        let sandbox = after_echo();
        damage_first_result(&sandbox, edit);
        first_must_run_again(&sandbox, "repair flow.yaml last", "legacy_task_metadata", "safe root is `first`");
    }
}

#[test]
fn an_artifact_whose_stored_copy_is_corrupt_is_named_with_its_digest_and_size() {
    let (sandbox, _) = after("run: echo built > app, effect: idempotent, artifacts: [app]");
    let digest = sandbox.task("last", "first")["artifacts"]["app"]["digest"].as_str().unwrap().to_owned();
    fs::write(super::artifacts::blob(&sandbox, &digest), "rot").unwrap();
    first_must_run_again(&sandbox, "repair flow.yaml last", "artifact_integrity", &format!("app ({digest}, 6 bytes)"));
    sandbox.json("artifacts verify last").exits(0);
}

#[test]
fn a_new_task_outside_the_chosen_roots_becomes_one() {
    let sandbox = after_echo();
    sandbox.edit("flow.yaml", "tasks:", "tasks:\n  - { id: extra, run: 'true' }");
    let block = blocked(&sandbox, FROM_CHECK, "extra", "new_task_outside_repair_closure");
    assert_eq!(block["suggestedRepairRoots"], json!(["extra", "check"]));
    advice_leads_to(&sandbox, FROM_CHECK, &["extra", "check"]);
}

#[test]
fn a_failed_task_outside_the_chosen_roots_becomes_one() {
    let (sandbox, _) = failed(&format!("tasks: [{{ id: check, {CHECK} }}, {{ id: other, {CHECK} }}]"));
    mend(&sandbox);
    blocked(&sandbox, FROM_CHECK, "other", "source_task_not_successful");
    advice_leads_to(&sandbox, FROM_CHECK, &["check", "other"]);
}

#[test]
fn a_task_in_doubt_runs_again_only_once_it_is_reconciled() {
    let (sandbox, effect) = after_doubt();
    blocked(&sandbox, "repair flow.yaml last", "pay", "unreconciled_effect");
    take_advice(&sandbox, "repair flow.yaml last").exits(0).says(&format!("effects reconcile {effect}"));
    sandbox.reconcile(&effect, "not-applied").exits(0);
    executes(&sandbox, "repair flow.yaml last", &["pay", "check"]);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_mutation_that_was_applied_runs_again_only_once_it_is_undone() {
    let (sandbox, run) = after("run: echo paid >> payments, effect: once, compensate: { run: rm payments }");
    let line = format!("repair flow.yaml {run} --from first --restart-successful");
    blocked(&sandbox, &line, "first", "unreconciled_effect");
    take_advice(&sandbox, &line).exits(0);
    executes(&sandbox, &line, &["first", "check"]);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_result_is_reused_only_once_the_doubt_about_its_undoing_is_settled() {
    let (sandbox, run) = after("run: echo paid >> payments, effect: once, compensate: { run: kill -9 $$ }");
    let undo = sandbox.json("compensate last").exits(3).run_id();
    sandbox.json(&format!("cancel {undo}"));
    let (line, effect) = (format!("repair flow.yaml {run}"), sandbox.effects(&undo)[0]["id"].clone());
    blocked(&sandbox, &line, "first", "unresolved_reused_effect");
    assert!(next(&sandbox.human(&line)).contains(&format!("effects inspect {}", effect.as_str().unwrap())));
    sandbox.reconcile(effect.as_str().unwrap(), "not-applied").exits(0);
    executes(&sandbox, &line, &["check"]);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_result_cannot_be_supplied_for_a_task_in_doubt() {
    let (sandbox, _) = after_doubt();
    sandbox.write("result.json", r#"{"stdout": "paid"}"#);
    blocked(&sandbox, "repair flow.yaml last --supply pay=result.json", "pay", "unresolved_reused_effect");
}

#[test]
fn only_the_first_cause_is_reported() {
    let (sandbox, _) = failed(&format!(
        "tasks:
  - {{ id: first, run: echo one, effect: none }}
  - {{ id: pay, needs: [first], run: echo paid, effect: once }}
  - {{ id: check, needs: [pay], {CHECK} }}"
    ));
    sandbox.edit("flow.yaml", "echo one", "echo two");
    blocked(&sandbox, FROM_CHECK, "first", "definition_fingerprint_mismatch");
}
