//! The product, tested through its binary. One test binary, so that it links once; one module for each capability.

#![allow(clippy::unwrap_used, reason = "a test may panic")]

mod agents;
mod commands;
mod console;
mod effects;
mod formats;
mod guard;
mod hints;
mod jobs;
mod language;
mod large_values;
mod ledger;
mod looking_back;
mod manual;
mod next_steps;
mod nights;
mod operator;
mod patches;
mod processes;
mod recovery;
mod remote;
mod repair;
mod reuse;
mod running;
mod soak;
mod support;
mod upkeep;
