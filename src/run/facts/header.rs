//! What is fixed about a run from the moment that it is created.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::ids::{EffectId, Lineage, RunId, Signed, Time};
use crate::workflow::TaskId;
use crate::workflow::schema::{Data, EnvFile, Secret, choice, record};

record! {
    #[derive(Default)]
    pub struct Header {
        pub id: RunId,
        pub kind: RunKind,
        pub source: Option<RunId>,
        pub lineage: Lineage,
        /// 32 hex digits.
        pub trace_id: String,
        pub created_at: Time,
        pub signed: Signed,
        /// When the lineage's first run was created, if this is a later one.
        pub began_at: Option<Time>,
        /// The slot of the schedule that the lineage is for.
        pub slot: Option<Time>,
        /// The zone of its dates: the schedule's, or else that of the machine where the lineage began.
        pub zone: Option<String>,
        /// What the workflow's `lock` rendered to.
        pub lock: Option<String>,
        /// The workflow file, and the folder that its tasks run in. Both are absolute.
        pub file: PathBuf,
        pub workspace: PathBuf,
        /// The team that goes with a plan artifact.
        pub team: Option<PathBuf>,
        /// The policy registry, if it is a folder that was chosen explicitly. A URL may hold a password, so is not kept.
        pub registry: Option<PathBuf>,
        /// The inputs that were given explicitly, which carry over to a repair.
        pub given: Data,
        /// The same for the variables that `--var` and `--vars-file` gave.
        pub vars: Data,
        pub roots: Vec<TaskId>,
        /// Why each task of a repair executes.
        pub reasons: BTreeMap<TaskId, String>,
        /// The tasks whose undeclared mutations the operator said may be repeated.
        pub repeats: Vec<TaskId>,
        /// The operator said that this is new work, whatever other lineages have done. `signed` has the reason.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub again: bool,
        /// The tasks that are gone, and that the operator said no new task repeats.
        pub waived: Vec<String>,
        /// The tasks that the operator said to leave as they are, with their descendants.
        pub kept: Vec<String>,
        /// What the operator said does not matter to the tasks that are reused or undone, by the glob that they gave.
        pub unrelated: BTreeMap<String, BTreeSet<String>>,
        /// By their identity, the set-ups and clean-ups that are done anew, each with the run that last took them down.
        pub taken_down: BTreeMap<TaskId, RunId>,
        /// By its identity, each task whose conversation was continued, with the runs in which it was held before.
        pub continued: BTreeMap<TaskId, BTreeSet<RunId>>,
        /// The tasks that need approval because they have changed since the go-ahead that they waited for.
        pub asked_again: BTreeSet<TaskId>,
        /// For a compensation: the effects that each of its tasks undoes.
        pub undoes: BTreeMap<TaskId, Vec<EffectId>>,
        /// The secrets of the runs that it follows from, where its own plan does not name them. They are masked too.
        pub secrets: Vec<Secret>,
        pub env_files: Vec<EnvFile>,
    }
}

choice! {
    #[derive(Default)]
    pub enum RunKind in "snake_case" {
        #[default]
        Run,
        Repair,
        Retry,
        Fork,
        Replay,
        Compensation,
    }

    pub enum RunStatus in "snake_case" {
        Running,
        /// Only an operator can move it on.
        Paused,
        /// It should be running, but nobody owns it. This is seen from outside, and never recorded.
        Interrupted,
        Succeeded,
        Failed,
        Cancelled,
    }
}

impl RunKind {
    /// Whether a run of this kind sets out to finish its source's work.
    pub fn mends(self) -> bool {
        matches!(self, Self::Repair | Self::Retry)
    }
}

impl RunStatus {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

impl Header {
    /// The first run of a new lineage. All its ids come from `random`.
    pub fn new(random: u128, created_at: Time, signed: Signed, file: PathBuf, workspace: PathBuf) -> Self {
        let (id, trace_id) = (RunId::from_random(random as u64), format!("{random:032x}"));
        let lineage = Lineage(trace_id.clone());
        Self { id, lineage, trace_id, created_at, signed, file, workspace, ..Self::default() }
    }

    pub fn began_at(&self) -> Time {
        self.began_at.unwrap_or(self.created_at)
    }

    /// Whether the operator said that this task's undeclared mutation is safe to make twice.
    pub fn may_repeat(&self, task: &TaskId) -> bool {
        self.repeats.binary_search(task).is_ok()
    }

    /// A run that follows from this one. Only a fork leaves the lineage.
    pub fn child(&self, kind: RunKind, random: u128, now: Time, signed: Signed) -> Self {
        let fresh = Self::new(random, now, signed, self.file.clone(), self.workspace.clone());
        Self {
            kind,
            source: Some(self.id.clone()),
            lineage: if kind == RunKind::Fork { fresh.lineage.clone() } else { self.lineage.clone() },
            team: self.team.clone(),
            registry: self.registry.clone(),
            given: self.given.clone(),
            vars: self.vars.clone(),
            began_at: (kind != RunKind::Fork).then(|| self.began_at()),
            slot: self.slot,
            zone: self.zone.clone(),
            lock: self.lock.clone().filter(|_| kind != RunKind::Replay),
            taken_down: if kind == RunKind::Fork { BTreeMap::new() } else { self.taken_down.clone() },
            continued: if kind == RunKind::Fork { BTreeMap::new() } else { self.continued.clone() },
            ..fresh
        }
    }
}
