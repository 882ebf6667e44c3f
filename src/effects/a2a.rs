//! Gives a message to an agent that speaks A2A 1.0 over JSON-RPC, and follows the task that it becomes.
//!
//! The message is sent once. Whatever goes wrong after the peer may have it leaves the delegation in doubt.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::http::{self, Clients};
use super::kill::Kill;
use super::process::{CommandToRun, Log};
use super::request::HttpCall;
use super::site::Site;
use crate::run::{Answer, Captured, Ending, Exited, Failure, Flaw, Invocation};
use crate::workflow::schema::{A2aPeer, FailureKind};
use crate::workflow::template::as_text;
use crate::workflow::{TextOr, spelling, task_state};

const CANCEL_WITHIN: Duration = Duration::from_secs(5);

pub struct Delegation<'a> {
    pub clients: &'a Clients,
    pub site: &'a Site,
    pub peer: &'a A2aPeer,
    pub job: CommandToRun<'a>,
}

/// Where a peer's card says that requests go.
#[derive(Clone)]
struct Interface {
    url: Url,
    tenant: Option<Value>,
}

/// JSON from the peer, and how it differs from what was sent.
struct Reply {
    value: Value,
    altered: Option<Box<Flaw>>,
}

/// A request that gave no result.
enum Fault {
    /// The peer did nothing with it.
    Refused(Failure),
    Unanswered(Failure),
}

/// How far a delegation has got, which says what it means to stop there.
enum Stage {
    Discovering,
    Sending,
    Following { interface: Interface, task: String },
}

