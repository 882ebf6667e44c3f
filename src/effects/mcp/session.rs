//! A connection to one MCP server, from the handshake on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport};
use rmcp::{Peer, RoleClient};
use rustix::process::Pid;

use super::child::ServerChild;
use super::outcome;
use crate::effects::http::{self, Link};
use crate::effects::redact::Redactor;
use crate::effects::site::Site;
use crate::run::Failure;
use crate::workflow::schema::{FailureKind, McpServer};

const CLOSING: Duration = Duration::from_secs(2);

pub struct Session {
    pub client: Arc<Client>,
    child: Option<ServerChild>,
}

/// Shared by the calls under way, so that one that retires it does not cut the others off.
pub struct Client {
    service: RunningService<RoleClient, ClientConfig>,
    pub redactor: Redactor,
    retired: AtomicBool,
}

impl Session {
    pub async fn start(site: &Site, server: &McpServer) -> Result<Self, Failure> {
        match &server.url {
            Some(url) => Self::connect(site, server, url).await,
            None => Self::spawn(site, server).await,
        }
    }

    async fn connect(site: &Site, server: &McpServer, url: &str) -> Result<Self, Failure> {
        let url = http::parse_url(url)?;
        let (headers, redactor) = http::reveal_headers(site, &server.headers)?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        config.custom_headers.extend(http::header_map(headers)?.iter().map(|(key, it)| (key.clone(), it.clone())));
        // Left on, rmcp would send a call again in a new session.
        config.reinit_on_expired_session = false;
        let network = &site.policy.network;
        if let Some(limit) = network.max_response_bytes.and_then(|limit| usize::try_from(limit).ok()) {
            config = config.max_json_response_size(limit).max_sse_event_size(limit);
        }
        let transport = StreamableHttpClientTransport::with_client(Link::new(&url, network).client()?, config);
        match Client::greet(transport, any_lifecycle(), &redactor).await {
            Ok(client) => {
                // The list says which of a call's arguments must go in headers too. A server that gives none wants none.
                let _ = client.peer().list_all_tools().await;
                Ok(Self { client, child: None })
            }
            Err(error) => {
                Err(outcome::failure(&format!("cannot reach the MCP server {}", http::shown(&url)), &*error, &redactor))
            }
        }
    }

    /// Servers on older SDKs crash at a request that they do not know, so a second try begins with the handshake.
    async fn spawn(site: &Site, server: &McpServer) -> Result<Self, Failure> {
        match Self::spawn_with(site, server, any_lifecycle()).await {
            Err(_) => Self::spawn_with(site, server, ClientLifecycleMode::Initialize).await,
            started => started,
        }
    }

    async fn spawn_with(site: &Site, server: &McpServer, lifecycle: ClientLifecycleMode) -> Result<Self, Failure> {
        let env = site.reveal(&server.env)?;
        let words = Vec::from_iter(server.command.iter().chain(&server.args).cloned());
        let (child, pipes) = ServerChild::start(site, &words, &env.values, env.redactor.clone())?;
        match Client::greet(pipes, lifecycle, &env.redactor).await {
            Ok(client) => Ok(Self { client, child: Some(child) }),
            Err(error) => {
                let stderr = child.end(Duration::ZERO).await;
                let said = stderr.lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned);
                let why = said.unwrap_or_else(|| env.redactor.text(&http::cause(&*error)));
                let message =
                    format!("the MCP server {} did not start: {why}", server.command.as_deref().unwrap_or(""));
                Err(Failure::new(FailureKind::Spawn, message).with_stderr(&stderr))
            }
        }
    }

    pub fn group(&self) -> Option<Pid> {
        self.child.as_ref()?.group()
    }

    /// Returns the last of what its process, if it has one, wrote to standard error.
    pub async fn end(self) -> String {
        drop(self.client);
        match self.child {
            Some(child) => child.end(Duration::ZERO).await,
            None => String::new(),
        }
    }

    /// Ends it as the protocol asks: an HTTP session by a request, and a process by closing its input and waiting.
    pub async fn close(self) {
        if let Some(mut client) = Arc::into_inner(self.client) {
            let _ = client.service.close_with_timeout(CLOSING).await;
        }
        if let Some(child) = self.child {
            child.end(CLOSING).await;
        }
    }
}

/// Speaks the stateless protocol to a server that knows it, and shakes hands with any other.
fn any_lifecycle() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    }
}

impl Client {
    async fn greet<E, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        lifecycle: ClientLifecycleMode,
        redactor: &Redactor,
    ) -> Result<Arc<Self>, Box<ClientInitializeError>>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let omatui = Implementation::new("omatui", env!("CARGO_PKG_VERSION"));
        let greeting = ClientConfig::new(ClientCapabilities::default(), omatui)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
            .serve_with_lifecycle(transport, lifecycle);
        let service = greeting.await.map_err(|error| match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => fallback,
            other => Box::new(other),
        })?;
        Ok(Arc::new(Self { service, redactor: redactor.clone(), retired: AtomicBool::new(false) }))
    }

    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    /// Makes the next call open a new session.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    pub fn is_usable(&self) -> bool {
        !self.retired.load(Ordering::Relaxed) && !self.peer().is_transport_closed()
    }
}
