//! Listens to the keyboard, the mouse and signals, each on a thread that sleeps until there is something to tell.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use crossterm::event;
use crossterm::event::Event;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;

pub enum TerminalEvent {
    Event(Event),
    Resized,
    /// A signal asked the console to end, or its terminal closed.
    End,
}

pub struct InputThread {
    /// Held by whoever may read the terminal.
    turn: Arc<Mutex<()>>,
    /// Held while another program has the terminal, when Ctrl-C is meant for that program.
    loan: Arc<Mutex<()>>,
}

impl InputThread {
    pub fn listen(tell: impl Fn(TerminalEvent) + Clone + Send + 'static) -> io::Result<Self> {
        let input = Self { turn: Arc::default(), loan: Arc::default() };
        let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH])?;
        let (loan, tell_signal) = (Arc::clone(&input.loan), tell.clone());
        thread::spawn(move || {
            for signal in &mut signals {
                match signal {
                    SIGWINCH => tell_signal(TerminalEvent::Resized),
                    SIGINT | SIGQUIT if loan.is_locked() => {}
                    _ => tell_signal(TerminalEvent::End),
                }
            }
        });
        let turn = Arc::clone(&input.turn);
        thread::spawn(move || {
            _ = read_until_closed(&turn, &tell);
            tell(TerminalEvent::End);
        });
        Ok(input)
    }

    /// Leaves the keyboard to another program for as long as `borrower` takes.
    pub fn lend<T>(&self, borrower: impl FnOnce() -> T) -> T {
        let _held = [&self.loan, &self.turn].map(|lock| lock.lock());
        borrower()
    }
}

/// Waits on the descriptor itself, because crossterm takes a closed terminal for an idle one and spins on it.
fn read_until_closed(turn: &Mutex<()>, tell: &impl Fn(TerminalEvent)) -> io::Result<()> {
    const END_OF_BURST: Duration = Duration::from_millis(20);
    let stdin = io::stdin();
    loop {
        let mut watched = [PollFd::new(&stdin, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        if watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR | PollFlags::NVAL) {
            return Ok(());
        }
        let _turn = turn.lock();
        while event::poll(END_OF_BURST)? {
            tell(TerminalEvent::Event(event::read()?));
        }
    }
}
