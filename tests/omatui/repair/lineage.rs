//! Retry, fork and replay, and how the runs of a lineage refer to one another.

use std::fs;

use serde_json::{Value, json};

use super::helpers::{CHECK, blocked, executes, failed, mend, take_advice};
use crate::support::Sandbox;

fn paid_and_failed() -> (Sandbox, String) {
    failed(&format!(
        "
inputs: {{ note: a }}
tasks:
  - {{ id: pay, run: echo paid >> payments; echo receipt, effect: once, artifacts: [payments] }}
  - {{ id: check, needs: [pay], {CHECK} }}
  - {{ id: report, needs: [check], run: [echo, '${{{{ inputs.note }}}}'], effect: none }}"
    ))
}

/// Each task's id, state and output.
fn outcomes(sandbox: &Sandbox, run: &str) -> Value {
    let inspection = sandbox.inspect(run);
    let tasks = inspection["tasks"].as_array().unwrap().iter();
    tasks.map(|it| json!([it["taskId"], it["state"], it["skipCause"], it["output"], it["error"]])).collect()
}

#[test]
fn a_retry_goes_by_the_stored_plan_whatever_became_of_the_file() {
    let (sandbox, _) = paid_and_failed();
    mend(&sandbox);
    fs::remove_file(sandbox.path("flow.yaml")).unwrap();
    let retried = executes(&sandbox, "retry last --input note=b", &["check", "report"]);
    assert_eq!(retried.data()["output"]["report"]["stdout"], "b\n");
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_retry_that_names_a_file_is_refused_if_that_has_changed() {
    let (sandbox, _) = paid_and_failed();
    sandbox.json("retry flow.yaml last --failed").exits(4);
    sandbox.edit("flow.yaml", "test -e mended", "'true'");
    sandbox.json("retry flow.yaml last --failed").refused("workflow_changed").says("omatui repair flow.yaml");
}

#[test]
fn a_fork_repeats_a_mutation_only_for_a_reason_and_starts_a_lineage() {
    let (sandbox, source) = paid_and_failed();
    mend(&sandbox);
    assert_eq!(sandbox.json("fork last --plan").exits(0).data()["repeatedTasks"], json!(["pay"]));
    sandbox.json("fork last").refused("reason_required");
    sandbox.json("fork last --reason ' '").refused("reason_required");
    executes(&sandbox, "fork last --reason 'a second order'", &["pay", "check", "report"]);
    let (fork, source) = (&sandbox.inspect("last")["run"], &sandbox.inspect(&source)["run"]);
    assert!(fork["sourceRunId"] == source["runId"] && fork["lineage"] != source["lineage"], "{fork}");
    assert_eq!((&fork["reason"], sandbox.count("payments")), (&json!("a second order"), 2));
}

#[test]
fn a_fork_is_refused_while_an_effect_is_in_doubt() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, run: test -e mended, effect: once }]");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("fork last --reason again").refused("unfinished_run");
    sandbox.json("cancel last");
    sandbox.json("fork last --plan").exits(3);
    sandbox.json("fork last --reason again").refused("unreconciled_effect");
    sandbox.reconcile(&sandbox.effect_of("last", "pay"), "not-applied").exits(0);
    mend(&sandbox);
    executes(&sandbox, "fork last", &["pay"]);
}

#[test]
fn a_failed_run_with_tasks_that_never_started_is_replayed_as_it_was() {
    let (sandbox, source) = paid_and_failed();
    mend(&sandbox);
    let replay = sandbox.json("replay last").exits(4).run_id();
    assert_ne!(replay, source);
    assert_eq!(outcomes(&sandbox, &replay), outcomes(&sandbox, &source));
    assert_eq!(sandbox.task(&replay, "pay")["disposition"], "replayed");
    executes(&sandbox, "repair flow.yaml last", &["check", "report"]);
    assert_eq!((&sandbox.task("last", "pay")["sourceRunId"], sandbox.count("payments")), (&json!(source), 1));
}

