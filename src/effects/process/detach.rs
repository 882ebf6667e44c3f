//! Starts a copy of this binary that no terminal can take down with it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::process::{Child, Command, Stdio};

/// The copy must call [`leave_terminal`] before anything else.
pub fn detach(args: &[OsString], env: (&str, OsString), stdin: File, stderr: File) -> io::Result<Child> {
    Command::new(std::env::current_exe()?)
        .args(args)
        .envs([env])
        .stdin(stdin)
        .stdout(Stdio::null())
        .stderr(stderr)
        .spawn()
}

/// Starts a new session, out of reach of the terminal's Ctrl-C and hang-up.
pub fn leave_terminal() -> io::Result<()> {
    Ok(rustix::process::setsid().map(drop)?)
}
