//! The lists of the inbox's tab: what needs a person, what runs, what is next, and what ran. One cursor runs through all.

use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::inbox::Inbox;
use super::marks::{Marks, Target};
use super::reading::Reading;
use super::rows;
use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone};
use crate::console::screens::overview::Subject;
use crate::console::widget::Cursor;
use crate::ledger::Summary;
use crate::ops::{Underway, Upcoming};
use crate::run::RunId;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum List {
    #[default]
    Needs,
    Running,
    Next,
    Recent,
}

const LISTS: [List; 4] = [List::Needs, List::Running, List::Next, List::Recent];

#[derive(Default)]
pub struct Board {
    inbox: Inbox,
    underway: Vec<Underway>,
    upcoming: Vec<Upcoming>,
    recent: Vec<Summary>,
    cursors: [Cursor; 4],
    focus: List,
    /// A person has moved the cursor, so it stays where it is when something else comes to need them.
    is_steered: bool,
}

impl Board {
    /// The selection stays on its row, wherever that has moved.
    pub fn show(&mut self, reading: &Reading) {
        let (selected, was_member) = (self.selected().into_iter().next(), self.inbox.is_member(self.cursors[0].index));
        self.inbox.show(reading.groups.clone());
        (self.underway, self.upcoming, self.recent) =
            (reading.underway.clone(), reading.upcoming.clone(), reading.runs.clone());
        if let Some(target @ Target { run, alert, .. }) = &selected {
            let place = match self.focus {
                // A run that has come to need something else is another row.
                List::Needs => self
                    .inbox
                    .find(run, alert.as_ref(), was_member)
                    .filter(|row| self.targets(List::Needs, *row).iter().any(|it| it.need() == target.need())),
                List::Running => self.underway.iter().position(|it| it.run.id == *run),
                List::Next => None,
                List::Recent => self.recent.iter().position(|it| it.id == *run),
            };
            let cursor = &mut self.cursors[self.focus as usize];
            cursor.index = place.unwrap_or(cursor.index);
        }
        for list in LISTS {
            let length = self.len(list);
            self.cursors[list as usize].keep_within(length);
        }
        if self.len(self.focus) == 0 || !self.is_steered {
            self.focus = LISTS.into_iter().find(|list| self.len(*list) > 0).unwrap_or_default();
        }
    }

    /// For another search.
    pub fn rewind(&mut self) {
        *self = Self::default();
    }

    pub fn select(&mut self, run: &RunId) {
        self.cursors[0].index = self.inbox.find(run, None, false).unwrap_or(0);
    }

    pub fn is_on_inbox(&self) -> bool {
        self.focus == List::Needs
    }

    pub fn selected(&self) -> Vec<Target> {
        self.targets(self.focus, self.cursors[self.focus as usize].index)
    }

    /// All in the list that has the cursor.
    pub fn shown(&self) -> Vec<Target> {
        (0..self.len(self.focus)).flat_map(|row| self.targets(self.focus, row)).collect()
    }

    pub fn schedule(&self) -> Option<&Upcoming> {
        self.upcoming.get(self.cursors[List::Next as usize].index).filter(|_| self.focus == List::Next)
    }

    pub fn subject(&self) -> Option<Subject> {
        match self.focus {
            List::Needs => self.inbox.subject(self.cursors[0].index),
            List::Next => self.schedule().cloned().map(Box::new).map(Subject::Schedule),
            List::Running | List::Recent => self.selected().pop().map(|it| Subject::Runs(vec![it.run])),
        }
    }

    /// Whether the cursor is so near the last run that more should be read.
    pub fn is_near_the_end(&self, rows: usize) -> bool {
        self.focus == List::Recent && self.cursors[List::Recent as usize].index + rows >= self.recent.len()
    }

    /// Goes to the next list that has rows, or to the one before. It returns whether there is one.
    pub fn turn(&mut self, is_forward: bool) -> bool {
        let (before, after) = LISTS.split_at(self.focus as usize);
        let has_rows = |list: &&List| self.len(**list) > 0;
        let next = if is_forward { after[1..].iter().find(has_rows) } else { before.iter().rfind(has_rows) };
        self.is_steered = true;
        next.copied().map(|list| self.focus = list).is_some()
    }

