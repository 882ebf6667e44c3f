//! Providers and agents: checked, with instruction files read and each agent's grant of tools worked out.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexSet;

use super::values;
use super::visible::VisibleNames;
use crate::workflow::document::{TextOr, read_text};
use crate::workflow::problem::{Code, Problem, suggest};
use crate::workflow::schema::{Agent, BackendKind, Context, PromptInput, Provider, ProviderKind, Runtime, ToolPreset};
use crate::workflow::site::ProblemSite;
use crate::workflow::work::Tools;

const FAKE_OPTIONS: [&str; 5] = ["finalText", "toolInput", "replies", "delayMs", "failFirst"];

pub fn check_provider(provider: &Provider, site: ProblemSite<'_>) {
    values::plain_env(&provider.headers, site.key("headers"));
    match &provider.endpoint {
        Some(endpoint) => values::url(endpoint, site.key("endpoint")),
        None if provider.kind == ProviderKind::OpenaiCompatible => {
            site.invalid("`endpoint` is missing", "add the server's base URL, such as `http://127.0.0.1:8080/v1`");
        }
        None if provider.kind == ProviderKind::AzureOpenai => {
            site.invalid(
                "`endpoint` is missing",
                "add the resource's address, such as `https://NAME.openai.azure.com`",
            );
        }
        None => {}
    }
}

/// What an agent's definition may refer to.
pub struct AgentContext<'a> {
    pub providers: &'a BTreeMap<String, Provider>,
    pub tools: &'a Tools,
    pub runtime: &'a Runtime,
    pub workspace: &'a Path,
    pub visible: VisibleNames<'a>,
}

