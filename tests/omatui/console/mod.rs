//! The console, driven through a pseudo-terminal as a person would drive it.

mod manners;
mod opening;
mod screens;
mod terminal;
mod watching;
mod wizards;
