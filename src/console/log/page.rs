//! Turns a place in a log into one screenful of wrapped rows. All of it runs off the drawing thread.

use std::collections::VecDeque;
use std::ops::Range;

use ratatui::layout::Size;
use ratatui::text::Span;
use regex::bytes::Regex;

use super::source::{self, LogSource};
use crate::console::look::{Role, Words, coloured, wrap};
use crate::ops::{LogForm, LogSection};

/// A row of the log. Places are ordered as the rows are.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct LogPosition {
    section: usize,
    /// Where the row's line starts.
    offset: u64,
    /// Which of the line's rows it is. A section's title counts as a row of its first line.
    row: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LogRow {
    Title(String),
    Text(Vec<Span<'static>>),
    /// Text whose colour is ours to give.
    Marked(Role, String),
}

impl LogRow {
    pub fn words(&self) -> Words {
        match self {
            Self::Title(title) => Role::Muted.say(format!("── {title}")),
            Self::Text(spans) => Words::output(spans),
            Self::Marked(role, text) => role.say(text),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogPage {
    pub rows: Vec<(LogPosition, LogRow)>,
    /// How much of the log lies above the page's end, unless the page reaches the end of the log.
    pub percent: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Default)]
pub enum Anchor {
    At(LogPosition),
    #[default]
    End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Forward,
    Backward,
}

pub struct LogReader<'a> {
    sources: Vec<LogSource<'a>>,
    size: Size,
}

impl<'a> LogReader<'a> {
    pub fn new(sections: &'a [LogSection], size: Size) -> Self {
        Self { sources: source::open(sections), size }
    }

    /// The page whose first row is `scroll` rows from the anchor, kept within the log.
    pub fn page(&self, anchor: Anchor, scroll: isize) -> LogPage {
        let height = usize::from(self.size.height);
        let (from, scroll) = match anchor {
            Anchor::At(place) => (place, scroll),
            Anchor::End => (LogPosition { section: usize::MAX, offset: 0, row: 0 }, scroll.min(0) - height as isize),
        };
        let top = self.before(from).take(scroll.min(0).unsigned_abs()).last().map_or(from, |row| row.0);
        let mut rows = VecDeque::new();
        let mut following = self.from(top);
        for row in following.by_ref().take(scroll.max(0).unsigned_abs() + height) {
            rows.push_back(row);
            if rows.len() > height {
                rows.pop_front();
            }
        }
        let percent = following.next().map(|(next, _)| self.percent(next));
        for row in self.before(top).take(height - rows.len()) {
            rows.push_front(row);
        }
        LogPage { rows: rows.into(), percent }
    }

    /// The nearest match from `start` on, or before it, going round the end once. It returns the match's row, and the
    /// row after its line, from which the next search goes on.
    pub fn find(
        &self,
        pattern: &Regex,
        start: LogPosition,
        direction: Direction,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Range<LogPosition>> {
        let split = |source: &LogSource<'_>| match source.index.cmp(&start.section) {
            std::cmp::Ordering::Less => source.length,
            std::cmp::Ordering::Equal => start.offset,
            std::cmp::Ordering::Greater => 0,
        };
        let after = self.sources.iter().map(|source| (source, split(source)..source.length));
        let mut round = after.chain(self.sources.iter().map(|source| (source, 0..split(source))));
        let (source, offset) = match direction {
            Direction::Forward => {
                round.find_map(|(source, range)| Some((source, source.find_first(pattern, range, &is_wanted)?)))
            }
            Direction::Backward => {
                round.rev().find_map(|(source, range)| Some((source, source.find_last(pattern, range, &is_wanted)?)))
            }
        }?;
        let line = source.line_at(offset);
        let row = self.rows(source, line.start..offset + 1).last()?.0;
        Some(row..LogPosition { section: source.index, offset: line.end, row: 0 })
    }

    fn percent(&self, place: LogPosition) -> u64 {
        let earlier = self.sources.iter().filter(|source| source.index < place.section);
        let passed = earlier.map(|source| source.length).sum::<u64>() + place.offset;
        passed * 100 / self.sources.iter().map(|source| source.length).sum::<u64>()
    }

    fn rows(&self, source: &LogSource<'_>, line: Range<u64>) -> Vec<(LogPosition, LogRow)> {
        let place = |row| LogPosition { section: source.index, offset: line.start, row };
        let title = (line.start == 0 && !source.title.is_empty()).then(|| LogRow::Title(source.title.to_owned()));
        let bytes = source.read(line.clone());
        let role = match (source.form, bytes.first()) {
            (LogForm::Raw, _) => None,
            (LogForm::Change { .. }, Some(b'+')) => Some(Role::Added),
            (LogForm::Change { .. }, Some(b'-')) => Some(Role::Removed),
            (LogForm::Change { .. } | LogForm::Aside, _) => Some(Role::Muted),
            (LogForm::Trouble, _) => Some(Role::Warning),
        };
        let text = wrap(&coloured(&bytes), self.size.width.into()).into_iter().map(|spans| match role {
            Some(role) => LogRow::Marked(role, spans.iter().map(|span| span.content.as_ref()).collect()),
            None => LogRow::Text(spans),
        });
        title.into_iter().chain(text).enumerate().map(|(row, content)| (place(row), content)).collect()
    }

    fn from(&self, place: LogPosition) -> impl Iterator<Item = (LogPosition, LogRow)> {
        let sources = self.sources.iter().filter(move |source| source.index >= place.section);
        let rows = sources.flat_map(move |source| {
            let line = |offset| (offset < source.length).then(|| source.line_at(offset));
            let first = line(if source.index == place.section { place.offset } else { 0 });
            std::iter::successors(first, move |last| line(last.end)).flat_map(|line| self.rows(source, line))
        });
        rows.skip_while(move |row| row.0 < place)
    }

    fn before(&self, place: LogPosition) -> impl Iterator<Item = (LogPosition, LogRow)> {
        let sources = self.sources.iter().rev().filter(move |source| source.index <= place.section);
        let rows = sources.flat_map(move |source| {
            let last = if source.index == place.section { place.offset } else { u64::MAX }.min(source.length - 1);
            let earlier = |line: &Range<u64>| line.start.checked_sub(1).map(|offset| source.line_at(offset));
            let lines = std::iter::successors(Some(source.line_at(last)), earlier);
            lines.flat_map(|line| self.rows(source, line).into_iter().rev())
        });
        rows.skip_while(move |row| row.0 >= place)
    }
}

/// The last lines of a log, for a page that quotes it.
pub fn tail(sections: &[LogSection], lines: u16) -> Vec<Words> {
    const LONGEST: u16 = 400;
    let page = LogReader::new(sections, Size::new(LONGEST, lines)).page(Anchor::End, 0);
    page.rows.iter().map(|(_, row)| row.words()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sections() -> Vec<LogSection> {
        let section = |title: &str, text: &str| LogSection::text(title, text);
        vec![section("out", "one\ntwo two\nthree\n"), section("nothing", ""), section("err", "four\ntwo")]
    }

    fn text(page: &LogPage) -> Vec<String> {
        let row = |(_, row): &(LogPosition, LogRow)| match row {
            LogRow::Title(title) => format!("[{title}]"),
            LogRow::Marked(_, text) => text.clone(),
            LogRow::Text(spans) => spans.iter().map(|span| span.content.as_ref()).collect(),
        };
        page.rows.iter().map(row).collect()
    }

    #[test]
    fn scrolling_goes_by_wrapped_rows_across_sections_and_stops_at_both_ends() {
        let sections = sections();
        let reader = LogReader::new(&sections, Size::new(5, 3));
        let top = Anchor::At(LogPosition::default());
        assert_eq!(text(&reader.page(top, -9)), ["[out]", "one", "two "]);
        assert_eq!(text(&reader.page(top, 3)), ["two", "three", "[err]"]);
        assert_eq!(text(&reader.page(top, 99)), ["[err]", "four", "two"]);
        assert_eq!(text(&reader.page(Anchor::End, 0)), ["[err]", "four", "two"]);
        assert_eq!(text(&reader.page(Anchor::End, -2)), ["two", "three", "[err]"]);
        assert_eq!((reader.page(top, 99).percent, reader.page(top, 3).percent), (None, Some(69)));
    }

    #[test]
    fn a_search_visits_each_matching_line_and_goes_round() {
        let sections = sections();
        let (reader, pattern) = (LogReader::new(&sections, Size::new(20, 3)), Regex::new("two").unwrap());
        let find = |start, direction| reader.find(&pattern, start, direction, || true).unwrap();
        let first = find(LogPosition::default(), Direction::Forward);
        let second = find(first.end, Direction::Forward);
        assert_eq!(
            [(first.start.section, first.start.offset), (second.start.section, second.start.offset)],
            [(0, 4), (2, 5)]
        );
        assert_eq!(find(second.end, Direction::Forward), first);
        assert_eq!(find(first.start, Direction::Backward), second);
    }
}
