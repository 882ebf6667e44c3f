//! The screens, and the way from a route to each.

mod confirm;
mod home;
mod launch;
mod patch;
mod reconcile;
mod remedies;
mod repair;
mod result_form;
mod run;
mod verbs;

use self::confirm::{ConfirmationWizard, lifecycle, policy, review, undo};
use self::repair::{Mode, RepairWizard};
use crate::console::shell::{Destination, Screen};
use crate::ops::Store;
use crate::run::RunId;

pub fn home(selected: Option<RunId>) -> Box<dyn Screen> {
    Box::new(home::Home::new(selected))
}

pub fn at(route: Destination, store: Store) -> Box<dyn Screen> {
    match route {
        Destination::Home => home(None),
        Destination::Run(run) => Box::new(run::RunScreen::new(store, run)),
        Destination::Launch(file) => Box::new(launch::LaunchWizard::new(store, file)),
        Destination::Repair(run) => Box::new(RepairWizard::new(store, run, Mode::Repair)),
        Destination::Retry(run) => Box::new(RepairWizard::new(store, run, Mode::Retry)),
        Destination::Recover(subject) => Box::new(RepairWizard::new(store, subject.run, Mode::Recover(subject.task))),
        Destination::Reconcile(subject, afterwards) => {
            Box::new(reconcile::ReconcileWizard::new(store, subject, afterwards))
        }
        Destination::Patch(run, approval) => Box::new(patch::PatchWizard::new(store, run, approval)),
        Destination::Review(subject) => {
            ConfirmationWizard::boxed("Review", move |store| review::review(store, &subject))
        }
        Destination::Kill(effect) => ConfirmationWizard::boxed("Kill", move |store| lifecycle::kill(store, effect)),
        Destination::Resume(run) => ConfirmationWizard::boxed("Resume", move |store| lifecycle::resume(store, run)),
        Destination::Cancel(run, then) => {
            ConfirmationWizard::boxed("Cancel", move |store| lifecycle::cancel(store, &run, then))
        }
        Destination::Fork(run) => ConfirmationWizard::boxed("Fork", move |store| lifecycle::fork(store, run)),
        Destination::Replay(run) => ConfirmationWizard::boxed("Replay", move |store| lifecycle::replay(store, run)),
        Destination::Compensate(subject, then) => {
            ConfirmationWizard::boxed("Compensate", move |store| undo::compensate(store, &subject, then))
        }
        Destination::Promote(signature) => {
            ConfirmationWizard::boxed("Promote", move |store| policy::promote(store, signature))
        }
        Destination::Rollback => ConfirmationWizard::boxed("Roll back", policy::rollback),
    }
}
