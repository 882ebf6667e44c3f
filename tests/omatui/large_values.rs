//! Outputs that are too large for the ledger live in blobs, and behave as any other.

use std::fs;

use serde_json::json;

use crate::support::Sandbox;

const BLOBS: &str = ".omatui/ledger.db.files/blobs";

const FLOW: &str = r#"tasks:
  - { id: text, run: seq 20000, effect: none }
  - { id: list, run: 'echo "[$(seq -s, 20000)]"', output: json, effect: none, outputSchema: { type: array } }
  - { id: each, foreach: { items: [30000, 2] }, run: [seq, '${{ vars.item }}'], effect: none }
  - id: use
    needs: [text, list, each]
    env:
      LINES: ${{ tasks.text.output.stdout | lines | length }}
      ITEM: ${{ tasks.list.output[-2] }}
      EACH: ${{ tasks.each.output.items | map(attribute='output') | map(attribute='stdout') | map('length') | list }}
    run: test -e mended; echo $LINES $ITEM $EACH"#;

fn failed() -> Sandbox {
    let sandbox = Sandbox::with(FLOW);
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("mended", "");
    sandbox
}

#[test]
fn a_large_output_stays_out_of_the_database_and_is_whole_wherever_it_is_read() {
    let sandbox = failed();
    let source = sandbox.inspect("last")["run"]["runId"].clone();
    let output = sandbox.json("retry last").exits(0).data()["output"].clone();
    assert_eq!(output["use"]["stdout"], "20000 19999 [168893,3]\n");
    assert_eq!((&output["list"][19999], output["text"]["stdout"].as_str().unwrap().len()), (&json!(20000), 108_894));
    let longest = sandbox.database().query_row("SELECT max(length(body)) FROM events", [], |row| row.get::<_, i64>(0));
    assert!(longest.unwrap() < 4_000);

    let printed = sandbox.json(&format!("effects inspect {}", sandbox.effect_of(source.as_str().unwrap(), "text")));
    assert_eq!(printed.data()["result"]["exited"]["stdout"], json!({ "text": output["text"]["stdout"] }));
    sandbox.json(&format!("gc --run {source}")).exits(0);
    assert_eq!(sandbox.task("last", "each")["output"], output["each"]);
    assert_eq!(sandbox.json("replay last").exits(0).data()["output"], output);
    sandbox.human("logs last text").says("19999\n20000");
    sandbox.json("gc --older-than 0s").exits(0);
    assert_eq!(fs::read_dir(sandbox.path(BLOBS)).unwrap().count(), 0);
}

#[test]
fn an_output_has_the_digest_of_its_json_however_it_is_stored() {
    let sandbox = failed();
    for id in ["text", "list", "each"] {
        let task = sandbox.task("last", id);
        sandbox.write("output.json", task["output"].to_string());
        let digest = sandbox.shell("sha256sum output.json || shasum -a 256 output.json").stdout;
        assert_eq!(task["outputDigest"], format!("sha256:{}", &digest[..64]), "{id}");
    }
}

#[test]
fn an_output_whose_blob_is_damaged_is_never_reused_and_running_its_task_again_heals_it() {
    let sandbox = failed();
    for blob in fs::read_dir(sandbox.path(BLOBS)).unwrap() {
        fs::write(blob.unwrap().path(), "[1]").unwrap();
    }
    sandbox.human("doctor").exits(5).says("corrupt");
    assert_eq!(sandbox.json("retry last").exits(3).data()["blockedReuse"][0]["rule"], "output_digest_mismatch");
    sandbox.json("retry last --from text --from list --from each --restart-successful").exits(0);
    sandbox.json("doctor").exits(0);
}

#[test]
fn a_task_that_reads_an_output_whose_blob_has_gone_fails_and_says_so() {
    let sandbox = Sandbox::with(&FLOW.replace("id: use", "id: use\n    approval: always"));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.json("approvals approve last").exits(0);
    fs::remove_dir_all(sandbox.path(BLOBS)).unwrap();
    sandbox.json("resume last").exits(4).says("its stored copy is missing");
}

#[test]
fn a_large_result_under_a_business_key_outlives_its_run() {
    let sandbox = Sandbox::with("tasks: [{ id: a, oncePer: one, run: echo x >> bank; seq 20000 }]");
    let first = sandbox.json("run flow.yaml").exits(0);
    sandbox.json("gc --run last").exits(0);
    assert_eq!(sandbox.json("run flow.yaml").exits(0).data()["output"], first.data()["output"]);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_loop_that_wraps_its_last_output_fails_at_a_stated_depth() {
    let sandbox = Sandbox::with(
        "tasks:
  - id: wrap
    loop: { while: '${{ true }}', maxIterations: 1000 }
    uses: builtin.memory.write
    with: { key: k, value: '${{ [[[[[[[[vars.loopPrevious.after | default(0)]]]]]]]] }}' }",
    );
    sandbox.json("run flow.yaml").exits(4).says("nested more than 256 levels");
    sandbox.human("inspect last").exits(0);
}

#[test]
fn a_command_that_prints_no_json_is_shown_with_the_end_of_a_long_standard_error() {
    let sandbox = Sandbox::with("tasks: [{ id: a, output: json, run: 'seq 20000 >&2; echo the cause >&2; echo no' }]");
    sandbox.human("run flow.yaml").exits(4).says("the cause");
}
