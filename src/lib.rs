//! The code behind the `omatui` binary.
//!
//! This library is not an API. It exists so that the binary, the tests and the benchmarks share one build. What is
//! supported is the commands, their JSON and the file formats.

mod cli;
mod console;
mod effects;
mod engine;
mod ledger;
mod ops;
mod registry;
mod repair;
mod run;
#[cfg(test)]
mod simulation;
mod view;
mod workflow;

pub use cli::main;
