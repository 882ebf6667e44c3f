//! Commands that run on other machines. Temporal carries each to a worker and keeps its result until it is fetched;
//! the ledger stays the authority on what happened.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod activity;
#[cfg(feature = "temporal")]
mod connection;
#[cfg(feature = "temporal")]
mod dispatch;
#[cfg(feature = "temporal")]
mod parts;
#[cfg(feature = "temporal")]
mod worker;

#[cfg(not(feature = "temporal"))]
pub use absent::{Remote, serve};
#[cfg(feature = "temporal")]
pub use {dispatch::Remote, worker::serve};
