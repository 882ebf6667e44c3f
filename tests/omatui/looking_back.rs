//! `runs` with its filters, `diff`, `note`, `report`, and output that fits a screen.

use serde_json::json;

use crate::nights::{REGIONS, charges_in_doubt, failed_deployments};
use crate::reuse::helpers::COMMIT;
use crate::support::{Reply, Sandbox};

fn regions(sandbox: &Sandbox, filter: &str) -> Vec<String> {
    let runs = sandbox.json(&format!("runs {filter}")).exits(0).data()["runs"].as_array().unwrap().clone();
    runs.iter().map(|run| run["inputLabels"]["region"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn runs_are_found_by_each_filter_and_by_all_together() {
    let sandbox = failed_deployments(&REGIONS[..3]);
    sandbox.json("note last 'Paged the 100% team'").exits(0);
    sandbox.json("run flow.yaml --input region=us").exits(0);
    let found: [(&str, &[&str]); 11] = [
        ("--workflow Deploy", &["us", "cz", "be", "at"]),
        ("--workflow dep", &[]),
        ("--state failed", &["cz", "be", "at"]),
        ("--input region=be", &["be"]),
        ("--input region=b", &[]),
        ("--grep DB-AT", &["at"]),
        ("--grep '100% team'", &["cz"]),
        ("--grep \"%' OR '1\"", &[]),
        ("--since 1h --state succeeded", &["us"]),
        ("--since 2999-01-01", &[]),
        ("--state failed --grep adress --input region=at --since yesterday", &["at"]),
    ];
    for (filter, wanted) in found {
        assert_eq!(regions(&sandbox, filter), wanted, "{filter}");
    }
    sandbox.human("runs --since whenever").exits(2).says("neither an age nor a date");
}

#[test]
fn diff_tells_inputs_definitions_files_outcomes_and_outputs() {
    let sandbox = Sandbox::with(
        "inputs: { n: 1 }
tasks:
  - { id: same, run: 'true', effect: none }
  - { id: read, run: cat data, effect: none }
  - { id: check, needs: read, run: 'true', effect: none }",
    );
    sandbox.write("data", "old\n");
    let before = sandbox.json("run flow.yaml").exits(0).run_id();
    sandbox.write("data", "newer\n");
    sandbox.edit("flow.yaml", "read, run: 'true'", "read, run: exit 3");
    let after = sandbox.json("run flow.yaml --input n=2").exits(4).run_id();

    let diff = sandbox.json(&format!("diff {before} {after}")).exits(0).data().clone();
    assert_eq!(diff["inputs"], json!([{ "name": "n", "before": 1, "after": 2 }]));
    assert_eq!(Vec::from_iter(diff["tasks"].as_array().unwrap().iter().map(|it| &it["taskId"])), ["read", "check"]);
    assert!(diff["files"].as_array().unwrap().iter().any(|file| file["path"] == "data"), "{diff}");
    assert_eq!(sandbox.json("diff last").data(), &diff, "with one run, the other is the last success");
    sandbox.human("diff last").says("old → newer").says("true → exit 3").says("succeeded → failed: exited 3");
}

#[test]
fn a_report_has_every_mutation_and_every_decision_of_a_lineage() {
    let sandbox = charges_in_doubt(4);
    let first = sandbox.json("effects settle last --task 'charge[inv-4]'").exits(0).run_id();
    let ids = sandbox.json("effects settle last --plan").data()["applied"].clone();
    let ids = Vec::from_iter(ids.as_array().unwrap().iter().map(|id| id.as_str().unwrap())).join(" ");
    sandbox
        .json(&format!("--actor ana effects reconcile {ids} --status applied --reason 'on the | statement'"))
        .exits(0);
    sandbox.json("--actor ben cancel last --reason 'wrong day'").exits(0);
    sandbox.json("note last 'asked the bank' --task 'charge[inv-1]'").exits(0);
    let second = sandbox.json("--actor cy retry last --reason 'right day'").exits(0).run_id();

    let report = sandbox.human(&format!("report {first}")).exits(0).stdout;
    let rows_with = |parts: &[&str]| report.lines().filter(|row| parts.iter().all(|part| row.contains(part))).count();
    for run in [&first, &second] {
        let effects = sandbox.json(&format!("effects list {run}")).data()["effects"].as_array().unwrap().clone();
        assert!(effects.len() >= 2);
        for effect in effects {
            assert_eq!(rows_with(&[&format!("| {} |", effect["id"].as_str().unwrap())]), 1, "{effect}\n{report}");
        }
    }
    assert_eq!(rows_with(&["| ana |", "verdict applied", "on the \\| statement"]), 3, "{report}");
    for decision in [["| tester |", "not-applied"], ["| ben |", "wrong day"], ["| cy |", "right day"]] {
        assert_eq!(rows_with(&decision), 1, "{decision:?}\n{report}");
    }
    assert_eq!(rows_with(&["charge[inv-1]", "asked the bank"]), 1);
}

#[test]
fn a_note_keeps_no_secret_and_an_empty_one_is_refused() {
    let sandbox = Sandbox::with("tasks: [{ id: a, run: 'true', env: { T: { env: TOKEN } } }]");
    let token = [("TOKEN", "hunter2-hunter2")];
    sandbox.json_with(&token, "run flow.yaml").exits(0);
    sandbox.json_with(&token, "note last 'it was hunter2-hunter2'").exits(0);
    assert!(!sandbox.human("report last").says("it was").stdout.contains("hunter2"));
    assert!(sandbox.json("runs --grep hunter2").data()["runs"].as_array().unwrap().is_empty());
    sandbox.human("note last ' '").exits(2).says("a note takes");
}

#[test]
fn two_thousand_tasks_fit_a_screen_unless_all_are_asked_for() {
    let items = Vec::from_iter((0..2000).map(|n| n.to_string())).join(",");
    let sandbox = Sandbox::with(&format!(
        "tasks: [{{ id: check, foreach: {{ items: [{items}] }}, uses: builtin.assert, with: {{ that: '${{{{ vars.item != 7 }}}}' }} }}]"
    ));
    let ran = sandbox.human("run flow.yaml").exits(4).says("check[7]");
    assert!(ran.stdout.lines().count() <= 24, "{}", ran.stdout);
    assert!(ran.stderr.lines().count() <= 50, "{}", ran.stderr);
    let inspected = sandbox.human("inspect last").says("check ×1,999").says("check[7]");
    assert!(inspected.stdout.lines().count() <= 24, "{}", inspected.stdout);
    assert!(sandbox.human("inspect last --all").stdout.lines().count() > 2000);
}

#[test]
fn no_diff_shows_a_file_whose_secret_it_could_not_mask() {
    let sandbox = Sandbox::with(
        "tasks: [{ id: a, run: 'true', env: { T: { env: TOKEN } } }, { id: b, needs: a, run: exit 1, effect: none }]",
    );
    let [old, new] = ["old-secret-value", "new-secret-value"];
    sandbox.write("app.conf", old);
    sandbox.shell(COMMIT).exits(0);
    let before = sandbox.json_with(&[("TOKEN", old)], "run flow.yaml").run_id();
    sandbox.write("app.conf", new);
    let plan = sandbox.command("retry last --plan").env("TOKEN", new).output().unwrap();
    let after = sandbox.json_with(&[("TOKEN", new)], "run flow.yaml --again --reason rotated").run_id();
    let diff = || sandbox.command(&format!("diff {before} {after}"));
    for output in [plan, diff().env("TOKEN", new).output().unwrap(), diff().output().unwrap()] {
        assert!(!Reply::from(output).says("app.conf").stdout.contains("secret-value"));
    }
}

#[test]
fn a_repair_says_that_what_it_reused_has_been_undone_and_keeps_the_notes_of_a_deleted_run() {
    let sandbox = Sandbox::with(
        "tasks:
  - { id: charge, run: 'true', effect: once, compensate: { run: 'true' } }
  - { id: check, needs: charge, run: exit 1, effect: none }",
    );
    let first = sandbox.json("run flow.yaml").exits(4).run_id();
    sandbox.json("note last 'refund by hand'").exits(0);
    let retry = sandbox.json("retry last").exits(4).run_id();
    sandbox.human("inspect last").says("charge went through in an earlier run");
    sandbox.json("compensate last").exits(0);
    sandbox.human(&format!("inspect {retry}")).says("charge rolled back");
    sandbox.json(&format!("gc --run {first}")).exits(0);
    sandbox.human(&format!("report {retry}")).says("refund by hand").says("Of a deleted run");
}

#[test]
fn a_success_that_came_later_is_the_after_of_a_diff() {
    let sandbox = failed_deployments(&REGIONS[..1]);
    let repair = sandbox.json("repair flow.yaml last").exits(0);
    let failed = repair.data()["sourceRunId"].as_str().unwrap();
    assert_eq!(sandbox.json(&format!("diff {failed}")).data()["afterRunId"], repair.run_id());
}
