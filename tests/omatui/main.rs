//! The product, tested through its binary. One test binary, so that it links once; one module for each capability.

#![allow(clippy::unwrap_used, reason = "a test may panic")]

mod dialects;
mod language;
mod language_authoring;
mod language_policy;
mod running;
mod support;
