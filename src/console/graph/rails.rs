//! Rails: one row for each unit, with a lane down to each of its dependents.

use renderdag::pipeline::GraphRowShaper;
use renderdag::pipeline::types::GraphRowShape;
use renderdag::{Ancestor, NodeLine, PadLine};

use super::shape::Shape;
use super::strokes::{DOWN, Highlight, LEFT, RIGHT, Stroke, UP};

/// Edges that would need a lane past this one are left out, which keeps the cost of a row bounded.
const MOST_LANES: usize = 24;

#[derive(Clone, Copy, Debug, Default)]
struct RailLane {
    /// The units that the lane leads to, as it enters the row and as it leaves.
    above: Option<usize>,
    below: Option<usize>,
    /// Whether the row's own unit has an edge into this lane.
    is_joined: bool,
}

#[derive(Debug)]
pub struct Rail {
    pub unit: usize,
    pub column: usize,
    lanes: Vec<RailLane>,
}

pub fn lay_out(shape: &Shape) -> Vec<Rail> {
    let mut shaper = GraphRowShaper::new();
    // With no line between rows, two unrelated units in one column would read as a chain.
    shaper.options_mut().min_row_height = 1;
    shaper.options_mut().stagger_consecutive_disconnected_nodes = true;
    let mut has_lane = vec![false; shape.nodes.len()];
    let mut open_lanes = 0;
    let mut next_row = |unit: usize| {
        open_lanes -= usize::from(has_lane[unit]);
        let mut finds_lane = |dependent: usize| {
            if !has_lane[dependent] && open_lanes < MOST_LANES {
                has_lane[dependent] = true;
                open_lanes += 1;
            }
            has_lane[dependent]
        };
        let targets = shape.dependents[unit].iter().copied().filter(|dependent| finds_lane(*dependent));
        shaper.next_row_shape(unit, targets.map(Ancestor::Parent).collect())
    };
    let rows: Vec<GraphRowShape<usize>> = shape.order().into_iter().map(&mut next_row).collect();

    // The shaper does not say where a lane leads, so that is carried up from the row where it ends.
    let mut below: Vec<Option<usize>> = Vec::new();
    let mut rail = |row: &GraphRowShape<usize>| {
        below.resize(row.node_line.len(), None);
        let lane = |(column, line): (usize, &NodeLine)| {
            let has_moved = *line == NodeLine::Parent && row.ancestry_line[column] == PadLine::Blank;
            let above = match line {
                NodeLine::Blank => None,
                NodeLine::Node => (!row.is_head).then_some(row.node),
                NodeLine::Parent | NodeLine::Ancestor => below[if has_moved { row.node_column } else { column }],
            };
            RailLane { above, below: below[column], is_joined: has_moved || row.parent_columns.contains(&column) }
        };
        let lanes: Vec<RailLane> = row.node_line.iter().enumerate().map(lane).collect();
        below = lanes.iter().map(|lane| lane.above).collect();
        Rail { unit: row.node, column: row.node_column, lanes }
    };
    let mut rails: Vec<Rail> = rows.iter().rev().map(&mut rail).collect();
    rails.reverse();
    rails
}

impl Rail {
    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    /// Two cells for each lane. The unit's own glyph goes over the first cell of its column.
    pub fn strokes(&self, highlight: &Highlight) -> Vec<Stroke> {
        let mut cells = vec![Stroke::default(); 2 * self.lanes.len()];
        for (column, lane) in self.lanes.iter().enumerate() {
            let from = lane.is_joined.then_some(self.unit);
            if let Some(target) = lane.above {
                cells[2 * column].add(UP, highlight.edge(None, target));
            }
            if let Some(target) = lane.below {
                cells[2 * column].add(DOWN, highlight.edge(from, target));
            }
            if let Some(target) = lane.below.or(lane.above).filter(|_| lane.is_joined) {
                self.reach(&mut cells, column, highlight.edge(from, target));
            }
        }
        cells
    }

    /// The lanes as they run on below the row, past the members of an open fold.
    pub fn strokes_below(&self, highlight: &Highlight) -> Vec<Stroke> {
        let mut cells = vec![Stroke::default(); 2 * self.lanes.len()];
        for (column, lane) in self.lanes.iter().enumerate() {
            if let Some(target) = lane.below {
                cells[2 * column].add(UP | DOWN, highlight.edge(None, target));
            }
        }
        cells
    }

    /// Draws across from the unit to a lane, passing under the lanes that it does not join.
    fn reach(&self, cells: &mut [Stroke], column: usize, is_lit: bool) {
        for at in 2 * column.min(self.column)..2 * column.max(self.column) {
            for (cell, arm) in [(at, RIGHT), (at + 1, LEFT)] {
                let lane = self.lanes[cell / 2];
                if cell % 2 == 1 || lane.is_joined || lane.below.is_none() {
                    cells[cell].add(arm, is_lit);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(shape: &Shape, highlight: &Highlight) -> Vec<String> {
        let row = |rail: &Rail| {
            let mut cells: Vec<char> = rail.strokes(highlight).into_iter().map(Stroke::glyph).collect();
            cells[2 * rail.column] = shape.nodes[rail.unit].name.parse().unwrap();
            String::from_iter(cells).trim_end().to_owned()
        };
        lay_out(shape).iter().map(row).collect()
    }

    #[test]
    fn each_unit_takes_one_row_and_its_ancestry_is_lit() {
        let shape = Shape::of(&[("a", &[]), ("b", &[0]), ("c", &[0]), ("d", &[1, 2])]);
        assert_eq!(drawn(&shape, &Highlight { unit: 9, ancestry: vec![] }), ["a─╮", "b │", "├─c", "d"]);
        assert_eq!(drawn(&shape, &Highlight { unit: 2, ancestry: shape.ancestry(2) }), ["a━┓", "b ┃", "┢━c", "d"]);
    }
}
