//! The home screen: its tabs, and which pane gets a key.

use crate::run::NextStep;
use std::env;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::inbox::Inbox;
use super::policies::Policies;
use super::runs::Runs;
use super::workflows::{self, Workflows};
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone};
use crate::console::screens::verbs;
use crate::console::shell::{Commands, Destination, Errand, JobQueue, Notice, Screen, SelectedTask};
use crate::console::widget::{Pager, Sheet};
use crate::ops::{self, InboxItem, Store, Summary, shown_path};
use crate::run::{Need, RunId};

/// Runs are read this many at first, and twice as many each time that the selection nears the end.
const FIRST_PAGE: usize = 100;
const NEAR_THE_END: usize = 20;
const INBOX_LIMIT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pane {
    Inbox,
    Runs,
    Workflows,
    Policies,
}

const TABS: [(Pane, Action, &str); 4] = [
    (Pane::Inbox, Action::Inbox, "Inbox"),
    (Pane::Runs, Action::Runs, "Runs"),
    (Pane::Workflows, Action::Workflows, "Workflows"),
    (Pane::Policies, Action::Policies, "Policies"),
];

pub struct Home {
    store: Store,
    tab: Pane,
    /// The tab's own pane, but for the inbox's tab, which has the runs too.
    focus: Pane,
    inbox: Inbox,
    runs: Runs,
    workflows: Workflows,
    policies: Policies,
    /// In lower case.
    filter: String,
    limit: usize,
    /// How the last reading of the ledger went. Nothing until there has been one.
    reading: Option<Result<(), String>>,
    first_selected: Option<RunId>,
}

impl Home {
    pub fn new(store: Store, first_selected: Option<RunId>) -> Self {
        let (inbox, runs, workflows, policies, filter, reading) = Default::default();
        let (tab, focus, limit) = (Pane::Inbox, Pane::Inbox, FIRST_PAGE);
        Self { store, tab, focus, inbox, runs, workflows, policies, filter, limit, reading, first_selected }
    }

    fn selected_run(&self) -> Option<&Summary> {
        match self.focus {
            Pane::Inbox => self.inbox.selected().map(|item| &item.run),
            Pane::Runs => self.runs.selected(),
            Pane::Workflows | Pane::Policies => None,
        }
    }

    fn read_runs(&mut self, commands: &mut Commands) {
        let limit = self.limit;
        let read = move |store: &Store| Ok((store.inbox(INBOX_LIMIT)?, store.runs(limit)?));
        commands.attempt(JobQueue::Read, read, |home: &mut Self, read, commands| {
            home.reading = Some(read.map(|(items, runs)| {
                home.runs.show(runs, &home.filter);
                home.take_inbox(items, commands);
            }));
        });
    }

    fn selected_hook(&self) -> Option<&str> {
        self.inbox.selected().filter(|_| self.focus == Pane::Inbox)?.alert.as_deref()
    }

    fn take_inbox(&mut self, items: Vec<InboxItem>, commands: &mut Commands) {
        if let Some(new) = self.inbox.news_in(&items).filter(|_| self.reading.is_some()) {
            commands.errand(Errand::Notify(format!("{}: {}", new.run.name, new.attention.text)));
        }
        self.inbox.show(items, &self.filter);
        if let Some(run) = self.first_selected.take() {
            _ = self.inbox.select(&run);
        }
        if self.focus == Pane::Inbox && self.inbox.total() == 0 && self.runs.total() > 0 {
            self.focus = Pane::Runs;
        }
    }

    fn turn_to(&mut self, tab: Pane, commands: &mut Commands) {
        (self.tab, self.focus) = (tab, tab);
        self.filter("");
        if tab == Pane::Workflows {
            let find = |_: &Store| ops::find_workflows(&env::current_dir().unwrap_or_default());
            commands.job(JobQueue::Think, find, |home: &mut Self, files, _| home.workflows.show(files, &home.filter));
        }
        self.refresh(commands);
    }

    fn open_selected(&self, commands: &mut Commands) {
        let route = match self.focus {
            Pane::Workflows => self.workflows.selected().cloned().map(Destination::Launch),
            Pane::Policies => self.policies.selected().map(Destination::Promote),
            Pane::Inbox | Pane::Runs => self.selected_run().map(|run| Destination::Run(run.id.clone())),
        };
        if let Some(route) = route {
            commands.open(route);
        }
    }

    /// On the inbox's tab, up and down run on from one pane into the other.
    fn step(&mut self, action: Action) {
        let is_at_foot = self.inbox.cursor.index + 1 >= self.inbox.len();
        match (self.focus, action) {
            (Pane::Inbox, Action::Down) if is_at_foot && self.runs.selected().is_some() => self.focus = Pane::Runs,
            (Pane::Runs, Action::Up)
                if self.tab == Pane::Inbox && self.runs.position().0 == 0 && self.inbox.len() > 0 =>
            {
                self.focus = Pane::Inbox;
            }
            (Pane::Inbox, _) => self.inbox.act(action),
            (Pane::Runs, _) => self.runs.act(action),
            (Pane::Workflows, _) => self.workflows.act(action),
            (Pane::Policies, _) => self.policies.act(action),
        }
    }

