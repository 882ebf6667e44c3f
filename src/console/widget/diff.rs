//! The difference between two texts, as a sheet. It can take a while, so it is made off the drawing thread.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::sheet::Sheet;
use crate::console::look::Role;

const CONTEXT: usize = 2;
/// Past this the difference is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn diff(before: &str, after: &str) -> Sheet {
    let (before, after) = (lines(before), lines(after));
    let changes = TextDiff::configure().timeout(PATIENCE).diff_slices(&before, &after);
    let mut sheet = Sheet::default();
    for group in changes.grouped_ops(CONTEXT) {
        if !sheet.is_empty() {
            sheet.note("  …");
        }
        for change in group.iter().flat_map(|operation| changes.iter_changes(operation)) {
            let (sign, role) = match change.tag() {
                ChangeTag::Equal => ("  ", Role::Muted),
                ChangeTag::Delete => ("- ", Role::Removed),
                ChangeTag::Insert => ("+ ", Role::Added),
            };
            sheet.item(role.say(sign), role.say(change.value()));
        }
    }
    sheet
}

/// Only a newline ends a line, so that a carriage return shows.
fn lines(text: &str) -> Vec<&str> {
    text.split_terminator('\n').collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_changes_in_context_and_hides_no_character() {
        let mut expected = Sheet::default();
        for (role, sign, text) in [
            (Role::Muted, "  ", "b"),
            (Role::Muted, "  ", "c"),
            (Role::Removed, "- ", "d"),
            (Role::Added, "+ ", "d<U+000D>"),
        ] {
            expected.item(role.say(sign), role.say(text));
        }
        assert_eq!(diff("a\nb\nc\nd\n", "a\nb\nc\nd\r\n"), expected);
    }
}
