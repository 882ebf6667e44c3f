//! A run's state, which is the fold of its events. The owner, resume, repair and the console all use this one fold.

mod clean_ups;
mod fold;
mod growth;
mod locks;
mod run_state;
mod task_run;

pub use fold::Misfit;
pub use locks::ClaimStanding;
pub use run_state::{Intervention, RunState};
pub use task_run::{Counts, Stage, TaskRun, TaskStatus, Wait};
