//! The runs as a tree: each with its repairs, retries and replays under it, and the latest activity first.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use ratatui::layout::Rect;

use super::marks::Marks;
use super::rows;
use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone};
use crate::console::widget::Cursor;
use crate::ledger::Summary;
use crate::run::RunId;

/// Past this depth a line of repairs is listed flat, so that it leaves room for the columns.
const DEEPEST: u16 = 4;

#[derive(Clone, Copy)]
struct TreeRow {
    /// Its place among all the runs.
    run: usize,
    depth: u16,
    /// Nothing if no run is under it.
    is_open: Option<bool>,
}

#[derive(Default)]
pub struct Runs {
    /// Newest first.
    all: Vec<Summary>,
    rows: Vec<TreeRow>,
    closed: HashSet<RunId>,
    pub cursor: Cursor,
    /// A person has moved the cursor.
    is_steered: bool,
}

impl Runs {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn selected(&self) -> Option<&Summary> {
        self.rows.get(self.cursor.index).map(|row| &self.all[row.run])
    }

    pub fn shown(&self) -> impl Iterator<Item = &Summary> {
        self.rows.iter().map(|row| &self.all[row.run])
    }

    /// The selection stays on its run.
    pub fn show(&mut self, runs: Vec<Summary>) {
        let selected = self.selected().map(|run| run.id.clone());
        self.all = runs;
        self.list_rows();
        let place = self.shown().position(|run| Some(&run.id) == selected.as_ref());
        self.cursor.index = place.unwrap_or(self.cursor.index);
        self.cursor.keep_within(self.rows.len());
    }

    /// The tab opens on the latest run, unless a person has chosen another.
    pub fn come_into_view(&mut self) {
        if !self.is_steered {
            self.cursor.index = 0;
        }
    }

    pub fn act(&mut self, action: Action) {
        self.is_steered = true;
        let Some(row) = self.rows.get(self.cursor.index).copied() else { return };
        match (action, row.is_open) {
            (Action::Left, Some(true)) => _ = self.closed.insert(self.all[row.run].id.clone()),
            (Action::Right, _) => _ = self.closed.remove(&self.all[row.run].id),
            (Action::Left, _) => {
                let above = self.rows[..self.cursor.index].iter().rposition(|it| it.depth < row.depth);
                self.cursor.index = above.unwrap_or(self.cursor.index);
            }
            _ => return self.cursor.act(action, self.rows.len()),
        }
        self.list_rows();
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, title: Words, marks: &Marks) {
        let inside = canvas.panel(area, title, Focus::Here);
        canvas.target(area, ClickTarget::Pane(Zone::List));
        if self.rows.is_empty() {
            canvas.put(inside, &Role::Muted.say("  Nothing matches."));
        }
        let name = |row: &TreeRow| {
            if row.depth == 0 {
                Words::from(&self.all[row.run].name)
            } else {
                self.all[row.run].kind.to_string().into()
            }
        };
        let visible = Vec::from_iter(self.cursor.rows(inside, self.rows.len()));
        let widths =
            visible.iter().map(|(index, _)| &self.rows[*index]).map(|row| 2 * row.depth + canvas.width(&name(row)));
        let names = widths.max().unwrap_or(0).clamp(10.min(inside.width / 3), inside.width / 3) + 1;
        for (index, place) in visible {
            let (row, is_selected) = (self.rows[index], index == self.cursor.index);
            let run = &self.all[row.run];
            let text = rows::draw_gutter(canvas, place, is_selected, marks.has(&run.id, None));
            let branch =
                if row.depth > 0 { format!("{:1$}╰ ", "", 2 * usize::from(row.depth) - 2) } else { String::new() };
            let closed = Role::Muted.say(if row.is_open == Some(false) { "›" } else { "" });
            let name = rows::draw_run(
                canvas,
                text,
                run,
                (Role::Border.say(branch) + name(&row) + closed, names),
                row.depth == 0,
                &self.all,
            );
            canvas.target(place, ClickTarget::Pick(Zone::List, index));
            if is_selected {
                let indent = (2 * row.depth).min(name.width);
                canvas.select(place, Rect { x: name.x + indent, width: name.width - indent, ..name });
            }
        }
        if self.rows.len() > inside.height.into() {
            canvas.footnote(area, Role::Muted.say(format!("row {}", self.cursor.index + 1)));
        }
    }

    fn list_rows(&mut self) {
        let places = HashMap::<_, _>::from_iter(self.all.iter().enumerate().map(|(place, run)| (&run.id, place)));
        let (mut children, mut root_of) = (vec![Vec::new(); self.all.len()], Vec::from_iter(0..self.all.len()));
        for (place, run) in self.all.iter().enumerate().rev() {
            if let Some(source) = run.source.as_ref().and_then(|source| places.get(source)) {
                children[*source].push(place);
                root_of[place] = root_of[*source];
            }
        }
        let mut open = Vec::from_iter(IndexSet::<usize>::from_iter(root_of).into_iter().rev().map(|root| (root, 0)));
        self.rows.clear();
        while let Some((run, depth)) = open.pop() {
            let is_open = children[run].first().map(|_| !self.closed.contains(&self.all[run].id));
            self.rows.push(TreeRow { run, depth, is_open });
            open.extend(
                children[run]
                    .iter()
                    .rev()
                    .filter(|_| is_open == Some(true))
                    .map(|child| (*child, DEEPEST.min(depth + 1))),
            );
        }
    }
}
