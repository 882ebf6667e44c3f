//! The runs as a tree: each with its repairs, retries and replays under it, and the latest activity first.

use std::collections::HashMap;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Position, Rect};
use ratatui::widgets::StatefulWidget;
use tui_tree_widget::{Tree, TreeItem, TreeState};

use crate::console::describe::badges;
use crate::console::keys::Action;
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone, format};
use crate::console::widget::distance;
use crate::ops::Summary;
use crate::run::{RunId, RunKind, RunStatus, Time};
use crate::view::duration;

const BAR: u32 = 10;
/// Past this depth a line of repairs is listed flat, so that it leaves room for the columns.
const DEEPEST: usize = 4;

#[derive(Default)]
pub struct Runs {
    /// Newest first.
    all: Vec<Summary>,
    place: HashMap<RunId, usize>,
    /// The items have no text: only the visible rows are written, over the tree's own indentation and markers.
    items: Vec<TreeItem<'static, RunId>>,
    state: TreeState<RunId>,
    area: Rect,
}

impl Runs {
    pub fn total(&self) -> usize {
        self.all.len()
    }

    pub fn selected(&self) -> Option<&Summary> {
        self.place.get(self.state.selected().last()?).map(|index| &self.all[*index])
    }

    pub fn show(&mut self, runs: Vec<Summary>, filter: &str) {
        if runs != self.all {
            self.place = runs.iter().enumerate().map(|(index, run)| (run.id.clone(), index)).collect();
            self.all = runs;
            self.sift(filter);
        }
    }

    pub fn sift(&mut self, filter: &str) {
        let passes = |run: &Summary| {
            format!("{} {} {} {}", run.name, run.id, run.kind, run.status).to_lowercase().contains(filter)
        };
        let mut paths: HashMap<&RunId, Vec<RunId>> = HashMap::new();
        let mut children: HashMap<Option<RunId>, Vec<&RunId>> = HashMap::new();
        let mut latest: HashMap<RunId, usize> = HashMap::new();
        for (age, run) in self.all.iter().enumerate().rev().filter(|(_, run)| passes(run)) {
            let above = run
                .source
                .as_ref()
                .and_then(|source| paths.get(source))
                .map_or(&[][..], |path| &path[..path.len().min(DEEPEST)]);
            let path = [above, std::slice::from_ref(&run.id)].concat();
            children.entry(above.last().cloned()).or_default().push(&run.id);
            latest.insert(path[0].clone(), age);
            paths.insert(&run.id, path);
        }
        children.entry(None).or_default().sort_by_key(|root| latest[*root]);
        let had_children = |items: &[TreeItem<'_, RunId>], path: &[RunId]| {
            let found = path
                .iter()
                .try_fold(items, |items, id| Some(items.iter().find(|item| item.identifier() == id)?.children()));
            found.is_some_and(|children| !children.is_empty())
        };
        // A run opens when its first child comes, and after that stays as a person left it.
        for path in
            children.keys().flatten().map(|parent| &paths[parent]).filter(|path| !had_children(&self.items, path))
        {
            self.state.open(path.clone());
        }
        self.items = branch(None, &children);
        let kept = self.state.selected().last().and_then(|run| paths.get(run)).cloned();
        self.state.select(kept.or_else(|| Some(vec![self.items.first()?.identifier().clone()])).unwrap_or_default());
    }

    /// The selected row's place, and how many rows there are.
    pub fn position(&self) -> (usize, usize) {
        let rows = self.state.flatten(&self.items);
        (rows.iter().position(|row| row.identifier == self.state.selected()).unwrap_or(0), rows.len())
    }

    pub fn act(&mut self, action: Action) {
        match (action, distance(action, self.area.height)) {
            (_, Some(rows)) => {
                let (at, count) = self.position();
                let row = self
                    .state
                    .flatten(&self.items)
                    .into_iter()
                    .nth(at.saturating_add_signed(rows).min(count.saturating_sub(1)));
                row.is_some_and(|row| self.state.select(row.identifier))
            }
            (Action::Left, _) if self.state.selected().len() > 1 => self.state.key_left(),
            (Action::Left, _) => {
                let root = self.state.selected().to_vec();
                self.state.close(&root)
            }
            (Action::Right, _) => self.state.key_right(),
            _ => self.state.toggle_selected(),
        };
    }

