//! Decides what happens next: a state and its inputs give events to commit and actions to take after that.

mod admit;
mod barrier;
mod binding;
mod conclude;
mod dispatch;
mod doubt;
mod listing;
mod locks;
mod machine;
mod pace;
mod precedents;
mod queues;
mod recover;
mod step;
mod timers;
mod waiting;
mod work;

pub use conclude::abandon;
pub use dispatch::order;
pub use doubt::Probed;
pub use locks::OtherClaims;
pub use machine::{AgentWord, Input, Machine, Surroundings};
pub use step::{Decided, OwnerAction, ProbeOrder};
