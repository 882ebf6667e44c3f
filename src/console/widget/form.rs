//! A line of text to type in, and a form of several.

use std::collections::BTreeMap;

use crossterm::event::Event;
use tui_input::Input;
use tui_input::backend::crossterm::to_input_request;
use unicode_width::UnicodeWidthStr;

use super::sheet::Sheet;
use crate::console::keys::{Action, Offers};
use crate::console::look::{Focus, Role, Words};

#[derive(Clone, Debug, Default)]
pub struct Form {
    fields: Vec<(String, Field)>,
    initial: Vec<String>,
    focused: usize,
}

impl Form {
    pub fn new(fields: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let fields: Vec<_> = fields.into_iter().map(|(label, text)| (label.into(), Field::new(text))).collect();
        Self { initial: fields.iter().map(|(_, field)| field.text().to_owned()).collect(), fields, focused: 0 }
    }

    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// The fields whose text is no longer what it was at first.
    pub fn edited(&self) -> BTreeMap<String, String> {
        let edited = self.fields.iter().zip(&self.initial).filter(|((_, field), initial)| field.text() != *initial);
        edited.map(|((label, field), _)| (label.clone(), field.text().to_owned())).collect()
    }

    /// The text of the field with this label, without the space around it.
    pub fn value(&self, label: &str) -> &str {
        self.fields.iter().find(|field| field.0 == label).map_or("", |field| field.1.text().trim())
    }

    pub fn field(&mut self) -> Option<&mut Field> {
        self.fields.get_mut(self.focused).map(|(_, field)| field)
    }

    pub fn focus(&mut self, index: usize) {
        self.focused = index % self.len().max(1);
    }

    pub fn offer(&self, offers: &mut Offers) {
        if self.len() > 1 {
            offers.show(Action::NextPane, "next field");
            offers.allow([Action::Up, Action::Down, Action::PreviousPane]);
        }
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::Down | Action::NextPane => self.focus(self.focused + 1),
            Action::Up | Action::PreviousPane => self.focus((self.focused + self.len()).saturating_sub(1)),
            _ => {}
        }
    }

    pub fn write(&self, sheet: &mut Sheet) {
        let widest = self.fields.iter().map(|(label, _)| label.width()).max().unwrap_or(0);
        for (index, (label, field)) in self.fields.iter().enumerate() {
            let name = Role::Strong.say(label) + " ".repeat(widest - label.width()) + Role::Muted.say(" ›");
            sheet.choice(index, Some(self.focused), name, field.words(Focus::on(index, self.focused)));
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Field(Input);

impl Field {
    pub fn new(text: impl Into<String>) -> Self {
        Self(Input::new(text.into()))
    }

    pub fn text(&self) -> &str {
        self.0.value()
    }

    /// Whether the event was one for a text field.
    pub fn take(&mut self, event: &Event) -> bool {
        if let Event::Paste(pasted) = event {
            let (before, after) = self.around_cursor();
            let before = before.to_owned() + &pasted.trim_end_matches(['\r', '\n']).replace(['\r', '\n'], " ");
            self.0 = Input::new(before.clone() + after).with_cursor(before.chars().count());
            return true;
        }
        to_input_request(event).map(|request| self.0.handle(request)).is_some()
    }

    pub fn words(&self, focus: Focus) -> Words {
        if focus == Focus::Elsewhere {
            return self.text().into();
        }
        let (before, after) = self.around_cursor();
        let mut after = after.chars();
        let under = after.next().unwrap_or(' ');
        Words::from(before) + Role::Cursor.say(under.to_string()) + after.as_str()
    }

    fn around_cursor(&self) -> (&str, &str) {
        let text = self.text();
        text.split_at(text.char_indices().nth(self.0.cursor()).map_or(text.len(), |(at, _)| at))
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyCode;

    use super::*;

    #[test]
    fn a_paste_lands_at_the_cursor_as_one_line() {
        let mut field = Field::new("é]");
        field.take(&Event::Key(KeyCode::Left.into()));
        field.take(&Event::Paste("a\nb\n".to_owned()));
        field.take(&Event::Key(KeyCode::Char('c').into()));
        assert_eq!(field.text(), "éa bc]");
    }
}
