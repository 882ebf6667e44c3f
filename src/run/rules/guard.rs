//! The effect guard: what a lineage has already done to the world, and what that forbids.

use std::collections::HashMap;

use crate::{
    run::{
        facts::{Call, Effect, EffectId, Risk, RunId, Standing, rerun_risk},
        state::RunState,
    },
    workflow::{Digest, Plan, Task, TaskId, ToolKind, Work, schema::Safety},
};

/// An effect that may have changed something.
#[derive(Clone, Debug, PartialEq)]
pub struct Mutation {
    pub effect: EffectId,
    pub task: TaskId,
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

    /// Whether it was the work of a task that `plan` no longer has.
    pub fn is_orphan_in(&self, plan: &Plan) -> bool {
        self.undoes.is_empty() && plan.tasks.find(self.task.as_str()).is_none()
    }

    /// The risk of doing it again, now that the workflow declares it as `declared`.
    pub fn risk(&self, declared: Safety) -> Option<Risk> {
        match (rerun_risk(self.safety, self.standing), declared) {
            (_, Safety::Once) if self.standing == Standing::Applied => Some(Risk::Duplicate),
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

/// A command as it is written, which knows a renamed task before its templates can be rendered.
pub fn shape(task: &Task) -> Option<Digest> {
    let Work::Command(command) = &task.work else { return None };
    Some(Digest::of(&(&command.program, &command.env, &command.cwd, &task.vars, &task.bindings)))
}

/// The mutations of some runs of one lineage.
#[derive(Clone, Debug, Default)]
pub struct History {
    all: Vec<Mutation>,
    by_task: HashMap<TaskId, Vec<usize>>,
    /// By call and by shape alike.
    by_digest: HashMap<Digest, Vec<usize>>,
    sources: HashMap<RunId, RunId>,
}

impl History {
    pub fn add_run(&mut self, state: &RunState) {
        self.sources.extend(state.header.source.clone().map(|source| (state.header.id.clone(), source)));
        for (number, effect) in state.effects().filter(|(_, effect)| Self::keeps(effect)) {
            let (request, task) = (&effect.request, &state.plan.tasks[effect.request.task]);
            let mutation = Mutation {
                effect: state.effect_id(number),
                task: task.id.clone(),
                tool: request.tool.clone(),
                safety: request.safety,
                standing: effect.standing(),
                call: request.call.digest(),
                shape: shape(task),
                has_undo: task.undo.is_some(),
                undoes: state.header.undoes.get(&task.id).cloned().unwrap_or_default(),
            };
            self.by_task.entry(task.id.clone()).or_default().push(self.all.len());
            for digest in [Some(mutation.call), mutation.shape].into_iter().flatten() {
                self.by_digest.entry(digest).or_default().push(self.all.len());
            }
            self.all.push(mutation);
        }
    }

    /// Whether the guard must remember an effect. A corrected workflow may yet declare a harmless command `once`.
    pub fn keeps(effect: &Effect) -> bool {
        let request = &effect.request;
        effect.is_uncertain()
            || (request.lane.is_work() && (effect.is_mutation() || matches!(request.call, Call::Command(_))))
    }

    /// Whether `run` is `ancestor`, or follows from it.
    pub fn descends(&self, run: &RunId, ancestor: &RunId) -> bool {
        std::iter::successors(Some(run), |run| self.sources.get(*run)).any(|run| run == ancestor)
    }

    pub fn all(&self) -> &[Mutation] {
        &self.all
    }

    pub fn of_task(&self, task: &str) -> impl Iterator<Item = &Mutation> {
        self.by_task.get(task).into_iter().flatten().map(|position| &self.all[*position])
    }

    /// The mutations with this call or shape, whichever task made them.
    pub fn like(&self, digest: Digest) -> impl Iterator<Item = &Mutation> {
        self.by_digest.get(&digest).into_iter().flatten().map(|position| &self.all[*position])
    }

    /// As [`Self::like`], among the tasks that `plan` no longer has: a rename must not slip past.
    pub fn orphans<'a>(&'a self, digest: Digest, plan: &'a Plan) -> impl Iterator<Item = &'a Mutation> {
        self.like(digest).filter(|past| past.is_orphan_in(plan))
    }

    /// How often a task's work has been undone. Each time gives it a new idempotency key.
    pub fn compensations(&self, task: &TaskId) -> usize {
        self.of_task(task.as_str()).filter(|mutation| mutation.standing == Standing::Compensated).count()
    }
}
