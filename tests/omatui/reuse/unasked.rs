//! The changes that need no word from the operator.

use super::helpers::{COMMIT, REPAIR, asks, asks_nothing, broken, unrun};
use crate::nights::{REGIONS, failed_deployments};
use crate::repair::helpers::{executes, texts};
use crate::support::Sandbox;

const BUILD: &str = "{ id: build, run: 'true' }";

#[test]
fn a_fix_in_the_workflow_or_in_the_failed_tasks_own_script_is_one_command() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: build, run: 'true' }, { id: test, needs: build, run: true && sh test.sh }, { id: ship, needs: test, run: 'false' }]",
    );
    sandbox.write("test.sh", "false");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("test.sh", "true");
    assert_eq!(texts(&asks_nothing(&sandbox).data()["assumed"]), ["test.sh"]);
    sandbox.human(REPAIR).exits(4).says("it is assumed that no reused task read test.sh");
    sandbox.write("fixed.yaml", sandbox.read("flow.yaml").replace("'false'", "'true'"));
    sandbox.shell("rm flow.yaml").exits(0);
    let last = sandbox.inspect("last")["run"]["runId"].clone();
    executes(&sandbox, &format!("repair fixed.yaml {last} --reason renamed"), &["ship"]);
}

#[test]
fn a_new_probe_or_hook_needs_no_word_but_a_hook_that_a_task_could_have_read_does() {
    let sandbox = Sandbox::with("tasks: [{ id: build, run: 'true' }, { id: ship, needs: build, run: sh ship.sh }]");
    sandbox.write("ship.sh", "false");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("flow.yaml", "run: sh ship.sh", "run: sh ship.sh, probe: sh shipped.sh");
    sandbox.edit("flow.yaml", "tasks:", "hooks: { failed: { run: sh page.sh } }\ntasks:");
    sandbox.shell("touch shipped.sh page.sh").exits(0);
    assert_eq!(texts(&asks_nothing(&sandbox).data()["assumed"]), ["shipped.sh"]);
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("page.sh", ":");
    asks(&sandbox, &["page.sh"], &["build"]);
}

#[test]
fn the_tests_that_a_failed_task_runs_are_its_own_scripts() {
    for runner in ["pytest", "pytest tests", "python3 -m unittest tests.test_a"] {
        let sandbox = unrun("mkdir tests; touch tests/test_a.py tests/data.py", BUILD);
        sandbox.edit("flow.yaml", "run: test", &format!("run: exit 1; {runner}; test"));
        sandbox.json("run flow.yaml").exits(4);
        sandbox.write("tests/test_a.py", "pass");
        asks_nothing(&sandbox);
        sandbox.write("tests/data.py", "pass");
        asks(&sandbox, &["tests/data.py"], &["build"]);
    }
}

#[test]
fn a_script_that_a_reused_task_starts_too_is_not_assumed() {
    let sandbox = unrun("echo true > lib.sh", "{ id: build, run: true; . ./lib.sh }, { id: other, run: 'true' }");
    sandbox.edit("flow.yaml", "run: test", "run: true; . ./lib.sh; test");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("lib.sh", ":");
    asks(&sandbox, &["lib.sh"], &["build", "other"]);
}

#[test]
fn the_files_of_the_command_line_and_of_omatuis_own_output_do_not_count() {
    let sandbox = unrun("touch noted.txt run.log piped.log", BUILD);
    sandbox.shell("omatui run flow.yaml > run.log 2>&1").exits(4);
    sandbox.shell("omatui repair flow.yaml last 2>&1 | tee run.log").says("carried over");
    sandbox.write("result.txt", "done");
    sandbox.shell("omatui repair flow.yaml last --supply check=result.txt > new.txt").exits(0);
}

#[test]
fn what_tasks_created_counts_only_once_someone_changes_it() {
    let tasks = "{ id: build, run: sh build.sh }, { id: more, needs: build, run: sh more.sh }";
    let sandbox = broken("touch noted.o; echo 'date +%N > a.o' > build.sh; echo 'echo more >> a.o' > more.sh", tasks);
    asks_nothing(&sandbox);
    // In the next run the file is there from the start, and is still the tasks' own.
    sandbox.shell("rm mended; omatui run flow.yaml").exits(4);
    asks_nothing(&sandbox);
    sandbox.write("a.o", "edited");
    asks(&sandbox, &["a.o"], &["build", "more"]);
    sandbox.shell("rm a.o").exits(0);
    asks(&sandbox, &["a.o"], &["build", "more"]);
}

