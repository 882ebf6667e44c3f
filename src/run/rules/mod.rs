//! Questions about a run as it stands. They change nothing, so the engine and the repair planner can share them.

pub mod assign;
pub mod budget;
pub mod compute;
pub mod dependence;
pub mod job;
pub mod listing;
pub mod long_term;
pub mod patch;
mod payload;
pub mod policy;
pub mod readiness;
mod request;
pub mod result;
pub mod scope;
pub mod signals;
pub mod vouched;
