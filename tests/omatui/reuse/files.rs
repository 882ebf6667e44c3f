//! The files that a task depends on.

use super::helpers::{COMMIT, REPAIR, asks, asks_nothing, broken, question, unrun};
use crate::operator::{HOLD, crash};
use crate::repair::helpers::{executes, mend, planned};
use crate::support::{Reply, wait_until};

const MAKE: &str = "mkdir src; echo faulty > src/main.c; printf 'app: src/main.c\\n\\tcp src/main.c app\\n' > Makefile";

#[test]
fn a_build_that_declares_nothing_is_not_reused_after_its_source_is_edited() {
    for git in ["true", COMMIT] {
        let sandbox = broken(&format!("{MAKE}; {git}"), "{ id: build, run: make }");
        asks_nothing(&sandbox);
        sandbox.write("src/main.c", "mended\n");
        asks(&sandbox, &["src/main.c"], &["build"]);
        executes(&sandbox, &format!("{REPAIR} --restart-successful --repeat build"), &["build", "check"]);
        assert_eq!(sandbox.read("app"), "mended\n");
    }
}

#[test]
fn a_file_that_is_named_counts_wherever_it_stands_and_whatever_is_declared_or_ignored() {
    let set_up = format!("mkdir -p sub/deep; echo true > sub/deep/it; echo deep > .gitignore; {COMMIT}");
    for run in [
        "run: true && sh sub/deep/it",
        "run: timeout 9 sh sub/deep/it",
        r#"run: "true\ncd sub; cat deep/it""#,
        "run: [cat, sub/deep/it]",
        "run: cat it, cwd: sub/deep",
        "run: 'true', env: { IN: sub/deep/it }",
        "run: ls -R sub",
        "run: cat sub/*/it",
    ] {
        let sandbox = broken(&set_up, &format!("{{ id: build, reads: [], {run} }}"));
        sandbox.write(".gitignore", "deep\n#");
        asks_nothing(&sandbox);
        sandbox.write("sub/deep/it", ":");
        asks(&sandbox, &["sub/deep/it"], &["build"]);
    }
}

#[test]
fn the_target_of_a_redirection_is_not_read() {
    let sandbox = broken("touch one two", "{ id: build, reads: [], run: echo > one; echo >> two }");
    sandbox.shell("echo edited | tee one two");
    asks_nothing(&sandbox);
}

#[test]
fn reads_narrows_a_task_to_what_it_lists_and_may_be_written_after_the_fact() {
    let sandbox = broken("mkdir src; touch src/a.c README.md", "{ id: build, run: 'true' }");
    sandbox.write("README.md", "more");
    sandbox.human(REPAIR).exits(3).says("list all that `build` reads").says("`reads: []`");
    sandbox.edit("flow.yaml", "id: build,", "id: build, reads: [src],");
    asks_nothing(&sandbox);
    sandbox.write("src/b.h", "");
    asks(&sandbox, &["src/b.h"], &["build"]);
}

#[test]
fn a_pattern_that_matches_nothing_fails_its_task_unless_it_is_optional() {
    let sandbox = unrun("mkdir src; touch src/a", "{ id: build, run: touch ran, reads: ['scr/**'] }");
    sandbox.json("run flow.yaml").exits(4).says("`scr/**`, which matches no file");
    assert!(!sandbox.path("ran").exists());
    sandbox.edit("flow.yaml", "'scr/**'", "{ path: 'scr/**', optional: true }");
    sandbox.json("run flow.yaml").exits(4).says("task `check` failed");
}

