//! The vocabulary of a run: plain data, most of it stored in the ledger.

mod answer;
mod approval;
mod call;
mod effect;
mod event;
mod failure;
mod flaw;
mod header;
mod ids;
mod ladder;
mod listing;
mod model;
mod next_step;
mod note;
mod outcome;
mod output;
mod refusal;

pub use self::answer::*;
pub use self::approval::*;
pub use self::call::*;
pub use self::effect::*;
pub use self::event::*;
pub use self::failure::*;
pub use self::flaw::*;
pub use self::header::*;
pub use self::ids::*;
pub use self::ladder::*;
pub use self::listing::*;
pub use self::model::*;
pub use self::next_step::*;
pub use self::note::*;
pub use self::outcome::*;
pub use self::output::*;
pub use self::refusal::*;
