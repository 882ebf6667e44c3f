//! Drives one run: decide, commit, act.
