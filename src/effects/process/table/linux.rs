//! The table of processes as `/proc` gives it: proc_pid_stat(5) and proc_pid_environ(5).

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{Pid, getpid};

use super::row::{Process, effect_in, parse_pid};

/// Every process whose group can be signalled, but the zombies.
pub fn living() -> io::Result<Vec<Process>> {
    let mut living = Vec::new();
    for pid in pids()? {
        let Some(Stat { group: Some(group), started, dead: false, .. }) = unless_hidden(read_stat(pid))?.flatten()
        else {
            continue;
        };
        let environment = unless_hidden(fs::read(format!("/proc/{pid}/environ")))?.unwrap_or_default();
        living.push(Process { pid, group, started, bears: effect_in(environment.split(|byte| *byte == 0)) });
    }
    Ok(living)
}

pub fn own_group() -> Option<Pid> {
    group_of(getpid())
}

pub(super) fn group_of(pid: Pid) -> Option<Pid> {
    stat(pid)?.group
}

pub fn session(pid: Pid) -> Option<i32> {
    Some(stat(pid)?.session)
}

/// The time now, in the unit of [`Process::started`].
pub fn clock() -> Option<u64> {
    let since_boot = Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::Boottime)).ok()?;
    (since_boot.as_millis() * u128::from(rustix::param::clock_ticks_per_second()) / 1000).try_into().ok()
}

/// Where pids mean what they mean here: this boot, and this PID namespace.
pub fn scope() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        // A later namespace may be given the same name, but its init has started later.
        let began = stat(Pid::INIT).map_or(0, |init| init.started);
        format!("{} {} {began}", boot.trim(), namespace.display())
    });
    &ID
}

/// The running binary, even if an upgrade has replaced its file since.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

fn pids() -> io::Result<Vec<Pid>> {
    let entries = fs::read_dir("/proc")?.collect::<io::Result<Vec<_>>>()?;
    Ok(entries.iter().filter_map(|entry| parse_pid(entry.file_name().to_str()?)).collect())
}

/// A process may end while it is being read, or be another user's. Any other failure says nothing about it.
fn unless_hidden<T>(read: io::Result<T>) -> io::Result<Option<T>> {
    match read {
        Err(error)
            if matches!(
                Errno::from_io_error(&error),
                Some(Errno::NOENT | Errno::SRCH | Errno::ACCESS | Errno::PERM)
            ) =>
        {
            Ok(None)
        }
        read => read.map(Some),
    }
}

/// A group or a session has the number 0 if it is the one that init started in, or if it began outside this PID
/// namespace. rustix's `getpgrp` and `getsid` take that for impossible, which is why both are read from here.
#[derive(Debug, PartialEq)]
struct Stat {
    group: Option<Pid>,
    session: i32,
    started: u64,
    dead: bool,
}

fn stat(pid: Pid) -> Option<Stat> {
    read_stat(pid).ok()?
}

fn read_stat(pid: Pid) -> io::Result<Option<Stat>> {
    let mut line = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat"))?.read(&mut line)?;
    Ok(parse_stat(&line[..length]))
}

fn parse_stat(line: &[u8]) -> Option<Stat> {
    // The second field is the program's name in brackets, and may hold anything.
    let after_name = line.rsplit(|byte| *byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied();
    let (state, group, session, threads, started) = (field(3)?, field(5)?, field(6)?, field(20)?, field(22)?);
    Some(Stat {
        group: parse_pid(group),
        session: session.parse().ok()?,
        started: started.parse().ok()?,
        // A process whose main thread has ended shows as a zombie while its other threads work on.
        dead: matches!(state, "Z" | "X") && matches!(threads, "0" | "1"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_and_a_session_may_have_no_number() {
        let stat =
            |ids: &str| parse_stat(format!("9 (a) b) S 1 {ids} 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 77 0").as_bytes());
        assert_eq!(stat("8 7"), Some(Stat { group: Pid::from_raw(8), session: 7, started: 77, dead: false }));
        assert_eq!(stat("0 0"), Some(Stat { group: None, session: 0, started: 77, dead: false }));
    }
}
