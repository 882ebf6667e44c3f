//! The guard: whether a call may be made, given what has already been done to the world.
//!
//! [`permit`] is the whole rule. The planners ask it to show a plan, and it is asked again in the transactions that
//! create a run and commit an effect. The rest of this module is the facts that it is given, and the words for its answer.

mod elsewhere;
#[cfg(test)]
pub mod faults;
mod gone;
mod history;
mod job;
mod mutation;
mod obstacle;
mod precedent;
mod rule;

pub use self::elsewhere::Elsewhere;
pub use self::gone::{Disappearance, TaskVersion, TaskVersions};
pub use self::history::{History, Orphans};
pub use self::job::{JobState, JobTerms, TaskJob, holder_of_tool};
pub use self::mutation::{Mutation, RepeatRisk};
pub use self::obstacle::{Obstacle, Stopped};
pub use self::precedent::{OpenRun, OtherRuns, Precedent, Tie};
pub use self::rule::{Asker, Caution, Permit, Proposed, Question, permit};
