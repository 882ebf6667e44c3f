//! Draws the two views that give each task a row: rails, and the timeline.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::layout::{Spot, TIME_WIDTH, WORD_WIDTH};
use super::marks::{NodeMark, Period};
use super::scene::{Scene, SceneRow};
use super::shape::Shape;
use crate::console::look::{Canvas, ClickTarget, Role, Words, Zone};
use crate::console::widget::Scroll;
use crate::view::duration;

/// A fold adds its marker and its size to a name.
const FOLD_WIDTH: u16 = 9;

/// With less room than this, rails leave out each task's detail.
const LEAST_DETAIL: u16 = 12;

/// The width at which rails show all but the details.
pub fn rails_width(scene: &Scene) -> u16 {
    1 + 2 * scene.layout.lanes as u16 + name_width(scene) + 2 + word_width(scene) + TIME_WIDTH
}

pub fn draw_rails(canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, scroll: &mut Scroll) {
    let lanes = (2 * scene.layout.lanes as u16).min(area.width / 6 * 2);
    let name = name_width(scene)
        .min(area.width.saturating_sub(3 + lanes + word_width(scene) + TIME_WIDTH).max(area.width / 3));
    let spare = area.width.saturating_sub(rails_width(scene) + 3);
    let detail = if spare >= LEAST_DETAIL { spare } else { 0 };
    let columns = Layout::horizontal([
        Length(1),
        Length(lanes),
        Length(name),
        Length(2),
        Fill(1),
        Length(1 + detail.min(1)),
        Length(detail),
    ]);
    for (index, place) in scroll.rows(area, scene.rows.len(), scene.selected_row()) {
        let (row, [marker, lanes, name, _, standing, _, detail]) = (scene.rows[index], columns.areas(place));
        let (rail, caption) = (&scene.layout.rails[row.rail], scene.caption(row.spot));
        let strokes = if row.is_member { rail.strokes_below(&scene.highlight) } else { rail.strokes(&scene.highlight) };
        for (stroke, cell) in strokes.iter().zip(lanes.columns()) {
            canvas.put(cell, &stroke.role().say(stroke.glyph().to_string()));
        }
        if !row.is_member {
            // A unit whose lane is cut off is drawn in the last one that fits.
            let x = lanes.x + (2 * rail.column as u16).min(lanes.width.saturating_sub(2));
            canvas.put(Rect { x, width: 1, ..lanes }, &caption.badge.glyph());
        }
        let glyph = if row.is_member { Words::from("  ") + caption.badge.glyph() + " " } else { Words::default() };
        let room = name.width.saturating_sub(canvas.width(&glyph));
        let name = canvas.put(name, &(glyph + title(scene, row, room)));
        let time = caption.period.map(|period| Role::Muted.say(duration(period.millis(canvas.now))));
        let word = time.map_or(standing, |time| canvas.put_right(standing, &time));
        canvas.put(word, &caption.word);
        canvas.put(detail, &caption.detail);
        finish_row(canvas, scene, index, [place, marker, name]);
    }
}

pub fn draw_timeline(canvas: &mut Canvas<'_>, area: Rect, scene: &Scene, timeline: &Timeline, scroll: &mut Scroll) {
    let name = (2 + name_width(scene)).min(area.width * 2 / 5);
    let columns = Layout::horizontal([Length(1), Length(name), Length(1), Fill(1), Length(TIME_WIDTH)]);
    let [scale, area] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let [_, _, _, scale, _] = columns.areas(scale);
    let rest = canvas.put_right(scale, &Role::Muted.say(duration(timeline.length(canvas.now))));
    canvas.put(rest, &Role::Muted.say("0"));
    for (index, place) in scroll.rows(area, scene.rows.len(), scene.selected_row()) {
        let (row, [marker, name, _, bars, time]) = (scene.rows[index], columns.areas(place));
        let caption = scene.caption(row.spot);
        let indent = if row.is_member { "  " } else { "" };
        let lead = canvas.put(name, &(Words::from(indent) + caption.badge.glyph() + " "));
        let name = canvas.put(
            Rect { x: lead.right(), width: name.width - lead.width, ..name },
            &title(scene, row, name.width - lead.width),
        );
        if let Some(period) = caption.period {
            let is_critical = match row.spot {
                Spot::Task(task) => timeline.is_critical[task],
                Spot::Fan(unit) => scene.layout.units[unit].tasks().any(|task| timeline.is_critical[task]),
            };
            let (start, length) = timeline.bar(period, bars.width, canvas.now);
            let bar = caption.badge.role.say(if is_critical { "█" } else { "░" }.repeat(length.into()));
            canvas.put(Rect { x: bars.x + start, width: length, ..bars }.intersection(bars), &bar);
            canvas.put_right(time, &Role::Muted.say(duration(period.millis(canvas.now))));
        } else {
            canvas.put(bars, &caption.word);
        }
        finish_row(canvas, scene, index, [place, marker, name]);
    }
}

