//! An item of a fan-out is the same task wherever it stands in the list.

use super::helpers::{failed, mend, next};
use crate::support::Sandbox;

/// Mails everyone but bob, until it is mended.
const MAIL: &str = r#"
inputs: { users: [ann, bob, cy] }
tasks:
  - id: mail
    foreach: "${{ inputs.users }}"
    run: echo "$TO $OMATUI_IDEMPOTENCY_KEY" >> tried; test $TO != bob -o -e mended || exit 75; echo $TO >> sent
    env: { TO: "${{ vars.item }}" }
    effect: once
    notAppliedExitCodes: [75]
"#;

fn sent(sandbox: &Sandbox) -> String {
    let sent = sandbox.read("sent");
    let mut names: Vec<&str> = sent.lines().collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn items_that_move_are_reused_and_keep_their_keys() {
    let (sandbox, _) = failed(MAIL);
    mend(&sandbox);
    sandbox.json(r#"repair flow.yaml last --input 'users=["dee", "cy", "ann", "bob"]'"#).exits(0);
    assert_eq!(sent(&sandbox), "ann bob cy dee");
    let tried = sandbox.read("tried");
    let bobs: Vec<&str> = tried.lines().filter(|line| line.starts_with("bob")).collect();
    assert!(bobs.len() == 2 && bobs[0] == bobs[1], "{bobs:?}");
}

#[test]
fn an_item_that_moves_while_its_command_changes_is_not_done_again() {
    let (sandbox, _) = failed(MAIL);
    sandbox.edit("flow.yaml", "[ann, bob, cy]", "[cy]");
    sandbox.edit("flow.yaml", "test $TO != bob -o -e mended || exit 75; ", "");
    let line = "repair flow.yaml last --restart-successful";
    let page = sandbox.human(line).exits(3).says("[cy] is blocked (unreconciled_effect)");
    assert!(next(&page).starts_with("omatui effects list"), "{page:?}");
    sandbox.human("repair flow.yaml last").exits(3).says("or --waive mail for all of it");
    sandbox.json("repair flow.yaml last --waive mail").exits(0);
    assert_eq!(sent(&sandbox), "ann cy");
}

#[test]
fn an_item_that_reads_its_place_is_neither_reused_nor_repeated_when_it_moves() {
    let (sandbox, _) = failed(&MAIL.replace("env: {", "env: { AT: '${{ vars.foreachIndex }}',"));
    let plan = sandbox.json(r#"repair flow.yaml last --input 'users=["cy"]' --restart-successful"#).exits(3);
    assert_eq!(plan.data()["blockedReuse"][0]["rule"], "unreconciled_effect");
    assert_eq!(sent(&sandbox), "ann cy");
}

#[test]
fn equal_items_are_each_their_own_task() {
    let (sandbox, _) = failed(MAIL);
    sandbox.json(r#"repair flow.yaml last --input 'users=["cy", "ann", "ann"]'"#).exits(0);
    assert_eq!(sent(&sandbox), "ann ann cy");
}

#[test]
fn the_tasks_of_a_sub_workflow_move_with_their_item() {
    let (sandbox, _) = failed(
        r#"
inputs: { users: [bob, ann] }
subworkflows:
  greet:
    inputs: { to: "" }
    tasks:
      - { id: check, run: [test, "${{ inputs.to }}", "!=", bob], effect: none }
      - { id: send, needs: check, run: echo $TO >> sent, env: { TO: "${{ inputs.to }}" }, effect: once }
tasks:
  - { id: mail, foreach: "${{ inputs.users }}", uses: "workflow:greet", with: { to: "${{ vars.item }}" } }"#,
    );
    sandbox.json(r#"repair flow.yaml last --input 'users=["ann", "cy"]'"#).exits(0);
    assert_eq!(sent(&sandbox), "ann cy");
}

#[test]
fn an_item_can_be_named_by_its_label_and_a_slip_gets_the_spelling() {
    let (sandbox, _) = failed(MAIL);
    sandbox.json("logs last 'mail[bob]'").exits(0);
    sandbox.human("retry last --from bob").exits(3).says("did you mean `mail[bob]`?");
    sandbox.human("retry last --from ann,bob").exits(3).says("once for each task");
}
