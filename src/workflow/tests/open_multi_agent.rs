//! open-multi-agent's task files, teams and plan artifacts.

use serde_json::{Value, json};

use super::helpers::{ids, needs, plan, refused, task, write};
use super::templates::Values;
use crate::workflow::schema::{Permission, ProviderKind, Secret, TaskSpec};
use crate::workflow::template::Reading;
use crate::workflow::{Given, Source, Work, load, load_team, with_tasks};

fn team() -> Value {
    json!({ "name": "pair", "agents": [
        { "name": "local", "model": "m", "provider": "openai", "baseURL": "http://127.0.0.1:1/v1", "apiKey": "hunter2",
          "systemPrompt": "Be brief.", "toolPreset": "readonly" },
        { "name": "counter", "model": "none", "backend": { "kind": "process", "command": "wc", "args": ["-w"] } },
    ] })
}

fn file(tasks: Value) -> String {
    json!({ "orchestrator": { "maxTokenBudget": 99 }, "team": team(), "tasks": tasks }).to_string()
}

#[test]
fn titles_become_ids_and_dependencies_follow_them() {
    let titles = ["Count again!", "count-again", "2nd pass", "数える", "Count"];
    let mut tasks = titles.map(|title| json!({ "title": title, "description": "d" }));
    tasks[4]["dependsOn"] = json!(["Count again!", "数える"]);
    let plan = plan(&file(json!(tasks)));
    assert_eq!(ids(&plan), ["count-again-2", "count-again", "task-2nd-pass", "task", "Count"]);
    assert_eq!(needs(&plan, task(&plan, "Count")), ["count-again-2", "task"]);
    assert_eq!((plan.runtime.concurrency(), plan.runtime.budgets.max_total_tokens), (5, Some(99)));
}

#[test]
fn a_description_is_text_whatever_it_looks_like() {
    let plan = plan(&file(json!([{ "title": "T", "description": "Explain ${{ secrets.X }}", "maxRetries": 2 }])));
    let Work::Agent(ask) = &task(&plan, "T").work else { panic!() };
    assert_eq!(Reading::Exact.value(&ask.prompt, &Values(json!({}))).unwrap(), "T\n\nExplain ${{ secrets.X }}");
    let retry = task(&plan, "T").retry.unwrap();
    assert_eq!((retry.max_attempts.get(), retry.backoff_ms), (3, 1000));
}

#[test]
fn a_written_key_stays_in_its_file() {
    let plan = plan(&file(json!([{ "title": "T", "description": "d", "requires": { "requiredProvider": "openai" } }])));
    let provider = &plan.providers["openai"];
    assert_eq!(provider.kind, ProviderKind::OpenaiCompatible);
    assert!(matches!(&provider.credential, Some(Secret::Field { pointer, .. }) if pointer == "/team/agents/0/apiKey"));
    assert!(!json!(plan).to_string().contains("hunter2"));
    let slip =
        refused(&file(json!([{ "title": "T", "description": "d" }])).replace("baseURL", "baseUlr"), "unknown key");
    assert!(slip.position.as_ref().is_some_and(|at| at.snippet.contains(r#""apiKey":"*******""#)), "{slip:?}");
}

#[test]
fn slips_are_refused_in_its_own_words() {
    let two = |second: Value| file(json!([{ "title": "Draft it", "description": "d" }, second]));
    refused(&two(json!({ "title": "B", "description": "d", "dependsOn": ["Draft is"] })), "did you mean `Draft it`?");
    refused(&two(json!({ "title": "Draft it", "description": "d", "dependsOn": ["Draft it"] })), "several tasks");
    refused(&two(json!({ "title": "B" })), "`description` is missing");
    refused(&two(json!({ "title": "B", "description": "d", "assignee": "conter" })), "did you mean `counter`?");
    refused(&two(json!({ "title": "B", "description": "d" })).replace("openai", "bedrock"), "the provider `bedrock`");
}

#[test]
fn a_plan_artifact_takes_its_team_from_another_file() {
    let folder = tempfile::tempdir().unwrap();
    let artifact = json!({ "version": 1, "goal": "Count", "tasks": [
        { "id": "7f3a", "title": "First step", "description": "d", "assignee": "counter" },
        { "id": "second", "title": "Second", "description": "d", "dependsOn": ["7f3a"] },
    ] });
    let artifact = write(&folder, "plan.json", artifact.to_string());
    let alone = load(&artifact, &Given::default()).unwrap_err();
    assert!(alone.0.len() == 1 && alone.0[0].hint.contains("--team"), "{alone}");
    for team in [team(), json!({ "team": team() })] {
        let team = Some(write(&folder, "team.json", team.to_string()));
        let workflow = load(&artifact, &Given { team, ..Given::default() }).unwrap();
        assert!(workflow.exact);
        assert_eq!(needs(&workflow.plan, task(&workflow.plan, "second")), ["first-step"]);
    }
}

#[test]
fn a_team_with_tasks_is_a_workflow_that_loads_anywhere() {
    let (home, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write(&home, "brief.md", "Be brief.");
    let native = "providers: { p: { kind: fake } }\nagents: { local: { model: m, instructionsFile: brief.md } }";
    let tasks: Vec<TaskSpec> = Source::named("", "[{ id: a, prompt: 'yes', agent: local }]").value().unwrap();
    for team in [write(&home, "team.json", team().to_string()), write(&home, "team.yaml", native)] {
        let text = with_tasks(&team, &tasks).unwrap();
        assert!(!text.contains("hunter2"));
        let plan = load(&write(&elsewhere, "flow.yaml", text), &Given::default()).unwrap().plan;
        assert_eq!((ids(&plan), plan.agents["local"].instructions.as_deref()), (vec!["a"], Some("Be brief.")));
        assert_eq!(plan.providers, load_team(&team).unwrap().plan.providers);
    }
}

#[test]
fn an_acp_agent_is_allowed_what_it_asks_unless_its_file_says_otherwise() {
    for (written, permission) in [
        (json!(null), Permission::Allow),
        (json!("auto-approve"), Permission::Allow),
        (json!("reject"), Permission::Reject),
    ] {
        let backend = json!({ "kind": "acp", "command": "coder", "permission": written });
        let agent = json!({ "name": "c", "backend": backend, "topP": 1, "contextStrategy": { "type": "compact" } });
        let file =
            json!({ "team": { "name": "t", "agents": [agent] }, "tasks": [{ "title": "T", "description": "d" }] });
        assert_eq!(plan(&file.to_string()).agents["c"].backend.as_ref().unwrap().permission, Some(permission));
    }
}
