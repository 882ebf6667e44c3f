//! Lists a fan-out's items, and carries over the results that a repair has kept.

use super::step::Deciding;
use crate::run::facts::{Event, Failure, Kept, Outcome, Output, SkipCause, Success};
use crate::run::rules::job::{RenderedWork, resolve};
use crate::run::rules::listing;
use crate::run::rules::scope::TaskScope;
use crate::workflow::TaskIx;
use crate::workflow::schema::Data;
/// If the list is wrong, it is the fan-out that fails.
pub fn list(step: &mut Deciding<'_>, lister: TaskIx) {
    let state = &*step.state;
    let Some(listing) = state.plan.tasks.listing(lister).filter(|_| !state.stops(lister)) else { return };
    let listed = TaskScope::new(state, lister, &state.memory).map_err(Failure::from).and_then(|scope| {
        let items = listing::items(state, lister, listing, &scope)?;
        let output = Output::from(listing::output(&items));
        let input = RenderedWork::Computed { output: output.clone(), delta: Data::new() }.input_digest(state, lister);
        Ok((items, Success::new(output, input, Data::new(), &*state.blobs)?))
    });
    match (listed, listing.gather_after(lister)) {
        (Ok((items, success)), _) => {
            step.state.blobs.let_go();
            step.emit(Event::ItemsListed { task: lister, items });
            step.settle(lister, success.into());
        }
        (Err(failure), gather) => {
            step.conclude(gather, failure.into());
            step.settle(lister, Outcome::skipped(SkipCause::UpstreamFailed));
        }
    }
}

/// Says whether the task, which is ready, now has the result that was kept for it. The next repair holds that result
/// against what its needs have produced this time.
pub fn carry(step: &mut Deciding<'_>, task: TaskIx) -> bool {
    let state = &*step.state;
    let Some(Kept { mut success, assignee, provenance, memory, item_files }) =
        state.task(task).kept.as_deref().cloned()
    else {
        return false;
    };
    let input = resolve(state, task, &state.memory).ok().map(|(job, _)| job.input_digest(state, task));
    let has_run = |need: &TaskIx| state.task(*need).attempt > 0;
    let has_changed = |files| {
        input != success.proof.input
            || state.plan.tasks.grounds(task).iter().any(has_run)
            || files != listing::item_files(state, task, step.files)
    };
    if item_files.is_some_and(has_changed) {
        return false;
    }
    success.proof.input = input.or(success.proof.input);
    step.emit(Event::TaskCarried { task, outcome: success.into(), assignee, provenance: provenance.into(), memory });
    true
}
