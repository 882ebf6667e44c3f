//! Everything about a graph's picture that does not depend on the state of its tasks.

use ratatui::layout::Size;
use unicode_width::UnicodeWidthStr;

use super::diagram::Diagram;
use super::fold::{self, Unit};
use super::rails::{self, Rail};
use super::shape::{GraphNode, Shape};
use crate::console::look::telling_places;

/// Past either of these, the diagram shows only the selection's neighbourhood.
const MOST_NODES: usize = 150;
const MOST_EDGES: usize = 400;
/// How many needs, or dependents, a neighbourhood shows on each layer, and how many layers each way.
const NEIGHBOURS: usize = 3;
const RINGS: usize = 2;
/// Room for `running · fresh`, so that a change of state moves nothing.
pub const WORD_WIDTH: u16 = 15;
pub const TIME_WIDTH: u16 = 7;
const LONGEST_NAME: usize = 24;
const DETAIL_WIDTH: u16 = 28;

/// Something that can be selected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    Task(usize),
    /// A unit that has no task at its head.
    Fan(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    Spot(Spot),
    /// Stands for this many neighbours that are not shown.
    More(usize),
}

/// A diagram, and what each of its nodes stands for.
#[derive(Debug)]
pub struct Picture {
    pub shape: Shape,
    pub labels: Vec<Label>,
    /// The largest first.
    diagrams: [(NodeStyle, Diagram); 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeStyle {
    /// A box, with a line on what the task does.
    Card,
    Box,
    /// Its text alone.
    Bare,
}

impl Picture {
    fn new(shape: Shape, labels: Vec<Label>) -> Option<Self> {
        let longest = shape.nodes.iter().map(|node| node.name.width().min(LONGEST_NAME) as u16).max().unwrap_or(0);
        let has_agent = shape.nodes.iter().any(|node| node.is_agent);
        // The glyph comes before the name, and the time after it. Nodes of one width make a chain a straight line.
        let text = (2 + longest + 1 + TIME_WIDTH).max(WORD_WIDTH + 3).max(if has_agent { DETAIL_WIDTH } else { 0 });
        let diagram = |style: NodeStyle| {
            let size = |node: &GraphNode| match style {
                NodeStyle::Card => Size::new((text.max(DETAIL_WIDTH) + 4) | 1, 5),
                NodeStyle::Box => Size::new((text + 4) | 1, 4 + u16::from(node.is_agent)),
                NodeStyle::Bare => Size::new((text + 1) | 1, 2 + u16::from(node.is_agent)),
            };
            Some((style, Diagram::new(&shape, &Vec::from_iter(shape.nodes.iter().map(size)))?))
        };
        let diagrams = [diagram(NodeStyle::Card)?, diagram(NodeStyle::Box)?, diagram(NodeStyle::Bare)?];
        Some(Self { diagrams, shape, labels })
    }

    /// The largest that fits, or else the smallest.
    pub fn diagram(&self, room: Size) -> &(NodeStyle, Diagram) {
        let [.., smallest] = &self.diagrams;
        self.diagrams.iter().find(|(_, diagram)| diagram.fits(room)).unwrap_or(smallest)
    }

    pub fn node_of(&self, spot: Spot) -> Option<usize> {
        self.labels.iter().position(|label| *label == Label::Spot(spot))
    }
}

#[derive(Debug, Default)]
pub struct GraphLayout {
    pub(super) tasks: Shape,
    /// The position that each of `tasks` has for the pane's users, in rising order.
    pub(super) positions: Vec<usize>,
    pub(super) units: Vec<Unit>,
    pub(super) unit_of: Vec<usize>,
    /// The graph between the units.
    pub(super) folded: Shape,
    pub(super) rails: Vec<Rail>,
    pub(super) lanes: usize,
    pub(super) longest_name: u16,
    /// For each task, where its name begins to differ from the others.
    pub(super) telling: Vec<usize>,
    pub(super) whole: Option<Picture>,
}

impl GraphLayout {
    pub fn new(tasks: Shape) -> Self {
        let (units, folded) = fold::fold(&tasks);
        let rails = rails::lay_out(&folded);
        let mut layout = Self {
            unit_of: fold::units_by_task(&units, tasks.nodes.len()),
            lanes: rails.iter().map(Rail::lanes).max().unwrap_or(0),
            longest_name: tasks.nodes.iter().map(|node| node.name.width().min(2 * LONGEST_NAME)).max().unwrap_or(0)
                as u16,
            whole: None,
            telling: telling_places(&Vec::from_iter(tasks.nodes.iter().map(|node| node.name.as_str()))),
            positions: (0..tasks.nodes.len()).collect(),
            tasks,
            units,
            folded,
            rails,
        };
        let edges: usize = layout.folded.nodes.iter().map(|node| node.needs.len()).sum();
        if (1..=MOST_NODES).contains(&layout.units.len()) && edges <= MOST_EDGES {
            let mut shape = layout.folded.clone();
            for (node, unit) in shape.nodes.iter_mut().zip(&layout.units).filter(|(_, unit)| !unit.members.is_empty()) {
                node.name += &format!(" ×{}", unit.members.len());
            }
            layout.whole =
                Picture::new(shape, (0..layout.units.len()).map(|unit| Label::Spot(layout.spot(unit))).collect());
        }
        layout
    }

    /// For a graph that leaves some tasks out.
    pub fn of_positions(self, positions: Vec<usize>) -> Self {
        Self { positions, ..self }
    }

    pub(super) fn spot(&self, unit: usize) -> Spot {
        self.units[unit].head.map_or(Spot::Fan(unit), Spot::Task)
    }

    pub(super) fn unit(&self, spot: Spot) -> usize {
        match spot {
            Spot::Task(task) => self.unit_of[task],
            Spot::Fan(unit) => unit,
        }
    }

    /// The task itself, or the first task of a fan.
    pub(super) fn task(&self, spot: Spot) -> usize {
        match spot {
            Spot::Task(task) => task,
            Spot::Fan(unit) => self.units[unit].members[0],
        }
    }

    /// A task with its nearest needs and dependents. It has at most 15 nodes, so it is laid out on the spot.
    pub(super) fn neighbourhood(&self, centre: usize) -> Option<Picture> {
        let needs = |task: usize| self.tasks.nodes[task].needs.as_slice();
        let dependents = |task: usize| self.tasks.dependents[task].as_slice();
        let mut shown = vec![centre];
        for next in [&needs as &dyn Fn(usize) -> _, &dependents] {
            let mut ring = vec![centre];
            for _ in 0..RINGS {
                let start = shown.len();
                for task in ring.iter().flat_map(|task| next(*task).iter().take(NEIGHBOURS)) {
                    if shown.len() < start + NEIGHBOURS && !shown.contains(task) {
                        shown.push(*task);
                    }
                }
                ring = shown[start..].to_vec();
            }
        }
        let node = |task: &usize| GraphNode {
            needs: (0..shown.len()).filter(|other| needs(*task).contains(&shown[*other])).collect(),
            parent: None,
            ..self.tasks.nodes[*task].clone()
        };
        let mut nodes: Vec<GraphNode> = shown.iter().map(node).collect();
        let mut labels: Vec<Label> = shown.iter().map(|task| Label::Spot(Spot::Task(*task))).collect();
        let hidden = |tasks: &[usize]| tasks.iter().filter(|task| !shown.contains(task)).count();
        if let more @ 1.. = hidden(needs(centre)) {
            nodes[0].needs.push(labels.len());
            nodes.push(GraphNode::default());
            labels.push(Label::More(more));
        }
        if let more @ 1.. = hidden(dependents(centre)) {
            nodes.push(GraphNode { needs: vec![0], ..GraphNode::default() });
            labels.push(Label::More(more));
        }
        Picture::new(Shape::new(nodes), labels)
    }
}
