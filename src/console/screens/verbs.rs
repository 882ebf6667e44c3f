//! The keys that act on a run or take a remedy, and the screens that they lead to.

use crate::console::describe::badges;
use crate::console::keys::{Action, Offers, require};
use crate::console::shell::{Afterwards, Destination, SelectedTask};
use crate::run::{Need, Remedy, RunStatus};

/// `needs` are all that the run is known to need, the most pressing first.
pub fn offer(offers: &mut Offers, status: RunStatus, needs: &[Need]) {
    let has_ended = require(status.is_finished(), "the run has not ended");
    let goes_on = require(!status.is_finished(), "the run has ended");
    for (action, hint) in needs.iter().map(|need| badges::remedy(*need, status)) {
        offers.show(action, hint);
    }
    if status == RunStatus::Running {
        offers.show(Action::Cancel, "cancel");
    }
    if matches!(status, RunStatus::Failed | RunStatus::Cancelled) {
        offers.show(Action::Repair, "repair");
    }
    offers.refuse(Action::Reconcile, "no effect of this run is uncertain");
    offers.refuse(Action::Review, "nothing in this run waits for an answer or a signal");
    offers.refuse(Action::Recover, "no failure of this run was escalated");
    offers.allow_if(Action::Resume, goes_on.and(require(status != RunStatus::Running, "the run is running")));
    offers.allow_if(Action::Cancel, goes_on);
    offers.allow_if(Action::Patch, goes_on);
    for action in [Action::Repair, Action::Retry, Action::Compensate] {
        offers.allow_if(action, require(status != RunStatus::Running, "the run is still running"));
    }
    offers.allow_if(Action::Fork, has_ended);
    offers.allow_if(Action::Replay, has_ended);
    offers.allow([Action::Compare, Action::Note, Action::Report]);
}

pub fn route(action: Action, subject: SelectedTask) -> Option<Destination> {
    Some(match action {
        Action::Repair => Destination::Repair(subject.run),
        Action::Retry => Destination::Retry(subject.run),
        Action::Recover => Destination::Recover(subject),
        Action::Reconcile => Destination::Reconcile(vec![subject], Afterwards::Watch),
        Action::Note => Destination::Note(subject),
        Action::Compare => Destination::Compare(subject.run, None),
        Action::Report => Destination::Report(subject.run),
        Action::Review => Destination::Review(subject),
        Action::Patch => Destination::Patch(subject.run, None),
        Action::Resume => Destination::Resume(subject.run),
        Action::Cancel => Destination::Cancel(subject.run, Afterwards::Watch),
        Action::Fork => Destination::Fork(subject.run),
        Action::Replay => Destination::Replay(subject.run),
        Action::Compensate => Destination::Compensate(SelectedTask { task: None, ..subject }, Afterwards::Watch),
        _ => return None,
    })
}

/// Moving a file is the one remedy that is not the console's to take.
pub fn remedy_key(remedy: &Remedy) -> Option<(Action, &'static str)> {
    Some(match remedy {
        Remedy::AddRoot { .. } => (Action::AddRoot, "add the root"),
        Remedy::DropRoot { .. } => (Action::Toggle, "drop the root"),
        Remedy::RestartSuccessful => (Action::Restart, "run it again"),
        Remedy::RunAgain { restart: true, .. } => (Action::Restart, "run them again"),
        Remedy::Unrelated { .. } => (Action::Unrelated, "unrelated"),
        Remedy::RunAgain { .. } | Remedy::Waive { .. } | Remedy::Forget { .. } => (Action::Waive, "waive"),
        Remedy::Supply { .. } => (Action::Supply, "supply"),
        Remedy::Repeat { .. } => (Action::Repeat, "allow the repeat"),
        Remedy::Keep { .. } => (Action::Keep, "leave it as it is"),
        Remedy::Continue { .. } => (Action::Continue, "continue it"),
        Remedy::Again => (Action::Again, "new work"),
        Remedy::Rename { .. } | Remedy::PutBack { .. } => (Action::Edit, "edit the file"),
        _ => Destination::of(remedy.step()?, None, Afterwards::Return).map(|(_, key, hint)| (key, hint))?,
    })
}
