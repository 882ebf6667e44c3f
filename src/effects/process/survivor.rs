//! Finds, and on request ends, a command that outlived its run's owner. Each owner notes its commands' process groups
//! for that, in a file that is never synced: whatever loses it, such as a power cut, also ends the processes.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use rustix::process::{Pid, getpid};
use serde::{Deserialize, Serialize};

use super::group::{Family, GRACE, within};
use super::logs::LogPaths;
use super::{table, terminal};
use crate::run::{EffectId, EffectNo};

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

pub struct GroupJournal {
    path: PathBuf,
    file: OnceLock<Option<File>>,
    /// The owner's, which its commands start in unless it has a terminal.
    session: Option<i32>,
}

/// One line of the file. Pids are reused, so a group is known by everything else here too.
#[derive(Serialize, Deserialize)]
struct GroupEntry {
    effect: EffectNo,
    group: i32,
    session: i32,
    /// A moment by which its leader had started, and no later holder of that pid will have.
    started: u64,
    scope: String,
}

impl GroupJournal {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: OnceLock::new(), session: table::session(getpid()) }
    }

    /// A failure is not the command's, which is running already. The locks on its logs still show that it lives.
    pub fn record(&self, effect: EffectNo, group: Pid) -> Option<()> {
        let open = || File::options().append(true).create(true).mode(0o600).open(&self.path).ok();
        let entry = GroupEntry {
            effect,
            group: group.as_raw_pid(),
            session: if terminal::has_terminal() { group.as_raw_pid() } else { self.session? },
            started: table::clock()?,
            scope: table::scope().to_owned(),
        };
        let line = serde_json::to_string(&entry).ok()? + "\n";
        self.file.get_or_init(open).as_ref()?.write_all(line.as_bytes()).ok()
    }
}

/// The group that the journal at `path` gives for `effect`, if any of it lives.
pub fn living_group(path: &Path, effect: EffectNo) -> Option<Pid> {
    let text = fs::read_to_string(path).ok()?;
    let mut entries = text.lines().rev().filter_map(|line| serde_json::from_str::<GroupEntry>(line).ok());
    let entry = entries.find(|entry| entry.effect == effect).filter(|entry| entry.scope == table::scope())?;
    let group = Pid::from_raw(entry.group)?;
    let all = table::living().ok()?;
    let members: Vec<_> = all.iter().filter(|process| process.group == group).collect();
    let ours = match members.iter().find(|member| member.pid == group) {
        Some(leader) => leader.started <= entry.started,
        // A pid is not given out again while a group bears it, but a later group may have lost its leader too.
        None => members.iter().any(|member| table::session(member.pid) == Some(entry.session)),
    };
    ours.then_some(group)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_later_process_with_the_same_pid_is_not_the_command() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("journal");
        let mut child = Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
        let group = Pid::from_child(&child);
        GroupJournal::new(path.clone()).record(EffectNo(1), group).unwrap();
        let line = fs::read_to_string(&path).unwrap();
        let found_after = |change: fn(&mut GroupEntry)| {
            let mut entry = serde_json::from_str(&line).unwrap();
            change(&mut entry);
            fs::write(&path, serde_json::to_string(&entry).unwrap()).unwrap();
            living_group(&path, EffectNo(1))
        };
        let found = [found_after(|_| ()), found_after(|it| it.started = 0), found_after(|it| it.scope.push('x'))];
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(found, [Some(group), None, None]);
    }
}
