//! How runs, events and plans are shown, to people and to programs. JSON fields may be added, never changed.

pub mod call;
pub mod event;
pub mod graph;
pub mod inspection;
pub mod next;
pub mod plan;
pub mod run;
