//! What needs a person: one row for each cause, which opens into the runs that have it.

use std::collections::HashSet;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use crate::console::describe::badges;
use crate::console::look::{Canvas, Role, Words, format};
use crate::console::screens::overview::Subject;
use crate::ops::InboxItem;
use crate::run::{Need, RunId};
use crate::view::{count, in_a_line, telling_inputs};

#[derive(Default)]
pub struct Inbox {
    groups: Vec<Vec<InboxItem>>,
    /// A group by its place, and with a second place one of its members.
    rows: Vec<(usize, Option<usize>)>,
    /// The groups that are open, each by any of its runs.
    open: HashSet<RunId>,
}

impl Inbox {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn items(&self, row: usize) -> &[InboxItem] {
        match self.rows.get(row) {
            Some((group, Some(member))) => &self.groups[*group][*member..=*member],
            Some((group, None)) => &self.groups[*group],
            None => &[],
        }
    }

    /// The row that has this item. That is the group's own, unless it is a member's that is wanted.
    pub fn find(&self, run: &RunId, alert: Option<&String>, is_member: bool) -> Option<usize> {
        let has_it = |row: &usize| self.items(*row).iter().any(|it| it.run.id == *run && it.alert.as_ref() == alert);
        let mut rows = (0..self.len()).filter(has_it);
        if is_member { rows.next_back() } else { rows.next() }
    }

    pub fn is_member(&self, row: usize) -> bool {
        self.rows.get(row).is_some_and(|(_, member)| member.is_some())
    }

    pub fn show(&mut self, groups: Vec<Vec<InboxItem>>) {
        self.groups = groups;
        self.list_rows();
    }

    /// Opens or closes the group of a row, and gives the group's own row.
    pub fn fold(&mut self, row: usize, is_open: bool) -> usize {
        let Some(&(group, _)) = self.rows.get(row) else { return row };
        for item in &self.groups[group] {
            _ = if is_open { self.open.insert(item.run.id.clone()) } else { self.open.remove(&item.run.id) };
        }
        self.list_rows();
        self.rows.iter().position(|row| *row == (group, None)).unwrap_or(0)
    }

    pub fn subject(&self, row: usize) -> Option<Subject> {
        let items = self.items(row);
        let (first, runs) = (&items.first()?.attention, items.iter().map(|item| item.run.id.clone()));
        Some(match first.need {
            Need::Hook => Subject::Hooks(items.iter().filter_map(|item| item.alert.clone()).collect()),
            Need::Overtaken => Subject::Overtaken(runs.collect(), first.text.clone()),
            _ => Subject::Runs(runs.collect()),
        })
    }

    pub fn widest_name(&self) -> usize {
        self.groups.iter().map(|group| group[0].run.name.width()).max().unwrap_or(0)
    }

    /// A row of two lines has its inputs and its key on the second.
    pub fn draw_row(&self, canvas: &mut Canvas<'_>, area: Rect, row: usize, names: u16) -> Rect {
        let (items, group) = (self.items(row), &self.groups[self.rows[row].0]);
        let InboxItem { run, attention, .. } = &items[0];
        let elsewhere = items[1..].iter().filter_map(|item| Some(item.attention.cause.as_ref()?.count)).sum();
        let inputs = match items {
            [_] => telling_inputs(run, self.groups.iter().flatten().map(|item| &item.run)),
            _ if attention.need == Need::Hook => count(items.len(), "event"),
            _ => format!("{} {}", if self.is_open(group) { "▾" } else { "›" }, count(items.len(), "run")),
        };
        let (action, hint) = badges::remedy(attention.need, run.status);
        let age = (Length(3), Role::Muted.say(format!("{:>3}", format::age(canvas.now - run.updated_at.0))));
        let (glyph, text) = (badges::of_need(attention.need).glyph(), Words::from(in_a_line(attention, elsewhere)));
        let is_last = self.rows.get(row + 1).is_none_or(|(_, member)| member.is_none());
        if self.is_member(row) {
            let branch = Role::Border.say(if is_last { "╰" } else { "├" });
            let id = Role::Muted.say(run.id.as_str());
            return canvas.put_columns(area, [(Length(1), branch), (Fill(1), inputs.into()), (Length(8), id), age])[1];
        }
        let (lead, name) = ((Length(1), glyph), (Length(names), Role::Strong.say(&run.name)));
        if area.height > 1 {
            let second = [(Length(names + 2), Words::default()), (Fill(1), Role::Muted.say(inputs))];
            let line = canvas.put_right(Rect { y: area.y + 1, height: 1, ..area }, &Words::hint(action, hint));
            canvas.put_columns(line, second);
            return canvas.put_columns(area, [lead, name, (Fill(1), text), age])[1];
        }
        let text = if items.len() > 1 { text + Role::Muted.say(format!("  {inputs}")) } else { text };
        let inputs = if items.len() > 1 || area.width < 70 { String::new() } else { inputs };
        let (room, key) =
            (inputs.width().min(usize::from(area.width / 5)) as u16, if area.width < 70 { 1 } else { 11 });
        let hint = if key > 1 { Words::hint(action, hint) } else { Words::key(action) };
        canvas.put_columns(
            area,
            [lead, name, (Fill(1), text), (Length(room), Role::Muted.say(inputs)), age, (Length(key), hint)],
        )[1]
    }

    fn is_open(&self, group: &[InboxItem]) -> bool {
        group.len() > 1 && group.iter().any(|item| self.open.contains(&item.run.id))
    }

    fn list_rows(&mut self) {
        let rows_of = |(place, group): (usize, &Vec<InboxItem>)| {
            let members = (0..if self.is_open(group) { group.len() } else { 0 }).map(Some);
            [None].into_iter().chain(members).map(move |member| (place, member))
        };
        self.rows = self.groups.iter().enumerate().flat_map(rows_of).collect();
    }
}
