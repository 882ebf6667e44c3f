//! Commands that run on other machines, through Temporal.

mod absent;

pub use absent::Remote;
