//! The graph pane: which view it is in, and what keys and clicks do to it.

use std::sync::Arc;

use ratatui::layout::{Rect, Size};

use super::boxes::Window;
use super::layout::{GraphLayout, Label, Picture, Spot};
use super::marks::NodeMark;
use super::rows::{self, Timeline};
use super::scene::{Heading, Scene};
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Badge, Canvas, ClickTarget, Focus, Role, Words, Zone};
use crate::console::widget::{Scroll, distance};

/// A graph with more units than this opens as rails, even if its diagram is narrow.
const MOST_AT_A_GLANCE: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
enum View {
    Diagram,
    Rails,
    Timeline,
}

#[derive(Default)]
pub struct GraphPane {
    scene: Scene,
    /// Until a person chooses, the view is the one that suits the graph and the room.
    chosen: Option<View>,
    inside: Rect,
    /// The diagram around the selection, when the whole graph's does not hold it.
    neighbourhood: Option<Picture>,
    timeline: Timeline,
    window: Window,
    scroll: Scroll,
    search: String,
}

impl GraphPane {
    /// The selection stays on its task.
    pub fn show(&mut self, layout: Arc<GraphLayout>, marks: Vec<NodeMark>) {
        self.scene.show(layout, marks);
        self.derive();
    }

    pub fn mark(&mut self, marks: Vec<NodeMark>) {
        self.scene.mark(marks);
        self.time();
    }

    /// Changes the marks of some tasks, each given with its position.
    pub fn remark(&mut self, marks: impl Iterator<Item = (usize, NodeMark)>) {
        self.scene.remark(marks);
        self.time();
    }

    /// The position of the selected task; nothing when a fan is selected.
    pub fn selected(&self) -> Option<usize> {
        match self.scene.selected? {
            Spot::Task(task) => self.scene.layout.positions.get(task).copied(),
            Spot::Fan(_) => None,
        }
    }

    /// How many tasks of the selected fan are in each state.
    pub fn selected_counts(&self) -> &[(Badge, usize)] {
        self.scene.tallies.get(self.scene.highlight.unit).map_or(&[], |tally| tally.counts())
    }

