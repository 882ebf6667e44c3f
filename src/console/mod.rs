//! The terminal console. It holds no rule: it shows what `ops` reads, and asks `ops` to do what a person decides.
//!
//! From the top down:
//!
//! - `host` owns the terminal and the threads, and runs the errands that the model returns.
//! - `app` is the model: a stack of screens, with help, the palette and the footer over them.
//! - `screens` are home, a run and the wizards. They stand on `shell`, and lay out views with `describe`.
//! - `graph`, `log` and `widget` are parts that know nothing of runs.
//! - `look` has the themes and safe text, and `keys` the one table of commands.

mod app;
mod config;
mod describe;
mod graph;
mod host;
mod keys;
mod log;
mod look;
#[cfg(test)]
mod monkey;
mod screens;
mod shell;
#[cfg(test)]
mod unseen;
mod widget;

pub use look::Colour;
pub use shell::Start;

use crate::ops::Store;
use crate::run::{NextStep, Refusal};

/// Runs the console, on the terminal that standard input and output are, until a person quits it or the terminal closes.
pub fn open(store: Store, start: Start, colour: Colour) -> Result<(), Refusal> {
    let config = config::Config::load()
        .map_err(|error| Refusal::input("invalid_config", error.to_string(), "correct the file, or move it away"))?;
    host::run(store, start, &config, colour).map_err(|error| {
        let hint = NextStep::Help.within("{} lists the commands that need none");
        Refusal::input("no_terminal", format!("cannot use the terminal: {error}"), hint)
    })
}
