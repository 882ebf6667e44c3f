//! The pure state machine of a run. It does no I/O, and is handed its clock and its ids.

mod facts;
mod promotion;
mod state;

pub use self::{facts::*, promotion::*, state::*};
