//! What replay, repair and fork make of a run's revisions.

use serde_json::json;

use super::helpers::{FALLBACK, SEARCH, repairable, revisions, rule, states};
use crate::repair::helpers::{advice_leads_to, blocked, executes, mend, planned, texts};
use crate::support::Sandbox;

const REPAIR: &str = "repair flow.yaml last";

/// `search` failed and was recovered by `patch`, and the run failed at an unrelated `check` that would now succeed.
fn revised(patch: &str) -> Sandbox {
    let tasks = SEARCH.replace("id: search,", "id: search, env: { SITE: '${{ inputs.site }}' },");
    let rest = format!("inputs: {{ site: a }}\n{tasks}\n  - {{ id: check, run: test -e checked, effect: none }}");
    let sandbox = repairable(&format!("approval: auto, {}", rule(patch)), &rest);
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("checked", "");
    sandbox
}

#[test]
fn a_replay_has_the_same_revisions_and_asks_nobody() {
    let sandbox = revised(FALLBACK);
    let before = states(&sandbox);
    sandbox.json("replay last").exits(4);
    assert_eq!((states(&sandbox), revisions(&sandbox).len(), sandbox.count("ran")), (before, 1, 1));
    assert_eq!(sandbox.task("last", "search")["recoveredByRevision"], 1);
    assert_eq!(sandbox.task("last", "analyse")["supersededByRevision"], 1);
}

#[test]
fn a_revision_carries_over_while_its_trigger_is_not_run_again() {
    let sandbox = revised(FALLBACK);
    let plan = sandbox.json(&format!("{REPAIR} --plan")).exits(0);
    assert_eq!(
        (texts(&plan.data()["repairRoots"]), &planned(&plan, "analyse")["disposition"]),
        (vec!["check"], &json!("skip"))
    );
    executes(&sandbox, REPAIR, &["check"]);
    executes(&sandbox, "retry last --from mirror --restart-successful", &["mirror"]);
    let ended = json!({ "search": "failed", "analyse": "skipped", "report": "skipped", "check": "succeeded", "mirror": "succeeded" });
    assert_eq!((states(&sandbox), revisions(&sandbox).len()), (ended, 1));
    sandbox.human("inspect last").says("2 of 5 tasks succeeded, 1 of them carried over");
}

#[test]
fn running_the_trigger_again_drops_its_revision() {
    let sandbox = revised(FALLBACK);
    mend(&sandbox);
    let line = format!("{REPAIR} --from search --from check");
    assert_eq!(texts(&sandbox.json(&format!("{line} --plan")).exits(0).data()["removedTasks"]), ["mirror"]);
    executes(&sandbox, &line, &["search", "analyse", "report", "check"]);
    assert!(revisions(&sandbox).is_empty());
}

#[test]
fn a_recovered_failure_runs_again_once_its_definition_or_its_input_is_corrected() {
    let everything = ["search", "analyse", "report", "check"];
    let sandbox = revised(FALLBACK);
    sandbox.edit("flow.yaml", "test -e mended", "'true'");
    executes(&sandbox, REPAIR, &everything);

    let sandbox = revised(FALLBACK);
    mend(&sandbox);
    executes(&sandbox, &format!("{REPAIR} --input site=b"), &everything);
}

#[test]
fn dropping_a_revision_whose_tasks_mutated_is_blocked_as_though_it_repeated_them() {
    let line = format!("{REPAIR} --from search --from check");
    let sandbox = revised(&FALLBACK.replace(r#""none""#, r#""once""#));
    blocked(&sandbox, &format!("{line} --repeat mirror"), "mirror", "unreconciled_effect");

    let sandbox = revised(&FALLBACK.replace(r#", "effect": "none""#, ""));
    blocked(&sandbox, &line, "mirror", "unreconciled_effect");
    advice_leads_to(&sandbox, &line, &["search", "check", "mirror"]);
    assert_eq!(sandbox.count("ran"), 2);
}

#[test]
fn a_task_that_a_rule_added_is_corrected_in_the_rule() {
    let sandbox = revised(&FALLBACK.replace("echo mirror", "ehco mirror"));
    sandbox.edit("flow.yaml", "ehco", "echo");
    executes(&sandbox, REPAIR, &["check", "mirror"]);
    assert_eq!(sandbox.read("ran"), "mirror\n");
}

#[test]
fn a_revision_that_no_longer_fits_is_dropped_with_a_warning() {
    let sandbox = repairable("approval: auto", &SEARCH.replace("id: search,", "id: search, approval: always,"));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("patch last patch.json").exits(0);
    sandbox.json("cancel last");
    sandbox.write("flow.yaml", sandbox.read("flow.yaml").replace("analyse", "study").replace(" approval: always,", ""));
    mend(&sandbox);
    executes(&sandbox, REPAIR, &["search", "study", "report"]).says("revision 1 no longer fits");
}

#[test]
fn a_fork_starts_from_the_plan_as_it_was_written() {
    let sandbox = revised(FALLBACK);
    mend(&sandbox);
    executes(&sandbox, "fork last", &["search", "analyse", "report", "check"]);
}

#[test]
fn a_fan_out_that_loses_all_its_items_is_superseded_with_them_and_so_is_what_needs_it() {
    let sandbox = repairable(
        "approval: auto",
        "tasks:
  - { id: gated, run: 'true', approval: always }
  - { id: fetch, needs: [gated], run: 'true' }
  - { id: each, needs: [fetch], foreach: { items: [a, b] }, run: 'true' }
  - { id: report, needs: [each], run: 'true' }",
    );
    sandbox.json("run flow.yaml").exits(3);
    sandbox.write("own.yaml", "{ reason: why, supersedePending: [fetch] }");
    sandbox.json("patch last own.yaml").exits(0);
    for task in ["each", "report"] {
        assert_eq!(sandbox.task("last", task)["supersededByRevision"], 1, "{task}");
    }
}
