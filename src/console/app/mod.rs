//! The console as a pure model: a stack of screens, and what lies over them. `update` returns what is to be done.

mod help;
mod model;
mod palette;
mod stack;

pub use model::{Model, ModelMessage};
pub use stack::ScreenId;
