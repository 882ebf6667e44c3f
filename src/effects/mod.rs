//! The outside world: processes, files, models, MCP servers and Temporal. Nothing here decides what follows a call.

mod kill;
mod redact;
mod secrets;
mod site;

pub use kill::{Kill, KillSwitch};
pub use site::Site;
