//! `resume-checkpoint` passes only on a sound checkpoint that is exactly one iteration further.

use crate::support::Sandbox;

/// Its first try tears the checkpoint. The second runs `again.sh`.
const STEP: &str = r#"
tasks:
  - id: step
    run: cat state.json >> seen; if [ -e torn ]; then sh again.sh; else touch torn; echo '{"n":' > state.json; exit 1; fi
    checkpoint: { path: state.json, iteration: /n, schema: { required: [best] } }
recovery:
  actions: { resume: { uses: resume-checkpoint } }
  diagnostics: [{ match: { task: step }, action: resume }]
"#;
const FOURTH: &str = "{\"n\": 4, \"best\": 1}\n";

/// Gives the report on a second try that leaves `state`.
#[track_caller]
fn resume_to(state: &str, code: i32) -> String {
    let sandbox = Sandbox::with(STEP);
    sandbox.write("state.json", FOURTH);
    sandbox.write("again.sh", format!("echo '{state}' > state.json"));
    sandbox.json("run flow.yaml").exits(code);
    assert_eq!(sandbox.read("seen"), FOURTH.repeat(2), "one more try, from the checkpoint that the step began with");
    let report = &sandbox.task("last", "step")["recovery"]["rounds"][0]["report"];
    assert_eq!(report["passed"], code == 0);
    report["detail"].as_str().unwrap().to_owned()
}

#[test]
fn one_iteration_of_progress_passes() {
    assert_eq!(resume_to(r#"{"n": 5, "best": 1}"#, 0), "the checkpoint went from iteration 4 to 5");
}

#[test]
fn zero_or_two_iterations_of_progress_fail() {
    assert!(resume_to(r#"{"n": 4, "best": 1}"#, 4).ends_with("4 to 4, not exactly one further"));
    assert!(resume_to(r#"{"n": 6, "best": 1}"#, 4).ends_with("4 to 6, not exactly one further"));
}

#[test]
fn a_checkpoint_that_does_not_load_or_breaks_its_schema_fails() {
    assert!(resume_to(r#"{"n": 5, "be"#, 4).contains("does not load as JSON"));
    assert!(resume_to(r#"{"n": 5}"#, 4).contains("breaks its schema"));
}