    pub fn select(&mut self, position: usize) {
        if let Ok(task) = self.scene.layout.positions.binary_search(&position) {
            self.go(Spot::Task(task));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.scene.selected.is_none()
    }

    /// Goes to the next task whose name holds the text. It returns whether there is one.
    pub fn search(&mut self, text: &str) -> bool {
        self.search = text.to_lowercase();
        text.is_empty() || self.next_match(Heading::Down)
    }

    pub fn is_searching(&self) -> bool {
        !self.search.is_empty()
    }

    pub fn offer(&self, offers: &mut Offers) {
        offers.allow(Offers::SCROLLING.into_iter().chain([Action::Left, Action::Right, Action::View]));
        offers.allow_if(Action::NextProblem, require(self.has_problems(), "no task has failed or is waiting"));
    }

    pub fn has_problems(&self) -> bool {
        self.scene.has_problems
    }

    pub fn act(&mut self, action: Action) {
        let is_open = (!self.is_empty()).then(|| self.scene.is_open(self.scene.highlight.unit)).flatten();
        match (action, self.view()) {
            _ if self.is_empty() => {}
            (Action::View, view) => self.choose(match view {
                View::Diagram => View::Rails,
                View::Rails => View::Timeline,
                View::Timeline => View::Diagram,
            }),
            (Action::NextProblem, _) => {
                if let Some(task) = self.scene.seek(Heading::Down, |task| self.scene.marks[task].stands_out) {
                    self.go(Spot::Task(task));
                }
            }
            (Action::NextMatch, _) => _ = self.next_match(Heading::Down),
            (Action::PreviousMatch, _) => _ = self.next_match(Heading::Up),
            (Action::Toggle, _) if is_open.is_some() => self.toggle_fold(),
            (Action::Up | Action::Down | Action::Left | Action::Right, View::Diagram) => self.step(action),
            (Action::Left, _) if is_open == Some(true) => self.toggle_fold(),
            (Action::Right, _) if is_open == Some(false) => self.toggle_fold(),
            _ => {
                let row =
                    self.scene.selected_row().saturating_add_signed(distance(action, self.inside.height).unwrap_or(0));
                self.go(self.scene.rows[row.min(self.scene.rows.len() - 1)].spot);
            }
        }
    }

    pub fn click(&mut self, index: usize) {
        let spot = match self.picture().map(|picture| picture.labels.get(index)) {
            Some(Some(Label::Spot(spot))) => Some(*spot),
            Some(_) => None,
            None => self.scene.rows.get(index).map(|row| row.spot),
        };
        match spot {
            Some(Spot::Fan(_)) if spot == self.scene.selected => self.toggle_fold(),
            Some(spot) => self.go(spot),
            None => {}
        }
    }

    /// The width of panel that shows the graph best, if the panel may be as large as `most`.
    pub fn width_wanted(&self, most: Size) -> u16 {
        let inside = inside_of(most);
        match (self.view_at(inside), &self.scene.layout.whole) {
            (View::Diagram, Some(whole)) if self.neighbourhood.is_none() => whole.diagram(inside).1.size.width + 4,
            (View::Rails, _) => rows::rails_width(&self.scene) + 4,
            _ => most.width,
        }
        .min(most.width)
    }

    /// How many rows it has, unless it would be a diagram in a panel of this size.
    pub fn rows_at(&self, size: Size) -> Option<usize> {
        match self.view_at(inside_of(size)) {
            View::Diagram => None,
            view => Some(self.scene.rows.len() + usize::from(view == View::Timeline)),
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, subtitle: Words, focus: Focus) {
        let name = match self.view_at(inside_of(area.as_size())) {
            View::Diagram if self.neighbourhood.is_some() => "Neighbourhood",
            View::Diagram => "Graph",
            View::Rails => "Rails",
            View::Timeline => "Timeline",
        };
        let title = Words::join([name.into(), subtitle], " · ");
        self.inside = canvas.panel(area, title, focus);
        canvas.target(area, ClickTarget::Pane(Zone::Graph));
        let (inside, scene) = (self.inside, &self.scene);
        let place = || format!("{} of {}", scene.selected_row() + 1, scene.rows.len());
        let note = match (self.view(), self.neighbourhood.as_ref().or(scene.layout.whole.as_ref())) {
            _ if self.is_empty() => String::new(),
            (View::Diagram, Some(picture)) => self.window.draw(canvas, inside, scene, picture),
            (View::Timeline, _) => {
                rows::draw_timeline(canvas, inside, scene, &self.timeline, &mut self.scroll);
                "█ critical path".to_owned()
            }
            _ => {
                rows::draw_rails(canvas, inside, scene, &mut self.scroll);
                if scene.rows.len() > inside.height.into() { place() } else { String::new() }
            }
        };
        if !note.is_empty() {
            canvas.footnote(area, Role::Muted.say(note));
        }
    }

    fn view(&self) -> View {
        self.view_at(self.inside.as_size())
    }

    fn view_at(&self, room: Size) -> View {
        let layout = &self.scene.layout;
        let is_small = layout.units.len() <= MOST_AT_A_GLANCE && layout.units.len() == layout.unit_of.len();
        let fits = is_small && layout.whole.as_ref().is_some_and(|whole| whole.diagram(room).1.fits(room));
        self.chosen.unwrap_or(if fits || self.is_empty() { View::Diagram } else { View::Rails })
    }

    fn picture(&self) -> Option<&Picture> {
        self.neighbourhood.as_ref().or(self.scene.layout.whole.as_ref()).filter(|_| self.view() == View::Diagram)
    }

    fn choose(&mut self, view: View) {
        self.chosen = Some(view);
        self.derive();
    }

    fn go(&mut self, spot: Spot) {
        self.scene.select(spot);
        self.surround();
    }

    fn toggle_fold(&mut self) {
        self.scene.toggle_fold();
        // Only rows can show what a fold holds.
        self.choose(if self.view() == View::Timeline { View::Timeline } else { View::Rails });
    }

    /// Where the diagram has nothing to the side, left and right go on through the tasks in order.
    fn step(&mut self, action: Action) {
        let neighbour = self.picture().zip(self.scene.selected).and_then(|(picture, spot)| {
            let is_selectable = |node: usize| matches!(picture.labels[node], Label::Spot(_));
            picture.diagram(self.inside.as_size()).1.neighbour(picture.node_of(spot)?, action, is_selectable)
        });
        let way = match (neighbour, action) {
            (Some(node), _) => return self.click(node),
            (None, Action::Left) => Heading::Up,
            (None, Action::Right) => Heading::Down,
            (None, _) => return,
        };
        if let Some(task) = self.scene.seek(way, |_| true) {
            self.go(Spot::Task(task));
        }
    }

    fn next_match(&mut self, way: Heading) -> bool {
        let nodes = &self.scene.layout.tasks.nodes;
        let found = self.scene.seek(way, |task| nodes[task].name.to_lowercase().contains(&self.search));
        found.map(|task| self.go(Spot::Task(task))).is_some()
    }

    fn derive(&mut self) {
        self.surround();
        self.time();
    }

    fn surround(&mut self) {
        let layout = Arc::clone(&self.scene.layout);
        let is_outside = |spot: &Spot| layout.whole.as_ref().is_none_or(|whole| whole.node_of(*spot).is_none());
        let centre = self.scene.selected.filter(|spot| self.chosen == Some(View::Diagram) && is_outside(spot));
        self.neighbourhood = centre.and_then(|spot| {
            self.scene.select(Spot::Task(layout.task(spot)));
            layout.neighbourhood(layout.task(spot))
        });
    }

    fn time(&mut self) {
        if self.chosen == Some(View::Timeline) {
            self.timeline = Timeline::new(&self.scene.layout.tasks, &self.scene.marks);
        }
    }
}

fn inside_of(panel: Size) -> Size {
    Size::new(panel.width.saturating_sub(2), panel.height.saturating_sub(2))
}
