//! The product, tested through its binary. One test binary, so that it links once; one module for each capability.

#![allow(clippy::unwrap_used, reason = "a test may panic")]

mod dialects;
mod effects_compensation;
mod effects_guard;
mod effects_reconcile;
mod effects_table;
mod language;
mod language_authoring;
mod language_policy;
mod ledger;
mod operator;
mod processes;
mod processes_secrets;
mod remote;
mod running;
mod soak;
mod support;
