//! Finds, and on request ends, a command that outlived its run's owner.

use std::{io, path::Path};

use rustix::process::Pid;

use super::{
    group::{Family, GRACE, within},
    journal::living_group,
    logs::LogPaths,
};
use crate::run::EffectId;

#[derive(Clone, Debug)]
pub struct Survivor {
    /// `None` if its logs are held open by processes that cannot be seen from here, as in another container.
    pub group: Option<i32>,
    effect: EffectId,
    logs: LogPaths,
}

/// What is left running of an effect's command, if anything.
pub fn survivor(journal: &Path, effect: &EffectId, logs: &LogPaths) -> Option<Survivor> {
    // The owner may have died before it could note the group, the note may be gone, or the processes may have left it.
    let bearers = || Family { group: None, bearing: Some(effect.clone()) }.groups();
    let group = match living_group(journal, effect.number).map_or_else(bearers, |group| Ok([group].into())) {
        Ok(groups) if groups.is_empty() && !logs.in_use() => return None,
        // What cannot be looked for may be there.
        groups => groups.unwrap_or_default().into_iter().next(),
    };
    Some(Survivor { group: group.map(Pid::as_raw_pid), effect: effect.clone(), logs: logs.clone() })
}

impl Survivor {
    /// Blocks through TERM, the grace period and KILL, until nothing is left.
    pub fn kill(&self) -> io::Result<()> {
        Family { group: self.group.and_then(Pid::from_raw), bearing: Some(self.effect.clone()) }.end()?;
        if within(GRACE, || !self.logs.in_use()) {
            return Ok(());
        }
        let (stdout, stderr) = (self.logs.stdout.display(), self.logs.stderr.display());
        Err(io::Error::other(format!("a process still holds its log; `lsof {stdout} {stderr}` names it")))
    }
}
