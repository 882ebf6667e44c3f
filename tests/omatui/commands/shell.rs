//! What runs a shell string, and when that counts as a failure.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// What a script printed, and its exit code.
#[track_caller]
fn outcome(task: Value) -> (String, i64) {
    let mut task = task;
    (task["id"], task["effect"]) = ("a".into(), "none".into());
    let sandbox = Sandbox::of(&json!({ "tasks": [task] }));
    sandbox.json("run flow.yaml");
    let logs = sandbox.json("logs last a").exits(0);
    let code = sandbox.task("last", "a")["failure"]["exitCode"].as_i64().unwrap_or(0);
    (logs.data()["logs"][0]["text"].as_str().unwrap().to_owned(), code)
}

#[track_caller]
fn assert_outcomes(cases: &[(&str, &str, i64)]) {
    for (script, printed, code) in cases {
        assert_eq!(outcome(json!({ "run": script })), (printed.to_string(), *code), "{script}");
    }
}

#[test]
fn ordinary_snippets_give_what_a_careful_person_expects_of_bash() {
    assert_outcomes(&[
        ("yes | head -n 2", "y\ny\n", 0),
        ("seq 1000000 | grep -q 7 && echo found", "found\n", 0),
        ("if seq 1000000 | grep -q 7; then echo yes; else echo no; fi", "yes\n", 0),
        ("cat <<EOF | sort | tr a-z A-Z\npear $((1 + 1))\napple | x\nEOF\necho end", "APPLE | X\nPEAR 2\nend\n", 0),
        ("trap 'echo \"left with $?\"' EXIT\nsh -c 'exit 3' | cat\necho unreached", "left with 3\n", 3),
        ("sleep 0.1 & one=$!\n{ echo b; echo a; } | sort > out &\nwait $one $!\ncat out", "a\nb\n", 0),
        ("printf '1 a\\n2 b\\n' | while read -r n word; do echo \"$word$n\"; done", "a1\nb2\n", 0),
        ("items=(x 'y z'); for it in \"${items[@]}\"; do [[ $it == *\\ * ]] || echo \"$it\" | rev; done", "x\n", 0),
        ("diff <(seq 3 | sort -r) <(printf '3\\n2\\n1\\n') && echo same", "same\n", 0),
        ("count=$(printf 'a\\nb\\n' | grep z | wc -l) || count=none; echo $count", "none\n", 0),
        (
            "sleep 60 | cat &\njob=$!\nkill $job\nwait $job 2>/dev/null & echo stopped; pkill -P $$ sleep",
            "stopped\n",
            0,
        ),
        ("up() { tr a-z A-Z | rev; }; export -f up; echo ab | xargs -I{} bash -c 'echo {} | up'", "BA\n", 0),
    ]);
}

#[test]
fn a_failure_in_any_stage_fails_the_task_wherever_the_pipeline_stands() {
    let scripts = [
        "BAD | gzip > dump.gz",
        "echo | BAD | cat",
        "BAD |& cat",
        "BAD |\n  cat # with a comment",
        "< /dev/null BAD | cat 2>&1 >out",
        "2>/dev/null BAD | tee >(cat) > >(cat)",
        "true && BAD | cat",
        "time BAD | cat",
        "{ BAD; } | (cat) >out",
        "x=$(BAD | cat)",
        "x=\"é $(y=$(BAD | cat); echo $y)\"",
        "x=`BAD | cat`",
        "x=$(BAD; echo late)",
        "f() { BAD | cat; }; f",
        "for n in 1; do case $n in 1|2) BAD | cat;; esac; done",
        "if true; then (BAD | cat); fi",
        "if false; then :; elif true; then BAD | cat; fi",
        "echo | while read -r _; do BAD | cat; done",
        "BAD <<'EOF' | cat\n'|'\nEOF",
        "BAD <<< é | cat",
        "BAD | cat &\nwait $!",
        "sleep 5 & server=$!; trap 'kill $server' EXIT; BAD | cat & dump=$!; wait $dump",
        "BAD | cat & p=$!; trap 'kill $p 2>/dev/null || true' EXIT; wait $p",
        "BAD | cat & p=$!; while kill -0 $p 2>/dev/null; do sleep 0.01; done; wait $p",
        "f() { BAD | cat; }; if f; then f; fi",
        "# pipefail would do too\nBAD | cat",
        "set -u; IFS=,; BAD | cat",
    ];
    for script in scripts {
        let script = script.replace("BAD", "sh -c 'exit 2'") + "\necho unreached";
        assert_eq!(outcome(json!({ "run": script })), (String::new(), 2), "{script}");
        // It must be the check that fails it. `pipefail` would fail on this too.
        let with_sigpipe = format!("yes | head -1\n{script}");
        assert_eq!(outcome(json!({ "run": with_sigpipe })), ("y\n".to_owned(), 2), "{script}");
    }
}

#[test]
fn a_condition_is_judged_by_its_last_stage() {
    assert_outcomes(&[
        ("if { echo x; exit 1; } | grep -q x; then echo yes; fi", "yes\n", 0),
        ("while false | true; do echo once; break; done", "once\n", 0),
        ("until false | true; do echo never; done", "", 0),
        ("! false | true || echo true", "true\n", 0),
        ("paid() { { echo 1; exit 1; } | grep -q 1; }; if ! paid; then echo pay; fi", "", 0),
    ]);
}

