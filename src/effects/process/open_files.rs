//! The limit on open files. omatui raises its own when a run needs that, and its commands keep the one that it was given.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

/// For the ledger, the runtime, probes, and looking at the table of processes.
const RESERVED: u64 = 64;
/// The keeper needs the most: a task's two pipes, its two logs and the line to its owner.
const PER_TASK: u64 = 5;

/// Set once the limit has been raised.
static GIVEN: OnceLock<Rlimit> = OnceLock::new();

/// How many of `wanted` tasks can run at once, after raising the soft limit as far as they need or the hard one allows.
pub fn room_for(wanted: usize) -> usize {
    let soft = raise_to(RESERVED + PER_TASK * wanted as u64);
    usize::try_from(soft.saturating_sub(RESERVED) / PER_TASK).unwrap_or(usize::MAX).max(1)
}

/// Raises the soft limit toward `needed`, and returns it.
pub fn raise_to(needed: u64) -> u64 {
    let given = getrlimit(Resource::Nofile);
    let (soft, raised) = (given.current.unwrap_or(u64::MAX), needed.min(given.maximum.unwrap_or(u64::MAX)));
    if raised <= soft || setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..given }).is_err() {
        return soft;
    }
    GIVEN.get_or_init(|| given);
    raised
}

/// Programs that use `select` break above 1,024 files, so a command gets the limit back. That costs std's `posix_spawn`
/// path and a copy of the page tables, which is why the limit is raised only when it must be.
#[expect(unsafe_code, reason = "std has no safe way to set a child's limits")]
pub fn restore_in(command: &mut Command) {
    if let Some(given) = GIVEN.get().copied() {
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, given)?)) };
    }
}
