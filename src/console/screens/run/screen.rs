//! The run screen: keeps the graph and the details in step with the ledger, and passes keys to the pane in focus.

use std::sync::Arc;
use std::time::Duration;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::details::{Details, Tab};
use super::header;
use super::panes::Panes;
use super::watched::{Changed, News, Watched, changes_since_source, edits_of};
use crate::console::describe::{badges, graph};
use crate::console::graph::GraphPane;
use crate::console::keys::{Action, Offers, require};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, Zone};
use crate::console::screens::overview::{OverviewPane, Subject};
use crate::console::screens::verbs;
use crate::console::shell::{Commands, Destination, JobQueue, Notice, Screen, SelectedTask};
use crate::console::widget::{Pager, Sheet};
use crate::ops::{Folding, Store};
use crate::run::rules::patch::unpatchable;
use crate::run::{RunId, RunStatus, TaskStatus};
use crate::view::{Description, RunView, Statement};
use crate::workflow::TaskIx;

/// How often the log of a running task is looked at.
const LOG_POLL: Duration = Duration::from_millis(150);
/// In a larger run the running task changes too fast for the selection to follow it.
const MOST_FOLLOWED: usize = 100;

pub struct RunScreen {
    store: Store,
    id: RunId,
    run: Option<Watched>,
    failure: Option<String>,
    graph: GraphPane,
    /// How many tasks the graph has been laid out for, or is being.
    laid_out: usize,
    /// The earlier revision of the plan that is being looked at.
    revision: Option<usize>,
    details: Option<Details>,
    overview: OverviewPane,
    /// Until a person chooses one, it is the overview at first, and the log once they look at a task.
    tab: Option<Tab>,
    has_overview_panel: bool,
    folding: Folding,
    focus: Zone,
    is_zoomed: bool,
    /// Until a person selects something, the selection goes where the action is.
    is_following: bool,
    is_polling_log: bool,
    is_opening: bool,
}

impl RunScreen {
    pub fn new(store: Store, id: RunId) -> Self {
        Self {
            store,
            id,
            run: None,
            failure: None,
            graph: GraphPane::default(),
            laid_out: 0,
            revision: None,
            details: None,
            overview: OverviewPane::default(),
            tab: None,
            has_overview_panel: false,
            folding: Folding::default(),
            focus: Zone::Graph,
            is_zoomed: false,
            is_following: true,
            is_polling_log: false,
            is_opening: false,
        }
    }

    fn selected(&self) -> Option<TaskIx> {
        self.graph.selected().map(TaskIx::new)
    }

