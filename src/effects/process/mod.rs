//! Commands on this machine: starting them, keeping what they print, ending them, and finding those that outlived
//! their owner.

mod command;
mod detach;
mod group;
mod keeper;
mod logs;
mod open_files;
mod survivor;
mod table;
#[cfg(test)]
mod tests;

pub(super) use command::{CommandToRun, Custody, command_for, unstartable};
pub use detach::{detach, leave_terminal};
pub(super) use group::Family;
pub use keeper::{KEEPER_COMMAND, keep_logs};
pub use logs::{Log, LogPaths};
pub use open_files::room_for;
pub(super) use survivor::GroupJournal;
pub use survivor::{Survivor, survivor};
