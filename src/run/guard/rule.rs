//! May this call be made? Nothing else decides.

use super::job::JobState;
use super::mutation::{Mutation, RepeatRisk};
use super::obstacle::Obstacle;
use super::precedent::{OpenRun, Precedent, Tie};
use crate::run::facts::EffectOutcome;
use crate::workflow::schema::Safety;
use crate::workflow::{Plan, Task, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// A run that is about to be created or resumed, or a patch that is about to be taken, for one of its tasks.
    Plan,
    /// A run's owner, for a task's own call.
    Attempt,
    /// A run's owner, for an agent's tool.
    Tool,
    /// A task's `retry`.
    Retry,
    /// A recovery action, for itself and for the task that it would run again.
    Recovery,
    /// A compensation, for one of its steps.
    Undo,
}

/// What would be done.
#[derive(Clone, Copy, Debug)]
pub enum Proposed<'a> {
    /// One call, which its owner is about to make.
    Call { safety: Safety, is_keyed: bool },
    /// Whatever this task may call.
    Task(&'a Plan, &'a Task),
    /// Each mutation over again, as it was declared.
    Same,
}

#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    pub asker: Asker,
    pub proposed: Proposed<'a>,
    /// The operator has said that the task's undeclared mutation is safe to make twice.
    pub may_repeat: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Permit {
    Run(Option<Caution>),
    /// It may be made if a person agrees.
    Ask(Box<Mutation>),
    /// Take this recorded result in its place.
    Reuse(Box<Mutation>),
    /// Ask again when this has ended.
    Wait(Box<Mutation>),
    Blocked(Obstacle),
}

/// A risk that is small enough to take, or that the operator has accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Caution {
    pub past: Box<Mutation>,
    pub risk: RepeatRisk,
}

/// The gravest answer that any precedent, or any unfinished run of the job, calls for.
pub fn permit<'a>(
    question: Question<'_>,
    precedents: impl IntoIterator<Item = Precedent>,
    unfinished: impl IntoIterator<Item = &'a OpenRun>,
) -> Permit {
    let (is_guarded, is_keyed) = question.proposed.guarding();
    let beside = unfinished.into_iter().filter(|run| !is_keyed || run.has_other_keys).take(usize::from(is_guarded));
    let beside = beside.map(|run| Permit::Blocked(Obstacle::Unfinished { run: run.id.clone(), status: run.status }));
    #[cfg(test)]
    let (beside, weigh) =
        (beside.map(|permit| super::faults::spoil(question, None, permit)), |question, it: Precedent| {
            super::faults::spoil(question, Some(it.clone()), weigh(question, it))
        });
    let answers = precedents.into_iter().map(|precedent| weigh(question, precedent)).chain(beside);
    answers.max_by_key(Permit::gravity).unwrap_or(Permit::Run(None))
}

