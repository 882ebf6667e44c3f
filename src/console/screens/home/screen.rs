//! The home screen: its tabs, its search, and what each key does to the selected or the marked rows.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::board::Board;
use super::marks::{self, Marks, Target};
use super::policies::Policies;
use super::reading::{Reading, Request};
use super::runs::Runs;
use super::workflows::{self, Workflows};
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone, format};
use crate::console::screens::overview::{OverviewPane, Subject};
use crate::console::screens::verbs;
use crate::console::shell::{Commands, Destination, Errand, JobQueue, Notice, Screen};
use crate::console::widget::{Pager, Sheet, is_wide, list_and_preview};
use crate::ops::{self, InboxItem, Pulse, Store, Upcoming, shown_path};
use crate::run::{Need, NextStep, RunId};

/// Runs are read this many at first, and twice as many each time that the selection nears the end.
const FIRST_PAGE: usize = 100;
const NEAR_THE_END: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tab {
    Inbox,
    Runs,
    Workflows,
    Policies,
}

const TABS: [(Tab, Action, &str); 4] = [
    (Tab::Inbox, Action::Inbox, "Inbox"),
    (Tab::Runs, Action::Runs, "Runs"),
    (Tab::Workflows, Action::Workflows, "Workflows"),
    (Tab::Policies, Action::Policies, "Policies"),
];

pub struct Home {
    store: Store,
    tab: Tab,
    board: Board,
    runs: Runs,
    workflows: Workflows,
    policies: Policies,
    overview: OverviewPane,
    marks: Marks,
    request: Request,
    /// What the lists show. Nothing until the ledger has been read.
    shown: Option<Result<Shown, String>>,
    /// The search line is open, so its keys wait for no answer.
    is_typing: bool,
    first_selected: Option<RunId>,
}

struct Shown {
    request: Request,
    pulse: Option<Pulse>,
    inbox: Vec<InboxItem>,
    inbox_size: Option<String>,
    is_cut: bool,
    is_empty: bool,
}

impl Home {
    pub fn new(store: Store, first_selected: Option<RunId>) -> Self {
        let (board, runs, workflows, policies, overview, marks, shown) = Default::default();
        let request = Request { search: String::new(), limit: FIRST_PAGE };
        Self {
            store,
            tab: Tab::Inbox,
            board,
            runs,
            workflows,
            policies,
            overview,
            marks,
            request,
            shown,
            is_typing: false,
            first_selected,
        }
    }

    fn shown(&self) -> Option<&Shown> {
        self.shown.as_ref()?.as_ref().ok()
    }

    fn selected(&self) -> Vec<Target> {
        match self.tab {
            Tab::Inbox => self.board.selected(),
            Tab::Runs => self.runs.selected().map(Target::from).into_iter().collect(),
            Tab::Workflows | Tab::Policies => Vec::new(),
        }
    }

    fn has_runs(&self) -> bool {
        matches!(self.tab, Tab::Inbox | Tab::Runs)
    }

    /// What a verb applies to.
    fn targets(&self) -> Vec<Target> {
        if self.marks.0.is_empty() || !self.has_runs() { self.selected() } else { self.marks.0.clone() }
    }

    fn schedule(&self) -> Option<&Upcoming> {
        self.board.schedule().filter(|_| self.tab == Tab::Inbox)
    }

