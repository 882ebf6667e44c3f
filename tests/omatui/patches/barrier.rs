//! What waits for a patch, what goes on meanwhile, and what the run says afterwards.

use serde_json::json;

use super::helpers::{
    FALLBACK, SEARCH, assert_failure_stands, proposed, repairable, revisions, rule, states, wait_for_approval, waiting,
};
use crate::operator::HOLD;
use crate::support::{Reply, Sandbox, wait_until};

const AGENTS: &str = "
providers: { fake: { kind: fake } }
agents:
  junior: { provider: fake, model: m }
  senior: { provider: fake, model: m }
  judge: { provider: fake, model: m, providerOptions: { finalText: { accept: false, critique: It is wrong. } } }
";

fn event_kinds(sandbox: &Sandbox, task: &str) -> Vec<String> {
    let events = sandbox.json("events last").exits(0).data()["events"].as_array().unwrap().clone();
    events.iter().filter(|it| it["taskId"] == task).map(|it| it["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_recovered_run_succeeds_and_its_history_stays_truthful() {
    let (sandbox, approval) = proposed();
    sandbox.json(&format!("approvals approve {approval}")).exits(0);
    assert_eq!(sandbox.read("ran"), "");
    sandbox.json("resume last").exits(0);
    let ended = json!({ "search": "failed", "analyse": "skipped", "report": "skipped", "mirror": "succeeded" });
    assert_eq!((states(&sandbox), sandbox.read("ran")), (ended, "mirror\n".to_owned()));
    assert_eq!(sandbox.task("last", "search")["recoveredByRevision"], 1);
    for task in ["analyse", "report"].map(|id| sandbox.task("last", id)) {
        assert_eq!((&task["skipCause"], &task["supersededByRevision"]), (&json!("superseded"), &json!(1)));
    }
    let revision = &revisions(&sandbox)[0];
    let told = ["revision", "triggerTaskId", "proposer", "approver", "addedTasks"].map(|key| &revision[key]);
    assert_eq!(json!(told), json!([1, "search", "rules", "tester", ["mirror"]]));
}

#[test]
fn every_step_of_the_barrier_is_an_event_and_the_trigger_settles_last() {
    let (sandbox, approval) = proposed();
    sandbox.json(&format!("approvals approve {approval}")).exits(0);
    sandbox.json("resume last").exits(0);
    let steps =
        "outcome_held patch_proposed patch_validated approval_requested approval_decided plan_revised task_settled";
    let kinds = event_kinds(&sandbox, "search").join(" ");
    assert!(kinds.ends_with(steps), "{kinds}");
}

#[test]
fn the_dependents_of_a_success_wait_while_other_branches_go_on() {
    let sandbox = repairable(
        "replanner: { rules: [{ task: search, outcome: success, patch: { reason: more, addTasks: [{ key: extra, needs: [search], run: 'true' }] } }] }",
        &format!("runtime: {{ maxConcurrency: 1 }}\n{SEARCH}\n  - {{ id: other, run: '{HOLD}', priority: low }}"),
    );
    sandbox.write("mended", "");
    let owner = sandbox.run_until_held();
    let held = json!({ "search": "waiting", "analyse": "pending", "report": "pending", "other": "running" });
    assert_eq!((states(&sandbox), &sandbox.task("last", "search")["waitingFor"]), (held, &json!("patch")));

    // A live owner acts on the decision at once.
    sandbox.json(&format!("approvals approve {}", wait_for_approval(&sandbox, "search"))).exits(0);
    wait_until("search has settled", || states(&sandbox)["search"] == "succeeded");
    sandbox.release();
    Reply::of(owner).exits(0);
    assert_eq!(
        (sandbox.read("ran"), &states(&sandbox)["extra"]),
        ("analyse\nreport\n".to_owned(), &json!("succeeded"))
    );
    assert_eq!(sandbox.task("last", "search")["recoveredByRevision"], json!(null));
}

#[test]
fn an_answer_that_the_judges_reject_is_replaced_and_a_pending_task_is_handed_over() {
    let patch = "{ reason: why, retargetPending: [{ taskId: review, assignee: senior }], \
                 addTasks: [{ key: redo, description: Write it again., assignee: senior, dependsOn: [topic] }] }";
    let sandbox = repairable(
        &format!(
            "approval: auto, replanner: {{ rules: [{{ task: draft, outcome: verification_rejected, patch: {patch} }}] }}"
        ),
        &format!(
            "{AGENTS}tasks:
  - {{ id: topic, run: echo tides }}
  - {{ id: draft, needs: [topic], agent: junior, prompt: Write., verify: {{ judges: [judge], onDissent: reject }} }}
  - {{ id: review, needs: [draft], trigger: always, agent: junior, prompt: Review. }}"
        ),
    );
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(revisions(&sandbox)[0]["outcome"], "verification_rejected");
    assert_eq!(["redo", "review"].map(|id| sandbox.task("last", id)["assignee"].clone()), ["senior", "senior"]);
    assert!(sandbox.task("last", "redo")["output"]["text"].as_str().unwrap().contains("tides"));
}

#[test]
fn a_failure_is_not_recovered_by_a_patch_that_adds_nothing() {
    let sandbox =
        repairable(&format!("approval: auto, {}", rule("{ reason: why, supersedePending: [analyse] }")), SEARCH);
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!((revisions(&sandbox).len(), &sandbox.task("last", "search")["recoveredByRevision"]), (1, &json!(null)));
}

#[test]
fn a_run_fails_if_its_patch_leaves_a_task_that_cannot_run() {
    let sandbox = repairable(
        &format!("approval: auto, {}", rule("{ reason: why, addTasks: [{ key: mirror, run: 'true' }] }")),
        SEARCH,
    );
    sandbox.json("run flow.yaml").exits(4).says("`analyse` could not run");
}

#[test]
fn a_recovered_failure_does_not_stop_the_run() {
    let tasks = SEARCH.replace("id: search,", "id: search, failure: stop,");
    let outputs = "outputs: { found: '${{ tasks.analyse.output.stdout }}' }";
    let sandbox = repairable(&format!("approval: auto, {}", rule(FALLBACK)), &format!("{outputs}\n{tasks}"));
    assert_eq!(sandbox.json("run flow.yaml").exits(0).data()["output"], json!({ "found": null }));
}

#[test]
fn two_triggers_at_once_are_decided_apart_and_numbered_in_turn() {
    let rule = |task| {
        format!(
            "{{ task: {task}, patch: {{ reason: again, addTasks: [{{ key: {task}-again, run: echo {task} >> ran }}] }} }}"
        )
    };
    let sandbox = repairable(
        &format!("replanner: {{ rules: [{}, {}] }}", rule("east"), rule("west")),
        "tasks: [{ id: east, run: 'false', effect: none }, { id: west, run: 'false', effect: none }]",
    );
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(waiting(&sandbox).len(), 2);
    for (task, exit) in [("west", 3), ("east", 0)] {
        sandbox.json(&format!("approvals approve {}", wait_for_approval(&sandbox, task))).exits(0);
        sandbox.json("resume last").exits(exit);
    }
    assert_eq!(["west", "east"].map(|id| sandbox.task("last", id)["recoveredByRevision"].clone()), [1, 2]);
    assert_eq!(sandbox.read("ran"), "west\neast\n");
}

#[test]
fn a_revision_that_cannot_be_saved_leaves_the_graph_untouched_and_the_failure_standing() {
    let sandbox = repairable(&format!("approval: auto, {}", rule(FALLBACK)), SEARCH);
    sandbox.edit("flow.yaml", "test -e mended", &format!("'{HOLD}; false'"));
    let owner = sandbox.run_until_held();
    refuse_revisions(&sandbox);
    sandbox.release();
    Reply::of(owner).exits(4);
    assert_failure_stands(&sandbox, "could not be saved");
}

#[test]
fn an_approval_that_cannot_be_saved_leaves_the_proposal_waiting() {
    let (sandbox, approval) = proposed();
    refuse_revisions(&sandbox);
    sandbox.json(&format!("approvals approve {approval}")).exits(5);
    assert_eq!((waiting(&sandbox).len(), revisions(&sandbox).len()), (1, 0));
}

/// Makes every commit fail that holds a revision.
fn refuse_revisions(sandbox: &Sandbox) {
    let trigger = "CREATE TRIGGER no_room BEFORE INSERT ON events WHEN new.body ->> '$.plan_revised' IS NOT NULL
                   BEGIN SELECT RAISE(ABORT, 'no room'); END";
    sandbox.database().execute_batch(trigger).unwrap();
}

#[test]
fn a_fixed_plan_has_no_barrier_and_takes_no_patch() {
    let sandbox = Sandbox::with(&format!(
        "recovery: {{ {} }}\n{SEARCH}\n  - {{ id: gated, run: 'true', approval: always }}",
        rule(FALLBACK)
    ));
    sandbox.write("patch.json", FALLBACK);
    sandbox.json("run flow.yaml --exact").exits(3);
    assert!(!event_kinds(&sandbox, "search").contains(&"outcome_held".to_owned()));
    sandbox.json("patch last patch.json").refused("not_patchable").says("recovery.mode: repairable");
}

#[test]
fn an_exact_run_and_a_round_gate_refuse_a_repairable_plan() {
    let sandbox = repairable(&rule(FALLBACK), SEARCH);
    sandbox.json("run flow.yaml --exact").exits(2).says("repairable");
    sandbox.edit("flow.yaml", "tasks:\n", "gate: round\ntasks:\n");
    sandbox.json("run flow.yaml").exits(2).says("`gate: round` excludes");
}

#[test]
fn cancelling_withdraws_a_proposal_and_lets_the_outcome_stand() {
    let (sandbox, approval) = proposed();
    sandbox.json("cancel last");
    sandbox.json(&format!("approvals approve {approval}")).refused("stale");
    assert_eq!(states(&sandbox), json!({ "search": "failed", "analyse": "skipped", "report": "skipped" }));
    sandbox.json("patch last patch.json").refused("not_patchable");
}
