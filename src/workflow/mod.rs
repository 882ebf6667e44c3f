//! A file becomes a [`Plan`]: schema, dialects, templates, expansion, validation and fingerprints.

pub mod contract;
mod diagnostic;
mod digest;
mod document;
pub mod limits;
mod plan;
mod problem;
mod roster;
pub mod schema;
mod task;
pub mod template;
mod work;

pub use diagnostic::{Diagnostic, Diagnostics, Severity};
pub use digest::Digest;
pub use document::{Source, TextOr, read_text};
pub use plan::Plan;
pub use problem::{Code, Problem, suggest};
pub use task::{Namespace, Origin, RoutedBy, Task, TaskId, TaskIx, Tasks, Undo};
pub use work::{Ask, Builtin, Command, OutputLimits, Tool, ToolKind, Work};
