//! Commands as processes: their groups, their output and their secrets.

mod groups;
mod in_a_container;
mod logs;
pub mod secrets;
