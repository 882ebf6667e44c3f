//! What a repair may reuse when nothing is declared.

mod agents;
mod approvals;
mod clean_ups;
mod files;
pub mod helpers;
mod left_behind;
mod property;
mod unasked;
mod variables;
mod ways_on;
