//! Gathers what bears on a call that a run's owner is about to make, and asks the guard.

use super::step::Deciding;
use crate::run::facts::{Call, Effect, JournalPart, Phase};
use crate::run::guard::{Asker, Mutation, Permit, Precedent, Proposed, Question, TaskJob, Tie, permit};
use crate::run::program::Next;
use crate::run::state::RunState;
use crate::workflow::schema::Safety;
use crate::workflow::{Digest, TaskIx, Work};

/// Plans and patches are checked beforehand, but only now is the call known, and only here can no other run slip in.
pub fn permit_call(step: &Deciding<'_>, task: TaskIx, next: &Next, call: Digest) -> Permit {
    let (state, intent) = (&*step.state, &next.intent);
    if intent.safety == Safety::None {
        return Permit::Run(None);
    }
    let mut precedents = Vec::from_iter(intent.business_key.iter().flat_map(|key| of_key(step, key.digest)));
    if intent.safety == Safety::Once {
        precedents.extend(of_conversation(step, task, next, call));
    }
    if next.part.is_work() {
        precedents.extend(of_lineage(step, task, next, call).into_iter().map(|past| past.tied(Tie::Lineage)));
    }
    if next.part.is_work() && intent.safety == Safety::Once && state.header.undoes.is_empty() {
        // An agent's other calls are no precedent for this one merely by having been made.
        let is_alike = |it: &Precedent| it.past.tool == intent.tool || it.past.safety == Safety::Once;
        precedents.extend(step.others.of_job(&TaskJob::of(state, task)).into_iter().filter(is_alike));
    }
    let question = Question {
        asker: if intent.tool.is_some() { Asker::Tool } else { Asker::Attempt },
        proposed: Proposed::Call { safety: intent.safety, is_keyed: intent.business_key.is_some() },
        may_repeat: state.header.may_repeat(&state.plan.tasks[task].id),
    };
    permit(question, precedents, [])
}

/// Every mutation of the ledger with this business key, oldest first.
pub fn of_key(step: &Deciding<'_>, key: Digest) -> Vec<Precedent> {
    let own = step.state.keyed.get(&key).into_iter().flatten().filter_map(|number| Mutation::of(step.state, *number));
    let own = own.map(|past| Precedent { is_running: past.is_under_way, ..past.tied(Tie::Key) });
    step.others.of_key(key).into_iter().chain(own).collect()
}

/// The mutations among a task's effects in this run that `keep` picks.
pub fn own<'a>(
    state: &'a RunState,
    task: TaskIx,
    keep: impl Fn(&Effect) -> bool + 'a,
) -> impl Iterator<Item = Mutation> + 'a {
    state.effects_of(task).filter(move |(_, effect)| keep(effect)).filter_map(|(number, _)| Mutation::of(state, number))
}

fn of_lineage(step: &Deciding<'_>, task: TaskIx, next: &Next, call: Digest) -> Vec<Mutation> {
    let (state, history) = (&*step.state, step.history);
    let definition = &state.plan.tasks[task];
    // A verdict may have been corrected to `applied` after this attempt was scheduled.
    let is_same_place = |past: &Effect| {
        matches!(past.request.part, JournalPart::Attempt(_))
            || (past.request.part, past.request.step) == (next.part, next.step)
    };
    // An undo step may be the very command that it undoes, as one that toggles something is.
    let renamed = step.orphans.like(call).iter().filter(|_| state.header.undoes.is_empty());
    let mut found: Vec<_> = own(state, task, is_same_place).chain(renamed.cloned()).collect();
    // A command is the whole of its task's work, however it has been edited. An agent's calls are each their own.
    let is_whole = matches!(definition.work, Work::Command(_));
    let is_same_work = |past: &&Mutation| (is_whole || past.call == call) && past.undoes.is_empty();
    // A call of the conversation that this one goes on with is no more a precedent than one of this run is.
    let is_continued =
        |past: &Mutation| state.journal(task).any(|(_, it)| it.request.continues.as_ref() == Some(&past.effect));
    found.extend(
        history
            .of_task(definition)
            .filter(is_same_work)
            .filter(|past| past.is_in_doubt() || !is_continued(past))
            .cloned(),
    );
    if state.task(task).added_by.is_some() {
        let in_this_run = Mutation::like(state, call, next.intent.safety).filter(|past| past.task != definition.id);
        found.extend(history.like(call).cloned().chain(in_this_run));
    }
    found
}

/// Most of an agent's calls differ in their arguments, which is quicker to see than to digest.
fn is_same_call(past: &Call, call: &Call, digest: Digest) -> bool {
    match (past, call) {
        (Call::Command(past), Call::Command(call)) if past.stdin != call.stdin => false,
        _ => past.digest() == digest,
    }
}

/// What an agent has already done with the same `once` tool or backend.
fn of_conversation(step: &Deciding<'_>, task: TaskIx, next: &Next, call: Digest) -> Vec<Precedent> {
    let (state, intent) = (&*step.state, &next.intent);
    let made = |task, keep: &dyn Fn(&Effect) -> bool| {
        let continued = state
            .effects_of(task)
            .filter(|(_, it)| keep(it))
            .filter_map(|(_, it)| step.history.get(it.request.continues.as_ref()?));
        Vec::from_iter(continued.cloned().chain(own(state, task, keep))).into_iter()
    };
    let is_alike = |past: &Effect| {
        let safety = past
            .request
            .continues
            .as_ref()
            .and_then(|it| step.history.get(it))
            .map_or(past.request.safety, |it| it.safety);
        (&past.request.tool, safety) == (&intent.tool, Safety::Once) && past.phase != Phase::Requested
    };
    let is_earlier =
        |past: &Effect, last: u32| is_alike(past) && past.request.part == next.part && past.request.step <= last;
    let mut found = Vec::new();
    if let Some(last) = intent.redoes {
        found.extend(made(task, &|past| is_earlier(past, last)).map(|past| past.tied(Tie::Redone)));
    }
    if intent.tool.is_none() {
        return found;
    }
    let repeated =
        made(task, &|past| is_earlier(past, next.step - 1) && is_same_call(&past.request.call, &intent.call, call));
    found.extend(repeated.map(|past| past.tied(Tie::SameCall)));
    if state.task(task).added_by.is_some() {
        let replaced = state.revisions.iter().filter_map(|(_, revision)| revision.recovers());
        found.extend(replaced.flat_map(|task| made(task, &is_alike)).map(|past| past.tied(Tie::Redone)));
    }
    found
}