    pub fn act(&mut self, action: Action) {
        let (length, row) = (self.len(self.focus), self.cursors[self.focus as usize].index);
        self.is_steered = true;
        match action {
            Action::Left | Action::Right if self.is_on_inbox() => {
                self.cursors[0].index = self.inbox.fold(row, action == Action::Right)
            }
            Action::Down if row + 1 >= length => {
                _ = self.turn(true).then(|| self.cursors[self.focus as usize].index = 0)
            }
            Action::Up if row == 0 => {
                _ = self.turn(false).then(|| self.cursors[self.focus as usize].index = self.len(self.focus) - 1)
            }
            _ => self.cursors[self.focus as usize].act(action, length),
        }
    }

    pub fn point(&mut self, list: usize) {
        (self.focus, self.is_steered) =
            (Some(LISTS[list]).filter(|list| self.len(*list) > 0).unwrap_or(self.focus), true);
    }

    /// It returns whether that row was selected already.
    pub fn click(&mut self, row: usize) -> bool {
        std::mem::replace(&mut self.cursors[self.focus as usize].index, row) == row
    }

    /// The height that all but the recent runs would take, where panels share their borders.
    pub fn rows_wanted(&self, is_searching: bool) -> usize {
        let is_wanted = |list: &&List| **list != List::Recent || self.focus == List::Recent || is_searching;
        1 + LISTS
            .iter()
            .filter(is_wanted)
            .map(|list| self.rows_of(*list))
            .filter(|rows| *rows > 0)
            .map(|rows| rows + 1)
            .sum::<usize>()
    }