    fn tabs(&self) -> &'static [Tab] {
        self.run.as_ref().map_or(&[Tab::Overview], |watched| Tab::of(&watched.state, self.selected()))
    }

    fn tab(&self) -> Tab {
        let is_running = self.run.as_ref().is_some_and(|watched| watched.status == RunStatus::Running);
        let is_first = self.is_following && !self.has_overview_panel && !is_running;
        let tab = self.tab.unwrap_or(if is_first { Tab::Overview } else { Tab::Log });
        [tab, Tab::Log].into_iter().find(|tab| self.tabs().contains(tab)).unwrap_or(Tab::Overview)
    }

    fn open(&mut self, commands: &mut Commands) {
        let id = self.id.clone();
        let load = move |store: &Store| {
            let watched = Watched::load(store, &id)?;
            Ok((graph::layout(&watched.state.plan.tasks, &[]), watched))
        };
        self.is_opening = true;
        commands.job(JobQueue::Think, load, |screen: &mut Self, loaded: Result<_, String>, commands| {
            screen.is_opening = false;
            screen.failure = loaded.as_ref().err().cloned();
            let Ok((layout, watched)) = loaded else { return };
            screen.graph.show(layout, graph::marks(watched.view()));
            if let Some(task) = watched.opening() {
                screen.graph.select(task.position());
            }
            (screen.laid_out, screen.run) = (watched.state.plan.tasks.len(), Some(watched));
            screen.refresh(commands);
        });
    }

    fn hear(&mut self, news: Result<News, String>, commands: &mut Commands) {
        let Some(watched) = &mut self.run else { return };
        let heard = news.and_then(|news| watched.hear(news));
        let failed_before = std::mem::replace(&mut self.failure, heard.as_ref().err().cloned());
        match heard {
            Ok(changed) if changed != Changed::Nothing => {
                self.overview.outdate();
                match changed {
                    Changed::Tasks(tasks) if self.revision.is_none() => {
                        self.graph.remark(graph::marks_of(watched.view(), tasks))
                    }
                    _ => self.recolour(commands),
                }
                self.follow();
                self.name_log();
            }
            _ if failed_before == self.failure => commands.skip_frame(),
            _ => {}
        }
    }

    /// Brings the graph's marks up to date, and its layout too if the plan to show has other tasks.
    fn recolour(&mut self, commands: &mut Commands) {
        let Some(run @ RunView { state, .. }) = self.run.as_ref().map(Watched::view) else { return };
        self.graph.mark(self.revision.map_or_else(|| graph::marks(run), |revision| graph::marks_at(run, revision)));
        let present = graph::present_at(state, self.revision);
        let size = present.iter().filter(|is| **is).count();
        if std::mem::replace(&mut self.laid_out, size) != size {
            let plan = Arc::clone(&state.plan);
            let work = move |_: &Store| graph::layout_of(&plan.tasks, &[], |task| present[task.position()]);
            commands.job(JobQueue::Think, work, |screen: &mut Self, layout, commands| {
                screen.graph.show(layout, Vec::new());
                screen.recolour(commands);
                screen.follow();
            });
        }
    }

    fn follow(&mut self) {
        let Some(watched) = self.run.as_ref().filter(|_| self.is_following) else { return };
        let state = &watched.state;
        let status = self.selected().map(|task| state.task(task).status());
        let is_quiet = !matches!(status, Some(TaskStatus::Failed | TaskStatus::Running));
        let running = || watched.first_running().filter(|_| is_quiet && state.plan.tasks.len() <= MOST_FOLLOWED);
        if let Some(task) = watched.problem().or_else(running) {
            self.graph.select(task.position());
        }
    }

    fn name_log(&mut self) {
        if let Some((watched, details)) = self.run.as_ref().zip(self.details.as_mut()) {
            details.log.show(self.store.transcript(&watched.state, details.task, self.folding));
        }
    }

    fn poll_log(&mut self, commands: &mut Commands) {
        self.is_polling_log = false;
        if let Some(details) = &mut self.details {
            details.log.reread();
        }
        commands.skip_frame();
    }

    /// Older goes from the live graph to its last revision, and on to the plan as it began; newer comes back.
    fn step_revision(&mut self, action: Action, commands: &mut Commands) {
        let Some(Watched { state, .. }) = self.run.as_ref() else { return };
        let last = state.revisions.len();
        let revision = match (action, self.revision) {
            (Action::OlderRevision, now) => Some(now.map_or(last, |now| now.saturating_sub(1))),
            (_, now) => now.map(|now| now + 1).filter(|next| *next <= last),
        };
        self.revision = revision;
        self.recolour(commands);
    }

    fn is_searching(&self) -> bool {
        match self.focus {
            Zone::Graph => self.graph.is_searching(),
            _ => self.details.as_ref().is_some_and(|details| details.log.is_searching()),
        }
    }

    fn turn_to(&mut self, tab: Tab) {
        self.tab = Some(tab);
        if let Some(it) = &mut self.details {
            Details::rewind(it);
        }
    }

    fn go_back(&mut self, commands: &mut Commands) {
        if self.is_searching() {
            self.search("", commands);
        } else if self.is_zoomed || self.focus != Zone::Graph {
            (self.is_zoomed, self.focus) = (false, Zone::Graph);
        } else if self.revision.take().is_some() {
            self.recolour(commands);
        } else {
            commands.close();
        }
    }

    fn draw_details(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        let (tab, tabs, focus) = (self.tab(), self.tabs(), Focus::on(Zone::Page, self.focus));
        let Some((watched, details)) = self.run.as_ref().zip(self.details.as_mut()) else {
            return self.draw_fan(canvas, area, focus);
        };
        let title =
            if tab == Tab::Overview { watched.view().title().0 } else { watched.state.plan.tasks[details.task].name() };
        let inside = canvas.panel(area, title, focus).inner(Margin::new(1, 0));
        canvas.target(area, ClickTarget::Pane(Zone::Page));
        let rest = tab.draw_row(canvas, inside, tabs);
        let position = if tab == Tab::Overview {
            self.overview.draw_page(canvas, rest);
            self.overview.page.position()
        } else {
            details.draw(canvas, rest, watched, tab)
        };
        canvas.footnote(area, position);
    }

    fn draw_fan(&self, canvas: &mut Canvas<'_>, area: Rect, focus: Focus) {
        let mut sheet = Sheet::default();
        for (badge, count) in self.graph.selected_counts() {
            sheet.line(badge.glyph() + format!(" {count} ") + badge.word());
        }
        sheet.gap();
        sheet.line(Words::hint(Action::Toggle, "opens or closes the fold"));
        let inside = canvas.panel(area, "Folded tasks", focus).inner(Margin::new(1, 0));
        Pager::default().draw(canvas, inside, &sheet);
    }
}

