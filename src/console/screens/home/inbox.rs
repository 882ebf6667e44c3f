//! The inbox: one row for each run that needs a person, with the key that deals with it.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use crate::console::describe::badges;
use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone, format};
use crate::console::widget::Cursor;
use crate::ops::InboxItem;
use crate::run::RunId;

#[derive(Default)]
pub struct Inbox {
    all: Vec<InboxItem>,
    /// The places in `all` of those that pass the filter.
    shown: Vec<usize>,
    pub cursor: Cursor,
}

impl Inbox {
    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn total(&self) -> usize {
        self.all.len()
    }

    pub fn selected(&self) -> Option<&InboxItem> {
        self.shown.get(self.cursor.index).map(|index| &self.all[*index])
    }

    /// Whether the run is in the inbox.
    pub fn select(&mut self, run: &RunId) -> bool {
        self.shown.iter().position(|index| self.all[*index].run.id == *run).map(|at| self.cursor.index = at).is_some()
    }

    /// The first of these items that was not here before.
    pub fn news_in<'a>(&self, items: &'a [InboxItem]) -> Option<&'a InboxItem> {
        items.iter().find(|new| !self.all.iter().any(|old| old.run.id == new.run.id && old.attention == new.attention))
    }

    pub fn show(&mut self, items: Vec<InboxItem>, filter: &str) {
        let selected = self.selected().map(|item| (item.run.id.clone(), item.alert.clone()));
        self.all = items;
        self.sift(filter);
        let is_it = |index: &usize| {
            selected.as_ref().is_some_and(|it| (&it.0, &it.1) == (&self.all[*index].run.id, &self.all[*index].alert))
        };
        self.cursor.index = self.shown.iter().position(is_it).unwrap_or(self.cursor.index);
    }

    pub fn sift(&mut self, filter: &str) {
        let passes = |item: &InboxItem| {
            format!("{} {} {}", item.run.name, item.run.id, item.attention.text).to_lowercase().contains(filter)
        };
        self.shown = (0..self.all.len()).filter(|index| passes(&self.all[*index])).collect();
        self.cursor.keep_within(self.shown.len());
    }

    pub fn act(&mut self, action: Action) {
        self.cursor.act(action, self.len());
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, focus: Focus) {
        let inside = canvas.panel(area, "Needs you", focus);
        canvas.target(area, ClickTarget::Pane(Zone::Inbox));
        if self.shown.is_empty() {
            canvas.put(
                inside,
                &Role::Muted.say(if self.all.is_empty() { "  Nothing needs you." } else { "  Nothing matches." }),
            );
        }
        let names =
            self.all.iter().map(|item| item.run.name.width()).max().unwrap_or(0).min(usize::from(inside.width / 5))
                as u16;
        for (index, row) in self.cursor.rows(inside, self.shown.len()) {
            let InboxItem { run, attention, .. } = &self.all[self.shown[index]];
            let is_selected = index == self.cursor.index && focus == Focus::Here;
            let (action, hint) = badges::remedy(attention.need, run.status);
            let columns = [
                (Length(1), Role::Focus.say(if is_selected { "▸" } else { "" })),
                (Length(1), badges::of_need(attention.need).glyph()),
                (Length(names + 1), Role::Strong.say(&run.name)),
                (Fill(1), attention.text.lines().next().unwrap_or_default().into()),
                (Length(4), Role::Muted.say(format!("{:>3}", format::age(canvas.now - run.updated_at.0)))),
                (Length(12), Words::hint(action, hint)),
            ];
            let [_, _, name, ..] = canvas.put_columns(row, columns);
            canvas.target(row, ClickTarget::Pick(Zone::Inbox, index));
            if is_selected {
                canvas.select(row, name);
            }
        }
        if self.len() > inside.height.into() {
            canvas.footnote(area, Role::Muted.say(format!("{} of {}", self.cursor.index + 1, self.len())));
        }
    }
}
