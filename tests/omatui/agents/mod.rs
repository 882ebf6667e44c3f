//! Agents: providers, tools, assignment, gates and budgets. Every endpoint is a server that the test itself started.

mod acp;
mod assignment;
mod budgets;
mod coding_tools;
mod context;
mod continuing;
mod delegation;
mod errors;
mod formats;
mod gates;
mod goal;
mod google_and_azure;
mod handoff;
mod keys;
mod mcp;
mod on_acp;
mod on_llama;
mod on_mcp;
pub mod server;
mod task_files;
pub mod team;
mod tools;
mod traces;
mod turns;
mod vendors;
mod verify;
pub mod wire;
