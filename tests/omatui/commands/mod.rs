//! A command is given what it would get in a shell, and what it gives is recorded as it is, or its task fails.

pub mod awkward;
mod clean_ups;
mod environment;
mod leaks;
mod masking;
mod shell;
mod signals;
mod storage;
mod values;
