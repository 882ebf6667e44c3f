//! Drives one run: decide, commit, act.

mod chores;
mod claims;
mod clock;
mod commit;
mod long_term;
mod notes;
mod owner;
mod performer;
mod probe;

pub use chores::keep_artifact;
pub use claims::{elsewhere, first_in_line};
pub use clock::now;
pub use commit::{AUTOMATIC_REASON, AutomaticCompensation};
#[cfg(test)]
pub use commit::{Committer, Occurrence};
pub use notes::{changed_variables, files_of, look, look_again, made_by_runs, note_stop, spans};
pub use owner::{Observer, Owner, Signals};
pub use performer::{log_paths, site};
pub use probe::{Probe, ProbeAnswer, ProbeOutcome, ProbeRequest, captured, left_of, survivor};
