//! The layered diagram. ascii-dag places the nodes and routes the edges; the cells are ours, so that they can be lit.

use std::collections::BTreeSet;

use ascii_dag::{CustomNode, EdgePath, Graph, LayoutConfig, LayoutEdge};
use ratatui::layout::{Position, Rect, Size};

use super::shape::Shape;
use super::strokes::{DOWN, LEFT, RIGHT, UP};
use crate::console::keys::Action;

/// An edge that comes down within this many columns of its task's middle goes straight in, with no kink.
const NEAR_ENOUGH: usize = 6;

#[derive(Debug)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// Each cell that it passes through, with the arms that it has there.
    pub cells: Vec<(Position, u8)>,
}

#[derive(Debug)]
pub struct Diagram {
    pub size: Size,
    pub nodes: Vec<Rect>,
    pub edges: Vec<Edge>,
}

impl Diagram {
    /// Lays out nodes of the given sizes, unless the picture would be too large to address.
    pub fn new(shape: &Shape, sizes: &[Size]) -> Option<Self> {
        let mut graph = Graph::new();
        for (id, size) in sizes.iter().enumerate() {
            let (width, height) = (size.width.into(), size.height.into());
            graph.add_node(id, CustomNode { label: "", width, height, painter: None, payload: "" });
        }
        for (id, node) in shape.nodes.iter().enumerate() {
            for need in &node.needs {
                _ = graph.add_edge(*need, id, None);
            }
        }
        let mut config = LayoutConfig::standard();
        config.node_spacing = 1;
        let layout = graph.compute_layout_with_config(&config);
        u16::try_from(layout.width().max(layout.height()) * 2).ok()?;

        let place =
            |id| layout.node_by_id(id).map(|at| Rect::new(at.x as u16, at.y as u16, at.width as u16, at.height as u16));
        let mut nodes: Vec<Rect> = (0..sizes.len()).map(place).collect::<Option<_>>()?;
        let edges = layout.edges().iter().map(|edge| Edge {
            from: edge.from_id,
            to: edge.to_id,
            cells: trace(edge, sizes[edge.to_id].width),
        });
        let edges = Vec::from_iter(edges);
        align_chains(&mut nodes, &edges, shape);
        Some(Self::compact(nodes, edges))
    }

    pub fn fits(&self, room: Size) -> bool {
        self.size.width <= room.width && self.size.height <= room.height
    }

    /// Takes out the margins, and the rows where edges only run straight on, but for one between two layers.
    fn compact(mut nodes: Vec<Rect>, mut edges: Vec<Edge>) -> Self {
        let cells = || edges.iter().flat_map(|edge| &edge.cells);
        let node_rows: BTreeSet<u16> = nodes.iter().flat_map(|node| node.top()..node.bottom()).collect();
        let mut rows: BTreeSet<u16> = cells().filter(|cell| cell.1 != UP | DOWN).map(|cell| cell.0.y).collect();
        rows.extend(&node_rows);
        for node in &nodes {
            if rows.range(node.bottom()..).next().is_some_and(|next| node_rows.contains(next)) {
                rows.insert(node.bottom());
            }
        }
        let rows: Vec<u16> = rows.into_iter().collect();
        let columns = || {
            nodes
                .iter()
                .flat_map(|node| [node.left(), node.right()])
                .chain(cells().flat_map(|cell| [cell.0.x, cell.0.x + 1]))
        };
        let (left, right) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
        let moved = |at: Position| Some(Position::new(at.x - left, rows.binary_search(&at.y).ok()? as u16));
        for node in &mut nodes {
            *node = Rect::from((moved(node.as_position()).unwrap_or_default(), node.as_size()));
        }
        for edge in &mut edges {
            edge.cells = edge.cells.iter().filter_map(|(at, arms)| Some((moved(*at)?, *arms))).collect();
        }
        Self { size: Size::new(right - left, rows.len() as u16), nodes, edges }
    }

    /// The node that an arrow key leads to, among those that can be selected: the nearest that way, and along an edge
    /// if one goes to the next layer.
    pub fn neighbour(&self, from: usize, action: Action, is_selectable: impl Fn(usize) -> bool) -> Option<usize> {
        let centre =
            |node: usize| (i32::from(self.nodes[node].x + self.nodes[node].width / 2), i32::from(self.nodes[node].y));
        let is_joined = |to| self.edges.iter().any(|edge| [(from, to), (to, from)].contains(&(edge.from, edge.to)));
        let cost = |to: usize| {
            let (across, down) = (centre(to).0 - centre(from).0, centre(to).1 - centre(from).1);
            let is_that_way = match action {
                Action::Up => down < 0,
                Action::Down => down > 0,
                Action::Left => down == 0 && across < 0,
                _ => down == 0 && across > 0,
            };
            (is_that_way && is_selectable(to)).then(|| (down.abs(), !is_joined(to), across.abs(), to))
        };
        (0..self.nodes.len()).filter_map(cost).min().map(|cost| cost.3)
    }
}

