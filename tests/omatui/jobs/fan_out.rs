//! A fan-out over what a task found.

use serde_json::{Value, json};

use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

/// `each` holds the keys of a task that fans out over the list in the file `list`.
pub fn over_a_list(list: &str, each: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: find, run: echo >> finds; cat list, output: json, effect: none }}
  - {{ id: load, needs: find, {each} }}
  - {{ id: report, needs: load, run: echo >> reports, effect: none }}"
    ));
    sandbox.write("list", list);
    sandbox
}

pub const FOUND: &str = "items: '${{ tasks.find.output }}'";
pub const ITEM: &str = "env: { ITEM: '${{ vars.item }}' }";

fn item_states(sandbox: &Sandbox, run: &str) -> Vec<String> {
    let inspection = sandbox.inspect(run);
    let items = inspection["tasks"].as_array().unwrap().iter();
    let items = items.filter(|it| it["taskId"].as_str().unwrap().starts_with("load--"));
    items.map(|it| it["state"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_item_runs_and_the_outputs_are_gathered_in_the_order_of_the_list() {
    let each = format!("foreach: {{ {FOUND} }}, run: [echo, '${{{{ vars.foreachIndex }}}} ${{{{ vars.item }}}}']");
    let sandbox = over_a_list(r#"["b", "a", 1.10]"#, &each);
    let run = sandbox.json("run flow.yaml").exits(0);
    let items = run.data()["output"]["load"]["items"].as_array().unwrap();
    let printed = Vec::from_iter(items.iter().map(|item| item["output"]["stdout"].as_str().unwrap()));
    assert_eq!(printed, ["0 b\n", "1 a\n", "2 1.10\n"]);
    assert_eq!(sandbox.inspect("last")["tasks"].as_array().unwrap().len(), 6);
    sandbox.assert_replays(&run.run_id());
    assert_eq!(sandbox.count("finds"), 1);
}

#[test]
fn an_empty_list_succeeds() {
    let sandbox = over_a_list("[]", &format!("foreach: {{ {FOUND} }}, run: exit 1"));
    assert_eq!(sandbox.json("run flow.yaml").exits(0).data()["output"]["load"]["items"], json!([]));
    assert_eq!(sandbox.count("reports"), 1);
}

#[test]
fn a_wrong_list_fails_the_task_before_any_item_starts_and_says_what_it_got() {
    for (list, keys, says) in [
        (r#"{"rows": [1]}"#, "", r#"is an object: `{"rows":[1]}`"#),
        (r#""a b""#, "", "is text: `a b`"),
        ("null", "", "is one value: `null`"),
        (r#"["a", "b", "a"]"#, "", "items 1 and 3 both are `a`"),
        (r#"[{"id": 7}, {"id": "7"}]"#, ", key: vars.item.id", "items 1 and 2 both have the key `7`"),
        (r#"[{"id": 7}, {}]"#, ", key: vars.item.id", "item 2 has no key"),
        ("[1, 2, 3]", ", maxItems: 2", "`maxItems` is 2"),
    ] {
        let sandbox = over_a_list(list, &format!("foreach: {{ {FOUND}{keys} }}, run: touch started"));
        sandbox.human("run flow.yaml").exits(4).says(says);
        assert_eq!(sandbox.task("last", "load")["state"], "failed");
        assert!(!sandbox.path("started").exists());
    }
}

#[test]
fn no_more_items_are_in_flight_than_max_parallel() {
    let run = "run: 'mkdir live-$ITEM; ls -d live-* | wc -l >> seen; sleep 0.05; rmdir live-$ITEM'";
    let sandbox = over_a_list("[1,2,3,4,5,6,7]", &format!("foreach: {{ {FOUND}, maxParallel: 2 }}, {ITEM}, {run}"));
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.count("seen"), 7);
    assert!(sandbox.sorted("seen")[6].trim().parse::<u32>().unwrap() <= 2);
}

#[test]
fn max_failures_stops_starting_items_and_a_repair_starts_the_rest() {
    let each = format!(
        "foreach: {{ {FOUND}, maxParallel: 1, maxFailures: 2 }}, {ITEM}, run: 'test $ITEM = 1 -o -e mended && echo $ITEM >> loaded'"
    );
    let sandbox = over_a_list("[1,2,3,4,5]", &each);
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(item_states(&sandbox, "last"), ["succeeded", "failed", "failed", "skipped", "skipped"]);
    sandbox.write("mended", "");
    sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(sandbox.sorted("loaded"), ["1", "2", "3", "4", "5"]);
}

#[test]
fn each_items_chain_goes_on_without_waiting_for_the_others() {
    let sandbox = Sandbox::of(&json!({
        "subworkflows": { "etl": { "inputs": { "name": "" }, "tasks": [
            { "id": "get", "env": { "N": "${{ inputs.name }}" }, "run": format!("if [ $N = slow ]; then {HOLD}; fi") },
            { "id": "put", "needs": "get", "run": ["touch", "put-${{ inputs.name }}"] },
        ] } },
        "tasks": [
            { "id": "find", "run": r#"echo '["slow", "quick"]'"#, "output": "json" },
            { "id": "load", "needs": "find", "foreach": { "items": "${{ tasks.find.output }}" },
              "uses": "workflow:etl", "with": { "name": "${{ vars.item }}" } },
        ],
    }));
    let owner = sandbox.run_until_held();
    sandbox.wait_for_file("put-quick");
    assert!(!sandbox.path("put-slow").exists());
    sandbox.release();
    let run = Reply::of(owner).exits(0).run_id();
    assert!(sandbox.path("put-slow").exists());
    sandbox.assert_replays(&run);
}

#[test]
fn an_item_may_fan_out_over_a_list_of_its_own() {
    let sandbox = Sandbox::with(
        r#"subworkflows:
  shop:
    inputs: { name: "" }
    tasks:
      - { id: files, run: [echo, '["${{ inputs.name }}1", "${{ inputs.name }}2"]'], output: json, effect: none }
      - id: load
        needs: files
        foreach: { items: "${{ tasks.files.output }}" }
        env: { ITEM: "${{ vars.item }}" }
        run: test $ITEM != b1 -o -e mended && echo $ITEM >> loaded
tasks:
  - { id: shops, run: 'echo ''["a", "b"]''', output: json, effect: none }
  - { id: each, needs: shops, foreach: { items: "${{ tasks.shops.output }}" }, uses: "workflow:shop", with: { name: "${{ vars.item }}" } }"#,
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    let repair = sandbox.json("repair flow.yaml last").exits(0).run_id();
    assert_eq!(sandbox.sorted("loaded"), ["a1", "a2", "b1", "b2"]);
    sandbox.assert_replays(&repair);
}

fn held_at_the_second_item() -> Sandbox {
    let run = format!("run: 'if [ $ITEM = 2 -a ! -e again ]; then {HOLD}; fi; echo $ITEM >> loaded'");
    over_a_list("[1,2,3]", &format!("foreach: {{ {FOUND}, maxParallel: 1 }}, {ITEM}, effect: once, {run}"))
}

#[test]
fn a_resume_sees_the_items_that_were_listed_before_the_crash() {
    let sandbox = held_at_the_second_item();
    crash(sandbox.run_until_held());
    sandbox.write("list", "[7,8]");
    sandbox.json("effects kill last").exits(0);
    sandbox.write("again", "");
    sandbox.reconcile("last", "not-applied").exits(0);
    sandbox.json("resume last").exits(0);
    assert_eq!((sandbox.read("loaded").as_str(), sandbox.count("finds")), ("1\n2\n3\n", 1));
}

#[test]
fn a_cancel_starts_no_more_items_and_a_retry_starts_only_those() {
    let sandbox = held_at_the_second_item();
    let owner = sandbox.run_until_held();
    sandbox.json("cancel last").exits(0);
    sandbox.release();
    Reply::of(owner).exits(130);
    assert_eq!(item_states(&sandbox, "last"), ["succeeded", "succeeded", "skipped"]);
    sandbox.json("retry last").exits(0);
    assert_eq!(sandbox.read("loaded"), "1\n2\n3\n");
}

#[test]
fn a_compensation_undoes_each_item_that_was_applied() {
    let each = format!(
        "foreach: {{ {FOUND} }}, {ITEM}, run: test $ITEM != 2, effect: once, notAppliedExitCodes: [1], \
         compensate: {{ run: echo $ITEM >> undone, {ITEM} }}"
    );
    let sandbox = over_a_list("[1,2,3]", &each);
    sandbox.json("run flow.yaml").exits(4);
    sandbox.json("compensate last").exits(0);
    assert_eq!(sandbox.sorted("undone"), ["1", "3"]);
}

#[test]
fn a_patch_replaces_a_failed_item_and_the_fan_out_counts_it_as_recovered() {
    let sandbox = over_a_list("[1,2,3]", &format!("foreach: {{ {FOUND} }}, {ITEM}, run: test $ITEM != 2"));
    sandbox.edit("flow.yaml", "tasks:\n", "recovery: { mode: repairable, replanner: { operator: true } }\ntasks:\n");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.write("patch.yaml", "{ reason: by hand, addTasks: [{ key: other-way, run: echo two }] }");
    sandbox.json("patch last patch.yaml").exits(0);
    let run = sandbox.json("resume last").exits(0);
    let items = run.data()["output"]["load"]["items"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(items.iter().map(|it| &it["output"]["stdout"])),
        [&json!(""), &json!("two\n"), &json!("")]
    );
    assert_eq!(sandbox.count("reports"), 1);
    sandbox.assert_replays(&run.run_id());
}

#[test]
fn running_it_again_does_not_repeat_items_that_a_failed_run_has_applied() {
    let each = format!(
        "foreach: {{ {FOUND} }}, {ITEM}, run: 'test $ITEM != 2 && echo $ITEM >> loaded', effect: once, notAppliedExitCodes: [1]"
    );
    let sandbox = over_a_list("[1,2]", &each);
    sandbox.json("run flow.yaml").exits(4);
    let refusal = sandbox.json("run flow.yaml").exits(3);
    assert_eq!(refusal.remedies()[0], "repair_instead");
    assert_eq!((sandbox.count("loaded"), sandbox.count("finds")), (1, 1));
}

#[test]
fn two_runs_share_the_business_keys_of_their_lists() {
    let each = format!("foreach: {{ {FOUND} }}, {ITEM}, oncePer: '${{{{ vars.item }}}}', run: echo $ITEM >> loaded");
    let sandbox = over_a_list("[1,2]", &each);
    sandbox.json("run flow.yaml").exits(0);
    sandbox.write("list", "[3,2,1]");
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.sorted("loaded"), ["1", "2", "3"]);
}

#[test]
fn check_graph_and_inspect_show_the_tasks_of_the_file_and_no_scaffolding() {
    let sandbox = over_a_list("[1]", &format!("foreach: {{ {FOUND}, maxParallel: 3 }}, run: 'true'"));
    assert_eq!(sandbox.json("check flow.yaml").exits(0).data()["tasks"], json!(["find", "load", "report"]));
    sandbox.json("run flow.yaml").exits(0);
    sandbox.human("graph flow.yaml --expand").says("load[each item]").says("3 at a time");
    for line in ["graph flow.yaml", "graph flow.yaml --format mermaid", "inspect last"] {
        for page in [sandbox.human(line).exits(0).stdout, sandbox.json(line).exits(0).stdout] {
            assert!(!page.contains("--each") && !page.contains("--items"), "{line}: {page}");
        }
    }
}

#[test]
fn a_list_may_read_only_the_needs_of_its_task() {
    let sandbox = over_a_list("[1]", &format!("foreach: {{ {FOUND} }}, run: 'true'"));
    sandbox.edit("flow.yaml", "needs: find, ", "");
    sandbox.human("check flow.yaml").exits(2).says("needs");
}

#[test]
fn an_item_with_a_secret_in_it_is_never_run_with_the_mask_in_its_place() {
    let sandbox =
        over_a_list(r#"["user:hunter2-secret"]"#, &format!("foreach: {{ {FOUND} }}, {ITEM}, run: echo $ITEM > got"));
    sandbox.edit("flow.yaml", "output: json", "output: json, env: { T: { env: TOKEN } }");
    let run = sandbox.json_with(&[("TOKEN", "hunter2-secret")], "run flow.yaml").exits(4);
    assert!(!sandbox.path("got").exists() && !run.stdout.contains("hunter2-secret"));
}

#[test]
fn items_that_wait_for_a_person_are_answered_one_by_one() {
    let each = format!("foreach: {{ {FOUND} }}, uses: ask, with: {{ message: 'Load ${{{{ vars.item }}}}?' }}");
    let sandbox = over_a_list("[1,2]", &each);
    sandbox.json("run flow.yaml").exits(3);
    let open = || sandbox.json("approvals list").data()["approvals"].as_array().unwrap().clone();
    assert_eq!(open().len(), 2);
    let approve = |asked: &Value| drop(sandbox.json(&format!("approvals approve {}", asked["id"])).exits(0));
    open().iter().for_each(approve);
    wait_until("none is open", || open().is_empty());
    sandbox.json("resume last").exits(0);
}

#[test]
fn a_clean_up_fans_out_after_a_cancel() {
    let sandbox =
        over_a_list("[1,2]", &format!("foreach: {{ {FOUND} }}, {ITEM}, trigger: always, run: echo $ITEM >> tidied"));
    sandbox.edit("flow.yaml", "needs: find,", "needs: [find, go],");
    sandbox.edit("flow.yaml", "tasks:\n", "tasks:\n  - { id: go, needs: find, uses: ask, with: { message: Go? } }\n");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("cancel last").exits(0);
    assert_eq!(sandbox.sorted("tidied"), ["1", "2"]);
}

#[test]
fn the_result_of_a_wide_fan_out_is_read_reused_and_replayed_as_a_narrow_ones_is() {
    let sandbox = over_a_list(
        &json!(Vec::from_iter(0..300)).to_string(),
        &format!("foreach: {{ {FOUND} }}, uses: builtin.assign, with: {{ n: '${{{{ vars.item }}}}' }}"),
    );
    let last = "run: [test, '${{ tasks.load.output.items[299].output.output.n }}${{ tasks.load.output.items[7].state }}', =, 299succeeded, -a, -e, mended]";
    sandbox.edit("flow.yaml", "run: echo >> reports", last);
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    let repair = sandbox.json("repair flow.yaml last").exits(0);
    assert_eq!(repair.data()["executedTasks"], json!(["report"]));
    assert_eq!(repair.data()["output"]["load"]["items"][8]["index"], 8);
    sandbox.assert_replays(&repair.run_id());
}

#[test]
fn a_clean_up_whose_list_is_wrong_fails_and_says_so_after_a_cancel() {
    let sandbox = over_a_list("7", &format!("foreach: {{ {FOUND} }}, {ITEM}, trigger: always, run: echo $ITEM"));
    sandbox.edit("flow.yaml", "needs: find,", "needs: [find, go],");
    sandbox.edit("flow.yaml", "tasks:\n", "tasks:\n  - { id: go, needs: find, uses: ask, with: { message: Go? } }\n");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("cancel last").exits(0);
    let load = sandbox.task("last", "load");
    assert_eq!(load["state"], "failed");
    assert!(load["error"].as_str().unwrap().contains("must be a list"), "{load}");
}
