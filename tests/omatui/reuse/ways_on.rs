//! The one question, and its two answers.

use serde_json::json;

use super::helpers::{COMMIT, REPAIR, asks, asks_nothing, broken, unrun, way_on};
use crate::repair::helpers::{executes, mend, planned};

#[test]
fn it_asks_once_and_each_way_on_is_one_command_however_long_the_list() {
    let tasks = "{ id: each, foreach: [a, b, c], run: echo >> .omatui/ran }, { id: build, needs: each, run: 'true' }";
    for (way, lines) in [("run them again", 6), ("say that this does not matter", 3)] {
        let sandbox = broken("mkdir src; for n in $(seq 40); do touch src/$n; done", tasks);
        sandbox.shell("echo 1 | tee src/*").exits(0);
        assert_eq!(sandbox.json(REPAIR).exits(3).data()["blockedReuse"].as_array().unwrap().len(), 1);
        let command = way_on(&sandbox.human(REPAIR), way);
        assert!(
            command.contains("--repeat build --repeat each") || command.contains("--unrelated 'src/**'"),
            "{command}"
        );
        sandbox.json(&command).exits(0);
        assert_eq!(sandbox.count(".omatui/ran"), lines);
    }
}

#[test]
fn the_page_shows_the_diff_that_git_has_with_its_secrets_masked() {
    let task = "{ id: build, run: 'true', env: { T: { file: token } } }";
    let sandbox = broken(&format!("echo hunter2hunter2 > token; echo old > a.c; {COMMIT}"), task);
    sandbox.write("a.c", "new hunter2hunter2\n");
    sandbox.human(REPAIR).exits(3).says("- old").says("+ new [REDACTED]");
}

#[test]
fn unrelated_is_recorded_with_what_it_matched_and_covers_no_later_change() {
    let sandbox = unrun("touch a.md b.md", "{ id: build, run: 'true' }");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("a.md", "1");
    sandbox.json(&format!("{REPAIR} --unrelated b.md")).exits(3);
    sandbox.json(&format!("{REPAIR} --unrelated '*.md'")).exits(4);
    assert_eq!(sandbox.inspect("last")["run"]["unrelated"], json!({ "*.md": ["a.md"] }));
    asks_nothing(&sandbox);
    sandbox.write("a.md", "2");
    asks(&sandbox, &["a.md"], &["build"]);
}

#[test]
fn repeat_and_waive_take_globs() {
    let tasks = "{ id: pay-a, run: 'true', effect: once }, { id: pay-b, run: 'true', effect: once }, { id: build, run: 'true' }";
    let sandbox = broken("touch source", tasks);
    sandbox.write("source", "1");
    sandbox.json(&format!("{REPAIR} --waive 'none-*'")).exits(2).says("none-*");
    sandbox.json(&format!("{REPAIR} --restart-successful --repeat '*'")).exits(3);
    executes(&sandbox, &format!("{REPAIR} --restart-successful --repeat 'b*' --waive 'pay-*'"), &["build", "check"]);
    assert!(sandbox.task("last", "pay-b")["provenance"]["waiver"].is_object());
}

#[test]
fn a_once_task_between_two_that_run_again_is_waived_and_keeps_them_in_order() {
    let tasks = "{ id: make, run: 'if grep -q bad source; then false; fi; echo make >> .omatui/ran' },
        { id: migrate, needs: make, run: echo migrate >> .omatui/ran, effect: once },
        { id: build, needs: migrate, run: echo build >> .omatui/ran }";
    let sandbox = unrun("touch source", tasks);
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("source", "bad");
    let command = way_on(&sandbox.human(REPAIR), "run them again");
    assert!(command.contains("--waive migrate"), "{command}");
    // Its result outlasts a repair that never gets as far as it.
    sandbox.json(&command).exits(4).says("task `make` failed");
    sandbox.write("source", "good");
    let again = format!("{REPAIR} --repeat '*' --waive migrate");
    assert_eq!(planned(&sandbox.json(&format!("{again} --plan")).exits(0), "migrate")["disposition"], "reuse");
    sandbox.json(&again).exits(4).says("task `check` failed");
    mend(&sandbox);
    executes(&sandbox, REPAIR, &["check"]);
    assert_eq!(sandbox.read(".omatui/ran"), "make\nmigrate\nbuild\nmake\nbuild\n");
}

#[test]
fn memory_is_rebuilt_in_the_order_in_which_it_was_read_and_written() {
    let tasks = "{ id: first, run: 'true' },
        { id: build, needs: first, run: [echo, '${{ memory.key | default(\"none\") }}'] },
        { id: write, uses: builtin.memory.write, with: { key: key, value: some } }";
    let sandbox = broken("true", tasks);
    assert_eq!(sandbox.task("last", "build")["output"]["stdout"], "some\n");
    asks_nothing(&sandbox);
    sandbox.json("replay last");
    asks_nothing(&sandbox);
}

#[test]
fn a_kept_result_falls_with_its_compensation_and_an_edited_task_is_not_offered_a_waiver() {
    let tasks = "{ id: make, run: test ! -s source }, { id: build, needs: make, run: 'true', effect: once, compensate: { run: 'true' } }";
    let sandbox = unrun("touch source", tasks);
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("source", "bad");
    let second = sandbox.json(&way_on(&sandbox.human(REPAIR), "run them again")).exits(4).run_id();
    sandbox.edit("flow.yaml", "run: 'true', effect: once", "run: ':', effect: once");
    assert!(!sandbox.human(REPAIR).exits(3).stdout.contains("--waive"));
    sandbox.json(&format!("compensate {first}")).exits(0);
    let plan = sandbox.json(&format!("repair flow.yaml {second} --repeat make --waive build --plan"));
    assert_eq!(planned(&plan, "build")["disposition"], "execute");
}

#[test]
fn no_diff_is_shown_once_a_secret_has_changed() {
    let sandbox = unrun(
        &format!("echo first-token > .envrc; {COMMIT}"),
        "{ id: build, run: 'true', env: { T: { env: TOKEN } } }",
    );
    sandbox.json_with(&[("TOKEN", "first-token")], "run flow.yaml").exits(4);
    sandbox.write(".envrc", "other-token");
    assert!(!sandbox.human(REPAIR).exits(3).says(".envrc").stdout.contains("-token"));
}

#[test]
fn a_glob_does_not_reach_into_the_ids_of_items() {
    let sandbox = broken(
        "touch source",
        "{ id: send, foreach: [a], run: 'true' }, { id: send-log, run: 'true' }, { id: build, run: 'true' }",
    );
    sandbox.write("source", "1");
    sandbox.json(&format!("{REPAIR} --restart-successful --repeat 'send-*' --repeat build")).exits(3);
}