/// Moves each node squarely under the need that a straight edge comes from, where nothing is in the way.
fn align_chains(nodes: &mut [Rect], edges: &[Edge], shape: &Shape) {
    for node in shape.order() {
        let is_straight = |edge: &&Edge| edge.to == node && edge.cells.iter().all(|cell| cell.1 == UP | DOWN);
        let needs = edges.iter().filter(is_straight).map(|edge| nodes[edge.from]);
        let Some(need) = needs.max_by_key(|need| need.y) else { continue };
        let moved = Rect { x: need.x, ..nodes[node] };
        let is_met = |edge: &Edge| {
            let end =
                if edge.to == node { edge.cells.last() } else { edge.cells.first().filter(|_| edge.from == node) };
            end.is_none_or(|(at, _)| moved.left() < at.x && at.x + 1 < moved.right())
        };
        let is_clear = nodes.iter().enumerate().all(|(other, place)| other == node || !place.intersects(moved))
            && edges.iter().flat_map(|edge| &edge.cells).all(|(at, _)| !moved.contains(*at));
        if is_clear && edges.iter().all(is_met) {
            nodes[node] = moved;
        }
    }
}

/// The cells of an edge, between its two nodes. `width` is that of the one that it leads to.
fn trace(edge: &LayoutEdge<'_>, width: u16) -> Vec<(Position, u8)> {
    let last_x = match &edge.path {
        EdgePath::MultiSegment { waypoints, .. } => waypoints.last().map_or(edge.from_x, |point| point.0),
        _ => edge.from_x,
    };
    let near_enough = NEAR_ENOUGH.min(usize::from(width / 2).saturating_sub(2));
    let end = (if last_x.abs_diff(edge.to_x) <= near_enough { last_x } else { edge.to_x }, edge.to_y);
    // Each leg goes down to its bend, across, and down to its end.
    let legs: Vec<(usize, (usize, usize))> = match &edge.path {
        EdgePath::Corner { bend_at } => vec![(*bend_at, end)],
        EdgePath::MultiSegment { waypoints, start_offset } => {
            let bends =
                std::iter::once(edge.from_y + 1 + start_offset).chain(waypoints.iter().map(|point| point.1 + 1));
            bends.zip(waypoints.iter().copied().chain([end])).collect()
        }
        _ => vec![(edge.from_y + 1, end)],
    };
    let mut path = vec![(edge.from_x, edge.from_y)];
    for (bend, (to_x, to_y)) in legs {
        let (x, y) = path[path.len() - 1];
        let bend = bend.min(to_y);
        path.extend((y + 1..=bend).map(|y| (x, y)));
        path.extend((1..=x.abs_diff(to_x)).map(|step| (if to_x > x { x + step } else { x - step }, bend)));
        path.extend((bend + 1..=to_y).map(|y| (to_x, y)));
    }
    let arm = |here: (usize, usize), next: (usize, usize)| match next {
        (_, y) if y < here.1 => UP,
        (_, y) if y > here.1 => DOWN,
        (x, _) if x < here.0 => LEFT,
        _ => RIGHT,
    };
    let cell = |&[before, here, after]: &[(usize, usize); 3]| {
        (Position::new(here.0 as u16, here.1 as u16), arm(here, before) | arm(here, after))
    };
    path.array_windows().map(cell).collect()
}

#[cfg(test)]
mod tests {
    use super::super::shape::GraphNode;
    use super::*;

    #[test]
    fn every_edge_is_an_unbroken_line_from_its_need_to_its_task() {
        let mut random = fastrand::Rng::with_seed(11);
        for round in 0..60 {
            let node =
                |index: usize| GraphNode { needs: random.choose_multiple(0..index, index % 3), ..GraphNode::default() };
            let shape = Shape::new((0..12).map(node).collect());
            let diagram = Diagram::new(&shape, &[Size::new(9, 1 + round % 2); 12]).unwrap();
            for edge in &diagram.edges {
                let (first, last) = (edge.cells[0].0, edge.cells[edge.cells.len() - 1].0);
                assert!(diagram.nodes[edge.from].contains(Position::new(first.x, first.y - 1)));
                assert!(diagram.nodes[edge.to].contains(Position::new(last.x, last.y + 1)));
                assert!(edge.cells.array_windows().all(|[(a, _), (b, _)]| a.x.abs_diff(b.x) + a.y.abs_diff(b.y) == 1));
            }
        }
    }
}
