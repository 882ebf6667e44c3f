//! The console, driven through a pseudo-terminal as a person would drive it.

mod jobs;
mod manners;
pub mod opening;
mod screens;
pub mod terminal;
mod watching;
mod wizards;
