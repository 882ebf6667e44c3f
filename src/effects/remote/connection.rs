//! Reaches the Temporal server that the environment names, as Temporal's own tools do.

use std::error::Error;
use std::iter;
use std::time::Duration;

use temporalio_client::{Client, ClientOptions, Connection, RetryOptions};

use crate::run::Failure;
use crate::workflow::schema::FailureKind;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// This process, as Temporal and the ledger name it.
pub fn identity() -> String {
    format!("{}@{}", std::process::id(), gethostname::gethostname().display())
}

pub async fn connect(retry: RetryOptions) -> Result<Client, Failure> {
    let unusable = |error: &dyn Error| {
        let message = format!("the Temporal settings are not usable: {}; check the TEMPORAL_* variables", cause(error));
        Failure::new(FailureKind::Policy, message)
    };
    let (mut options, client) = ClientOptions::load_from_config(Default::default()).map_err(|it| unusable(&it))?;
    (options.identity, options.connect_timeout, options.retry_options) = (identity(), Some(CONNECT_TIMEOUT), retry);
    let address = options.target.origin().ascii_serialization();
    let connection = Connection::connect(options).await.map_err(|error| {
        let message = format!("cannot reach Temporal at {address}: {}; check TEMPORAL_ADDRESS", cause(&error));
        Failure::new(FailureKind::Network, message)
    })?;
    Client::new(connection, client).map_err(|error| unusable(&error))
}

/// The innermost error. The layers above it say little more than "transport error".
pub fn cause(error: &dyn Error) -> String {
    iter::successors(error.source(), |inner| (*inner).source()).last().map_or(error.to_string(), ToString::to_string)
}