    /// Selects the run on a row of the pane. It returns whether that run was selected already.
    pub fn click(&mut self, row: usize) -> bool {
        let path = self.state.rendered_at(Position::new(self.area.x, self.area.y + row as u16)).map(<[_]>::to_vec);
        path.is_some_and(|path| !self.state.select(path))
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, focus: Focus) {
        self.area = canvas.panel(area, "Runs", focus);
        canvas.target(area, ClickTarget::Pane(Zone::List));
        let tree = Tree::new(&self.items).expect("ids are unique").highlight_symbol("  ");
        tree.node_open_symbol("▾ ").node_closed_symbol("› ").render(self.area, canvas.frame, &mut self.state);
        if self.items.is_empty() {
            canvas.put(self.area, &Role::Muted.say("  Nothing matches."));
        }
        // For a place below its last row, the tree answers with that row.
        let (at, rows) = self.position();
        if rows > self.area.height.into() {
            canvas.footnote(area, Role::Muted.say(format!("row {}", at + 1)));
        }
        for (index, row) in self.area.rows().take(rows.saturating_sub(self.state.get_offset())).enumerate() {
            let Some(path) = self.state.rendered_at(row.as_position()) else { break };
            let Some(run) = path.last().and_then(|id| self.place.get(id)).map(|place| &self.all[*place]) else { break };
            let name = draw_row(canvas, row, run, path.len() as u16 - 1);
            canvas.target(row, ClickTarget::Pick(Zone::List, index));
            if path == self.state.selected() && focus == Focus::Here {
                canvas.put(row, &Role::Focus.say("▸"));
                canvas.select(row, name);
            }
        }
    }
}

fn branch(parent: Option<RunId>, children: &HashMap<Option<RunId>, Vec<&RunId>>) -> Vec<TreeItem<'static, RunId>> {
    let item =
        |id: &&RunId| TreeItem::new((*id).clone(), " ", branch(Some((*id).clone()), children)).expect("ids are unique");
    children.get(&parent).into_iter().flatten().map(item).collect()
}

/// Returns the cells of the run's name.
fn draw_row(canvas: &mut Canvas<'_>, row: Rect, run: &Summary, depth: u16) -> Rect {
    let (badge, counts) = (badges::of_run(run.status), &run.counts);
    let indent = 4 + 2 * depth;
    if depth > 0 {
        // A run with runs under it has the tree's own marker where the branch would end.
        let is_leaf = canvas.frame.cell((row.x + indent - 2, row.y)).is_some_and(|cell| cell.symbol() == " ");
        canvas
            .put(Rect { x: row.x + indent - 4, width: 3, ..row }, &Role::Border.say(if is_leaf { "╰──" } else { "╰" }));
    }
    let name = match (depth, run.kind) {
        (0, RunKind::Run) => Words::from(run.name.as_str()),
        (0, kind) => Words::from(run.name.as_str()) + Role::Muted.say(format!(" {kind}")),
        (_, kind) => kind.to_string().into(),
    };
    let done = if run.status == RunStatus::Succeeded { counts.total } else { counts.succeeded };
    let filled = (done * BAR).checked_div(counts.total).unwrap_or(0) as usize;
    let bar = badge.role.say("━".repeat(filled)) + Role::Border.say("─".repeat(BAR as usize - filled));
    let until = if run.status == RunStatus::Running { canvas.now } else { run.ended_at.unwrap_or(run.updated_at).0 };
    let time = Role::Muted.say(format!(
        "{:10} {:>7}",
        format::clock(run.created_at.0, canvas.now),
        duration(Time(until).millis_since(run.created_at))
    ));
    let reuse = run.kind.mends().then(|| {
        Role::Reused.say(format!("{} reused", counts.reused))
            + ", "
            + Role::Fresh.say(format!("{} fresh", counts.fresh))
    });
    // Columns give way as the screen narrows: first the time of a repair, then the bar, then the last column.
    let (tail, tail_width) = match (row.width, reuse) {
        (110.., reuse) => (time + "   " + reuse.unwrap_or_default(), 46),
        (width, reuse) => (reuse.unwrap_or(time), if width >= 64 { 19 } else { 0 }),
    };
    let bar_width = if row.width >= 76 { BAR as u16 } else { 0 };
    let names = row.width.saturating_sub(indent + 35 + bar_width + tail_width).min(32_u16.saturating_sub(indent));
    let columns = [
        (Length(1), badge.glyph()),
        (Length(names), name),
        (Length(8), Role::Muted.say(run.id.as_str())),
        (Length(11), badge.word()),
        (Length(bar_width), bar),
        (
            Length(7 + 6 * u16::from(row.width >= 120)),
            format!("{:>7}", format!("{}/{}", counts.succeeded, counts.total)).into(),
        ),
        (Fill(1), if tail_width > 0 { Words::from(" ") + tail } else { Words::default() }),
    ];
    canvas.put_columns(Rect { x: row.x + indent, width: row.width.saturating_sub(indent), ..row }, columns)[1]
}
