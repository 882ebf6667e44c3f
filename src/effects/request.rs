//! Sends the request of an `http` step, and says what its reply, or the lack of one, means.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_LENGTH, LOCATION, RETRY_AFTER};
use reqwest::{Method, Response, Url};

use super::http::{self, Clients, Link};
use super::kill::Kill;
use super::redact::Redactor;
use super::site::Site;
use crate::effects::process::Log;
use crate::run::rules::policy;
use crate::run::{Answer, Ending, Exited, Failure, Flaw, Invocation, ReplyHead};
use crate::workflow::limits;
use crate::workflow::schema::FailureKind;

const TIMEOUT_SECONDS: f64 = 300.0;
const MOST_REDIRECTS: usize = 10;
/// Bytes of a refusal's body that its failure quotes.
const QUOTED_BYTES: usize = 300;

pub struct HttpCall<'a> {
    pub clients: &'a Clients,
    pub site: &'a Site,
    pub invocation: &'a Invocation,
    pub idempotency_key: Option<&'a str>,
    /// Whether an error's status proves that nothing was applied.
    pub is_refusal: fn(u16) -> bool,
}

impl<'a> HttpCall<'a> {
    pub fn of_step(clients: &'a Clients, site: &'a Site, invocation: &'a Invocation, idempotency_key: &'a str) -> Self {
        let is_refusal = |status| (400..500).contains(&status) && http::status_kind(status) != FailureKind::Server;
        Self { clients, site, invocation, idempotency_key: Some(idempotency_key), is_refusal }
    }

    /// The body of a reply that is no success goes to `log`.
    pub async fn send(self, log: Option<&Path>, mut kill: Kill) -> Ending {
        if kill.is_requested() {
            return Ending::Failed(Failure::new(FailureKind::Cancelled, "cancelled before it started"));
        }
        let seconds = self.invocation.timeout_seconds.unwrap_or(TIMEOUT_SECONDS);
        let timed_out = |_| Ending::Unknown(Failure::new(FailureKind::Timeout, format!("no reply within {seconds} s")));
        tokio::select! {
            ended = tokio::time::timeout(Duration::from_secs_f64(seconds), self.exchange(log)) => {
                ended.map_or_else(timed_out, |ended| ended.unwrap_or_else(Ending::Failed))
            }
            () = kill.requested() => Ending::Unknown(Failure::new(FailureKind::Cancelled, "killed while it was under way")),
        }
    }

    /// An error is something that kept the request from being applied.
    async fn exchange(&self, log: Option<&Path>) -> Result<Ending, Failure> {
        let wrong = || Failure::new(FailureKind::Validation, "this is not a request");
        let ((method, url), written) =
            self.invocation.request().zip(self.invocation.headers.as_ref()).ok_or_else(wrong)?;
        let (method, mut url) = (Method::from_bytes(method.as_bytes()).map_err(|_| wrong())?, http::parse_url(url)?);
        let (only_reads, (own, redactor)) =
            (matches!(method, Method::GET | Method::HEAD), http::reveal_headers(self.site, written)?);
        let key =
            self.idempotency_key.filter(|_| !only_reads).map(|key| ("Idempotency-Key".to_owned(), key.to_owned()));
        let mut headers = http::header_map(key.into_iter().chain(own))?;
        for _ in 0..=MOST_REDIRECTS {
            let client = self.clients.get(Link::new(&url, &self.site.policy.network))?;
            let mut request = client.request(method.clone(), url.clone()).headers(headers.clone());
            // Some servers refuse a POST that does not say how long its body is.
            if !only_reads {
                let body = self.invocation.stdin.clone().unwrap_or_default();
                request = if body.is_empty() { request.header(CONTENT_LENGTH, 0) } else { request.body(body) };
            }
            let response = match request.send().await {
                Ok(response) => response,
                Err(error) if error.is_connect() || error.is_builder() => return Err(unreached(&url, &error)),
                Err(error) => return Ok(broken(&error)),
            };
            let Some(next) = redirect(&url, &response).filter(|_| only_reads) else {
                return Ok(self.read(response, &redactor, log).await);
            };
            let denied =
                |why| Failure::new(FailureKind::Policy, redactor.text(&format!("policy denied a redirect: {why}")));
            policy::permit_url(&self.site.policy, next.as_str()).map_err(denied)?;
            // Any header may be a credential, which is meant for one server only.
            if next.origin() != url.origin() {
                headers.clear();
            }
            url = next;
        }
        Err(Failure::new(FailureKind::Http, format!("it was redirected more than {MOST_REDIRECTS} times")))
    }

