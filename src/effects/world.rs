//! Performs the core's orders, each by the means that its call needs.

use std::path::PathBuf;

use super::a2a::Delegation;
use super::acp::{Liaison, Surroundings};
use super::http::Clients;
use super::kill::Kill;
use super::mcp::Servers;
use super::model::Models;
use super::process::{CommandToRun, Custody, GroupJournal, LogPaths};
use super::remote::Remote;
use super::request::HttpCall;
use super::site::Site;
use super::{acp, extension, files};
use crate::run::{Answer, ByAgent, Call, Ending, Failure, Invocation, Order};
use crate::workflow::Peer;
use crate::workflow::schema::{FailureKind, McpServer};

/// The outside world, as one run sees it. Dropping it ends the MCP servers that it started.
pub struct World {
    journal: GroupJournal,
    remote: Remote,
    models: Models,
    servers: Servers,
    clients: Clients,
}

impl World {
    /// `journal` is the file in which the run's process groups are noted, for [`survivor`](super::survivor).
    pub fn new(journal: PathBuf) -> Self {
        let (remote, models, servers, clients) = Default::default();
        Self { journal: GroupJournal::new(journal), remote, models, servers, clients }
    }

    pub async fn perform(&self, site: &Site, order: &Order, logs: &LogPaths, kill: Kill, liaison: Liaison) -> Ending {
        let note_group = |group| _ = self.journal.record(order.effect.number, group);
        match &order.call {
            Call::Command(invocation) if let Some(ByAgent::Acp(turn)) = invocation.by_agent.as_deref() => {
                acp::run(
                    job(order, invocation),
                    turn,
                    Surroundings { site, journal: &self.journal, logs, liaison },
                    kill,
                )
                .await
            }
            Call::Command(invocation) if invocation.headers.is_some() => {
                let call = HttpCall::of_step(&self.clients, site, invocation, &order.idempotency_key);
                call.send(Some(&logs.stdout), kill).await
            }
            Call::Command(invocation) if let Some(peer) = invocation.peer.as_deref() => match peer {
                Peer::Extension(it) => {
                    extension::run(job(order, invocation), it, site, Custody::Effect(&self.journal), logs, kill).await
                }
                Peer::A2a(peer) => {
                    let delegation = Delegation { clients: &self.clients, site, peer, job: job(order, invocation) };
                    delegation.run(&logs.stderr, kill).await
                }
                Peer::Memory(..) => misdirected(&order.call),
                Peer::Mcp(server) => self.servers.step(site, server, job(order, invocation), note_group, kill).await,
            },
            Call::Command(invocation) => match &invocation.runs_on {
                Some(queue) => self.remote.run(job(order, invocation), queue, site, logs, kill).await,
                None => job(order, invocation).run(site, Custody::Effect(&self.journal), logs, kill).await,
            },
            Call::File(call) => {
                let (site, call) = (site.clone(), call.clone());
                let ending = tokio::task::spawn_blocking(move || files::perform(&site, &call)).await;
                ending.unwrap_or_else(|error| Ending::Unknown(Failure::new(FailureKind::Io, error.to_string())))
            }
            Call::Note(_) => Ending::Answered(Answer::Done),
            Call::Model(call) => self.models.ask(site, call, &logs.stdout, kill).await,
            Call::Mcp(call) => self.servers.call(site, call, note_group, kill).await,
            Call::Chore(_) => misdirected(&order.call),
        }
    }

    /// Gives its MCP servers the time to end as they would like to.
    pub async fn close(&self) {
        self.servers.close().await;
    }

    /// Asks an MCP server about one of its tools.
    pub async fn describe(&self, site: &Site, server: &McpServer, name: &str, kill: Kill) -> Ending {
        self.servers.describe(site, server, name, kill).await
    }

    /// Learns how a remote command ended that was under way when the run's last owner died. Starts nothing.
    pub async fn reattach(&self, site: &Site, order: &Order, logs: &LogPaths, kill: Kill) -> Ending {
        let Call::Command(invocation) = &order.call else { return misdirected(&order.call) };
        self.remote.reattach(job(order, invocation), site, logs, kill).await
    }
}

/// Runs a probe or a hook on this machine, and blocks. A probe's `order` is its effect's, with the probe as its program.
pub fn run_aside(site: &Site, order: &Order) -> Ending {
    let Call::Command(invocation) = &order.call else { return misdirected(&order.call) };
    let clients = Clients::default();
    let request = HttpCall::of_step(&clients, site, invocation, &order.idempotency_key);
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) if invocation.headers.is_some() => runtime.block_on(request.send(None, Kill::never())),
        Ok(runtime) => runtime.block_on(job(order, invocation).run_unlogged(site, Custody::Probe, Kill::never())),
        Err(error) => Ending::Failed(Failure::new(FailureKind::Io, format!("cannot start it: {error}"))),
    }
}

fn job<'a>(order: &'a Order, invocation: &'a Invocation) -> CommandToRun<'a> {
    CommandToRun { effect: &order.effect, task: &order.task, idempotency_key: &order.idempotency_key, invocation }
}

fn misdirected(call: &Call) -> Ending {
    Ending::Failed(Failure::new(FailureKind::Spawn, format!("`{call}` is not something that can be done here")))
}
