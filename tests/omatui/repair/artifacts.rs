//! The store of artifacts: listing, verifying, exporting, restoring and collecting.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::helpers::{CHECK, blocked, executes, failed, mend, take_advice, texts};
use crate::support::Sandbox;

const REPAIR: &str = "repair flow.yaml last";

/// Where the store keeps the file with this digest.
pub fn blob(sandbox: &Sandbox, digest: &str) -> PathBuf {
    let name = digest.rsplit(':').next().unwrap();
    let stored = walkdir::WalkDir::new(sandbox.path(".omatui")).into_iter().flatten();
    stored.map(walkdir::DirEntry::into_path).find(|path| path.ends_with(name)).unwrap()
}

/// `build` has left `dist/app`, and `check` has failed and would now succeed. Gives the run and the digest.
fn built() -> (Sandbox, String, String) {
    let (sandbox, run) = failed(&format!(
        "tasks:
  - {{ id: build, run: mkdir -p dist; echo app > dist/app, effect: once, artifacts: ['dist/*'] }}
  - {{ id: check, needs: [build], reads: [dist/app], {CHECK} }}"
    ));
    mend(&sandbox);
    let digest = sandbox.json("artifacts list last").data()["artifacts"][0]["digest"].as_str().unwrap().to_owned();
    (sandbox, run, digest)
}

#[test]
fn an_artifact_is_stored_under_its_sha_256_and_verified_against_it() {
    let (sandbox, _, digest) = built();
    assert!(digest.ends_with("8a8f60ecb09b7e64c6d5214a8043865e608507db8c3f61f995eae6d078875901"));
    let sound = json!([{ "taskId": "build", "path": "dist/app", "digest": digest, "size": 4, "status": "ok" }]);
    assert_eq!(sandbox.json("artifacts verify last").exits(0).data()["artifacts"], sound);
    let stored = blob(&sandbox, &digest);
    fs::write(&stored, "apq\n").unwrap();
    sandbox.json("artifacts verify last").exits(5).says("corrupt");
    sandbox.json("artifacts export last out").exits(5).says("dist/app");
    fs::remove_file(stored).unwrap();
    sandbox.json("artifacts verify last").exits(5).says("missing");
}

#[test]
fn an_export_gives_the_stored_copy_and_overwrites_nothing() {
    let (sandbox, ..) = built();
    sandbox.write("dist/app", "edited");
    sandbox.json("artifacts export last out").exits(0);
    assert_eq!(sandbox.read("out/dist/app"), "app\n");
    sandbox.json("artifacts export last .").refused("would_overwrite");
    assert_eq!(sandbox.read("dist/app"), "edited");
}

#[test]
fn an_artifact_that_is_deleted_after_planning_is_put_back_by_the_repair_and_not_by_a_plan() {
    let (sandbox, ..) = built();
    sandbox.json(&format!("{REPAIR} --plan")).exits(0);
    fs::remove_dir_all(sandbox.path("dist")).unwrap();
    sandbox.human(&format!("{REPAIR} --plan")).exits(0).says("dist/app is missing, and will be put back");
    assert!(!sandbox.path("dist").exists());
    executes(&sandbox, REPAIR, &["check"]);
    assert_eq!(sandbox.read("dist/app"), "app\n");
}

#[test]
fn an_artifact_that_is_truncated_after_planning_blocks_and_is_never_overwritten() {
    let (sandbox, _, digest) = built();
    sandbox.json(&format!("{REPAIR} --plan")).exits(0);
    sandbox.write("dist/app", "a");
    let message = blocked(&sandbox, REPAIR, "build", "artifact_integrity")["message"].to_string();
    assert!(message.contains("dist/app") && message.contains(&digest), "{message}");
    take_advice(&sandbox, REPAIR).exits(0);
    executes(&sandbox, REPAIR, &["check"]);
    assert_eq!([sandbox.read("dist/app"), sandbox.read("dist/app.mine")], ["app\n", "a"]);
}

#[test]
fn a_file_that_several_tasks_wrote_is_held_against_the_last_of_them() {
    let (sandbox, _) = failed(&format!(
        "tasks:
  - {{ id: draft, run: echo draft > page, artifacts: [page] }}
  - {{ id: sign, needs: [draft], run: echo signed >> page, reads: [page], artifacts: [page] }}
  - {{ id: check, needs: [sign], {CHECK} }}"
    ));
    mend(&sandbox);
    executes(&sandbox, REPAIR, &["check"]);
    fs::remove_file(sandbox.path("page")).unwrap();
    executes(&sandbox, REPAIR, &[]);
    assert_eq!(sandbox.read("page"), "draft\nsigned\n");
}

