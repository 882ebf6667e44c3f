//! A task's result as a tree that folds.

use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::StatefulWidget;
use serde_json::Value;
use tui_tree_widget::{Tree, TreeItem, TreeState};

use super::list::distance;
use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Role, Words, Zone, coloured, wrap};
use crate::workflow::spelling::spelling_of;
use crate::workflow::template::as_text;

/// A result may be of any size; the tree stops after this many rows and says so.
const MOST_ROWS: usize = 2000;
const LONGEST_LINE: usize = 8192;

#[derive(Default)]
pub struct ValueTree {
    items: Vec<TreeItem<'static, usize>>,
    state: TreeState<usize>,
    area: Rect,
}

impl ValueTree {
    pub fn act(&mut self, action: Action) {
        match (action, distance(action, self.area.height)) {
            (_, Some(rows)) => self.state.select_relative(|now| now.map_or(0, |now| now.saturating_add_signed(rows))),
            (Action::Accept | Action::Toggle, _) => self.state.toggle_selected(),
            _ => false,
        };
    }

    pub fn click(&mut self, row: usize) {
        self.state.click_at(Position::new(self.area.x, self.area.y + row as u16));
    }

    /// A tree shows one value for all its life, and builds its rows again only for a new width.
    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, value: &Value) {
        if area.width != self.area.width || self.items.is_empty() {
            let mut builder =
                Builder { canvas, state: &mut self.state, rows_left: MOST_ROWS, width: area.width.into() };
            self.items = builder.children(value, &[]);
        }
        self.area = area;
        let tree = Tree::new(&self.items).expect("rows are numbered").node_closed_symbol("› ").node_open_symbol("▾ ");
        let selected = canvas.theme.style(Role::SelectedRow).patch(canvas.theme.style(Role::Selected));
        tree.highlight_style(selected).render(area, canvas.frame, &mut self.state);
        area.rows().enumerate().for_each(|(index, row)| canvas.target(row, ClickTarget::Pick(Zone::Page, index)));
    }
}

struct Builder<'a, 'b> {
    canvas: &'a Canvas<'b>,
    state: &'a mut TreeState<usize>,
    rows_left: usize,
    width: usize,
}

impl Builder<'_, '_> {
    fn children(&mut self, value: &Value, path: &[usize]) -> Vec<TreeItem<'static, usize>> {
        let members: Box<dyn Iterator<Item = (String, &Value)>> = match value {
            Value::Object(members) if !members.is_empty() => {
                Box::new(members.iter().map(|(key, value)| (key.clone(), value)))
            }
            Value::Array(items) if !items.is_empty() => {
                Box::new(items.iter().enumerate().map(|(at, item)| (at.to_string(), item)))
            }
            scalar => return self.lines(&as_text(scalar), path.len()),
        };
        let mut items = Vec::new();
        for (index, (name, value)) in members.enumerate() {
            if !self.spend_row() {
                items.push(self.cut(index));
                break;
            }
            items.push(self.member(&name, value, &[path, &[index]].concat()));
        }
        items
    }

    fn member(&mut self, name: &str, value: &Value, path: &[usize]) -> TreeItem<'static, usize> {
        let (index, room) = (path[path.len() - 1], self.width.saturating_sub(2 * path.len() + name.len() + 2));
        let name = Role::Command.say(name);
        let leaf = |text: Words| TreeItem::new_leaf(index, self.line(&(name.clone() + ": " + text)));
        let size = match value {
            Value::Object(members) if !members.is_empty() => format!(" {{{}}}", members.len()),
            Value::Array(items) if !items.is_empty() => format!(" [{}]", items.len()),
            _ if let Some(number) = spelling_of(value) => return leaf(Role::Warning.say(number)),
            Value::String(text) if text.len() > room || text.trim_end().contains('\n') => String::new(),
            Value::String(text) if !text.trim().is_empty() => return leaf(Words::output(&coloured(text.as_bytes()))),
            other => return leaf(Role::Warning.say(other.to_string())),
        };
        if path.len() <= 2 {
            self.state.open(path.to_vec());
        }
        TreeItem::new(index, self.line(&(name + Role::Muted.say(size))), self.children(value, path))
            .expect("rows are numbered")
    }

    fn lines(&mut self, text: &str, depth: usize) -> Vec<TreeItem<'static, usize>> {
        let width = self.width.saturating_sub(2 * depth + 2);
        let pieces = text
            .split_terminator('\n')
            .flat_map(|line| line.as_bytes().chunks(LONGEST_LINE).chain(line.is_empty().then_some(&[][..])));
        let rows: Vec<Vec<Span<'static>>> =
            pieces.flat_map(|line| wrap(&coloured(line), width)).take(self.rows_left + 1).collect();
        let item =
            |(index, row)| if self.spend_row() { TreeItem::new_leaf(index, Line::from(row)) } else { self.cut(index) };
        rows.into_iter().enumerate().map(item).collect()
    }

    fn spend_row(&mut self) -> bool {
        self.rows_left.checked_sub(1).map(|left| self.rows_left = left).is_some()
    }

    fn cut(&self, index: usize) -> TreeItem<'static, usize> {
        TreeItem::new_leaf(
            index,
            self.line(&(Role::Muted.say("… cut here; ") + Words::hint(Action::Copy, "copies all"))),
        )
    }

    fn line(&self, words: &Words) -> Line<'static> {
        self.canvas.spans(words).into()
    }
}
