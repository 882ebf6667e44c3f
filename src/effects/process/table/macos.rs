//! The table of processes as `sysctl` gives it, since macOS has no `/proc`.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use jiff::Timestamp;
use rustix::process::Pid;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::row::{Process, effect_in, parse_pid};

/// Every process whose group can be signalled, but the zombies. The system gives a process's variables apart from its
/// arguments, which `ps -E` runs together.
pub fn living() -> io::Result<Vec<Process>> {
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always),
    );
    let row = |process: &sysinfo::Process| {
        let pid = parse_pid(&process.pid().to_string())?;
        let bears = effect_in(process.environ().iter().map(|entry| entry.as_encoded_bytes()));
        Some(Process { pid, group: group_of(pid)?, started: process.start_time(), bears })
    };
    Ok(system.processes().values().filter(|it| it.status() != ProcessStatus::Zombie).filter_map(row).collect())
}

fn group_of(pid: Pid) -> Option<Pid> {
    #[cfg(target_os = "linux")]
    return super::linux::group_of(pid);
    #[cfg(not(target_os = "linux"))]
    rustix::process::getpgid(Some(pid)).ok()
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
    use std::io::Read;
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn a_child_is_known_by_its_group_its_start_and_its_variables_but_not_by_its_arguments() {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", "echo; read line", "OMATUI_EFFECT_ID=argument"])
            .env("A", "b OMATUI_EFFECT_ID=value")
            .env("OMATUI_EFFECT_ID", "own");
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let pid = Pid::from_child(&child);
        let row = living().unwrap().into_iter().find(|process| process.pid == pid);
        child.wait().unwrap();
        let row = row.unwrap();
        assert_eq!((row.group, row.bears.as_deref()), (pid, Some("own")));
        assert!(row.started.abs_diff(clock().unwrap()) < 3600);
    }
}
