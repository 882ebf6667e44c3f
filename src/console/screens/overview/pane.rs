//! Keeps an overview in step with its subject, and draws it in whatever room there is.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::pages::{Overview, States, Subject, log_title};
use crate::console::look::{Canvas, Focus, Role, Words};
use crate::console::shell::{Commands, JobQueue, trouble};
use crate::console::widget::{Pager, Sheet};
use crate::ops::Store;
use crate::run::Need;

/// An overview is read again no more often than this while its run is busy, and no less often than that.
const SOONEST: Duration = Duration::from_millis(250);
const LATEST: Duration = Duration::from_secs(20);
/// Reading that of a large run takes at most one part in this many of the time.
const REST: u32 = 50;
/// This many are remembered, so that going back to a row shows it at once.
const REMEMBERED: usize = 32;
/// However cramped the pane, a log gets this many rows before the facts get any.
const LEAST_LOG: u16 = 4;

#[derive(Default)]
pub struct OverviewPane {
    subject: Option<Subject>,
    /// The latest last.
    known: Vec<(Subject, Arc<Overview>)>,
    states: Arc<Mutex<States>>,
    asked_at: Option<Instant>,
    /// How long the last reading of a run that was known already took.
    cost: Duration,
    is_outdated: bool,
    is_asking: bool,
    head: Pager,
    next: Pager,
    body: Pager,
    past: Pager,
    pub page: Pager,
}

impl OverviewPane {
    /// All that the subject needs, once that is known.
    pub fn needs(&self) -> Option<&[Need]> {
        self.overview().map(|it| &it.needs[..])
    }

    /// The ledger has changed.
    pub fn outdate(&mut self) {
        self.is_outdated = true;
    }

    /// Asks for the subject's overview if that is due. `pane` finds this pane in its screen.
    pub fn follow<S: Any>(&mut self, subject: Option<Subject>, commands: &mut Commands, pane: fn(&mut S) -> &mut Self) {
        let rested = self.asked_at.map_or(LATEST, |at| at.elapsed());
        let soonest = SOONEST.max(self.cost * REST).min(LATEST / 10);
        let is_live = self.overview().is_some_and(|it| it.is_live) && rested >= soonest.max(3 * SOONEST);
        let is_due = !self.is_asking && (rested >= LATEST || is_live || (self.is_outdated && rested >= soonest));
        let earlier = std::mem::replace(&mut self.subject, subject);
        let Some(subject) = self.subject.clone().filter(|subject| is_due || earlier.as_ref() != Some(subject)) else {
            return;
        };
        (self.asked_at, self.is_outdated, self.is_asking) = (Some(Instant::now()), false, true);
        let states = Arc::clone(&self.states);
        let work = move |store: &Store| {
            let (mut states, began) = (states.lock(), Instant::now());
            let is_known = subject.runs().iter().all(|run| states.contains_key(run));
            // A large run is slow to read, so one that was just left is kept for the way back.
            states.retain(|run, _| {
                earlier.iter().chain([&subject]).any(|it| it.runs().contains(run)) || earlier.as_ref() == Some(&subject)
            });
            let overview = Overview::read(store, &subject, &mut states).unwrap_or_else(|error| {
                let mut overview = Overview::default();
                overview.head.error(trouble(store, &error));
                overview
            });
            (subject, overview, if is_known { began.elapsed() } else { Duration::ZERO })
        };
        commands.job(JobQueue::Overview, work, move |screen: &mut S, (subject, overview, cost), _| {
            let pane = pane(screen);
            pane.cost = cost;
            pane.is_asking &= pane.subject.as_ref() != Some(&subject);
            pane.known.retain(|(known, _)| *known != subject);
            pane.known.drain(..pane.known.len().saturating_sub(REMEMBERED));
            pane.known.push((subject, overview.into()));
        });
    }

    /// As a panel of its own. With no `title`, it takes the subject's.
    pub fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect, title: Option<&str>) {
        let overview = self.shown();
        let own_title =
            Some(overview.title.clone()).filter(|title| !title.is_empty()).unwrap_or_else(|| "Preview".into());
        let inside =
            canvas.panel(area, title.map_or(own_title, Words::from), Focus::Elsewhere).inner(Margin::new(1, 0));
        let gap = u16::from(inside.height >= 14);
        let below = |area: Rect, rows: u16| Layout::vertical([Length(rows), Fill(1)]).areas::<2>(area)[1];
        self.head.draw(canvas, Rect { height: inside.height.saturating_sub(1), ..inside }, &overview.head);
        let mut rest = below(inside, self.head.height());
        if !overview.next.is_empty() {
            rest = below(rest, gap.min(rest.height.saturating_sub(1)));
            let mut next = Sheet::default();
            next.line(overview.next.clone());
            self.next.draw(canvas, rest, &next);
            rest = below(rest, self.next.height());
        }
        rest = below(rest, gap);
        // A run's own screen has the log beside this.
        let log = overview.log.as_ref().filter(|_| title.is_none());
        let wanted = log.map_or(0, |(_, lines)| lines.len() as u16 + 1);
        let kept = if rest.height >= 2 { wanted.min(LEAST_LOG) } else { 0 };
        self.body.draw(canvas, Rect { height: rest.height.saturating_sub(kept), ..rest }, &overview.body);
        rest = below(rest, self.body.height());
        if wanted < rest.height && self.body.height() > 0 {
            rest = below(rest, 1);
        }
        if let Some((task, lines)) = log.filter(|_| rest.height >= 2) {
            let rows = wanted.min(rest.height);
            canvas.put(rest, &log_title(task));
            for (line, row) in lines[lines.len() + 1 - usize::from(rows)..].iter().zip(below(rest, 1).rows()) {
                canvas.put(row, &(Role::Border.say("│ ") + line.clone()));
            }
            rest = below(rest, rows + gap);
        }
        if rest.height >= 2 {
            self.past.draw(canvas, rest, &overview.past);
        }
    }

    /// All of it, in a part of a panel, to be scrolled.
    pub fn draw_page(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        self.page.draw(canvas, area, &self.shown().whole());
    }

    fn shown(&self) -> Arc<Overview> {
        self.overview().cloned().unwrap_or_else(|| {
            let mut blank = Overview::default();
            self.subject.iter().for_each(|_| blank.head.note("loading…"));
            blank.into()
        })
    }

    fn overview(&self) -> Option<&Arc<Overview>> {
        self.known.iter().find(|(subject, _)| Some(subject) == self.subject.as_ref()).map(|(_, overview)| overview)
    }
}
