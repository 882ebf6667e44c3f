//! The screens, and the way from a route to each.

mod brief;
mod home;
mod launch;
mod patch;
mod reconcile;
mod remedies;
mod repair;
mod result_form;
mod run;
mod verbs;

use self::brief::{BriefWizard, lifecycle, policy, review, undo};
use self::repair::{Mode, RepairWizard};
use crate::console::shell::{Route, Screen};
use crate::ops::Store;
use crate::run::RunId;

pub fn home(selected: Option<RunId>) -> Box<dyn Screen> {
    Box::new(home::Home::new(selected))
}

pub fn at(route: Route, store: Store) -> Box<dyn Screen> {
    match route {
        Route::Home => home(None),
        Route::Run(run) => Box::new(run::RunScreen::new(store, run)),
        Route::Launch(file) => Box::new(launch::LaunchWizard::new(store, file)),
        Route::Repair(run) => Box::new(RepairWizard::new(store, run, Mode::Repair)),
        Route::Retry(run) => Box::new(RepairWizard::new(store, run, Mode::Retry)),
        Route::Recover(subject) => Box::new(RepairWizard::new(store, subject.run, Mode::Recover(subject.task))),
        Route::Reconcile(subject, afterwards) => Box::new(reconcile::ReconcileWizard::new(store, subject, afterwards)),
        Route::Patch(run, approval) => Box::new(patch::PatchWizard::new(store, run, approval)),
        Route::Review(subject) => BriefWizard::boxed("Review", move |store| review::review(store, &subject)),
        Route::Kill(effect) => BriefWizard::boxed("Kill", move |store| lifecycle::kill(store, effect)),
        Route::Resume(run) => BriefWizard::boxed("Resume", move |store| lifecycle::resume(store, run)),
        Route::Cancel(run, then) => BriefWizard::boxed("Cancel", move |store| lifecycle::cancel(store, &run, then)),
        Route::Fork(run) => BriefWizard::boxed("Fork", move |store| lifecycle::fork(store, run)),
        Route::Replay(run) => BriefWizard::boxed("Replay", move |store| lifecycle::replay(store, run)),
        Route::Compensate(subject, then) => {
            BriefWizard::boxed("Compensate", move |store| undo::compensate(store, &subject, then))
        }
        Route::Promote(signature) => BriefWizard::boxed("Promote", move |store| policy::promote(store, signature)),
        Route::Rollback => BriefWizard::boxed("Roll back", policy::rollback),
    }
}
