//! The screens, and the way from a route to each.

mod confirm;
mod home;
mod launch;
mod overview;
mod patch;
mod reader;
mod reconcile;
mod repair;
mod result_form;
mod run;
mod verbs;

use self::confirm::{batch, confirm, lifecycle, note, policy, review, undo};
use self::repair::{BatchRepair, Mode, RepairWizard};
use crate::console::shell::{BatchVerb, Destination, Screen};
use crate::ops::Store;
use crate::run::RunId;

pub fn home(store: Store, selected: Option<RunId>) -> Box<dyn Screen> {
    Box::new(home::Home::new(store, selected))
}

pub fn at(route: Destination, store: Store) -> Box<dyn Screen> {
    match route {
        Destination::Home => home(store, None),
        Destination::Run(run) => Box::new(run::RunScreen::new(store, run)),
        Destination::Launch(file) => Box::new(launch::LaunchWizard::new(store, file, None)),
        Destination::RunSlot(file, slot) => Box::new(launch::LaunchWizard::new(store, file, Some(slot))),
        Destination::Batch(BatchVerb::Repair, runs) => Box::new(BatchRepair::new(runs, Mode::Repair)),
        Destination::Batch(BatchVerb::Retry, runs) => Box::new(BatchRepair::new(runs, Mode::Retry)),
        Destination::Batch(BatchVerb::Review, runs) => confirm("Review", move |store| batch::review(store, &runs)),
        Destination::Batch(BatchVerb::Resume, runs) => confirm("Resume", move |store| batch::resume(store, &runs)),
        Destination::Batch(BatchVerb::Cancel, runs) => confirm("Cancel", move |store| batch::cancel(store, &runs)),
        Destination::Batch(BatchVerb::Dismiss, runs) => confirm("Dismiss", move |store| batch::dismiss(store, &runs)),
        Destination::Note(subject) => confirm("Note", move |store| note::note(store, &subject)),
        Destination::Compare(run, other) => Box::new(reader::comparison(run, other)),
        Destination::Report(run) => Box::new(reader::report(run)),
        Destination::Repair(run) => Box::new(RepairWizard::new(store, run, Mode::Repair)),
        Destination::Retry(run) => Box::new(RepairWizard::new(store, run, Mode::Retry)),
        Destination::Recover(subject) => Box::new(RepairWizard::new(store, subject.run, Mode::Recover(subject.task))),
        Destination::Reconcile(subjects, then) => Box::new(reconcile::SettleWizard::new(store, subjects, then)),
        Destination::Verdicts(subjects, then) => Box::new(reconcile::ReconcileWizard::new(store, subjects, then)),
        Destination::Patch(run, approval) => Box::new(patch::PatchWizard::new(store, run, approval)),
        Destination::Review(subject) => confirm("Review", move |store| review::review(store, &subject)),
        Destination::Hooks(ids) => confirm("Hook", move |store| batch::hooks(store, ids)),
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