#[test]
fn a_pattern_may_hold_templates_so_that_one_item_runs_again() {
    let tasks = "{ id: build, foreach: [a, b], run: 'true', effect: none, reads: ['data/${{ vars.item }}.csv'] }";
    let sandbox = broken("mkdir data; touch data/a.csv data/b.csv", tasks);
    sandbox.write("data/b.csv", "1");
    let plan = sandbox.json(&format!("{REPAIR} --restart-successful --plan")).exits(0);
    let fates = Vec::from_iter((0..2).map(|item| plan.data()["tasks"][item]["disposition"].as_str().unwrap()));
    assert_eq!(fates, ["reuse", "execute"]);
    sandbox.edit("flow.yaml", "'data/$", "'../$");
    sandbox.json("run flow.yaml").exits(4).says("not a path inside the workspace");
}

#[test]
fn the_workspace_is_the_whole_work_tree_without_the_folders_that_git_ignores() {
    let sandbox = unrun("mkdir ci src build; mv flow.yaml ci; touch src/a build/b .env", "{ id: build, run: 'true' }");
    sandbox.shell(&format!("printf 'build/\\n.env\\n' > .gitignore; {COMMIT}")).exits(0);
    sandbox.json("run ci/flow.yaml").exits(4);
    sandbox.shell("echo 1 | tee src/a build/b .env .git/description");
    let unproven = question(sandbox.json("repair ci/flow.yaml last"));
    assert_eq!([&unproven["files"][0]["path"], &unproven["files"][1]["path"]], ["../.env", "../src/a"]);
    sandbox.json("repair ci/flow.yaml last --unrelated src --unrelated .env --plan").exits(0);
}

#[test]
fn a_file_counts_by_its_content_unless_it_is_large() {
    for many in ["true", &format!("for n in $(seq 300); do echo $n > $n.txt; done; {COMMIT}")] {
        let sandbox =
            broken(&format!("echo a > small; head -c 9000000 /dev/zero > large; {many}"), "{ id: build, run: 'true' }");
        sandbox.shell("cp small copy; mv copy small; find . -name '*.txt' | xargs -r touch").exits(0);
        asks_nothing(&sandbox);
        sandbox.shell("touch large; cp -p small copy; echo b > small; touch -r copy small; rm copy").exits(0);
        asks(&sandbox, &["large", "small"], &["build"]);
    }
}

#[test]
fn a_deleted_file_counts_and_a_new_one_only_if_a_pattern_could_match_it() {
    let sandbox = broken("touch a.c b.c Makefile", "{ id: build, run: 'true' }");
    sandbox.shell("touch notes.md TODO other.yaml .a.c.swp a.c~").exits(0);
    asks_nothing(&sandbox);
    sandbox.shell("rm a.c; mkdir lib; touch lib/c.c").exits(0);
    asks(&sandbox, &["a.c", "lib/c.c"], &["build"]);
}

#[test]
fn a_change_counts_only_against_the_tasks_that_started_before_it() {
    let sandbox =
        unrun("touch source", &format!("{{ id: early, run: '{HOLD}' }}, {{ id: build, needs: early, run: 'true' }}"));
    let owner = sandbox.run_until_held();
    sandbox.write("source", "edited while the run goes on");
    sandbox.release();
    Reply::of(owner).exits(4);
    asks(&sandbox, &["source"], &["early"]);
}

#[test]
fn an_edit_after_a_crash_is_not_taken_for_the_work_of_the_task_that_was_cut_off() {
    let work = format!("{{ id: work, needs: build, effect: none, run: 'cat config; touch part.c; {HOLD}' }}");
    let sandbox = unrun("touch config a.c", &format!("{{ id: build, run: 'true' }}, {work}"));
    let owner = sandbox.run_until_held();
    wait_until("the check has failed", || sandbox.task("last", "check")["state"] == "failed");
    crash(owner);
    sandbox.release();
    sandbox.wait_until_dead(&sandbox.effect_of("last", "work"));
    asks_nothing(&sandbox);
    sandbox.write("config", "edited");
    asks(&sandbox, &["config"], &["build"]);
}

