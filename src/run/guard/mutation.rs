//! An effect as the guard remembers it, and the effect table: what doing it again would risk.

use crate::run::facts::{Call, Effect, EffectId, EffectNo, EffectOutcome, Phase};
use crate::run::state::RunState;
use crate::workflow::schema::Safety;
use crate::workflow::{Digest, TaskId};

/// An effect that may have changed something.
#[derive(Clone, Debug, PartialEq)]
pub struct Mutation {
    pub effect: EffectId,
    pub task: TaskId,
    pub identity: TaskId,
    pub tool: Option<String>,
    /// Set if it was a recovery action.
    pub action: Option<String>,
    /// As it was declared when it ran.
    pub safety: Safety,
    pub outcome: EffectOutcome,
    /// It was started, and no ending is on record.
    pub is_under_way: bool,
    pub call: Digest,
    /// See [`Task::shape`](crate::workflow::Task::shape).
    pub shape: Option<Digest>,
    pub business_key: Option<Digest>,
    pub idempotency_key: String,
    /// Whether its task declared how to undo it, and how to find out whether it happened.
    pub has_undo: bool,
    pub has_probe: bool,
    /// Set if it was a step of a compensation.
    pub undoes: Vec<EffectId>,
}

/// What stands in the way of making a call again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RepeatRisk {
    /// It failed, perhaps halfway.
    Partial,
    /// It succeeded. An operator or the corrected workflow may say that twice does no harm.
    Repeat,
    /// It succeeded and must not happen twice.
    Duplicate,
    /// Nobody knows whether it happened.
    Unreconciled,
}

impl Mutation {
    /// `None` if the guard need not remember the effect.
    pub fn of(state: &RunState, number: EffectNo) -> Option<Self> {
        let effect = state.effect(number).filter(|effect| Self::is_made_of(effect))?;
        let (request, task) = (&effect.request, &state.plan.tasks[effect.request.task]);
        Some(Self {
            effect: state.effect_id(number),
            task: task.id.clone(),
            identity: task.identity().clone(),
            tool: request.tool.clone(),
            action: request.action.clone(),
            safety: request.safety,
            outcome: effect.outcome(),
            is_under_way: effect.phase == Phase::Started,
            call: request.call.digest(),
            shape: task.shape(),
            business_key: request.business_key.as_ref().map(|key| key.digest),
            idempotency_key: request.idempotency_key.clone(),
            has_undo: task.undo.is_some(),
            has_probe: request.probe.is_some(),
            undoes: state.header.undoes.get(&task.id).cloned().unwrap_or_default(),
        })
    }

    /// Those of a repairable run with this call or shape that could matter to a call that is declared so.
    pub fn like(state: &RunState, digest: Digest, declared: Safety) -> impl Iterator<Item = Self> {
        let kinds = [Some(true), declared.is_guarded().then_some(false)].into_iter().flatten();
        kinds
            .filter_map(move |is_guarded| state.alike.get(&(digest, is_guarded)))
            .flatten()
            .filter_map(|it| Self::of(state, *it))
    }

    /// Whether the guard must remember an effect. A corrected workflow may yet declare a harmless command `once`.
    pub fn is_made_of(effect: &Effect) -> bool {
        let request = &effect.request;
        match request.part.is_work() {
            _ if effect.started_at.is_none() => false,
            _ if request.business_key.is_some() => true,
            true => effect.is_mutation() || matches!(request.call, Call::Command(_)),
            // What recovery and replanners do counts only while it is in doubt, or if it may happen only once.
            false => effect.is_uncertain() || (request.action.is_some() && request.safety == Safety::Once),
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.risk(self.safety) == Some(RepeatRisk::Unreconciled)
    }

    /// What nobody knows of it, if it is in doubt.
    pub fn doubt(&self) -> Option<String> {
        self.is_in_doubt().then(|| format!("nobody knows whether effect {} of `{}` happened", self.effect, self.task))
    }

    /// The effect table: the risk of doing it again, now that the workflow declares it as `declared`.
    pub fn risk(&self, declared: Safety) -> Option<RepeatRisk> {
        use EffectOutcome::*;
        use Safety as S;
        match (self.safety, self.outcome, declared) {
            (_, NotApplied | Compensated, _) => None,
            (S::Once, Applied | Failed, _) | (_, Applied, S::Once) => Some(RepeatRisk::Duplicate),
            (S::None, Unknown, S::Once) => Some(RepeatRisk::Partial),
            (S::None, ..) => None,
            (_, Unknown, _) => Some(RepeatRisk::Unreconciled),
            (S::Idempotent, ..) | (_, _, S::None | S::Idempotent) => None,
            (S::Undeclared, Failed, _) => Some(RepeatRisk::Partial),
            (S::Undeclared, Applied, _) => Some(RepeatRisk::Repeat),
        }
    }
}
