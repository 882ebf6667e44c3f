//! Puts the facts of a run into words. Several screens show the same facts, and they all get their wording here.

pub mod badges;
pub mod call;
pub mod changes;
pub mod effects;
pub mod graph;
pub mod policy;
pub mod spending;
pub mod task;
