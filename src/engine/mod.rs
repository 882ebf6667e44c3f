//! Drives one run: decide, commit, act.

mod chores;
mod clock;
mod commit;
mod owner;
mod performer;
mod probe;
mod survivors;
mod undo;

pub use clock::now;
pub use owner::{Observer, Owner, Signals};
pub use performer::{log_paths, site};
pub use probe::{Probe, ProbeAnswer, ProbeOutcome, ProbeRequest, captured};
pub use survivors::{left_of, survivor};
pub use undo::{AUTOMATIC_REASON, AutomaticCompensation};
