//! Tools on MCP servers, over stdio and streamable HTTP. A call is sent at most once.

mod child;
mod outcome;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::CallToolRequestParams;
use rustix::process::Pid;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use self::session::Session;
use super::kill::Kill;
use super::site::Site;
use crate::effects::process::CommandToRun;
use crate::run::{Answer, Ending, Failure, Invocation, McpCall, ToolOffer};
use crate::workflow::schema::{FailureKind, McpServer};
use crate::workflow::{Digest, TextOr, spelling, suggest};

const TIMEOUT_SECONDS: f64 = 120.0;

/// Where in a call's `_meta` agentctl's servers look for its idempotency key.
const KEY_FIELD: &str = "agentctl.dev/idempotency-key";

type Slot = Option<Session>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller<'a> {
    Agent,
    Step { idempotency_key: &'a str },
}

/// A run's sessions, one for each server, opened when first needed.
#[derive(Default)]
pub(super) struct Servers(Mutex<BTreeMap<Digest, Arc<tokio::sync::Mutex<Slot>>>>);

impl Servers {
    /// `note_group` is told the process group that will do the work, before the call is sent.
    pub async fn call(&self, site: &Site, call: &McpCall, note_group: impl FnOnce(Pid), kill: Kill) -> Ending {
        self.send(site, call, Caller::Agent, note_group, kill).await
    }

    /// The same for an `mcp.call` action, which is answered as a command that prints JSON is.
    pub async fn step(
        &self,
        site: &Site,
        server: &McpServer,
        step: CommandToRun<'_>,
        note_group: impl FnOnce(Pid),
        kill: Kill,
    ) -> Ending {
        let Invocation { program, stdin, timeout_seconds, .. } = step.invocation;
        let name = if let TextOr::Other(words) = program { words.last().cloned() } else { None };
        let arguments = spelling::parse(stdin.as_deref().unwrap_or("{}")).unwrap_or_default();
        let limits = server.timeout_seconds.into_iter().chain(*timeout_seconds);
        let call = McpCall {
            server: McpServer { timeout_seconds: limits.reduce(f64::min), ..server.clone() },
            name: name.unwrap_or_default(),
            arguments: spelling::plain(&arguments).into_owned(),
        };
        self.send(site, &call, Caller::Step { idempotency_key: step.idempotency_key }, note_group, kill).await
    }

    async fn send(
        &self,
        site: &Site,
        call: &McpCall,
        caller: Caller<'_>,
        note_group: impl FnOnce(Pid),
        mut kill: Kill,
    ) -> Ending {
        let Value::Object(arguments) = &call.arguments else {
            return Ending::Failed(Failure::new(FailureKind::Validation, "an MCP tool's arguments are an object"));
        };
        let (slot, client) = match self.open(site, &call.server, &mut kill).await {
            Ok(opened) => opened,
            Err(failure) => return Ending::Failed(failure),
        };
        // Calls to a process take turns, because the only sure way to stop one is to end the process.
        let turn = slot.as_ref().and_then(Session::group).map(note_group).and(Some(slot));
        let mut request = CallToolRequestParams::new(call.name.clone()).with_arguments(arguments.clone());
        if let Caller::Step { idempotency_key } = caller {
            request.meta.get_or_insert_default().insert(KEY_FIELD.to_owned(), idempotency_key.into());
        }
        let ending = match bounded(&call.server, &mut kill, client.peer().call_tool_once(request)).await {
            Ok(answer) => outcome::of_call(answer, caller, &client.redactor),
            Err(failure) => Ending::Unknown(failure),
        };
        if matches!(ending, Ending::Answered(_)) {
            return ending;
        }
        client.retire();
        let stderr = match turn.and_then(|mut slot| slot.take()) {
            Some(session) => session.end().await,
            None => String::new(),
        };
        match ending {
            Ending::Unknown(failure) => Ending::Unknown(failure.with_stderr(&stderr)),
            other => other,
        }
    }

    pub async fn describe(&self, site: &Site, server: &McpServer, name: &str, mut kill: Kill) -> Ending {
        let offer = async {
            let (_turn, client) = self.open(site, server, &mut kill).await?;
            let listed = bounded(server, &mut kill, client.peer().list_all_tools()).await.and_then(|listed| {
                listed.map_err(|error| outcome::failure("cannot list the MCP server's tools", &error, &client.redactor))
            });
            let tools = listed.inspect_err(|_| client.retire())?;
            let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
                let hint = suggest(name, tools.iter().map(|tool| &*tool.name));
                let message = format!("the MCP server has no tool `{name}`; {hint}");
                return Err(Failure::new(FailureKind::Validation, client.redactor.text(&message)));
            };
            Ok(ToolOffer {
                name: name.to_owned(),
                description: client.redactor.text(tool.description.as_deref().unwrap_or_default()),
                input_schema: client.redactor.value(Value::Object((*tool.input_schema).clone())),
            })
        };
        offer.await.map_or_else(Ending::Failed, |offer| Ending::Answered(Answer::Offer(offer)))
    }

    pub async fn close(&self) {
        let slots = std::mem::take(&mut *self.0.lock()).into_values();
        let sessions = slots.filter_map(|slot| slot.try_lock().ok()?.take());
        futures_util::future::join_all(sessions.map(Session::close)).await;
    }

    /// Takes the server's slot, with a session in it that is still good.
    async fn open(
        &self,
        site: &Site,
        server: &McpServer,
        kill: &mut Kill,
    ) -> Result<(OwnedMutexGuard<Slot>, Arc<session::Client>), Failure> {
        // Tools of one server may differ in their timeouts.
        let key = Digest::of(&McpServer { timeout_seconds: None, ..server.clone() });
        let slot = self.0.lock().entry(key).or_default().clone();
        let mut slot = slot.lock_owned().await;
        if let Some(stale) = slot.take_if(|session| !session.client.is_usable()) {
            stale.end().await;
        }
        if kill.is_requested() {
            return Err(Failure::new(FailureKind::Cancelled, "cancelled before it was sent"));
        }
        let session = match slot.take() {
            Some(session) => session,
            None => bounded(server, kill, Session::start(site, server)).await??,
        };
        let client = slot.insert(session).client.clone();
        Ok((slot, client))
    }
}

async fn bounded<T>(server: &McpServer, kill: &mut Kill, work: impl Future<Output = T>) -> Result<T, Failure> {
    let seconds = server.timeout_seconds.unwrap_or(TIMEOUT_SECONDS);
    tokio::select! {
        biased;
        done = tokio::time::timeout(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX), work) => {
            done.map_err(|_| Failure::new(FailureKind::Timeout, format!("the MCP server gave no answer in {seconds} s")))
        }
        () = kill.requested() => Err(Failure::new(FailureKind::Cancelled, "killed while waiting for the MCP server")),
    }
}