#[test]
fn what_only_the_failed_task_created_may_be_cleared_away() {
    let sandbox = unrun("true", BUILD);
    sandbox.edit("flow.yaml", "run: test", "run: touch part.tmp; test");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.shell("rm part.tmp").exits(0);
    asks_nothing(&sandbox);
}

#[test]
fn a_file_that_changed_during_a_task_is_its_own_if_it_is_an_artifact_named_or_ignored() {
    let set_up = format!(
        "touch artifact named target ignored other; echo ignored > .gitignore; echo 'echo 1 | tee $FILES' > go.sh; {COMMIT}"
    );
    let task = |files: &str| {
        format!(
            "{{ id: build, run: 'sh go.sh; sed -i 1d named; echo > target', artifacts: [artifact], env: {{ FILES: {files} }} }}"
        )
    };
    asks_nothing(&broken(&set_up, &task("artifact named ignored")));
    asks(&broken(&set_up, &task("artifact other")), &["other"], &["build"]);
}

#[test]
fn another_run_may_add_to_a_log_but_not_replace_what_a_task_made() {
    let sandbox = unrun("true", "{ id: build, run: date +%N >> log }");
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json("run flow.yaml").exits(4);
    sandbox.json(&format!("repair flow.yaml {first} --plan")).exits(0);
    sandbox.edit("flow.yaml", ">>", ">");
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json("run flow.yaml").exits(4);
    sandbox.human(&format!("repair flow.yaml {first} --plan")).exits(3).says("log changed");
}

#[test]
fn what_a_compensation_or_another_repair_of_the_lineage_did_does_not_count() {
    let tasks = "{ id: build, run: 'true' }, { id: put, run: touch put.txt, compensate: { run: rm put.txt } }";
    let sandbox = unrun("true", tasks);
    sandbox.edit("flow.yaml", "run: test", "run: date +%N > tried.txt; test");
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json(REPAIR).exits(4);
    sandbox.json(&format!("compensate {first}")).exits(0);
    sandbox.json(&format!("repair flow.yaml {first} --plan")).exits(0);
}

#[test]
fn what_another_repair_made_by_running_a_reused_task_anew_counts() {
    let sandbox = unrun("true", "{ id: build, effect: none, run: echo $V > out.bin, env: { V: '${{ inputs.v }}' } }");
    sandbox.write("flow.yaml", format!("inputs: {{ v: 1 }}\n{}", sandbox.read("flow.yaml")));
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json(&format!("{REPAIR} --input v=2 --restart-successful")).exits(4);
    sandbox.human(&format!("repair flow.yaml {first}")).exits(3).says("out.bin changed");
}

#[test]
fn a_log_that_other_runs_add_to_is_no_question_for_one_repair_after_another() {
    let sandbox = failed_deployments(&REGIONS[..3]);
    for run in sandbox.json("runs").data()["runs"].as_array().unwrap().iter().rev() {
        sandbox.json(&format!("repair flow.yaml {}", run["runId"].as_str().unwrap())).exits(0);
    }
    assert_eq!(sandbox.count("out/snapshots"), 3);
}

#[test]
fn a_repair_that_has_failed_in_the_same_way_names_the_task_that_fetched_its_items() {
    let (outside, sandbox) = (Sandbox::new(), Sandbox::new());
    outside.write("orders", "[\"bad\"]");
    let fetch = format!("{{ id: fetch, run: [cat, {:?}], output: json, effect: none }}", outside.path("orders"));
    let bill =
        r#"{ id: bill, needs: fetch, foreach: "${{ tasks.fetch.output }}", run: [test, "${{ vars.item }}", =, good] }"#;
    sandbox.write("flow.yaml", format!("tasks: [{fetch}, {bill}]"));
    sandbox.human("run flow.yaml").exits(4).says("blocked by an item");
    outside.write("orders", "[\"good\"]");
    assert!(!sandbox.human("retry last").exits(4).stderr.contains("--from"));
    sandbox.human("retry last").exits(4).says("add `--from fetch --restart-successful`");
    sandbox.json("retry last --from fetch --restart-successful").exits(0);
}
