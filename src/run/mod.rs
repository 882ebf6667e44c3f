//! The pure state machine of a run. It does no I/O, and is handed its clock and its ids.

mod attention;
mod decide;
mod decision;
mod facts;
pub mod guard;
mod program;
mod promotion;
pub mod rules;
mod state;

pub use self::{
    attention::{Attention, Need},
    decide::{Decided, Input, Machine, OwnerAction, ProbeOrder, Probed, abandon, order},
    decision::{Decision, Finding, proposed_revision, record},
    facts::*,
    guard::{History, Mutation},
    promotion::*,
    state::*,
};
