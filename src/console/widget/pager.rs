//! Shows a sheet: wraps it, scrolls it, says when there is more below, and knows how much of it has been shown.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::list::distance;
use super::sheet::Sheet;
use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Role, Words, Zone, wrap};

#[derive(Default)]
pub struct Pager {
    sheet: Sheet,
    area: Rect,
    /// The wrapped rows, each with the entry that it belongs to. They are kept until the sheet or the width changes.
    rows: Vec<(usize, Vec<Span<'static>>)>,
    top: usize,
    /// Every row before this one has been on the screen, as it is now.
    shown: usize,
    /// It has not scrolled since it was last drawn.
    is_drawn: bool,
}

impl Pager {
    pub fn act(&mut self, action: Action) {
        self.is_drawn = false;
        self.top = self.top.saturating_add_signed(distance(action, self.area.height).unwrap_or(0)).min(self.last_top());
    }

    /// Whether the screen holds this sheet, where it has been scrolled to.
    pub fn shows(&self, sheet: &Sheet) -> bool {
        self.is_drawn && self.sheet == *sheet
    }

    /// How many of the rows that have to be read are yet to be shown. `None` before the first is.
    pub fn unread(&self) -> Option<usize> {
        let end = self.sheet.0.iter().position(|entry| entry.ends_reading).unwrap_or(usize::MAX);
        let to_read = self.rows.partition_point(|(entry, _)| *entry < end);
        (!self.area.is_empty()).then(|| to_read.saturating_sub(self.shown))
    }

    /// Turns to the first row that has not been shown.
    pub fn read_on(&mut self) {
        (self.top, self.is_drawn) = (self.shown.min(self.last_top()), false);
    }

    pub fn rewind(&mut self) {
        *self = Self::default();
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, sheet: &Sheet) {
        if *sheet != self.sheet || area != self.area {
            let selection = |sheet: &Sheet| sheet.0.iter().find(|entry| entry.is_selected).cloned();
            let has_moved = selection(sheet) != selection(&self.sheet);
            let same = sheet.0.iter().zip(&self.sheet.0).take_while(|(new, old)| new == old).count();
            let shown_entries = self.rows.get(self.shown).map_or(usize::MAX, |(entry, _)| *entry).min(same);
            (self.sheet, self.area) = (sheet.clone(), area);
            self.lay_out(canvas);
            self.shown = self.rows.partition_point(|(entry, _)| *entry < shown_entries);
            if has_moved {
                self.reveal_selection();
            }
        }
        (self.top, self.is_drawn) = (self.top.min(self.last_top()), true);
        if self.top <= self.shown && !canvas.is_covered {
            self.shown = self.shown.max(self.top + usize::from(self.height()));
        }
        canvas.target(area, ClickTarget::Pane(Zone::Page));
        for ((entry, spans), row) in self.rows[self.top..].iter().zip(area.rows()) {
            let entry = &self.sheet.0[*entry];
            canvas.put_spans(row, spans);
            if let Some(index) = entry.pick {
                canvas.target(row, ClickTarget::Pick(Zone::Page, index));
            }
            if entry.is_selected {
                canvas.paint(row, Role::SelectedRow);
            }
        }
    }

    /// How many rows the last sheet took on the screen.
    pub fn height(&self) -> u16 {
        self.rows.len().min(self.area.height.into()) as u16
    }

    /// For the panel's border: how much is out of sight.
    pub fn position(&self) -> Words {
        match (self.top, self.last_top() - self.top) {
            (0, 0) => Words::default(),
            (above, 0) => Role::Muted.say(format!("↑ {above} more")),
            (_, below) => Role::Warning.say(format!("↓ {below} more")),
        }
    }

    fn last_top(&self) -> usize {
        self.rows.len().saturating_sub(self.area.height.into())
    }

    fn lay_out(&mut self, canvas: &Canvas<'_>) {
        self.rows.clear();
        for (index, entry) in self.sheet.0.iter().enumerate() {
            let (mut lead, mut body) = (canvas.spans(&entry.lead), canvas.spans(&entry.body));
            let mut indent = canvas.width(&entry.lead);
            if indent > self.area.width / 2 {
                body.splice(..0, lead.drain(..));
                indent = 0;
            }
            for row in wrap(&body, (self.area.width - indent).into()) {
                let start = std::mem::replace(&mut lead, vec![Span::raw(" ".repeat(indent.into()))]);
                self.rows.push((index, [start, row].concat()));
            }
        }
    }

    fn reveal_selection(&mut self) {
        let is_selected = |row: &(usize, Vec<Span<'_>>)| self.sheet.0[row.0].is_selected;
        if let Some((first, last)) = self.rows.iter().position(is_selected).zip(self.rows.iter().rposition(is_selected))
        {
            self.top = self.top.min(first.saturating_sub(2)).max((last + 2).saturating_sub(self.area.height.into()));
        }
    }
}
