//! The console, driven through a pseudo-terminal as a person would drive it.

mod bulk;
mod home;
mod jobs;
mod looking_back;
mod manners;
pub mod opening;
mod screens;
pub mod terminal;
mod terminals;
mod watching;
mod wizards;
