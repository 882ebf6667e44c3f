//! The table of processes as `ps` gives it, since macOS has no `/proc`.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use rustix::process::Pid;

use super::row::{Process, effect_in, parse_pid};

/// Every process whose group can be signalled, but the zombies.
pub fn living() -> io::Result<Vec<Process>> {
    let row = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let ([pid, group, state], rest) = words.split_first_chunk()?;
        let (started, command) = rest.split_at_checked(5)?;
        let started = DateTime::strptime("%a %b %d %H:%M:%S %Y", started.join(" ")).ok()?;
        let started = Offset::UTC.to_timestamp(started).ok()?.as_second().try_into().ok()?;
        let bears = effect_in(command.iter().map(|word| word.as_bytes()));
        (!state.starts_with('Z')).then_some(Process { pid: parse_pid(pid)?, group: parse_pid(group)?, started, bears })
    };
    // `-E` puts the environment after the command.
    let all = if cfg!(target_os = "linux") { "-Aww" } else { "-AEww" };
    let columns = ["pid=", "pgid=", "stat=", "lstart=", "command="].into_iter().flat_map(|column| ["-o", column]);
    Ok(output("/bin/ps", &[all].into_iter().chain(columns).collect::<Vec<_>>())?.lines().filter_map(row).collect())
}

#[expect(clippy::disallowed_methods, reason = "only Linux has a group 0")]
pub fn own_group() -> Option<Pid> {
    Some(rustix::process::getpgrp())
}

#[expect(clippy::disallowed_methods, reason = "only Linux has a session 0")]
pub fn session(pid: Pid) -> Option<i32> {
    rustix::process::getsid(Some(pid)).ok().map(Pid::as_raw_pid)
}

/// The time now, in the unit of [`Process::started`].
pub fn clock() -> Option<u64> {
    Timestamp::now().as_second().try_into().ok()
}

/// Where pids mean what they mean here: this boot.
pub fn scope() -> &'static str {
    static ID: LazyLock<String> =
        LazyLock::new(|| output("/usr/sbin/sysctl", &["-n", "kern.bootsessionuuid"]).unwrap_or_default());
    ID.trim()
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

fn output(program: &str, args: &[&str]) -> io::Result<String> {
    let output = Command::new(program).args(args).env_clear().env("TZ", "UTC").output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;

    use super::*;

    #[test]
    fn ps_shows_a_child_with_its_group_and_start() {
        let mut child = Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
        let pid = Pid::from_child(&child);
        let row = living().unwrap().into_iter().find(|process| process.pid == pid);
        child.kill().unwrap();
        child.wait().unwrap();
        let row = row.unwrap();
        assert_eq!(row.group, pid);
        assert!(row.started.abs_diff(clock().unwrap()) < 3600);
    }
}