    fn dismiss(run: RunId, commands: &mut Commands) {
        let work = move |store: &Store| store.dismiss(&run);
        commands.attempt(JobQueue::Write, work, |_: &mut Self, result, commands| {
            commands.say(result.map_or_else(Notice::Failed, |()| Notice::Done("dismissed".to_owned())));
        });
    }

    fn draw_tabs(&self, canvas: &mut Canvas<'_>, row: Rect) {
        let filter =
            Some(&self.filter).filter(|text| !text.is_empty()).map(|text| Role::Warning.say(format!("/{text}")));
        let row = canvas.put_right(row.inner(Margin::new(1, 0)), &filter.unwrap_or_default());
        let tab = |(tab, action, name): (Pane, Action, &str)| {
            let count = Some(self.inbox.total()).filter(|count| tab == Pane::Inbox && *count > 0);
            let name = count.map_or(name.to_owned(), |count| {
                format!("{name} ({count}{})", if count >= INBOX_LIMIT { "+" } else { "" })
            });
            (Words::key(action) + Words::tab(&name, Focus::on(tab, self.tab)), ClickTarget::Do(action))
        };
        let title = (row.width >= 60).then(|| (Role::Strong.say("omatui "), ClickTarget::Do(Action::Inbox)));
        canvas.put_targets(row, 1 + u16::from(row.width >= 60), title.into_iter().chain(TABS.map(tab)));
    }

    fn draw_start(&self, canvas: &mut Canvas<'_>, area: Rect) {
        let mut sheet = Sheet::default();
        match &self.reading {
            Some(Err(trouble)) => sheet.error(trouble),
            Some(Ok(())) => {
                sheet.line("Nothing has run here yet.");
                sheet.gap();
                sheet.item(Words::key(Action::NewRun) + "  ", "starts one of the workflows under this folder");
                sheet.gap();
                sheet.line("Or, from the shell:");
                let typed = |step| Role::Command.say(format!("  {}   ", self.store.command_for(&step)));
                sheet.item(typed(NextStep::Init), "writes a workflow to start from");
                sheet.item(typed(NextStep::Demo), "opens runs that failed, crashed and wait for review");
            }
            None => {}
        }
        let inside = canvas.panel(area, "Runs", Focus::Here).inner(Margin::new(2, 1));
        Pager::default().draw(canvas, inside, sheet);
    }
}

impl Screen for Home {
    fn offer(&self, offers: &mut Offers) {
        let run = self.selected_run();
        let need = run.and_then(|run| run.attention.as_ref()).map(|attention| attention.need);
        if self.selected_hook().is_some() {
            offers.show(Action::Review, "review");
            offers.allow([Action::Accept, Action::Dismiss]);
        } else if let Some(run) = run {
            verbs::offer(offers, run.status, need.as_slice());
        }
        match self.focus {
            Pane::Inbox | Pane::Runs => {
                offers.show_if(Action::Accept, "open", require(run.is_some(), "no run is selected"));
                offers.show(Action::NewRun, "new run");
            }
            Pane::Workflows => offers.show_if(
                Action::Accept,
                "start",
                require(self.workflows.selected().is_some(), "there is no workflow"),
            ),
            Pane::Policies => self.policies.offer(offers),
        }
        if self.focus == Pane::Runs {
            offers.allow([Action::Left, Action::Right, Action::Toggle]);
        }
        let is_failure = self.focus == Pane::Inbox && need >= Some(Need::Escalation);
        offers.show_if(Action::Dismiss, "dismiss", require(is_failure, "select a failure in the inbox"));
        offers.show(Action::Search, "filter");
        if !self.filter.is_empty() {
            offers.show(Action::Back, "clear");
        }
        offers.allow(TABS.map(|tab| tab.1).into_iter().chain(Offers::SCROLLING));
        offers.allow([Action::NewRun, Action::NextPane, Action::PreviousPane, Action::Copy]);
    }

