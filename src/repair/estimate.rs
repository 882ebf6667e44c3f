//! What can be told of a task before it runs, from its definition alone.

use crate::workflow::{
    Builtin, Plan, Task, Work,
    schema::{ApprovalMode, Asking, Gate, Safety},
};

pub fn reaches_out(task: &Task) -> bool {
    matches!(task.work, Work::Command(_) | Work::Agent(_) | Work::Builtin(Builtin::Read | Builtin::Write, _))
}

pub fn may_mutate(plan: &Plan, task: &Task) -> bool {
    match &task.work {
        Work::Command(command) => command.safety != Safety::None,
        Work::Builtin(action, _) => *action == Builtin::Write,
        Work::Agent(ask) => {
            let mut agents =
                plan.agents.iter().filter(|(name, _)| ask.agent.as_ref().is_none_or(|chosen| chosen == *name));
            agents.any(|(_, agent)| {
                let mut tools = agent.grants().iter().filter_map(|name| plan.tools.get(name));
                agent.backend.as_ref().is_some_and(|it| it.effect != Some(Safety::None))
                    || tools.any(|tool| tool.kind.may_mutate())
            })
        }
        _ => false,
    }
}

pub fn needs_approval(plan: &Plan, task: &Task) -> bool {
    let by_policy = match plan.policy.approval {
        ApprovalMode::Never => false,
        ApprovalMode::Mutations => may_mutate(plan, task),
        ApprovalMode::HighRisk => matches!(task.work, Work::Command(_)),
        ApprovalMode::Always => reaches_out(task),
    };
    by_policy || task.approval == Some(Asking::Always) || plan.gate == Some(Gate::Dispatch)
}
