//! Home: what needs a person, the runs, the workflows that can be started, and the recovery policy.

mod inbox;
mod policies;
mod runs;
mod screen;
mod workflows;

pub use screen::Home;
