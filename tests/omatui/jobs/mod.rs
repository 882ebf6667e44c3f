//! What a nightly job and a runbook need: lists that a run finds, typed inputs, waits, requests, hooks, locks and
//! schedules.

mod fan_out;
pub mod helpers;
mod hooks;
mod inputs;
mod item_repair;
mod locks;
mod nightly;
mod requests;
mod schedules;
mod waits;
