//! What each key of open-multi-agent's task files does to a run.

use serde_json::{Value, json};

use super::google_and_azure::gemini_says;
use super::server::Server;
use super::team::{assert_failed, output, waiting};
use super::wire::Wire::{Chat, Messages};
use super::wire::{status, stream};
use crate::support::Sandbox;

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn file(server: &Server, agent: Value, orchestrator: Value, task: Value) -> Sandbox {
    let own =
        json!({ "name": "w", "model": "m", "provider": "openai", "baseURL": server.url(), "apiKey": "k-123456789" });
    Sandbox::of(&json!({
        "orchestrator": orchestrator,
        "team": { "name": "t", "agents": [merged(own, agent)] },
        "tasks": [merged(json!({ "title": "a", "description": "Go." }), task)],
    }))
}

fn with_agent(server: &Server, agent: Value) -> Sandbox {
    file(server, agent, json!({}), json!({}))
}

#[test]
fn each_provider_is_sent_the_settings_that_it_takes() {
    let settings = json!({
        "temperature": 0.5, "topP": 0.9, "topK": 4, "minP": 0.1, "frequencyPenalty": 1, "presencePenalty": 2,
        "thinking": { "enabled": true, "budgetTokens": 2000, "effort": "max" },
        "extraBody": { "temperature": 0.2, "camelCase": 1, "model": "other" },
        "history": [], "permissionBoundary": "b", "region": "r", "credentials": { "T": "never-stored" },
    });
    let chat = json!({ "temperature": 0.2, "top_p": 0.9, "top_k": 4, "min_p": 0.1, "frequency_penalty": 1,
        "presence_penalty": 2, "camelCase": 1, "model": "m", "reasoning_effort": null, "thinking": null });
    let deepseek = json!({ "reasoning_effort": "max", "thinking": { "type": "enabled" } });
    let anthropic = json!({ "temperature": 0.2, "top_k": 4, "min_p": null, "frequency_penalty": null,
        "max_tokens": 4096, "thinking": { "type": "enabled", "budget_tokens": 2000 } });
    let gemini = json!({ "camelCase": null, "generationConfig": { "maxOutputTokens": 2048, "temperature": 0.5,
        "topP": 0.9, "topK": 4, "thinkingConfig": { "includeThoughts": true, "thinkingBudget": 2000 } } });
    for (provider, reply, path, header, wanted) in [
        ("grok", Chat.says("Hi."), "/v1/chat/completions", "authorization", chat.clone()),
        ("deepseek", Chat.says("Hi."), "/v1/chat/completions", "authorization", merged(chat.clone(), deepseek)),
        ("azure-openai", Chat.says("Hi."), "/openai/deployments/m/chat/completions", "api-key", chat),
        ("anthropic", Messages.says("Hi."), "/v1/messages", "x-api-key", anthropic),
        ("gemini", gemini_says("Hi."), "/v1beta/models/m:streamGenerateContent", "x-goog-api-key", gemini),
    ] {
        let server = Server::answering([reply]);
        let sandbox = with_agent(&server, merged(settings.clone(), json!({ "provider": provider })));
        assert_eq!(output(&sandbox)["a"]["text"], "Hi.");
        let (request, body) = (&server.requests()[0], &server.bodies()[0]);
        assert!(request.url.path() == path && request.headers[header].to_str().unwrap().ends_with("k-123456789"));
        for (key, value) in wanted.as_object().unwrap() {
            assert_eq!(&body[key], value, "{provider}: {key}");
        }
        sandbox.shell("! grep -rqe never-stored -e k-123456789 .omatui").exits(0);
    }
}

#[test]
fn a_service_has_its_own_key_variable() {
    let server = Server::answering([Chat.says("Hi.")]);
    let sandbox = with_agent(&server, json!({ "provider": "minimax", "apiKey": null, "baseURL": null }));
    sandbox
        .json_with(&[("MINIMAX_BASE_URL", &server.url()), ("MINIMAX_API_KEY", "mini-key-1")], "run flow.yaml")
        .exits(0);
    assert_eq!(server.requests()[0].headers["authorization"], "Bearer mini-key-1");
}

