//! What each vendor's format must provide, and what the formats have in common.

use std::io::Write;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::effects::http;
use crate::effects::process::Log;
use crate::effects::redact::Redacting;
use crate::run::{Continuation, Failure, ModelCall, Reply, ToolCall, Usage};
use crate::workflow::schema::{FailureKind, ProviderKind};

/// A format. Its value is a reply in the making.
pub trait Wire: Default + Send {
    /// What follows the API's base URL.
    const PATH: &'static str;

    /// Adds to the address whatever the format puts there of a call.
    fn aim(_url: &mut Url, _call: &ModelCall) {}

    fn headers(call: &ModelCall, key: Option<&str>) -> Vec<(&'static str, String)> {
        let header = |key: &str| match call.provider.kind {
            ProviderKind::AzureOpenai => ("api-key", key.to_owned()),
            ProviderKind::Google => ("x-goog-api-key", key.to_owned()),
            _ => ("authorization", format!("Bearer {key}")),
        };
        key.map(header).into_iter().collect()
    }

    /// The request, before the agent's `providerOptions`. A field that is null is left out.
    fn request(call: &ModelCall) -> Value;

    /// Takes the data of one server-sent event.
    fn event(&mut self, data: &str, transcript: &mut Transcript) -> Result<Flow, Failure>;

    /// Takes a reply that came in one piece.
    fn whole(&mut self, json: &str) -> Result<(), Failure>;

    /// `None` if the reply never came to its end.
    fn finish(self, call: &ModelCall) -> Option<Reply>;
}

#[derive(PartialEq, Eq)]
pub enum Flow {
    More,
    Done,
}

pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(unreadable)
}

pub fn unreadable(why: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::Server, format!("the reply is not in the format of this provider's `kind`: {why}"))
}

/// The schema, if it is one that OpenAI's formats take: an object's.
pub fn object_schema(call: &ModelCall) -> Option<&Value> {
    call.schema.as_ref().filter(|schema| schema["type"] == "object")
}

/// A reply that ended for a reason which is not known to be a good one is no answer.
pub fn ended_short(reason: &str) -> Failure {
    Failure::new(FailureKind::Server, format!("the reply was ended early, for the reason `{reason}`"))
}

/// A call's arguments as they are quoted back. Servers refuse a conversation in which they are not an object.
pub fn arguments(call: &ToolCall) -> Value {
    Value::Object(serde_json::from_str(&call.arguments).unwrap_or_default())
}

pub fn continuation(call: &ModelCall, items: Vec<Value>) -> Continuation {
    Continuation { provider_name: call.provider_name.clone(), model: call.model.clone(), items }
}

/// What an earlier reply wants handed back, unless a fallback has since changed who is asked.
pub fn handed_back<'a>(call: &ModelCall, reply: &'a Reply) -> Option<&'a [Value]> {
    let kept = reply.continuation.as_ref()?;
    (kept.provider_name == call.provider_name && kept.model == call.model).then_some(&kept.items)
}

/// An error as any of the vendors writes it, in a body or in a stream.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Complaint {
    Text(String),
    Object {
        message: String,
        code: Option<ErrorCode>,
        #[serde(rename = "type")]
        kind: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum ErrorCode {
    Status(u16),
    Name(String),
}

impl Complaint {
    /// An error that came after the status line had promised success. One that names no cause may pass.
    pub fn failure(self) -> Failure {
        let (kind, message) = match self {
            Self::Object { message, code: Some(ErrorCode::Status(status)), .. } => (http::status_kind(status), message),
            Self::Object { message, code: Some(ErrorCode::Name(name)), .. }
            | Self::Object { message, kind: Some(name), .. } => (named_kind(&name), message),
            Self::Object { message, .. } | Self::Text(message) => (FailureKind::Server, message),
        };
        Failure::new(kind, format!("the reply ended in an error: {message}"))
    }

    /// Whether it says that the account has no credit, which no wait changes.
    pub fn is_about_quota(&self) -> bool {
        const NAME: &str = "insufficient_quota";
        let Self::Object { code, kind, .. } = self else { return false };
        kind.as_deref() == Some(NAME) || matches!(code, Some(ErrorCode::Name(name)) if name == NAME)
    }

    pub fn message(self) -> String {
        let (Self::Text(message) | Self::Object { message, .. }) = self;
        message
    }
}

fn named_kind(name: &str) -> FailureKind {
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if says(&["rate_limit", "slow_down"]) {
        FailureKind::RateLimit
    } else if name == "error" || says(&["server", "api_error", "overloaded", "timeout", "conflict", "unavailable"]) {
        FailureKind::Server
    } else {
        FailureKind::Provider
    }
}

/// Usage in both of OpenAI's formats, which differ only in their names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    input_tokens: Option<u64>,
    prompt_tokens: Option<u64>,
    output_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    input_tokens_details: Option<TokenDetails>,
    prompt_tokens_details: Option<TokenDetails>,
    output_tokens_details: Option<TokenDetails>,
    completion_tokens_details: Option<TokenDetails>,
}

#[derive(Default, Deserialize)]
struct TokenDetails {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let input = tokens.prompt_tokens_details.or(tokens.input_tokens_details).unwrap_or_default();
        let output = tokens.completion_tokens_details.or(tokens.output_tokens_details).unwrap_or_default();
        let input_tokens = tokens.prompt_tokens.or(tokens.input_tokens).unwrap_or(0);
        // Some servers count a model's thinking in the total alone.
        let beyond_input = tokens.total_tokens.unwrap_or(0).saturating_sub(input_tokens);
        Self {
            input_tokens,
            output_tokens: tokens.completion_tokens.or(tokens.output_tokens).unwrap_or(0).max(beyond_input),
            reasoning_tokens: output.reasoning_tokens.unwrap_or(0),
            cache_read_tokens: input.cached_tokens.unwrap_or(0),
            cache_write_tokens: input.cache_write_tokens.unwrap_or(0),
            cost_microusd: None,
        }
    }
}

/// The live copy of a reply's text. The ledger holds the reply itself, so a log that cannot be written fails nothing.
pub struct Transcript(pub Redacting<Log>);

impl Transcript {
    pub fn say(&mut self, text: &str) {
        let _ = self.0.write_all(text.as_bytes());
    }
}
