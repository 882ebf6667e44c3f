//! What omatui stores: SQLite, blobs, logs and run locks.

mod backup;
mod blobs;
mod database;
mod error;
mod folder;
mod format;
mod home;
mod jobs;
mod layout;
mod lock;
mod lookup;
mod loss;
mod mutations;
mod notes;
mod queries;
mod reserve;
mod retention;
mod state_folder;
mod workflows;
mod writer;

pub use blobs::{BlobFault, Blobs, RestoreError};
pub use database::Ledger;
pub use error::LedgerError;
pub use folder::create_private_folder;
pub use layout::Layout;
pub use lock::RunLock;
pub use loss::{Fence, Loss};
pub use notes::NoteParts;
pub use queries::{Stamp, Summary};
pub use state_folder::StateFolder;
pub use workflows::Identity;
pub use writer::Writer;
