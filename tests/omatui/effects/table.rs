//! Every cell of the effect table, under a task's own retry, under resume and under repair.

use crate::support::Sandbox;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Declared {
    None,
    Idempotent,
    Nothing,
    Once,
}

use Declared::{Idempotent, Nothing, Once};

const ALL: [Declared; 4] = [Declared::None, Idempotent, Nothing, Once];
const RETRY: &str = "retry: { maxAttempts: 2 }";
/// Each way for an outcome to be unknown while the owner lives, with the keys that it needs.
const UNKNOWN: [(&str, &str); 3] =
    [("sleep 60", "timeoutSeconds: 2"), ("kill -9 $$", "title: a"), ("exit 137", "title: a")];

/// `act` counts its runs, and the first of them ends by `ending`. `check` fails until there is a file `mended`.
fn workflow(declared: Declared, ending: &str, keys: &str) -> Sandbox {
    let effect = match declared {
        Declared::None => "effect: none,",
        Idempotent => "effect: idempotent,",
        Nothing => "",
        Once => "effect: once, notAppliedExitCodes: [75],",
    };
    println!("{declared:?}, {ending}");
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: act, run: '[ -e runs ] && again=1; echo >> runs; [ -n \"$again\" ] || {ending}', {effect} {keys} }}
  - {{ id: check, needs: [act], run: test -e mended, effect: none }}"
    ));
    sandbox.write("mended", "");
    sandbox
}

/// Runs a command, and checks its exit code and how often `act` has run by then.
#[track_caller]
fn expect(sandbox: &Sandbox, line: &str, code: i32, runs: usize) {
    sandbox.json(line).exits(code);
    assert_eq!(sandbox.count("runs"), runs, "after `{line}`");
}

/// Nothing runs the paused task again until a verdict says that it did not happen.
#[track_caller]
fn only_a_verdict_frees_it(sandbox: &Sandbox) {
    assert_eq!(sandbox.effects("last")[0]["status"], "uncertain");
    expect(sandbox, "resume last", 3, 1);
    sandbox.json("cancel last");
    for line in ["retry last", "repair flow.yaml last --repeat act --reason sure", "fork last --reason sure"] {
        expect(sandbox, line, 3, 1);
    }
    sandbox.reconcile(&sandbox.effect_of("last", "act"), "not-applied").exits(0);
    expect(sandbox, "repair flow.yaml last", 0, 2);
}

/// A failed run in which `act` succeeded.
fn after_success(declared: Declared) -> Sandbox {
    let sandbox = workflow(declared, "true", RETRY);
    std::fs::remove_file(sandbox.path("mended")).unwrap();
    expect(&sandbox, "run flow.yaml", 4, 1);
    sandbox.write("mended", "");
    sandbox
}

const RESTART: &str = "repair flow.yaml last --from act --restart-successful";

#[test]
fn what_succeeded_is_reused_however_it_is_declared() {
    for declared in ALL {
        expect(&after_success(declared), "repair flow.yaml last", 0, 1);
    }
}

#[test]
fn what_succeeded_runs_again_only_if_twice_is_harmless() {
    for (declared, code, runs) in [(Declared::None, 0, 2), (Idempotent, 0, 2), (Nothing, 3, 1), (Once, 3, 1)] {
        expect(&after_success(declared), RESTART, code, runs);
    }
}

#[test]
fn repeat_frees_an_undeclared_command_and_never_a_once() {
    for (declared, code, runs) in [(Nothing, 0, 2), (Once, 3, 1)] {
        expect(&after_success(declared), &format!("{RESTART} --repeat act --reason harmless"), code, runs);
    }
}

#[test]
fn a_corrected_declaration_frees_an_undeclared_command_and_never_a_once() {
    let undeclared = after_success(Nothing);
    undeclared.edit("flow.yaml", "id: act,", "id: act, effect: idempotent,");
    expect(&undeclared, RESTART, 0, 2);

    let once = after_success(Once);
    once.edit("flow.yaml", "effect: once, notAppliedExitCodes: [75]", "effect: idempotent");
    expect(&once, RESTART, 3, 1);
}

#[test]
fn a_non_zero_exit_is_retried_unless_it_leaves_a_once_in_doubt() {
    for (declared, ending) in
        [(Declared::None, "exit 1"), (Idempotent, "exit 1"), (Nothing, "exit 1"), (Once, "exit 75")]
    {
        expect(&workflow(declared, ending, RETRY), "run flow.yaml", 0, 2);
    }
    let once = workflow(Once, "exit 1", RETRY);
    expect(&once, "run flow.yaml", 3, 1);
    only_a_verdict_frees_it(&once);
}

