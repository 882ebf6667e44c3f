//! Lays out views: their states as badges, their tasks as a graph, and their descriptions as sheets.

pub mod badges;
pub mod graph;
pub mod progress;
pub mod sheets;