    /// The two runs to compare, of which the second is the last success if there is none.
    fn pair(&self) -> Result<(RunId, Option<RunId>), &'static str> {
        let selected = self.selected().into_iter().next().filter(|it| it.alert.is_none()).map(|it| it.run);
        match (&self.marks.0[..], selected) {
            ([one, other], _) => Ok((one.run.clone(), Some(other.run.clone()))),
            ([] | [_], Some(run)) => {
                Ok((run.clone(), self.marks.0.first().map(|it| it.run.clone()).filter(|it| *it != run)))
            }
            _ => Err("select a run, and mark at most one other"),
        }
    }

    /// Reads nothing more than the ledger's pulse while that stays as it was.
    fn read(&mut self, commands: &mut Commands) {
        let request =
            if self.has_runs() { self.request.clone() } else { Request { search: String::new(), limit: FIRST_PAGE } };
        let seen = self.shown().filter(|it| it.request == request).and_then(|it| it.pulse.clone());
        let read = move |store: &Store| {
            let pulse = store.pulse().ok();
            let reading = (pulse.is_none() || pulse != seen).then(|| Reading::of(store, &request)).transpose()?;
            Ok(reading.map(|reading| (request, pulse, reading)))
        };
        commands.attempt(JobQueue::Read, read, |home: &mut Self, read, commands| match read {
            Ok(Some((request, pulse, reading))) => home.show(request, pulse, reading, commands),
            Ok(None) => commands.skip_frame(),
            Err(trouble) => home.shown = Some(Err(trouble)),
        });
    }

    fn show(&mut self, request: Request, pulse: Option<Pulse>, reading: Reading, commands: &mut Commands) {
        let key = |it: &InboxItem| (it.run.id.clone(), it.attention.need, it.attention.text.clone());
        let is_new = |new: &&InboxItem| {
            self.shown()
                .is_some_and(|shown| shown.inbox.iter().all(|old| old.run.id != new.run.id || key(old) != key(new)))
        };
        if let Some(new) = reading.inbox.iter().find(is_new) {
            commands.errand(Errand::Notify(format!("{}: {}", new.run.name, new.attention.text)));
        }
        if self.shown().is_some_and(|shown| shown.request.search != request.search) {
            self.board.rewind();
            self.runs = Runs::default();
        }
        self.board.show(&reading);
        self.first_selected.take().iter().for_each(|run| self.board.select(run));
        self.overview.outdate();
        let is_empty = request.search.is_empty()
            && reading.runs.is_empty()
            && reading.inbox.is_empty()
            && reading.upcoming.is_empty();
        let (inbox_size, is_cut) = (reading.inbox_size(), reading.runs.len() >= request.limit);
        self.runs.show(reading.runs);
        self.shown = Some(Ok(Shown { request, pulse, inbox: reading.inbox, inbox_size, is_cut, is_empty }));
    }

    fn turn_to(&mut self, tab: Tab, commands: &mut Commands) {
        let had_runs = self.has_runs();
        if std::mem::replace(&mut self.tab, tab) != tab {
            self.runs.come_into_view();
        }
        if !(had_runs && self.has_runs()) {
            self.set_search("", commands);
        }
        if tab == Tab::Workflows {
            commands.job(JobQueue::Think, workflows::find, |home: &mut Self, files, _| {
                home.workflows.show(files, &home.request.search.to_lowercase());
            });
        }
        self.refresh(commands);
    }

    fn set_search(&mut self, text: &str, commands: &mut Commands) {
        self.request = Request { search: text.to_owned(), limit: FIRST_PAGE };
        self.workflows.sift(&text.to_lowercase());
        self.policies.sift(&text.to_lowercase());
        self.read(commands);
    }

    fn open_selected(&mut self, commands: &mut Commands) {
        let route = match (self.tab, &self.selected()[..]) {
            (Tab::Workflows, _) => self.workflows.selected().cloned().map(Destination::Launch),
            (Tab::Policies, _) => self.policies.selected().map(Destination::Promote),
            (_, []) => self.schedule().map(|it| Destination::Launch(it.file.clone())),
            (_, hooks @ [Target { alert: Some(_), .. }, ..]) => marks::route(Action::Review, hooks),
            (_, [first, ..]) => Some(Destination::Run(first.run.clone())),
        };
        route.into_iter().for_each(|route| commands.open(route));
    }

    fn step(&mut self, action: Action, commands: &mut Commands) {
        match self.tab {
            Tab::Inbox => self.board.act(action),
            Tab::Runs => self.runs.act(action),
            Tab::Workflows => self.workflows.act(action),
            Tab::Policies => self.policies.act(action),
        }
        let is_near = match self.tab {
            Tab::Runs => self.runs.cursor.index + NEAR_THE_END >= self.runs.len(),
            tab => tab == Tab::Inbox && self.board.is_near_the_end(NEAR_THE_END),
        };
        if is_near && self.shown().is_some_and(|it| it.is_cut && it.request == self.request) {
            self.request.limit *= 2;
            self.read(commands);
        }
    }

    /// Where a verb leads. A run that waits for many approvals has them reviewed together.
    fn route(&self, action: Action) -> Option<Destination> {
        let is_many = |it: &Target| {
            it.need() == Some(Need::Review) && it.attention.iter().flat_map(|it| &it.cause).any(|it| it.count > 1)
        };
        match (action, &self.targets()[..]) {
            (Action::Compare, _) => self.pair().ok().map(|(run, other)| Destination::Compare(run, other)),
            (Action::RunSlot, _) => {
                self.schedule().and_then(|it| Some(Destination::RunSlot(it.file.clone(), it.unrun_slot(ops::now())?)))
            }
            (_, []) => None,
            (_, [one]) if one.alert.is_none() && !(action == Action::Review && is_many(one)) => {
                verbs::route(action, one.selected())
            }
            (_, several) => marks::route(action, several),
        }
    }

    fn dismiss(run: RunId, commands: &mut Commands) {
        let work = move |store: &Store| store.dismiss(&run, None);
        commands.attempt(JobQueue::Write, work, |home: &mut Self, result, commands| {
            home.marks = Marks::default();
            commands
                .say(result.map_or_else(Notice::Failed, |()| {
                    Notice::Done("dismissed; it is still among the runs".to_owned())
                }));
        });
    }

    fn copy(&self, commands: &mut Commands) {
        match (self.tab, &self.targets()[..]) {
            (Tab::Workflows, _) if let Some(it) = self.workflows.selected() => {
                commands.copy("the path", shown_path(it))
            }
            (Tab::Policies, _) if let Some(it) = self.policies.selected() => commands.copy("the signature", it),
            (_, []) => {}
            (_, [one]) => commands.copy("the run's id", one.run.to_string()),
            (_, several) => {
                commands.copy("the runs' ids", Vec::from_iter(several.iter().map(|it| it.run.as_str())).join(" "))
            }
        }
    }

    fn draw_tabs(&self, canvas: &mut Canvas<'_>, row: Rect) {
        let search = Some(&self.request.search).filter(|text| !text.is_empty()).map(|text| format!("/{text}"));
        let marked = self.marks.0.first().filter(|_| self.has_runs()).map(|_| format!("{} marked", self.marks.0.len()));
        let state = Words::join(search.into_iter().chain(marked).map(|text| Role::Warning.say(text)), "  ");
        let clock = Role::Muted.say(format::clock(canvas.now, canvas.now));
        let row = canvas
            .put_right(row.inner(Margin::new(1, 0)), &if state.is_empty() && row.width >= 72 { clock } else { state });
        let tab = |(tab, action, name): (Tab, Action, &str)| {
            let size = self.shown().and_then(|it| it.inbox_size.as_ref()).filter(|_| tab == Tab::Inbox);
            let name = size.map_or(name.to_owned(), |size| format!("{name} ({size})"));
            (Words::key(action) + Words::tab(&name, Focus::on(tab, self.tab)), ClickTarget::Do(action))
        };
        let title = (row.width >= 60).then(|| (Role::Strong.say("omatui "), ClickTarget::Do(Action::Inbox)));
        canvas.put_targets(row, 1 + u16::from(row.width >= 60), title.into_iter().chain(TABS.map(tab)));
    }

    fn draw_start(&self, canvas: &mut Canvas<'_>, area: Rect) {
        let mut sheet = Sheet::default();
        match &self.shown {
            Some(Err(trouble)) => sheet.error(trouble),
            Some(Ok(_)) => {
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
        Pager::default().draw(canvas, inside, &sheet);
    }
}

impl Screen for Home {
    fn offer(&self, offers: &mut Offers) {
        let (selected, targets) = (self.selected(), self.targets());
        let is_in_inbox = self.tab == Tab::Inbox && self.board.is_on_inbox();
        // In the inbox, the key that compares elsewhere dismisses.
        let can_dismiss = is_in_inbox && targets.iter().any(|it| it.need() >= Some(Need::Escalation));
        let mut verbs = Offers::default();
        match &targets[..] {
            [] => {}
            [one] if one.alert.is_none() => {
                let others = self.overview.needs().filter(|_| selected == targets).unwrap_or_default();
                verbs::offer(
                    &mut verbs,
                    one.status,
                    &Vec::from_iter(one.need().into_iter().chain(others.iter().copied())),
                );
            }
            several => marks::offer(&mut verbs, several),
        }
        offers.take(verbs, Action::Compare);
        match self.tab {
            Tab::Inbox | Tab::Runs if let Some(schedule) = self.schedule() => {
                let check = require(schedule.unrun_slot(ops::now()).is_some(), "it has passed over no slot");
                offers.show_if(Action::RunSlot, "run the slot", check);
                offers.show(Action::Accept, "start now");
            }
            Tab::Inbox | Tab::Runs => {
                offers.show_if(Action::Accept, "open", require(!selected.is_empty(), "no run is selected"))
            }
            Tab::Workflows => offers.show_if(
                Action::Accept,
                "start",
                require(self.workflows.selected().is_some(), "there is no workflow"),
            ),
            Tab::Policies => self.policies.offer(offers),
        }
        if !self.request.search.is_empty() || (self.has_runs() && !self.marks.0.is_empty()) {
            offers.show(Action::Back, if self.request.search.is_empty() { "unmark" } else { "clear" });
        }
        offers.show_if(Action::Dismiss, "dismiss", require(can_dismiss, "select a failure in the inbox"));
        if is_in_inbox {
            offers.allow_if(Action::Compare, self.pair().map(drop));
        }
        if self.has_runs() {
            offers.show_if(Action::Compare, "compare", self.pair().map(drop));
            if selected.len() > 1 {
                offers.show(Action::Right, "unfold");
            }
            offers.show_if(Action::Toggle, "mark", require(!selected.is_empty(), "no run is selected"));
            offers.allow([Action::MarkAll, Action::Left, Action::Right]);
        }
        offers.show(Action::Search, if self.has_runs() { "find" } else { "filter" });
        offers.show(Action::NewRun, "new run");
        offers.allow(TABS.map(|tab| tab.1).into_iter().chain(Offers::SCROLLING));
        offers.allow([Action::NextPane, Action::PreviousPane, Action::Copy]);
    }

    fn act(&mut self, action: Action, commands: &mut Commands) {
        if let Some(route) = self.route(action) {
            return commands.open(route);
        }
        if let Some((tab, ..)) = TABS.into_iter().find(|tab| tab.1 == action) {
            return self.turn_to(tab, commands);
        }
        let is_forward = action == Action::NextPane;
        match action {
            Action::Accept | Action::Promote => self.open_selected(commands),
            Action::Rollback => commands.open(Destination::Rollback),
            Action::NewRun => self.turn_to(Tab::Workflows, commands),
            Action::Dismiss => self.targets().into_iter().for_each(|it| Self::dismiss(it.run, commands)),
            Action::Back if self.request.search.is_empty() => self.marks = Marks::default(),
            Action::Back => self.set_search("", commands),
            Action::Copy => self.copy(commands),
            Action::Toggle => {
                self.marks.toggle(self.selected());
                self.step(Action::Down, commands);
            }
            Action::MarkAll if self.tab == Tab::Inbox => self.marks.toggle(self.board.shown()),
            Action::MarkAll => self.marks.toggle(self.runs.shown().map(Target::from).collect()),
            Action::NextPane | Action::PreviousPane if self.tab == Tab::Inbox && self.board.turn(is_forward) => {}
            Action::NextPane | Action::PreviousPane => {
                let by = if is_forward { 1 } else { TABS.len() - 1 };
                self.turn_to(TABS[(self.tab as usize + by) % TABS.len()].0, commands);
            }
            _ => self.step(action, commands),
        }
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        let [tabs, body] = Layout::vertical([Length(1), Fill(1)]).areas(area);
        self.draw_tabs(canvas, tabs);
        let is_searching = !self.request.search.is_empty();
        let preview = match (self.tab, self.shown().filter(|it| !it.is_empty)) {
            (Tab::Workflows, _) => return self.workflows.draw(canvas, body, &self.store),
            (Tab::Policies, _) => return self.policies.draw(canvas, body),
            (_, None) => return self.draw_start(canvas, body),
            (Tab::Inbox, _) => {
                let [lists, preview] = list_and_preview(body, 45, self.board.rows_wanted(is_searching));
                self.board.draw(canvas, lists, &self.marks, is_wide(body), is_searching);
                preview
            }
            (Tab::Runs, Some(shown)) => {
                let found = format!("Found {}{}", self.runs.len(), if shown.is_cut { "+" } else { "" });
                let [list, preview] = list_and_preview(body, 52, self.runs.len() + 2);
                self.runs.draw(canvas, list, if is_searching { found.into() } else { "Runs".into() }, &self.marks);
                preview
            }
        };
        self.overview.draw(canvas, preview, None);
    }

    fn refresh(&mut self, commands: &mut Commands) {
        self.read(commands);
        if self.tab == Tab::Policies {
            commands.attempt(JobQueue::Think, Policies::read, |home: &mut Self, read, _| {
                home.policies.show(read, &home.request.search.to_lowercase());
            });
        }
    }

    fn is_loading(&self) -> bool {
        match self.tab {
            Tab::Inbox | Tab::Runs => {
                self.shown.is_none()
                    || (!self.is_typing && self.shown().is_some_and(|it| it.request.search != self.request.search))
            }
            Tab::Workflows => !self.workflows.is_known(),
            Tab::Policies => !self.policies.is_known(),
        }
    }

    /// A click selects, and a click on what is selected opens it.
    fn pick(&mut self, _: Zone, index: usize, commands: &mut Commands) {
        let was_selected = match self.tab {
            Tab::Inbox => self.board.click(index),
            Tab::Runs => std::mem::replace(&mut self.runs.cursor.index, index) == index,
            Tab::Workflows => std::mem::replace(&mut self.workflows.cursor.index, index) == index,
            Tab::Policies => std::mem::replace(&mut self.policies.cursor.index, index) == index,
        };
        if was_selected {
            self.open_selected(commands);
        }
    }

    fn point(&mut self, zone: Zone) {
        if let Zone::Board(list) = zone {
            self.board.point(list);
        }
    }

    fn keep_watch(&mut self, commands: &mut Commands) {
        self.read(commands);
    }

    fn decided(&mut self) {
        self.marks = Marks::default();
    }

    fn settle(&mut self, commands: &mut Commands) {
        let subject = match self.tab {
            Tab::Inbox => self.board.subject(),
            Tab::Runs => self.runs.selected().map(|run| Subject::Runs(vec![run.id.clone()])),
            Tab::Workflows | Tab::Policies => None,
        };
        self.overview.follow(subject, commands, |home: &mut Self| &mut home.overview);
        self.workflows.follow(commands, |home: &mut Self| &mut home.workflows);
    }

    fn filter(&mut self, text: &str, commands: &mut Commands) {
        self.is_typing = true;
        self.set_search(text, commands);
    }

    fn search(&mut self, text: &str, commands: &mut Commands) {
        self.is_typing = false;
        self.set_search(text, commands);
    }
}
