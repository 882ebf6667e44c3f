//! Home: what needs a person, the runs, the workflows that can be started, and the recovery policy.

mod board;
mod inbox;
mod marks;
mod policies;
mod reading;
mod rows;
mod runs;
mod screen;
mod workflows;

pub use screen::Home;
