//! Ends all the processes of one command: TERM, a grace period, KILL.

use std::{
    collections::HashSet,
    io, thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};

use super::table;
use crate::run::EffectId;

/// How long a process has to clean up after TERM.
pub const GRACE: Duration = Duration::from_secs(5);
/// Names the effect in a command's environment, and so in that of all that it starts.
pub const EFFECT_VARIABLE: &str = "OMATUI_EFFECT_ID";

/// A command's processes.
#[derive(Clone, Debug)]
pub struct Family {
    pub group: Option<Pid>,
    /// Finds by their environment those that left the group, as `timeout`, `setsid` and shells with job control do.
    pub bearing: Option<EffectId>,
}

impl Family {
    /// Blocks until all are dead. Fails if some outlast KILL, as another user's do.
    pub fn end(&self) -> io::Result<()> {
        // CONT, because a stopped process cannot act on TERM.
        for signals in [&[Signal::TERM, Signal::CONT][..], &[Signal::KILL]] {
            let groups = self.groups();
            for (&group, &signal) in groups.iter().flat_map(|group| signals.iter().map(move |signal| (group, signal))) {
                // It may have ended by itself just now. What counts is whether it is gone below.
                let _ = kill_process_group(group, signal);
            }
            if within(GRACE, || living().is_disjoint(&groups)) && self.groups().is_empty() {
                return Ok(());
            }
        }
        Err(io::Error::other("some of its processes outlasted SIGKILL; they may be another user's"))
    }

    /// The groups in which one of them lives. Never the caller's own, who may have been started by the command.
    pub fn groups(&self) -> HashSet<Pid> {
        let entry = self.bearing.as_ref().map(|effect| format!("{EFFECT_VARIABLE}={effect}"));
        let bearers = entry.map(|entry| table::with_environment(&entry)).unwrap_or_default();
        let members =
            table::living().into_iter().filter(|it| Some(it.group) == self.group || bearers.contains(&it.pid));
        let own = table::own_group();
        members.map(|member| member.group).filter(|group| Some(*group) != own).collect()
    }
}

fn living() -> HashSet<Pid> {
    table::living().into_iter().map(|process| process.group).collect()
}

/// Whether `done` comes true in time. Only a parent is told of a death, so anyone else has to keep looking.
pub fn within(limit: Duration, done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !done() {
        if start.elapsed() > limit {
            return false;
        }
        thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
    true
}
