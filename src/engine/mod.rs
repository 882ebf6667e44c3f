//! Drives one run: decide, commit, act.

mod chores;
mod clock;
mod commit;
mod owner;
mod performer;
mod probe;

pub use chores::keep;
pub use clock::now;
pub use commit::{AUTOMATIC_REASON, AutomaticCompensation};
#[cfg(test)]
pub use commit::{Committer, Occurrence};
pub use owner::{Observer, Owner, Signals};
pub use performer::{log_paths, site};
pub use probe::{Probe, ProbeAnswer, ProbeOutcome, ProbeRequest, captured, left_of, survivor};
