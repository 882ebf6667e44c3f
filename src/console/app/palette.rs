//! The palette: every command by name, found by a fuzzy search. One that is unavailable says why.

use nucleo_matcher::Matcher;
use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use crate::console::keys::{Action, Group, Offers};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words};
use crate::console::widget::{Cursor, Field};

#[derive(Default)]
pub struct Palette {
    pub field: Field,
    cursor: Cursor,
}

impl Palette {
    pub fn act(&mut self, action: Action, offers: &Offers) {
        self.cursor.act(action, self.matches(offers).len());
    }

    pub fn typed(&mut self) {
        self.cursor.index = 0;
    }

    pub fn selected(&self, offers: &Offers) -> Option<Action> {
        self.matches(offers).get(self.cursor.index).copied()
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, offers: &Offers) {
        let matches = self.matches(offers);
        let area = area.centered(Length(area.width.min(78)), Length(area.height.min(18)));
        canvas.clear(area);
        let inside = canvas.panel(area, "Commands", Focus::Here).inner(Margin::new(1, 0));
        let [line, _, list] = Layout::vertical([Length(1), Length(1), Fill(1)]).areas(inside);
        canvas.put(line, &(Role::Key.say(": ") + self.field.words(Focus::Here)));
        if matches.is_empty() {
            canvas.put(list, &Role::Muted.say("No command has that name."));
        }
        for (index, row) in self.cursor.rows(list, matches.len()) {
            let (action, is_selected) = (matches[index], index == self.cursor.index);
            let entry = action.entry();
            let (name, text) = match offers.check(action) {
                Ok(()) => (entry.name.into(), entry.description.into()),
                Err(reason) => (Role::Muted.say(entry.name), Role::Muted.say(format!("unavailable: {reason}"))),
            };
            let marker = Role::Focus.say(if is_selected { "▸" } else { "" });
            let key = if canvas.keys.keys(action).is_empty() { Words::default() } else { Words::key(action) };
            let [_, name, ..] =
                canvas.put_columns(row, [(Length(1), marker), (Length(14), name), (Length(9), key), (Fill(1), text)]);
            canvas.target(row, ClickTarget::Do(action));
            if is_selected {
                canvas.select(row, name);
            }
        }
    }

    /// Matches by name come before matches by description; with no text, what is available comes first.
    fn matches(&self, offers: &Offers) -> Vec<Action> {
        let is_listed = |action: &Action| match action.entry().group {
            Group::Moving | Group::Wizards => offers.check(*action).is_ok(),
            _ => *action != Action::Palette,
        };
        let mut actions: Vec<Action> = Action::ALL.iter().copied().filter(is_listed).collect();
        actions.sort_by_key(|action| (offers.check(*action).is_err(), action.entry().group == Group::Moving));
        let text = self.field.text().trim().to_lowercase();
        if text.is_empty() {
            return actions;
        }
        let wanted = Atom::new(&text, CaseMatching::Ignore, Normalization::Never, AtomKind::Fuzzy, false);
        let by_name = wanted.match_list(actions.iter().map(|action| action.entry().name), &mut Matcher::default());
        let named = |(name, _score): &(&str, u16)| actions.iter().copied().find(|action| action.entry().name == *name);
        let mut found: Vec<Action> = by_name.iter().filter_map(named).collect();
        actions.retain(|action| !found.contains(action) && action.entry().description.to_lowercase().contains(&text));
        found.append(&mut actions);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_found_by_some_of_its_letters_or_by_what_it_does() {
        let first = |text| Palette { field: Field::new(text), ..Palette::default() }.selected(&Offers::default());
        assert_eq!(first("recnc"), Some(Action::Reconcile));
        assert_eq!(first("undo"), Some(Action::Compensate));
        assert_eq!(first("zzz"), None);
    }
}
