//! Who lets a patch through, and that they decide on what they saw.

use serde_json::json;

use super::helpers::{
    FALLBACK, SEARCH, assert_failure_stands, proposed, repairable, revisions, rule, states, wait_for_approval, waiting,
};
use crate::operator::{HOLD, crash};
use crate::support::Reply;

#[test]
fn a_review_shows_the_tasks_that_could_no_longer_run() {
    let (sandbox, approval) = proposed();
    let listed = &waiting(&sandbox)[0];
    assert_eq!((&listed["kind"], &listed["shown"]["superseded"]), (&json!("patch"), &json!(["analyse", "report"])));
    sandbox.human("approvals list").says("report will not run").says(&format!("approvals approve {approval}"));
}

#[test]
fn rejecting_a_patch_lets_the_failure_stand_and_drains_nothing() {
    let sandbox = repairable(
        &rule(FALLBACK),
        &format!("{SEARCH}\n  - {{ id: tidy, needs: [search], trigger: always, run: 'true' }}"),
    );
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("approvals reject last --reason 'the mirror is stale'").exits(0);
    sandbox.json("resume last").exits(4);
    let ended = json!({ "search": "failed", "analyse": "skipped", "report": "skipped", "tidy": "succeeded" });
    assert_eq!((states(&sandbox), revisions(&sandbox).len()), (ended, 0));
    sandbox.human("inspect last").says("rejected by tester: the mirror is stale");
}

#[test]
fn a_proposal_that_was_replaced_cannot_be_approved() {
    let (sandbox, approval) = proposed();
    sandbox.edit("patch.json", "echo mirror", "echo archive");
    sandbox.json("patch last patch.json --task search").exits(0);
    sandbox.json(&format!("approvals approve {approval}")).refused("stale");
    sandbox.json("resume last").exits(0);
    assert_eq!((sandbox.read("ran"), revisions(&sandbox).len()), ("archive\n".to_owned(), 1));
}

#[test]
fn a_proposal_that_another_branch_overtook_is_shown_as_stale_and_can_be_edited() {
    let patch = FALLBACK.replace(r#"["analyse"]"#, r#"["analyse", "later"]"#);
    let branch = format!("\n  - {{ id: slow, run: '{HOLD}' }}\n  - {{ id: later, needs: [slow], run: 'true' }}");
    let sandbox = repairable(&rule(&patch), &format!("{SEARCH}{branch}"));
    let owner = sandbox.run_until_held();
    let approval = wait_for_approval(&sandbox, "search");
    assert_eq!(waiting(&sandbox)[0]["stale"], json!(null));
    sandbox.release();
    Reply::of(owner).exits(3);

    assert!(waiting(&sandbox)[0]["stale"].as_str().unwrap().contains("`later` is succeeded"));
    sandbox.json(&format!("approvals approve {approval}")).refused("stale").says("--task search");
    sandbox.json("patch last patch.json --task search").exits(0);
    sandbox.json("resume last").exits(0);
}

#[test]
fn a_proposal_that_would_now_supersede_more_than_it_showed_is_stale() {
    let (sandbox, approval) = proposed();
    sandbox.write("more.yaml", "reason: more\naddTasks: [{ key: appendix, needs: [report], run: 'true' }]");
    sandbox.json("patch last more.yaml").exits(0);
    sandbox.json(&format!("approvals approve {approval}")).refused("stale").says("other tasks than it showed");
}

#[test]
fn a_proposal_outlives_its_owner_and_of_racing_decisions_one_wins() {
    let sandbox = repairable(
        "replanner: { run: 'grep -q failure || exit 0; echo asked >> asked; cat patch.json' }",
        &format!("{SEARCH}\n  - {{ id: slow, run: 'test -e again || {{ {HOLD}; }}', effect: none }}"),
    );
    let owner = sandbox.run_until_held();
    let (approval, before) = (wait_for_approval(&sandbox, "search"), waiting(&sandbox));
    crash(owner);
    sandbox.write("again", "");
    sandbox.release();
    sandbox.wait_until_dead(&sandbox.effect_of("last", "slow"));
    assert_eq!(waiting(&sandbox), before);

    let racers = ["approve", "reject", "approve", "reject"]
        .map(|verb| (verb, sandbox.spawn(&format!("approvals {verb} {approval}"))));
    let (won, lost): (Vec<_>, Vec<_>) =
        racers.map(|(verb, racer)| (verb, Reply::of(racer))).into_iter().partition(|(_, reply)| reply.code == Some(0));
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|(_, reply)| drop(reply.refused("already_decided")));
    let approved = won[0].0 == "approve";
    sandbox.json("resume last").exits(if approved { 0 } else { 4 });
    assert_eq!((revisions(&sandbox).len(), sandbox.count("asked")), (usize::from(approved), 1));
}

#[test]
fn an_approval_command_reads_the_proposal_and_approves_by_exiting_0() {
    let sandbox = repairable(&format!("approval: {{ run: cat > seen; test -e allowed }}, {}", rule(FALLBACK)), SEARCH);
    sandbox.json("run flow.yaml").exits(4);
    assert_failure_stands(&sandbox, "the approval command refused it");
    let seen: serde_json::Value = serde_json::from_str(&sandbox.read("seen")).unwrap();
    assert_eq!(
        json!([seen["taskId"], seen["kind"], seen["patch"]["reason"]]),
        json!(["search", "failure", "use the mirror"])
    );

    sandbox.write("allowed", "");
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(revisions(&sandbox)[0]["approver"], "command");
}

#[test]
fn nobody_is_asked_any_more_about_a_task_that_a_patch_supersedes() {
    let sandbox =
        repairable("maxAddedTasks: 1", "tasks: [{ id: analyse, run: echo analyse >> ran, approval: always }]");
    sandbox.json("run flow.yaml").exits(3);
    let approval = wait_for_approval(&sandbox, "analyse");
    sandbox.json("patch last patch.json").exits(0);
    sandbox.json(&format!("approvals approve {approval}")).refused("stale");
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.read("ran"), "mirror\n");
}
