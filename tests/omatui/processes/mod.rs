//! Commands as processes: their groups, their output and their secrets.

mod groups;
pub mod secrets;
