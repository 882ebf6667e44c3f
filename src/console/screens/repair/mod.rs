//! The repair wizard, which also serves for a retry and for trying a recovery action.

mod choices;
mod pages;
mod planning;
mod state;
mod wizard;

pub use choices::Mode;
pub use state::RepairWizard;
