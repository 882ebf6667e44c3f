//! What every screen stands on: the trait that it implements, the commands that it returns, and the wizard frame.

mod commands;
mod outcome;
mod route;
mod screen;
mod wizard;

pub use commands::{Command, Commands, Errand, Job, Lane, Reply};
pub use outcome::{Done, Notice, trouble};
pub use route::{Afterwards, Route, Start, Subject};
pub use screen::Screen;
pub use wizard::{Frame, Gate, Step, Wizard};
