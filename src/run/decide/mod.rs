//! Decides what happens next: a state and its inputs give events to commit and actions to take after that.

mod admit;
mod barrier;
mod binding;
mod conclude;
mod dispatch;
mod doubt;
mod machine;
mod precedents;
mod queues;
mod recover;
mod step;
mod work;

pub use conclude::abandon;
pub use dispatch::order;
pub use doubt::Probed;
pub use machine::{Input, Machine};
pub use step::{Decided, OwnerAction, ProbeOrder};
