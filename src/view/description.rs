//! Facts in words, before anyone has laid them out.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::run::{Need, Time};

/// What a piece of text is. Views name roles and never colours.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Text,
    Muted,
    Strong,
    Border,
    Focus,
    Key,
    Selected,
    SelectedRow,
    Cursor,
    Match,
    Edge,
    EdgeLit,
    Command,
    Warning,
    Added,
    Removed,
    Pending,
    Running,
    Succeeded,
    Failed,
    Waiting,
    Reused,
    Fresh,
    Supplied,
    Superseded,
}

#[derive(Clone, Debug, Default)]
pub struct Description(pub Vec<Statement>);

#[derive(Clone, Debug)]
pub enum Statement {
    /// With no text, it only sets apart what follows.
    Heading(String),
    /// With its label, if it has one.
    Fact(Option<String>, Vec<Phrase>),
    Warning(String),
    Error(String),
    /// A text before and after.
    Change(String, String),
}

#[derive(Clone, Debug)]
pub enum Phrase {
    Text(Role, String),
    Moment(Time),
    /// The console's key for a need, and what that does.
    Key(Need, &'static str),
}

impl Description {
    pub fn say(&mut self, statement: Statement) -> &mut Self {
        self.0.push(statement);
        self
    }

    pub fn heading(&mut self, text: impl ToString) {
        self.say(Statement::Heading(text.to_string()));
    }

    pub fn line(&mut self, role: Role, text: impl ToString) -> &mut Self {
        self.say(Statement::Fact(None, Vec::new())).then(role, text)
    }

    pub fn fact(&mut self, label: &str, role: Role, text: impl ToString) -> &mut Self {
        self.say(Statement::Fact(Some(label.to_owned()), Vec::new())).then(role, text)
    }

    /// Facts that share a label, which only the first bears.
    pub fn listed<T>(&mut self, label: &str, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        for (place, item) in items.into_iter().enumerate() {
            write(self.say(Statement::Fact(Some(if place == 0 { label } else { "" }.to_owned()), Vec::new())), item);
        }
    }

    /// A fact that is left out if there is nothing to say.
    pub fn detail(&mut self, label: &str, role: Role, text: Option<impl ToString>) {
        if let Some(text) = text.map(|text| text.to_string()).filter(|text| !text.is_empty()) {
            self.fact(label, role, text);
        }
    }

    /// Goes on with the last fact or line.
    pub fn then(&mut self, role: Role, text: impl ToString) -> &mut Self {
        self.and(Phrase::Text(role, text.to_string()))
    }

    pub fn and(&mut self, phrase: Phrase) -> &mut Self {
        if let Some(Statement::Fact(_, phrases)) = self.0.last_mut() {
            phrases.push(phrase);
        }
        self
    }
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", figure(number), if number == 1 { "" } else { "s" })
}
/// `4,980`.
pub fn figure(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", figure(number / 1000), number % 1000),
    }
}

/// The first few of many names, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `340ms`, `12s`, `4m 02s`, `3h 05m`.
pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// A time in the user's zone, which it names.
pub fn local_time(at: Time) -> String {
    let at = Timestamp::from_millisecond(at.0).unwrap_or_default();
    at.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

/// `Dec 30 02:30`, in the user's zone.
pub fn short_time(at: Time) -> String {
    Timestamp::from(at).to_zoned_datetime(TimeZone::system()).strftime("%b %d %H:%M").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_shows_its_two_largest_units() {
        assert_eq!([0, 340, 12_900, 242_000, 11_100_000].map(duration), ["0ms", "340ms", "12s", "4m 02s", "3h 05m"]);
    }
}
