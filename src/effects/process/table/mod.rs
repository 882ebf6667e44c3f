//! The system's table of processes. This is the only code that differs between Linux and macOS.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", expect(dead_code, reason = "built here only so that it is checked"))]
mod macos;
mod row;

#[cfg(target_os = "linux")]
pub use linux::{living, own_group, own_program, scope, session, started_by, with_environment};
#[cfg(not(target_os = "linux"))]
pub use macos::{living, own_group, own_program, scope, session, started_by, with_environment};
