//! What a lineage has done to the world, by task and by call.

use std::collections::HashMap;

use super::mutation::Mutation;
use crate::run::facts::{EffectId, EffectOutcome, RunId};
use crate::run::state::RunState;
use crate::workflow::schema::Safety;
use crate::workflow::{Digest, Plan, Task, TaskId, TaskIx};

impl Mutation {
    /// The digests that it is known by under any name.
    fn likenesses(&self) -> impl Iterator<Item = Digest> {
        [self.call].into_iter().chain(self.shape)
    }

    /// Whether it was the work of a task that `plan` no longer has, or that now runs some other command.
    fn is_orphan_in(&self, plan: &Plan) -> bool {
        let heir = plan.tasks.counterpart(&self.identity);
        self.undoes.is_empty() && heir.is_none_or(|heir| plan.tasks[heir].shape() != self.shape)
    }
}

/// The mutations of some runs of one lineage.
#[derive(Clone, Debug, Default)]
pub struct History {
    all: Vec<Mutation>,
    by_identity: HashMap<TaskId, Vec<usize>>,
    /// By call and by shape alike.
    by_digest: HashMap<Digest, Vec<usize>>,
    by_effect: HashMap<EffectId, usize>,
    /// The steps that were to undo each effect.
    by_undone: HashMap<EffectId, Vec<usize>>,
    /// The recovery actions that may happen only once and have, by their task's identity and their name.
    spent_actions: HashMap<(TaskId, String), Mutation>,
    sources: HashMap<RunId, RunId>,
}

impl History {
    pub fn add_run(&mut self, state: &RunState) {
        self.add_source(&state.header.id, state.header.source.clone());
        state.effects().filter_map(|(number, _)| Mutation::of(state, number)).for_each(|mutation| self.add(mutation));
    }

    pub fn add_source(&mut self, run: &RunId, source: Option<RunId>) {
        self.sources.extend(source.map(|source| (run.clone(), source)));
    }

    pub fn add(&mut self, mutation: Mutation) {
        // What recovery did is no part of the task's own work, unless it is in doubt.
        if let Some(action) = mutation.action.clone().filter(|_| !mutation.is_in_doubt()) {
            if (mutation.safety, mutation.outcome) == (Safety::Once, EffectOutcome::Applied) {
                self.spent_actions.insert((mutation.identity.clone(), action), mutation);
            }
            return;
        }
        let position = self.all.len();
        self.by_identity.entry(mutation.identity.clone()).or_default().push(position);
        self.by_effect.insert(mutation.effect.clone(), position);
        for digest in mutation.likenesses() {
            self.by_digest.entry(digest).or_default().push(position);
        }
        for undone in &mutation.undoes {
            self.by_undone.entry(undone.clone()).or_default().push(position);
        }
        let affected = [&mutation.undoes[..], std::slice::from_ref(&mutation.effect)].concat();
        self.all.push(mutation);
        // An undo command that is confirmed only after its own run has ended leaves no verdict on what it undid.
        for effect in &affected {
            let is_undone =
                self.undoing(effect).any(|undo| undo.outcome == EffectOutcome::Applied && undo.tool.is_none());
            if let Some(position) = self.by_effect.get(effect).filter(|_| is_undone) {
                self.all[*position].outcome = EffectOutcome::Compensated;
            }
        }
    }

    /// Whether `run` is `ancestor`, or follows from it.
    pub fn descends(&self, run: &RunId, ancestor: &RunId) -> bool {
        std::iter::successors(Some(run), |run| self.sources.get(*run)).any(|run| run == ancestor)
    }

    pub fn all(&self) -> &[Mutation] {
        &self.all
    }

    pub fn of_task(&self, task: &Task) -> impl Iterator<Item = &Mutation> + use<'_> {
        self.at(self.by_identity.get(task.identity()))
    }

    pub fn get(&self, effect: &EffectId) -> Option<&Mutation> {
        Some(&self.all[*self.by_effect.get(effect)?])
    }

    /// The mutations with this call or shape, whichever task made them.
    pub fn like(&self, digest: Digest) -> impl Iterator<Item = &Mutation> {
        self.at(self.by_digest.get(&digest))
    }

    /// The steps that were to undo an effect.
    pub fn undoing(&self, effect: &EffectId) -> impl Iterator<Item = &Mutation> + use<'_> {
        self.at(self.by_undone.get(effect))
    }

    /// The effect by which a recovery action that is `effect: once` has been applied for a task.
    pub fn spent_action(&self, task: &Task, action: &str) -> Option<&Mutation> {
        self.spent_actions.get(&(task.identity().clone(), action.to_owned()))
    }

    /// The mutations that a task's outcome in `state` rests on, in whichever run they were made.
    pub fn behind(&self, state: &RunState, task: TaskIx) -> Vec<&Mutation> {
        let past = || self.of_task(&state.plan.tasks[task]);
        let run = state.task(task);
        let provenance = run.provenance.as_deref().or(run.kept.as_ref().map(|kept| &kept.provenance));
        // What a task took by its business key is the work of whoever made it.
        if provenance.is_some_and(|provenance| provenance.taken.is_some()) {
            return Vec::new();
        }
        let origin = provenance.map_or(&state.header.id, |provenance| &provenance.run);
        let before = state.header.continued.get(state.plan.tasks[task].identity());
        let own: Vec<_> = past()
            .filter(|it| it.effect.run == *origin || before.is_some_and(|runs| runs.contains(&it.effect.run)))
            .collect();
        if !own.is_empty() || provenance.is_none_or(|provenance| provenance.attempt > 0) {
            return own;
        }
        // A result that was supplied for the effect of an earlier run rests on that effect.
        let applied: Vec<_> = past().filter(|it| it.outcome == EffectOutcome::Applied).collect();
        if applied.is_empty() { past().collect() } else { applied }
    }

    /// Whether the work behind a task's outcome has been compensated.
    pub fn was_undone(&self, state: &RunState, task: TaskIx) -> bool {
        self.behind(state, task).iter().any(|it| it.outcome == EffectOutcome::Compensated)
    }

    /// How often a task's work has been undone. Each time gives it a new idempotency key.
    pub fn compensations(&self, task: &Task) -> usize {
        self.of_task(task).filter(|mutation| mutation.outcome == EffectOutcome::Compensated).count()
    }

    fn at<'a>(&'a self, positions: Option<&'a Vec<usize>>) -> impl Iterator<Item = &'a Mutation> + use<'a> {
        positions.into_iter().flatten().map(|position| &self.all[*position])
    }
}

/// By call and by shape, the mutations that no task of a plan answers for: a rename must not slip past.
#[derive(Clone, Debug, Default)]
pub struct Orphans(HashMap<Digest, Vec<Mutation>>);

impl Orphans {
    /// Of those that carry the same risk one is enough, which keeps many identical commands from costing by the square.
    pub fn of(history: &History, plan: &Plan) -> Self {
        let mut orphans = Self::default();
        for past in history.all().iter().filter(|past| past.is_orphan_in(plan)) {
            for digest in past.likenesses() {
                let alike = orphans.0.entry(digest).or_default();
                let kind = |it: &Mutation| (it.safety, it.outcome, it.tool.clone(), it.business_key.is_some());
                if !alike.iter().any(|it| kind(it) == kind(past)) {
                    alike.push(past.clone());
                }
            }
        }
        orphans
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn like(&self, digest: Digest) -> &[Mutation] {
        self.0.get(&digest).map_or(&[], Vec::as_slice)
    }
}
