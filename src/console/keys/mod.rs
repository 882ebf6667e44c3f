//! The one table of commands, and the keys that are bound to them. Footer, help, palette and manual all read it.

mod key;
mod offer;
mod table;

pub use key::{Key, Keymap};
pub use offer::{Offers, require};
pub use table::{Action, Group};
