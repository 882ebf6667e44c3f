//! What the guard is given: the earlier mutations that match a call, and the unfinished runs of its job.

use std::collections::BTreeSet;

use super::job::{JobState, TaskJob};
use super::mutation::Mutation;
use crate::run::facts::{Answer, EffectId, RunId, RunStatus};
use crate::workflow::{Digest, InputDigests};

#[derive(Clone, Debug, PartialEq)]
pub struct Precedent {
    pub past: Mutation,
    pub tie: Tie,
    /// Its owner is still seeing it through, or its command has outlived that owner.
    pub is_running: bool,
}

/// What a mutation has to do with the call in question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    /// It is the same work, in this run or another of its lineage.
    Lineage,
    /// An agent made this very call earlier in its task.
    SameCall,
    /// An agent made it for an answer that is now being corrected, revised or replaced.
    Redone,
    /// It has the same business key.
    Key,
    /// It is the same job, in another lineage.
    Job {
        state: JobState,
        /// Its run was created after this lineage's first.
        is_later: bool,
        /// An operator has since said `--again` in this lineage.
        is_lifted: bool,
    },
}

/// An unfinished run of the same workflow, in another lineage.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenRun {
    pub id: RunId,
    pub status: RunStatus,
    pub inputs: InputDigests,
    /// The items of its fan-outs. Left empty for an asker that has none.
    pub items: BTreeSet<String>,
    /// It may yet take business keys under a name that the asker's workflow no longer has.
    pub has_other_keys: bool,
}

/// The ledger's other runs, as the owner of a run sees them.
pub trait OtherRuns {
    /// For each outcome, the newest mutation that another lineage has made for this job.
    fn of_job(&self, job: &TaskJob<'_>) -> Vec<Precedent>;

    /// Every mutation with this business key, oldest first, in any run but this one.
    fn of_key(&self, key: Digest) -> Vec<Precedent>;

    /// What an applied effect answered.
    fn answer(&self, effect: &EffectId) -> Option<Answer>;
}

impl Mutation {
    pub fn tied(self, tie: Tie) -> Precedent {
        Precedent { past: self, tie, is_running: false }
    }
}
