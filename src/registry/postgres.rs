//! The registry as two PostgreSQL tables. Each call is one connection and one transaction.

use std::time::Duration;
use std::{env, panic, thread};

use tokio_postgres::{IsolationLevel, Transaction};
use url::Url;

use super::access::{Access, Fault, causes};
use super::archive::{Amendment, Archive, ArchiveStore, Decide};
use super::error::RegistryError;
use super::location::Location;
use super::policy::{Activation, ChangeKind, Version};

/// For a whole call, so that a silent server is an error and not a hang.
const PATIENCE: Duration = Duration::from_secs(15);

/// Writers take turns by an advisory lock, because the tables may not exist yet. Its key spells "omatui".
const LOCK: &str = "SELECT pg_advisory_xact_lock(x'6f6d61747569'::bigint)";
const SCHEMA: &str = "
    CREATE TABLE omatui_policy_versions (version bigint PRIMARY KEY, policy json NOT NULL);
    CREATE TABLE omatui_policy_history (entry bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, change json NOT NULL);
";

pub(super) struct Postgres {
    location: String,
    access: Access,
}

impl Postgres {
    pub fn new(url: &Url) -> Result<Self, RegistryError> {
        Ok(Self {
            location: Location::Postgres(url.clone()).to_string(),
            access: Access::of(url, |name| env::var(name).ok())?,
        })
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
            let mut client = self.access.connect().await?;
            let snapshot = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).read_only(true);
            Ok(self.load(&snapshot.start().await?).await?.unwrap_or_default())
        })
    }

    fn amend(&self, decide: Decide<'_>) -> Result<Activation, RegistryError> {
        self.block_on(async {
            let mut client = self.access.connect().await?;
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
