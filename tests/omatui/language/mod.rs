//! The workflow language, run for real.

mod a2a;
mod authoring;
mod constructs;
mod dialects;
mod extensions;
mod long_term;
mod policy;
mod variables;
