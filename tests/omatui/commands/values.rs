//! Line ends, truth, numbers, sizes and results that are given by hand.

use std::fs;

use serde_json::json;

use crate::support::{Reply, Sandbox};

#[test]
fn a_final_line_end_is_dropped_in_conditions_routers_env_and_arguments_by_whatever_way_it_came() {
    let sandbox = Sandbox::with(
        r#"inputs: { typed: "kept\n" }
subworkflows:
  inner:
    inputs: { it: "", typed: "" }
    tasks: [{ id: say, when: inputs.it == 'prod', run: [printf, "<%s>", "${{ inputs.it }}", "${{ inputs.typed }}"] }]
tasks:
  - { id: a, run: echo prod }
  - { id: each, foreach: [x], run: echo x; echo }
  - { id: copy, needs: a, uses: builtin.assign, with: { it: "${{ tasks.a.output.stdout }}" } }
  - { id: note, needs: a, uses: builtin.memory.write, with: { key: it, value: "${{ tasks.a.output.stdout }}" } }
  - { id: call, needs: a, uses: "workflow:inner", with: { it: "${{ tasks.a.output.stdout }}", typed: "${{ inputs.typed }}" } }
  - id: pick
    needs: a
    uses: router
    route: { select: "${{ tasks.a.output.stdout }}", cases: [{ equals: prod, tasks: [use] }] }
  - id: use
    needs: [a, each, copy, note, pick]
    when: tasks.a.output.stdout == 'prod'
    vars: { host: "${{ tasks.a.output.stdout }}.example" }
    env: { A: "${{ vars.host }}", B: "${{ tasks.copy.output.output.it }}/${{ memory.it }}" }
    run: [sh, -c, 'printf "<%s>" "$A" "$B" "$0"', "${{ tasks.each.output.items[0].output.stdout }}"]
  - { id: poll, loop: { maxIterations: 3, while: vars.loopPrevious.stdout != 'done', initial: { stdout: "" } }, run: echo done }
  - { id: as-stored, needs: a, when: tasks.a.output.stdout == "prod\n", run: cat, stdin: "${{ tasks.a.output.stdout }}" }"#,
    );
    let run = sandbox.json("run flow.yaml").exits(0);
    assert_eq!([run.printed("a"), run.printed("as-stored")], ["prod\n"; 2]);
    assert_eq!([run.printed("use"), run.printed("call--say")], ["<prod.example><prod/prod><x>", "<prod><kept\n>"]);
    assert_eq!(run.data()["output"]["poll"]["iterations"], 1);
}

#[test]
fn a_router_matches_what_a_command_printed_with_a_number_or_a_boolean() {
    for case in ["7", "true"] {
        let sandbox = Sandbox::with(&format!(
            r#"tasks:
  - {{ id: a, run: echo {case} }}
  - {{ id: r, needs: a, uses: router, route: {{ select: "${{{{ tasks.a.output.stdout }}}}", cases: [{{ equals: {case}, tasks: [b] }}] }} }}
  - {{ id: b, needs: r, run: echo chosen }}"#
        ));
        assert_eq!(sandbox.json("run flow.yaml").exits(0).printed("b"), "chosen\n");
    }
}

#[test]
fn text_that_is_blank_or_says_false_is_false_in_any_part_of_a_condition() {
    let conditions =
        ["IT", "IT and true", "(IT or false) and 1", "not (not IT)", "'x' if IT | trim else ''", "0 or IT"];
    for (printed, holds) in [("false", false), ("FALSE", false), (" ", false), ("", false), ("no", true), ("0", true)] {
        let task = |(number, when): (usize, &&str)| {
            let when = when.replace("IT", "tasks.a.output.stdout");
            json!({ "id": format!("t{number}"), "needs": "a", "when": when, "run": "echo >> ran" })
        };
        let first = json!({ "id": "a", "run": ["echo", printed] });
        let tasks: Vec<_> = [first].into_iter().chain(conditions.iter().enumerate().map(task)).collect();
        let sandbox = Sandbox::of(&json!({ "tasks": tasks }));
        sandbox.json("run flow.yaml").exits(0);
        assert_eq!(sandbox.count("ran"), if holds { conditions.len() } else { 0 }, "{printed}");
    }
}

