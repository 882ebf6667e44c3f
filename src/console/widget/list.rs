//! Moving through a list, and keeping the selected row in view.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Role, Words, Zone};

/// How many rows a movement goes, in a pane of this height.
pub fn distance(action: Action, height: u16) -> Option<isize> {
    let page = height.saturating_sub(1).max(1) as isize;
    Some(match action {
        Action::Up => -1,
        Action::Down => 1,
        Action::PageUp => -page,
        Action::PageDown => page,
        Action::Top => isize::MIN,
        Action::Bottom => isize::MAX,
        _ => return None,
    })
}

/// The part of a long list that is on the screen.
#[derive(Debug, Default)]
pub struct Scroll {
    top: usize,
    pub height: u16,
}

impl Scroll {
    /// The index and the place of each visible row, with `selected` among them.
    pub fn rows(&mut self, area: Rect, length: usize, selected: usize) -> impl Iterator<Item = (usize, Rect)> + use<> {
        self.height = area.height;
        let height = usize::from(area.height);
        let margin = (height / 4).min(2);
        let highest = selected.saturating_sub(margin);
        let lowest = (selected + margin + 1).saturating_sub(height).min(highest);
        self.top = self.top.clamp(lowest, highest).min(length.saturating_sub(height));
        (self.top..length).zip(area.rows())
    }
}

/// The selection in a list whose length may change under it.
#[derive(Debug, Default)]
pub struct Cursor {
    pub index: usize,
    scroll: Scroll,
}

impl Cursor {
    pub fn act(&mut self, action: Action, length: usize) {
        let rows = distance(action, self.scroll.height).unwrap_or(0);
        self.index = self.index.saturating_add_signed(rows);
        self.keep_within(length);
    }

    pub fn keep_within(&mut self, length: usize) {
        self.index = self.index.min(length.saturating_sub(1));
    }

    /// Draws a list of names, each after its own lead, building only those that are visible.
    pub fn draw(
        &mut self,
        canvas: &mut Canvas<'_>,
        area: Rect,
        length: usize,
        row_of: impl Fn(usize) -> (Words, Words),
    ) {
        for (index, row) in self.rows(area, length) {
            let marker = Role::Focus.say(if index == self.index { "▸" } else { "" });
            let (lead, name) = row_of(index);
            let [_, _, name] =
                canvas.put_columns(row, [(Length(1), marker), (Length(canvas.width(&lead)), lead), (Fill(1), name)]);
            canvas.target(row, ClickTarget::Pick(Zone::List, index));
            if index == self.index {
                canvas.select(row, name);
            }
        }
    }

    pub fn rows(&mut self, area: Rect, length: usize) -> impl Iterator<Item = (usize, Rect)> + use<> {
        self.scroll.rows(area, length, self.index)
    }
}

/// From this width on, a preview stands beside its list.
const WIDE: u16 = 110;

pub fn is_wide(area: Rect) -> bool {
    area.width >= WIDE
}

/// The places of a list and of its preview. A list above its preview takes the rows that it wants, up to half.
pub fn list_and_preview(area: Rect, percent: u16, rows: usize) -> [Rect; 2] {
    if is_wide(area) {
        return Layout::horizontal([Length(area.width * percent / 100), Fill(1)]).areas(area);
    }
    let most = (area.height.saturating_sub(1) / 2).max(3);
    Layout::vertical([Length(rows.clamp(3, most.into()) as u16), Fill(1)]).areas(area)
}