#[test]
fn a_non_zero_exit_is_repaired_with_a_warning_if_nothing_was_declared() {
    for (declared, ending) in
        [(Declared::None, "exit 1"), (Idempotent, "exit 1"), (Nothing, "exit 1"), (Once, "exit 75")]
    {
        let sandbox = workflow(declared, ending, "");
        expect(&sandbox, "run flow.yaml", 4, 1);
        let plan = sandbox.json("repair flow.yaml last --plan").exits(0);
        assert_eq!(plan.data()["warnings"].to_string().contains("act"), declared == Nothing, "{}", plan.data());
        expect(&sandbox, "repair flow.yaml last", 0, 2);
    }
}

#[test]
fn an_unknown_outcome_is_retried_if_twice_is_harmless() {
    for (declared, (ending, keys)) in
        [Declared::None, Idempotent].into_iter().flat_map(|it| UNKNOWN.map(|how| (it, how)))
    {
        expect(&workflow(declared, ending, &format!("{keys}, {RETRY}")), "run flow.yaml", 0, 2);
    }
}

#[test]
fn an_unknown_outcome_merely_fails_a_task_with_no_effect() {
    for (ending, keys) in UNKNOWN {
        let sandbox = workflow(Declared::None, ending, keys);
        expect(&sandbox, "run flow.yaml", 4, 1);
        expect(&sandbox, "repair flow.yaml last", 0, 2);
    }
}

#[test]
fn an_unknown_outcome_of_any_other_task_waits_for_a_verdict() {
    for (declared, retry) in [(Idempotent, ""), (Nothing, RETRY), (Once, RETRY)] {
        for (ending, keys) in UNKNOWN {
            let sandbox = workflow(declared, ending, &format!("{keys}, {retry}"));
            expect(&sandbox, "run flow.yaml", 3, 1);
            only_a_verdict_frees_it(&sandbox);
        }
    }
}

#[test]
fn after_a_crash_resume_runs_again_only_what_has_no_effect() {
    for (declared, retry) in [(Declared::None, ""), (Idempotent, ""), (Nothing, RETRY), (Once, RETRY)] {
        let sandbox = workflow(declared, "kill -9 $PPID", retry);
        assert_eq!(sandbox.json("run flow.yaml").code, None);
        sandbox.wait_until_dead(&sandbox.effect_of("last", "act"));
        assert_eq!(sandbox.inspect("last")["run"]["state"], "interrupted");
        match declared {
            Declared::None => expect(&sandbox, "resume last", 0, 2),
            _ => only_a_verdict_frees_it(&sandbox),
        }
    }
}

#[test]
fn resume_follows_the_verdict() {
    for declared in [Idempotent, Nothing, Once] {
        for (verdict, runs) in [("applied", 1), ("not-applied", 2)] {
            let sandbox = workflow(declared, "kill -9 $$", "");
            expect(&sandbox, "run flow.yaml", 3, 1);
            sandbox.reconcile(&sandbox.effect_of("last", "act"), verdict).exits(0);
            expect(&sandbox, "resume last", 0, runs);
        }
    }
}

#[test]
fn a_recovery_action_never_reruns_an_undeclared_command() {
    for (declared, code, runs) in [(Declared::None, 0, 2), (Idempotent, 0, 2), (Nothing, 4, 1), (Once, 3, 1)] {
        let sandbox = workflow(declared, "exit 1", "");
        let recovery = "
recovery:
  actions: { mend: { run: 'true', validate: 'true', effect: none } }
  diagnostics: [{ match: { task: act }, action: mend }]";
        sandbox.write("flow.yaml", sandbox.read("flow.yaml") + recovery);
        expect(&sandbox, "run flow.yaml", code, runs);
    }
}

#[test]
fn a_command_that_never_started_is_no_uncertainty() {
    let sandbox = Sandbox::with("tasks: [{ id: act, run: [./absent.sh], effect: once }]");
    sandbox.json("run flow.yaml").exits(4).says("cannot start absent.sh");
    assert_eq!(sandbox.effects("last")[0]["status"], "failed");
    sandbox.json("retry last --plan").exits(0);
}
