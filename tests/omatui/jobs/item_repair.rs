//! A fan-out over what a task found is repaired item by item.

use serde_json::json;

use super::fan_out::{FOUND, over_a_list};
use crate::repair::helpers::{take_advice, texts};
use crate::support::Sandbox;

const ONCE: &str = "effect: once, notAppliedExitCodes: [1]";

/// Each row is loaded once, unless its `v` is `bad` and nothing has been mended.
fn failed(list: &str, more: &str) -> Sandbox {
    let each = format!(
        "foreach: {{ {FOUND}, key: vars.item.id }}, env: {{ ID: '${{{{ vars.item.id }}}}', V: '${{{{ vars.item.v }}}}' }}, \
         run: 'test $V != bad -o -e mended && echo $ID=$V >> loaded', reads: [], {more}"
    );
    let sandbox = over_a_list(&rows(list), &each);
    sandbox.json("run flow.yaml").exits(4);
    sandbox
}

/// `a=1 b=2` as JSON.
fn rows(list: &str) -> String {
    let row = |pair: &str| pair.split_once('=').map(|(id, v)| json!({ "id": id, "v": v }));
    json!(Vec::from_iter(list.split(' ').filter_map(row))).to_string()
}

#[test]
fn a_repair_runs_only_the_failed_items_and_what_follows() {
    let sandbox = failed("a=1 b=bad c=3", ONCE);
    sandbox.write("mended", "");
    let repair = sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(texts(&repair.data()["executedTasks"]).len(), 3, "{repair:?}");
    assert_eq!(sandbox.sorted("loaded"), ["a=1", "b=bad", "c=3"]);
    assert_eq!((sandbox.count("finds"), sandbox.count("reports")), (1, 1));
    sandbox.assert_replays(&repair.run_id());
}

#[test]
fn when_the_list_is_made_again_unchanged_items_are_reused_new_ones_run_and_vanished_ones_are_reported() {
    let sandbox = failed("a=1 b=bad gone=3", ONCE);
    sandbox.write("list", rows("new=4 b=2 a=1"));
    sandbox.human("repair flow.yaml last --from find --restart-successful --plan").exits(0).says("not yet known");
    let repair = sandbox.json("repair flow.yaml last --from find --restart-successful").exits(0);
    assert_eq!(sandbox.sorted("loaded"), ["a=1", "b=2", "gone=3", "new=4"]);
    assert_eq!(sandbox.task("last", "load")["output"]["items"].as_array().unwrap().len(), 3);
    sandbox.human("inspect last").says("load[gone]").says("no longer listed");
    sandbox.assert_replays(&repair.run_id());
}

#[test]
fn an_item_whose_value_has_changed_runs_again_if_that_is_safe() {
    let sandbox = failed("a=1 b=bad", "effect: idempotent");
    sandbox.write("list", rows("a=9 b=2"));
    sandbox.json("repair flow.yaml last --from find --restart-successful").exits(0);
    assert_eq!(sandbox.sorted("loaded"), ["a=1", "a=9", "b=2"]);
}

#[test]
fn an_item_that_was_applied_once_is_not_applied_again_with_another_value() {
    let sandbox = failed("a=1 b=bad", ONCE);
    sandbox.write("list", rows("a=9 b=2"));
    sandbox.human("repair flow.yaml last --from find --restart-successful").exits(4).says("it would repeat effect");
    assert_eq!(sandbox.sorted("loaded"), ["a=1", "b=2"]);
}

#[test]
fn an_item_that_vanishes_and_comes_back_is_not_applied_twice() {
    let sandbox = failed("a=1 b=bad", ONCE);
    sandbox.write("list", rows("b=bad"));
    sandbox.json("repair flow.yaml last --from find --restart-successful").exits(4);
    sandbox.write("list", rows("a=1 b=2"));
    sandbox.json("repair flow.yaml last --from find --restart-successful");
    assert_eq!(sandbox.sorted("loaded"), ["a=1", "b=2"]);
}

#[test]
fn an_edit_to_the_body_is_held_against_the_items_that_were_applied() {
    let sandbox = failed("a=1 b=bad", ONCE);
    sandbox.edit("flow.yaml", "test $V != bad -o -e mended && ", "");
    let plan = sandbox.json("repair flow.yaml last").exits(3);
    assert_eq!(plan.data()["compatible"], false);
    assert_eq!(sandbox.sorted("loaded"), ["a=1"]);
}

#[test]
fn the_good_items_are_loaded_now_and_the_bad_ones_later() {
    let sandbox = failed("a=1 b=bad", &format!("{ONCE}, failure: continue"));
    assert_eq!(sandbox.count("reports"), 1);
    crate::console::opening::open(&sandbox, "").sees("Inbox (1)").sees("load[b]");
    sandbox.write("mended", "");
    sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!((sandbox.sorted("loaded").len(), sandbox.count("reports")), (2, 2));
}

