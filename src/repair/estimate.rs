//! What can be told of a task before it runs, from its definition alone.

use crate::workflow::{
    Builtin, Plan, Task, Work,
    schema::{ApprovalMode, Asking, Gate, Safety},
};

pub fn reaches_out(task: &Task) -> bool {
    matches!(task.work, Work::Command(_) | Work::Agent(_) | Work::Builtin(Builtin::Read | Builtin::Write, _))
}

pub fn may_mutate(plan: &Plan, task: &Task) -> bool {
    plan.safety_of(task) != Safety::None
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
