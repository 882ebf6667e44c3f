//! No hint is a dead end: every kind of next step is met in an error, typed as it is given, and works.

use std::collections::BTreeSet;

use crate::console::opening::{bare, open};
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

/// The kinds of step that have been followed.
#[derive(Default)]
struct Followed(BTreeSet<String>);

impl Followed {
    /// Types `line`, which must fail, and then the step of this kind that its error gives, with `blanks` filled in.
    #[track_caller]
    fn step(&mut self, sandbox: &Sandbox, line: &str, kind: &str, blanks: &[(&str, &str)]) -> Reply {
        let reply = sandbox.json(line);
        let step = reply.error()["next"].as_array().into_iter().flatten().find(|step| step["kind"] == kind);
        let command = step.unwrap_or_else(|| panic!("no {kind} in {reply:?}"))["command"].as_str().unwrap();
        assert!(reply.error()["hint"].as_str().unwrap().contains(command), "{reply:?}");
        self.0.insert(kind.to_owned());
        sandbox.shell(&blanks.iter().fold(command.to_owned(), |line, (blank, value)| line.replace(blank, value)))
    }

    /// Types `line`, and then the step that its page ends with, which must start with `words`.
    #[track_caller]
    fn next(&mut self, sandbox: &Sandbox, line: &str, kind: &str, words: &str) -> Reply {
        let page = sandbox.human(line).stdout;
        let command = page.lines().find_map(|line| line.strip_prefix("Next: ")).unwrap_or_else(|| panic!("{page}"));
        assert!(command.starts_with(words), "{page}");
        self.0.insert(kind.to_owned());
        sandbox.shell(command)
    }
}

const PAY_THEN_SHIP: &str = "tasks:
  - { id: pay, run: echo paid >> bank, effect: once }
  - { id: hold, run: 'true', effect: once, compensate: { run: 'true' } }
  - { id: ship, needs: [pay, hold], run: test -e mended, effect: none }";

fn after_a_failure(all: &mut Followed) {
    let sandbox = Sandbox::with(PAY_THEN_SHIP);
    all.step(&sandbox, "inspect last", "run", &[("FILE", "flow.yaml")]).exits(4);
    let run = sandbox.inspect("last")["run"]["runId"].as_str().unwrap().to_owned();
    sandbox.write("mended", "");
    let paid = sandbox.effect_of(&run, "pay");
    for (line, kind) in [
        ("inspect nonesuch", "list_runs"),
        ("cancel last", "inspect"),
        (&format!("effects inspect {run}-e99"), "list_effects"),
        (&format!("effects reconcile {paid} --status applied --reason seen"), "inspect_effect"),
        (&format!("approvals approve {run}-a9"), "list_approvals"),
        (&format!("resume {run}"), "retry"),
        (&format!("resume {run}"), "repair"),
        (&format!("fork {run}"), "fork"),
        (&format!("compensate {run} --task pay"), "compensate_by_hand"),
        (&format!("effects reconcile {paid} --status compensated --reason seen"), "compensate"),
        ("policy promote nonesuch --reason why", "list_episodes"),
        ("policy rollback 9 --reason why", "list_policy_versions"),
    ] {
        all.step(&sandbox, line, kind, &[]).exits(0);
    }
    sandbox.write("other.yaml", "tasks: [{ id: ship, run: 'true', effect: none }]");
    all.step(&sandbox, &format!("repair other.yaml {run}"), "repair_across", &[]).exits(0);
    sandbox.database().execute("DELETE FROM events WHERE seq = 3", []).unwrap();
    all.step(&sandbox, &format!("inspect {run}"), "doctor", &[]).says("is damaged");
}