#[test]
fn a_task_that_reads_a_missing_artifact_by_a_glob_is_still_reused() {
    let (sandbox, ..) = built();
    executes(&sandbox, REPAIR, &["check"]);
    fs::remove_dir_all(sandbox.path("dist")).unwrap();
    executes(&sandbox, REPAIR, &[]);
}

#[test]
fn the_artifacts_of_a_task_that_is_confirmed_after_its_run_ended_are_collected() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: build, run: echo built >> app; kill -9 $$, effect: once, artifacts: [app] }
  - { id: ship, needs: [build], run: cat app, effect: none }",
    );
    let run = sandbox.json("run flow.yaml").exits(3).run_id();
    sandbox.json("cancel last");
    sandbox.reconcile(&sandbox.effect_of(&run, "build"), "applied").exits(0);

    fs::rename(sandbox.path("app"), sandbox.path("aside")).unwrap();
    let block = blocked(&sandbox, REPAIR, "build", "artifact_integrity");
    assert_eq!(block["remedies"][0], json!({ "kind": "provide_file", "path": "app" }));
    fs::rename(sandbox.path("aside"), sandbox.path("app")).unwrap();

    executes(&sandbox, REPAIR, &["ship"]);
    fs::remove_file(sandbox.path("app")).unwrap();
    executes(&sandbox, &format!("{REPAIR} --from ship --restart-successful"), &["ship"]);
    assert_eq!(sandbox.read("app"), "built\n");
}

#[test]
fn the_artifacts_of_a_supplied_task_must_be_there_and_are_stored() {
    let (sandbox, _) = failed("tasks: [{ id: build, run: 'false', effect: none, artifacts: [app] }]");
    sandbox.write("result.json", "{}");
    let line = format!("{REPAIR} --supply build=result.json");
    sandbox.json(&line).exits(2).says("`app`");
    sandbox.write("app", "by hand");
    executes(&sandbox, &line, &[]);
    sandbox.json("artifacts export last out").exits(0);
    assert_eq!(sandbox.read("out/app"), "by hand");
}

#[test]
fn gc_keeps_a_blob_until_the_last_run_that_names_it_is_gone() {
    let (sandbox, source, digest) = built();
    let repair = sandbox.json(REPAIR).exits(0).run_id();
    assert_eq!(sandbox.json(&format!("gc --run {source}")).exits(0).data()["deletedBlobs"], json!([]));
    sandbox.json("artifacts verify last").exits(0);

    let (stored, plan) = (blob(&sandbox, &digest), sandbox.json("gc --older-than 0s --plan").exits(0));
    assert_eq!([texts(&plan.data()["deletedRuns"]), texts(&plan.data()["deletedBlobs"])], [[&repair], [&digest]]);
    assert!(stored.exists());
    assert_eq!(sandbox.json("gc --older-than 0s").exits(0).data(), plan.data());
    assert!(!stored.exists());
    assert_eq!(sandbox.json("runs").data()["runs"], json!([]));
}

#[test]
fn gc_deletes_no_run_that_is_young_unfinished_or_in_doubt() {
    let sandbox = Sandbox::with("tasks: [{ id: pay, run: 'false', effect: once }]");
    let run = sandbox.json("run flow.yaml").exits(3).run_id();
    sandbox.json("gc --run last").refused("unfinished_run");
    sandbox.json("cancel last");
    sandbox.json("gc --run last").refused("unreconciled_effect");
    assert_eq!(sandbox.json("gc --older-than 0s").exits(0).data()["keptRuns"], json!([run]));
    sandbox.reconcile(&sandbox.effect_of(&run, "pay"), "not-applied").exits(0);
    assert_eq!(sandbox.json("gc --older-than 1d").exits(0).data()["deletedRuns"], json!([]));
    assert_eq!(sandbox.json("gc --older-than 0s").exits(0).data()["deletedRuns"], json!([run]));
}

#[test]
fn a_copy_that_a_crash_left_half_made_is_collected() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: echo x > made, artifacts: [made] }]");
    sandbox.json("run flow.yaml").exits(0);
    let half = ".omatui/ledger.db.files/blobs/unfinished-x";
    sandbox.write(half, "half");
    sandbox.json("gc").exits(0);
    assert!(!sandbox.path(half).exists());
    sandbox.json("artifacts verify last").exits(0);
}
