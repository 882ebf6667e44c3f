//! Plans the runs that follow from another: repairs, replays and compensations.
//!
//! Planning is pure, and a plan holds the very events that will open the new run. So execution does what the plan
//! showed, and the planner judges a task by the same rules that the engine runs it by.

mod compare;
mod compensation;
mod draft;
mod duplicates;
mod examine;
mod options;
mod pass;
mod planner;
mod record;
mod report;
mod reuse;
mod supply;

pub use compare::changes;
pub use compensation::{CompensationPlan, Undoing, plan_compensation};
pub use options::{Observations, RepairOptions, Situation};
pub use planner::plan;
pub use record::replay;
pub use report::{Block, Change, Fate, PlannedTask, RepairPlan, Savings};
