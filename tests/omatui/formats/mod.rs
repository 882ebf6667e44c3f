//! What each released format stored still opens whole, and still protects and reuses what it did.
//!
//! A numbered folder is a frozen workspace: a dump of its ledger with `@WORKSPACE@` for its path, the files beside
//! the ledger, and what commands answered when it was written. It holds every kind of run.

mod jobs;
mod unfinished;
mod values;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::Sandbox;

const RELEASED: &[&str] = &["1", "2"];

struct Frozen {
    format: &'static str,
    sandbox: Sandbox,
    /// The `data` that each command line gave.
    answers: BTreeMap<String, Value>,
}

impl Frozen {
    fn all() -> impl Iterator<Item = Self> {
        RELEASED.iter().map(|format| Self::thaw(format))
    }

    fn thaw(format: &'static str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/omatui/formats").join(format);
        let sandbox = Sandbox::new();
        for (from, to) in [("workspace", "."), ("files", ".omatui/ledger.db.files")] {
            let from = folder.join(from);
            for file in walkdir::WalkDir::new(&from).into_iter().flatten().filter(|it| it.file_type().is_file()) {
                let name = Path::new(to).join(file.path().strip_prefix(&from).unwrap());
                sandbox.write(name.to_str().unwrap(), fs::read(file.path()).unwrap());
            }
        }
        let workspace = sandbox.path(".").canonicalize().unwrap();
        let read =
            |name| fs::read_to_string(folder.join(name)).unwrap().replace("@WORKSPACE@", workspace.to_str().unwrap());
        sandbox.database().execute_batch(&read("ledger.sql")).unwrap();
        let answers = read("answers.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Self { format, sandbox, answers }
    }

    /// The newest run of a workflow, which was left for a later omatui to finish.
    fn left(&self, name: &str) -> &str {
        let mut runs = self.answers["runs"]["runs"].as_array().unwrap().iter();
        runs.find(|run| run["name"] == name).unwrap()["runId"].as_str().unwrap()
    }
}

/// Fields may have been added since, and wording for people may have changed.
#[track_caller]
fn assert_still_holds(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            for (key, then) in fields.iter().filter(|(key, _)| *key != "message") {
                assert_still_holds(&now[key], then, &format!("{path}.{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_still_holds(now, then, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn every_command_answers_as_it_did() {
    for Frozen { sandbox, answers, .. } in Frozen::all().chain([unfinished::FOLDER, values::FOLDER].map(Frozen::thaw)) {
        assert!(!answers.is_empty());
        for (line, then) in &answers {
            assert_still_holds(sandbox.json(line).exits(0).data(), then, line);
        }
    }
}

#[test]
fn a_failed_run_is_repaired_from_its_old_results_and_its_charge_is_still_guarded() {
    for frozen in Frozen::all() {
        let (sandbox, run) = (&frozen.sandbox, frozen.left("order"));
        let charges = sandbox.count("bank");
        let again = sandbox.json(&format!("repair order.yaml {run} --from charge --restart-successful")).exits(3);
        assert_eq!(again.data()["blockedReuse"][0]["rule"], "unreconciled_effect");

        sandbox.write("fixed", "");
        let repair = sandbox.json(&format!("repair order.yaml {run}")).exits(0);
        assert_eq!(repair.stderr.contains("there is no note of the workspace"), frozen.format == "1");
        assert_eq!(repair.data()["executedTasks"], serde_json::json!(["ship"]));
        assert_eq!((sandbox.read("app.txt").as_str(), sandbox.count("bank")), ("the app\n", charges));
    }
}

#[test]
fn an_interrupted_run_is_reconciled_and_goes_on() {
    for frozen in Frozen::all() {
        let (sandbox, run) = (&frozen.sandbox, frozen.left("crash"));
        sandbox.json(&format!("resume {run}")).exits(3);
        sandbox.reconcile(&sandbox.effect_of(run, "charge"), "applied").exits(0);
        sandbox.json(&format!("resume {run}")).exits(0);
        assert_eq!(sandbox.count("crashed"), 0);
    }
}

#[test]
fn a_waiting_patch_is_approved_and_applied() {
    for frozen in Frozen::all() {
        let (sandbox, run) = (&frozen.sandbox, frozen.left("patch"));
        let waiting = sandbox.json(&format!("approvals list {run}")).exits(0);
        sandbox.json(&format!("approvals approve {}", waiting.data()["approvals"][0]["id"])).exits(0);
        sandbox.json(&format!("resume {run}")).exits(0);
        assert_eq!(sandbox.task(run, "analyse")["supersededByRevision"], 1);
    }
}
