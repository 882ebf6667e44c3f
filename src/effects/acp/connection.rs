//! JSON-RPC with an agent, one message to a line, while it may ask for permission, run out of time or be cancelled.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::Instant;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::Liaison;
use super::updates::Transcript;
use crate::effects::kill::Kill;
use crate::effects::redact::Redactor;
use crate::run::{AgentWord, Failure};
use crate::workflow::limits;
use crate::workflow::schema::{FailureKind, Permission};

/// How long an agent has to end its turn once it is cancelled, and to exit once its input is closed.
pub const GRACE: Duration = Duration::from_secs(2);
/// For a program that is no such agent, and so never answers.
const GREETING: Duration = Duration::from_secs(120);
const METHOD_NOT_FOUND: i32 = -32601;

/// Why a call has no result.
pub enum Halt {
    /// The agent itself said why.
    Refused(String),
    Gone,
    TimedOut,
    Cancelled,
}

pub struct Connection {
    input: ChildStdin,
    output: FramedRead<ChildStdout, LinesCodec>,
    pub transcript: Transcript,
    permission: Permission,
    liaison: Liaison,
    /// The requests for permission that have no answer yet. The first is with the operator.
    asked: VecDeque<Value>,
    /// It runs down only while nothing is asked.
    time_left: Duration,
    kill: Kill,
    calls: u64,
    /// Updates before the prompt repeat what a session that is loaded has said.
    pub is_prompted: bool,
}

impl Connection {
    pub fn new(
        (input, output): (ChildStdin, ChildStdout),
        transcript: Transcript,
        permission: Permission,
        liaison: Liaison,
        seconds: Option<f64>,
        kill: Kill,
    ) -> Self {
        let time_left = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).unwrap_or(Duration::MAX);
        let output = FramedRead::new(output, LinesCodec::new_with_max_length(limits::OUTPUT_BYTES as usize));
        Self {
            input,
            output,
            transcript,
            permission,
            liaison,
            asked: VecDeque::new(),
            time_left,
            kill,
            calls: 0,
            is_prompted: false,
        }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value, Halt> {
        self.calls += 1;
        self.send(json!({ "id": self.calls, "method": method, "params": params })).await?;
        self.result().await
    }

    pub async fn prompt(&mut self, session: &str, text: &str) -> Result<(), Halt> {
        (self.liaison.tell)(AgentWord::Session(session.to_owned()));
        self.is_prompted = true;
        let prompt = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": text }] });
        match self.call("session/prompt", prompt).await {
            Ok(result) if result["stopReason"] == "end_turn" => Ok(()),
            Ok(result) => {
                Err(Halt::Refused(format!("the agent stopped short, for the reason {}", result["stopReason"])))
            }
            Err(halt @ (Halt::TimedOut | Halt::Cancelled)) => {
                let _ = tokio::time::timeout(GRACE, self.cancel(session)).await;
                Err(halt)
            }
            Err(halt) => Err(halt),
        }
    }

    /// Closes the agent's input.
    pub fn hang_up(self) -> Transcript {
        self.transcript
    }

    async fn cancel(&mut self, session: &str) -> Result<Value, Halt> {
        (self.kill, self.time_left, self.permission) = (Kill::never(), GRACE, Permission::Reject);
        self.send(json!({ "method": "session/cancel", "params": { "sessionId": session } })).await?;
        while let Some(request) = self.asked.pop_front() {
            self.send(json!({ "id": request["id"], "result": { "outcome": { "outcome": "cancelled" } } })).await?;
        }
        self.result().await
    }

