//! A file becomes a [`Plan`]: schema, dialects, templates, expansion, validation and fingerprints.

mod bindings;
pub mod calendar;
mod compile;
pub mod contract;
pub mod declared;
mod diagnostic;
mod dialect;
mod digest;
mod document;
mod env_file;
mod exchange;
mod fingerprint;
mod inputs;
mod inputs_read;
mod item;
pub mod limits;
mod listing;
mod load;
pub mod paths;
mod plan;
mod problem;
mod roster;
pub mod schema;
pub mod shell;
mod site;
mod slugs;
pub mod spelling;
mod task;
mod tasks;
pub mod template;
#[cfg(test)]
mod tests;
mod work;

pub use compile::compile_added;
pub use diagnostic::Diagnostics;
pub use digest::Digest;
pub use document::{Source, TextOr, read_text};
pub use env_file::read_env_file;
pub use exchange::{Exchange, Extension, Peer, task_state};
pub use fingerprint::{Part, output_contract, parts};
pub use inputs::{Given, as_typed, typed};
pub use inputs_read::{InputDigests, InputsRead};
pub use item::{Item, label};
pub use listing::ItemList;
pub use load::{
    OWN_FOLDER, Workflow, line_of, load, load_source, load_team, looks_like_workflow, real_path, with_tasks,
};
pub use plan::Plan;
pub use problem::{Problem, suggest};
pub use schema::json_schema;
pub use slugs::Slugs;
pub use task::{Namespace, Pace, Task, TaskId, TaskIx};
pub use tasks::{Tasks, Written};
pub use work::{Ask, Builtin, Command, Hook, Http, Tool, ToolKind, WaitFor, Work};
