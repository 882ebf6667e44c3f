//! Commands on this machine: starting them, keeping what they print, ending them, and finding those that outlived
//! their owner.

mod command;
mod group;
mod keeper;
mod logs;
mod open_files;
mod program;
mod survivor;
mod table;
mod terminal;
#[cfg(test)]
mod tests;

pub(super) use command::{CommandToRun, Custody};
pub(super) use group::{Family, within};
pub use keeper::{KEEPER_COMMAND, keep_logs};
pub use logs::{Log, LogPaths};
pub use open_files::room_for;
pub(super) use program::{command_for, spawn};
pub(super) use survivor::GroupJournal;
pub use survivor::{Survivor, survivor};
pub use table::EFFECT_VARIABLE;
pub use terminal::{detach, outlast_terminal};
