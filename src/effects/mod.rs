//! The outside world: processes, files, models, MCP servers and Temporal. Nothing here decides what follows a call.

mod a2a;
mod acp;
mod extension;
mod files;
mod http;
mod kill;
mod mcp;
mod model;
mod process;
mod redact;
mod remote;
mod request;
mod secrets;
mod site;
mod tail;
mod telemetry;
mod workspace;
mod world;

pub use acp::Liaison;
pub use files::{artifacts, file_record, occupant, survey};
pub use http::tls_provider;
pub use kill::{Kill, KillSwitch};
pub use process::{
    EFFECT_VARIABLE, KEEPER_COMMAND, LogPaths, Survivor, detach, keep_logs, outlast_terminal, room_for, survivor,
};
pub use redact::{Masked, Redactor};
pub use remote::serve;
pub use site::Site;
pub use telemetry::Telemetry;
pub use workspace::{FilesIn, Look, WorkTree, version_of};
pub use world::{World, run_aside};
