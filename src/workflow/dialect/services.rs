//! open-multi-agent's providers: where each is, which format it speaks, and which variable holds its key.

use std::env;

use serde::Deserialize;
use serde_json::{Value, json};
use url::{Host, Url};

use crate::workflow::problem::Problem;
use crate::workflow::schema::{Provider, ProviderKind};

pub struct Service {
    pub name: &'static str,
    pub kind: ProviderKind,
    /// `None` leaves it to the kind, or to `endpoint_variable`.
    endpoint: Option<&'static str>,
    endpoint_variable: Option<&'static str>,
    key_variable: &'static str,
}

const fn chat(name: &'static str, endpoint: &'static str, key_variable: &'static str) -> Service {
    Service {
        name,
        kind: ProviderKind::OpenaiCompatible,
        endpoint: Some(endpoint),
        endpoint_variable: None,
        key_variable,
    }
}

const fn of_kind(name: &'static str, kind: ProviderKind, key_variable: &'static str) -> Service {
    Service { name, kind, endpoint: None, endpoint_variable: None, key_variable }
}

const SERVICES: [Service; 11] = [
    of_kind("anthropic", ProviderKind::Anthropic, "ANTHROPIC_API_KEY").or_at("ANTHROPIC_BASE_URL"),
    of_kind("azure-openai", ProviderKind::OpenaiCompatible, "AZURE_OPENAI_API_KEY").or_at("AZURE_OPENAI_ENDPOINT"),
    of_kind("gemini", ProviderKind::Google, "GEMINI_API_KEY"),
    chat("deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    chat("doubao", "https://ark.cn-beijing.volces.com/api/v3", "ARK_API_KEY"),
    chat("grok", "https://api.x.ai/v1", "XAI_API_KEY"),
    chat("hunyuan", "https://tokenhub.tencentmaas.com/v1", "HUNYUAN_API_KEY").or_at("HUNYUAN_BASE_URL"),
    chat("mimo", "https://api.xiaomimimo.com/v1", "MIMO_API_KEY").or_at("MIMO_BASE_URL"),
    chat("minimax", "https://api.minimax.io/v1", "MINIMAX_API_KEY").or_at("MINIMAX_BASE_URL"),
    chat("openai", "https://api.openai.com/v1", "OPENAI_API_KEY").or_at("OPENAI_BASE_URL"),
    chat("qiniu", "https://api.qnaigc.com/v1", "QINIU_API_KEY"),
];

const AZURE_VERSION: &str = "2024-10-21";

impl Service {
    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        SERVICES.iter().find(|service| service.name == name).ok_or_else(|| match name {
            "bedrock" | "copilot" => Problem::unsupported(
                &format!("the provider `{name}`"),
                "use `openai`, with the `baseURL` of a server that speaks chat completions",
            ),
            _ => Problem::unknown("provider", name, SERVICES.iter().map(|service| service.name)),
        })
    }

    const fn or_at(self, variable: &'static str) -> Self {
        Self { endpoint_variable: Some(variable), ..self }
    }

    /// The provider as omatui's files write it. `base` and `key` are what the agent's file says, if anything.
    pub fn provider(&self, base: Option<String>, key: Option<Value>, model: &str) -> Result<Value, Problem> {
        let is_set = |name: &str| env::var_os(name).is_some();
        let base = base.or_else(|| env::var(self.endpoint_variable?).ok().filter(|base| !base.is_empty()));
        let usual_key = match self.name {
            "anthropic" => None,
            // A server of one's own may need no key, so the usual variable is asked for only if it is there.
            "openai" if base.is_some() && !is_set(self.key_variable) => None,
            "gemini" if !is_set(self.key_variable) && is_set("GOOGLE_API_KEY") => Some("GOOGLE_API_KEY"),
            _ => Some(self.key_variable),
        };
        let key = key.or(usual_key.map(|name| json!({ "env": name })));
        let base = base.or(self.endpoint.map(str::to_owned));
        let mut provider = match (self.name, base) {
            ("anthropic", Some(base)) => {
                json!({ "endpoint": format!("{}/v1", base.trim_end_matches('/')), "credential": key })
            }
            ("azure-openai", Some(base)) => json!({
                "endpoint": format!("{}/openai/deployments/{model}", base.trim_end_matches('/')),
                "apiVersion": env::var("AZURE_OPENAI_API_VERSION").as_deref().unwrap_or(AZURE_VERSION),
                "headers": { "api-key": key },
            }),
            ("azure-openai", None) => {
                return Err(Problem::invalid(
                    "`azure-openai` has no address",
                    "set `baseURL`, or AZURE_OPENAI_ENDPOINT",
                ));
            }
            (_, base) => json!({ "endpoint": base, "credential": key }),
        };
        provider["kind"] = json!(self.kind);
        provider.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
        Ok(provider)
    }
}

/// Where a model may be. Redirects are never followed, so this can be judged before anything runs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EgressPolicy {
    mode: EgressMode,
    #[serde(default)]
    allowed_origins: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum EgressMode {
    Offline,
    Allowlist,
}

impl EgressPolicy {
    pub fn check(&self, provider: &Value) -> Result<(), Problem> {
        let provider = Provider::deserialize(provider).ok();
        // An endpoint that is no URL has an error of its own.
        let Some(url) = provider.and_then(|it| Url::parse(it.endpoint()?).ok()) else { return Ok(()) };
        let is_allowed = match (&self.mode, url.host()) {
            (EgressMode::Allowlist, _) => {
                self.allowed_origins.iter().any(|it| Url::parse(it).is_ok_and(|it| it.origin() == url.origin()))
            }
            (EgressMode::Offline, Some(Host::Domain(name))) => name == "localhost" || name.ends_with(".localhost"),
            (EgressMode::Offline, Some(Host::Ipv4(address))) => address.is_loopback(),
            (EgressMode::Offline, Some(Host::Ipv6(address))) => address.is_loopback(),
            (EgressMode::Offline, None) => false,
        };
        let message = format!("`egressPolicy` does not allow {}", url.origin().ascii_serialization());
        if is_allowed { Ok(()) } else { Err(Problem::invalid(message, "change the agent's `baseURL`, or the policy")) }
    }
}
