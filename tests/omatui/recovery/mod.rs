//! The recovery ladder, checkpoints, and the promotion of what worked.

mod batch;
mod checkpoints;
mod examples;
mod ladder;
mod promotion;