impl Delegation<'_> {
    /// The peer's name for the task goes to `log` at once, so that it can be looked up after a crash.
    pub async fn run(&self, log: &Path, mut kill: Kill) -> Ending {
        let (seconds, mut stage) = (self.limit_seconds(), Stage::Discovering);
        let mut failure = tokio::select! {
            biased;
            () = kill.requested() => Failure::new(FailureKind::Cancelled, "killed"),
            ended = timeout(Duration::from_secs_f64(seconds), self.delegate(log, &mut stage)) => match ended {
                Ok(Ok(exited)) => return Ending::Answered(Answer::Exited(exited)),
                Ok(Err(Fault::Refused(failure))) => return Ending::Failed(failure),
                Ok(Err(Fault::Unanswered(failure))) => return Ending::Unknown(failure),
                Err(_) => Failure::new(FailureKind::Timeout, format!("no result within {seconds} s")),
            },
        };
        if let Stage::Following { interface, task } = &stage {
            let answer = timeout(CANCEL_WITHIN, self.call(interface, "CancelTask", json!({ "id": task }))).await;
            let is_over = matches!(answer, Ok(Ok(reply)) if task_state(&reply.value) == "canceled");
            let fate = if is_over { "has been cancelled" } else { "may still be running" };
            failure.message += &format!("; the peer's task {task} {fate}");
        }
        if matches!(stage, Stage::Discovering) { Ending::Failed(failure) } else { Ending::Unknown(failure) }
    }

    fn limit_seconds(&self) -> f64 {
        self.job.invocation.timeout_seconds.unwrap_or_else(|| self.peer.limit_seconds())
    }

    async fn delegate(&self, log: &Path, stage: &mut Stage) -> Result<Exited, Fault> {
        let interface = self.discover().await.map_err(|fault| Fault::Refused(fault.about("the peer's card")))?;
        let with = spelling::parse(self.job.invocation.stdin.as_deref().unwrap_or_default()).unwrap_or_default();
        // A peer may drop a message whose id it has seen, so two must never share the id "null".
        let id = Some(&with["messageId"]).filter(|id| !id.is_null()).map(as_text).filter(|id| !id.trim().is_empty());
        let id = id.as_deref().unwrap_or(self.job.idempotency_key);
        let message = json!({ "messageId": id, "role": "ROLE_USER", "parts": [{ "text": as_text(&with["message"]) }] });
        // Otherwise the peer names the task only when it is over, and until then it could not be cancelled.
        let params = json!({ "message": message, "configuration": { "returnImmediately": true } });
        *stage = Stage::Sending;
        let reply = self.call(&interface, "SendMessage", params).await?.within("task");
        if reply.value.get("status").is_none() {
            let reply = reply.within("message");
            let is_message = reply.value["parts"].is_array();
            return if is_message { Ok(reply.into()) } else { Err(garbled("is neither a task nor a message")) };
        }
        let task = reply.value["id"].as_str().ok_or_else(|| garbled("is a task with no `id`"))?.to_owned();
        // A failure names it too, so little is lost if this cannot be written.
        let _ = writeln!(Log::at(log), "The peer has this as its task {task}.");
        *stage = Stage::Following { interface: interface.clone(), task: task.clone() };
        self.follow(&interface, &task, reply, log).await.map_err(|fault| {
            let failure = fault.into_failure();
            Fault::Unanswered(Failure { message: format!("{} (the peer's task {task})", failure.message), ..failure })
        })
    }

    async fn discover(&self) -> Result<Interface, Fault> {
        let card_url = http::parse_url(&self.peer.card_url).map_err(Fault::Refused)?;
        let card = self.request("GET", &card_url, None).await?.value;
        let is_spoken = |it: &&Value| {
            let binding = it["protocolBinding"].as_str().unwrap_or_default();
            binding.eq_ignore_ascii_case("JSONRPC") && it["protocolVersion"] == A2aPeer::VERSION
        };
        let unusable = |why: String| Fault::Refused(Failure::new(FailureKind::Validation, why));
        let offered = card["supportedInterfaces"].as_array().into_iter().flatten().find(is_spoken);
        let offered = offered.ok_or_else(|| unusable(format!("it offers no JSON-RPC of A2A {}", A2aPeer::VERSION)))?;
        let url = http::parse_url(offered["url"].as_str().unwrap_or_default()).map_err(Fault::Refused)?;
        // The policy has allowed only the card's server, and the headers are meant for no other.
        if url.origin() != card_url.origin() {
            let there = url.origin().ascii_serialization();
            return Err(unusable(format!("it sends requests to {there}; if you trust that, put it in `cardUrl`")));
        }
        Ok(Interface { url, tenant: offered.get("tenant").cloned() })
    }

    /// Asks about the task until it is over, and less often as it goes on. Asking changes nothing, so it can be repeated.
    async fn follow(&self, interface: &Interface, task: &str, mut reply: Reply, log: &Path) -> Result<Exited, Fault> {
        let (began, mut is_answering) = (Instant::now(), true);
        loop {
            let (state, said) = (task_state(&reply.value), said_in(&reply.value));
            match state.as_str() {
                "completed" => return Ok(reply.into()),
                // It may have done part of its work, as a command that fails may.
                "failed" | "rejected" | "canceled" => return Err(unanswered(format!("the peer says {state}{said}"))),
                "input_required" | "auth_required" => {
                    return Err(unanswered(format!("the peer asks what omatui cannot answer{said}")));
                }
                _ => sleep(Duration::from_secs_f64(self.peer.poll_seconds()).max(began.elapsed() / 20)).await,
            }
            match self.call(interface, "GetTask", json!({ "id": task })).await {
                Ok(latest) => (reply, is_answering) = (latest.within("task"), true),
                Err(fault) if fault.may_pass() => {
                    let failure = fault.about("The peer is not answering, and will be asked again");
                    if std::mem::take(&mut is_answering) {
                        let _ = writeln!(Log::at(log), "{failure}");
                    }
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    async fn call(&self, interface: &Interface, method: &str, mut params: Value) -> Result<Reply, Fault> {
        if let Some(tenant) = &interface.tenant {
            params["tenant"] = tenant.clone();
        }
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let reply = self.request("POST", &interface.url, Some(body)).await?;
        match &reply.value["error"] {
            Value::Null if reply.value["result"].is_object() => Ok(reply.within("result")),
            Value::Null => Err(garbled("has no result")),
            // No code proves that nothing ran: the protocol's own server says "parse error" of JSON that its agent reads.
            error => Err(unanswered(format!("the peer answered: {}", as_text(&error["message"])))),
        }
    }

    /// Sent as an `http` step's is, with the same masking and limits.
    async fn request(&self, method: &str, url: &Url, body: Option<Value>) -> Result<Reply, Fault> {
        let mut headers = self.peer.headers.clone();
        let of_body = body.as_ref().map(|_| ("Content-Type", "application/json"));
        for (name, value) in of_body.into_iter().chain([("A2A-Version", A2aPeer::VERSION)]) {
            headers.insert(name.to_owned(), TextOr::Text(value.to_owned()));
        }
        let invocation = &Invocation {
            headers: Some(headers),
            // A peer that answers with a message does all its work first.
            timeout_seconds: body.as_ref().filter(|it| it["method"] == "SendMessage").map(|_| self.limit_seconds()),
            stdin: body.map(|body| body.to_string()),
            ..Invocation::new(TextOr::Other(vec![method.to_owned(), url.to_string()]))
        };
        let call = HttpCall { clients: self.clients, site: self.site, invocation, idempotency_key: None, is_refusal };
        match call.send(None, Kill::never()).await {
            Ending::Answered(Answer::Exited(Exited { stdout, .. })) => match stdout.cut_from {
                Some(_) => Err(garbled("is over the limit on a response's size")),
                None => {
                    let value = spelling::parse(&stdout.text).map_err(|why| garbled(&format!("is not JSON: {why}")))?;
                    Ok(Reply { value, altered: stdout.altered })
                }
            },
            Ending::Failed(failure) => Err(Fault::Refused(failure)),
            Ending::Unknown(failure) => Err(Fault::Unanswered(failure)),
            _ => Err(garbled("is missing")),
        }
    }
}

impl Reply {
    /// What it has under `key`, or else all of it. Peers differ in whether they wrap a task.
    fn within(mut self, key: &str) -> Self {
        let inner = self.value.get_mut(key).map(Value::take);
        Self { value: inner.unwrap_or(self.value), ..self }
    }
}

impl From<Reply> for Exited {
    fn from(Reply { value, altered }: Reply) -> Self {
        Self { stdout: Captured { altered, ..spelling::json(&value).into() }, ..Self::default() }
    }
}

impl Fault {
    fn may_pass(&self) -> bool {
        let (Self::Refused(failure) | Self::Unanswered(failure)) = self;
        failure.is_transient() || failure.kind == FailureKind::Timeout
    }

    fn into_failure(self) -> Failure {
        let (Self::Refused(failure) | Self::Unanswered(failure)) = self;
        failure
    }

    fn about(self, what: &str) -> Failure {
        let failure = self.into_failure();
        Failure { message: format!("{what}: {}", failure.message), ..failure }
    }
}

/// A server gives these at its door. Any other status may stand for an error in the middle of the work.
fn is_refusal(status: u16) -> bool {
    matches!(status, 401 | 403 | 405 | 413 | 415 | 429)
}

fn garbled(how: &str) -> Fault {
    unanswered(format!("the reply {how}"))
}

fn unanswered(message: String) -> Fault {
    Fault::Unanswered(Failure::new(FailureKind::Provider, message))
}

/// The words that come with a task's state, after a colon.
fn said_in(task: &Value) -> String {
    let parts = task["status"]["message"]["parts"].as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str()).flat_map(|text| [": ", text]).collect()
}
