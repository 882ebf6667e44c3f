//! What an operator is told about a run. JSON is these views' serialisation, and the command line and the console lay
//! out their descriptions.

mod approval;
mod call;
mod changes;
mod comparison;
mod decision;
mod description;
mod effect;
mod event;
mod history;
mod hook;
mod piles;
mod plan;
mod report;
mod run;
mod situation;
mod tally;
mod task;
mod waits;
mod world;

pub use self::approval::*;
pub use self::comparison::*;
pub use self::description::*;
pub use self::effect::*;
pub use self::event::*;
pub use self::hook::*;
pub use self::piles::PILES;
pub use self::plan::*;
pub use self::report::*;
pub use self::run::*;
pub use self::situation::*;
pub use self::tally::*;
pub use self::task::*;
