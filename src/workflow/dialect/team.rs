//! open-multi-agent's orchestrator and team, as omatui's settings, providers and agents.

use std::path::Path;

use serde_json::{Value, json};

use super::edit::{missing, only, put, rename, shift, take_as};
use crate::workflow::document::Node;
use crate::workflow::problem::{Code, Problem};

/// Each of the orchestrator's settings, and where omatui keeps it.
const SETTINGS: [(&str, &[&str]); 6] = [
    ("maxConcurrency", &["runtime", "maxConcurrency"]),
    ("maxDelegationDepth", &["runtime", "maxDelegationDepth"]),
    ("maxTokenBudget", &["runtime", "budgets", "maxTotalTokens"]),
    ("schedulingStrategy", &["scheduling", "strategy"]),
    ("schedulingWeights", &["scheduling", "weights"]),
    ("strictAssignees", &["scheduling", "strictAssignees"]),
];

/// Each of the orchestrator's defaults, and the key of an agent that it stands in for.
const DEFAULTS: [(&str, &str); 6] = [
    ("defaultModel", "model"),
    ("defaultProvider", "provider"),
    ("defaultBaseURL", "baseURL"),
    ("defaultApiKey", "apiKey"),
    ("defaultToolPreset", "toolPreset"),
    ("defaultCwd", "cwd"),
];

/// How one agent reaches its model.
struct Access {
    agent: String,
    service: String,
    provider: Value,
}

/// `root` is a team, or has one under `team`.
pub fn lower(mut root: Node, file: &Path, problems: &mut Vec<Problem>) -> Node {
    let mut orchestrator = root.take("orchestrator").unwrap_or_default();
    let known: Vec<&str> = SETTINGS.iter().map(|(key, _)| *key).chain(DEFAULTS.iter().map(|(key, _)| *key)).collect();
    only(&orchestrator, &known, problems);
    let (mut team, pointer) = match root.take("team") {
        Some(team) => {
            only(&root, &["orchestrator", "team", "tasks"], problems);
            (team, "/team/agents")
        }
        None => (root, "/agents"),
    };
    only(&team, &["name", "agents", "sharedMemory", "maxConcurrency"], problems);

    let mut lowered = Node::default();
    shift(&mut team, "name", &mut lowered, &["name"]);
    shift(&mut team, "maxConcurrency", &mut lowered, SETTINGS[0].1);
    for (key, path) in SETTINGS {
        shift(&mut orchestrator, key, &mut lowered, path);
    }
    lowered.default_to(json!({ "runtime": { "maxConcurrency": 5 } }));

    let (mut agents, mut accesses) = (Node::default(), Vec::new());
    for (position, agent) in team.take("agents").unwrap_or_default().items_mut().iter_mut().enumerate() {
        let Some(name) = agent.get("name").and_then(Node::text).map(str::to_owned) else {
            problems.push(missing("name", agent));
            continue;
        };
        if agents.get(&name).is_some() {
            let problem = Problem::new(Code::DuplicateKey, format!("there is already an agent `{name}`"), "rename one");
            problems.push(problem.at(agent.span.clone()));
        }
        let own_key = agent.get("apiKey").map(|_| format!("{pointer}/{position}/apiKey"));
        let key = own_key.or(orchestrator.get("defaultApiKey").map(|_| "/orchestrator/defaultApiKey".to_owned()));
        let credential = key.map(|pointer| json!({ "field": { "file": file.to_string_lossy(), "pointer": pointer } }));
        lower_agent(agent, &orchestrator);
        accesses.extend(access(&name, agent, credential, problems));
        agents.set(&name, std::mem::take(agent));
    }
    for access in &accesses {
        // A provider is named for its service, unless agents reach that service in different ways.
        let shared = accesses.iter().all(|other| other.service != access.service || other.provider == access.provider);
        let name = if shared { access.service.clone() } else { format!("{}-{}", access.service, access.agent) };
        put(&mut lowered, &["providers", &name], access.provider.clone().into());
        if let Some(agent) = agents.get_mut(&access.agent) {
            agent.set("provider", name.as_str());
        }
    }
    lowered.set("agents", agents);
    lowered
}

fn lower_agent(agent: &mut Node, orchestrator: &Node) {
    let chose_tools = agent.get("tools").is_some();
    for (default, key) in DEFAULTS {
        let applies = agent.get(key).is_none() && !(key == "toolPreset" && chose_tools);
        if let Some(value) = orchestrator.get(default).filter(|_| applies) {
            agent.set(key, value.clone());
        }
    }
    agent.take("name");
    agent.take("apiKey");
    rename(agent, "systemPrompt", &["instructions"]);
    rename(agent, "maxTokens", &["maxOutputTokens"]);
    rename(agent, "temperature", &["providerOptions", "temperature"]);
    // Only turns are limited there, and a turn may call several tools.
    agent.default_to(json!({ "maxTurns": 10, "maxToolCalls": 1000 }));
}

/// Takes the keys that describe a provider out of `agent`.
fn access(name: &str, agent: &mut Node, credential: Option<Value>, problems: &mut Vec<Problem>) -> Option<Access> {
    let span = agent.get("provider").and_then(|provider| provider.span.clone());
    let service = take_as::<String>(agent, "provider", problems).unwrap_or_else(|| "anthropic".to_owned());
    let base = take_as::<String>(agent, "baseURL", problems);
    if agent.get("backend").is_some() {
        return None;
    }
    let mut provider = match service.as_str() {
        "anthropic" => {
            json!({ "kind": "anthropic", "endpoint": base.map(|base| format!("{}/v1", base.trim_end_matches('/'))) })
        }
        "openai" => {
            // A server of one's own may need no key, so the usual variable is asked for only if it is there.
            let keyed = base.is_none() || std::env::var_os("OPENAI_API_KEY").is_some();
            json!({
                "kind": "openai_compatible",
                "endpoint": base.as_deref().unwrap_or("https://api.openai.com/v1"),
                "credential": keyed.then(|| json!({ "env": "OPENAI_API_KEY" })),
            })
        }
        other => {
            let hint = "use `anthropic`, or `openai` with the `baseURL` of a server that speaks chat completions";
            problems.push(Problem::unsupported(&format!("the provider `{other}`"), hint).at(span));
            json!({ "kind": "fake" })
        }
    };
    if let Some(credential) = credential {
        provider["credential"] = credential;
    }
    provider.as_object_mut()?.retain(|_, value| !value.is_null());
    Some(Access { agent: name.to_owned(), service, provider })
}
