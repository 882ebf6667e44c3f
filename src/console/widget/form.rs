//! Several labelled text fields, of which one has the keyboard.

use std::collections::BTreeMap;

use unicode_width::UnicodeWidthStr;

use super::field::Field;
use super::sheet::Sheet;
use crate::console::keys::{Action, Offers};
use crate::console::look::{Focus, Role};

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
