//! A `once` step that fails is no dead end: repair takes its run, and probes settle what they can.

use super::{REPAIR, RUN};
use crate::operator::{HOLD, crash};
use crate::support::{Reply, Sandbox, wait_until};

const PROBE: &str = "probe: echo x >> probed; test -e bank || exit 10";

fn paying(run: &str, more: &str) -> Sandbox {
    Sandbox::with(&format!(
        "tasks:
  - {{ id: build, run: echo x >> builds, effect: idempotent }}
  - {{ id: pay, needs: [build], effect: once, run: '{run}', {more} }}"
    ))
}

#[test]
fn a_repair_ends_a_paused_run_and_goes_by_what_the_probe_says() {
    for (run, verdict, executed) in [("exit 1", "not-applied", 1), ("echo x >> bank; exit 1", "applied", 0)] {
        let sandbox = paying(run, PROBE);
        let source = sandbox.json(RUN).exits(3).run_id();
        if verdict == "not-applied" {
            sandbox.edit("flow.yaml", "exit 1'", "echo x >> bank'");
        }
        let (effect, plan) = (sandbox.effect_of(&source, "pay"), sandbox.json(&format!("{REPAIR} --plan")).exits(3));
        assert_eq!((&plan.data()["probes"][0], sandbox.count("probed")), (&effect.as_str().into(), 0));
        assert_eq!(sandbox.inspect(&source)["run"]["state"], "paused");

        let repair = sandbox.json(REPAIR).exits(0);
        assert_eq!(repair.data()["executedTasks"].as_array().unwrap().len(), executed);
        let recorded = &sandbox.json(&format!("effects inspect {effect}")).data()["reconciliations"][0].clone();
        assert_eq!((&recorded["actor"], &recorded["status"]), (&"probe".into(), &verdict.into()));
        assert_eq!(sandbox.inspect(&source)["run"]["state"], "cancelled");
        assert_eq!((sandbox.count("builds"), sandbox.count("bank")), (1, 1));
    }
}

#[test]
fn with_no_clear_answer_the_block_names_the_verdict_and_the_same_repair_works_after_it() {
    for probe in ["", "probe: exit 1"] {
        let sandbox = paying("test -e mended; echo x >> bank", probe);
        let effect = sandbox.effect_of(&sandbox.json(RUN).exits(3).run_id(), "pay");
        sandbox.write("mended", "");
        sandbox.human(REPAIR).exits(3).says(&format!("omatui effects reconcile {effect} --status"));
        assert_eq!(sandbox.inspect("last")["run"]["state"], "paused");
        sandbox.reconcile(&effect, "not-applied").exits(0);
        sandbox.json(REPAIR).exits(0);
        assert_eq!(sandbox.count("bank"), 1);
    }
}

#[test]
fn a_probe_that_the_corrected_file_adds_is_asked() {
    let sandbox = paying("exit 1", "");
    sandbox.json(RUN).exits(3);
    sandbox.edit("flow.yaml", "'exit 1', ", &format!("echo x >> bank, {PROBE}"));
    let refusal = sandbox.json(RUN).refused("unfinished_run");
    assert_eq!(refusal.remedies(), ["reconcile", "repair_instead", "resume", "cancel"]);
    sandbox.take(&refusal, "repair_instead").exits(0);
}

#[test]
fn a_verdict_on_a_run_whose_file_has_changed_leads_to_the_repair() {
    let sandbox = paying("exit 1", "");
    let effect = sandbox.effect_of(&sandbox.json(RUN).exits(3).run_id(), "pay");
    sandbox.edit("flow.yaml", "exit 1", "echo x >> bank");
    sandbox.next(&sandbox.human(&format!("effects reconcile {effect} --status not-applied --reason no"))).exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}

#[test]
fn a_repair_takes_an_interrupted_run_once_its_commands_are_dead() {
    let sandbox = paying(&format!("{HOLD}; echo x >> bank"), PROBE);
    crash(sandbox.run_until_held());
    sandbox.json(REPAIR).refused("effect_alive");
    sandbox.release();
    sandbox.wait_until_dead(&sandbox.effect_of("last", "pay"));
    sandbox.json(REPAIR).exits(0);
    assert_eq!((sandbox.count("builds"), sandbox.count("bank")), (1, 1));
}

#[test]
fn a_task_may_have_the_owner_ask_its_probe_and_each_resend_is_an_attempt() {
    let unattended = format!("{PROBE}, reconcile: probe, retry: {{ maxAttempts: 3, backoffMs: 1 }}");
    for (run, code, sent) in [("echo x >> bank; exit 1", 0, 1), ("test $(wc -l < sent) = 2", 0, 2), ("exit 1", 4, 3)] {
        let sandbox = paying(&format!("echo x >> sent; {run}"), &unattended);
        sandbox.json(RUN).exits(code);
        assert_eq!(sandbox.count("sent"), sent, "{run}");
    }
    let sandbox = paying("echo x >> sent; exit 1", &format!("{PROBE}, reconcile: probe"));
    sandbox.json(RUN).exits(4).says("its probe says that it did not happen");
    assert_eq!(sandbox.count("sent"), 1);
}