#[test]
fn limits_on_tokens_time_and_repetition_stop_an_agent() {
    let looking = || Chat.calls("glob", json!({ "pattern": "*" }));
    let never = || Chat.says("Late.").set_delay(std::time::Duration::from_secs(80));
    for (agent, reply, calls, kind, words) in [
        (json!({ "maxTokenBudget": 30 }), looking(), 2, "limit", "maxTotalTokens"),
        (
            json!({ "loopDetection": { "maxRepetitions": 2, "loopDetectionWindow": 9 } }),
            looking(),
            3,
            "limit",
            "3 times",
        ),
        (json!({ "loopDetection": { "onLoopDetected": "terminate" } }), looking(), 3, "limit", "3 times"),
        (json!({ "callTimeoutMs": 2000 }), never(), 1, "timeout", "in 2 s"),
        (json!({ "timeoutMs": 2000 }), never(), 1, "timeout", "in 2 s"),
    ] {
        let server = Server::answering([reply]);
        let sandbox = with_agent(&server, merged(agent, json!({ "toolPreset": "readonly" })));
        sandbox.json("run flow.yaml").exits(4);
        assert_failed(&sandbox, "a", kind, words);
        assert_eq!(server.requests().len(), calls, "{words}");
    }
}

#[test]
fn old_results_old_turns_and_reasoning_are_sent_as_the_agent_says() {
    let call =
        json!({ "index": 0, "id": "c", "function": { "name": "file_read", "arguments": r#"{"path": "long"}"# } });
    let delta = json!({ "reasoning_content": "abcdefgh", "tool_calls": [call] });
    let reading = stream(&[json!({ "choices": [{ "delta": delta, "finish_reason": "tool_calls" }] })]);
    let last_sent = |agent: Value| {
        let server = Server::answering([reading.clone(), reading.clone(), Chat.says("Done.")]);
        let sandbox = with_agent(&server, merged(agent, json!({ "tools": ["file_read"] })));
        sandbox.write("long", "x".repeat(600));
        output(&sandbox);
        server.bodies()[2]["messages"].clone()
    };
    let sent = last_sent(json!({ "compressToolResults": true }));
    assert_eq!(
        [&sent[2]["content"], &sent[4]["content"]],
        ["[this result of 600 characters is left out]", &"x".repeat(600)]
    );
    let sent = last_sent(json!({ "contextStrategy": { "type": "sliding-window", "maxTurns": 1 } }));
    assert_eq!(sent[1]["content"], "[1 earlier turns of yours are left out]");
    let sent = last_sent(json!({ "preserveReasoningAsText": true, "compressReasoningText": { "minChars": 4 } }));
    assert_eq!(
        (&sent[1]["content"], &sent[1]["reasoning_content"]),
        (&json!("<thinking>ab…gh</thinking>"), &Value::Null)
    );
}

#[test]
fn a_repairable_run_waits_for_the_operators_patch() {
    let server = Server::answering([status(400, "No."), Chat.says("Yes.")]);
    let orchestrator =
        json!({ "recovery": { "mode": "repairable", "maxPlanRevisions": 1 }, "checkpoint": { "runId": "r" } });
    let sandbox = file(&server, json!({}), orchestrator, json!({}));
    sandbox.json("run flow.yaml").exits(3);
    assert_eq!(waiting(&sandbox)[0]["kind"], "patch");
    sandbox.write("patch.yaml", "{ reason: try again, addTasks: [{ id: b, prompt: Again. }] }");
    sandbox.json("patch last patch.yaml").exits(0);
    assert_eq!(sandbox.json("resume last").exits(0).data()["output"]["b"]["text"], "Yes.");
}

#[test]
fn a_judge_outside_the_team_hears_its_prompt_and_takes_no_task() {
    let (team, bench) = (Server::answering([Chat.says("42")]), Server::answering([Chat.says(r#"{"accept": true}"#)]));
    let judge = json!({ "name": "a-judge", "provider": "openai", "baseURL": bench.url(), "apiKey": "judge-key" });
    let task = json!({ "verify": { "judges": [judge], "judgePrompt": "Check the sum." } });
    let sandbox = file(&team, json!({}), json!({ "schedulingStrategy": "capability-match" }), task);
    assert_eq!(output(&sandbox)["a"]["text"], "42");

    let mut tasks: Value = serde_json::from_str(&sandbox.read("flow.yaml")).unwrap();
    sandbox.write("team.json", tasks.as_object_mut().unwrap().remove("team").unwrap().to_string());
    sandbox.write("tasks.json", tasks.to_string());
    sandbox.json("run tasks.json --team team.json").exits(0);
    assert!(bench.heard().len() == 2 && bench.heard().iter().all(|heard| heard.starts_with("Check the sum.")));
    assert_eq!(bench.requests()[1].headers["authorization"], "Bearer judge-key");
}

#[test]
fn what_cannot_be_honoured_is_one_error_before_anything_is_sent() {
    let server = Server::answering([Chat.says("Hi.")]);
    let (offline, elsewhere) =
        (json!({ "mode": "offline" }), json!({ "mode": "allowlist", "allowedOrigins": ["https://a.test"] }));
    for (agent, orchestrator, words) in [
        (json!({ "egressPolicy": elsewhere }), json!({ "egressPolicy": offline }), "does not allow http://127.0.0.1"),
        (json!({ "baseURL": "https://a.test" }), json!({ "egressPolicy": offline }), "does not allow https://a.test"),
        (json!({ "provider": "copilot" }), json!({}), "the provider `copilot`"),
        (json!({ "provider": "gemeni" }), json!({}), "did you mean `gemini`?"),
        (
            json!({ "provider": "anthropic", "thinking": { "enabled": true, "budgetTokens": 5 } }),
            json!({}),
            "at least 1024",
        ),
        (json!({ "outputSchema": { "type": "object" } }), json!({}), "JavaScript"),
        (json!({}), json!({ "maxCostBudget": 1 }), "`maxCostBudget`"),
    ] {
        let reply = file(&server, agent, orchestrator, json!({})).json("check flow.yaml").exits(2).says(words);
        assert_eq!(reply.error()["diagnostics"].as_array().unwrap().len(), 1, "{reply:?}");
    }
    output(&file(
        &server,
        json!({}),
        json!({ "egressPolicy": offline, "executionRouting": { "strategy": "hybrid" } }),
        json!({}),
    ));
}

#[test]
fn a_team_from_another_file_and_its_judges_keep_to_the_settings_of_both_files() {
    let server = Server::answering([Chat.says(r#"{"accept": true}"#)]);
    let defaults = json!({ "defaultProvider": "openai", "defaultBaseURL": server.url(), "defaultApiKey": "team-key" });
    let task = |title: &str, model: &str| json!({ "title": title, "description": "d", "verify": { "judges": [{ "name": "j", "model": model }] } });
    let orchestrator = json!({ "defaultModel": "usual", "maxConcurrency": 1, "egressPolicy": { "mode": "offline" } });
    let sandbox =
        Sandbox::of(&json!({ "orchestrator": orchestrator, "tasks": [task("a", "small"), task("b", "big")] }));
    sandbox.write(
        "team.json",
        json!({ "orchestrator": defaults, "team": { "name": "t", "agents": [{ "name": "w" }] } }).to_string(),
    );
    sandbox.json("run flow.yaml --team team.json").exits(0);
    let models = Value::from_iter(server.bodies().iter().map(|body| body["model"].clone()));
    assert_eq!(models, json!(["usual", "small", "usual", "big"]));
    sandbox.edit("team.json", &server.url(), "https://a.test");
    sandbox.human("check flow.yaml --team team.json").exits(2).says("does not allow https://a.test");
}

#[test]
fn an_error_shows_none_of_an_agents_credentials() {
    let sandbox = with_agent(
        &Server::answering([Chat.says("")]),
        json!({ "credentials": { "A": "}x", "T": "sk-hidden" }, "cw": 1 }),
    );
    for reply in [sandbox.human("check flow.yaml"), sandbox.json("check flow.yaml")] {
        let reply = reply.exits(2).says("***");
        assert!(!reply.stdout.contains("sk-hidden") && !reply.stderr.contains("sk-hidden"), "{reply:?}");
    }
}
