//! What an operator is told about a run. JSON is these views' serialisation, and the command line and the console lay
//! out their descriptions.

mod approval;
mod call;
mod description;
mod effect;
mod event;
mod history;
mod plan;
mod run;
mod task;

pub use self::{approval::*, description::*, effect::*, event::*, plan::*, run::*, task::*};
