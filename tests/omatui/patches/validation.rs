//! A patch is taken whole or not at all.

use serde_json::{Value, json};

use super::helpers::{FALLBACK, SEARCH, assert_failure_stands, repairable, revisions, rule, states};
use crate::operator::HOLD;
use crate::support::{Reply, Sandbox};

/// A run that has paused at `gated`, after `paid`.
fn paused(recovery: &str) -> Sandbox {
    let sandbox = repairable(
        recovery,
        "
policy: { processAllowlist: [sh] }
providers: { fake: { kind: fake } }
agents:
  writer: { provider: fake, model: m, capabilities: [prose] }
  coder: { provider: fake, model: m, capabilities: [code] }
tasks:
  - { id: paid, run: echo paid >> payments, effect: once }
  - { id: gated, needs: [paid], run: 'true', approval: always }
  - { id: notes, needs: [gated], prompt: Write., requires: { requiredCapabilities: [prose] } }",
    );
    sandbox.json("run flow.yaml").exits(3);
    sandbox
}

/// Applies a patch with these keys beside its reason.
fn patch(sandbox: &Sandbox, keys: &str) -> Reply {
    sandbox.write("own.yaml", format!("{{ reason: why, {keys} }}"));
    sandbox.json("patch last own.yaml")
}

#[test]
fn an_invalid_patch_is_refused_with_its_cause_and_changes_nothing() {
    let cases = [
        ("", "changes nothing"),
        ("supersedePendng: [notes]", "supersedePending"),
        ("supersedePending: [note]", "`notes`"),
        ("supersedePending: [notes, paid]", "`paid` is succeeded"),
        ("retargetPending: [{ taskId: notes, assignee: nobody }]", "nobody"),
        ("retargetPending: [{ taskId: notes, assignee: coder }]", "prose"),
        ("retargetPending: [{ taskId: gated, assignee: writer }]", "not an agent's task"),
        ("supersedePending: [gated], retargetPending: [{ taskId: notes, assignee: writer }]", "both"),
        ("addTasks: [{ key: notes, run: 'true' }]", "`notes`"),
        ("addTasks: [{ key: a, run: 'true' }, { key: a, run: 'true' }]", "`a`"),
        ("addTasks: [{ key: a, run: 'true', needs: [nothing] }]", "`nothing`"),
        ("addTasks: [{ key: a, run: 'true', needs: [b] }, { key: b, run: 'true', needs: [a] }]", "cycle"),
        ("addTasks: [{ key: a, prompt: Draw., requires: { requiredCapabilities: [art] } }]", "art"),
        ("addTasks: [{ key: a, run: [ls] }]", "processAllowlist"),
        ("supersedePending: [notes], addTasks: [{ key: a, run: 'true', needs: [notes] }]", "will not succeed"),
        ("addTasks: [{ key: a, run: echo paid >> payments }]", "would repeat effect"),
    ];
    let sandbox = paused("approval: auto");
    let before = sandbox.inspect("last");
    for (text, cause) in cases {
        patch(&sandbox, text).exits(2).says(cause);
    }
    assert_eq!(sandbox.inspect("last"), before);
}

#[test]
fn a_limit_rejects_a_patch_whole_and_counts_every_revision() {
    let sandbox = paused("maxPlanRevisions: 2, maxAddedTasks: 3");
    let adding = |keys: &str| {
        let tasks: Value = keys.chars().map(|key| json!({ "key": key, "run": key })).collect();
        patch(&sandbox, &format!("addTasks: {tasks}"))
    };
    adding("ab").exits(0);
    adding("cd").exits(2).says("`maxAddedTasks` is 3");
    assert_eq!(states(&sandbox)["c"], json!(null));
    assert_eq!(adding("c").exits(0).data()["revision"], 2);
    patch(&sandbox, "supersedePending: [notes]").exits(2).says("`maxPlanRevisions` is 2");
}

#[test]
fn nobody_is_asked_to_approve_an_invalid_patch() {
    let sandbox = repairable(&format!("maxAddedTasks: 0, {}", rule(FALLBACK)), SEARCH);
    sandbox.json("run flow.yaml").exits(4);
    assert_failure_stands(&sandbox, "`maxAddedTasks` is 0");
}

#[test]
fn a_live_run_takes_an_operators_patch_for_all_but_the_tasks_that_have_started() {
    let sandbox = repairable("approval: operator", &SEARCH.replace("test -e mended", &format!("'{HOLD}'")));
    let owner = sandbox.run_until_held();
    patch(&sandbox, "supersedePending: [search]").exits(2).says("`search` is running");
    sandbox.json("patch last patch.json").exits(0);
    sandbox.wait_for_file("ran");
    sandbox.release();
    Reply::of(owner).exits(0);
    assert_eq!((sandbox.read("ran"), &revisions(&sandbox)[0]["triggerTaskId"]), ("mirror\n".to_owned(), &json!(null)));
}

#[test]
fn the_guard_stops_an_added_task_that_turns_out_to_repeat_a_mutation() {
    let sandbox = repairable(
        "approval: auto",
        "
inputs: { line: echo paid >> payments }
tasks:
  - { id: paid, run: [sh, -c, echo paid >> payments], effect: once }
  - { id: gated, needs: [paid], run: 'true', approval: always }",
    );
    sandbox.json("run flow.yaml").exits(3);
    patch(&sandbox, "supersedePending: [gated], addTasks: [{ key: again, run: [sh, -c, '${{ inputs.line }}'] }]")
        .exits(0);
    sandbox.json("resume last").exits(4).says("would repeat effect");
    assert_eq!(sandbox.count("payments"), 1);
}
