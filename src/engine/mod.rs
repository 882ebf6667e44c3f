//! Drives one run: decide, commit, act.

mod chores;
mod clock;
mod owner;
mod performer;

pub use clock::now;
pub use owner::{Observer, Owner, Signals};
pub use performer::{log_paths, site};
