//! Why the guard said no, and the ways on.

use super::mutation::{Mutation, RepeatRisk};
use super::precedent::{Precedent, Tie};
use crate::run::facts::{EffectId, Remedy, RunId, RunStatus};
use crate::workflow::TaskId;

#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// Another run of the job has not finished.
    Unfinished { run: RunId, status: RunStatus },
    /// `is_once` if it was declared so then, or is now.
    Effect { precedent: Box<Precedent>, risk: RepeatRisk, is_once: bool },
}

/// A task that may not run, in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Stopped {
    pub task: TaskId,
    pub code: &'static str,
    pub cause: String,
    pub remedies: Vec<Remedy>,
}

impl Obstacle {
    /// The run that stands in the way.
    pub fn run(&self) -> &RunId {
        match self {
            Self::Unfinished { run, .. } => run,
            Self::Effect { precedent, .. } => &precedent.past.effect.run,
        }
    }

    pub fn past(&self) -> Option<&Mutation> {
        if let Self::Effect { precedent, .. } = self { Some(&precedent.past) } else { None }
    }

    pub fn effect(&self) -> Option<&EffectId> {
        self.past().map(|past| &past.effect)
    }

    pub fn risk(&self) -> Option<RepeatRisk> {
        if let Self::Effect { risk, .. } = self { Some(*risk) } else { None }
    }

    /// Whether it comes from another lineage.
    pub fn is_elsewhere(&self) -> bool {
        match self {
            Self::Unfinished { .. } => true,
            Self::Effect { precedent, .. } => matches!(precedent.tie, Tie::Job { .. }),
        }
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::Unfinished { .. } => "unfinished_run",
            Self::Effect { precedent, .. } if precedent.is_running => "effect_alive",
            Self::Effect { risk: RepeatRisk::Unreconciled, .. } => "unreconciled_effect",
            Self::Effect { .. } => "already_applied",
        }
    }

    /// One sentence about `task`.
    pub fn cause(&self, task: &TaskId) -> String {
        let (Precedent { past, tie, is_running }, risk) = match self {
            Self::Unfinished { run, status } => {
                let is = if *status == RunStatus::Interrupted { "was" } else { "is" };
                return format!("run {run} of the same job {is} {status}, so `{task}` could happen twice");
            }
            Self::Effect { precedent, risk, .. } => (&**precedent, risk),
        };
        let (effect, run) = (&past.effect, &past.effect.run);
        // An item's id has its place in the list, which is no name of its own.
        let is_same = past.task.as_str().split("--").next() == task.as_str().split("--").next();
        let whose = if is_same { String::new() } else { format!(" (then named `{}`)", past.task) };
        let place = match tie {
            Tie::Job { is_later: true, .. } => format!("the later run {run}{whose}"),
            _ => format!("run {run}{whose}"),
        };
        match risk {
            _ if *is_running => format!("`{task}` is still running in {place}, as effect {effect}"),
            RepeatRisk::Unreconciled => {
                format!("nobody knows whether `{task}` happened in {place}, as effect {effect}")
            }
            RepeatRisk::Duplicate if matches!(tie, Tie::Job { is_later: false, .. }) => {
                format!("`{task}` is `effect: once`, and {place} applied it as effect {effect} but did not succeed")
            }
            RepeatRisk::Duplicate => format!("`{task}` is `effect: once`, and effect {effect} was applied in {place}"),
            RepeatRisk::Repeat if let Some(tool) = &past.tool => {
                format!("`{task}` used its tool `{tool}` in {place}, so starting it afresh may repeat effect {effect}")
            }
            RepeatRisk::Repeat => format!(
                "`{task}` succeeded in {place} and declares no `effect`, so running it again may repeat effect {effect}"
            ),
            RepeatRisk::Partial => {
                format!("`{task}` failed in {place}, and effect {effect} may have done part of its work")
            }
        }
    }

    /// The ways on for `task`, the best first.
    pub fn remedies(&self, task: &TaskId) -> Vec<Remedy> {
        let run = || self.run().clone();
        let (Precedent { past, tie, is_running }, risk, is_once) = match self {
            Self::Unfinished { status: RunStatus::Running, .. } => {
                return vec![Remedy::Watch { run: run() }, Remedy::Cancel { run: run() }, Remedy::Again];
            }
            Self::Unfinished { .. } => {
                let (resume, repair) = (Remedy::Resume { run: run() }, Remedy::RepairInstead { run: run() });
                return vec![resume, repair, Remedy::Cancel { run: run() }, Remedy::Again];
            }
            Self::Effect { precedent, risk, is_once } => (&**precedent, *risk, *is_once),
        };
        let effect = past.effect.clone();
        let is_earlier = matches!(tie, Tie::Job { is_later: false, .. });
        let repair = is_earlier.then(|| Remedy::RepairInstead { run: run() });
        let compensate = Remedy::Compensate { run: run(), task: past.task.clone(), manual: !past.has_undo };
        let mut remedies = match risk {
            _ if *is_running => vec![Remedy::Kill { effect }],
            // A repair asks the probe by itself.
            RepeatRisk::Unreconciled if past.has_probe => {
                repair.into_iter().chain([Remedy::Reconcile { effect }]).collect()
            }
            RepeatRisk::Unreconciled | RepeatRisk::Partial => vec![Remedy::Reconcile { effect }],
            RepeatRisk::Duplicate => repair.into_iter().chain([compensate]).collect(),
            RepeatRisk::Repeat => vec![Remedy::Repeat { task: task.clone() }, compensate],
        };
        let is_passable = !is_once || !(*is_running || risk == RepeatRisk::Unreconciled);
        remedies.extend((self.is_elsewhere() && is_passable).then_some(Remedy::Again));
        remedies
    }
}
