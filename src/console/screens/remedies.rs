//! The key that takes each way past a block or a refusal, and the screen that it leads to.

use crate::console::keys::Action;
use crate::console::shell::{Afterwards, Destination};
use crate::run::Remedy;

/// Moving a file is the one remedy that is not the console's to take.
pub fn key(remedy: &Remedy) -> Option<(Action, &'static str)> {
    Some(match remedy {
        Remedy::AddRoot { .. } => (Action::AddRoot, "add the root"),
        Remedy::DropRoot { .. } => (Action::Toggle, "drop the root"),
        Remedy::RestartSuccessful => (Action::Restart, "run it again"),
        Remedy::Waive { .. } | Remedy::Forget { .. } => (Action::Waive, "waive"),
        Remedy::Supply { .. } => (Action::Supply, "supply"),
        Remedy::Repeat { .. } => (Action::Repeat, "allow the repeat"),
        Remedy::Again => (Action::Again, "new work"),
        Remedy::Rename { .. } | Remedy::PutBack { .. } => (Action::Edit, "edit the file"),
        _ => Destination::of(remedy.step()?, None, Afterwards::Return).map(|(_, key, hint)| (key, hint))?,
    })
}
