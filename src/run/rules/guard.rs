//! The effect guard: what a lineage has already done to the world, and what that forbids.

use std::collections::HashMap;

use crate::{
    run::{
        facts::{Call, Effect, EffectId, Header, Risk, RunId, Standing, rerun_risk},
        state::RunState,
    },
    workflow::{Digest, Plan, Task, TaskId, TaskIx, ToolKind, Work, schema::Safety},
};

/// An effect that may have changed something.
#[derive(Clone, Debug, PartialEq)]
pub struct Mutation {
    pub effect: EffectId,
    pub task: TaskId,
    pub identity: TaskId,
    pub tool: Option<String>,
    /// As it was declared when it ran.
    pub safety: Safety,
    pub standing: Standing,
    pub call: Digest,
    /// See [`shape`].
    pub shape: Option<Digest>,
    /// Whether its task declared how to undo it.
    pub has_undo: bool,
    /// Set if it was a step of a compensation.
    pub undoes: Vec<EffectId>,
}

impl Mutation {
    pub fn is_in_doubt(&self) -> bool {
        rerun_risk(self.safety, self.standing) == Some(Risk::Unreconciled)
    }

    /// What nobody knows of it, if it is in doubt.
    pub fn doubt(&self) -> Option<String> {
        self.is_in_doubt().then(|| format!("nobody knows whether effect {} of `{}` happened", self.effect, self.task))
    }

    /// The digests that it is known by under any name.
    fn likenesses(&self) -> impl Iterator<Item = Digest> {
        [self.call].into_iter().chain(self.shape)
    }

    /// Whether it was the work of a task that `plan` no longer has, or that now runs some other command.
    fn is_orphan_in(&self, plan: &Plan) -> bool {
        let heir = plan.tasks.counterpart(&self.identity);
        self.undoes.is_empty() && heir.is_none_or(|heir| shape(&plan.tasks[heir]) != self.shape)
    }

    /// The risk of doing it again, now that the workflow declares it as `declared`.
    pub fn risk(&self, declared: Safety) -> Option<Risk> {
        match (rerun_risk(self.safety, self.standing), declared) {
            (_, Safety::Once) if self.standing == Standing::Applied => Some(Risk::Duplicate),
            (None, Safety::Once) if self.standing == Standing::Unknown => Some(Risk::Partial),
            (Some(Risk::Partial | Risk::Repeat), Safety::None | Safety::Idempotent) => None,
            (risk, _) => risk,
        }
    }

    /// The risk that `task` of `plan` would do it again.
    pub fn risk_in(&self, plan: &Plan, task: &Task) -> Option<Risk> {
        let tool = self.tool.as_ref().and_then(|tool| plan.tools.get(tool)).map(|tool| &tool.kind);
        let backend = |agent: &String| plan.agents.get(agent)?.backend.as_ref()?.effect;
        self.risk(match (tool, &task.work) {
            (Some(ToolKind::Command(command)), _) | (None, Work::Command(command)) => command.safety,
            (Some(ToolKind::Mcp { safety, .. }), _) => *safety,
            (None, Work::Agent(ask)) => ask.agent.as_ref().and_then(backend).unwrap_or(self.safety),
            _ => self.safety,
        })
    }
}

/// The greatest risk that a run may take in executing `task`.
pub fn tolerated(header: &Header, task: &TaskId) -> Risk {
    if header.repeats.binary_search(task).is_ok() { Risk::Repeat } else { Risk::Partial }
}

/// A command as it is written, which knows a renamed task before its templates can be rendered.
pub fn shape(task: &Task) -> Option<Digest> {
    let Work::Command(command) = &task.work else { return None };
    Some(Digest::of(&(&command.program, &command.env, &command.cwd, &task.vars, task.item())))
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
    spent_actions: HashMap<(TaskId, String), EffectId>,
    sources: HashMap<RunId, RunId>,
}

impl History {
    pub fn add_run(&mut self, state: &RunState) {
        self.sources.extend(state.header.source.clone().map(|source| (state.header.id.clone(), source)));
        for (number, effect) in state.effects().filter(|(_, effect)| Self::keeps(effect)) {
            let (request, task) = (&effect.request, &state.plan.tasks[effect.request.task]);
            if let Some(action) = effect.spent_action() {
                self.spent_actions.insert((task.identity().clone(), action.to_owned()), state.effect_id(number));
                continue;
            }
            self.add(Mutation {
                effect: state.effect_id(number),
                task: task.id.clone(),
                identity: task.identity().clone(),
                tool: request.tool.clone(),
                safety: request.safety,
                standing: effect.standing(),
                call: request.call.digest(),
                shape: shape(task),
                has_undo: task.undo.is_some(),
                undoes: state.header.undoes.get(&task.id).cloned().unwrap_or_default(),
            });
        }
    }

    fn add(&mut self, mutation: Mutation) {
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
            let is_undone = self.undoing(effect).any(|undo| undo.standing == Standing::Applied && undo.tool.is_none());
            if let Some(position) = self.by_effect.get(effect).filter(|_| is_undone) {
                self.all[*position].standing = Standing::Compensated;
            }
        }
    }

    /// Whether the guard must remember an effect. A corrected workflow may yet declare a harmless command `once`.
    pub fn keeps(effect: &Effect) -> bool {
        let request = &effect.request;
        effect.is_uncertain()
            || effect.spent_action().is_some()
            || (request.lane.is_work() && (effect.is_mutation() || matches!(request.call, Call::Command(_))))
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

    /// The mutations with this call or shape, whichever task made them.
    pub fn like(&self, digest: Digest) -> impl Iterator<Item = &Mutation> {
        self.at(self.by_digest.get(&digest))
    }

    /// The steps that were to undo an effect.
    pub fn undoing(&self, effect: &EffectId) -> impl Iterator<Item = &Mutation> + use<'_> {
        self.at(self.by_undone.get(effect))
    }

    /// The effect by which a recovery action that is `effect: once` has been applied for a task.
    pub fn spent_action(&self, task: &Task, action: &str) -> Option<&EffectId> {
        self.spent_actions.get(&(task.identity().clone(), action.to_owned()))
    }

    /// The mutations that a task's outcome in `state` rests on, in whichever run they were made.
    pub fn behind(&self, state: &RunState, task: TaskIx) -> Vec<&Mutation> {
        let past = || self.of_task(&state.plan.tasks[task]);
        let provenance = state.task(task).provenance.as_deref();
        let origin = provenance.map_or(&state.header.id, |provenance| &provenance.run);
        let own: Vec<_> = past().filter(|it| it.effect.run == *origin).collect();
        if !own.is_empty() || provenance.is_none_or(|provenance| provenance.attempt > 0) {
            return own;
        }
        // A result that was supplied for the effect of an earlier run rests on that effect.
        let applied: Vec<_> = past().filter(|it| it.standing == Standing::Applied).collect();
        if applied.is_empty() { past().collect() } else { applied }
    }

    /// Whether the work behind a task's outcome has been compensated.
    pub fn was_undone(&self, state: &RunState, task: TaskIx) -> bool {
        self.behind(state, task).iter().any(|it| it.standing == Standing::Compensated)
    }

    /// How often a task's work has been undone. Each time gives it a new idempotency key.
    pub fn compensations(&self, task: &Task) -> usize {
        self.of_task(task).filter(|mutation| mutation.standing == Standing::Compensated).count()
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
                if !alike
                    .iter()
                    .any(|it| (it.safety, it.standing, &it.tool) == (past.safety, past.standing, &past.tool))
                {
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
