//! Drives one run: decide, commit, act.

mod chores;
