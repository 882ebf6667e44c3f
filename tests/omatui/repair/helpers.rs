//! Reading plans, and doing as they say.

use std::process::Command;

use serde_json::Value;

use crate::support::{Reply, Sandbox};

/// Succeeds once [`mend`] has been called.
pub const CHECK: &str = "run: test -e mended, effect: none";

/// A sandbox whose workflow has been run and has failed, and the id of that run.
#[track_caller]
pub fn failed(workflow: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::with(workflow);
    let run = sandbox.json("run flow.yaml").exits(4).run_id();
    (sandbox, run)
}

pub fn mend(sandbox: &Sandbox) {
    sandbox.write("mended", "");
}

/// A list of texts.
#[track_caller]
pub fn texts(list: &Value) -> Vec<&str> {
    let items = list.as_array().unwrap_or_else(|| panic!("{list} is not a list"));
    items.iter().map(|item| item.as_str().unwrap()).collect()
}

/// What a plan says of one task.
#[track_caller]
pub fn planned<'a>(plan: &'a Reply, task: &str) -> &'a Value {
    let found = plan.data()["tasks"].as_array().unwrap().iter().find(|it| it["taskId"] == task);
    found.unwrap_or_else(|| panic!("there is no task {task} in {plan:?}"))
}

/// Checks that `line` is blocked by this rule alone and starts no run, and gives the block.
#[track_caller]
pub fn blocked(sandbox: &Sandbox, line: &str, task: &str, rule: &str) -> Value {
    let runs = sandbox.json("runs").data().clone();
    let plan = sandbox.json(line).exits(3);
    assert_eq!(sandbox.json("runs").data(), &runs);
    assert_eq!(plan.data()["compatible"], false, "{plan:?}");
    let blocks = plan.data()["blockedReuse"].as_array().unwrap();
    let causes: Vec<_> =
        blocks.iter().map(|it| (it["taskId"].as_str().unwrap(), it["rule"].as_str().unwrap())).collect();
    assert_eq!(causes, [(task, rule)], "{blocks:?}");
    blocks[0].clone()
}

/// Checks that `line` succeeds, and executes these tasks and no others.
#[track_caller]
pub fn executes(sandbox: &Sandbox, line: &str, tasks: &[&str]) -> Reply {
    let reply = sandbox.json(line).exits(0);
    assert_eq!(reply.data()["state"], "succeeded");
    assert_eq!(texts(&reply.data()["executedTasks"]), tasks);
    reply
}

/// The command that a page ends with.
#[track_caller]
pub fn next(page: &Reply) -> &str {
    let last = page.stdout.lines().last().and_then(|line| line.strip_prefix("Next: "));
    last.unwrap_or_else(|| panic!("no next step in {page:?}"))
}

/// Types the command that the page of `line` ends with.
#[track_caller]
pub fn take_advice(sandbox: &Sandbox, line: &str) -> Reply {
    let page = sandbox.human(line);
    match next(&page).strip_prefix("omatui ") {
        Some(line) => sandbox.human(line),
        None => Command::new("sh").args(["-c", next(&page)]).current_dir(sandbox.path("")).output().unwrap().into(),
    }
}

/// Follows a blocked repair's advice to a plan that can run, and that plan's to a run of these tasks that succeeds.
#[track_caller]
pub fn advice_leads_to(sandbox: &Sandbox, line: &str, tasks: &[&str]) {
    let plan = take_advice(sandbox, line).exits(0);
    executes(sandbox, next(&plan).strip_prefix("omatui ").unwrap(), tasks);
}

/// Damages the record of the success of a workflow's first task. `edit` is an SQL expression over `body`, in which
/// `@` stands for the path to that success.
#[track_caller]
pub fn damage_first_result(sandbox: &Sandbox, edit: &str) {
    let edit = edit.replace('@', "$.task_settled.outcome.succeeded");
    let update = format!("UPDATE events SET body = {edit} WHERE body ->> '$.task_settled.task' = 0");
    assert_eq!(sandbox.database().execute(&update, []), Ok(1));
}