#[test]
fn a_run_is_compared_after_its_replay_its_repair_and_the_deletion_of_its_source() {
    let sandbox = unrun("touch source", "{ id: build, run: 'true' }");
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.write("source", "1");
    sandbox.json("replay last");
    asks(&sandbox, &["source"], &["build"]);
    sandbox.write("source", "");
    sandbox.json(REPAIR).exits(4);
    sandbox.json(&format!("gc --run {first}")).exits(0);
    asks_nothing(&sandbox);
    sandbox.write("source", "2");
    asks(&sandbox, &["source"], &["build"]);
    question(sandbox.json("retry last"));
    sandbox.json("gc --older-than 0s").exits(0);
    assert_eq!(sandbox.database().query_row("SELECT count(*) FROM pages", [], |row| row.get::<_, i64>(0)), Ok(0));
}

#[test]
fn in_a_workspace_that_could_not_be_looked_through_only_what_declares_its_reads_is_proven() {
    let sandbox = unrun("touch named", "{ id: said, run: cat named, reads: [] }, { id: build, run: 'true' }");
    sandbox.edit("flow.yaml", "run: 'true'", "run: 'true', approval: always");
    sandbox.json("run flow.yaml").exits(3);
    // How many files that takes depends on the machine, so the note is made to say it.
    sandbox
        .database()
        .execute("UPDATE notes SET pages = '[]', body = json_set(body, '$.isBlind', json('true'))", [])
        .unwrap();
    sandbox.shell("omatui approvals approve last; omatui resume last").exits(4);
    mend(&sandbox);
    sandbox.human(REPAIR).exits(3).says("could not look through the workspace");
    asks(&sandbox, &[], &["build"]);
    sandbox.write("named", "edited");
    asks(&sandbox, &["named"], &["said", "build"]);
    let plan = sandbox.json(&format!("{REPAIR} --unrelated . --unrelated named --plan")).exits(0);
    assert_eq!(planned(&plan, "build")["disposition"], "reuse");
}

#[test]
fn a_project_that_was_copied_is_compared_by_content() {
    let sandbox =
        unrun("mkdir one; mv flow.yaml one; rmdir .omatui; echo a > one/source", "{ id: build, run: 'true' }");
    sandbox.shell("cd one; omatui run flow.yaml").exits(4);
    sandbox.shell("cp -r one two; cd two; omatui repair flow.yaml last --plan").exits(0);
    sandbox.shell("cd two; echo b > source; omatui repair flow.yaml last --plan").exits(3).says("source changed");
}

#[test]
fn in_a_folder_that_git_ignores_a_file_counts_against_whoever_names_it_or_made_it() {
    let sandbox =
        unrun("mkdir data; touch data/in; printf 'data\\ndist' > .gitignore", "{ id: build, run: sh build.sh }");
    sandbox.write("build.sh", "mkdir dist; touch dist/app");
    sandbox.edit("flow.yaml", "run: test", "run: ls data dist; test");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("data/in", "corrected");
    asks_nothing(&sandbox);
    sandbox.shell("rm -r dist").exits(0);
    asks(&sandbox, &["dist/app"], &["build"]);
}

#[test]
fn what_a_script_names_counts_even_where_the_workspace_alone_would_not_say_so() {
    let scripts = "mkdir app; echo dist > .gitignore; echo true > smoke.sh; echo '. ./lib.sh' > build.sh; \
                   echo 'test ! -e .env || cat .env; mkdir dist; cp -r smoke.sh app dist' > lib.sh";
    for (edit, file) in [
        ("echo : > smoke.sh", "smoke.sh"),
        ("touch app/config.json", "app/config.json"),
        ("touch .env", ".env"),
        ("rm -r dist", "dist/smoke.sh"),
    ] {
        let sandbox = unrun(scripts, "{ id: build, run: sh build.sh }");
        sandbox.edit("flow.yaml", "run: test", "run: sh smoke.sh; test");
        sandbox.json("run flow.yaml").exits(4);
        asks_nothing(&sandbox);
        sandbox.shell(edit).exits(0);
        asks(&sandbox, &[file], &["build"]);
    }
}
