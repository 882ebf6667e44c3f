//! The log pane. It holds one page, and describes the reading that it needs as errands for another thread.

use std::ops::Range;
use std::sync::Arc;

use ratatui::layout::{Rect, Size};
use ratatui::text::Span;
use regex::bytes::{Regex, RegexBuilder};
use unicode_width::UnicodeWidthStr;

use super::page::{Anchor, Direction, LogPage, LogPosition, LogReader, LogRow};
use crate::console::keys::Action;
use crate::console::look::{Canvas, Role, Words};
use crate::console::widget::distance;
use crate::ops::LogSection;

/// Rows shown above a match.
const LEAD_IN: isize = 2;

#[derive(Default)]
pub struct LogView {
    sections: Arc<[LogSection]>,
    page: LogPage,
    anchor: Anchor,
    /// Rows that were asked for and not yet read.
    scroll: isize,
    size: Size,
    reading: LogRequest,
    search: Option<Search>,
    /// An errand holds a weak reference to this, and gives up when it is gone or replaced.
    ticket: Arc<()>,
}

#[derive(Clone, Copy, PartialEq, Default)]
enum LogRequest {
    #[default]
    Done,
    Wanted,
    Under,
    /// Something changed while a read was under way, so another must follow it.
    Outdated,
}

struct Search {
    text: String,
    pattern: Regex,
    progress: SearchProgress,
}

#[derive(Clone, PartialEq)]
enum SearchProgress {
    Wanted(LogPosition, Direction),
    Under,
    Found(Range<LogPosition>),
    NotFound,
}

/// What an errand brings back.
pub struct Delivery {
    ticket: std::sync::Weak<()>,
    page: LogPage,
    outcome: SearchOutcome,
}

enum SearchOutcome {
    Read { from: Anchor, scroll: isize },
    Searched(Option<Range<LogPosition>>),
}

impl LogView {
    pub fn show(&mut self, sections: Vec<LogSection>) {
        if *self.sections != *sections {
            self.sections = sections.into();
        }
        self.reread();
    }

    /// For sections that are not those before with more at their end.
    pub fn replace(&mut self, sections: Vec<LogSection>) {
        self.sections = sections.into();
        self.jump(Anchor::End);
    }

    /// Looks at the files again, which may have grown.
    pub fn reread(&mut self) {
        self.reading = match self.reading {
            LogRequest::Done | LogRequest::Wanted => LogRequest::Wanted,
            LogRequest::Under | LogRequest::Outdated => LogRequest::Outdated,
        };
    }

    pub fn act(&mut self, action: Action) {
        match (action, distance(action, self.size.height)) {
            (Action::Top, _) => self.jump(Anchor::At(LogPosition::default())),
            (Action::Bottom, _) => self.jump(Anchor::End),
            (Action::NextMatch, _) => self.seek(Direction::Forward),
            (Action::PreviousMatch, _) => self.seek(Direction::Backward),
            (_, Some(rows)) => {
                self.scroll += rows;
                self.reread();
            }
            _ => {}
        }
    }

    /// Searches for the text as it stands, in either case unless it has a capital. No text ends the search.
    pub fn search(&mut self, text: &str) {
        let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(text == text.to_lowercase()).build();
        let search = |pattern| Search { text: text.to_owned(), pattern, progress: SearchProgress::NotFound };
        self.search = pattern.ok().filter(|_| !text.is_empty()).map(search);
        self.seek(Direction::Forward);
    }

