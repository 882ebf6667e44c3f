//! One of open-multi-agent's agents, as omatui's.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::edit::{only, put, refuse_code, rename, take_as};
use super::services::Service;
use crate::workflow::document::{Kind, Node};
use crate::workflow::problem::Problem;
use crate::workflow::schema::ProviderKind::{self, Anthropic, Google, OpenaiCompatible};

/// Keys that do nothing in a run of tasks there: they serve `prompt()`, `runTeam()`, custom tools or Bedrock.
const IDLE: [&str; 4] = ["history", "permissionBoundary", "credentials", "region"];
const CODE: [&str; 7] =
    ["adapter", "customTools", "onToolCall", "shellExecutor", "outputSchema", "beforeRun", "afterRun"];

/// Each sampling setting, and the formats in which it is sent.
const SAMPLING: [(&str, &[ProviderKind]); 7] = [
    ("temperature", &[OpenaiCompatible, Anthropic, Google]),
    ("topP", &[OpenaiCompatible, Anthropic, Google]),
    ("topK", &[OpenaiCompatible, Anthropic, Google]),
    ("minP", &[OpenaiCompatible]),
    ("frequencyPenalty", &[OpenaiCompatible]),
    ("presencePenalty", &[OpenaiCompatible]),
    ("parallelToolCalls", &[OpenaiCompatible]),
];

/// The services whose reasoning goes back in a field of its own, and never as text.
const TAKE_REASONING: [&str; 3] = ["deepseek", "hunyuan", "mimo"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Thinking {
    enabled: bool,
    budget_tokens: Option<i64>,
    effort: Option<String>,
}

/// `service` is `None` for an agent with a backend, to which no setting of a model applies. `folder` is the file's.
pub fn lower(agent: &mut Node, service: Option<&Service>, folder: &Path, problems: &mut Vec<Problem>) {
    agent.retain(|entry| !IDLE.contains(&entry.key.as_str()));
    refuse_code(agent, &CODE, problems);
    rename(agent, "systemPrompt", &["instructions"]);
    rename(agent, "maxTokens", &["maxOutputTokens"]);
    rename(agent, "maxTokenBudget", &["usageLimit", "maxTotalTokens"]);
    for (theirs, ours) in [("timeoutMs", "taskTimeoutSeconds"), ("callTimeoutMs", "timeoutSeconds")] {
        let span = agent.get(theirs).and_then(|it| it.span.clone());
        let millis = take_as::<f64>(agent, theirs, problems).filter(|_| service.is_some() || theirs == "timeoutMs");
        millis.into_iter().for_each(|it| agent.set(ours, Node { span: span.clone(), ..json!(it / 1000.0).into() }));
    }
    if let Some(Node { kind: Kind::Text(cwd), .. }) = agent.get_mut("cwd")
        && let Ok(inside) = Path::new(cwd).strip_prefix(folder)
    {
        *cwd = Path::new(".").join(inside).to_string_lossy().into_owned();
    }
    // A window is never shorter than the repetitions that it must hold, so it changes nothing.
    agent.get_mut("loopDetection").into_iter().for_each(|it| _ = it.take("loopDetectionWindow"));
    if let Some(most) = size_in(agent.take("compressToolResults"), 500, problems) {
        agent.set("maxOldResultChars", json!(most));
    }
    if let Some(context) = agent.take("contextStrategy").filter(|_| service.is_some()) {
        agent.set("context", context);
    }
    request(agent, service, problems);
    if let Some(backend) = agent.get_mut("backend").filter(|it| it.get("kind").and_then(Node::text) == Some("acp"))
        && backend.get("permission").is_none_or(|it| it.text() == Some("auto-approve"))
    {
        backend.set("permission", "allow");
    }
    // Only turns are limited there, and a turn may call several tools.
    agent.default_to(json!({ "maxTurns": 10, "maxToolCalls": 1000 }));
}

/// Moves the settings of the model's request to `providerOptions`.
fn request(agent: &mut Node, service: Option<&Service>, problems: &mut Vec<Problem>) {
    let kind = service.map(|service| service.kind);
    for (key, kinds) in SAMPLING {
        if let Some(value) = agent.take(key).filter(|_| kind.is_some_and(|kind| kinds.contains(&kind))) {
            put(agent, &["providerOptions", key], value);
        }
    }
    if let Some(mut body) = agent.take("extraBody").filter(|_| matches!(kind, Some(OpenaiCompatible | Anthropic))) {
        body.retain(|entry| !["model", "messages", "tools", "stream", "system"].contains(&entry.key.as_str()));
        put(agent, &["providerOptions", "extraBody"], body);
    }
    let most = size_in(agent.take("compressReasoningText").or(Some(json!(true).into())), 1200, problems);
    if take_as(agent, "preserveReasoningAsText", problems) == Some(true)
        && service.is_some_and(|it| it.kind == OpenaiCompatible && !TAKE_REASONING.contains(&it.name))
    {
        put(agent, &["providerOptions", "reasoningAsText"], most.map_or(json!(true), |most| json!(most)).into());
    }
    let span = agent.get("thinking").and_then(|it| it.span.clone());
    if let Some((thinking, service)) = take_as(agent, "thinking", problems).zip(service) {
        problems.extend(think(agent, thinking, service).err().map(|problem| problem.at(span)));
    }
}

fn think(agent: &mut Node, thinking: Thinking, service: &Service) -> Result<(), Problem> {
    let Thinking { enabled, budget_tokens, effort } = thinking;
    let is_deepseek = service.name == "deepseek";
    let (key, value) = match service.kind {
        Anthropic if enabled => {
            agent.default_to(json!({ "maxOutputTokens": 4096 }));
            let most = agent.get("maxOutputTokens").and_then(|it| it.text()?.parse().ok()).unwrap_or(i64::MAX);
            let budget = budget_tokens.unwrap_or(1024);
            if !(1024..most).contains(&budget) {
                let message = format!("`budgetTokens` is at least 1024, and less than `maxTokens`, which is {most}");
                return Err(Problem::invalid(message, "change one of them"));
            }
            ("thinking", json!({ "type": "enabled", "budget_tokens": budget }))
        }
        Google if enabled => {
            let budget = budget_tokens.map(|tokens| ("thinkingBudget", json!(tokens)));
            ("thinkingConfig", [("includeThoughts", json!(true))].into_iter().chain(budget).collect())
        }
        OpenaiCompatible => {
            if let Some(effort) = effort.filter(|effort| is_deepseek || effort != "max") {
                agent.set("reasoning", json!({ "effort": effort }));
            }
            if !is_deepseek {
                return Ok(());
            }
            ("thinking", json!({ "type": if enabled { "enabled" } else { "disabled" } }))
        }
        _ => return Ok(()),
    };
    put(agent, &["providerOptions", key], value.into());
    Ok(())
}

/// The size in a setting that is `true`, `false` or `{minChars}`.
fn size_in(setting: Option<Node>, usual: u32, problems: &mut Vec<Problem>) -> Option<u32> {
    let mut setting = setting?;
    match setting.text() {
        Some("false") => None,
        Some("true") => Some(usual),
        _ => {
            only(&setting, &["minChars"], problems);
            Some(take_as(&mut setting, "minChars", problems).unwrap_or(usual))
        }
    }
}
