//! The small process that stands between a command with secrets and each of its log files.
//!
//! It is this same binary, in a process group of its own: neither the owner's death nor a signal to the command
//! reaches it, and it ends when the last writer closes its pipe. Its standard error is a socket to the owner, who
//! sends the secrets down it, so that they show in no argument list.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, PipeWriter, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::event::{PollFd, PollFlags, poll};
use tokio::{io::AsyncReadExt, process::Command};

use super::table;
use crate::effects::redact::Redactor;

/// The hidden subcommand that runs [`filter`].
pub const FILTER_COMMAND: &str = "redact";
/// The owner's question, and the filter's answer, whether the log holds all that has been printed.
const CAUGHT_UP: &[u8] = b".";
const CHUNK_BYTES: usize = 64 << 10;

/// The owner's end of a filter.
pub struct Filter(UnixStream);

impl Filter {
    /// Also returns the pipe for the command to print to.
    pub fn start(redactor: &Redactor, log: File) -> io::Result<(Self, PipeWriter)> {
        let (printed, pipe) = io::pipe()?;
        let (mut ours, theirs) = UnixStream::pair()?;
        // The child is dropped, which leaves it to tokio to reap whenever it ends.
        Command::new(table::own_program()?)
            .arg0("omatui")
            .arg(FILTER_COMMAND)
            .process_group(0)
            .stdin(printed)
            .stdout(log)
            .stderr(OwnedFd::from(theirs))
            .spawn()?;
        ours.write_all((serde_json::to_string(redactor)? + "\n").as_bytes())?;
        Ok((Self(ours), pipe))
    }

    /// Waits for the log to be complete, but not for background processes that the command left printing.
    pub async fn catch_up(mut self) -> io::Result<()> {
        // This fails if the filter has ended already. Its answer is there all the same.
        let _ = self.0.write_all(CAUGHT_UP);
        self.0.set_nonblocking(true)?;
        match tokio::net::UnixStream::from_std(self.0)?.read_u8().await {
            Ok(byte) if [byte] == CAUGHT_UP => Ok(()),
            Ok(_) | Err(_) => Err(io::Error::other("the filter that hides its secrets failed; check the disk")),
        }
    }
}

/// The filter's own `main`.
pub fn filter() -> io::Result<()> {
    let mut printed = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let log = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let owner = UnixStream::from(io::stderr().as_fd().try_clone_to_owned()?);
    let mut secrets = String::new();
    // Byte by byte, or the owner's question could be read along with them.
    BufReader::with_capacity(1, &owner).read_line(&mut secrets)?;
    let redactor: Redactor = serde_json::from_str(&secrets)?;
    let mut log = redactor.stream(log);

    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        let mut ends = [PollFd::new(&printed, PollFlags::IN), PollFd::new(&owner, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut ends, None))?;
        if !ends[1].revents().is_empty() {
            break;
        }
        match printed.read(&mut chunk)? {
            0 => break,
            count => log.write_all(&chunk[..count])?,
        }
    }
    // The owner asks when the command ends, or says nothing because it died.
    owner.set_nonblocking(true)?;
    if (&owner).read_exact(&mut [0]).is_ok() {
        let waiting = rustix::io::ioctl_fionread(&printed)?;
        io::copy(&mut (&printed).take(waiting), &mut log)?;
        log.flush()?;
        answer(&owner);
    }
    io::copy(&mut printed, &mut log)?;
    log.flush()?;
    answer(&owner);
    Ok(())
}

/// The owner may be dead, or have had its answer. Neither is the filter's concern.
fn answer(mut owner: &UnixStream) {
    let _ = owner.write_all(CAUGHT_UP);
}
