//! Repair: what is reused and what runs again, and the verbs beside it.

mod artifacts;
mod blocks;
mod exits;
pub mod helpers;
mod items;
mod lineage;
mod property;
mod roots;