    /// Beside a preview, there is room for each panel to have its own borders.
    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, marks: &Marks, is_roomy: bool, is_searching: bool) {
        let lines = if is_roomy && 4 * self.inbox.len() <= area.height.into() { 2 } else { 1 };
        let heights = self.heights(area.height, is_roomy, lines);
        let names =
            self.underway.iter().map(|it| it.run.name.width()).chain(self.upcoming.iter().map(|it| it.name.width()));
        let names = (names.fold(self.inbox.widest_name(), usize::max) as u16).min(area.width / 4) + 1;
        let mut y = area.y;
        let mut panels = Vec::new();
        for (list, rows) in LISTS.into_iter().zip(heights).filter(|(_, rows)| *rows > 0) {
            panels.push((list, Rect { y, height: rows + 2, ..area }.intersection(area)));
            y += rows + 1 + u16::from(is_roomy);
        }
        for (list, panel) in panels {
            let title = match list {
                List::Needs => "Needs you",
                List::Running => "Running",
                List::Next => "Next",
                List::Recent if is_searching => "Found",
                List::Recent => "Recent",
            };
            let (focus, length, cursor) =
                (Focus::on(list, self.focus), self.len(list), self.cursors[list as usize].index);
            let lines = if list == List::Needs { lines } else { 1 };
            let title = match focus {
                _ if length * usize::from(lines) + 2 <= panel.height.into() => Words::from(title),
                Focus::Here => Words::from(title) + Role::Muted.say(format!(" {} of {length}", cursor + 1)),
                Focus::Elsewhere if list == List::Recent && !is_searching => Words::from(title),
                Focus::Elsewhere => Words::from(title) + Role::Muted.say(format!(" ({length})")),
            };
            let inside = if is_roomy || panel.y == area.y {
                canvas.panel(panel, title, focus)
            } else {
                canvas.joined_panel(panel, title, focus)
            };
            canvas.target(panel, ClickTarget::Pane(Zone::Board(list as usize)));
            if length == 0 {
                let text = if is_searching { "  Nothing matches." } else { "  Nothing needs you." };
                canvas.put(inside, &Role::Muted.say(text));
            }
            for (index, row) in
                self.cursors[list as usize].rows(Rect { height: inside.height / lines, ..inside }, length)
            {
                let row = Rect { y: inside.y + (row.y - inside.y) * lines, height: lines, ..row };
                let is_selected = index == cursor && focus == Focus::Here;
                let targets = self.targets(list, index);
                let is_marked = !targets.is_empty() && targets.iter().all(|it| marks.has(&it.run, it.alert.as_ref()));
                let text = rows::draw_gutter(canvas, row, is_selected, is_marked);
                let name = self.draw_row(canvas, text, list, index, names);
                canvas.target(row, ClickTarget::Pick(Zone::Board(list as usize), index));
                if is_selected {
                    canvas.select(row, name);
                }
            }
        }
    }

    fn draw_row(&self, canvas: &mut Canvas<'_>, row: Rect, list: List, index: usize, names: u16) -> Rect {
        match list {
            List::Needs => self.inbox.draw_row(canvas, row, index, names),
            List::Running => rows::draw_underway(canvas, row, &self.underway[index], names, &self.underway),
            List::Next => rows::draw_upcoming(canvas, row, &self.upcoming[index], names),
            List::Recent => {
                let widest = self.recent.iter().take(50).map(|run| run.name.width() as u16).max().unwrap_or(0);
                let name = (
                    Words::from(&self.recent[index].name),
                    (widest + 1).clamp(names.min(row.width / 3), row.width / 3),
                );
                rows::draw_run(canvas, row, &self.recent[index], name, true, &self.recent)
            }
        }
    }

    /// The rows inside each list's panel. The list with the cursor is served first, and the recent runs last.
    fn heights(&self, height: u16, is_roomy: bool, lines: u16) -> [u16; 4] {
        let (border, mut heights) = (1 + u16::from(is_roomy), [0; 4]);
        let mut room = height.saturating_sub(u16::from(!is_roomy));
        let wanted = |list: List| {
            let rows =
                self.rows_of(list) * usize::from(if list == List::Needs && self.inbox.len() > 0 { lines } else { 1 });
            u16::try_from(rows).unwrap_or(u16::MAX)
        };
        let order = [self.focus, List::Needs, List::Running, List::Next];
        for list in order {
            if heights[list as usize] == 0 && wanted(list) > 0 && room > border {
                (heights[list as usize], room) = (1, room - border - 1);
            }
        }
        let others = u16::from(self.focus == List::Recent) * room / 2;
        for (list, most) in [(List::Needs, room * 2 / 3), (List::Running, room / 3), (List::Next, room / 4)]
            .into_iter()
            .chain(order.map(|it| (it, room)))
        {
            let more = wanted(list).saturating_sub(heights[list as usize]).min(most);
            let more = more.min(if list == self.focus { room } else { room.saturating_sub(others) })
                * u16::from(heights[list as usize] > 0);
            (heights[list as usize], room) = (heights[list as usize] + more, room - more);
        }
        if heights[List::Recent as usize] == 0 && !self.recent.is_empty() && room > border {
            (heights[List::Recent as usize], room) = (1, room - border - 1);
        }
        heights.iter_mut().rfind(|rows| **rows > 0).into_iter().for_each(|last| *last += room);
        heights
    }

    /// The inbox has a row even to say that it is empty.
    fn rows_of(&self, list: List) -> usize {
        self.len(list).max((list == List::Needs).into())
    }

    fn len(&self, list: List) -> usize {
        match list {
            List::Needs => self.inbox.len(),
            List::Running => self.underway.len(),
            List::Next => self.upcoming.len(),
            List::Recent => self.recent.len(),
        }
    }

    fn targets(&self, list: List, row: usize) -> Vec<Target> {
        match list {
            List::Needs => self.inbox.items(row).iter().map(Target::from).collect(),
            List::Running => self.underway.get(row).map(|it| Target::from(&it.run)).into_iter().collect(),
            List::Next => Vec::new(),
            List::Recent => self.recent.get(row).map(Target::from).into_iter().collect(),
        }
    }
}
