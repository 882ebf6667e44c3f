//! The outside world: processes, files, models, MCP servers and Temporal. Nothing here decides what follows a call.

mod files;
mod kill;
mod process;
mod redact;
mod remote;
mod secrets;
mod site;
mod world;

pub use files::{file_record, matching, survey};
pub use kill::{Kill, KillSwitch};
pub use process::{FILTER_COMMAND, LogPaths, Survivor, detach, filter, leave_terminal, survivor};
pub use remote::{remote_support, serve};
pub use site::Site;
pub use world::{World, probe};
