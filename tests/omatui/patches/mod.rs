//! Plan patches: the outcome barrier, the replanners, approval, and what later runs make of revisions.

mod approval;
mod barrier;
mod helpers;
mod replanners;
mod revisions;
mod validation;
