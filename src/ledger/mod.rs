//! What omatui stores: SQLite, blobs, logs and run locks.

mod blobs;
mod database;
mod error;
mod format;
mod layout;
mod lock;
mod queries;
mod retention;
mod summary;
mod writer;

pub use blobs::{BlobFault, Blobs, RestoreError};
pub use database::Ledger;
pub use error::LedgerError;
pub use layout::Layout;
pub use lock::RunLock;
pub use queries::Stamp;
pub use summary::Summary;