impl Screen for RunScreen {
    fn offer(&self, offers: &mut Offers) {
        let Some(watched) = self.run.as_ref() else { return offers.show(Action::Back, "back") };
        let state = &watched.state;
        if let Some(reason) = unpatchable(state) {
            offers.refuse(Action::Patch, reason);
        }
        verbs::offer(offers, watched.status, &watched.view().needs(watched.attention.as_ref()));
        match self.details.as_ref().filter(|_| self.focus != Zone::Graph) {
            Some(details) => {
                if self.tab() == Tab::Log && self.tabs().contains(&Tab::Changes) {
                    offers.show(
                        Action::Toggle,
                        if self.folding == Folding::Folded { "unfold calls" } else { "fold calls" },
                    );
                }
                details.offer(offers, self.tab());
                offers.show(Action::NextTab, "next tab");
                offers.show(Action::Zoom, if self.is_zoomed { "unzoom" } else { "zoom" });
                offers.show(Action::NextPane, "graph");
            }
            None => {
                if self.graph.is_searching() {
                    offers.show(Action::NextMatch, "next match");
                    offers.allow([Action::PreviousMatch]);
                }
                offers.show(Action::Down, "move");
                offers.show(Action::NextPane, "details");
                offers.show(Action::NextTab, "next tab");
                offers.show(Action::View, "view");
                offers.allow([Action::Accept, Action::Toggle, Action::Search]);
            }
        }
        if self.graph.has_problems() {
            offers.show(Action::NextProblem, "next problem");
        }
        self.graph.offer(offers);
        let is_revised = require(!state.revisions.is_empty(), "the plan has not been revised");
        offers.show_if(Action::OlderRevision, "revisions", is_revised);
        offers.allow_if(Action::NewerRevision, is_revised);
        offers.allow_if(Action::OpenSource, require(state.header.source.is_some(), "this run came from no other"));
        offers.allow([Action::NextTab, Action::PreviousTab, Action::PreviousPane, Action::Zoom, Action::Copy]);
        offers.show(Action::Back, "back");
    }

