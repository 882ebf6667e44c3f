//! The table of processes as `ps` gives it, since macOS has no `/proc`.

use std::{collections::HashSet, io, path::PathBuf, process::Command, sync::LazyLock};

use jiff::{Timestamp, civil::DateTime, tz::Offset};
use rustix::process::Pid;

use super::row::{Process, parse_pid};

/// Every process whose group can be signalled, but the zombies.
pub fn living() -> Vec<Process> {
    let row = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let ([pid, group, state], started) = words.split_first_chunk()?;
        let started = DateTime::strptime("%a %b %d %H:%M:%S %Y", started.join(" ")).ok()?;
        let started = Offset::UTC.to_timestamp(started).ok()?.as_second().try_into().ok()?;
        (!state.starts_with('Z')).then_some(Process { pid: parse_pid(pid)?, group: parse_pid(group)?, started })
    };
    output("/bin/ps", &["-A", "-o", "pid=", "-o", "pgid=", "-o", "stat=", "-o", "lstart="])
        .lines()
        .filter_map(row)
        .collect()
}

#[expect(clippy::disallowed_methods, reason = "only Linux has a group 0")]
pub fn own_group() -> Option<Pid> {
    Some(rustix::process::getpgrp())
}

#[expect(clippy::disallowed_methods, reason = "only Linux has a session 0")]
pub fn session(pid: Pid) -> Option<i32> {
    rustix::process::getsid(Some(pid)).ok().map(Pid::as_raw_pid)
}

/// The processes that were started with `entry`, a `NAME=value`, in their environment.
pub fn with_environment(entry: &str) -> HashSet<Pid> {
    let bearer = |line: &str| {
        let mut words = line.split_whitespace();
        parse_pid(words.next()?).filter(|_| words.any(|word| word == entry))
    };
    output("/bin/ps", &["-AEww", "-o", "pid=", "-o", "command="]).lines().filter_map(bearer).collect()
}

/// A moment by which this child had started, and no later holder of its pid will have. The clock is cheaper than `ps`.
pub fn started_by(_child: Pid) -> Option<u64> {
    Timestamp::now().as_second().try_into().ok()
}

/// Where pids mean what they mean here: this boot.
pub fn scope() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| output("/usr/sbin/sysctl", &["-n", "kern.bootsessionuuid"]));
    ID.trim()
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

fn output(program: &str, args: &[&str]) -> String {
    let output = Command::new(program).args(args).env_clear().env("TZ", "UTC").output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;

    use super::*;

    #[test]
    fn ps_shows_a_child_with_its_group_and_start() {
        let mut child = Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
        let pid = Pid::from_child(&child);
        let row = living().into_iter().find(|process| process.pid == pid);
        child.kill().unwrap();
        child.wait().unwrap();
        let row = row.unwrap();
        assert_eq!(row.group, pid);
        assert!(row.started.abs_diff(started_by(pid).unwrap()) < 3600);
    }
}
