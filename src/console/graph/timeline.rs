//! The timeline: a bar for each task, and the chain of tasks that decided how long the run took.

use super::marks::{NodeMark, Period};
use super::shape::Shape;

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

    pub fn length(&self, now: i64) -> i64 {
        self.whole.map_or(0, |whole| whole.end.unwrap_or(now) - whole.start)
    }

    /// Where a period's bar starts and how long it is, on a scale of `width` cells. No bar is empty.
    pub fn bar(&self, period: Period, width: u16, now: i64) -> (u16, u16) {
        let (origin, length) = (self.whole.map_or(0, |whole| whole.start), self.length(now).max(1));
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