    fn act(&mut self, action: Action, commands: &mut Commands) {
        if let Some(id) =
            self.selected_hook().filter(|_| matches!(action, Action::Review | Action::Accept | Action::Dismiss))
        {
            return commands.open(Destination::Hook(id.to_owned()));
        }
        let run = self.selected_run();
        let subject = run.map(|run| SelectedTask {
            run: run.id.clone(),
            task: run.attention.as_ref().and_then(|it| it.task.clone()),
        });
        if let Some(route) = subject.clone().and_then(|subject| verbs::route(action, subject)) {
            return commands.open(route);
        }
        if let Some((tab, ..)) = TABS.into_iter().find(|tab| tab.1 == action) {
            return self.turn_to(tab, commands);
        }
        match (action, self.tab, self.focus) {
            (Action::Accept | Action::Promote, ..) => self.open_selected(commands),
            (Action::Rollback, ..) => commands.open(Destination::Rollback),
            (Action::NewRun, ..) => self.turn_to(Pane::Workflows, commands),
            (Action::Dismiss, ..) if let Some(subject) = &subject => Self::dismiss(subject.run.clone(), commands),
            (Action::Back, ..) => self.filter(""),
            (Action::Copy, _, Pane::Workflows) if let Some(it) = self.workflows.selected() => {
                commands.copy("the path", shown_path(it))
            }
            (Action::Copy, _, Pane::Policies) if let Some(it) = self.policies.selected() => {
                commands.copy("the signature", it)
            }
            (Action::Copy, ..) if let Some(subject) = &subject => {
                commands.copy("the run's id", subject.run.to_string())
            }
            (Action::Copy | Action::Dismiss, ..) => {}
            (Action::NextPane, Pane::Inbox, Pane::Inbox) => self.focus = Pane::Runs,
            (Action::NextPane | Action::PreviousPane, Pane::Inbox, Pane::Runs) if self.inbox.len() > 0 => {
                self.focus = Pane::Inbox
            }
            (Action::NextPane, tab, _) => self.turn_to(TABS[(tab as usize + 1) % TABS.len()].0, commands),
            (Action::PreviousPane, tab, _) => {
                self.turn_to(TABS[(tab as usize + TABS.len() - 1) % TABS.len()].0, commands)
            }
            _ => {
                self.step(action);
                let (at, rows) = self.runs.position();
                if at + NEAR_THE_END >= rows && self.runs.total() >= self.limit {
                    self.limit *= 2;
                    self.read_runs(commands);
                }
            }
        }
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        let [tabs, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
        self.draw_tabs(canvas, tabs);
        match self.tab {
            Pane::Workflows => self.workflows.draw(canvas, body, &self.store),
            Pane::Policies => self.policies.draw(canvas, body),
            _ if self.runs.total() == 0 || self.reading != Some(Ok(())) => self.draw_start(canvas, body),
            Pane::Runs => self.runs.draw(canvas, body, Focus::Here),
            Pane::Inbox => {
                let height = (self.inbox.len().clamp(1, usize::from(body.height / 2)) + 2) as u16;
                let [inbox, runs] = Layout::vertical([Length(height), Fill(1)]).areas(body);
                self.inbox.draw(canvas, inbox, Focus::on(Pane::Inbox, self.focus));
                self.runs.draw(canvas, runs, Focus::on(Pane::Runs, self.focus));
            }
        }
    }

    fn refresh(&mut self, commands: &mut Commands) {
        self.read_runs(commands);
        if self.tab == Pane::Policies {
            commands.attempt(JobQueue::Think, Policies::read, |home: &mut Self, read, _| {
                home.policies.show(read, &home.filter)
            });
        }
    }

    fn is_loading(&self) -> bool {
        match self.tab {
            Pane::Inbox | Pane::Runs => self.reading.is_none(),
            Pane::Workflows => !self.workflows.is_known(),
            Pane::Policies => !self.policies.is_known(),
        }
    }

    /// A click selects, and a click on what is selected opens it.
    fn pick(&mut self, _: Zone, index: usize, commands: &mut Commands) {
        let was_selected = match self.focus {
            Pane::Inbox => std::mem::replace(&mut self.inbox.cursor.index, index) == index,
            Pane::Runs => self.runs.click(index),
            Pane::Workflows => std::mem::replace(&mut self.workflows.cursor.index, index) == index,
            Pane::Policies => std::mem::replace(&mut self.policies.cursor.index, index) == index,
        };
        if was_selected {
            self.open_selected(commands);
        }
    }

    fn point(&mut self, zone: Zone) {
        if self.tab == Pane::Inbox {
            self.focus = if zone == Zone::Inbox { Pane::Inbox } else { Pane::Runs };
        }
    }

    fn keep_watch(&mut self, commands: &mut Commands) {
        self.read_runs(commands);
    }

    fn settle(&mut self, commands: &mut Commands) {
        let is_new = |file: &&_| self.workflows.summary.as_ref().is_none_or(|(asked, _)| asked != *file);
        let Some(file) = self.workflows.selected().filter(is_new).cloned() else { return };
        self.workflows.summary = Some((file.clone(), Sheet::default()));
        let work = move |_: &Store| (workflows::summary(&file), file);
        commands.job(JobQueue::Think, work, |home: &mut Self, (sheet, file), _| {
            if let Some(summary) = home.workflows.summary.as_mut().filter(|summary| summary.0 == file) {
                summary.1 = sheet;
            }
        });
    }

    fn filter(&mut self, text: &str) {
        self.filter = text.to_lowercase();
        self.inbox.sift(&self.filter);
        self.runs.sift(&self.filter);
        self.workflows.sift(&self.filter);
        self.policies.sift(&self.filter);
    }

    /// A filter that is accepted goes through every run, not only those that have been read.
    fn search(&mut self, text: &str, commands: &mut Commands) {
        self.filter(text);
        self.limit = if text.is_empty() { FIRST_PAGE } else { usize::MAX };
        self.read_runs(commands);
        if self.focus == Pane::Inbox && self.inbox.len() == 0 {
            self.focus = Pane::Runs;
        }
    }
}