#[test]
fn an_unclear_answer_is_left_to_a_person_and_each_new_owner_asks_once_more() {
    let sandbox = paying("exit 1", "probe: echo x >> probed; test -e mended, reconcile: probe");
    sandbox.human(RUN).exits(3).says("no clear answer");
    sandbox.json("resume last").exits(3);
    sandbox.write("mended", "");
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.count("probed"), 3);
}

#[test]
fn the_owner_does_not_ask_while_something_of_the_command_lives() {
    let child = format!("({HOLD}; echo x >> bank) & until test -e held; do sleep 0.01; done; exit 1");
    let sandbox = paying(&child, &format!("{PROBE}, reconcile: probe, retry: {{ maxAttempts: 2 }}"));
    let owner = sandbox.run_until_held();
    wait_until("it waits", || sandbox.human("events last").stdout.contains("asks the probe"));
    assert_eq!(sandbox.count("probed"), 0);
    sandbox.release();
    Reply::of(owner).exits(0);
    assert_eq!(sandbox.count("bank"), 1);
}

/// The request of a command that timed out lands only after the probe has first been asked.
fn landing_late(more: &str) -> Sandbox {
    let probe = "probe: test -e bank || { touch bank; exit 10; }".replace("test", "'test") + "'";
    paying("echo x >> sent; exit 124", &format!("{probe}, retry: {{ maxAttempts: 2 }}, {more}"))
}

#[test]
fn not_applied_is_not_believed_until_a_request_can_no_longer_land() {
    let owner = landing_late("reconcile: probe, settleSeconds: 5");
    owner.human(RUN).exits(0).says("could still land");
    let repair = landing_late("settleSeconds: 5");
    repair.json(RUN).exits(3);
    repair.human(REPAIR).exits(0).says("could still land");
    assert_eq!((owner.count("sent"), repair.count("sent")), (1, 1));
}

#[test]
fn a_run_that_waits_for_a_request_to_settle_takes_a_verdict_or_a_cancel_at_once() {
    for (line, code) in [("effects reconcile last-e2 --status applied --reason seen", 0), ("cancel last", 130)] {
        let sandbox = landing_late("reconcile: probe, settleSeconds: 9999");
        let owner = sandbox.spawn(RUN);
        wait_until("it waits", || sandbox.human("events last").stdout.contains("could still land"));
        sandbox.json(line).exits(0);
        Reply::of(owner).exits(code);
    }
}

#[test]
fn what_timeout_gave_up_on_is_in_doubt_and_is_not_retried() {
    let task = |more| {
        format!(
            "tasks: [{{ id: a, run: echo paid >> bank; exit 124, retry: {{ maxAttempts: 3, backoffMs: 1 }}{more} }}]"
        )
    };
    for (more, code, lines) in
        [("", 3, 1), (", effect: none", 4, 3), (", effect: once, notAppliedExitCodes: [124]", 4, 3)]
    {
        let sandbox = Sandbox::with(&task(more));
        sandbox.json(RUN).exits(code);
        assert_eq!(sandbox.count("bank"), lines, "{more}");
    }
}

#[test]
fn a_task_with_a_checkpoint_that_times_out_with_its_recovery_used_up_fails_and_escalates() {
    let sandbox = Sandbox::with(
        "recovery:
  actions: { back: { uses: resume-checkpoint } }
  diagnostics: [{ match: { kind: timeout }, action: back }]
tasks:
  - { id: train, run: sleep 600, effect: idempotent, timeoutSeconds: 0.1, checkpoint: { path: state.json, iteration: /n } }",
    );
    sandbox.human(RUN).exits(4).says("timed out");
    assert_eq!(sandbox.json("").data()["inbox"][0]["need"], "escalation");
    sandbox.json("retry last --plan").exits(0);
}

#[test]
fn a_corrected_probe_gets_the_variables_that_came_with_it_and_is_not_asked_from_another_folder() {
    for (more, code) in [("env: { FILE: bank }", 0), ("cwd: .omatui", 3)] {
        let sandbox = paying("echo x >> bank; exit 1", "");
        sandbox.json(RUN).exits(3);
        sandbox.edit("flow.yaml", "exit 1', ", &format!("exit 1', probe: test -f \"$FILE\" || exit 10, {more}"));
        sandbox.json(&format!("{REPAIR} --waive pay --reason 'only the probe'")).exits(code);
        assert_eq!((sandbox.count("bank"), sandbox.count(".omatui/bank")), (1, 0));
    }
}
