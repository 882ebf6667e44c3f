//! What one pass over a plan has found that the next must take into account.

use std::collections::{BTreeMap, BTreeSet};

use crate::run::RunId;
use crate::workflow::TaskId;

/// They only ever grow, so the passes come to an end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Orders {
    /// The tasks that succeeded and run again with no further word, each with the reason.
    pub redo: BTreeMap<TaskId, String>,
    /// The unproven tasks that the operator waived, each with what is against it.
    pub waived: BTreeMap<TaskId, String>,
    /// The set-ups that are gone and their clean-ups, each with the run in which that happened.
    pub taken_down: BTreeMap<TaskId, RunId>,
    pub asked_again: BTreeSet<TaskId>,
}
