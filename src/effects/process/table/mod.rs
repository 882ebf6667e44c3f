//! The system's table of processes. This is the only code that differs between Linux and macOS.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", expect(dead_code, reason = "built here only so that it is checked"))]
mod macos;
mod row;

use std::io;
use std::sync::Arc;
use std::time::Instant;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
use macos as system;
use parking_lot::Mutex;
pub use row::{EFFECT_VARIABLE, PROBE_VARIABLE, Process};
pub use system::{clock, own_group, own_program, scope, session};

/// The table as it was at some moment after this call. Those who ask at once share one reading, so that hundreds of
/// commands that time out together take no more time, and no more file descriptors, than one.
pub fn living() -> io::Result<Arc<[Process]>> {
    static LATEST: Mutex<Option<(Instant, Arc<[Process]>)>> = Mutex::new(None);
    let asked = Instant::now();
    let mut latest = LATEST.lock();
    let (_, table) = match &*latest {
        Some(fresh) if fresh.0 > asked => fresh,
        _ => latest.insert((Instant::now(), system::living()?.into())),
    };
    Ok(Arc::clone(table))
}
