//! Plans the runs that follow from another: repairs, replays and compensations.
//!
//! Planning is pure, and a plan holds the very events that will open the new run. So execution does what the plan
//! showed, and the planner judges a task by the same rules that the engine runs it by.

mod clean_ups;
mod compare;
mod compensation;
mod continuation;
mod draft;
mod duplicates;
mod examine;
mod gates;
mod left_behind;
mod options;
mod orders;
mod pass;
mod planner;
mod record;
mod report;
mod reuse;
mod supply;
mod suspicion;
mod teardown;
mod timeline;
mod unproven;

pub use compare::{changes, differences};
pub use compensation::{CompensationPlan, Undoing, plan_compensation};
pub use left_behind::MOVED_AWAY;
pub use options::{Observations, RepairOptions, Situation};
pub use planner::plan;
pub use record::replay;
pub use report::{Block, Change, Fate, PlannedTask, RepairPlan, Savings};
pub use timeline::{Happened, Span, Timeline};
