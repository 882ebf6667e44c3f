//! What `policy` and `runtime.budgets` keep a run from doing.

use std::os::unix::fs::symlink;

use crate::language::constructs::endings;
use crate::support::{Reply, Sandbox};

/// Runs one task under a policy, in a workspace that has a folder beside it.
fn run(policy: &str, task: &str) -> (Sandbox, Reply) {
    let sandbox = Sandbox::new();
    sandbox.write("outside/private.txt", "private");
    sandbox.write("work/keys/token", "open-sesame");
    symlink(sandbox.path("outside"), sandbox.path("work/link")).unwrap();
    let agents = "providers: { p: { kind: fake } }
agents: { w: { model: m, tools: [file_write], providerOptions: { toolInput: { path: made, content: x } } } }";
    sandbox.write("work/flow.yaml", format!("policy: {{ {policy} }}\n{agents}\ntasks: [{{ id: t, {task} }}]"));
    let output = sandbox.command("run work/flow.yaml").env("LISTED", "yes").env("UNLISTED", "no").output().unwrap();
    (sandbox, output.into())
}

const WRITE: &str = "uses: builtin.write, with: { path: made, content: x }";

#[test]
fn what_the_policy_denies_never_starts() {
    for (denying, allowing, task) in [
        ("processAllowlist: [touch]", "processAllowlist: [sh]", "run: touch made"),
        ("processAllowlist: []", "processAllowlist: [touch]", "run: [touch, made]"),
        ("toolsDeny: [process.exec]", "toolsDeny: [filesystem.write]", "run: touch made"),
        ("toolsAllow: [filesystem.read]", "toolsAllow: [filesystem.write]", WRITE),
        ("toolsAllow: [filesystem.write], toolsDeny: [filesystem.write]", "", WRITE),
        ("writableRoots: [mad, made/in]", "writableRoots: [.]", WRITE),
        ("toolsDeny: [file_write]", "toolsAllow: [file_write]", "prompt: go"),
        ("providers: [other]", "providers: [p]", "prompt: go"),
        (
            "environmentAllowlist: [PATH]",
            "environmentAllowlist: [PATH, LISTED]",
            "run: touch made, env: { A: { env: LISTED } }",
        ),
        ("secretFileRoots: [other]", "secretFileRoots: [keys]", "run: touch made, env: { A: { file: keys/token } }"),
        ("approval: mutations, nonInteractive: fail", "approval: high_risk, nonInteractive: fail", WRITE),
    ] {
        let (sandbox, reply) = run(denying, task);
        assert!(!sandbox.path("work/made").exists(), "{denying}");
        reply.exits(4).says("policy");
        let (sandbox, reply) = run(allowing, task);
        reply.exits(0);
        assert!(sandbox.path("work/made").exists(), "{allowing}");
    }
}

#[test]
fn memory_writes_can_be_denied() {
    run("toolsDeny: [memory.write]", "uses: builtin.memory.write, with: { key: k, value: 1 }")
        .1
        .exits(4)
        .says("policy");
}

#[test]
fn file_actions_never_leave_the_workspace() {
    for path in ["../outside", "link", "keys/../../outside"] {
        let (sandbox, reply) = run("", &format!("uses: builtin.write, with: {{ path: {path}/made, content: x }}"));
        reply.exits(4);
        assert!(!sandbox.path("outside/made").exists(), "{path}");
        run("", &format!("uses: builtin.read, with: {{ path: {path}/private.txt }}")).1.exits(4);
    }
}

#[test]
fn an_agents_write_outside_the_writable_roots_is_recorded_as_failed_and_never_made() {
    let (sandbox, _) = run("writableRoots: []", "prompt: go");
    assert!(!sandbox.path("work/made").exists());
    let write = sandbox.effects("last").into_iter().find(|effect| effect["tool"] == "file_write").unwrap();
    assert!(
        write["status"] == "failed" && write["error"].as_str().unwrap().contains("policy.writableRoots"),
        "{write}"
    );
}

#[test]
fn a_writable_root_may_lie_outside_the_workspace() {
    let task = "uses: builtin.write, with: { path: ../outside/made, content: x }";
    assert_eq!(run("writableRoots: [../outside]", task).0.read("outside/made"), "x");
}

#[test]
fn a_command_inherits_only_the_variables_that_are_listed() {
    let task = r#"run: 'echo "$LISTED/$UNLISTED/$OWN" > seen', env: { OWN: mine }"#;
    assert_eq!(run("environmentAllowlist: [LISTED]", task).0.read("work/seen"), "yes//mine\n");
    assert_eq!(run("", task).0.read("work/seen"), "yes/no/mine\n");
}

#[test]
fn the_workspace_can_be_moved() {
    let (sandbox, reply) = run("workspaceRoot: keys", "run: touch made");
    reply.exits(0);
    assert!(sandbox.path("work/keys/made").exists());
}

#[test]
fn a_host_that_is_not_listed_is_never_called() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    for policy in ["networkAllowlist: []", "network: { allowPrivate: false }", "network: { allowedSchemes: [https] }"] {
        let sandbox = Sandbox::with(&format!(
            "policy: {{ {policy} }}
providers: {{ p: {{ kind: openai_compatible, endpoint: 'http://{}/v1' }} }}
agents: {{ w: {{ model: m, timeoutSeconds: 5 }} }}
tasks: [{{ id: t, prompt: go }}]",
            server.local_addr().unwrap()
        ));
        sandbox.human("run flow.yaml").exits(4).says("policy denied");
        assert!(server.accept().is_err(), "{policy}");
    }
}

#[test]
fn approval_of_mutations_holds_a_mutation_and_lets_the_rest_run() {
    let sandbox = Sandbox::with(
        "policy: { approval: mutations }
tasks: [{ id: look, run: 'true', effect: none }, { id: change, run: touch made }]",
    );
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(endings(&sandbox, "look change"), "succeeded waiting");
    assert!(!sandbox.path("made").exists());
}

#[test]
fn reaching_a_budget_is_allowed_and_passing_it_stops_the_run() {
    let agent = "uses: 'agent:w'";
    for (budget, enough, task) in [
        ("maxProviderRequests", 2, agent),
        ("maxTurns", 2, agent),
        ("maxTotalTokens", 4, agent),
        ("maxCostMicrousd", 10, agent),
        ("maxProcessOutputBytes", 8, "run: printf 1234"),
        ("maxArtifactBytes", 8, "run: printf 1234 > $OMATUI_TASK_ID.out, artifacts: ['ID.out']"),
    ] {
        let flow = |most: u32| {
            let price = "{ inputMicrousdPerMillionTokens: 2000000, outputMicrousdPerMillionTokens: 3000000 }";
            Sandbox::with(&format!(
                "runtime: {{ budgets: {{ {budget}: {most} }}, pricing: {{ models: {{ m: {price} }} }} }}
providers: {{ p: {{ kind: fake }} }}
agents: {{ w: {{ model: m }} }}
tasks: [{{ id: a, {} }}, {{ id: b, needs: a, {} }}, {{ id: c, needs: b, trigger: none-failed, run: touch made }}]",
                task.replace("'ID", "'a"),
                task.replace("'ID", "'b"),
            ))
        };
        flow(enough).json("run flow.yaml").exits(0);
        let short = flow(enough - 1);
        short.human("run flow.yaml").exits(4).says(budget);
        assert_eq!((short.task("last", "c")["state"].as_str(), short.path("made").exists()), (Some("skipped"), false));
    }
}
