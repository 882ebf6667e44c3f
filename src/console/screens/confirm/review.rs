//! What to confirm for an approval for a task, an effect or a round: exactly what will run.

use super::outline::{Choice, Confirmation, Opening, Reason};
use crate::console::describe::sheets;
use crate::console::look::Role;
use crate::console::shell;
use crate::console::shell::{Destination, Done};
use crate::ops;
use crate::ops::Store;
use crate::run::{Refusal, Subject};
use crate::view::RunView;

/// The approval of the selected task, or else the oldest.
pub fn review(store: &Store, selected: &shell::SelectedTask) -> ops::Result<Opening> {
    let state = store.load(&selected.run)?;
    let own = selected.task.as_ref().and_then(|task| state.task(state.plan.tasks.find(task.as_str())?).approval);
    let asked = RunView::of(store, &state)?.approvals().min_by_key(|asked| Some(asked.id.number) != own);
    let message = "nothing in this run waits for approval any more";
    let asked = asked.ok_or_else(|| Refusal::safety("already_decided", message, "go back to the run"))?;
    if let Subject::Patch { .. } = asked.approval.subject {
        return Ok(Opening::Elsewhere(Destination::Patch(selected.run.clone(), Some(asked.id.number))));
    }
    let (request, question, id) = (asked.describe().into(), asked.question(), asked.id);
    let line = |verb: &str| store.command("approvals").arg(verb).arg(&id);
    let (approved, rejected) = (id.clone(), id.clone());
    let mut choices = vec![
        Choice::new("approve", "It starts, exactly as it was shown.", line("approve"), move |store, _| {
            store.approve(&approved, None).map(|_| Done::going_on(store, &approved.run, "approved"))
        }),
        Choice::new(
            "reject",
            "It never starts. Running tasks finish, and the run fails.",
            line("reject"),
            move |store, reason| {
                store.reject(&rejected, reason).map(|_| Done::going_on(store, &rejected.run, "rejected"))
            },
        ),
    ];
    choices[1].reason = Reason::Optional;
    for choice in &mut choices {
        choice.detail.fact_text("Question", Role::Text, &question);
    }
    Ok(Opening::Brief(Confirmation { subject: sheets::run_name(&state), request, choices }))
}
