//! Keeps owners and their commands out of a terminal's reach, and the terminal out of theirs.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

use rustix::process::{getpid, setsid};

use super::table;

/// Starts a copy of this binary. It has left the terminal by the time this returns, so a hang-up cannot catch it.
#[expect(unsafe_code, reason = "std's `setsid` is not yet stable")]
pub fn detach(args: &[OsString], env: (&str, OsString), stdin: File, stderr: File) -> io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(args).envs([env]).stdin(stdin).stdout(Stdio::null()).stderr(stderr);
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(leave_terminal) }.spawn()
}

/// Starts a new session, out of reach of the terminal's Ctrl-C and hang-up.
fn leave_terminal() -> io::Result<()> {
    Ok(setsid().map(drop)?)
}

/// Lets a run in the foreground go on when its terminal closes. Ctrl-C still reaches it.
pub fn outlast_terminal() -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default())?;
    // A session's leader would take the terminal from the whole session, and so would get no Ctrl-C.
    if cfg!(target_os = "linux") && table::session(getpid()) != Some(getpid().as_raw_pid()) {
        File::open("/dev/tty").iter().for_each(give_up);
    }
    Ok(())
}

/// Leaves this process with no controlling terminal for its commands to inherit, so that each can be started without
/// the `fork` that [`set_apart`] otherwise needs. A terminal signals its foreground group all the same.
#[expect(unsafe_code, reason = "neither std nor rustix wraps this request")]
fn give_up(terminal: &File) {
    // SAFETY: TIOCNOTTY takes no argument and writes nothing.
    let _ = unsafe { rustix::ioctl::ioctl(terminal, rustix::ioctl::NoArg::<{ libc::TIOCNOTTY as _ }>::new()) };
}

/// Gives a command a process group of its own, and no terminal: `/dev/tty` then fails at once, as it does under cron.
#[expect(unsafe_code, reason = "std's `setsid` is not yet stable")]
pub fn set_apart(command: &mut tokio::process::Command) {
    if has_terminal() {
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(leave_terminal) };
    } else {
        command.process_group(0);
    }
}

/// Whether each command is given a session of its own.
pub fn has_terminal() -> bool {
    static HAS_TERMINAL: OnceLock<bool> = OnceLock::new();
    *HAS_TERMINAL.get_or_init(|| File::open("/dev/tty").is_ok())
}
