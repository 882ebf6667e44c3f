//! A mutation is never silently repeated.

mod compensation;
mod guard;
mod reconcile;
mod settle;
mod table;
