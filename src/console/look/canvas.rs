//! What a view draws on: the frame, the theme, the keys, and a record of what a click would hit.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::Role;
use super::theme::Theme;
use super::words::{Focus, Words};
use crate::console::keys::{Action, Keymap};

/// A part of a screen that scrolls, or that holds things to pick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Zone {
    /// One of the lists of the inbox's tab.
    Board(usize),
    List,
    Graph,
    Tabs,
    Page,
}

/// What the mouse finds at a place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClickTarget {
    Do(Action),
    Pick(Zone, usize),
    Pane(Zone),
}

pub struct Canvas<'a> {
    pub frame: &'a mut Buffer,
    pub theme: &'a Theme,
    pub keys: &'a Keymap,
    /// Later entries lie on top of earlier ones.
    pub targets: &'a mut Vec<(Rect, ClickTarget)>,
    /// Milliseconds since the Unix epoch.
    pub now: i64,
    /// Something will be drawn over the screen, so nothing on it counts as having been shown.
    pub is_covered: bool,
}

impl Canvas<'_> {
    pub fn spans(&self, words: &Words) -> Vec<Span<'static>> {
        words.spans(self.theme, self.keys)
    }

    pub fn width(&self, words: &Words) -> u16 {
        width_of(&self.spans(words))
    }

    /// Draws on the first row of `area`, ending in `…` if it does not fit, and returns the cells that it took.
    pub fn put(&mut self, area: Rect, words: &Words) -> Rect {
        self.put_spans(area, &self.spans(words))
    }

    pub fn put_spans(&mut self, area: Rect, spans: &[Span<'_>]) -> Rect {
        let area = area.intersection(self.frame.area);
        if area.is_empty() {
            return Rect { width: 0, ..area };
        }
        let is_cut = width_of(spans) > area.width;
        let end = area.right() - u16::from(is_cut);
        let mut x = area.x;
        for span in spans {
            let room = end - x;
            x = self.frame.set_span(x, area.y, span, room).0;
            if span.width() > room.into() {
                x = self.frame.set_span(x, area.y, &Span::styled("…", span.style), 1).0;
                break;
            }
        }
        Rect { width: x - area.x, height: 1, ..area }
    }

    /// Draws against the right edge, and returns the room that is left before it.
    pub fn put_right(&mut self, area: Rect, words: &Words) -> Rect {
        let left = area.width.saturating_sub(self.width(words));
        self.put(Rect { x: area.x + left, width: area.width - left, ..area }, words);
        Rect { width: left.saturating_sub(1), ..area }
    }

    /// Draws things one after another on a row, each of which can be clicked.
    pub fn put_targets(&mut self, mut area: Rect, gap: u16, items: impl IntoIterator<Item = (Words, ClickTarget)>) {
        for (words, target) in items {
            let taken = self.put(area, &words);
            self.target(taken, target);
            let step = (taken.width + gap).min(area.width);
            area = Rect { x: area.x + step, width: area.width - step, ..area };
        }
    }

    /// Draws a row of a table, and returns the cells of each column.
    pub fn put_columns<const N: usize>(&mut self, row: Rect, columns: [(Constraint, Words); N]) -> [Rect; N] {
        // A column of no width takes no gap either.
        let is_shown = |width: &Constraint| *width != Constraint::Length(0);
        // Layouts are cached by their area, so all rows of a table are laid out as one.
        let layout = Layout::horizontal(columns.iter().map(|column| column.0).filter(is_shown)).spacing(1);
        let areas = layout.split(Rect { y: 0, ..row });
        let mut areas = areas.iter();
        columns.map(|(width, words)| {
            let area = is_shown(&width).then(|| areas.next()).flatten();
            self.put(area.map(|area| Rect { y: row.y, ..*area }).unwrap_or_default(), &words)
        })
    }

    pub fn paint(&mut self, area: Rect, role: Role) {
        self.frame.set_style(area, self.theme.style(role));
    }

    /// Marks a row as the selected one, and its name most of all.
    pub fn select(&mut self, row: Rect, name: Rect) {
        self.paint(row, Role::SelectedRow);
        self.paint(name, Role::Selected);
    }

    pub fn clear(&mut self, area: Rect) {
        Clear.render(area, self.frame);
        self.paint(area, Role::Text);
    }

    /// Draws a titled box, and returns its inside.
    pub fn panel(&mut self, area: Rect, title: impl Into<Words>, focus: Focus) -> Rect {
        let role = if focus == Focus::Here { Role::Focus } else { Role::Border };
        Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(self.theme.style(role))
            .render(area, self.frame);
        let title = Words::from(" ") + title + " ";
        let place = Rect { height: 1, width: self.width(&title), ..area.inner(Margin::new(1, 0)) };
        let place = place.intersection(area.inner(Margin::new(1, 0)));
        self.clear(place);
        self.put(place, &title);
        if focus == Focus::Here {
            self.paint(place, Role::Strong);
        }
        area.inner(Margin::new(1, 1))
    }

    /// As [`Self::panel`], for one whose top border is the bottom border of the panel above it.
    pub fn joined_panel(&mut self, area: Rect, title: impl Into<Words>, focus: Focus) -> Rect {
        let inside = self.panel(area, title, focus);
        let role = if focus == Focus::Here { Role::Focus } else { Role::Border };
        for (x, joint) in [(area.x, "├"), (area.right().saturating_sub(1), "┤")] {
            self.put(Rect { x, width: 1, ..area }, &role.say(joint));
        }
        inside
    }

    /// Writes a note into the bottom border of the panel that fills `area`.
    pub fn footnote(&mut self, area: Rect, note: Words) {
        if note.is_empty() || area.is_empty() {
            return;
        }
        let note = Words::from(" ") + note + " ";
        let border = Rect { y: area.bottom() - 1, height: 1, ..area }.inner(Margin::new(2, 0));
        let width = self.width(&note).min(border.width);
        let place = Rect { x: border.right() - width, width, ..border };
        self.clear(place);
        self.put(place, &note);
    }

    pub fn target(&mut self, area: Rect, target: ClickTarget) {
        self.targets.push((area, target));
    }
}

fn width_of(spans: &[Span<'_>]) -> u16 {
    spans.iter().map(Span::width).sum::<usize>().try_into().unwrap_or(u16::MAX)
}
