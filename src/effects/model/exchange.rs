//! One request to a provider and its answer, in any format.

use std::collections::BTreeMap;
use std::io;
use std::time::SystemTime;

use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::{Response, Url, header};
use serde::Deserialize;
use sse_stream::SseStream;

use super::options;
use super::wire::{self, Complaint, Flow, Transcript, Wire};
use crate::effects::http::{self, Clients, Link};
use crate::run::{Failure, ModelCall, Reply};
use crate::workflow::schema::{FailureKind, Provider, ProviderKind};

/// The default of `policy.network.maxResponseBytes`. A stream spends some hundred bytes on each token.
const RESPONSE_BYTES: u64 = 64 << 20;

impl Clients {
    pub async fn exchange<W: Wire>(
        &self,
        call: &ModelCall,
        headers: BTreeMap<String, String>,
        key: Option<&str>,
        transcript: &mut Transcript,
    ) -> Result<Reply, Failure> {
        let mut url = address(&call.provider, W::PATH)?;
        W::aim(&mut url, call);
        let own_headers = W::headers(call, key).into_iter().map(|(name, value)| (name.to_owned(), value));
        let request = (self.get(Link::new(&url, &call.network))?.post(url.clone()))
            .json(&options::apply(W::request(call), &call.options, call.provider.kind))
            .headers(http::header_map(headers.into_iter().chain(own_headers))?);
        let response = request.send().await.map_err(|error| {
            let what = if error.is_connect() { "cannot connect to" } else { "no answer from" };
            Failure::new(FailureKind::Network, format!("{what} {}: {}", http::shown(&url), http::cause(&error)))
        })?;

        let limit = call.network.max_response_bytes.unwrap_or(RESPONSE_BYTES);
        if !response.status().is_success() {
            return Err(refusal(response, &call.provider, limit).await);
        }
        let content_type = header_text(&response, header::CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
        let mut reply = W::default();
        if content_type.contains("json") {
            reply.whole(&text(response, limit).await.map_err(broken)?)?;
            let reply = reply.finish(call).ok_or_else(|| wire::unreadable("it holds no answer"))?;
            transcript.say(&reply.text);
            return Ok(reply);
        }
        if content_type.contains("html") {
            let message = format!("{} is a web page; check the provider's `endpoint`", http::shown(&url));
            return Err(Failure::new(FailureKind::Provider, message));
        }
        let mut events = SseStream::from_bytes_stream(chunks(response, limit).map_ok(io::Cursor::new));
        while let Some(event) = events.try_next().await.map_err(torn)? {
            let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { continue };
            if reply.event(&data, transcript)? == Flow::Done {
                break;
            }
        }
        reply.finish(call).ok_or_else(|| Failure::new(FailureKind::Network, "the reply broke off before its end"))
    }
}

/// An endpoint may be a bare host, the API's base, or the whole address.
fn address(provider: &Provider, path: &str) -> Result<Url, Failure> {
    let mut url = http::parse_url(provider.endpoint().unwrap_or_default())?;
    let base = url.path().trim_end_matches('/');
    let (usual_base, version) = match (provider.kind, provider.api_version.as_deref()) {
        (ProviderKind::Anthropic, _) => ("/v1", None),
        (ProviderKind::Google, _) => ("/v1beta", None),
        (ProviderKind::AzureOpenai, version) => ("/openai/v1", version.or(Some("v1"))),
        (_, version) => ("/v1", version),
    };
    let base = if base.is_empty() { usual_base } else { base.strip_suffix(path).unwrap_or(base) };
    url.set_path(&format!("{base}{path}"));
    if let Some(version) = version {
        url.query_pairs_mut().append_pair("api-version", version);
    }
    Ok(url)
}

fn header_text(response: &Response, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// The body, which fails with `FileTooLarge` once it passes `limit`.
fn chunks(response: Response, limit: u64) -> impl Stream<Item = io::Result<Vec<u8>>> + Unpin {
    let mut size = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(http::cause(&error)))?;
        size += chunk.len() as u64;
        if size > limit {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("the reply is over {limit} bytes")));
        }
        Ok(chunk.into())
    })
}

async fn text(response: Response, limit: u64) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&chunks(response, limit).try_concat().await?).into_owned())
}

fn broken(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::FileTooLarge => {
            Failure::new(FailureKind::Limit, format!("{error}; `policy.network.maxResponseBytes` sets this"))
        }
        _ => Failure::new(FailureKind::Network, format!("the reply broke off before its end: {error}")),
    }
}

fn torn(error: sse_stream::Error) -> Failure {
    match error {
        sse_stream::Error::Body(error) => error.downcast().map_or_else(wire::unreadable, |error| broken(*error)),
        other => wire::unreadable(other),
    }
}

/// What a status other than success means, in the provider's own words.
async fn refusal(response: Response, provider: &Provider, limit: u64) -> Failure {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum ResponseBody {
        Wrapped { error: Complaint },
        Bare(Complaint),
    }

    let status = response.status();
    let retry_after = header_text(&response, header::RETRY_AFTER);
    let retry_after_ms = retry_after.and_then(|header| http::retry_after(header, SystemTime::now()));
    let advice = match (status.as_u16(), provider.credential()) {
        (401 | 403, Some(secret)) => format!(" (check the key in {secret})"),
        (401 | 403, None) => " (give the provider a `credential`)".to_owned(),
        (404, _) => format!(" (check the model's name, and the address {})", http::shown(response.url())),
        (300..=399, _) => " (redirects are not followed; make the new address the `endpoint`)".to_owned(),
        _ => String::new(),
    };
    let body = text(response, limit).await.unwrap_or_default();
    let (kind, said) = match serde_json::from_str(&body) {
        Ok(ResponseBody::Wrapped { error } | ResponseBody::Bare(error)) => {
            (error.is_about_quota().then_some(FailureKind::Provider), error.message())
        }
        Err(_) => (None, body),
    };
    let colon = if said.trim().is_empty() { "" } else { ": " };
    let message = format!("HTTP {}{advice}{colon}{said}", status.as_u16());
    Failure { retry_after_ms, ..Failure::new(kind.unwrap_or(http::status_kind(status.as_u16())), message) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_endpoint_is_a_host_a_base_or_the_whole_address() {
        for (endpoint, whole) in [
            ("http://host:8080", "http://host:8080/v1/responses"),
            ("http://host/v1/", "http://host/v1/responses"),
            ("http://host/v1/responses", "http://host/v1/responses"),
            ("http://host/responses", "http://host/responses"),
            ("https://host/openai/v1?tenant=a", "https://host/openai/v1/responses?tenant=a"),
        ] {
            let provider = serde_json::from_value(json!({"kind": "openai", "endpoint": endpoint})).unwrap();
            assert_eq!(address(&provider, "/responses").unwrap().as_str(), whole);
        }
    }
}
