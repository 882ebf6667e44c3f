//! The screens, and the way from a route to each.

mod confirm;
mod home;
mod launch;
mod patch;
mod reconcile;
mod repair;
mod result_form;
mod run;
mod verbs;

use self::confirm::{confirm, lifecycle, policy, review, undo};
use self::repair::{Mode, RepairWizard};
use crate::console::shell::{Destination, Screen};
use crate::ops::Store;
use crate::run::RunId;

pub fn home(store: Store, selected: Option<RunId>) -> Box<dyn Screen> {
    Box::new(home::Home::new(store, selected))
}

pub fn at(route: Destination, store: Store) -> Box<dyn Screen> {
    match route {
        Destination::Home => home(store, None),
        Destination::Run(run) => Box::new(run::RunScreen::new(store, run)),
        Destination::Launch(file) => Box::new(launch::LaunchWizard::new(store, file)),
        Destination::Repair(run) => Box::new(RepairWizard::new(store, run, Mode::Repair)),
        Destination::Retry(run) => Box::new(RepairWizard::new(store, run, Mode::Retry)),
        Destination::Recover(subject) => Box::new(RepairWizard::new(store, subject.run, Mode::Recover(subject.task))),
        Destination::Reconcile(subject, afterwards) => {
            Box::new(reconcile::ReconcileWizard::new(store, subject, afterwards))
        }
        Destination::Patch(run, approval) => Box::new(patch::PatchWizard::new(store, run, approval)),
        Destination::Review(subject) => confirm("Review", move |store| review::review(store, &subject)),
        Destination::Hook(id) => confirm("Hook", move |store| review::hook(store, id)),
        Destination::Kill(effect) => confirm("Kill", move |store| lifecycle::kill(store, effect)),
        Destination::Resume(run) => confirm("Resume", move |store| lifecycle::resume(store, run)),
        Destination::Cancel(run, then) => confirm("Cancel", move |store| lifecycle::cancel(store, &run, then)),
        Destination::Fork(run) => confirm("Fork", move |store| lifecycle::fork(store, run)),
        Destination::Replay(run) => confirm("Replay", move |store| lifecycle::replay(store, run)),
        Destination::Compensate(subject, then) => {
            confirm("Compensate", move |store| undo::compensate(store, &subject, then))
        }
        Destination::Promote(signature) => confirm("Promote", move |store| policy::promote(store, signature)),
        Destination::Rollback => confirm("Roll back", policy::rollback),
    }
}