    pub fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.page.rows.is_empty()
    }

    pub fn visible_text(&self) -> String {
        self.page.rows.iter().map(|(_, row)| plain(row) + "\n").collect()
    }

    /// The reading that is needed now, if there is any.
    pub fn errand(&mut self) -> Option<Box<dyn FnOnce() -> Delivery + Send>> {
        if self.reading != LogRequest::Wanted || self.size.height == 0 {
            return None;
        }
        self.reading = LogRequest::Under;
        let (sections, size, ticket) = (Arc::clone(&self.sections), self.size, Arc::downgrade(&self.ticket));
        let (from, scroll) = (self.anchor, self.scroll);
        if let Some(search) = &mut self.search
            && let SearchProgress::Wanted(start, direction) = search.progress
        {
            search.progress = SearchProgress::Under;
            let pattern = search.pattern.clone();
            return Some(Box::new(move || {
                let reader = LogReader::new(&sections, size);
                let found = reader.find(&pattern, start, direction, || ticket.strong_count() > 0);
                let (anchor, scroll) = found.as_ref().map_or((from, 0), |found| (Anchor::At(found.start), -LEAD_IN));
                Delivery { page: reader.page(anchor, scroll), ticket, outcome: SearchOutcome::Searched(found) }
            }));
        }
        let outcome = SearchOutcome::Read { from, scroll };
        Some(Box::new(move || Delivery { page: LogReader::new(&sections, size).page(from, scroll), ticket, outcome }))
    }

    /// Whether the delivery changed what the pane shows.
    pub fn receive(&mut self, Delivery { ticket, page, outcome }: Delivery) -> bool {
        if !ticket.ptr_eq(&Arc::downgrade(&self.ticket)) {
            return false;
        }
        self.reading = if self.reading == LogRequest::Outdated { LogRequest::Wanted } else { LogRequest::Done };
        let top = page.rows.first().map_or(Anchor::End, |row| Anchor::At(row.0));
        let was_search = matches!(outcome, SearchOutcome::Searched(_));
        match outcome {
            SearchOutcome::Read { from, scroll } => {
                self.scroll -= scroll;
                // Scrolling down to the end takes up following again.
                let follows = page.percent.is_none() && (from == Anchor::End || scroll > 0);
                self.anchor = if follows { Anchor::End } else { top };
            }
            SearchOutcome::Searched(found) => {
                self.anchor = if found.is_some() { top } else { self.anchor };
                if let Some(search) = &mut self.search {
                    search.progress = found.map_or(SearchProgress::NotFound, SearchProgress::Found);
                }
            }
        }
        std::mem::replace(&mut self.page, page) != self.page || was_search
    }

    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        if std::mem::replace(&mut self.size, area.as_size()) != self.size {
            self.reread();
        }
        for ((_, row), place) in self.page.rows.iter().zip(area.rows()) {
            canvas.put(place, &row.words());
            let Some(search) = &self.search else { continue };
            let text = plain(row);
            for found in search.pattern.find_iter(text.as_bytes()) {
                let [start, end] = [found.start(), found.end()].map(|at| text.get(..at).map_or(0, str::width) as u16);
                let lit = Rect { x: place.x + start, width: end.saturating_sub(start), ..place };
                canvas.paint(lit.intersection(place), Role::Match);
            }
        }
    }

    /// For the panel's border: the search, and the place in the log.
    pub fn position(&self) -> Words {
        let search = self.search.as_ref().map(|Search { text, progress, .. }| match progress {
            SearchProgress::Wanted(..) | SearchProgress::Under => Role::Muted.say(format!("searching for {text}…")),
            SearchProgress::Found(_) => Role::Muted.say(format!("/{text}")),
            SearchProgress::NotFound => Role::Warning.say(format!("no match for {text}")),
        });
        let place = self
            .page
            .percent
            .map(|percent| Role::Muted.say(format!("{percent}% ")) + Words::hint(Action::Bottom, "end"));
        Words::join(search.into_iter().chain(place), "  ")
    }

    fn jump(&mut self, anchor: Anchor) {
        self.anchor = anchor;
        self.abandon_errand();
        self.search.take_if(|search| search.progress == SearchProgress::Under);
    }

    fn seek(&mut self, direction: Direction) {
        self.abandon_errand();
        let Some(search) = &mut self.search else { return };
        let is_in_view = |place: LogPosition| self.page.rows.iter().any(|row| row.0 == place);
        let start = match (&search.progress, direction) {
            (SearchProgress::Found(found), Direction::Forward) if is_in_view(found.start) => found.end,
            (SearchProgress::Found(found), Direction::Backward) if is_in_view(found.start) => found.start,
            _ => self.page.rows.first().map_or(LogPosition::default(), |row| row.0),
        };
        search.progress = SearchProgress::Wanted(start, direction);
    }

    fn abandon_errand(&mut self) {
        (self.ticket, self.scroll, self.reading) = (Arc::default(), 0, LogRequest::Wanted);
    }
}

fn plain(row: &LogRow) -> String {
    match row {
        LogRow::Title(_) => String::new(),
        LogRow::Marked(_, text) => text.clone(),
        LogRow::Text(spans) => spans.iter().map(|Span { content, .. }| content.as_ref()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn settle(view: &mut LogView) -> String {
        while let Some(errand) = view.errand() {
            view.receive(errand());
        }
        view.visible_text()
    }

    #[test]
    fn a_growing_log_is_followed_only_from_its_end() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut view = LogView { size: Size::new(20, 2), ..LogView::default() };
        view.show(vec![LogSection { file: Some(file.path().to_owned()), ..LogSection::default() }]);
        let mut grow = |view: &mut LogView, text: &str| {
            file.write_all(text.as_bytes()).unwrap();
            view.reread();
            settle(view)
        };
        assert_eq!(grow(&mut view, "1\n2\n3\n"), "2\n3\n");
        view.act(Action::Up);
        assert_eq!(settle(&mut view), "1\n2\n");
        assert_eq!(grow(&mut view, "4\n"), "1\n2\n");
        view.act(Action::Down);
        let under_way = view.errand().unwrap();
        view.act(Action::Down);
        view.receive(under_way());
        assert_eq!(settle(&mut view), "3\n4\n", "a key during a read is not lost");
        assert_eq!(grow(&mut view, "5\n"), "4\n5\n");
    }
}
