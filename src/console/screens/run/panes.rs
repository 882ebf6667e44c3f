//! Where the graph, the overview and the details of a run go on the screen.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect, Size};

use crate::console::graph::GraphPane;
use crate::console::look::Zone;
use crate::console::widget::is_wide;

/// The details keep at least this width beside the graph.
const DETAILS_WIDTH: u16 = 40;
/// From this height on, the overview has a panel above the details.
const TALL: u16 = 30;
/// Below this, no two panes stand one above the other.
const LOW: u16 = 16;

/// A pane that is not shown is empty.
#[derive(Default)]
pub struct Panes {
    pub graph: Rect,
    pub overview: Rect,
    pub details: Rect,
}

impl Panes {
    pub fn of(body: Rect, graph: &GraphPane, focus: Zone, is_zoomed: bool) -> Self {
        let beside = Size::new(body.width.saturating_sub(DETAILS_WIDTH).min(body.width * 3 / 5), body.height);
        let most = body.height * 9 / 20;
        // Rows are wide and short, so they lie across the top unless there are many and the screen is wide.
        let rows = graph.rows_at(beside).map(|rows| u16::try_from(rows + 2).unwrap_or(u16::MAX));
        let across = rows.filter(|rows| body.height >= LOW && (*rows <= most || !is_wide(body)));
        match across {
            _ if is_zoomed || (across.is_none() && beside.width < 30) => match focus {
                Zone::Graph => Self { graph: body, ..Self::default() },
                _ => Self { details: body, ..Self::default() },
            },
            Some(rows) => {
                let [graph, below] = Layout::vertical([Length(rows.min(most)), Fill(1)]).areas(body);
                let width = if is_wide(body) { below.width * 9 / 20 } else { 0 };
                let [overview, details] = Layout::horizontal([Length(width), Fill(1)]).areas(below);
                Self { graph, overview, details }
            }
            None => {
                let width = graph.width_wanted(beside).max(body.width * 3 / 8);
                let [graph, right] = Layout::horizontal([Length(width), Fill(1)]).areas(body);
                let height = if body.height >= TALL { (right.height * 9 / 20).min(20) } else { 0 };
                let [overview, details] = Layout::vertical([Length(height), Fill(1)]).areas(right);
                Self { graph, overview, details }
            }
        }
    }
}
