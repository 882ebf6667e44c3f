//! What is known of one process.

use rustix::process::Pid;

pub struct Process {
    pub pid: Pid,
    pub group: Pid,
    /// In the system's own unit, comparable within one boot.
    pub started: u64,
}

pub fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|pid| *pid > 0)?)
}
