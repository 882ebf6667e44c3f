//! The kinds of repair, and the steps of the wizard.

use crate::console::shell;
use crate::workflow::TaskId;

#[derive(Clone, Debug, PartialEq)]
pub enum Mode {
    /// By a corrected workflow file.
    Repair,
    /// By the plan that the run stored.
    Retry,
    /// A retry that first takes a recovery action for an escalated failure: this task's, if it has one.
    Recover(Option<TaskId>),
}

/// A side step comes right after the step that it is reached from, so that going back from it leads there.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum RepairStep {
    Failure,
    Action,
    Fix,
    Inputs,
    File,
    Roots,
    Checks,
    Supply,
    Reason,
    Confirm,
}

impl shell::Step for RepairStep {
    fn name(self) -> &'static str {
        match self {
            Self::Failure => "Failure",
            Self::Action => "Action",
            Self::Fix => "Fix",
            Self::Inputs => "Inputs",
            Self::File => "File",
            Self::Roots => "Roots",
            Self::Checks => "Checks",
            Self::Supply => "Supply",
            Self::Reason => "Reason",
            Self::Confirm => "Confirm",
        }
    }
}
