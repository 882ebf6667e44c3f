//! What format 2 added goes on from where it was left: slots, keyed items, hooks, waits, blobs and conversations.

use super::Frozen;
use super::unfinished::assert_sent_twice_with_one_key;

#[test]
fn a_failed_slot_is_repaired_by_item_with_its_keys_and_its_answer() {
    let frozen = Frozen::thaw("2");
    let (sandbox, run) = (&frozen.sandbox, frozen.left("nightly"));
    sandbox.human("hooks list").exits(0).says(run);
    sandbox.write("up", "");
    sandbox.json(&format!("repair nightly.yaml {run}")).exits(0);
    assert_eq!(sandbox.count("item-1.keys"), 1);
    assert_sent_twice_with_one_key(sandbox, "item-2");
    sandbox.json("run nightly.yaml --slot 2026-12-30T02:30:00Z").exits(3);
}

#[test]
fn a_waiting_run_still_has_its_large_output_and_its_long_term_memory() {
    let frozen = Frozen::thaw("2");
    let ended = frozen.sandbox.json(&format!("signal {} go", frozen.left("waiting"))).exits(0);
    assert_eq!(ended.printed("size").trim(), "17000");
    assert_eq!(ended.data()["output"]["recall"]["value"], "kept");
}

#[test]
fn a_conversation_is_continued_and_its_call_is_not_made_again() {
    let frozen = Frozen::thaw("2");
    let (sandbox, mails) = (&frozen.sandbox, frozen.sandbox.read("mails"));
    sandbox.edit("agent.yaml", "maxTurns: 1", "maxTurns: 2");
    let repair = sandbox.json(&format!("repair agent.yaml {} --continue write", frozen.left("agent"))).exits(0);
    assert_eq!((&repair.data()["output"]["write"]["text"], sandbox.read("mails")), (&"Sent.".into(), mails));
}
