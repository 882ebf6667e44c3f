//! The registry as two PostgreSQL tables. Each call is one connection and one transaction.

use std::error::Error;
use std::time::Duration;
use std::{env, iter, panic, thread};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, IsolationLevel, NoTls, Transaction};
use tokio_postgres_rustls::MakeRustlsConnect;
use url::Url;

use super::archive::{Amendment, Archive, ArchiveStore, Decide};
use super::error::RegistryError;
use super::location::Location;
use super::policy::{Activation, ChangeKind, Version};
use crate::effects::tls_provider;

/// For a whole call, so that a silent server is an error and not a hang.
const PATIENCE: Duration = Duration::from_secs(15);

/// Writers take turns by an advisory lock, because the tables may not exist yet. Its key spells "omatui".
const LOCK: &str = "SELECT pg_advisory_xact_lock(x'6f6d61747569'::bigint)";
const SCHEMA: &str = "
    CREATE TABLE omatui_policy_versions (version bigint PRIMARY KEY, policy json NOT NULL);
    CREATE TABLE omatui_policy_history (entry bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, change json NOT NULL);
";

/// A [`RegistryError`], or any other reason why the server could not be used.
type Fault = Box<dyn Error + Send + Sync>;

pub(super) struct Postgres {
    location: String,
    config: Config,
    /// A PEM file of the only authorities to trust. Without one, the system's are.
    root_certificate: Option<String>,
}

impl Postgres {
    /// Takes out the libpq parameters that the driver does not know. A certificate is checked in every TLS mode.
    pub fn new(url: &Url) -> Result<Self, RegistryError> {
        let root_certificate = url.query_pairs().find(|(key, _)| key == "sslrootcert").map(|(_, path)| path.into());
        let parameters = url.query().unwrap_or_default().split('&').filter_map(|parameter| match parameter {
            "sslmode=verify-ca" | "sslmode=verify-full" => Some("sslmode=require"),
            _ => Some(parameter).filter(|_| !parameter.starts_with("sslrootcert=")),
        });
        let mut plain = url.clone();
        plain.set_query(Some(&parameters.collect::<Vec<_>>().join("&")));
        let mut config: Config = plain.as_str().parse().map_err(|error| RegistryError::Address(causes(&error)))?;
        if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
            config.password(password);
        }
        Ok(Self { location: Location::Postgres(url.clone()).to_string(), config, root_certificate })
    }

    fn tls(&self) -> Result<MakeRustlsConnect, Fault> {
        let builder = ClientConfig::builder_with_provider(tls_provider()).with_safe_default_protocol_versions()?;
        let Some(path) = self.root_certificate.as_ref().filter(|path| *path != "system") else {
            return Ok(MakeRustlsConnect::new(builder.with_platform_verifier()?.with_no_client_auth()));
        };
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(path).map_err(|error| format!("{path}: {error}"))? {
            roots.add(certificate?)?;
        }
        Ok(MakeRustlsConnect::new(builder.with_root_certificates(roots).with_no_client_auth()))
    }

    async fn connect(&self) -> Result<Client, Fault> {
        if self.config.get_ssl_mode() == SslMode::Disable {
            let (client, connection) = self.config.connect(NoTls).await?;
            tokio::spawn(connection);
            return Ok(client);
        }
        let (client, connection) = self.config.connect(self.tls()?).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// Runs on a thread of its own, so that the caller may or may not be inside a runtime.
    fn block_on<T: Send>(&self, call: impl Future<Output = Result<T, Fault>> + Send) -> Result<T, RegistryError> {
        let run = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let timed = runtime.block_on(async { tokio::time::timeout(PATIENCE, call).await });
            timed.map_err(|_| format!("no answer in {} s", PATIENCE.as_secs()))?
        };
        let result = thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|cause| panic::resume_unwind(cause));
        result.map_err(|fault| match fault.downcast::<RegistryError>() {
            Ok(error) => *error,
            Err(other) => RegistryError::Unreachable { location: self.location.clone(), cause: causes(&*other) },
        })
    }

    /// `None` until the first change creates the tables.
    async fn load(&self, transaction: &Transaction<'_>) -> Result<Option<Archive>, Fault> {
        if transaction.query_one("SELECT to_regclass('omatui_policy_history') IS NULL", &[]).await?.try_get(0)? {
            return Ok(None);
        }
        let history = transaction.query("SELECT change::text FROM omatui_policy_history ORDER BY entry", &[]).await?;
        let history = history.iter().map(|row| row.try_get(0)).collect::<Result<Vec<&str>, _>>()?;
        let versions = transaction.query("SELECT version, policy::text FROM omatui_policy_versions", &[]).await?;
        let versions = versions.iter().map(|row| {
            let version = Version(row.try_get::<_, i64>(0)?.try_into()?);
            Ok((version, row.try_get::<_, String>(1)?.into_bytes()))
        });
        let versions = versions.collect::<Result<_, Fault>>()?;
        Ok(Some(Archive::new(self.location.clone(), history.into_iter().map(str::as_bytes), versions)?))
    }
}

impl ArchiveStore for Postgres {
    fn read(&self) -> Result<Archive, RegistryError> {
        self.block_on(async {
            let mut client = self.connect().await?;
            let snapshot = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).read_only(true);
            Ok(self.load(&snapshot.start().await?).await?.unwrap_or_default())
        })
    }

    fn amend(&self, decide: Decide<'_>) -> Result<Activation, RegistryError> {
        self.block_on(async {
            let mut client = self.connect().await?;
            // Whatever the server's default, the reads after the lock must see what its last holder wrote.
            let transaction = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
            transaction.batch_execute(LOCK).await?;
            let archive = self.load(&transaction).await?;
            if archive.is_none() {
                transaction.batch_execute(SCHEMA).await?;
            }
            let Amendment { change, policy } = decide(&archive.unwrap_or_default())?;
            if change.kind == ChangeKind::Promotion {
                let insert = "INSERT INTO omatui_policy_versions VALUES ($1, $2::text::json)";
                transaction.execute(insert, &[&i64::from(policy.version.0), &serde_json::to_string(&policy)?]).await?;
            }
            let append = "INSERT INTO omatui_policy_history (change) VALUES ($1::text::json)";
            transaction.execute(append, &[&serde_json::to_string(&change)?]).await?;
            transaction.commit().await?;
            Ok(change)
        })
    }
}

/// The driver's own messages say only "db error" and the like; the reason is further down.
fn causes(error: &(dyn Error + 'static)) -> String {
    iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
