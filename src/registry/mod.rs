//! Promoted recovery policies, in files or PostgreSQL.
