//! All of the console's contact with the world: the terminal, the keyboard, signals, the editor and worker threads.

mod editor;
mod event_loop;
mod input;
mod terminal;
mod tmux;

pub use event_loop::run;
