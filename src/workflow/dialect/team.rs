//! open-multi-agent's orchestrator and team, as omatui's settings, providers and agents.

use std::iter::repeat;
use std::path::Path;

use serde_json::{Value, json};

use super::edit::{missing, only, put, refuse_code, shift, take_as};
use super::member;
use super::services::{EgressPolicy, Service};
use super::terms::{Member, Terms};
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

/// Settings that change nothing here: every run can be resumed, and the tasks are given, so nothing is routed.
const IDLE: [&str; 2] = ["checkpoint", "executionRouting"];
/// `maxCostBudget` is refused there too, unless a function prices the calls.
const CODE: [&str; 13] = [
    "maxCostBudget",
    "estimateCost",
    "executionRouter",
    "defaultShellExecutor",
    "evaluation",
    "observability",
    "onProgress",
    "onTrace",
    "onToolCall",
    "onApproval",
    "onTaskDispatch",
    "onPlanReady",
    "onAgentStream",
];
const DEFAULT_MODEL: &str = "claude-opus-4-6";

/// How one agent reaches its model.
struct Access {
    agent: String,
    service: &'static Service,
    provider: Value,
}

/// `root` is a team, or has one under `team`.
pub fn lower(mut root: Node, terms: Terms, file: &Path, problems: &mut Vec<Problem>) -> Node {
    let Terms { mut orchestrator, default_key, judges } = terms;
    let (mut team, pointer) = match root.take("team") {
        Some(team) => {
            only(&root, &["orchestrator", "team", "tasks"], problems);
            (team, "/team/agents")
        }
        None => (root, "/agents"),
    };
    refuse_code(&mut team, &["sharedMemoryStore"], problems);
    only(&team, &["name", "agents", "sharedMemory", "maxConcurrency"], problems);
    let mut lowered = Node::default();
    shift(&mut team, "name", &mut lowered, &["name"]);
    shift(&mut team, "maxConcurrency", &mut lowered, SETTINGS[0].1);
    settings(&mut orchestrator, &mut lowered, problems);
    let egress = take_as::<EgressPolicy>(&mut orchestrator, "egressPolicy", problems);

    let mut listed = team.take("agents").unwrap_or_default();
    let listed = listed.items_mut().iter_mut().enumerate();
    let listed = listed.map(|(at, agent)| Member::new(std::mem::take(agent), file, &format!("{pointer}/{at}")));
    let (mut agents, mut accesses) = (Node::default(), Vec::new());
    for (Member { mut agent, key }, is_judge) in listed.zip(repeat(false)).chain(judges.into_iter().zip(repeat(true))) {
        let Some(name) = agent.take("name").and_then(|name| name.text().map(str::to_owned)) else {
            problems.push(missing("name", &agent));
            continue;
        };
        match (agents.get(&name), is_judge) {
            (Some(_), true) => continue,
            (Some(_), false) => {
                let problem =
                    Problem::new(Code::DuplicateKey, format!("there is already an agent `{name}`"), "rename one");
                problems.push(problem.at(agent.span.clone()));
            }
            (None, true) => agent.set("onlyByName", json!(true)),
            (None, false) => {}
        }
        let key = key.or(default_key.clone());
        inherit(&mut agent, &orchestrator, is_judge);
        let access = access(&name, &mut agent, key, egress.as_ref(), problems);
        member::lower(&mut agent, access.as_ref().map(|it| it.service), file.parent().unwrap_or(file), problems);
        accesses.extend(access);
        agents.set(&name, agent);
    }
    for Access { agent, service, provider } in &accesses {
        // A provider is named for its service, unless agents reach that service in different ways.
        let shared = accesses.iter().all(|other| other.service.name != service.name || other.provider == *provider);
        let name = if shared { service.name.to_owned() } else { format!("{}-{agent}", service.name) };
        put(&mut lowered, &["providers", &name], provider.clone().into());
        agents.get_mut(agent).into_iter().for_each(|agent| agent.set("provider", name.as_str()));
    }
    lowered.set("agents", agents);
    lowered
}

/// Moves the orchestrator's settings for the whole run to `lowered`.
fn settings(orchestrator: &mut Node, lowered: &mut Node, problems: &mut Vec<Problem>) {
    refuse_code(orchestrator, &CODE, problems);
    let others = ["egressPolicy", "recovery", "requireConsequentialConfirmation"].into_iter().chain(IDLE);
    let known = SETTINGS.iter().map(|(key, _)| *key).chain(DEFAULTS.iter().map(|(key, _)| *key)).chain(others);
    only(orchestrator, &Vec::from_iter(known), problems);
    for (key, path) in SETTINGS {
        shift(orchestrator, key, lowered, path);
    }
    lowered.default_to(json!({ "runtime": { "maxConcurrency": 5 } }));
    if take_as(orchestrator, "requireConsequentialConfirmation", problems) == Some(true) {
        lowered.set("policy", json!({ "approval": "mutations" }));
    }
    if let Some(mut recovery) = orchestrator.take("recovery") {
        refuse_code(&mut recovery, &["replanner", "onTaskOutcome", "onPlanPatch"], problems);
        if recovery.get("mode").and_then(Node::text) == Some("repairable") {
            recovery.set("replanner", json!({ "operator": true }));
        }
        lowered.set("recovery", recovery);
    }
}

fn inherit(agent: &mut Node, orchestrator: &Node, is_judge: bool) {
    for (default, key) in DEFAULTS {
        let is_left_out = match key {
            "toolPreset" => is_judge || agent.get("tools").is_some(),
            // A null is the agent's own choice.
            "cwd" => agent.entries().iter().any(|entry| entry.key == key),
            "baseURL" => agent.get("provider").and_then(Node::text) == Some("gemini"),
            _ => false,
        };
        if let Some(value) = orchestrator.get(default).filter(|_| agent.get(key).is_none() && !is_left_out) {
            agent.set(key, value.clone());
        }
    }
    agent.default_to(json!({ "model": DEFAULT_MODEL }));
}

/// Takes the keys that describe a provider out of `agent`.
fn access(
    name: &str,
    agent: &mut Node,
    key: Option<Value>,
    egress: Option<&EgressPolicy>,
    problems: &mut Vec<Problem>,
) -> Option<Access> {
    let span = agent.get("provider").map_or(agent.span.clone(), |provider| provider.span.clone());
    let service = take_as::<String>(agent, "provider", problems);
    let base = take_as::<String>(agent, "baseURL", problems);
    let own_egress = take_as::<EgressPolicy>(agent, "egressPolicy", problems);
    agent.take("apiKey");
    if agent.get("backend").is_some() {
        return None;
    }
    let reach = || {
        let service = Service::named(service.as_deref().unwrap_or("anthropic"))?;
        let provider = service.provider(base, key, agent.get("model").and_then(Node::text).unwrap_or_default())?;
        egress.into_iter().chain(&own_egress).try_for_each(|policy| policy.check(&provider))?;
        Ok((service, provider))
    };
    // With a stand-in for its provider, the rest of the agent can still be checked.
    let (service, provider) = reach()
        .or_else(|problem: Problem| {
            problems.push(problem.at(span));
            Service::named("openai").map(|service| (service, json!({ "kind": "openai" })))
        })
        .ok()?;
    Some(Access { agent: name.to_owned(), service, provider })
}