#[test]
fn a_check_leaves_the_scripts_own_variables_backquotes_and_jobs_alone() {
    assert_outcomes(&[
        ("_stage=prod _status=new; echo a | cat; echo $_stage $_status", "a\nprod new\n", 0),
        (r"x=`echo \`echo a | cat\` | cat`; echo $x", "a\n", 0),
        ("true | sleep 600 & all=$!; for p in $all; do kill $p; done; wait $all || pgrep -g $$ -xc sleep", "0\n", 1),
    ]);
}

#[test]
fn what_a_filter_prints_after_the_shell_has_exited_is_part_of_the_output() {
    let script = "exec > >(while read -r line; do sleep 0.01; echo $line; done); seq 20";
    let sandbox = Sandbox::of(&json!({ "tasks": [{ "id": "a", "run": script }] }));
    assert_eq!(sandbox.json("run flow.yaml").exits(0).printed("a").lines().count(), 20);
}

#[test]
fn no_task_reads_output_that_was_still_coming() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: a, run: 'while [ -e flow.yaml ]; do echo tick; sleep 0.01; done &' }
  - { id: b, needs: a, run: cat, stdin: '${{ tasks.a.output.stdout }}' }",
    );
    sandbox.json("run flow.yaml").exits(4).says("task `b` failed").says("was still printing");
}

#[test]
fn the_failure_names_the_stage_and_keeps_what_it_said() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: \"sh -c 'echo no such table >&2; exit 2' | gzip > dump.gz\" }]");
    sandbox.json("run flow.yaml").exits(4).says("exited 2: no such table (a pipeline failed at stage 1, sh)");
    let handled = Sandbox::with("tasks: [{ id: a, run: false | cat || true }]");
    assert_eq!(handled.json("run flow.yaml").exits(0).data()["output"]["a"]["stderr"], "");
}

#[test]
fn a_script_that_sees_to_its_own_pipelines_or_does_not_parse_runs_as_written_under_pipefail() {
    let deep = format!("{}false | true{}", "( ".repeat(5000), " )".repeat(5000));
    assert_outcomes(&[
        ("false | true || echo \"${PIPESTATUS[@]}\"", "1 0\n", 0),
        ("set +o pipefail; false | true; echo on", "on\n", 0),
        ("echo first | cat\nfalse | true\nif", "first\n", 1),
    ]);
    assert_ne!(outcome(json!({ "run": deep })).1, 0);
}

#[test]
fn bash_keeps_its_line_numbers() {
    assert_outcomes(&[("true | true\nx=$(true |\n true)\necho $LINENO", "4\n", 0)]);
}

#[test]
fn shell_names_another_on_the_workflow_or_the_task_and_covers_its_undo_step() {
    let sandbox = Sandbox::with(
        r#"shell: [python3, -c]
tasks:
  - { id: a, run: print(6 * 7), compensate: { run: "open('undone', 'w')" } }
  - { id: b, shell: sh, run: false | echo "$0", compensate: { run: touch undone-too } }
  - { id: c, shell: bash, run: 'echo {1..3}' }"#,
    );
    let run = sandbox.json("run flow.yaml").exits(0);
    assert_eq!(["a", "b", "c"].map(|task| run.printed(task)), ["42\n", "sh\n", "1 2 3\n"]);
    sandbox.json("compensate last").exits(0);
    assert!(sandbox.path("undone").exists() && sandbox.path("undone-too").exists());
    Sandbox::with("tasks: [{ id: a, shell: zsh, run: x }]").json("check flow.yaml").exits(2).says("[python3, -c]");
}

#[test]
fn a_first_line_names_the_interpreter_and_a_shell_still_stops_at_a_failure() {
    let python = "#!/usr/bin/env python3\nimport sys\nprint(sys.stdin.read().upper())";
    assert_eq!(outcome(json!({ "run": python, "stdin": "text", "shell": "sh" })), ("TEXT\n".to_owned(), 0));
    assert_outcomes(&[
        ("#!/usr/bin/env bash\nfalse | cat\necho unreached", "", 1),
        ("#!/bin/bash -u\necho $absent", "", 1),
        ("#!/bin/sh\nfalse\necho unreached", "", 1),
    ]);
}

#[test]
fn a_list_that_names_sh_admits_a_shell_string_but_not_another_interpreter() {
    let sandbox = Sandbox::with("policy: { processAllowlist: [sh] }\ntasks: [{ id: a, run: 'echo $BASH_VERSION' }]");
    assert_ne!(sandbox.json("run flow.yaml").exits(0).printed("a"), "\n");
    sandbox.edit("flow.yaml", "'echo $BASH_VERSION'", r##""#!/usr/bin/env python3\nprint(1)""##);
    sandbox.json("run flow.yaml").exits(4).says("`python3` is not in `policy.processAllowlist`");
}

#[test]
fn a_changed_shell_is_a_changed_definition() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: echo 1, effect: none }, { id: b, needs: a, run: 'false' }]");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("flow.yaml", "id: a,", "id: a, shell: sh,");
    sandbox.json("repair flow.yaml last --plan").exits(3).says("its shell changed");
}

#[test]
fn writing_to_dev_stdout_and_dev_stderr_appends() {
    let script = "echo one; echo two > /dev/stdout; echo three; echo 1 >&2; echo 2 > /dev/stderr";
    let run = Sandbox::of(&json!({ "tasks": [{ "id": "a", "run": script }] })).json("run flow.yaml").exits(0);
    assert_eq!(run.data()["output"]["a"], json!({ "exitCode": 0, "stdout": "one\ntwo\nthree\n", "stderr": "1\n2\n" }));
}
