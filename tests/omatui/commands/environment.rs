//! The workflow's `env` and `envFile`, `stdin`, and `PWD`.

use crate::processes::secrets::assert_nowhere;
use crate::support::Sandbox;

#[test]
fn the_workflows_env_lies_under_each_commands_own_and_reads_the_workflows_inputs() {
    let sandbox = Sandbox::with(
        r#"inputs: { day: mon }
env: { DAY: "${{ inputs.day }}", WHO: all }
subworkflows: { inner: { inputs: { day: other }, tasks: [{ id: say, run: echo $DAY }] } }
tasks:
  - { id: a, run: echo $DAY $WHO, env: { WHO: own }, compensate: { run: echo $DAY > undone } }
  - { id: b, uses: "workflow:inner" }"#,
    );
    let run = sandbox.json("run flow.yaml --input day=tue").exits(0);
    assert_eq!([run.printed("a"), run.printed("b--say")], ["tue own\n", "tue\n"]);
    sandbox.json("compensate last").exits(0);
    assert_eq!(sandbox.read("undone"), "tue\n");
    sandbox.edit("flow.yaml", "inputs.day }}\", WHO", "tasks.a.output }}\", WHO");
    sandbox.json("check flow.yaml").exits(2);
}

#[test]
fn an_input_that_only_the_workflows_env_reads_tells_jobs_apart_and_stops_reuse() {
    let sandbox = Sandbox::with(
        r#"inputs: { day: mon }
env: { DAY: "${{ inputs.day }}" }
tasks: [{ id: pay, run: echo $DAY >> bank, effect: once }, { id: b, needs: pay, run: 'false', effect: none }]"#,
    );
    sandbox.json("run flow.yaml").exits(4);
    sandbox.json("run flow.yaml").refused("already_applied");
    sandbox.json("retry last --input day=wed --plan").exits(3);
    sandbox.json("run flow.yaml --input day=tue").exits(4);
    assert_eq!(sandbox.read("bank"), "mon\ntue\n");
}

#[test]
fn an_env_files_values_are_inherited_and_the_long_ones_are_masked() {
    let sandbox = Sandbox::with(
        r#"envFile: .env
tasks:
  - id: a
    env: { OWN: mine, COPY: { env: TOKEN } }
    run: echo "$SHORT,${EMPTY-unset},$SET,$OWN,$URL" > got; echo $SHORT $TOKEN; test "$COPY" = "$TOKEN""#,
    );
    let lines = "\u{feff}# saved on Windows\r\nexport SHORT=eu\rEMPTY=\nSET=file\r\nOWN=file\r\nTOKEN='pa$word 123'\r\nURL=\"${SHORT}/x\" ";
    sandbox.write(".env", lines);
    assert_eq!(sandbox.json_with(&[("SET", "shell")], "run flow.yaml").exits(0).printed("a"), "eu [REDACTED]\n");
    assert_eq!(sandbox.read("got"), "eu,,shell,mine,eu/x\n");
    assert_nowhere(&sandbox, "word 123");

    sandbox.edit("flow.yaml", "envFile: .env", "envFile: { path: .env, secret: false }");
    sandbox.edit("flow.yaml", "{ env: TOKEN }", "pa$word 123");
    assert_eq!(sandbox.json("run flow.yaml").exits(0).printed("a"), "eu pa$word 123\n");
}

#[test]
fn an_allow_list_governs_an_env_files_values_too() {
    let sandbox =
        Sandbox::with("envFile: e\npolicy: { environmentAllowlist: [A] }\ntasks: [{ id: a, run: 'echo $A$B' }]");
    sandbox.write("e", "A=1\nB=2");
    assert_eq!(sandbox.json("run flow.yaml").exits(0).printed("a"), "1\n");
}

#[test]
fn a_missing_or_unclear_env_file_is_an_error_that_quotes_no_value() {
    let sandbox = Sandbox::with("envFile: .env\ntasks: [{ id: a, run: rm .env }, { id: b, needs: a, run: touch ran }]");
    sandbox.json("run flow.yaml").exits(2).says(".env");
    for (text, said) in [
        ("A=1\nB=hunter two", ".env:2"),
        ("B=pa$hunter", "value of B"),
        ("B=${C:-hunter}", "value of B"),
        ("B=#hunter", "value of B"),
    ] {
        sandbox.write(".env", text);
        assert!(!sandbox.json("run flow.yaml").exits(2).says(said).stdout.contains("hunter"));
    }
    sandbox.write(".env", "");
    sandbox.json("run flow.yaml").exits(4).says("`envFile`: cannot read");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn stdin_is_a_template_and_is_part_of_what_a_task_was_given() {
    let sandbox = Sandbox::with(
        r#"inputs: { who: Ada }
tasks:
  - { id: a, run: tee got, stdin: "Dear ${{ inputs.who }},\n\n", effect: none }
  - { id: b, needs: a, run: 'false' }"#,
    );
    sandbox.json("run flow.yaml").exits(4);
    assert_eq!(sandbox.read("got"), "Dear Ada,\n\n");
    sandbox.json("retry last --input who=Bo --plan").exits(3).says("the input `who`");
}

#[test]
fn pwd_is_the_commands_folder() {
    let sandbox =
        Sandbox::with("tasks: [{ id: a, run: [printenv, PWD] }, { id: b, cwd: sub/../sub, run: [printenv, PWD] }]");
    sandbox.write("sub/x", "");
    let (run, home) =
        (sandbox.json_with(&[("PWD", "/")], "run flow.yaml").exits(0), sandbox.path(".").canonicalize().unwrap());
    assert_eq!(
        [run.printed("a"), run.printed("b")],
        [format!("{}\n", home.display()), format!("{}/sub\n", home.display())]
    );
}
