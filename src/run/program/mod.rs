//! What a task does, written as plain sequential code over a journal.
//!
//! A program is run again from its start whenever one of its calls ends. A call that the journal already holds gives
//! its recorded answer at once, and the first call that it lacks halts the program. So a retry or a resume is no
//! special case, and cannot repeat a committed call.

mod attempt;
mod backend;
mod conversation;
mod journal;
mod loops;
mod preview;
mod results;
mod tools;
mod verify;
mod window;

pub use attempt::{attempt, checkpoint_at_start, snapshot, taken_by};
pub use conversation::{Bookmarks, Conversation, json_in};
pub use journal::{Halt, Intent, Journal, Next, caught};
pub use preview::look_again;
