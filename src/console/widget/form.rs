//! A form of several fields. One whose input is declared has the control that suits its type.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::field::Field;
use super::sheet::Sheet;
use crate::console::keys::{Action, Offers};
use crate::console::look::{Focus, Role, Words};
use crate::workflow::declared::Declared;
use crate::workflow::schema::{Data, InputSpec, InputType};
use crate::workflow::template::as_text;

#[derive(Clone, Debug, Default)]
pub struct Form {
    entries: Vec<FormEntry>,
    focused: usize,
}

#[derive(Clone, Debug)]
struct FormEntry {
    label: String,
    field: Field,
    initial: String,
    declared: Option<InputSpec>,
}

impl Form {
    pub fn new(fields: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self {
            entries: fields.into_iter().map(|(label, text)| FormEntry::new(label.into(), text.into(), None)).collect(),
            focused: 0,
        }
    }

    /// A field for each input, holding its value. The focus is on the first that must be filled in.
    pub fn of_inputs(values: &Data, declared: &Declared) -> Self {
        let entry = |(name, value): (&String, &Value)| {
            let by_default =
                || value.is_boolean().then(|| InputSpec { default: Some(value.clone()), ..InputSpec::default() });
            let text = if value.is_null() { String::new() } else { as_text(value) };
            FormEntry::new(name.clone(), text, declared.get(name).cloned().or_else(by_default))
        };
        let entries = Vec::from_iter(values.iter().map(entry));
        Self { focused: entries.iter().position(|it| it.misfit().is_some()).unwrap_or(0), entries }
    }

    /// The same for a question's fields.
    pub fn of_fields(fields: &Declared) -> Self {
        let value = |field: &InputSpec| field.default.clone().unwrap_or_else(|| field.empty());
        Self::of_inputs(&fields.iter().map(|(name, field)| (name.clone(), value(field))).collect(), fields)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The fields whose text is no longer what it was at first, and those that must be given whatever they hold.
    pub fn edited(&self) -> BTreeMap<String, String> {
        let is_required = |entry: &FormEntry| entry.declared.as_ref().is_some_and(|it| it.fallback().is_none());
        let edited = self
            .entries
            .iter()
            .filter(|it| it.field.text() != it.initial || (is_required(it) && !it.initial.is_empty()));
        edited.map(|it| (it.label.clone(), it.field.text().to_owned())).collect()
    }

    /// What is wrong with the first field that does not hold what it takes.
    pub fn problem(&self) -> Option<String> {
        self.entries.iter().find_map(|entry| {
            Some(format!(
                "{} {} {}",
                entry.label,
                if entry.field.text().trim().is_empty() { "needs" } else { "takes" },
                entry.misfit()?.takes()
            ))
        })
    }

    /// The text of the field with this label, without the space around it.
    pub fn value(&self, label: &str) -> &str {
        self.entries.iter().find(|it| it.label == label).map_or("", |it| it.field.text().trim())
    }

    /// `None` while the focus is on a choice, which is not typed in.
    pub fn field(&mut self) -> Option<&mut Field> {
        self.entries.get_mut(self.focused).filter(|it| it.options().is_empty()).map(|it| &mut it.field)
    }

    pub fn focus(&mut self, index: usize) {
        self.focused = index % self.len().max(1);
    }

    pub fn offer(&self, offers: &mut Offers) {
        match self.entries.get(self.focused).and_then(|it| it.declared.as_ref()).map(InputSpec::kind) {
            Some(InputType::Boolean | InputType::Choice) => {
                offers.show(Action::Toggle, "change");
                offers.allow([Action::Left, Action::Right]);
            }
            Some(kind @ (InputType::Integer | InputType::Date)) => {
                offers.show(Action::PageUp, if kind == InputType::Date { "next day" } else { "more" });
                offers.show(Action::PageDown, if kind == InputType::Date { "day before" } else { "less" });
            }
            _ => {}
        }
        if self.len() > 1 {
            offers.show(Action::NextPane, "next field");
            offers.allow([Action::Up, Action::Down, Action::PreviousPane]);
        }
    }

    pub fn act(&mut self, action: Action) {
        match (action, self.entries.get_mut(self.focused)) {
            (Action::Down | Action::NextPane, _) => self.focus(self.focused + 1),
            (Action::Up | Action::PreviousPane, _) => self.focus((self.focused + self.len()).saturating_sub(1)),
            (Action::Toggle | Action::Right | Action::PageUp, Some(entry)) => entry.step(1),
            (Action::Left | Action::PageDown, Some(entry)) => entry.step(-1),
            _ => {}
        }
    }

    pub fn write(&self, sheet: &mut Sheet) {
        let widest = self.entries.iter().map(|it| it.label.width()).max().unwrap_or(0);
        for (index, entry) in self.entries.iter().enumerate() {
            let name =
                Role::Strong.say(&entry.label) + " ".repeat(widest - entry.label.width()) + Role::Muted.say(" ›");
            sheet.choice(index, Some(self.focused), name, entry.control(Focus::on(index, self.focused)));
            match (entry.remark(), Words::from(" ".repeat(widest + 5))) {
                (Some(remark), lead) if index == self.focused => sheet.continue_choice(lead, remark),
                (Some(remark), lead) => sheet.item(lead, remark),
                (None, _) => {}
            }
        }
    }
}

impl FormEntry {
    fn new(label: String, initial: String, declared: Option<InputSpec>) -> Self {
        Self { label, field: Field::new(&initial), initial, declared }
    }

