//! The repair wizard, which also serves for a retry and for trying a recovery action, and the repair of many runs.

mod batch;
mod batch_pages;
mod choices;
mod pages;
mod planning;
mod state;
mod wizard;

pub use batch::BatchRepair;
pub use choices::Mode;
pub use state::RepairWizard;