    fn act(&mut self, action: Action, commands: &mut Commands) {
        let Some(Watched { state, .. }) = &self.run else { return commands.close() };
        let (tab, tabs) = (self.tab(), self.tabs());
        let task = self.selected().map(|task| state.plan.tasks[task].id.clone());
        if let Some(route) = verbs::route(action, SelectedTask { run: self.id.clone(), task }) {
            return commands.open(route);
        }
        match (action, self.details.as_mut().filter(|_| self.focus != Zone::Graph)) {
            (Action::Back, _) => self.go_back(commands),
            (Action::NextPane | Action::PreviousPane, _) => {
                self.tab = Some(tab).filter(|tab| *tab == Tab::Overview).or(self.tab);
                self.point(if self.focus == Zone::Graph { Zone::Page } else { Zone::Graph });
            }
            (Action::NextTab, _) | (Action::Right, Some(_)) => self.turn_to(tab.turned(1, tabs)),
            (Action::PreviousTab, _) | (Action::Left, Some(_)) => self.turn_to(tab.turned(-1, tabs)),
            (Action::Zoom, _) => self.is_zoomed = !self.is_zoomed,
            (Action::OlderRevision | Action::NewerRevision, _) => self.step_revision(action, commands),
            (Action::OpenSource, _) => {
                if let Some(run) = &state.header.source {
                    commands.open(Destination::Run(run.clone()));
                }
            }
            (Action::Copy, Some(details)) => details.copy(state, tab, commands),
            (Action::Copy, None) => commands.copy("the run's id", self.id.to_string()),
            (Action::Accept, None) if self.graph.selected().is_some() => self.point(Zone::Page),
            (Action::Accept, None) => self.graph.act(Action::Toggle),
            (Action::View | Action::NextProblem, _) | (_, None) => {
                self.is_following &= action == Action::View;
                self.tab.take_if(|tab| *tab == Tab::Overview && action != Action::View);
                self.graph.act(action);
            }
            (_, Some(_)) if tab == Tab::Overview => self.overview.page.act(action),
            (Action::Toggle, Some(details)) if tab == Tab::Log => {
                self.folding = if self.folding == Folding::Folded { Folding::Whole } else { Folding::Folded };
                details.log.replace(self.store.transcript(state, details.task, self.folding));
            }
            (_, Some(details)) => details.act(action, tab),
        }
    }

    fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        let Some(watched) = &self.run else {
            let mut sheet = Sheet::default();
            match &self.failure {
                Some(failure) => sheet.error(failure),
                None => sheet.note("loading…"),
            }
            let inside = canvas.panel(area, format!("Run {}", self.id), Focus::Here).inner(Margin::new(1, 0));
            return Pager::default().draw(canvas, inside, &sheet);
        };
        let state = &watched.state;
        let banner = (self.failure.as_ref().map(|failure| Role::Failed.say(failure.replace('\n', " "))))
            .or_else(|| self.revision.map(|revision| header::revision(state, revision)))
            .or_else(|| watched.view().awaited_turn().map(|why| badges::WAITING.glyph() + " it " + why))
            .or_else(|| header::banner(state, watched.attention.as_ref()));
        let [top, note, body] = Layout::vertical([Length(1), Length(banner.is_some().into()), Fill(1)]).areas(area);
        header::draw(canvas, top, watched.view());
        if let Some(banner) = banner {
            _ = canvas.put(note.inner(Margin::new(1, 0)), &banner);
        }

