//! The workflow language, run for real.

mod authoring;
mod constructs;
mod dialects;
mod policy;