    /// Sees to whatever comes until the latest call has its result.
    async fn result(&mut self) -> Result<Value, Halt> {
        loop {
            let (since, is_asking) = (Instant::now(), !self.asked.is_empty());
            let patience = if self.is_prompted { self.time_left } else { self.time_left.min(GREETING) };
            let line = tokio::select! {
                biased;
                () = self.kill.requested() => return Err(Halt::Cancelled),
                Some(is_granted) = self.liaison.answers.recv(), if is_asking => {
                    self.answer_first(is_granted).await?;
                    continue;
                }
                () = tokio::time::sleep(patience), if !is_asking => return Err(Halt::TimedOut),
                line = self.output.next() => line.and_then(Result::ok).ok_or(Halt::Gone)?,
            };
            if !is_asking {
                self.time_left = self.time_left.saturating_sub(since.elapsed());
            }
            // Some agents print a banner before they speak the protocol.
            let Ok(message @ Value::Object(_)) = serde_json::from_str(&line) else { continue };
            match (message["method"].as_str(), &message["id"]) {
                (None, id) if *id != self.calls => {}
                (None, _) if message["error"].is_null() => return Ok(message["result"].clone()),
                (None, _) => return Err(Halt::Refused(complaint(&message["error"]))),
                (Some("session/update"), _) if self.is_prompted => self.transcript.update(&message["params"]["update"]),
                (Some(_), Value::Null) => {}
                (Some("session/request_permission"), _) => self.consider(message).await?,
                (Some(method), id) => {
                    let error =
                        json!({ "code": METHOD_NOT_FOUND, "message": format!("omatui does not offer {method}") });
                    self.send(json!({ "id": id, "error": error })).await?;
                }
            }
        }
    }

    async fn consider(&mut self, request: Value) -> Result<(), Halt> {
        self.asked.push_back(request);
        match self.permission {
            Permission::Ask if self.asked.len() == 1 => self.ask_first(),
            Permission::Ask => {}
            settled => self.answer_first(settled == Permission::Allow).await?,
        }
        Ok(())
    }

    fn ask_first(&mut self) {
        if let Some(request) = self.asked.front() {
            (self.liaison.tell)(AgentWord::Request(self.transcript.request(&request["params"]["toolCall"])));
        }
    }

    /// A yes is for this call alone, so an option that allows more is never taken for it.
    async fn answer_first(&mut self, is_granted: bool) -> Result<(), Halt> {
        let Some(request) = self.asked.pop_front() else { return Ok(()) };
        let kinds: &[&str] = match (is_granted, self.permission) {
            (true, Permission::Allow) => &["allow_once", "allow_always"],
            (true, _) => &["allow_once"],
            (false, _) => &["reject_once", "reject_always"],
        };
        let options = || request["params"]["options"].as_array().into_iter().flatten();
        let chosen = kinds.iter().find_map(|kind| options().find(|option| option["kind"] == *kind));
        let outcome = match chosen {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        let title = self.transcript.request(&request["params"]["toolCall"]).title;
        self.transcript
            .line(&format!("{}: {title}", if is_granted && chosen.is_some() { "allowed" } else { "rejected" }));
        self.send(json!({ "id": request["id"], "result": { "outcome": outcome } })).await?;
        self.ask_first();
        Ok(())
    }

    async fn send(&mut self, mut message: Value) -> Result<(), Halt> {
        message["jsonrpc"] = "2.0".into();
        let line = format!("{message}\n");
        tokio::select! {
            sent = tokio::time::timeout(self.time_left, self.input.write_all(line.as_bytes())) => {
                sent.map_err(|_| Halt::TimedOut)?.map_err(|_| Halt::Gone)
            }
            () = self.kill.requested() => Err(Halt::Cancelled),
        }
    }
}

fn complaint(error: &Value) -> String {
    let detail = Some(&error["data"]).filter(|it| !it.is_null()).map(|data| format!(" ({data})")).unwrap_or_default();
    format!("{}{detail}", error["message"].as_str().unwrap_or("it reported an error"))
}

impl Halt {
    /// `stderr` is the end of what the agent wrote there.
    pub fn failure(self, redactor: &Redactor, stderr: &str) -> Failure {
        let said = stderr.lines().rfind(|line| !line.trim().is_empty()).map(|line| format!(": {line}"));
        let (kind, message) = match self {
            Self::Refused(why) => (FailureKind::Provider, format!("the agent refused: {}", redactor.text(&why))),
            Self::Gone => {
                (FailureKind::Signal, format!("the agent ended without an answer{}", said.unwrap_or_default()))
            }
            Self::TimedOut => (FailureKind::Timeout, "the agent gave no answer in time".to_owned()),
            Self::Cancelled => (FailureKind::Cancelled, "the agent was cancelled".to_owned()),
        };
        Failure::new(kind, message).with_stderr(stderr)
    }
}
