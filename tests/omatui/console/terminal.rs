//! A program in a pseudo-terminal, and the screen that it has drawn.

use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::Pid;

/// It only keeps a broken build from hanging.
const PATIENCE: Duration = Duration::from_secs(90);
const FRAME_START: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";

/// What a terminal would show. It never holds half a frame.
pub struct Shown {
    parser: vt100::Parser,
    /// Every byte that the program wrote.
    pub written: Vec<u8>,
    parsed: usize,
    is_closed: bool,
}

impl Shown {
    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn text(&self) -> String {
        self.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    fn take(&mut self, bytes: &[u8]) {
        self.written.extend(bytes);
        let new = &self.written[self.parsed..];
        let (start, end) = (memchr::memmem::rfind(new, FRAME_START), memchr::memmem::rfind(new, FRAME_END));
        let whole = start.filter(|_| start > end).unwrap_or(new.len());
        self.parser.process(&new[..whole]);
        self.parsed += whole;
    }
}

pub struct Terminal {
    pub pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    shown: Arc<(Mutex<Shown>, Condvar)>,
}

impl Terminal {
    pub fn run(command: &Command, size: (u16, u16)) -> Self {
        let (pty, child) = spawn(command, size);
        let parser = vt100::Parser::new(size.1.try_into().unwrap(), size.0.try_into().unwrap(), 0);
        let shown = Shown { parser, written: Vec::new(), parsed: 0, is_closed: false };
        let shown = Arc::new((Mutex::new(shown), Condvar::new()));
        let (mut output, shared) = (pty.try_clone_reader().unwrap(), Arc::clone(&shown));
        thread::spawn(move || {
            let mut bytes = [0; 1 << 14];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shared.0.lock().unwrap().take(&bytes[..count]);
                shared.1.notify_all();
            }
            shared.0.lock().unwrap().is_closed = true;
            shared.1.notify_all();
        });
        Self { keyboard: pty.take_writer().unwrap(), pty, child, shown }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.process_id().unwrap().cast_signed()).unwrap()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, (cols, rows): (u16, u16)) -> &mut Self {
        self.shown().parser.set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.pty.resize(PtySize { cols, rows, ..PtySize::default() }).unwrap();
        self
    }

    pub fn shown(&self) -> MutexGuard<'_, Shown> {
        self.shown.0.lock().unwrap()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&Shown) -> bool) -> &mut Self {
        let waited = self.shown.1.wait_timeout_while(self.shown(), PATIENCE, |it| !holds(it) && !it.is_closed);
        let (shown, _) = waited.unwrap();
        let missed = (!holds(&shown)).then(|| shown.text());
        drop(shown);
        if let Some(text) = missed {
            panic!("the screen never showed {what}\nIt shows:\n{text}");
        }
        self
    }

    /// Waits until the screen holds `text`.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(&format!("`{text}`"), |shown| shown.text().contains(text))
    }

    /// Waits for the program to end and for the last that it wrote, and gives its exit code.
    pub fn ends(&mut self) -> u32 {
        self.until("its end", |shown| shown.is_closed);
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            _ = self.child.kill();
            _ = self.child.wait();
        }
    }
}

/// Dropping the first of the two closes the terminal.
pub fn spawn(command: &Command, (cols, rows): (u16, u16)) -> (Box<dyn MasterPty + Send>, Box<dyn Child + Send + Sync>) {
    let pair = native_pty_system().openpty(PtySize { cols, rows, ..PtySize::default() }).unwrap();
    let mut builder = CommandBuilder::new(command.get_program());
    builder.args(command.get_args());
    builder.cwd(command.get_current_dir().unwrap());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => builder.env(name, value),
            None => builder.env_remove(name),
        }
    }
    (pair.master, pair.slave.spawn_command(builder).unwrap())
}
