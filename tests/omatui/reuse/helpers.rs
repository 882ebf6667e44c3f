//! A project whose last task has failed, and the question that its repair may ask.

use serde_json::Value;

use crate::repair::helpers::{mend, texts};
use crate::support::{Reply, Sandbox};

pub const REPAIR: &str = "repair flow.yaml last";
pub const COMMIT: &str = "git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm all";

/// Runs `tasks`, and after the one called `build` a `check` that fails. `set_up` is a script that comes first.
#[track_caller]
pub fn broken(set_up: &str, tasks: &str) -> Sandbox {
    let sandbox = unrun(set_up, tasks);
    sandbox.json("run flow.yaml").exits(4).says("task `check` failed");
    mend(&sandbox);
    sandbox
}

#[track_caller]
pub fn unrun(set_up: &str, tasks: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!("tasks: [{tasks}, {{ id: check, needs: build, run: test -e mended }}]"));
    sandbox.shell(set_up).exits(0);
    sandbox
}

/// Checks that a plan has the one question and no other block, and gives what is unproven.
#[track_caller]
pub fn question(plan: Reply) -> Value {
    let plan = plan.exits(3);
    assert_eq!(plan.data()["blockedReuse"][0]["rule"], "definition_fingerprint_mismatch", "{plan:?}");
    assert!(plan.data()["unproven"].is_object(), "{plan:?}");
    plan.data()["unproven"].clone()
}

/// Checks that the repair asks about these files and these tasks.
#[track_caller]
pub fn asks(sandbox: &Sandbox, files: &[&str], tasks: &[&str]) {
    let unproven = question(sandbox.json(REPAIR));
    let paths = Vec::from_iter(unproven["files"].as_array().unwrap().iter().map(|it| it["path"].as_str().unwrap()));
    assert_eq!((&paths[..], &texts(&unproven["tasks"])[..]), (files, tasks));
}

#[track_caller]
pub fn asks_nothing(sandbox: &Sandbox) -> Reply {
    let plan = sandbox.json(&format!("{REPAIR} --plan")).exits(0);
    assert!(texts(&plan.data()["reusedTasks"]).contains(&"build"), "{plan:?}");
    plan
}

/// The command that a blocked plan's page gives for the way on that starts with these words.
#[track_caller]
pub fn way_on(page: &Reply, words: &str) -> String {
    let line = page.stdout.lines().find(|line| line.trim_start().starts_with(&format!("- {words}")));
    line.and_then(|line| line.split_once(": omatui ")).unwrap_or_else(|| panic!("{page:?}")).1.to_owned()
}
