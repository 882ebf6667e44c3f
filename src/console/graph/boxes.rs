//! Draws the part of a diagram that fits its pane, scrolled so that the selection is in view.

use std::collections::HashMap;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Position, Rect};
use ratatui::prelude::Widget;
use ratatui::widgets::{Block, BorderType};

use super::layout::{Label, NodeStyle, Picture};
use super::scene::Scene;
use super::strokes::{Highlight, Stroke};
use crate::console::look::{Canvas, ClickTarget, Role, Zone};
use crate::view::duration;

/// The diagram's cell that is at the pane's top left corner.
#[derive(Debug, Default)]
pub struct Window(Position);

impl Window {
    /// Returns arrows for the directions in which there is more to see.
    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, picture: &Picture) -> String {
        let (style, diagram) = picture.diagram(area.as_size());
        let selected = scene.selected.and_then(|spot| picture.node_of(spot)).unwrap_or(0);
        let focus = diagram.nodes[selected];
        self.0.x = follow(self.0.x, (focus.left(), focus.right()), area.width, diagram.size.width);
        self.0.y = follow(self.0.y, (focus.top(), focus.bottom()), area.height, diagram.size.height);
        let window = Rect::from((self.0, area.as_size()));
        let left = area.x + area.width.saturating_sub(diagram.size.width) / 2;
        let top = area.y + area.height.saturating_sub(diagram.size.height) / 3;
        let on_screen = |part: Rect| Rect { x: part.x - window.x + left, y: part.y - window.y + top, ..part };

        let highlight = Highlight { unit: selected, ancestry: picture.shape.ancestry(selected) };
        let mut strokes: HashMap<Position, Stroke> = HashMap::new();
        for edge in &diagram.edges {
            for (at, arms) in edge.cells.iter().filter(|cell| window.contains(cell.0)) {
                strokes.entry(*at).or_default().add(*arms, highlight.edge(Some(edge.from), edge.to));
            }
        }
        for (at, stroke) in strokes {
            canvas.put(on_screen(Rect::new(at.x, at.y, 1, 1)), &stroke.role().say(stroke.glyph().to_string()));
        }

        for (node, place) in diagram.nodes.iter().enumerate().filter(|(_, place)| place.intersects(window)) {
            // A node that starts left of the window is left out, since the ends of its lines would mislead.
            if place.x >= window.x {
                let rows = place.rows().enumerate().filter(|(_, row)| row.intersects(window));
                let rows = Vec::from_iter(rows.map(|(number, row)| (number, on_screen(row.intersection(window)))));
                NodeDrawing { scene, picture, node, style: *style, is_selected: node == selected }.draw(canvas, &rows);
            }
            canvas.target(on_screen(place.intersection(window)), ClickTarget::Pick(Zone::Graph, node));
        }

        for edge in diagram.edges.iter().filter(|_| *style != NodeStyle::Bare) {
            let (Some((first, _)), Some((last, _))) = (edge.cells.first(), edge.cells.last()) else { continue };
            for (x, y, joint) in
                [(first.x, diagram.nodes[edge.from].bottom() - 1, "┬"), (last.x, diagram.nodes[edge.to].y, "┴")]
            {
                canvas
                    .frame
                    .cell_mut(on_screen(Rect::new(x, y, 1, 1)).as_position())
                    .map(|cell| cell.set_symbol(joint));
            }
        }
        let beyond = [
            ('←', window.x > 0),
            ('↑', window.y > 0),
            ('↓', window.bottom() < diagram.size.height),
            ('→', window.right() < diagram.size.width),
        ];
        beyond.into_iter().filter_map(|(arrow, is_more)| is_more.then_some(arrow)).collect()
    }
}

struct NodeDrawing<'a> {
    scene: &'a Scene,
    picture: &'a Picture,
    node: usize,
    style: NodeStyle,
    is_selected: bool,
}

impl NodeDrawing<'_> {
    /// `rows` are those of the node that are in view, each with its number. A box is only ever drawn whole.
    fn draw(&self, canvas: &mut Canvas<'_>, rows: &[(usize, Rect)]) {
        let spot = if let Label::Spot(spot) = self.picture.labels[self.node] { Some(spot) } else { None };
        let caption = spot.map(|spot| self.scene.caption(spot));
        let is_boxed = self.style != NodeStyle::Bare;
        if let Some(whole) = rows.iter().map(|(_, row)| *row).reduce(Rect::union).filter(|_| is_boxed) {
            let is_notable = |role: &Role| matches!(role, Role::Failed | Role::Waiting | Role::Running);
            let role = caption.as_ref().map(|it| it.badge.role).filter(is_notable).unwrap_or(Role::Edge);
            let block = Block::bordered().border_type(BorderType::Rounded);
            block
                .border_style(canvas.theme.style(if self.is_selected { Role::Focus } else { role }))
                .render(whole, canvas.frame);
        }
        for (number, row) in rows.iter().take(rows.len() - usize::from(is_boxed)).skip(is_boxed.into()) {
            let row = if is_boxed { row.inner(Margin::new(1, 0)) } else { *row };
            let [marker, text, _] = Layout::horizontal([Length(1), Fill(1), Length(is_boxed.into())]).areas(row);
            match (number - usize::from(is_boxed), spot.zip(caption.as_ref()), self.picture.labels[self.node]) {
                (0, Some((spot, caption)), _) => {
                    let time = caption.period.map(|period| Role::Muted.say(duration(period.millis(canvas.now))));
                    let left = canvas.put_right(text, &time.unwrap_or_default());
                    let [glyph, name] = Layout::horizontal([Length(2), Fill(1)]).areas(left);
                    canvas.put(glyph, &caption.badge.glyph());
                    let name =
                        canvas.put(name, &self.scene.name(spot, &self.picture.shape.nodes[self.node].name, name.width));
                    canvas.paint(name, Role::Strong);
                    if self.is_selected {
                        canvas.put(marker, &Role::Focus.say("▸"));
                        canvas.select(row, name);
                    }
                }
                (0, _, Label::More(count)) => _ = canvas.put(text, &Role::Muted.say(format!("… {count} more"))),
                (1, Some((_, caption)), _) => _ = canvas.put(text, &caption.word),
                (_, Some((_, caption)), _) => _ = canvas.put(text, &caption.detail),
                _ => {}
            }
        }
    }
}

/// Moves a window along one axis as little as it takes to show a stretch with some room around it.
fn follow(start: u16, (first, end): (u16, u16), window: u16, whole: u16) -> u16 {
    let margin = window.saturating_sub(end - first) / 3;
    start.max((end + margin).saturating_sub(window)).min(first.saturating_sub(margin)).min(whole.saturating_sub(window))
}
