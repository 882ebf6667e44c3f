//! The keeper: one small process that copies what this process's commands print to their logs, and masks secrets.
//!
//! It is this same binary, in a process group of its own, and it lives until the last command has closed its pipes. So
//! a command does not notice its owner's death. A log is created when something is printed, or when the owner stops
//! watching, and it is locked for as long as anything can still print to it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::io::{IoSlice, IoSliceMut, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{FdFlags, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGHUP, SIGTERM, SIGXFSZ};

use super::logs::{Log, LogFile, LogPaths};
use super::{open_files, table};
use crate::effects::redact::{Masked, Redacting, Redactor};

/// The hidden subcommand that runs [`keep_logs`].
pub const KEEPER_COMMAND: &str = "keep-logs";
/// As many open files as macOS allows, which is room for twice the tasks that may run at once.
const MOST_FILES: u64 = 10_240;
const CHUNK_BYTES: usize = 64 << 10;
/// A filter, as in `exec > >(tee log)`, prints after the command has exited, and a server never closes its pipes. So
/// pipes that stay open are read until they have been quiet for this long, or until patience runs out.
const QUIET: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(3);
const ROOM_FOR_FILES: usize = rustix::cmsg_space!(ScmRights(3));

/// What the keeper is sent with a command's two pipes and its end of [`KeptLogs`].
type Entrusted = ([OsString; 2], Redactor);
/// For each stream that has a file, which is sent along, whether it is still being printed to. Or else why something
/// could not be written.
type Receipt = Result<[Option<bool>; 2], String>;

/// The owner's line to the keeper about one command.
pub struct KeptLogs(UnixStream);

impl KeptLogs {
    /// Also returns the pipes for the command to print to.
    pub fn start(paths: &LogPaths, redactor: Redactor) -> io::Result<(Self, [PipeWriter; 2])> {
        static KEEPER: Mutex<Option<UnixStream>> = Mutex::new(None);
        let ((stdout, to_stdout), (stderr, to_stderr), (ours, theirs)) =
            (io::pipe()?, io::pipe()?, UnixStream::pair()?);
        let entrusted: Entrusted = ([&paths.stdout, &paths.stderr].map(Into::into), redactor);
        let entrust = |keeper: &UnixStream| send(keeper, &entrusted, &[stdout.as_fd(), stderr.as_fd(), theirs.as_fd()]);
        let mut keeper = KEEPER.lock();
        if keeper.as_ref().is_none_or(|keeper| entrust(keeper).is_err()) {
            entrust(keeper.insert(start_keeper()?))?;
        }
        Ok((Self(ours), [to_stdout, to_stderr]))
    }

    /// The logs, once they hold all that has been printed.
    pub async fn catch_up(mut self) -> io::Result<[Option<LogFile>; 2]> {
        if readiness(&self.0)?.is_empty() {
            // This fails if the keeper has answered in the meantime.
            let _ = (&self.0).write_all(b"?");
            self.0.set_nonblocking(true)?;
            let line = tokio::net::UnixStream::from_std(self.0)?;
            line.readable().await?;
            self.0 = line.into_std()?;
            self.0.set_nonblocking(false)?;
        }
        let (receipt, files) = receive::<Receipt>(&self.0).map_err(|_| io::Error::other("its keeper was killed"))?;
        let mut files = files.into_iter().map(File::from);
        let log = |is_growing: Option<bool>| Some(LogFile { is_growing: is_growing?, file: files.next()? });
        Ok(receipt.map_err(io::Error::other)?.map(log))
    }
}

fn start_keeper() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    if cfg!(test) {
        std::thread::spawn(move || serve(theirs));
        return Ok(ours);
    }
    // Under another name, so that whoever kills omatui by its name does not cut its commands off.
    let mut keeper = Command::new(table::own_program()?);
    keeper.arg0("log-keeper").arg(KEEPER_COMMAND).process_group(0).current_dir("/");
    keeper.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(|_| ours)
}

/// The keeper's own `main`. It outlasts a TERM or a HUP, after which commands may still have something to say, and a log that
/// reaches the limit on a file's size.
pub fn keep_logs() -> io::Result<()> {
    for signal in [SIGHUP, SIGTERM, SIGXFSZ] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    open_files::raise_to(MOST_FILES);
    serve(io::stdin().as_fd().try_clone_to_owned()?.into())
}

