//! A layout with the state of its tasks and the selection: all that a view of the graph draws from.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::layout::{GraphLayout, Spot};
use super::marks::{NodeMark, Period, Tally};
use super::strokes::Highlight;
use crate::console::look::{Badge, Role, Words, shorten};

/// The rest are counted, so that hundreds of failures do not push the graph off the screen.
const MOST_STANDING_OUT: usize = 6;
const UNKNOWN: Badge = Badge::new("○", "", Role::Pending);

/// A row of the rails or of the timeline.
#[derive(Clone, Copy, Debug)]
pub struct SceneRow {
    pub spot: Spot,
    pub rail: usize,
    pub is_member: bool,
}

/// What is written for a spot.
pub struct Caption {
    pub badge: Badge,
    pub word: Words,
    pub detail: Words,
    pub period: Option<Period>,
}

#[derive(Default)]
pub struct Scene {
    pub layout: Arc<GraphLayout>,
    /// One for each task of the layout.
    pub marks: Vec<NodeMark>,
    pub tallies: Vec<Tally>,
    /// Whether any task stands out.
    pub has_problems: bool,
    /// Nothing only while the layout is empty.
    pub selected: Option<Spot>,
    pub highlight: Highlight,
    pub rows: Vec<SceneRow>,
    /// The open folds, each by its first task, which stays the same when the plan is revised.
    open: HashSet<usize>,
}

impl Scene {
    pub fn show(&mut self, layout: Arc<GraphLayout>, marks: Vec<NodeMark>) {
        let task = self.selected.map(|spot| self.layout.task(spot)).filter(|task| *task < layout.unit_of.len());
        self.selected = task.map(Spot::Task).or_else(|| Some(layout.spot(layout.rails.first()?.unit)));
        self.layout = layout;
        self.mark(marks);
        if let Some(spot) = self.selected {
            self.select(spot);
        }
    }

    /// `marks` are by position.
    pub fn mark(&mut self, mut marks: Vec<NodeMark>) {
        let take =
            |at: &usize| marks.get_mut(*at).map_or(UNKNOWN.into(), |mark| std::mem::replace(mark, UNKNOWN.into()));
        let marks = Vec::from_iter(self.layout.positions.iter().map(take));
        self.tallies = self.layout.units.iter().map(|unit| Tally::new(unit, &marks)).collect();
        self.has_problems = marks.iter().any(|mark| mark.stands_out);
        self.marks = marks;
        self.list_rows();
    }

    pub fn remark(&mut self, marks: impl Iterator<Item = (usize, NodeMark)>) {
        let mut units = BTreeSet::new();
        for (position, mark) in marks {
            if let Ok(task) = self.layout.positions.binary_search(&position) {
                self.marks[task] = mark;
                units.insert(self.layout.unit_of[task]);
            }
        }
        for unit in units {
            self.tallies[unit] = Tally::new(&self.layout.units[unit], &self.marks);
        }
        self.has_problems = self.marks.iter().any(|mark| mark.stands_out);
        self.list_rows();
    }

    pub fn select(&mut self, spot: Spot) {
        let unit = self.layout.unit(spot);
        self.selected = Some(spot);
        self.highlight = Highlight { unit, ancestry: self.layout.folded.ancestry(unit) };
        self.list_rows();
    }

    pub fn selected_row(&self) -> usize {
        self.rows.iter().position(|row| Some(row.spot) == self.selected).unwrap_or(0)
    }

    /// Whether the unit is an open fold; nothing if it is no fold.
    pub fn is_open(&self, unit: usize) -> Option<bool> {
        self.layout.units[unit].members.first().map(|first| self.open.contains(first))
    }

    /// Opens or closes the fold that holds the selection.
    pub fn toggle_fold(&mut self) {
        let unit = self.highlight.unit;
        if let Some(first) = self.layout.units.get(unit).and_then(|unit| unit.members.first()) {
            _ = self.open.remove(first) || self.open.insert(*first);
            self.select(self.layout.spot(unit));
        }
    }

    /// The task nearest to the selection, going down the rows or up them and round the end, that passes the test.
    pub fn seek(&self, way: Heading, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let mut tasks: Vec<usize> =
            self.layout.rails.iter().flat_map(|rail| self.layout.units[rail.unit].tasks()).collect();
        if way == Heading::Up {
            tasks.reverse();
        }
        let here = self.layout.task(self.selected?);
        let is_on_task = matches!(self.selected, Some(Spot::Task(_)));
        let start = tasks.iter().position(|task| *task == here)? + usize::from(is_on_task);
        tasks.rotate_left(start);
        tasks.into_iter().find(|task| is_wanted(*task))
    }

    /// A fold is told by the counts of its members, and not by the task that gathers them.
    pub fn caption(&self, spot: Spot) -> Caption {
        let unit = self.layout.unit(spot);
        let tally = Some(&self.tallies[unit]).filter(|it| self.layout.spot(unit) == spot && !it.counts().is_empty());
        let Some(tally) = tally else {
            let (task, mark) = (self.layout.task(spot), &self.marks[self.layout.task(spot)]);
            let about = || Role::Muted.say(&self.layout.tasks.nodes[task].about);
            let role = if mark.stands_out { mark.badge.role } else { Role::Text };
            let detail = mark.detail.as_ref().map_or_else(about, |detail| role.say(detail));
            return Caption { badge: mark.badge, word: mark.word(), detail, period: mark.period };
        };
        Caption { badge: tally.counts()[0].0, word: tally.words(), detail: tally.in_words(), period: tally.period }
    }

    /// Cut to `width` around what tells it from the others.
    pub fn name(&self, spot: Spot, name: &str, width: u16) -> Words {
        match spot {
            Spot::Task(task) => self.marks[task].name(&shorten(name, self.layout.telling[task], width)),
            Spot::Fan(_) => name.into(),
        }
    }

    /// A closed fold still shows the first members that stand out, and the selected one.
    fn list_rows(&mut self) {
        let mut rows = std::mem::take(&mut self.rows);
        rows.clear();
        for (rail, unit) in self.layout.rails.iter().map(|rail| rail.unit).enumerate() {
            rows.push(SceneRow { spot: self.layout.spot(unit), rail, is_member: false });
            let is_open = self.is_open(unit) == Some(true);
            let mut spare = 0..MOST_STANDING_OUT;
            let is_shown = |task: &&usize| {
                is_open
                    || (self.marks[**task].stands_out && spare.next().is_some())
                    || self.selected == Some(Spot::Task(**task))
            };
            let members = self.layout.units[unit].members.iter().filter(is_shown);
            rows.extend(members.map(|task| SceneRow { spot: Spot::Task(*task), rail, is_member: true }));
        }
        self.rows = rows;
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Heading {
    Down,
    Up,
}
