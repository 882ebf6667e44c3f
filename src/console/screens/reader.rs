//! A page that is only to be read: how two runs differ, or the report of a lineage.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use crate::console::describe::sheets;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Canvas, Focus, Role, Words, Zone};
use crate::console::shell::{Commands, JobQueue, Screen};
use crate::console::widget::{Pager, Sheet};
use crate::ops::{Store, shown_path};
use crate::run::RunId;
use crate::view::{Comparison, RunView};
use crate::{ops, view};

type Author = Box<dyn FnOnce(&Store) -> ops::Result<Page> + Send>;

struct Page {
    subject: Words,
    sheet: Sheet,
    /// What it is, and its text.
    copy: (&'static str, String),
}

pub struct Reader {
    name: &'static str,
    author: Option<Author>,
    page: Option<Result<Page, String>>,
    pager: Pager,
}

/// The earlier of the two comes first. With no `other`, that is the last success.
pub fn comparison(run: RunId, other: Option<RunId>) -> Reader {
    Reader::new("Compare", move |store| {
        let other = other.map_or_else(|| store.last_success(&run), Ok)?;
        let mut states = [store.load(&other)?, store.load(&run)?];
        states.sort_by_key(|state| state.header.created_at);
        let [before, after] = &states;
        let sheet = Comparison::of(store, RunView::of(store, before)?, RunView::of(store, after)?)?.describe().into();
        let line = store.command("diff").args([&before.header.id, &after.header.id]).to_string();
        Ok(Page {
            subject: sheets::run_name(after) + format!(" with {}", before.header.id),
            sheet,
            copy: ("the command line", line),
        })
    })
}

pub fn report(run: RunId) -> Reader {
    Reader::new("Report", move |store| {
        let report = view::report(store, &run)?;
        let (markdown, mut sheet) = (report.markdown(), Sheet::default());
        let saved = store.save_report(&run, &markdown)?;
        sheet.heading(&report.title);
        sheet.line(report.opening.as_str());
        for table in report.tables.iter().filter(|table| !table.rows.is_empty()) {
            sheet.heading(table.title);
            for (first, rest) in table.rows.iter().filter_map(|row| row.split_first()) {
                let cells = rest.iter().map(|cell| Words::from(cell.trim().replace('\n', " ")));
                sheet.item(Role::Muted.say(format!("{first}  ")), Words::join(cells, " · "));
            }
        }
        Ok(Page { subject: format!("saved as {}", shown_path(&saved)).into(), sheet, copy: ("the report", markdown) })
    })
}

impl Reader {
    fn new(name: &'static str, author: impl FnOnce(&Store) -> ops::Result<Page> + Send + 'static) -> Self {
        Self { name, author: Some(Box::new(author)), page: None, pager: Pager::default() }
    }

    fn page(&self) -> Option<&Page> {
        self.page.as_ref()?.as_ref().ok()
    }
}

impl Screen for Reader {
    fn offer(&self, offers: &mut Offers) {
        offers.show(Action::Down, "scroll");
        offers.show_if(Action::Copy, "copy", require(self.page().is_some(), "there is nothing to copy"));
        offers.show(Action::Back, "back");
        offers.allow(Offers::SCROLLING);
    }

    fn act(&mut self, action: Action, commands: &mut Commands) {
        match (action, self.page()) {
            (Action::Back, _) => commands.close(),
            (Action::Copy, Some(Page { copy: (what, text), .. })) => commands.copy(what, text.clone()),
            _ => self.pager.act(action),
        }
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        let [title, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
        let subject = self.page().map(|page| page.subject.clone()).unwrap_or_default();
        canvas.put(title.inner(Margin::new(1, 0)), &(Role::Strong.say(self.name) + " " + subject));
        let inside = canvas.panel(body, self.name, Focus::Here).inner(Margin::new(1, 0));
        let mut other = Sheet::default();
        match &self.page {
            Some(Ok(page)) => self.pager.draw(canvas, inside, &page.sheet),
            Some(Err(trouble)) => other.error(trouble),
            None => other.note("loading…"),
        }
        Pager::default().draw(canvas, inside, &other);
        canvas.footnote(body, self.pager.position());
    }

    fn refresh(&mut self, commands: &mut Commands) {
        if let Some(author) = self.author.take() {
            commands.attempt(JobQueue::Think, author, |reader: &mut Self, page, _| reader.page = Some(page));
        }
    }

    fn is_loading(&self) -> bool {
        // Keys that scroll wait until the page has been laid out.
        self.page.is_none() || (self.page().is_some() && self.pager.unread().is_none())
    }

    fn pick(&mut self, _: Zone, _: usize, _: &mut Commands) {}
}
