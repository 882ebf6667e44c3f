//! Shows a sheet: wraps it, scrolls it, and says when there is more below.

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
}

impl Pager {
    pub fn act(&mut self, action: Action) {
        self.top = self.top.saturating_add_signed(distance(action, self.area.height).unwrap_or(0)).min(self.last_top());
    }

    pub fn rewind(&mut self) {
        *self = Self::default();
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, sheet: Sheet) {
        if sheet != self.sheet || area != self.area {
            let selection = |sheet: &Sheet| sheet.0.iter().find(|entry| entry.is_selected).cloned();
            let has_moved = selection(&sheet) != selection(&self.sheet);
            (self.sheet, self.area) = (sheet, area);
            self.lay_out(canvas);
            if has_moved {
                self.reveal_selection();
            }
        }
        self.top = self.top.min(self.last_top());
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
