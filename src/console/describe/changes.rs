//! The parts of a task that changed, each with its difference.

use crate::console::look::Role;
use crate::console::widget::{Sheet, diff};
use crate::repair::Change;

/// It can take a while.
pub fn sheet(changes: &[Change]) -> Sheet {
    let mut sheet = Sheet::default();
    for Change { part, before, after } in changes {
        sheet.line(Role::Command.say(part));
        sheet.append(&diff(before, after));
    }
    sheet
}
