//! Verdicts on uncertain effects, and the probes that inform them.

use serde_json::json;

use crate::operator::HOLD;
use crate::support::{Reply, Sandbox, wait_until};

/// A paused run whose payment went through just before its command died, and the payment's effect.
fn in_doubt(probe: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::with(&format!(
        r#"
tasks:
  - id: pay
    run: echo "$OMATUI_IDEMPOTENCY_KEY" >> payments; kill -9 $$
    env: {{ ACCOUNT: savings }}
    effect: once
    output: json
    outputSchema: {{ type: object, required: [receipt], properties: {{ receipt: {{ type: string }} }} }}
    probe: |
      {probe}
  - {{ id: mail, needs: [pay], run: [echo, "${{{{ tasks.pay.output.receipt }}}}"] }}
outputs: {{ mailed: "${{{{ tasks.mail.output.stdout }}}}" }}"#
    ));
    sandbox.json("run flow.yaml").exits(3);
    let effect = sandbox.effect_of("last", "pay");
    (sandbox, effect)
}

#[test]
fn a_timed_out_mutation_that_did_happen_lets_resume_and_repair_go_on() {
    for go_on in [&["resume last"][..], &["cancel last", "repair flow.yaml last"]] {
        let sandbox = Sandbox::with(
            r#"
tasks:
  - { id: pay, run: echo paid >> payments; echo receipt; sleep 60, effect: once, timeoutSeconds: 2 }
  - { id: mail, needs: [pay], run: cat, stdin: "${{ tasks.pay.output.stdout }}" }"#,
        );
        sandbox.json("run flow.yaml").exits(3);
        sandbox.reconcile(&sandbox.effect_of("last", "pay"), "applied").exits(0);
        let last = go_on.iter().map(|line| sandbox.json(line)).collect::<Vec<_>>().pop().unwrap().exits(0);
        assert_eq!(last.data()["output"]["mail"]["stdout"], "receipt\n");
        assert_eq!(sandbox.count("payments"), 1);
    }
}

#[test]
fn a_verdict_is_kept_beside_the_effect_with_its_actor_reason_and_evidence() {
    let (sandbox, effect) = in_doubt("exit 1");
    sandbox.write("statement.txt", "no such payment");
    sandbox.json(&format!("effects reconcile {effect} --status not-applied --reason ' '")).exits(2);
    sandbox.reconcile(&effect, "not-applied --evidence-file statement.txt --actor ada").exits(0);
    let listed = sandbox.json("effects list last").exits(0);
    let verdict = &listed.data()["reconciliations"][0];
    let fields = ["status", "actor", "reason", "evidence"].map(|field| verdict[field].as_str().unwrap());
    assert_eq!(fields, ["not-applied", "ada", "I looked", "no such payment"]);
    assert_eq!(listed.data()["effects"][0]["status"], "uncertain");
}

#[test]
fn a_result_of_the_wrong_shape_is_refused_by_its_field() {
    let (sandbox, effect) = in_doubt("exit 1");
    sandbox.reconcile(&effect, "applied").exits(2).says("--result-file");
    sandbox.write("result.json", r#"{"receipt": 7}"#);
    sandbox.reconcile(&effect, "applied --result-file result.json").exits(2).says("/receipt");
    sandbox.write("result.json", r#"{"receipt": "r-7"}"#);
    sandbox.reconcile(&effect, "applied --result-file result.json").exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"], json!({ "mailed": "r-7\n" }));
}

#[test]
fn applied_may_correct_not_applied_and_nothing_corrects_applied() {
    let (sandbox, effect) = in_doubt("exit 1");
    sandbox.write("result.json", r#"{"receipt": "r-7"}"#);
    sandbox.reconcile(&effect, "not-applied").exits(0);
    sandbox.reconcile(&effect, "applied --result-file result.json").exits(0);
    sandbox.reconcile(&effect, "not-applied").refused("not_reconcilable");
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_probe_gets_the_effects_own_values_and_its_output_stands_for_the_commands() {
    let (sandbox, effect) =
        in_doubt(r#"grep -q "$OMATUI_IDEMPOTENCY_KEY" payments || exit 10; echo "{\"receipt\": \"$ACCOUNT\"}""#);
    assert_eq!(sandbox.json(&format!("effects probe {effect}")).exits(0).data()["status"], "applied");
    sandbox.json("resume last").exits(3);
    assert!(sandbox.reconcile(&effect, "applied").exits(0).data()["evidence"].as_str().unwrap().contains("exited 0"));
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"], json!({ "mailed": "savings\n" }));
}

#[test]
fn only_exit_10_means_not_applied() {
    let cases = [("exit 10", "not-applied"), ("exit 1", "unknown"), ("kill -9 $$", "unknown"), ("./absent", "unknown")];
    for (probe, answer) in cases {
        let (sandbox, effect) = in_doubt(probe);
        assert_eq!(sandbox.json(&format!("effects probe {effect}")).data()["status"], answer, "{probe}");
    }
}

#[test]
fn a_live_owner_acts_on_a_verdict_at_once() {
    let sandbox = Sandbox::with(&format!(
        "tasks:
  - {{ id: pay, run: echo paid >> payments; exit 1, effect: once }}
  - {{ id: free, needs: [pay], run: rm held }}
  - {{ id: aside, run: '{HOLD}' }}"
    ));
    let owner = sandbox.run_until_held();
    wait_until("pay waits", || sandbox.task("last", "pay")["state"] == "waiting");
    sandbox.reconcile(&sandbox.effect_of("last", "pay"), "applied").exits(0);
    Reply::of(owner).exits(0);
    assert_eq!(sandbox.count("payments"), 1);
}

#[test]
fn a_verdict_waits_for_what_a_failed_command_left_running() {
    let sandbox = Sandbox::with(&format!("tasks: [{{ id: pay, run: '({HOLD}) & exit 1', effect: once }}]"));
    sandbox.json("run flow.yaml").exits(3);
    sandbox.wait_for_file("held");
    let effect = sandbox.effect_of("last", "pay");
    sandbox.reconcile(&effect, "not-applied").refused("effect_alive");
    sandbox.json(&format!("effects kill {effect}")).exits(0);
    sandbox.reconcile(&effect, "not-applied").exits(0);
}

#[test]
fn of_two_verdicts_that_race_one_is_recorded() {
    let (sandbox, effect) = in_doubt("exit 1");
    let line = format!("effects reconcile {effect} --status not-applied --reason looked");
    let mut codes = [sandbox.spawn(&line), sandbox.spawn(&line)].map(|racer| Reply::of(racer).code);
    codes.sort_unstable();
    assert_eq!(codes, [Some(0), Some(3)]);
}

#[test]
fn what_a_command_printed_stands_as_its_result_up_to_the_limit_for_json() {
    let print = r#"printf '"%02000000d"' 0; exit 137"#;
    let sandbox = Sandbox::with(&json!({ "tasks": [{ "id": "a", "run": print, "output": "json" }] }).to_string());
    sandbox.json("run flow.yaml").exits(3);
    sandbox.reconcile("last", "applied").exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["a"].as_str().unwrap().len(), 2_000_000);
}