fn while_a_command_runs(all: &mut Followed) {
    let workflow = format!("tasks: [{{ id: pay, run: '{HOLD}', effect: once }}]");
    let sandbox = Sandbox::with(&workflow);
    let owner = sandbox.run_until_held();
    all.step(&sandbox, "resume last", "kill", &[]).exits(0);
    Reply::of(owner).exits(130);

    for way in ["resume", "cancel"] {
        let sandbox = Sandbox::with(&workflow);
        crash(sandbox.run_until_held());
        all.step(&sandbox, "resume last", "kill_effect", &[]).exits(0);
        all.step(&sandbox, "effects probe last", "reconcile", &[("applied|not-applied", "applied")]).exits(0);
        all.step(&sandbox, "fork last", way, &[]).exits(0);
    }
}

fn while_a_patch_is_awaited(all: &mut Followed) {
    for (kind, code) in [("patch", 0), ("reject", 4)] {
        let sandbox = Sandbox::with(
            "recovery: { mode: repairable, replanner: { operator: true } }\ntasks: [{ id: a, run: exit 1 }]",
        );
        sandbox.write("patch.yaml", "{ reason: another way, addTasks: [{ key: b, run: 'true' }] }");
        sandbox.json("run flow.yaml").exits(3);
        all.step(&sandbox, "approvals approve last", kind, &[("FILE", "patch.yaml")]).exits(0);
        sandbox.json("resume last").exits(code);
    }
}

fn about_policies(all: &mut Followed) {
    let sandbox = Sandbox::with(
        "recovery:
  actions: { mend: { run: touch mended, validate: rm mended, effect: none } }
  diagnostics: [{ match: { task: a }, action: mend }]
tasks: [{ id: a, run: test -e mended, effect: none }]",
    );
    let runs = [(); 3].map(|()| sandbox.json("run flow.yaml").exits(0).run_id());
    let signature = sandbox.json("policy episodes").data()["episodes"][0]["signature"].clone();
    let promote = format!("policy promote {signature} --reason proven");
    let alter = "UPDATE episodes SET body = json_set(body, '$.report.detail', 'x') WHERE run = 1";
    sandbox.database().execute(alter, []).unwrap();
    all.step(&sandbox, &promote, "delete", &[("RUN", &runs[0])]).exits(0);
    all.next(&sandbox, "policy show", "promote", "omatui policy promote").exits(0);
    all.step(&sandbox, &promote, "show_policy", &[]).exits(0);
    sandbox.write(".omatui/ledger.db.files/policies/active_policy.json", "{");
    all.step(&sandbox, "policy show", "roll_back_policy", &[("VERSION", "1")]).exits(0);
    sandbox.json("policy show").exits(0);
}

fn at_the_foot_of_a_page(all: &mut Followed) {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: make, run: echo x > made, artifacts: [made], effect: idempotent, approval: always }}
  - {{ id: pay, needs: [make], run: '{HOLD}', effect: once, probe: 'true' }}"
    ));
    all.step(&sandbox, "xyzzy", "help", &[]).exits(0).says("Usage");
    sandbox.json("run flow.yaml").exits(3);
    all.next(&sandbox, "approvals list", "approve", "omatui approvals approve").exits(0);
    let owner = sandbox.spawn("resume last");
    sandbox.wait_for_file("held");
    crash(owner);
    sandbox.json("effects kill last").exits(0);
    all.next(&sandbox, "effects inspect last", "probe", "omatui effects probe").exits(0);
    sandbox.json("effects reconcile last --status applied --reason seen").exits(0);
    all.next(&sandbox, "resume last", "open", "omatui open").exits(0).says("succeeded");
    all.next(&sandbox, "artifacts list last", "export_artifacts", "omatui artifacts export").exits(0);
    assert_eq!(sandbox.shell("find DIR -name made -exec cat {} +").stdout, "x\n");
}

