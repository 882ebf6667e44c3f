//! What is known of one process.

use rustix::process::Pid;

/// Names the effect in a command's environment, and so in that of all that it starts.
pub const EFFECT_VARIABLE: &str = "OMATUI_EFFECT_ID";
/// Set for a probe, which is told the effect's id but is none of its processes.
pub const PROBE_VARIABLE: &str = "OMATUI_PROBE";

pub struct Process {
    pub pid: Pid,
    pub group: Pid,
    /// In the system's own unit, comparable within one boot.
    pub started: u64,
    /// The id of the effect that started it.
    pub bears: Option<String>,
}

/// The effect that an environment names. Each of its entries is `NAME=value`.
pub fn effect_in<'a>(environment: impl Iterator<Item = &'a [u8]> + Clone) -> Option<String> {
    let value =
        |name: &str| environment.clone().find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    let effect = value(EFFECT_VARIABLE).filter(|effect| value(PROBE_VARIABLE) != Some(effect))?;
    Some(String::from_utf8_lossy(effect).into_owned())
}

pub fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|pid| *pid > 0)?)
}