fn serve(owner: UnixStream) -> io::Result<()> {
    let (mut owner, mut commands, mut chunk) = (Some(owner), Vec::<Printing>::new(), vec![0; CHUNK_BYTES]);
    while owner.is_some() || !commands.is_empty() {
        let watched = commands.iter().flat_map(Printing::watched).chain(owner.as_ref().map(AsFd::as_fd));
        let mut watched: Vec<_> = watched.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN)).collect();
        let due = commands.iter().filter_map(Printing::due).min();
        let wait = due.and_then(|due| Timespec::try_from(due.saturating_duration_since(Instant::now())).ok());
        retry_on_intr(|| poll(&mut watched, wait.as_ref()))?;
        let mut ready = Vec::from_iter(watched.iter().map(|file| !file.revents().is_empty())).into_iter();
        let mut is_ready = || ready.next() == Some(true);
        commands.retain_mut(|command| command.advance(&mut is_ready, &mut chunk));
        match owner.as_ref().filter(|_| is_ready()).map(receive) {
            Some(Ok((entrusted, files))) => commands.extend(Printing::new(entrusted, files)),
            Some(Err(_)) => owner = None,
            None => {}
        }
    }
    Ok(())
}

/// A command that may still print.
struct Printing {
    owner: Option<UnixStream>,
    /// When the owner said that it had exited.
    exited: Option<Instant>,
    /// The owner died before that.
    is_orphan: bool,
    streams: [Stream; 2],
}

struct Stream {
    pipe: Option<File>,
    log: Redacting<Log>,
    printed: Option<Instant>,
    /// The secrets that the log is known to have had masked in it.
    noted: Masked,
    /// After one, the pipe is still emptied, so that the command is not held up.
    error: Option<io::Error>,
}

impl Printing {
    fn new(([out, err], redactor): Entrusted, files: Vec<OwnedFd>) -> Option<Self> {
        let [stdout, stderr, owner] = files.try_into().ok()?;
        let stream = |(pipe, path): (OwnedFd, OsString)| Stream {
            pipe: Some(pipe.into()),
            log: redactor.stream(Log::at(path)),
            printed: None,
            noted: Masked::default(),
            error: None,
        };
        Some(Self {
            owner: Some(owner.into()),
            exited: None,
            is_orphan: false,
            streams: [(stdout, out), (stderr, err)].map(stream),
        })
    }

    fn watched(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.streams.iter().flat_map(|stream| &stream.pipe).map(AsFd::as_fd).chain(self.owner.as_ref().map(AsFd::as_fd))
    }

    /// `is_ready` answers for each of [`Self::watched`] in turn. Says whether there may be more to come.
    fn advance(&mut self, is_ready: &mut impl FnMut() -> bool, chunk: &mut [u8]) -> bool {
        for stream in self.streams.iter_mut().filter(|stream| stream.pipe.is_some() && is_ready()) {
            stream.copy(chunk);
        }
        // The owner speaks when the command has exited, and falls silent when it dies.
        let is_alive = self.owner.as_ref().filter(|_| is_ready()).map(|mut owner| owner.read_exact(&mut [0]).is_ok());
        self.exited = self.exited.or((is_alive == Some(true)).then(Instant::now));
        self.is_orphan |= is_alive == Some(false);
        let is_due = is_alive == Some(false) || self.has_ended() || self.due().is_some_and(|due| due <= Instant::now());
        if let Some(owner) = self.owner.take_if(|_| is_due) {
            self.streams.iter_mut().for_each(|stream| stream.catch_up(self.exited.is_some(), chunk));
            let files = self.streams.each_ref().map(|stream| stream.log.sink.file.as_ref().map(AsFd::as_fd));
            let growing =
                self.streams.each_ref().map(|stream| stream.log.sink.file.as_ref().map(|_| stream.is_growing()));
            let error = self.streams.iter().find_map(|stream| stream.error.as_ref());
            let receipt: Receipt = error.map_or(Ok(growing), |error| Err(error.to_string()));
            let _ = send(&owner, &receipt, &Vec::from_iter(files.into_iter().flatten()));
        }
        if self.has_ended() && self.is_orphan {
            self.streams[0].log.sink.note_end();
        }
        !self.has_ended()
    }

