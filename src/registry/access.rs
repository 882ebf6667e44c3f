//! How to reach a PostgreSQL server, as libpq reads a URL and its variables.

use std::error::Error;
use std::iter;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::error::RegistryError;
use crate::effects::tls_provider;

/// Where Debian's servers and PostgreSQL's own builds put their sockets.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// A [`RegistryError`], or any other reason why the server could not be used.
pub type Fault = Box<dyn Error + Send + Sync>;

pub struct Access {
    config: Config,
    mode: String,
    /// A PEM file of the only authorities to trust, or `system`.
    root_certificate: Option<String>,
}

impl Access {
    pub fn of(url: &Url, variable: impl Fn(&str) -> Option<String>) -> Result<Self, RegistryError> {
        let setting = |key: &str, name| {
            let given = url.query_pairs().find(|(it, _)| it == key).map(|(_, value)| value.into_owned());
            given.or_else(|| variable(name)).filter(|it| !it.is_empty())
        };
        let root_certificate = setting("sslrootcert", "PGSSLROOTCERT");
        let fallback = if root_certificate.as_deref() == Some("system") { "verify-full" } else { "prefer" };
        let mode = setting("sslmode", "PGSSLMODE").unwrap_or(fallback.to_owned());
        let is_ours = |pair: &&str| pair.is_empty() || pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let mut plain = url.clone();
        plain.set_query(Some(
            &Vec::from_iter(url.query().unwrap_or_default().split('&').filter(|it| !is_ours(it))).join("&"),
        ));
        let mut config: Config = plain.as_str().parse().map_err(|error| RegistryError::Address(causes(&error)))?;
        if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            let usual = || SOCKET_FOLDERS.into_iter().find(|it| Path::new(it).is_dir()).map(str::to_owned);
            variable("PGHOST").or_else(usual).into_iter().for_each(|host| _ = config.host(host));
        }
        let is_local =
            config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(|it| matches!(it, Host::Unix(_)));
        let tls = match mode.as_str() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            other => return Err(RegistryError::Address(format!("`{other}` is no sslmode"))),
        };
        config.ssl_mode(if is_local { SslMode::Disable } else { tls });
        Ok(Self { config, mode, root_certificate })
    }

    pub async fn connect(&self) -> Result<Client, Fault> {
        if self.config.get_ssl_mode() == SslMode::Disable {
            let (client, connection) = self.config.connect(NoTls).await?;
            tokio::spawn(connection);
            return Ok(client);
        }
        let (client, connection) = self.config.connect(MakeRustlsConnect::new(self.tls()?)).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    fn tls(&self) -> Result<ClientConfig, Fault> {
        let algorithms = tls_provider().signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(tls_provider()).with_safe_default_protocol_versions()?;
        let roots =
            self.root_certificate.as_deref().filter(|path| *path != "system").map(authorities_in).transpose()?;
        let builder = match (self.mode.as_str(), roots) {
            ("verify-full", Some(roots)) => builder.with_root_certificates(roots),
            (mode, None) if mode.starts_with("verify") || self.root_certificate.is_some() => {
                builder.with_platform_verifier()?
            }
            (_, roots) => {
                builder.dangerous().with_custom_certificate_verifier(Arc::new(OfAnyName { roots, algorithms }))
            }
        };
        Ok(builder.with_no_client_auth())
    }
}

fn authorities_in(path: &str) -> Result<RootCertStore, Fault> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|error| format!("{path}: {error}"))? {
        roots.add(certificate?)?;
    }
    Ok(roots)
}

/// Takes a certificate for any name, and with no `roots` from anyone, as libpq does below `verify-full`.
#[derive(Debug)]
struct OfAnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for OfAnyName {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(own)?,
                roots,
                chain,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The driver's own messages say only "db error" and the like; the reason is further down.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mode_comes_from_the_url_or_else_from_its_variable() {
        let mode = |url: &str| {
            let variable = |name: &str| (name == "PGSSLMODE").then(|| "require".to_owned());
            Access::of(&url.parse().unwrap(), variable).unwrap().config.get_ssl_mode()
        };
        assert_eq!(mode("postgres://db.example.com/ops"), SslMode::Require);
        assert_eq!(mode("postgres://db.example.com/ops?sslmode=disable"), SslMode::Disable);
        assert_eq!(mode("postgres:///ops?host=/run/postgresql"), SslMode::Disable);
    }
}
