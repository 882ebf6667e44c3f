//! `plan --goal` and `run --exact`.

use serde_json::{Value, json};

use super::server::Server;
use super::team::{KEY, append, each, team_at};
use super::wire::Wire::Chat;
use crate::support::Sandbox;

const PLAN: &str = "plan --goal 'Compare the suppliers' --team flow.yaml --write plan.yaml";

fn task(title: &str, assignee: &str, needs: &[&str]) -> Value {
    json!({"title": title, "description": "Do ${{ 1 + 1 }} things.", "assignee": assignee, "dependsOn": needs})
}

/// A team whose coordinator proposes `tasks`.
fn proposing(tasks: &[Value]) -> (Sandbox, Server) {
    let server = Server::answering([Chat.says(&json!({"tasks": tasks}).to_string())]);
    let team = "agents:
  reader: { model: m, capabilities: [extraction], toolPreset: readonly }
  writer: { model: m, description: Writes summaries. }";
    (team_at(Chat, &server.url(), team), server)
}

#[test]
fn a_goal_becomes_a_file_that_runs_as_written() {
    let tasks = [task("Sum up", "writer", &["Read the quotes"]), task("Read the quotes", "reader", &[])];
    let (sandbox, server) = proposing(&tasks);
    sandbox.human(PLAN).exits(0).says("run plan.yaml --exact");
    let [asked] = &server.heard()[..] else { panic!("planning ran a task") };
    assert!(["Compare the suppliers", "extraction", "Writes summaries."].iter().all(|words| asked.contains(words)));
    assert!(server.bodies()[0]["tools"].is_null() && !sandbox.read("plan.yaml").contains(KEY));

    sandbox.edit("plan.yaml", "agent: writer", "agent: reader");
    sandbox.json("run plan.yaml --exact").exits(0);
    assert_eq!(each(&sandbox, "taskId"), ["read-the-quotes", "sum-up"]);
    assert_eq!(each(&sandbox, "assignee"), ["reader", "reader"]);
    assert!(server.heard()[2].starts_with("Do ${{ 1 + 1 }} things.\n\n## Result of read-the-quotes"));
}

#[test]
fn titles_in_any_script_become_distinct_ids() {
    let (sandbox, _server) = proposing(&[task("読む", "reader", &[]), task("書く", "writer", &["読む"])]);
    sandbox.json(PLAN).exits(0);
    sandbox.json("run plan.yaml --exact").exits(0);
    assert_eq!(each(&sandbox, "taskId"), ["task", "task-2"]);
    assert_eq!(sandbox.task("last", "task-2")["needs"], json!(["task"]));
}

#[test]
fn an_assignee_outside_the_team_is_refused_unless_the_team_allows_it() {
    let (sandbox, _server) = proposing(&[task("Read", "stranger", &[])]);
    assert_eq!(sandbox.json(PLAN).exits(2).error()["code"], "INVALID_ASSIGNEE");
    assert!(!sandbox.path("plan.yaml").exists());

    append(&sandbox, "scheduling: { strictAssignees: false }");
    sandbox.human(PLAN).exits(0).says("warning: INVALID_ASSIGNEE");
    sandbox.json("run plan.yaml --exact").exits(0);
    assert_eq!(each(&sandbox, "assignee"), ["reader"]);
}

#[test]
fn a_plan_that_could_not_run_is_not_written() {
    let needy = json!({"title": "Read", "description": "Go.", "requires": {"requiredTools": ["bash"]}});
    for (tasks, why) in [
        (vec![task("A", "reader", &["B"]), task("B", "reader", &["A"])], "cycle"),
        (vec![task("A", "reader", &["Nothing"])], "`Nothing`, which is no task"),
        (vec![task("A", "reader", &[]), task("A", "writer", &[])], "two tasks"),
        (vec![needy], "NO_ELIGIBLE_AGENT"),
    ] {
        let (sandbox, _server) = proposing(&tasks);
        sandbox.json(PLAN).exits(2).says(why);
        assert!(!sandbox.path("plan.yaml").exists());
    }
}

#[test]
fn an_existing_file_is_refused_before_any_model_is_asked() {
    let (sandbox, server) = proposing(&[task("Read", "reader", &[])]);
    sandbox.write("plan.yaml", "mine");
    sandbox.json(PLAN).exits(2);
    assert_eq!((sandbox.read("plan.yaml"), server.requests().len()), ("mine".to_owned(), 0));
}

#[test]
fn an_exact_run_refuses_a_plan_that_could_be_patched() {
    let sandbox = Sandbox::with(
        "recovery: { mode: repairable, replanner: { operator: true } }\ntasks: [{ id: a, run: touch ran }]",
    );
    assert_eq!(sandbox.json("run flow.yaml --exact").exits(2).error()["code"], "exact_is_fixed");
    assert!(!sandbox.path("ran").exists());
}