fn about_a_job(all: &mut Followed) {
    let sandbox = Sandbox::with(
        "schedule: { cron: 30 2 * * * }
tasks:
  - { id: go, uses: ask, with: { message: Go?, fields: { ticket: { type: string, required: true } } } }
  - { id: closed, needs: go, uses: wait, with: { signal: closed } }",
    );
    all.step(&sandbox, "run flow.yaml --slot 2026-05-01", "run_slot", &[]).exits(3);
    all.next(&sandbox, "approvals list", "answer", "omatui approvals approve").exits(0);
    all.next(&sandbox, "resume last", "signal", "omatui signal").exits(0).says("succeeded");
    all.step(&sandbox, "hooks dismiss nonesuch", "list_hooks", &[]).exits(0);
}

fn after_an_agent_was_cut_off(all: &mut Followed) {
    let agent = "{ model: m, maxTurns: 1, tools: [glob], providerOptions: { toolInput: { pattern: a } } }";
    let sandbox =
        crate::agents::team::scripted(&format!("agents: {{ it: {agent} }}\ntasks: [{{ id: a, prompt: Look. }}]"));
    sandbox.json("run flow.yaml").exits(4);
    sandbox.edit("flow.yaml", "maxTurns: 1", "maxTurns: 2");
    all.next(&sandbox, "inspect last", "continue", "omatui repair").exits(0);
}

fn from_the_doctor(all: &mut Followed) {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: echo x > made, artifacts: [made], effect: idempotent }]");
    sandbox.json("run flow.yaml").exits(0);
    sandbox.shell("rm .omatui/ledger.db.files/blobs/*").exits(0);
    let hint = sandbox.json("doctor").data()["findings"][0]["hint"].as_str().unwrap().to_owned();
    sandbox.shell(hint.split('`').nth(1).unwrap()).exits(0);
    sandbox.json("doctor").exits(0);
    all.0.insert("retry_from".to_owned());
}

fn on_an_empty_home_screen(all: &mut Followed) {
    for (kind, result) in [("init", "Wrote"), ("demo", "release")] {
        let sandbox = bare();
        let screen = open(&sandbox, "").sees("from the shell").shown().text();
        let command = screen.split("  ").map(str::trim).find(|part| part.ends_with(kind)).unwrap();
        sandbox.shell(&format!("TMPDIR=$PWD {command}")).exits(0).says(result);
        all.0.insert(kind.to_owned());
    }
}

fn with_many_in_doubt(all: &mut Followed) {
    let sandbox = Sandbox::with(&format!(
        "tasks: [{{ id: pay, foreach: {{ items: [a, b] }}, run: 'echo >> begun; {HOLD}', effect: once, probe: 'true' }}]"
    ));
    let owner = sandbox.run_until_held();
    wait_until("both have begun", || sandbox.count("begun") == 2);
    crash(owner);
    for effect in sandbox.effects("last") {
        sandbox.json(&format!("effects kill {}", effect["id"].as_str().unwrap())).exits(0);
    }
    all.next(&sandbox, "inspect last", "settle", "omatui effects settle").exits(0).says("Next: omatui resume");
}

#[test]
fn every_kind_of_next_step_is_followed_to_its_end() {
    let mut followed = Followed::default();
    for scene in [
        after_a_failure,
        while_a_command_runs,
        while_a_patch_is_awaited,
        about_policies,
        at_the_foot_of_a_page,
        after_an_agent_was_cut_off,
        about_a_job,
        with_many_in_doubt,
        from_the_doctor,
        on_an_empty_home_screen,
    ] {
        scene(&mut followed);
    }
    let source = include_str!("../../src/run/facts/next_step.rs");
    let variants = source.split("pub enum NextStep {").nth(1).unwrap().split("\n}").next().unwrap();
    let names = regex::Regex::new(r"(?m)^    ([A-Z]\w+)").unwrap();
    let declared: BTreeSet<_> = names.captures_iter(variants).map(|it| it[1].to_lowercase()).collect();
    assert_eq!(followed.0.iter().map(|kind| kind.replace('_', "")).collect::<BTreeSet<_>>(), declared);
}
