//! The repair wizard, which also serves for a retry and for trying a recovery action.

mod choices;
mod pages;
mod planning;
mod probes;
mod state;
mod steps;
mod wizard;

pub use state::RepairWizard;
pub use steps::Mode;