#[test]
fn a_replay_needs_no_file_and_no_secret_and_writes_nothing() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: save, uses: builtin.write, with: { path: saved, content: text } }
  - { id: send, run: echo sent > mail, env: { TOKEN: { file: token } }, artifacts: [mail] }",
    );
    sandbox.write("token", "a long secret");
    let first = sandbox.json("run flow.yaml").exits(0);
    ["flow.yaml", "token", "saved", "mail"].iter().for_each(|file| fs::remove_file(sandbox.path(file)).unwrap());
    assert_eq!(executes(&sandbox, "replay last", &[]).data()["output"], first.data()["output"]);
    assert!(sandbox.effects("last").is_empty());
    assert_eq!(sandbox.shell("ls -A").stdout, ".omatui\n.state\n");
}

#[test]
fn inspect_shows_lineage_and_provenance_in_both_directions() {
    let (sandbox, source) = paid_and_failed();
    let before = outcomes(&sandbox, &source);
    mend(&sandbox);
    let repair = sandbox.json("repair flow.yaml last --reason mended").exits(0).run_id();
    let (old, new) = (&sandbox.inspect(&source)["run"], &sandbox.inspect(&repair)["run"]);
    assert_eq!(old["childRuns"], json!([{ "runId": repair, "kind": "repair", "state": "succeeded" }]));
    assert_eq!(json!([new["sourceRunId"], new["repairRoots"], new["reason"]]), json!([source, ["check"], "mended"]));
    assert_ne!(old["traceId"], new["traceId"]);

    let (old, new) = (sandbox.task(&source, "pay"), sandbox.task(&repair, "pay"));
    assert_eq!((&old["reusedBy"], &sandbox.task(&source, "check")["reusedBy"]), (&json!([repair]), &json!([])));
    let cited = json!([new["disposition"], new["attempt"], new["sourceRunId"], new["sourceAttempt"]]);
    assert_eq!(cited, json!(["reused", 0, source, 1]));
    for digest in ["definitionFingerprint", "inputDigest", "outputDigest"] {
        assert!(new[digest].is_string() && new[digest] == old[digest], "{digest}");
    }
    assert!(sandbox.effects(&repair).iter().all(|effect| effect["taskId"] != "pay"));
    assert_eq!(outcomes(&sandbox, &source), before);
    sandbox.human(&format!("inspect {source}")).says(&format!("followed by repair {repair}"));
}

#[test]
fn a_task_that_a_later_run_supplied_or_only_replayed_is_not_said_to_be_reused() {
    let (sandbox, source) = paid_and_failed();
    sandbox.json("replay last").exits(4);
    sandbox.write("result.json", "{}");
    let repair = sandbox.json(&format!("retry {source} --supply check=result.json")).exits(0).run_id();
    assert_eq!(sandbox.task(&source, "check")["reusedBy"], json!([]));
    assert_eq!(sandbox.task(&source, "pay")["reusedBy"], json!([repair]));
}

#[test]
fn a_repair_is_inspected_replayed_and_repaired_after_its_source_is_deleted() {
    let (sandbox, source) = paid_and_failed();
    mend(&sandbox);
    let repair = sandbox.json("repair flow.yaml last").exits(0);
    let before = sandbox.inspect("last");
    sandbox.json(&format!("gc --run {source}")).exits(0);
    sandbox.json(&format!("inspect {source}")).exits(5);

    assert_eq!(sandbox.inspect("last"), before);
    sandbox.human("inspect last").exits(0).says(&source);
    assert_eq!(executes(&sandbox, "replay last", &[]).data()["output"], repair.data()["output"]);
    let again = format!("repair flow.yaml {} --from pay --restart-successful", repair.run_id());
    blocked(&sandbox, &again, "pay", "unreconciled_effect");
    take_advice(&sandbox, &again).exits(0);
    let undone = format!("compensate {source} --task pay --manual --reason TEXT");
    sandbox.human(&again).exits(3).says(&undone);
    sandbox.json(&undone).exits(0);
    executes(&sandbox, &again, &["pay", "check", "report"]);
}
