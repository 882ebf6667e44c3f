//! The key that takes each way past a block or a refusal, and the screen that it leads to.

use crate::console::keys::Action;
use crate::console::shell::{Afterwards, Destination, SelectedTask};
use crate::run::Remedy;
use crate::workflow::TaskId;

/// Moving a file is the one remedy that is not the console's to take.
pub fn key(remedy: &Remedy) -> Option<(Action, &'static str)> {
    Some(match remedy {
        Remedy::AddRoot { .. } => (Action::AddRoot, "add the root"),
        Remedy::DropRoot { .. } => (Action::Toggle, "drop the root"),
        Remedy::RestartSuccessful => (Action::Restart, "run it again"),
        Remedy::Waive { .. } | Remedy::Forget { .. } => (Action::Waive, "waive"),
        Remedy::Supply { .. } => (Action::Supply, "supply"),
        Remedy::Repeat { .. } => (Action::Repeat, "allow the repeat"),
        Remedy::Reconcile { .. } => (Action::Reconcile, "reconcile"),
        Remedy::Compensate { .. } => (Action::Compensate, "compensate"),
        Remedy::RepairInstead { .. } => (Action::Repair, "repair that run"),
        Remedy::Resume { .. } => (Action::Resume, "resume that run"),
        Remedy::Watch { .. } => (Action::OpenSource, "open that run"),
        Remedy::Cancel { .. } => (Action::Cancel, "cancel that run"),
        Remedy::Kill { .. } => (Action::Kill, "kill it"),
        Remedy::Again => (Action::Again, "new work"),
        Remedy::Rename { .. } | Remedy::PutBack { .. } => (Action::Edit, "edit the file"),
        Remedy::MoveFile { .. } | Remedy::ProvideFile { .. } => return None,
    })
}

/// Where a remedy for `task` leads that is taken on another screen, and whether the wizard is still wanted after that.
pub fn route(remedy: &Remedy, task: Option<TaskId>) -> Option<(Destination, Afterwards)> {
    use Afterwards::{Return, Watch};
    Some(match remedy.clone() {
        Remedy::Reconcile { effect } => {
            (Destination::Reconcile(SelectedTask { run: effect.run, task }, Return), Return)
        }
        Remedy::Compensate { run, task, .. } => {
            (Destination::Compensate(SelectedTask { run, task: Some(task) }, Return), Return)
        }
        Remedy::Cancel { run } => (Destination::Cancel(run, Return), Return),
        Remedy::Kill { effect } => (Destination::Kill(effect), Return),
        Remedy::Watch { run } => (Destination::Run(run), Return),
        Remedy::Resume { run } => (Destination::Resume(run), Watch),
        Remedy::RepairInstead { run } => (Destination::Repair(run), Watch),
        _ => return None,
    })
}
