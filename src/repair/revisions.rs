//! Carries a source's plan revisions over to the corrected plan.

use super::draft::Draft;
use crate::{
    run::{Event, Proposer, Revision, rules::patch},
    workflow::{TaskIx, schema::Patch},
};

/// Applies a revision's patch to the corrected plan, and gives its trigger there, or says why it no longer fits.
pub fn carry(draft: &mut Draft<'_>, revision: &Revision) -> Result<Option<TaskIx>, String> {
    let trigger = revision.trigger.map(|old| {
        let old = &draft.situation.source.plan.tasks[old];
        draft.preview.plan.tasks.counterpart(old.identity()).ok_or_else(|| format!("its trigger `{}` is gone", old.id))
    });
    let trigger = trigger.transpose()?;
    // Whoever starts the repair has seen in its plan what a corrected patch changes.
    let (patch, approver) = match corrected(draft, revision, trigger) {
        Some(patch) => (patch, &draft.preview.header.signed.actor),
        None => (&revision.patch, &revision.approver),
    };
    let mut problems = Vec::new();
    let compiled = patch::compile(&draft.preview, patch, revision.proposer, &mut problems);
    if !problems.is_empty() {
        return Err(problems.join("; "));
    }
    let revision = Revision { trigger, outcome: revision.outcome, approver: approver.clone(), ..compiled };
    draft.emit(Event::PlanRevised { revision: Box::new(revision) });
    Ok(trigger)
}

/// A rule's patch is part of the workflow, so that is where a task that it adds is corrected.
fn corrected<'a>(draft: &'a Draft<'_>, revision: &Revision, trigger: Option<TaskIx>) -> Option<&'a Patch> {
    let plan = &draft.preview.plan;
    let replanner = plan.recovery.replanner.as_ref().filter(|_| revision.proposer == Proposer::Rules)?;
    patch::by_rule(replanner, &plan.tasks[trigger?], revision.outcome?).filter(|patch| **patch != revision.patch)
}