    async fn read(&self, mut response: Response, redactor: &Redactor, log: Option<&Path>) -> Ending {
        let limit = self.site.policy.network.max_response_bytes.unwrap_or(limits::OUTPUT_BYTES);
        let (status, head, mut bytes) = (response.status(), head_of(&response, redactor), Vec::new());
        while bytes.len() as u64 <= limit {
            match response.chunk().await {
                Ok(Some(chunk)) => bytes.extend(chunk),
                Err(error) if status.is_success() => return broken(&error),
                Ok(None) | Err(_) => break,
            }
        }
        let mut body = redactor.captured(&String::from_utf8_lossy(&bytes));
        if bytes.len() as u64 > limit {
            body.cut_to(limits::CAPTURE_BYTES.min(limit) as usize, false);
            body.cut_from = Some(response.content_length().unwrap_or(0).max(bytes.len() as u64));
        } else if str::from_utf8(&bytes).is_err() {
            body.altered.get_or_insert(Flaw::NotUtf8.into());
        }
        if status.is_success() {
            return Ending::Answered(Answer::Exited(Exited {
                stdout: body,
                head: Some(head.into()),
                ..Exited::default()
            }));
        }
        // The failure quotes it too, so little is lost if this cannot be written.
        let _ = log.filter(|_| !body.text.is_empty()).map(|log| Log::at(log).write_all(body.text.as_bytes()));
        let words = Vec::from_iter(body.text.split_whitespace().take(QUOTED_BYTES)).join(" ");
        let quoted =
            if words.is_empty() { words } else { format!(": {}", &words[..words.floor_char_boundary(QUOTED_BYTES)]) };
        let kind = Some(http::status_kind(status.as_u16()))
            .filter(|it| *it != FailureKind::Provider)
            .unwrap_or(FailureKind::Http);
        let retry_after_ms =
            head.headers.get(RETRY_AFTER.as_str()).and_then(|it| http::retry_after(it, SystemTime::now()));
        let failure = Failure {
            retry_after_ms,
            ..Failure::new(kind, format!("answered {status}{quoted}")).with_stderr(&body.text)
        };
        if (self.is_refusal)(status.as_u16()) { Ending::Failed(failure) } else { Ending::Unknown(failure) }
    }
}

fn head_of(response: &Response, redactor: &Redactor) -> ReplyHead {
    let joined = |name: &reqwest::header::HeaderName| {
        let values = response.headers().get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), redactor.text(&Vec::from_iter(values).join(", ")))
    };
    ReplyHead { status: response.status().as_u16(), headers: response.headers().keys().map(joined).collect() }
}

fn redirect(from: &Url, response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    from.join(location.to_str().ok()?).ok().filter(|to| matches!(to.scheme(), "http" | "https"))
}

fn unreached(url: &Url, error: &reqwest::Error) -> Failure {
    Failure::new(
        FailureKind::Network,
        format!("cannot reach {}: {}", url.origin().ascii_serialization(), http::cause(error)),
    )
}

fn broken(error: &reqwest::Error) -> Ending {
    Ending::Unknown(Failure::new(FailureKind::Network, format!("its reply broke off: {}", http::cause(error))))
}
