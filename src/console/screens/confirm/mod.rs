//! The short wizards. Each verb says what it would do and gives the choices, and one wizard walks through that.

pub mod batch;
mod choice;
pub mod lifecycle;
pub mod note;
pub mod policy;
pub mod review;
pub mod undo;
mod wizard;

pub use wizard::confirm;
