//! A page of prose, labelled facts and choices. Details, wizards and help are all written as sheets.

use unicode_width::UnicodeWidthStr;

use crate::console::look::{Role, Words};
use crate::ops::{LineChange, line_changes};

/// The width of the column of labels.
const LABELS: usize = 11;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct SheetEntry {
    /// Stands before the first row; the rows that the body wraps onto are indented as far.
    pub lead: Words,
    pub body: Words,
    /// What a click on it picks.
    pub pick: Option<usize>,
    pub is_selected: bool,
    /// Nothing from here on has to be read.
    pub ends_reading: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sheet(pub(super) Vec<SheetEntry>);

impl Sheet {
    pub fn line(&mut self, words: impl Into<Words>) {
        self.item(Words::default(), words);
    }

    pub fn item(&mut self, lead: impl Into<Words>, body: impl Into<Words>) {
        self.0.push(SheetEntry { lead: lead.into(), body: body.into(), ..SheetEntry::default() });
    }

    /// An empty line, but never at the top and never two together.
    pub fn gap(&mut self) {
        if self.0.last().is_some_and(|last| !(last.lead.is_empty() && last.body.is_empty())) {
            self.0.push(SheetEntry::default());
        }
    }

    /// A gap, after which comes only what a wizard's commit need not wait for.
    pub fn end_reading(&mut self) {
        self.gap();
        self.0.last_mut().into_iter().for_each(|gap| gap.ends_reading = true);
    }

    pub fn heading(&mut self, text: impl AsRef<str>) {
        self.gap();
        self.line(Role::Strong.say(text));
    }

    pub fn note(&mut self, text: impl AsRef<str>) {
        self.text(Role::Muted, text.as_ref());
    }

    pub fn warning(&mut self, text: impl AsRef<str>) {
        self.marked(Role::Warning.say("▲ "), Role::Warning, text.as_ref());
    }

    pub fn error(&mut self, text: impl AsRef<str>) {
        self.marked(Role::Failed.say("✗ "), Role::Failed, text.as_ref());
    }

    /// Text of any number of lines.
    pub fn text(&mut self, role: Role, text: &str) {
        text.trim_end_matches('\n').split('\n').for_each(|line| self.line(role.say(line)));
    }

    pub fn fact(&mut self, label: &str, value: impl Into<Words>) {
        self.item(label_column(label), value);
    }

    /// A fact whose value may have several lines.
    pub fn fact_text(&mut self, label: &str, role: Role, text: &str) {
        for (number, line) in text.trim_end_matches('\n').split('\n').enumerate() {
            self.fact(if number == 0 { label } else { "" }, role.say(line));
        }
    }

    /// Lines set off by a bar, as a log's are.
    pub fn quote(&mut self, lines: &[Words]) {
        for line in lines {
            self.item(Role::Border.say("│ "), line.clone());
        }
    }

    /// One of several things to pick from, with its explanation beside it.
    pub fn choice(&mut self, index: usize, selected: Option<usize>, name: Words, explanation: impl Into<Words>) {
        let is_selected = selected == Some(index);
        let marker = if is_selected { Role::Focus.say("▸ ") } else { "  ".into() };
        self.0.push(SheetEntry {
            lead: marker + name + " ",
            body: explanation.into(),
            pick: Some(index),
            is_selected,
            ends_reading: false,
        });
    }

    /// A further line of the selected choice, which is kept in view with it.
    pub fn continue_choice(&mut self, lead: Words, body: impl Into<Words>) {
        self.0.push(SheetEntry { lead, body: body.into(), is_selected: true, ..SheetEntry::default() });
    }

    /// Choices with their names in a column, each with its meaning beside it.
    pub fn choices<'a>(&mut self, selected: Option<usize>, choices: impl Iterator<Item = (&'a str, &'a str)> + Clone) {
        let widest = choices.clone().map(|(name, _)| name.width()).max().unwrap_or(0);
        for (index, (name, meaning)) in choices.enumerate() {
            let role = if selected == Some(index) { Role::Selected } else { Role::Strong };
            self.choice(index, selected, role.say(name) + " ".repeat(widest - name.width() + 1), meaning);
        }
    }

    /// The last thing on a wizard's last step: how to do the same from a shell.
    pub fn command_line(&mut self, command: &str) {
        self.end_reading();
        self.item(Role::Muted.say("$ "), Role::Command.say(command));
    }

    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn marked(&mut self, mark: Words, role: Role, text: &str) {
        let mut mark = Some(mark);
        text.lines().for_each(|line| self.item(mark.take().unwrap_or_else(|| "  ".into()), role.say(line)));
    }
}

fn label_column(label: &str) -> Words {
    Role::Muted.say(label.to_owned() + &" ".repeat(LABELS.saturating_sub(label.width()).max(1)))
}

pub fn diff(before: &str, after: &str) -> Sheet {
    let mut sheet = Sheet::default();
    for change in line_changes(before, after) {
        let role = match change {
            LineChange::Removed(_) => Role::Removed,
            LineChange::Added(_) => Role::Added,
            LineChange::Same(_) | LineChange::Gap => Role::Muted,
        };
        let (mark, text) = change.parts();
        sheet.item(role.say(mark), role.say(text));
    }
    sheet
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