fn has_folds(scene: &Scene) -> bool {
    scene.layout.units.len() < scene.marks.len()
}

fn name_width(scene: &Scene) -> u16 {
    scene.layout.longest_name + if has_folds(scene) { FOLD_WIDTH } else { 0 }
}

fn word_width(scene: &Scene) -> u16 {
    WORD_WIDTH + 1 + if has_folds(scene) { 4 } else { 0 }
}

fn title(scene: &Scene, row: SceneRow, width: u16) -> Words {
    let unit = scene.layout.unit(row.spot);
    match scene.is_open(unit).filter(|_| !row.is_member) {
        None => scene.name(row.spot, &scene.layout.tasks.nodes[scene.layout.task(row.spot)].name, width),
        Some(is_open) => {
            let name = scene.name(row.spot, &scene.layout.folded.nodes[unit].name, width.saturating_sub(FOLD_WIDTH));
            Words::from(if is_open { "▾ " } else { "› " })
                + name
                + format!(" ×{}", scene.layout.units[unit].members.len())
        }
    }
}

fn finish_row(canvas: &mut Canvas<'_>, scene: &Scene, index: usize, [row, marker, name]: [Rect; 3]) {
    canvas.target(row, ClickTarget::Pick(Zone::Graph, index));
    if Some(scene.rows[index].spot) == scene.selected {
        canvas.put(marker, &Role::Focus.say("▸"));
        canvas.select(row, name);
    }
}

#[derive(Debug, Default)]
pub struct Timeline {
    whole: Option<Period>,
    pub is_critical: Vec<bool>,
}

impl Timeline {
    /// The critical path goes back from the task that ended last, each time through the need that ended last.
    pub fn new(tasks: &Shape, marks: &[NodeMark]) -> Self {
        let end = |task: usize| Some((marks[task].period?.end.unwrap_or(i64::MAX), task));
        let last = (0..tasks.nodes.len()).filter_map(end).max().map(|(_, task)| task);
        let held_up_by =
            |task: &usize| tasks.nodes[*task].needs.iter().copied().filter_map(end).max().map(|(_, need)| need);
        let mut is_critical = vec![false; tasks.nodes.len()];
        std::iter::successors(last, held_up_by).for_each(|task| is_critical[task] = true);
        let start = marks.iter().filter_map(|mark| mark.period).map(|period| period.start).min();
        let whole = start.zip(last.and_then(|last| marks[last].period)).map(|(start, last)| Period { start, ..last });
        Self { whole, is_critical }
    }

    pub fn length(&self, now: i64) -> u64 {
        self.whole.map_or(0, |whole| whole.millis(now))
    }

    /// Where a period's bar starts and how long it is, on a scale of `width` cells. No bar is empty.
    pub fn bar(&self, period: Period, width: u16, now: i64) -> (u16, u16) {
        let (origin, length) = (self.whole.map_or(0, |whole| whole.start), self.length(now).max(1) as i64);
        let cell = |time: i64| ((time - origin).clamp(0, length) * i64::from(width) / length) as u16;
        let start = cell(period.start).min(width.saturating_sub(1));
        (start, cell(period.end.unwrap_or(now)).saturating_sub(start).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::console::look::{Badge, Role};

    #[test]
    fn the_critical_path_goes_through_the_slower_branch() {
        let shape = Shape::of(&[("a", &[]), ("slow", &[0]), ("quick", &[0]), ("d", &[1, 2])]);
        let mark = |(start, end)| NodeMark {
            period: Some(Period { start, end: Some(end) }),
            ..Badge::new("", "", Role::Text).into()
        };
        let timeline = Timeline::new(&shape, &[(100, 110), (110, 190), (110, 111), (190, 200)].map(mark));
        assert_eq!(timeline.is_critical, [true, true, false, true]);
        assert_eq!(timeline.bar(Period { start: 110, end: Some(190) }, 10, 999), (1, 8));
        assert_eq!(timeline.bar(Period { start: 110, end: Some(111) }, 10, 999), (1, 1));
    }
}
