//! An undo is a mutation too, and a duty to undo is not lost.

use super::{PAY_THEN_SHIP, RUN, failed};
use crate::operator::{HOLD, crash};
use crate::support::Sandbox;

#[test]
fn an_undo_that_exits_non_zero_is_in_doubt() {
    let (sandbox, run) = failed(&PAY_THEN_SHIP.replace("refund >> bank", "refund >> bank; exit 1"));
    let undo = sandbox.human("compensate last").exits(3);
    sandbox.next(&undo).says("uncertain");
    sandbox.json(&format!("compensate {run}")).exits(3);
    sandbox.reconcile(&sandbox.effect_of("last", "compensate--pay"), "applied").exits(0);
    sandbox.json("resume last").exits(0);
    assert_eq!(sandbox.read("bank"), "paid\nrefund\n");
}

#[test]
fn an_undo_that_declares_a_repeat_harmless_just_fails() {
    for keys in ["effect: none", "effect: idempotent", "notAppliedExitCodes: [1]"] {
        let (sandbox, run) =
            failed(&PAY_THEN_SHIP.replace("run: echo refund >> bank", &format!("run: test -e open, {keys}")));
        sandbox.json("compensate last").exits(4);
        sandbox.write("open", "");
        sandbox.json(&format!("compensate {run}")).exits(0);
    }
}

fn automatic() -> String {
    format!("compensation: {{ onFailure: automatic }}\n{PAY_THEN_SHIP}")
}

#[test]
fn the_commit_that_fails_a_run_creates_its_compensation() {
    let sandbox = Sandbox::with(&automatic());
    sandbox.write("other.yaml", "tasks: [{ id: a, run: 'true' }]");
    sandbox.json("run other.yaml").exits(0);
    // The owner gets no further than the commit with the failure, as though it were killed right after that.
    let stop = "CREATE TRIGGER stop BEFORE INSERT ON events WHEN new.run = 3 AND new.seq > 1 BEGIN SELECT raise(ABORT, 'x'); END";
    sandbox.database().execute_batch(stop).unwrap();
    let run = sandbox.json(RUN).exits(4).run_id();
    sandbox.database().execute_batch("DROP TRIGGER stop").unwrap();
    assert_eq!(
        (sandbox.read("bank").as_str(), &sandbox.json("").data()["inbox"][0]["need"]),
        ("paid\n", &"resume".into())
    );

    assert_eq!(sandbox.json(RUN).refused("unfinished_run").remedies()[0], "resume");
    assert!(sandbox.json(&format!("resume {run}")).exits(4).data()["compensationRunId"].is_string());
    sandbox.json(&format!("resume {run}")).refused("run_finished");
    assert_eq!(sandbox.read("bank"), "paid\nrefund\n");
}

#[test]
fn the_duty_holds_for_a_run_that_is_detached_or_resumed_after_a_crash() {
    let sandbox = Sandbox::with(&automatic());
    sandbox.json("run flow.yaml --detach").exits(0);
    sandbox.wait_for("last", "succeeded");
    assert_eq!(sandbox.read("bank"), "paid\nrefund\n");

    let sandbox = Sandbox::with(
        &automatic()
            .replace("test -e mended", &format!("'test -e once || {{ touch once; {HOLD}; }}; false', effect: none")),
    );
    crash(sandbox.run_until_held());
    sandbox.release();
    sandbox.wait_until_dead(&sandbox.effect_of("last", "ship"));
    sandbox.json("resume last").exits(4);
    assert_eq!(sandbox.read("bank"), "paid\nrefund\n");
}
