//! What omatui stores: SQLite, blobs, logs and run locks.
