//! The short wizards. Each verb writes a brief (what it would do, and the choices), and one wizard walks through it.

pub mod lifecycle;
mod outline;
pub mod policy;
pub mod review;
pub mod undo;
mod wizard;

pub use wizard::BriefWizard;
