//! What an operator is told about a run. JSON is these views' serialisation, and the command line and the console lay
//! out their descriptions.

mod approval;
mod call;
mod description;
mod effect;
mod event;
mod history;
mod hook;
mod plan;
mod run;
mod task;
mod waits;

pub use self::approval::*;
pub use self::description::*;
pub use self::effect::*;
pub use self::event::*;
pub use self::hook::*;
pub use self::plan::*;
pub use self::run::*;
pub use self::task::*;
