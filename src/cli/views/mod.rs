//! The pages that are more than a few lines.

pub mod graph;
pub mod plan;
pub mod run;
