//! The pure state machine of a run. It does no I/O, and is handed its clock and its ids.

mod alert;
mod attention;
mod cause;
mod decide;
mod decision;
mod facts;
pub mod guard;
mod program;
mod promotion;
pub mod rules;
pub mod slots;
mod state;

pub use self::alert::{Alert, Occasion};
pub use self::attention::{Attention, Need};
pub use self::cause::Cause;
pub use self::decide::{
    AgentWord, Decided, Input, Machine, OtherClaims, OwnerAction, ProbeOrder, Probed, Surroundings, abandon, order,
};
pub use self::decision::{Decision, Finding, proposed_revision, record};
pub use self::facts::*;
pub use self::guard::{History, Mutation};
pub use self::promotion::*;
pub use self::rules::vouched::Vouched;
pub use self::state::*;
