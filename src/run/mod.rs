//! The pure state machine of a run. It does no I/O, and is handed its clock and its ids.

mod attention;
mod decide;
mod decision;
mod facts;
mod program;
mod promotion;
pub mod rules;
mod state;

pub use self::{
    attention::{Attention, Need},
    decide::{Action, Decided, Input, Machine, order},
    decision::{Decision, Finding, Ground, Refusal, proposed_revision, record},
    facts::*,
    promotion::*,
    rules::guard::{History, Mutation},
    state::*,
};
