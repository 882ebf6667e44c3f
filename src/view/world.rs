//! What runs have changed in the world, as far as their records tell.

use std::collections::{BTreeMap, BTreeSet};

use super::description::{Description, Role};
use super::run::RunView;
use super::tally::Tally;
use crate::ops::{self, Store};
use crate::run::{Call, Disposition, Effect, EffectOutcome, EffectStatus, RunKind};
use crate::workflow::schema::Safety;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Applied,
    /// An earlier run made it, and this one reuses its result.
    Reused,
    ByHand,
    /// It succeeded, and does not say whether it changes anything.
    Undeclared,
    Partial,
    UnderWay,
    InDoubt,
    Undone,
}

impl Standing {
    /// `None` if nothing came of it.
    fn of(run: RunView<'_>, effect: &Effect) -> Option<Self> {
        Some(match effect.outcome() {
            EffectOutcome::NotApplied => return None,
            EffectOutcome::Applied if effect.request.safety == Safety::Undeclared => Self::Undeclared,
            EffectOutcome::Applied => Self::Applied,
            EffectOutcome::Failed => Self::Partial,
            EffectOutcome::Unknown if effect.status_in(run.status) == EffectStatus::Started => Self::UnderWay,
            EffectOutcome::Unknown => Self::InDoubt,
            EffectOutcome::Compensated => Self::Undone,
        })
    }

    fn wording(self) -> (&'static str, Role, &'static str) {
        match self {
            Self::Applied => ("Changed", Role::Warning, "went through"),
            Self::Reused => ("Changed", Role::Text, "went through in an earlier run"),
            Self::ByHand => ("Changed", Role::Text, "done by hand"),
            Self::Undeclared => ("Changed", Role::Text, "ran, and may have changed things"),
            Self::Partial => ("Changed", Role::Text, "failed, perhaps with part of the work done"),
            Self::UnderWay => ("Changing", Role::Running, "under way"),
            Self::InDoubt => ("In doubt", Role::Waiting, "may or may not have happened"),
            Self::Undone => ("Undone", Role::Text, "rolled back"),
        }
    }
}

impl Description {
    /// The inputs of the runs, and what they have changed.
    pub fn of_the_stakes(store: &Store, runs: &[RunView<'_>]) -> ops::Result<Self> {
        let mut it = Self::default();
        it.inputs_in_brief(runs);
        it.world(store, runs).map(|()| it)
    }

    fn world(&mut self, store: &Store, runs: &[RunView<'_>]) -> ops::Result<()> {
        let mut tallies = BTreeMap::<Standing, Tally>::new();
        for run in runs.iter().filter(|run| run.state.header.kind != RunKind::Replay) {
            let (plan, undone) = (&run.state.plan, store.undone_since_reused(run.state)?);
            for (index, task, state) in run.state.tasks().filter(|(_, task, _)| !task.is_scaffold()) {
                // A task that was tried several times counts once for each way in which that ended.
                let mut own = BTreeSet::new();
                for (_, effect) in run.state.effects_of(index).filter(|(_, it)| it.is_mutation()) {
                    let Some(standing) = Standing::of(*run, effect) else { continue };
                    let by = match (&effect.request.call, &effect.request.tool, &effect.request.action) {
                        (Call::File(call), ..) => format!("edit of {}", call.path),
                        (_, Some(name), _) | (.., Some(name)) => format!("{name} in {}", plan.tasks.step(task)),
                        _ => {
                            own.insert(standing);
                            continue;
                        }
                    };
                    tallies.entry(standing).or_default().add(by.as_str().into(), || by.clone());
                }
                if own.contains(&Standing::Applied) || own.contains(&Standing::Undeclared) {
                    own.remove(&Standing::Partial);
                }
                if state.disposition() != Disposition::Executed && state.success().is_some() {
                    own.clear();
                    own.extend(match plan.safety_of(task) {
                        Safety::None => None,
                        _ if undone.contains(&index) => Some(Standing::Undone),
                        _ if state.disposition() == Disposition::Supplied => Some(Standing::ByHand),
                        Safety::Undeclared => Some(Standing::Undeclared),
                        Safety::Idempotent | Safety::Once => Some(Standing::Reused),
                    });
                }
                own.into_iter().for_each(|standing| tallies.entry(standing).or_default().add_task(&plan.tasks, task));
            }
        }
        tallies.retain(|_, tally| !tally.is_empty());
        if tallies.is_empty() {
            self.fact("Changed", Role::Text, "nothing in the world");
        }
        let mut last_label = "";
        for (standing, tally) in tallies {
            let (label, role, words) = standing.wording();
            let label = if std::mem::replace(&mut last_label, label) == label { "" } else { label };
            self.fact(label, role, tally).then(Role::Text, format!(" {words}"));
        }
        Ok(())
    }
}
