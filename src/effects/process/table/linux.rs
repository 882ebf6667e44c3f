//! The table of processes as `/proc` gives it: proc_pid_stat(5) and proc_pid_environ(5).

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::PathBuf,
    sync::LazyLock,
};

use rustix::process::Pid;

use super::row::{Process, parse_pid};

/// Every process but the zombies.
pub fn living() -> Vec<Process> {
    pids().filter_map(stat).filter(|stat| !stat.dead).map(|stat| stat.process).collect()
}

/// The processes that were started with `entry`, a `NAME=value`, in their environment.
pub fn with_environment(entry: &str) -> HashSet<Pid> {
    let has_entry = |block: Vec<u8>| block.split(|byte| *byte == 0).any(|it| it == entry.as_bytes());
    pids().filter(|pid| fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_entry)).collect()
}

/// A moment by which this child had started, and no later holder of its pid will have.
pub fn started_by(child: Pid) -> Option<u64> {
    Some(stat(child)?.process.started)
}

/// Differs from one boot to the next.
pub fn boot() -> &'static str {
    static ID: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    ID.trim()
}

/// The running binary, even if an upgrade has replaced its file since.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

fn pids() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| parse_pid(entry.ok()?.file_name().to_str()?))
}

struct Stat {
    process: Process,
    dead: bool,
}

fn stat(pid: Pid) -> Option<Stat> {
    let mut line = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
    // The second field is the program's name in brackets, and may hold anything.
    let after_name = line[..length].rsplit(|byte| *byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied();
    let (state, group, threads, started) = (field(3)?, field(5)?, field(20)?, field(22)?);
    Some(Stat {
        process: Process { pid, group: parse_pid(group)?, started: started.parse().ok()? },
        // A process whose main thread has ended shows as a zombie while its other threads work on.
        dead: matches!(state, "Z" | "X") && matches!(threads, "0" | "1"),
    })
}
