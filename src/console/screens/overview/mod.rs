//! What broke, for which inputs, what has changed in the world, and which key to press. Home and a run both show it.

mod pages;
mod pane;

pub use pages::{Subject, write_record};
pub use pane::OverviewPane;
