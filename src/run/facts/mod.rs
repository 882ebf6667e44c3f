//! The vocabulary of a run: plain data, most of it stored in the ledger.

mod answer;
mod approval;
mod call;
mod effect;
mod event;
mod failure;
mod header;
mod ids;
mod ladder;
mod model;
mod next_step;
mod outcome;
mod output;
mod refusal;

pub use self::{
    answer::*, approval::*, call::*, effect::*, event::*, failure::*, header::*, ids::*, ladder::*, model::*,
    next_step::*, outcome::*, output::*, refusal::*,
};