#[test]
fn a_number_reaches_a_command_as_it_was_spelled_and_is_still_a_number() {
    let sandbox = Sandbox::with(
        r#"inputs: { id: 1, price: 9.90, mode: 0o644 }
tasks:
  - { id: a, run: "echo '{\"n\": 1.10, \"all\": [1e3, 0.50]}'", output: json, outputSchema: { properties: { n: { maximum: 2 } } } }
  - { id: each, matrix: { axes: { python: [3.1, 3.10] } }, run: [echo, "${{ vars.matrix.python }}"] }
  - id: b
    needs: [a, each]
    when: tasks.a.output.n > 1 and inputs.price == 9.9
    run:
      - echo
      - ${{ inputs.id }} ${{ inputs.price }} ${{ inputs.mode }} ${{ inputs.price * 2 }} ${{ inputs.id + 1 }}
      - ${{ 'v' ~ tasks.a.output.n }} ${{ tasks.a.output.all | join(',') }} ${{ tasks.a.output.all | min }} ${{ tasks.a.output }}
      - ${{ tasks.each.output.items | map(attribute='output.stdout') | join('/') }}"#,
    );
    let run = sandbox.json("run flow.yaml --input id=123456789123456789123456789012").exits(0);
    let expected = "123456789123456789123456789012 9.90 0o644 19.8 123456789123456789123456789013 \
                    v1.10 1e3,0.50 0.50 {\"all\":[1e3,0.50],\"n\":1.10} 3.1/3.10\n";
    assert_eq!(run.printed("b"), expected);
    sandbox.json("inspect last").says(r#""id":123456789123456789123456789012"#).says(r#""n":1.10"#);
    sandbox.json("run flow.yaml --input price=9.9000").exits(0);
    sandbox.human("runs --input price=9.9000").says("price=9.9000");
    let looks = ["runs", "report last", "diff last"];
    for line in looks.into_iter().chain([
        "inspect last",
        "events last",
        "graph flow.yaml --expand",
        "retry last --plan --input price=1.50",
    ]) {
        assert!(![sandbox.human(line), sandbox.json(line)].iter().any(|it| it.stdout.contains('\u{fdd0}')), "{line}");
    }
    assert_eq!(sandbox.json(&format!("fork {} --reason again", run.run_id())).exits(0).printed("b"), expected);
}

#[test]
fn an_input_that_is_only_spelled_anew_is_a_changed_input() {
    let sandbox = Sandbox::with(
        "inputs: { v: 3.1 }\ntasks: [{ id: a, run: [echo, '${{ inputs.v }}'], effect: none }, { id: b, needs: a, run: 'false' }]",
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.json("retry last --input v=3.10 --plan").exits(3).says("the input `v`");
}

const HANDED_ON: &str = r#"
  - { id: keep, needs: a, uses: builtin.write, with: { path: out, content: "${{ tasks.a.output.stdout }}" } }
  - { id: other, needs: a, run: [echo, "${{ tasks.a.output.exitCode }}"] }"#;

#[test]
fn an_output_is_whole_up_to_32_mib() {
    let sandbox = Sandbox::with(&format!("tasks:\n  - {{ id: a, run: seq 400000 }}{HANDED_ON}"));
    let expected: String = (1..=400_000).map(|number| format!("{number}\n")).collect();
    sandbox.human("run flow.yaml").exits(0);
    assert!(sandbox.read("out") == expected && sandbox.task("last", "a")["output"]["stdout"] == expected);

    let sandbox = Sandbox::with(
        "tasks:\n  - { id: a, run: yes | head -c 33554432 }
  - { id: b, needs: a, run: [echo, '${{ tasks.a.output.stdout | length }}'] }\noutputs: { b: '${{ tasks.b.output }}' }",
    );
    assert_eq!(sandbox.json("run flow.yaml").exits(0).printed("b"), "33554431\n");
}

#[test]
fn a_task_that_reads_what_is_too_long_or_is_not_text_fails_and_the_log_has_every_byte() {
    for (script, size, cause) in
        [("yes | head -c 33554433", 33_554_433, "33554433 bytes"), (r"printf caf\\351", 4, "not UTF-8")]
    {
        let sandbox = Sandbox::with(&format!("tasks:\n  - {{ id: a, run: {script}, effect: none }}{HANDED_ON}"));
        sandbox.json("run flow.yaml").exits(4).says(cause);
        assert!(!sandbox.path("out").exists() && sandbox.task("last", "other")["state"] == "succeeded");
        let log = sandbox.command("logs last a").output().unwrap().stdout;
        assert!(log.len() == size && (size > 4 || log == b"caf\xe9"));
        sandbox.json("retry last").exits(4).says(cause);
    }
}

#[test]
fn no_filter_lets_a_flawed_value_pass() {
    for expression in
        ["IT | default('x')", "[IT] | join", "tasks.a.output | tojson", "tasks.a.output | items | list | length"]
    {
        let word = format!("${{{{ {} }}}}", expression.replace("IT", "tasks.a.output.stdout"));
        let tasks = json!([{ "id": "a", "run": r"printf '\351'" }, { "id": "b", "needs": "a", "run": ["echo", word] }]);
        Sandbox::of(&json!({ "tasks": tasks })).json("run flow.yaml").exits(4).says("not UTF-8");
    }
}

#[test]
fn a_result_file_is_the_commands_text_unless_it_has_the_form_of_its_output() {
    let flow = "tasks:
  - { id: pay, run: exit 1, effect: once }
  - { id: b, needs: pay, run: cat, stdin: '${{ tasks.pay.output.stdout }}' }";
    let texts = ["Receipt #4711\n", "007", "1.10\n", "total: 5\n", "{\"id\": 7}", "[unclosed\n", ""];
    let forms = [(r#"{"exitCode": 0, "stdout": "ok\n", "stderr": ""}"#, "ok\n"), ("stdout: ok", "ok")];
    for (file, stdout) in texts.map(|text| (text, text)).into_iter().chain(forms) {
        let sandbox = Sandbox::with(flow);
        sandbox.write("result", file);
        sandbox.json("run flow.yaml").exits(3);
        sandbox.reconcile("last", "applied --result-file result").exits(0);
        assert_eq!(sandbox.json("resume last").exits(0).printed("b"), stdout);

        fs::write(sandbox.path("flow.yaml"), flow.replace("once", "none")).unwrap();
        sandbox.json("run flow.yaml").exits(4);
        assert_eq!(sandbox.json("retry last --supply pay=result --reason 'by hand'").exits(0).printed("b"), stdout);
    }
}

#[test]
fn an_empty_result_file_is_no_json() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, run: exit 1, output: json, effect: once }]");
    sandbox.write("result", "\n");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.reconcile("last", "applied --result-file result").exits(2).says("this file is empty");
}

#[test]
fn times_are_in_the_users_zone_on_screen_and_in_utc_in_json() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: exit 1, effect: once }]");
    sandbox.json("run flow.yaml").exits(3);
    sandbox.reconcile("last", "applied").exits(0);
    let created = sandbox.json_with(&[("TZ", "IST-5:30")], "inspect last").data()["run"]["createdAt"].clone();
    let created: jiff::Timestamp = created.as_str().filter(|it| it.ends_with('Z')).unwrap().parse().unwrap();
    let local = (created + jiff::SignedDuration::from_mins(330)).strftime("%Y-%m-%d %H:%M:%S IST").to_string();
    let in_utc = regex::Regex::new(r"\dT\d\d:").unwrap();
    for (line, shown) in [("inspect last", &*local), ("events last", &*local), ("effects inspect last", " IST")] {
        let reply = Reply::from(sandbox.command(line).env("TZ", "IST-5:30").output().unwrap()).says(shown);
        assert!(!in_utc.is_match(&reply.stdout), "{}", reply.stdout);
    }
}

