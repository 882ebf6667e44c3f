//! Takes the terminal over, writes frames to it, and gives it back as it was, whatever happens.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{panic, process};

use base64::Engine;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::{Attribute, Print, SetAttribute};
use crossterm::terminal::{self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use crossterm::{cursor, execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::tmux::Tmux;
use crate::console::config::{Mouse, Notify};
use crate::console::look::visible;
use crate::console::shell::Notice;

/// Clicks and the wheel, but not motion, which crossterm's own command also asks for and which would wake us for nothing.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";

/// Global, because the panic hook needs it.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    out: CrosstermBackend<BufWriter<Stdout>>,
    mouse: Mouse,
    /// What the screen holds now. An empty one has the next frame drawn in full.
    shown: Buffer,
    tmux: Option<Tmux>,
    has_told_of_tmux: bool,
}

impl Terminal {
    pub fn take(mouse: Mouse) -> io::Result<Self> {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            give_back();
            report(info);
            // The panic may be a worker's, and the other threads must not draw on a terminal that was given back.
            process::exit(101);
        }));
        // Whether there is colour was settled with `--color` in hand; crossterm would go by `NO_COLOR` alone.
        crossterm::style::force_color_output(true);
        let out = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let mut terminal = Self { out, mouse, shown: Buffer::default(), tmux: Tmux::around(), has_told_of_tmux: false };
        terminal.enter()?;
        Ok(terminal)
    }

    fn enter(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        self.forget_screen();
        let mouse = if self.mouse == Mouse::On { MOUSE_ON } else { "" };
        execute!(self.out, terminal::EnterAlternateScreen, cursor::Hide, EnableBracketedPaste, Print(mouse))
    }

    /// Gives the terminal to an editor or the shell for as long as `borrower` takes.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        give_back();
        let result = borrower();
        self.enter()?;
        Ok(result)
    }

    pub fn area(&self) -> io::Result<Rect> {
        terminal::size().map(|(width, height)| Rect::new(0, 0, width, height))
    }

    pub fn forget_screen(&mut self) {
        self.shown = Buffer::default();
    }

    /// Writes the cells that differ from the last frame, and not one byte if none does.
    pub fn show(&mut self, frame: Buffer) -> io::Result<()> {
        if frame == self.shown {
            return Ok(());
        }
        queue!(self.out, BeginSynchronizedUpdate)?;
        if frame.area != self.shown.area {
            queue!(self.out, Clear(ClearType::All))?;
            self.shown = Buffer::empty(frame.area);
        }
        self.out.draw(self.shown.diff(&frame).into_iter())?;
        self.shown = frame;
        execute!(self.out, EndSynchronizedUpdate)
    }

    /// Puts text on the clipboard of the machine that the person sits at (OSC 52), so it works over SSH.
    pub fn copy(&mut self, what: &str, text: &str) -> io::Result<Notice> {
        let Some(tmux) = &self.tmux else {
            let encoded = base64::engine::general_purpose::STANDARD.encode(text);
            return execute!(self.out, Print(format!("\x1b]52;c;{encoded}\x07")))
                .map(|()| Notice::Done(format!("copied {what}")));
        };
        Ok(match tmux.copy(text) {
            Ok(()) => Notice::Done(format!("copied {what}")),
            Err(how_far) => Notice::Refused(format!("copied {what} {how_far}")),
        })
    }

    /// The first time that a notification cannot arrive, it gives a notice that says so.
    pub fn notify(&mut self, how: Notify, text: &str) -> io::Result<Option<Notice>> {
        let mut notice = None;
        if matches!(how, Notify::Desktop | Notify::Both) {
            // The fixed start keeps a workflow's name from being read as one of OSC 9's numbered commands.
            let sequence = format!("\x1b]9;omatui: {}\x1b\\", visible(text));
            match self.tmux.as_ref().map_or_else(|| Some(sequence.clone()), |tmux| tmux.passing(&sequence)) {
                Some(sequence) => self.out.write_all(sequence.as_bytes())?,
                None if std::mem::replace(&mut self.has_told_of_tmux, true) => {}
                None => {
                    notice =
                        Some(Notice::Failed("tmux dropped a notification: set its allow-passthrough option".into()))
                }
            }
        }
        if matches!(how, Notify::Bell | Notify::Both) {
            write!(self.out, "\x07")?;
        }
        Write::flush(&mut self.out).map(|()| notice)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// Errors are ignored: they mean that the terminal is gone, and then there is nothing to restore.
fn give_back() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        _ = execute!(
            io::stdout(),
            EndSynchronizedUpdate,
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            SetAttribute(Attribute::Reset),
            terminal::LeaveAlternateScreen,
            cursor::Show
        );
        _ = terminal::disable_raw_mode();
    }
}

#[cfg(test)]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again inside a pty, where it takes the terminal and panics on another thread.
    #[test]
    fn a_panic_gives_the_terminal_back_and_is_readable() {
        const INSIDE: &str = "OMATUI_TEST_PANIC";
        if std::env::var_os(INSIDE).is_some() {
            let _terminal = Terminal::take(Mouse::On).unwrap();
            _ = std::thread::spawn(|| panic!("on purpose")).join();
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes_before = pty.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_gives_the_terminal_back", "--nocapture"]);
        command.env(INSIDE, "1");
        command.env("RUST_BACKTRACE", "0");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut written = Vec::new();
        _ = pty.master.try_clone_reader().unwrap().read_to_end(&mut written);
        assert_eq!(child.wait().unwrap().exit_code(), 101);

        assert!(String::from_utf8_lossy(&written).contains(MOUSE_ON));
        let mut parser = vt100::Parser::default();
        parser.process(&written);
        let screen = parser.screen();
        assert!(screen.contents().contains("on purpose"));
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(pty.master.get_termios(), modes_before);
    }
}
