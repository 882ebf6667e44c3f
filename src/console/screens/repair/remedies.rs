//! The key that takes each way past a block.

use crate::console::keys::Action;
use crate::repair::Remedy;

/// Moving a file is the one remedy that is not the console's to take.
pub fn key(remedy: &Remedy) -> Option<(Action, &'static str)> {
    Some(match remedy {
        Remedy::AddRoot { .. } => (Action::AddRoot, "add the root"),
        Remedy::DropRoot { .. } => (Action::Toggle, "drop the root"),
        Remedy::RestartSuccessful => (Action::Restart, "run it again"),
        Remedy::Waive { .. } => (Action::Waive, "waive"),
        Remedy::Supply { .. } => (Action::Supply, "supply"),
        Remedy::Repeat { .. } => (Action::Repeat, "allow the repeat"),
        Remedy::Reconcile { .. } => (Action::Reconcile, "reconcile"),
        Remedy::Compensate { .. } => (Action::Compensate, "compensate"),
        Remedy::RepairInstead { .. } => (Action::Repair, "repair that run"),
        Remedy::MoveFile { .. } | Remedy::ProvideFile { .. } => return None,
    })
}
