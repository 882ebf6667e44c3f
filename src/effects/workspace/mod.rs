//! Looks at the whole workspace, and at the variables that commands inherit, so that a repair can tell what changed.

mod current;
mod git;
mod look;
mod own_output;
mod variables;
mod walk;

pub use current::FilesIn;
pub use git::WorkTree;
pub use look::Look;
pub use walk::version_of;