#[test]
fn a_dependent_that_must_not_run_twice_is_kept_and_that_is_recorded() {
    let sandbox = over_a_list(
        "[1,2]",
        &format!(
            "foreach: {{ {FOUND} }}, failure: continue, run: [test, '${{{{ vars.item }}}}', =, '1', -o, -e, mended]"
        ),
    );
    sandbox.edit(
        "flow.yaml",
        "reports, effect: none }",
        "reports, effect: once }\n  - { id: mail, needs: report, run: echo >> mails }",
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    sandbox.human("repair flow.yaml last").exits(3).says("--keep report");
    sandbox.json("repair flow.yaml last --keep report").exits(0);
    assert_eq!((sandbox.count("reports"), sandbox.count("mails")), (1, 1));
    assert_eq!(sandbox.inspect("last")["run"]["keptTasks"], json!(["report"]));
}

#[test]
fn an_item_that_names_a_file_runs_again_when_the_task_that_lists_has_rewritten_it() {
    let each = format!("foreach: {{ {FOUND} }}, run: [grep, good, '${{{{ vars.item }}}}'], effect: none");
    let sandbox = over_a_list(r#"["a.csv", "b.csv"]"#, &each);
    sandbox.edit(
        "flow.yaml",
        "cat list",
        "echo good $(wc -l < finds) > a.csv; test ! -e mended || cp a.csv b.csv; cat list",
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    let repair = sandbox.json("repair flow.yaml last --from find --restart-successful").exits(0);
    assert_eq!(repair.data()["output"]["load"]["items"][0]["output"]["stdout"], "good 2\n");
}

#[test]
fn with_nothing_declared_a_corrected_list_is_one_question_and_repeats_no_item() {
    let sandbox = failed("a=1 b=bad", ONCE);
    sandbox.edit("flow.yaml", "reads: [], ", "");
    sandbox.write("list", rows("a=1 b=2"));
    let plan = take_advice(&sandbox, "repair flow.yaml last").exits(0);
    sandbox.next(&plan).exits(0);
    assert_eq!(sandbox.sorted("loaded"), ["a=1", "b=2"]);
}

#[test]
fn an_item_that_is_known_by_another_key_is_not_applied_again() {
    let sandbox = failed("a=1 b=bad", ONCE);
    sandbox.edit("flow.yaml", "key: vars.item.id", "key: vars.item.v");
    sandbox.edit("flow.yaml", "test $V != bad -o -e mended && ", "");
    sandbox.human("repair flow.yaml last").exits(3).says("its `key` has changed");
    assert_eq!(sandbox.sorted("loaded"), ["a=1"]);
}

/// A load that declares nothing, of three files of which one is bad, and that has failed.
fn a_plain_load() -> Sandbox {
    let sandbox = Sandbox::with(
        "hooks: { failed: { run: sh page.sh } }
tasks:
  - { id: list, run: 'echo a.csv; echo b.csv; echo c.csv' }
  - id: load
    needs: list
    foreach: { items: '${{ tasks.list.output.stdout | lines }}' }
    run: [sh, load.sh, '${{ vars.item }}']",
    );
    sandbox.shell("echo good | tee a.csv c.csv; echo bad > b.csv; echo 'cat >> pages.log' > page.sh; touch pages.log");
    sandbox.write("load.sh", "grep -q good $1 && echo $1 >> .omatui/loaded");
    sandbox.json("run flow.yaml").exits(4);
    sandbox
}

#[test]
fn mending_one_items_file_and_doing_as_told_loads_no_other_again() {
    let sandbox = a_plain_load();
    sandbox.json("repair flow.yaml last").exits(4);
    sandbox.write("b.csv", "good");
    let plan = take_advice(&sandbox, "repair flow.yaml last").exits(0);
    sandbox.next(&plan).exits(0);
    assert_eq!(sandbox.sorted(".omatui/loaded"), ["a.csv", "b.csv", "c.csv"]);
}

#[test]
fn typing_a_repair_with_repeat_again_repeats_nothing() {
    let sandbox = a_plain_load();
    sandbox.edit("load.sh", "grep -q good $1 && ", "");
    let line = format!("repair flow.yaml {} --restart-successful --repeat list --repeat load", sandbox.run_ids()[0]);
    sandbox.json(&line).exits(0);
    let loaded = sandbox.read(".omatui/loaded");
    sandbox.human(&line).exits(3).says("the sibling run");
    assert_eq!(sandbox.read(".omatui/loaded"), loaded);
}
