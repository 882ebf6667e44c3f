//! Whoever must approve a write is shown what it would replace, and is shown that anew if it has changed meanwhile.

use super::journal::{Halt, Intent, Journal, Next, caught};
use crate::run::rules::policy;
use crate::run::{Answer, Call, Chore, FileCall, FileOperation, JournalPart, Phase, RunState};
use crate::workflow::TaskIx;
use crate::workflow::schema::{Asking, Safety};

/// The call that a program has halted for, with the latest look at its file. The first look is taken if it needs one.
pub fn with_preview(journal: &Journal<'_>, mut next: Next) -> Halt {
    let (Intent { call, safety, risk, asking, before, .. }, state) = (&next.intent, journal.state);
    let Some(look) = look_before(call) else { return Halt::Start(next.into()) };
    let is_asked = *asking == Asking::Always || policy::wants_approval(&state.plan.policy, call, *safety, *risk);
    // Format 1 asked with no look, and one now would take back that question.
    let has_asked = state.journal(journal.task).next_back().is_some_and(|(_, last)| last.phase == Phase::Requested);
    let (mut looks, mut is_due) = (
        journal.beside(JournalPart::Preview(next.step)),
        is_asked && before.is_none() && !has_asked && journal.is_conversation(),
    );
    while std::mem::take(&mut is_due) || looks.goes_on() {
        match caught(looks.chore(look.clone())) {
            Ok(looked) => next.intent.before = looked.ok().and_then(Answer::text).map(str::to_owned),
            Err(halt) => return halt,
        }
    }
    Halt::Start(next.into())
}

/// A further look at the file that a write would replace. `None` for any other call.
pub fn look_again(state: &RunState, task: TaskIx, write: &Next) -> Option<Next> {
    let (look, part) = (look_before(&write.intent.call)?, JournalPart::Preview(write.step));
    let latest = state.journal(task).rfind(|(_, it)| it.request.part == part).map_or(0, |(_, it)| it.request.step);
    Some(Next { intent: Intent::new(Call::Chore(look.into()), Safety::None), part, step: latest + 1 })
}

fn look_before(call: &Call) -> Option<Chore> {
    let Call::File(write @ FileCall { operation: FileOperation::Write { .. }, .. }) = call else { return None };
    Some(Chore::Look(FileCall { operation: FileOperation::Read, ..write.clone() }))
}
