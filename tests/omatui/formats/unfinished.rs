//! Jobs that format 1 left open go on with the keys that they were first sent with, and the guard knows what they did.

use super::Frozen;
use crate::support::Sandbox;

pub const FOLDER: &str = "1-unfinished";

/// The service that each task calls is up again.
fn upgraded() -> Frozen {
    let frozen = Frozen::thaw(FOLDER);
    frozen.sandbox.write("up", "");
    frozen
}

#[track_caller]
pub fn assert_sent_twice_with_one_key(sandbox: &Sandbox, name: &str) {
    let sent = sandbox.read(&format!("{name}.keys"));
    let keys: Vec<_> = sent.lines().collect();
    assert!(keys.len() == 2 && keys[0] == keys[1] && keys[0].len() == 32, "{sent}");
}

#[test]
fn a_paused_or_interrupted_run_holds_its_job_and_is_resumed_or_repaired_with_its_key() {
    for (name, way) in
        ["paused", "interrupted"].into_iter().flat_map(|name| [(name, "resume"), (name, "repair_instead")])
    {
        let frozen = upgraded();
        let (sandbox, run) = (&frozen.sandbox, frozen.left(name));
        let refusal = sandbox.json(&format!("run {name}.yaml")).refused("unfinished_run").says(run);
        sandbox.json(&format!("run {name}.yaml --again --reason new")).refused("unreconciled_effect");
        sandbox.reconcile(&sandbox.effect_of(run, "pay"), "not-applied").exits(0);
        sandbox.take(&refusal, way).exits(0);
        assert_sent_twice_with_one_key(sandbox, name);
    }
}

#[test]
fn a_failed_run_holds_each_item_that_it_paid_and_is_repaired_with_its_key() {
    let frozen = upgraded();
    let sandbox = &frozen.sandbox;
    sandbox.json("run failed.yaml --input 'customers=[\"cove\",\"bolt\"]'").refused("already_applied");
    sandbox.follow(&sandbox.json("run failed.yaml").refused("already_applied").says(frozen.left("failed"))).exits(0);
    assert_eq!(sandbox.count("failed.bank"), 2);
    assert_sent_twice_with_one_key(sandbox, "failed");
}

#[test]
fn a_run_that_was_overtaken_is_not_repaired_and_holds_nothing() {
    let frozen = upgraded();
    let (sandbox, runs) = (&frozen.sandbox, frozen.answers["runs"]["runs"].as_array().unwrap());
    let failed = runs.iter().find(|run| run["name"] == "overtaken" && run["state"] == "failed").unwrap();
    sandbox.human(&format!("retry {}", failed["runId"])).exits(3).says("the later run");
    assert_eq!(sandbox.count("overtaken.bank"), 1);
    sandbox.json("run overtaken.yaml").exits(0);
}

#[test]
fn an_undo_that_failed_is_not_sent_again_until_it_has_a_verdict() {
    let frozen = upgraded();
    let (sandbox, undo) = (&frozen.sandbox, frozen.left("undone"));
    let source = sandbox.inspect(undo)["run"]["sourceRunId"].clone();
    let effect = sandbox.effect_of(undo, "compensate--pay");
    sandbox.json(&format!("compensate {source}")).refused("unreconciled_effect").says(&effect);
    sandbox.reconcile(&effect, "applied").exits(0);
    sandbox.json(&format!("compensate {source}")).refused("nothing_to_undo");
    sandbox.json("run undone.yaml").exits(0);
    assert_eq!(sandbox.read("undone.bank"), "paid\nrefunded\npaid\n");
}

#[test]
fn a_project_that_was_copied_before_the_upgrade_runs_in_the_copy() {
    let (original, copy) = (upgraded(), Sandbox::new());
    copy.shell(&format!("cp -R {}/. .", original.sandbox.path(".").display())).exits(0);
    copy.json("run failed.yaml").refused("already_applied");
    copy.json(&format!("retry {}", original.left("failed"))).exits(0);
    assert_eq!((original.sandbox.count("failed.keys"), copy.count("failed.keys")), (1, 2));
}

#[test]
fn the_upgrade_waits_for_a_run_that_the_old_version_still_drives() {
    let frozen = upgraded();
    let (sandbox, lock) =
        (&frozen.sandbox, format!(".omatui/ledger.db.files/runs/{}/lock", frozen.left("interrupted")));
    sandbox.write(&lock, "");
    let held = std::fs::File::open(sandbox.path(&lock)).unwrap();
    held.lock().unwrap();
    assert_eq!(sandbox.json("runs").exits(5).error()["code"], "ledger_in_use");
    assert_eq!(sandbox.database().query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(1));
    held.unlock().unwrap();
    sandbox.json("runs").exits(0);
}