    /// When the owner is answered even though a pipe is open.
    fn due(&self) -> Option<Instant> {
        let exited = self.exited.filter(|_| self.owner.is_some())?;
        let latest = self.streams.iter().filter_map(|stream| stream.printed).fold(exited, Instant::max);
        Some((latest + QUIET).min(exited + PATIENCE))
    }

    fn has_ended(&self) -> bool {
        self.streams.iter().all(|stream| stream.pipe.is_none())
    }
}

impl Stream {
    fn is_growing(&self) -> bool {
        self.pipe.is_some() && self.printed.is_some_and(|printed| printed.elapsed() < QUIET)
    }

    /// Reads once, from a pipe that is ready, and says how much.
    fn copy(&mut self, chunk: &mut [u8]) -> usize {
        let count = self.pipe.as_ref().and_then(|pipe| retry_on_intr(|| rustix::io::read(pipe, &mut *chunk)).ok());
        let written = match count {
            Some(1..) if self.error.is_some() => Ok(()),
            Some(count @ 1..) => {
                self.printed = Some(Instant::now());
                self.log.write_all(&chunk[..count])
            }
            _ => {
                self.pipe = None;
                self.log.flush().and(self.log.sink.release())
            }
        };
        self.conclude(written);
        count.unwrap_or(0)
    }

    /// Copies what has been printed so far. If more may come, the log's lock says so from here on.
    fn catch_up(&mut self, has_exited: bool, chunk: &mut [u8]) {
        let Some(mut left) = self.pipe.as_ref().map(|pipe| rustix::io::ioctl_fionread(pipe).unwrap_or(0)) else {
            return;
        };
        let is_due = |pipe: &File, left| left > 0 || readiness(pipe).is_ok_and(|it| it.contains(PollFlags::HUP));
        while self.pipe.as_ref().is_some_and(|pipe| is_due(pipe, left)) {
            left = left.saturating_sub(self.copy(chunk) as u64);
        }
        if self.pipe.is_some() {
            let held = self.log.sink.open().map(drop).and_then(|()| if has_exited { self.log.flush() } else { Ok(()) });
            self.conclude(held);
        }
    }

    fn conclude(&mut self, written: io::Result<()>) {
        let news = self.log.masked.sources().filter(|_| self.log.masked != self.noted);
        let noted = news.map_or(Ok(()), |sources| self.log.sink.note_masked(&sources));
        self.noted.clone_from(&self.log.masked);
        self.error = self.error.take().or(written.and(noted).err());
    }
}

fn readiness(file: &impl AsFd) -> io::Result<PollFlags> {
    let mut watched = [PollFd::new(file, PollFlags::IN)];
    retry_on_intr(|| poll(&mut watched, Some(&Timespec::default())))?;
    Ok(watched[0].revents())
}

/// A message is its length, which carries the files, and then its JSON.
fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let bytes = [&json.len().to_ne_bytes(), &json[..]].concat();
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_FILES];
    let mut attached = SendAncillaryBuffer::new(&mut room);
    _ = !files.is_empty() && attached.push(SendAncillaryMessage::ScmRights(files));
    let sent =
        retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&bytes)], &mut attached, SendFlags::empty()))?;
    socket.write_all(&bytes[sent..])
}

fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let (mut length, mut room) = (0_usize.to_ne_bytes(), [MaybeUninit::uninit(); ROOM_FOR_FILES]);
    let mut attached = RecvAncillaryBuffer::new(&mut room);
    let flags = cfg_select! { target_os = "linux" => RecvFlags::CMSG_CLOEXEC, _ => RecvFlags::empty() };
    retry_on_intr(|| rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut length)], &mut attached, flags))?;
    let mut files = Vec::new();
    if let Some(RecvAncillaryMessage::ScmRights(sent)) = attached.drain().next() {
        files
            .extend(sent.inspect(|file| _ = flags.is_empty().then(|| rustix::io::fcntl_setfd(file, FdFlags::CLOEXEC))));
    }
    let mut json = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut json)?;
    Ok((serde_json::from_slice(&json)?, files))
}