    /// Empty unless its value is chosen.
    fn options(&self) -> Vec<String> {
        match &self.declared {
            Some(input) if input.kind() == InputType::Boolean => vec!["true".to_owned(), "false".to_owned()],
            Some(input) => input.options.iter().map(as_text).collect(),
            None => Vec::new(),
        }
    }

    /// Its declaration, if its text does not fit that.
    fn misfit(&self) -> Option<&InputSpec> {
        self.declared.as_ref().filter(|input| input.accept(&self.field.text().into()).is_none())
    }

    /// Goes to the next or the previous option, number or day.
    fn step(&mut self, by: i64) {
        let (Some(input), options, text) = (&self.declared, self.options(), self.field.text().trim()) else { return };
        let next = match input.kind() {
            InputType::Integer => Some(
                text.parse::<i64>().map_or(input.minimum.unwrap_or(0.0) as i64, |it| it.saturating_add(by)).to_string(),
            ),
            InputType::Date => {
                let today = || Ok(jiff::ZonedDateTime::now().date());
                text.parse::<Date>()
                    .map_or_else(|_| today(), |date| date.checked_add(by.days()))
                    .ok()
                    .map(|it| it.to_string())
            }
            _ => {
                let at = options.iter().position(|option| option == text);
                options.get(at.map_or(0, |at| (at as i64 + by).rem_euclid(options.len() as i64) as usize)).cloned()
            }
        };
        if let Some(next) = next.filter(|next| input.accept(&next.as_str().into()).is_some()) {
            self.field = Field::new(next);
        }
    }

    fn control(&self, focus: Focus) -> Words {
        let option = |option: &String| match (option == self.field.text(), focus) {
            (true, Focus::Here) => Role::Selected.say(format!("● {option}")),
            (true, _) => format!("● {option}").into(),
            (false, _) => Role::Muted.say(format!("○ {option}")),
        };
        match &self.options()[..] {
            [] => self.field.words(focus),
            options => Words::join(options.iter().map(option), "  "),
        }
    }

    /// What it is for and what it takes, as far as its control does not show that.
    fn remark(&self) -> Option<Words> {
        let input = self.declared.as_ref()?;
        let takes = match self.misfit() {
            Some(_) if self.field.text().trim().is_empty() => {
                Some(Role::Warning.say(format!("needs {}", input.takes())))
            }
            Some(_) => Some(Role::Failed.say(format!("takes {}", input.takes()))),
            None => self.options().is_empty().then(|| Role::Muted.say(input.takes())),
        };
        let parts = Vec::from_iter(input.description.iter().map(|text| Role::Muted.say(text)).chain(takes));
        (!parts.is_empty()).then(|| Words::join(parts, " · "))
    }
}
