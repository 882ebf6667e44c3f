//! HTTP as effects need it: a client that never sends twice, and the meaning of what goes wrong.

use std::collections::BTreeMap;
use std::error::Error;
use std::iter;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use rustls::crypto::CryptoProvider;
use url::Host;

use super::redact::Redactor;
use super::site::Site;
use crate::run::Failure;
use crate::workflow::TextOr;
use crate::workflow::schema::{Env, FailureKind, Network};

const CONNECT_SECONDS: u64 = 10;

/// All that tells one client from another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    encrypted: bool,
    proxied: bool,
    connect_timeout: Duration,
}

impl Link {
    pub fn new(url: &Url, network: &Network) -> Self {
        Self {
            encrypted: url.scheme() == "https",
            proxied: network.allow_proxy.unwrap_or(true) && !is_loopback(url),
            connect_timeout: Duration::from_secs(network.connect_timeout_seconds.unwrap_or(CONNECT_SECONDS)),
        }
    }

    /// Keeps no idle connection: one that had gone stale would look like a request that was lost on the way.
    pub fn client(self) -> Result<Client, Failure> {
        tls_provider();
        let mut builder = Client::builder()
            .user_agent(concat!("omatui/", env!("CARGO_PKG_VERSION")))
            .retry(reqwest::retry::never())
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .connect_timeout(self.connect_timeout);
        if !self.proxied {
            builder = builder.no_proxy();
        }
        if !self.encrypted {
            // A local model should work on a machine that has no certificates.
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| Failure::new(FailureKind::Io, format!("cannot set up HTTP: {}", cause(&error))))
    }
}

/// A client is kept because making one reads the system's certificates.
#[derive(Default)]
pub struct Clients(Mutex<BTreeMap<Link, Client>>);

impl Clients {
    pub fn get(&self, link: Link) -> Result<Client, Failure> {
        let mut clients = self.0.lock();
        let client = clients.get(&link).cloned().map_or_else(|| link.client(), Ok)?;
        Ok(clients.entry(link).or_insert(client).clone())
    }
}

/// A proxy could not reach this machine's own addresses, and would be shown whatever was meant for them.
pub fn is_loopback(url: &Url) -> bool {
    let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    match url.host() {
        Some(Host::Ipv4(address)) => is_own(address.into()),
        Some(Host::Ipv6(address)) => is_own(address.to_canonical()),
        Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        None => false,
    }
}

/// The cryptography behind all TLS. This also makes it the process's default, without which reqwest builds no client.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with only a C compiler")]
pub fn tls_provider() -> Arc<CryptoProvider> {
    let provider = rustls::crypto::ring::default_provider();
    let _ = provider.clone().install_default();
    provider.into()
}

pub fn parse_url(text: &str) -> Result<Url, Failure> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Failure::new(FailureKind::Validation, "its address is not an http:// or https:// URL"))
}

/// A URL without the parts that may hold a credential.
pub fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}

/// A workflow's `headers`, and what hides the secrets among them.
pub fn reveal_headers(site: &Site, headers: &Env) -> Result<(BTreeMap<String, String>, Redactor), Failure> {
    let mut revealed = site.reveal(headers)?;
    for (value, written) in revealed.values.values().zip(headers.values()) {
        // A server that quotes `Bearer TOKEN` back tends to leave the scheme out.
        if let (TextOr::Other(secret), Some((_scheme, token))) = (written, value.split_once(' ')) {
            revealed.redactor.hide(token, secret);
        }
    }
    Ok((revealed.values, revealed.redactor))
}

/// Of two headers with one name, the later wins.
pub fn header_map(headers: impl IntoIterator<Item = (String, String)>) -> Result<HeaderMap, Failure> {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let (Ok(key), Ok(mut value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value.trim())) else {
            let message = format!("the header {name} holds a line break, or another character that HTTP forbids");
            return Err(Failure::new(FailureKind::Validation, message));
        };
        value.set_sensitive(true);
        map.insert(key, value);
    }
    Ok(map)
}

/// The kind of failure that an HTTP status is, where it is not a success.
pub fn status_kind(status: u16) -> FailureKind {
    match status {
        429 => FailureKind::RateLimit,
        408 | 409 | 500.. => FailureKind::Server,
        _ => FailureKind::Provider,
    }
}

/// `Retry-After`, which is seconds or a date, in milliseconds from `now`.
pub fn retry_after(header: &str, now: SystemTime) -> Option<u64> {
    let wait = match header.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => httpdate::parse_http_date(header).ok()?.duration_since(now).unwrap_or_default(),
    };
    Some(wait.as_millis().try_into().unwrap_or(u64::MAX))
}

/// The innermost error, which is the one that says what happened, and does not quote the URL.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Wed, 21 Oct 2026 07:28:00 GMT").unwrap();
        for (header, millis) in [
            ("7", Some(7000)),
            ("0.25", Some(250)),
            ("Wed, 21 Oct 2026 07:28:30 GMT", Some(30_000)),
            ("Wed, 21 Oct 2026 07:00:00 GMT", Some(0)),
            ("-1", None),
            ("NaN", None),
            ("soon", None),
        ] {
            assert_eq!(retry_after(header, now), millis, "{header}");
        }
    }
}
