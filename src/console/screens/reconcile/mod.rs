//! Effects in doubt: many at once by their probes, and the rest in turn, each with evidence, a verdict and its reason.

mod case;
mod settle;
mod wizard;

pub use settle::SettleWizard;
pub use wizard::ReconcileWizard;
