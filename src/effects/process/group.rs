//! Ends all the processes of one command: TERM, a grace period, KILL.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use super::table;
use crate::run::EffectId;

/// How long a process has to clean up after TERM.
pub const GRACE: Duration = Duration::from_secs(5);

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
            let send = |group: Pid| signals.iter().for_each(|signal| _ = kill_process_group(group, *signal));
            // The command's own group needs no look at the table, which takes a file descriptor.
            self.group.into_iter().filter(|group| Some(*group) != table::own_group()).for_each(send);
            let groups = self.groups().unwrap_or_default();
            groups.iter().copied().filter(|group| Some(*group) != self.group).for_each(send);
            let are_gone =
                || table::living().is_ok_and(|all| all.iter().all(|process| !groups.contains(&process.group)));
            if within(GRACE, are_gone) && self.groups().is_ok_and(|left| left.is_empty()) {
                return Ok(());
            }
        }
        Err(io::Error::other("some of its processes outlasted SIGKILL; they may be another user's"))
    }

    /// The groups in which one of them lives. Never the caller's own, who may have been started by the command.
    pub fn groups(&self) -> io::Result<HashSet<Pid>> {
        let (all, effect, own) = (table::living()?, self.bearing.as_ref().map(EffectId::to_string), table::own_group());
        let members = all.iter().filter(|it| Some(it.group) == self.group || (effect.is_some() && it.bears == effect));
        Ok(members.map(|member| member.group).filter(|group| Some(*group) != own).collect())
    }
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
