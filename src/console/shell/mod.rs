//! What every screen stands on: the trait that it implements, the commands that it returns, and the wizard frame.

mod commands;
mod outcome;
mod route;
mod wizard;

pub use commands::{BackgroundJob, Commands, Errand, JobQueue, JobReply, Screen, ScreenCommand};
pub use outcome::{Done, Notice, trouble};
pub use route::{Afterwards, BatchVerb, Destination, SelectedTask, Start};
pub use wizard::{Frame, StepGate, Wizard};
