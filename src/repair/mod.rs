//! Plans the runs that follow from another: repairs, replays and compensations.
//!
//! Planning is pure, and a plan holds the very events that will open the new run. So execution does what the plan
//! showed, and the planner judges a task by the same rules that the engine runs it by.

mod compensation;
mod duplicates;
mod pass;
mod planner;
mod provenance;
mod replay;
mod report;
mod reuse;
mod wish;

pub use compensation::{Compensation, Undoing, plan_compensation};
pub use planner::plan;
pub use replay::replay;
pub use report::{Block, Change, Fate, PlannedTask, Remedy, RepairPlan, Rule, Savings};
pub use reuse::changes;
pub use wish::{Observations, Situation, Wish};
