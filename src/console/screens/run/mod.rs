//! One run, live: its graph, and the details of the selected task.

mod details;
mod header;
mod panes;
mod screen;
mod watched;

pub use screen::RunScreen;
