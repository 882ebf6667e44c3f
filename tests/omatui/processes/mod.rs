//! Commands as processes: their groups, their output and their secrets.

mod groups;
mod secrets;