        let panes = Panes::of(body, &self.graph, self.focus, self.is_zoomed);
        self.has_overview_panel = !panes.overview.is_empty();
        if !panes.graph.is_empty() {
            self.graph.draw(canvas, panes.graph, Words::default(), Focus::on(Zone::Graph, self.focus));
        }
        if self.has_overview_panel {
            self.overview.draw(canvas, panes.overview, Some("Overview"));
            canvas.target(panes.overview, ClickTarget::Pick(Zone::Tabs, Tab::Overview as usize));
        }
        if !panes.details.is_empty() {
            self.draw_details(canvas, panes.details);
        }
    }

    fn refresh(&mut self, commands: &mut Commands) {
        match self.run.as_ref().map(|watched| watched.state.seq) {
            Some(seq) => {
                let id = self.id.clone();
                commands.job(JobQueue::Read, move |store| News::read(store, &id, seq), Self::hear);
            }
            None if self.is_opening => {}
            None => self.open(commands),
        }
    }

    fn decided(&mut self) {
        self.overview.outdate();
    }

    fn is_loading(&self) -> bool {
        self.run.is_none() && self.failure.is_none()
    }

    fn pick(&mut self, zone: Zone, index: usize, _: &mut Commands) {
        self.is_following = false;
        match zone {
            Zone::Graph => self.graph.click(index),
            Zone::Tabs => self.tabs().get(index).into_iter().for_each(|tab| self.turn_to(*tab)),
            _ => {
                if let Some(details) = &mut self.details {
                    details.click(index);
                }
            }
        }
    }

    fn point(&mut self, zone: Zone) {
        self.is_following = false;
        self.focus = if zone == Zone::Graph || self.details.is_none() { Zone::Graph } else { Zone::Page };
    }

    fn settle(&mut self, commands: &mut Commands) {
        if self.details.as_ref().map(|details| details.task) != self.selected() {
            self.details = self.selected().map(Details::new);
            self.name_log();
        }
        let tab = self.tab();
        let subject = (self.run.is_some() && (self.has_overview_panel || tab == Tab::Overview))
            .then(|| Subject::Runs(vec![self.id.clone()]));
        self.overview.follow(subject, commands, |screen: &mut Self| &mut screen.overview);
        let Some((watched, details)) = self.run.as_ref().zip(self.details.as_mut()) else { return };
        let (state, task) = (&watched.state, details.task);
        if let Some(errand) = details.log.errand() {
            commands.job(
                JobQueue::Log,
                |_| errand(),
                |screen: &mut Self, delivery, commands| {
                    if !screen.details.as_mut().is_some_and(|details| details.log.receive(delivery)) {
                        commands.skip_frame();
                    }
                },
            );
        }
        let may_grow = state.task(task).effects.last().is_some_and(|effect| state.in_flight.contains(effect));
        if may_grow && tab == Tab::Log && !std::mem::replace(&mut self.is_polling_log, true) {
            commands.after(LOG_POLL, Self::poll_log);
        }
        if tab == Tab::Changes && details.edits.as_ref().is_none_or(|(seq, _)| *seq != state.seq) {
            details.edits.get_or_insert_default().0 = state.seq;
            let id = self.id.clone();
            commands.attempt(
                JobQueue::Think,
                move |store| edits_of(store, &id, task),
                move |screen: &mut Self, edits, _| {
                    let details = screen.details.as_mut().filter(|details| details.task == task);
                    if let Some((_, sheet)) = details.and_then(|details| details.edits.as_mut()) {
                        *sheet = edits.unwrap_or_else(|trouble| Description(vec![Statement::Error(trouble)]).into());
                    }
                },
            );
        }
        if tab == Tab::Why && details.changes.is_none() && state.header.source.is_some() {
            details.changes = Some(Sheet::default());
            let id = self.id.clone();
            let work = move |store: &Store| Some(changes_since_source(store, &id, task).unwrap_or_default());
            commands.job(JobQueue::Think, work, move |screen: &mut Self, changes, _| {
                if let Some(details) = screen.details.as_mut().filter(|details| details.task == task) {
                    details.changes = changes;
                }
            });
        }
    }

    fn search(&mut self, text: &str, commands: &mut Commands) {
        self.is_following = false;
        match self.details.as_mut().filter(|_| self.focus != Zone::Graph) {
            Some(details) => details.log.search(text),
            None if self.graph.search(text) => {}
            None => commands.say(Notice::Refused(format!("no task's name holds {text}"))),
        }
    }
}
