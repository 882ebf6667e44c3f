//! Draws the part of a diagram that fits its pane, scrolled so that the selection is in view.

use std::collections::HashMap;

use ratatui::layout::{Position, Rect};

use super::layout::{Label, Picture, WORD_WIDTH};
use super::scene::Scene;
use super::strokes::{Highlight, Stroke};
use crate::console::look::{Canvas, ClickTarget, Role, Words, Zone};

/// The diagram's cell that is at the pane's top left corner.
#[derive(Debug, Default)]
pub struct Window(Position);

impl Window {
    /// Returns arrows for the directions in which there is more to see.
    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, picture: &Picture) -> String {
        let diagram = picture.diagram(area.width);
        let selected = scene.selected.and_then(|spot| picture.node_of(spot)).unwrap_or(0);
        let focus = diagram.nodes[selected];
        self.0.x = follow(self.0.x, (focus.left(), focus.right()), area.width, diagram.size.width);
        self.0.y = follow(self.0.y, (focus.top(), focus.bottom()), area.height, diagram.size.height);
        let window = Rect::from((self.0, area.as_size()));
        let left = area.x + area.width.saturating_sub(diagram.size.width) / 2;
        let top = area.y + u16::from(diagram.size.height + 2 <= area.height);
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
            let is_flat = place.height == 1;
            let (name, word) = texts(scene, picture, node);
            let name_width = canvas.width(&name).min(place.width - 1 - if is_flat { WORD_WIDTH + 1 } else { 0 });
            let word_width = canvas.width(&word).min(if is_flat { WORD_WIDTH } else { place.width - 1 });
            // The first cell is kept for the selection's marker.
            let centred = |width: u16| place.x + (place.width - width).div_ceil(2);
            let name_at =
                Rect::new(centred(name_width + if is_flat { word_width + 1 } else { 0 }), place.y, name_width, 1);
            let word_x = if is_flat { name_at.right() + 1 } else { centred(word_width) };
            let marker = (node == selected).then(|| (Rect::new(name_at.x - 1, place.y, 1, 1), Role::Focus.say("▸")));
            let parts = [(name_at, name), (Rect::new(word_x, place.bottom() - 1, word_width, 1), word)];
            for (part, words) in parts.into_iter().chain(marker) {
                // Text that starts left of the window is left out, since its end alone would mislead.
                if window.contains(part.as_position()) {
                    canvas.put(on_screen(part.intersection(window)), &words);
                }
            }
            if node == selected && window.contains(name_at.as_position()) {
                let lit = on_screen(name_at.intersection(window));
                canvas.select(lit, Rect { x: lit.x + 2, width: lit.width.saturating_sub(2), ..lit });
            }
            canvas.target(on_screen(place.intersection(window)), ClickTarget::Pick(Zone::Graph, node));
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

fn texts(scene: &Scene, picture: &Picture, node: usize) -> (Words, Words) {
    match picture.labels[node] {
        Label::More(count) => (Role::Muted.say("…"), Role::Muted.say(format!("{count} more"))),
        Label::Spot(spot) => {
            let caption = scene.caption(spot);
            (caption.badge.glyph() + " " + scene.name(spot, &picture.shape.nodes[node].name), caption.word)
        }
    }
}

/// Moves a window along one axis as little as it takes to show a stretch with some room around it.
fn follow(start: u16, (first, end): (u16, u16), window: u16, whole: u16) -> u16 {
    let margin = window.saturating_sub(end - first) / 3;
    start.max((end + margin).saturating_sub(window)).min(first.saturating_sub(margin)).min(whole.saturating_sub(window))
}
