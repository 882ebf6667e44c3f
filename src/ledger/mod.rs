//! What omatui stores: SQLite, blobs, logs and run locks.

mod blobs;

pub use blobs::{BlobFault, Blobs, RestoreError};
