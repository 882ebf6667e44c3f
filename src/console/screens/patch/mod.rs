//! The patch wizard: reviews a proposal, edits it, or composes a patch from the graph.

mod draft;
mod preview;
mod state;
mod wizard;

pub use state::PatchWizard;