impl AgentContext<'_> {
    pub fn resolve(&self, name: &str, agent: &mut Agent, site: ProblemSite<'_>) {
        self.visible.data(&agent.vars, site.key("vars"));
        values::schema(agent.structured_output.as_ref(), site.key("structuredOutput"));
        values::timeout(agent.timeout_seconds, site.key("timeoutSeconds"));
        values::timeout(agent.task_timeout_seconds, site.key("taskTimeoutSeconds"));
        if let Some(cwd) = &agent.cwd {
            values::inside_workspace(cwd, site.key("cwd"));
        }
        values::plain_env(&agent.env, site.key("env"));
        resolve_context(agent, site.key("context"));
        self.instructions(agent, site);
        agent.tools = Some(self.grant(agent, site)).filter(|tools| !tools.is_empty());
        match &agent.backend {
            Some(backend) if backend.kind != BackendKind::Llm => {
                values::plain_words(&backend.command, &backend.args, site.key("backend"));
                values::plain_env(&backend.env, site.key("backend").key("env"));
                let keys = [
                    ("fallbacks", !agent.fallbacks.is_empty()),
                    ("reasoning", agent.reasoning.is_some()),
                    ("context", agent.context.is_some()),
                ];
                let is_acp = backend.kind == BackendKind::Acp;
                let own = [
                    ("permission", backend.permission.is_some() && !is_acp),
                    ("input", backend.input != PromptInput::Stdin && is_acp),
                ];
                site.key("backend").misplaced(&format!("a backend of the kind `{}`", backend.kind), &own, "remove it");
                site.misplaced("an agent with a `backend`", &keys, "remove it: it is for an agent with a model");
                (agent.provider, agent.model) = (None, None);
            }
            Some(_) => site
                .key("backend")
                .key("kind")
                .invalid("a backend is `process` or `acp`", "for a model, remove `backend`"),
            None => self.routes(name, agent, site),
        }
    }

    fn instructions(&self, agent: &mut Agent, site: ProblemSite<'_>) {
        let (Some(file), site) = (&agent.instructions_file, site.key("instructionsFile")) else { return };
        if agent.instructions.is_some() {
            return site.invalid("an agent has only one of `instructions` and `instructionsFile`", "keep one");
        }
        match read_text(&self.workspace.join(file)) {
            Ok(text) => agent.instructions = Some(text.replace("\r\n", "\n")),
            Err(problem) => site.report(problem),
        }
    }

    /// A list narrows a preset, and the deny list narrows both. What no preset covers is granted by the list alone.
    fn grant(&self, agent: &Agent, site: ProblemSite<'_>) -> Vec<String> {
        for (key, names) in [("tools", agent.grants()), ("disallowedTools", &agent.disallowed_tools)] {
            for (position, name) in names.iter().enumerate().filter(|(_, name)| !self.tools.contains_key(*name)) {
                site.key(key).item(position).unknown("tool", name, self.tools.keys());
            }
        }
        let preset = agent.tool_preset.map(|preset| preset.tools());
        let granted: IndexSet<&str> = match &agent.tools {
            None => preset.unwrap_or_default().iter().copied().collect(),
            Some(listed) => {
                let covered = |name: &&str| ToolPreset::Full.tools().contains(name);
                let kept = |name: &&str| !covered(name) || preset.is_none_or(|preset| preset.contains(name));
                listed.iter().map(String::as_str).filter(kept).collect()
            }
        };
        granted.into_iter().map(str::to_owned).filter(|name| !agent.disallowed_tools.contains(name)).collect()
    }

    fn routes(&self, name: &str, agent: &mut Agent, site: ProblemSite<'_>) {
        if agent.provider.is_none() && self.providers.len() == 1 {
            agent.provider = self.providers.keys().next().cloned();
        }
        if let Some((key, _)) =
            [("provider", &agent.provider), ("model", &agent.model)].iter().find(|(_, set)| set.is_none())
        {
            return site
                .invalid(format!("agent `{name}` has no `{key}`"), "give it `provider` and `model`, or a `backend`");
        }
        for (position, route) in agent.routes().enumerate() {
            let here = position.checked_sub(1).map_or(site, |fallback| site.key("fallbacks").item(fallback));
            values::plain(&route.model, "`model`", here.key("model"));
            let Some(provider) = self.providers.get(&route.provider) else {
                here.key("provider").unknown("provider", &route.provider, self.providers.keys());
                continue;
            };
            if provider.kind == ProviderKind::Fake && position == 0 {
                check_fake(name, agent, &route.provider, site);
            }
            let limits_cost = agent.usage_limit.as_ref().is_some_and(|limit| limit.max_cost_usd.is_some());
            if (limits_cost || self.runtime.budgets.max_cost_microusd.is_some())
                && self.runtime.price(&route.provider, &route.model).is_none()
            {
                let key = format!("{}/{}", route.provider, route.model);
                let hint = format!("add `{key}` under `runtime.pricing.models`");
                here.key("model").invalid(format!("a limit on cost needs the price of `{key}`"), hint);
            }
        }
    }
}

/// A strategy's name alone stands for it with its defaults.
fn resolve_context(agent: &mut Agent, site: ProblemSite<'_>) {
    if let Some(TextOr::Text(name)) = &agent.context {
        let strategy = site.decode(&name.as_str().into());
        agent.context = strategy.map(|strategy| TextOr::Other(Context { strategy, ..Context::default() }));
    }
}

fn check_fake(name: &str, agent: &Agent, provider: &str, site: ProblemSite<'_>) {
    if agent.reasoning.is_some() {
        let message = format!("the fake provider `{provider}` cannot give agent `{name}` the capability `reasoning`");
        site.key("reasoning").report(Problem::new(Code::UnsupportedCapability, message, "remove `reasoning`"));
    }
    for key in agent.provider_options.keys().filter(|key| !FAKE_OPTIONS.contains(&key.as_str())) {
        let problem =
            Problem::new(Code::UnusedKey, format!("a fake provider ignores `{key}`"), suggest(key, FAKE_OPTIONS));
        site.key("providerOptions").key(key).report(problem);
    }
}