#[test]
fn calls_that_a_dropped_line_end_tells_apart_have_keys_of_their_own() {
    let sandbox = Sandbox::with(
        r#"tasks:
  - { id: a, run: cat stage, effect: none, reads: [stage] }
  - id: b
    needs: a
    effect: idempotent
    env: { T: "${{ 'live' if tasks.a.output.stdout == 'prod' else 'test' }}" }
    run: echo $OMATUI_IDEMPOTENCY_KEY >> keys; false"#,
    );
    sandbox.write("stage", "prod\n");
    sandbox.json("run flow.yaml").exits(4);
    sandbox.write("stage", "staging\n");
    sandbox.json("repair flow.yaml last --restart-successful").exits(4);
    let keys = sandbox.read("keys");
    assert!(keys.lines().count() == 2 && keys.lines().next() != keys.lines().last(), "{keys}");
}

#[test]
fn a_router_tells_one_spelling_of_a_number_from_another() {
    let sandbox = Sandbox::with(
        r#"inputs: { v: 3.10 }
tasks:
  - { id: r, uses: router, route: { select: "${{ inputs.v }}", cases: [{ equals: "3.1", tasks: [a] }, { equals: "3.10", tasks: [b] }] } }
  - { id: a, needs: r, run: echo 3.1 >> ran }
  - { id: b, needs: r, run: echo 3.10 >> ran }"#,
    );
    sandbox.json("run flow.yaml").exits(0);
    assert_eq!(sandbox.read("ran"), "3.10\n");
}
