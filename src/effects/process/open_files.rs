//! The limit on open files. omatui raises its own when a run needs that, and its commands keep the one that it was given.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

/// For the ledger, the runtime, probes, and looking at the table of processes.
const RESERVED: u64 = 64;
/// A task's two logs, its process and what starting it takes for a moment, and as much again for filters of secrets.
const PER_TASK: u64 = 4;
const PER_TASK_WITH_SECRETS: u64 = 10;

/// Set once the limit has been raised.
static GIVEN: OnceLock<Rlimit> = OnceLock::new();

/// How many of `wanted` tasks can run at once, after raising the soft limit as far as they need or the hard one allows.
pub fn room_for(wanted: usize, has_secrets: bool) -> usize {
    let per_task = if has_secrets { PER_TASK_WITH_SECRETS } else { PER_TASK };
    let (given, needed) = (getrlimit(Resource::Nofile), RESERVED + per_task * wanted as u64);
    let mut soft = given.current.unwrap_or(u64::MAX);
    let raised = needed.min(given.maximum.unwrap_or(u64::MAX));
    if raised > soft && setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..given }).is_ok() {
        GIVEN.get_or_init(|| given);
        soft = raised;
    }
    usize::try_from(soft.saturating_sub(RESERVED) / per_task).unwrap_or(usize::MAX).max(1)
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