fn weigh(question: Question<'_>, precedent: Precedent) -> Permit {
    let Precedent { past, tie, is_running } = &precedent;
    let (declared, is_keyed) = question.proposed.declared_for(past);
    // What was made under a business key is told from other work by that key alone.
    let key_decides = is_keyed && past.business_key.is_some();
    let Some(risk) = past.risk(declared).or(is_running.then_some(RepeatRisk::Partial)) else {
        return Permit::Run(None);
    };
    let is_once = declared == Safety::Once || past.safety == Safety::Once;
    let is_accepted = risk == RepeatRisk::Partial || (risk == RepeatRisk::Repeat && question.may_repeat);
    let is_blocked = match (*tie, question.asker) {
        (Tie::Key, _) if *is_running => return Permit::Wait(precedent.past.into()),
        (Tie::Key | Tie::SameCall, _) if past.outcome == EffectOutcome::Applied => {
            return Permit::Reuse(precedent.past.into());
        }
        (Tie::Redone, _) if key_decides => false,
        (Tie::Redone, Asker::Tool) => return Permit::Ask(precedent.past.into()),
        (Tie::Key | Tie::SameCall | Tie::Redone, _) => true,

        // The run's owner has seen to it that the processes of an idempotent command are dead.
        (Tie::Lineage, Asker::Retry | Asker::Recovery) if past.safety == Safety::Idempotent => false,
        (Tie::Lineage, Asker::Recovery | Asker::Undo) => true,
        (Tie::Lineage, _) if key_decides && risk != RepeatRisk::Unreconciled => false,
        (Tie::Lineage, _) if is_accepted => return Permit::Run(Some(Caution { past: precedent.past.into(), risk })),
        (Tie::Lineage, _) => true,

        (Tie::Job { .. }, _) if key_decides || !declared.is_guarded() => false,
        (Tie::Job { state: JobState::Closed, is_later: false, .. }, _) => false,
        (Tie::Job { .. }, _) if is_once && (risk == RepeatRisk::Unreconciled || *is_running) => true,
        (Tie::Job { is_lifted: true, .. } | Tie::Job { state: JobState::Passed, is_later: false, .. }, _) => false,
        (Tie::Job { is_later: true, .. }, _) => *is_running || !is_accepted,
        // A script that failed is started again. Only what is still at work, or must not happen twice, stops that.
        (Tie::Job { .. }, _) => *is_running || risk == RepeatRisk::Duplicate,
    };
    if is_blocked {
        Permit::Blocked(Obstacle::Effect { precedent: precedent.into(), risk, is_once })
    } else {
        Permit::Run(None)
    }
}

impl<'a> Question<'a> {
    pub fn new(asker: Asker, proposed: Proposed<'a>) -> Self {
        Self { asker, proposed, may_repeat: false }
    }

    /// The answer, where only mutations of the same lineage bear on it.
    pub fn given(self, lineage: impl IntoIterator<Item = Mutation>) -> Permit {
        permit(self, lineage.into_iter().map(|past| past.tied(Tie::Lineage)), [])
    }
}

impl Proposed<'_> {
    /// Whether it may change something that twice would harm, and whether business keys prevent that.
    fn guarding(self) -> (bool, bool) {
        match self {
            Self::Call { safety, is_keyed } => (safety.is_guarded(), is_keyed),
            Self::Task(plan, task) => (plan.safety_of(task).is_guarded(), plan.is_keyed(task)),
            Self::Same => (true, false),
        }
    }

    /// How the call that would do `past` again is declared now, and whether it has a business key.
    pub(super) fn declared_for(self, past: &Mutation) -> (Safety, bool) {
        let as_it_was = (past.safety, past.business_key.is_some());
        let (plan, task) = match self {
            Self::Call { safety, is_keyed } => return (safety, is_keyed),
            Self::Task(plan, task) => (plan, task),
            Self::Same => return as_it_was,
        };
        match (past.tool.as_ref().and_then(|tool| plan.tools.get(tool)), &task.work) {
            (_, Work::Command(command)) => (command.safety, task.once_per.is_some()),
            (Some(tool), _) => (tool.kind.safety(), tool.once_per.is_some()),
            (None, Work::Agent(ask)) => {
                let backend = ask.agent.as_ref().and_then(|agent| plan.agents.get(agent)?.backend.as_ref()?.effect);
                backend.map_or(as_it_was, |safety| (safety, false))
            }
            (None, _) => as_it_was,
        }
    }
}

impl Permit {
    pub fn obstacle(self) -> Option<Obstacle> {
        if let Self::Blocked(obstacle) = self { Some(obstacle) } else { None }
    }

    fn gravity(&self) -> (u8, Option<RepeatRisk>) {
        match self {
            Self::Run(caution) => (0, caution.as_ref().map(|caution| caution.risk)),
            Self::Ask(_) => (1, None),
            Self::Reuse(_) => (2, None),
            Self::Wait(_) => (3, None),
            Self::Blocked(Obstacle::Effect { risk, .. }) => (4, Some(*risk)),
            // Whatever an unfinished run has done, the way on is through that run.
            Self::Blocked(Obstacle::Unfinished { .. }) => (5, None),
        }
    }
}
