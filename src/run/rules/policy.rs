//! What a workflow's `policy` says of one call. Paths are fenced where they can be resolved, in `effects`.

use url::{Host, Url};

use crate::run::facts::{Call, Failure};
use crate::workflow::schema::{ApprovalMode, Env, FailureKind, McpServer, Policy, Risk, Safety, Secret};
use crate::workflow::shell::Interpreter;
use crate::workflow::{Peer, TextOr};

/// Refuses a call that the policy does not allow. `tool` is the name under which an agent made it.
pub fn permit(policy: &Policy, call: &Call, tool: Option<&str>) -> Result<(), Failure> {
    let allowed = match call {
        Call::Chore(chore) => chore.server().map_or(Ok(()), |server| permit_server(policy, server)),
        Call::Note(_) if tool.is_none() => Ok(()),
        Call::Model(model) => {
            listed("providers", Some(&policy.providers).filter(|list| !list.is_empty()), &model.provider_name)
                .and_then(|()| model.provider.endpoint().map_or(Ok(()), |url| permit_url(policy, url)))
        }
        _ => permit_tool(policy, call.operation(), tool).and_then(|()| match call {
            Call::Command(command)
                if let Some(((_, url), headers)) = command.request().zip(command.headers.as_ref()) =>
            {
                permit_url(policy, url).and_then(|()| permit_secrets(policy, headers))
            }
            Call::Command(command) if let Some(server) = command.server() => permit_server(policy, server),
            Call::Command(command) if let Some(Peer::A2a(peer)) = command.peer.as_deref() => {
                permit_url(policy, &peer.card_url).and_then(|()| permit_secrets(policy, &peer.headers))
            }
            Call::Command(command) if command.is_sent() => Ok(()),
            Call::Command(command) => match &command.program {
                TextOr::Text(script) => {
                    let names = Interpreter::of(command.shell.as_ref(), script).names();
                    let is_listed = |name: &&&str| policy.process_allowlist.iter().flatten().any(|it| it == **name);
                    permit_process(policy, names.iter().find(is_listed).or(names.first()).unwrap_or(&""), &command.env)
                }
                TextOr::Other(words) => permit_process(policy, words.first().map_or("", String::as_str), &command.env),
            },
            Call::Mcp(call) => permit_server(policy, &call.server),
            _ => Ok(()),
        }),
    };
    allowed.map_err(|why| denied(call.operation(), &why))
}

/// A write to working memory is no call, but the lists of tools govern it like one.
pub fn permit_memory_write(policy: &Policy) -> Result<(), Failure> {
    const OPERATION: &str = "memory.write";
    permit_tool(policy, OPERATION, None).map_err(|why| denied(OPERATION, &why))
}

/// Whether the policy wants an operator to see this call first.
pub fn wants_approval(policy: &Policy, call: &Call, safety: Safety, risk: Risk) -> bool {
    match (policy.approval, call) {
        (ApprovalMode::Never, _) | (_, Call::Chore(_) | Call::Note(_)) => false,
        // As in agentctl, an extension is a process whatever it declares.
        (ApprovalMode::Mutations, Call::Command(call)) if matches!(call.peer.as_deref(), Some(Peer::Extension(_))) => {
            true
        }
        (ApprovalMode::Mutations, _) => safety != Safety::None,
        (ApprovalMode::HighRisk, _) => risk >= Risk::High,
        (ApprovalMode::Always, _) => true,
    }
}

fn denied(operation: &str, why: &str) -> Failure {
    Failure::new(FailureKind::Policy, format!("policy denied {operation}: {why}"))
}

fn listed(key: &str, list: Option<&Vec<String>>, name: &str) -> Result<(), String> {
    let allowed = list.is_none_or(|list| list.iter().any(|entry| entry == name));
    if allowed { Ok(()) } else { Err(format!("`{name}` is not in `policy.{key}`")) }
}

fn permit_tool(policy: &Policy, operation: &str, tool: Option<&str>) -> Result<(), String> {
    let name = tool.unwrap_or(operation);
    let names_it = |entry: &String| entry == name || entry == operation;
    if policy.tools_deny.iter().any(names_it) {
        return Err(format!("`{name}` is in `policy.toolsDeny`"));
    }
    listed("toolsAllow", Some(&policy.tools_allow).filter(|list| !list.is_empty() && !list.iter().any(names_it)), name)
}

fn permit_process(policy: &Policy, program: &str, env: &Env) -> Result<(), String> {
    listed("processAllowlist", policy.process_allowlist.as_ref(), program.rsplit('/').next().unwrap_or(program))?;
    permit_secrets(policy, env)
}

fn permit_secrets(policy: &Policy, env: &Env) -> Result<(), String> {
    let allowlist = |name| listed("environmentAllowlist", policy.environment_allowlist.as_ref(), name);
    env.iter().try_for_each(|(name, value)| match value {
        TextOr::Other(Secret::Env(source)) => allowlist(name).or_else(|_| allowlist(source)),
        _ => Ok(()),
    })
}

fn permit_server(policy: &Policy, server: &McpServer) -> Result<(), String> {
    server.command.as_ref().map_or(Ok(()), |command| permit_process(policy, command, &server.env))?;
    server.url.as_ref().map_or(Ok(()), |url| permit_url(policy, url))
}

pub fn permit_url(policy: &Policy, url: &str) -> Result<(), String> {
    let url = Url::parse(url).map_err(|error| format!("`{url}` is not a URL: {error}"))?;
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let covers = |entry: &String| match entry.to_lowercase().strip_prefix("*.") {
        Some(domain) => host.strip_suffix(domain).is_some_and(|label| label.ends_with('.')),
        None => entry.eq_ignore_ascii_case(host) || entry.eq_ignore_ascii_case(&format!("{host}:{port}")),
    };
    listed("networkAllowlist", policy.network_allowlist.as_ref().filter(|list| !list.iter().any(covers)), host)?;
    let network = &policy.network;
    listed("network.allowedSchemes", Some(&network.allowed_schemes).filter(|list| !list.is_empty()), url.scheme())?;
    if !network.allowed_ports.is_empty() && !network.allowed_ports.contains(&port) {
        return Err(format!("{port} is not in `policy.network.allowedPorts`"));
    }
    let private = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_private() || address.is_link_local(),
        Some(Host::Ipv6(address)) => {
            address.is_loopback() || address.is_unique_local() || address.is_unicast_link_local()
        }
        _ => host == "localhost",
    };
    if private && network.allow_private == Some(false) {
        return Err(format!("`{host}` is a private address, and `policy.network.allowPrivate` is false"));
    }
    Ok(())
}
