//! The reconcile wizard: what was sent, the evidence, a verdict and its reason, for each uncertain effect in turn.

mod case;
mod wizard;

pub use wizard::ReconcileWizard;
