//! What to do next, as data. Only the front ends know how a step is typed, and which ledger it must be aimed at.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Verdict;
use super::ids::{ApprovalId, EffectId, RunId};
use crate::workflow::TaskId;

/// A part that is `None` is for the operator to fill in. `RetryFrom` runs a task again although it succeeded, and
/// `RepairAcross` takes a reason, since the file is another workflow's. `Continue` is a retry if it has no file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum NextStep {
    Run { file: Option<PathBuf> },
    Open { run: Option<RunId> },
    ListRuns,
    Inspect { run: RunId },
    Resume { run: Option<RunId> },
    Cancel { run: RunId },
    Kill { run: RunId },
    Retry { run: RunId },
    RetryFrom { run: RunId, task: TaskId },
    Repair { file: Option<PathBuf>, run: RunId },
    Continue { file: Option<PathBuf>, run: RunId, task: TaskId },
    RepairAcross { file: PathBuf, run: RunId },
    Fork { run: RunId },
    Compensate { run: RunId, task: Option<TaskId> },
    CompensateByHand { run: RunId, task: TaskId },
    ListEffects { run: RunId },
    InspectEffect { effect: EffectId },
    Probe { effect: EffectId },
    KillEffect { effect: EffectId },
    Reconcile { effect: EffectId, probed: Option<Verdict> },
    Settle { run: RunId },
    ListApprovals { run: RunId },
    Approve { approval: ApprovalId },
    Answer { approval: ApprovalId, fields: Vec<String> },
    Reject { approval: ApprovalId },
    Signal { run: RunId, name: String },
    RunSlot { file: PathBuf, slot: String },

    ListHooks,
    Patch { run: RunId, task: Option<TaskId> },
    ExportArtifacts { run: RunId },
    Delete,
    Doctor,
    Help,
    Init,
    Demo,
    ShowPolicy,
    ListEpisodes,
    ListPolicyVersions,
    Promote { signature: String },
    RollBackPolicy,
}

/// Advice for a person. Each `{}` in its text stands for one of its steps, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    text: Box<str>,
    steps: Box<[NextStep]>,
}

impl NextStep {
    /// Advice that has this step in place of its `{}`.
    pub fn within(self, text: impl Into<Box<str>>) -> Hint {
        Hint::new(text, [self])
    }
}

impl Hint {
    pub fn new(text: impl Into<Box<str>>, steps: impl Into<Box<[NextStep]>>) -> Self {
        Self { text: text.into(), steps: steps.into() }
    }

    pub fn steps(&self) -> &[NextStep] {
        &self.steps
    }

    /// A step that is the whole hint stands bare, and any other between backticks.
    pub fn spell(&self, command: impl Fn(&NextStep) -> String) -> String {
        let quote = if &*self.text == "{}" { "" } else { "`" };
        let mut commands = self.steps.iter().map(|step| format!("{quote}{}{quote}", command(step)));
        self.text
            .splitn(self.steps.len() + 1, "{}")
            .map(|text| text.to_owned() + &commands.next().unwrap_or_default())
            .collect()
    }
}

impl From<NextStep> for Hint {
    fn from(step: NextStep) -> Self {
        Self::new("{}", [step])
    }
}

impl<T: Into<Box<str>>> From<T> for Hint {
    fn from(text: T) -> Self {
        Self::new(text, [])
    }
}
