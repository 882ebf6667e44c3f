//! A run as an onlooker knows it: the fold of its events so far, and whether anybody owns it.

use std::collections::BTreeSet;

use crate::console::shell::trouble;
use crate::console::widget::Sheet;
use crate::ops::{self, Store};
use crate::run::{Attention, Event, Recorded, RunId, RunState, RunStatus, TaskRun, TaskStatus};
use crate::view::RunView;
use crate::workflow::TaskIx;

pub struct Watched {
    pub state: RunState,
    pub status: RunStatus,
    pub attention: Option<Attention>,
}

/// What has happened since a run was last read.
pub struct News {
    seen_as: RunStatus,
    events: Vec<Recorded>,
}

/// What news has changed.
#[derive(PartialEq)]
pub enum Changed {
    Nothing,
    /// These have started, ended or made a call, and no other looks any different.
    Tasks(BTreeSet<TaskIx>),
    Anything,
}

impl News {
    pub fn read(store: &Store, run: &RunId, seq: u64) -> Result<Self, String> {
        let summary = store.summary(run).map_err(|error| trouble(store, &error))?;
        let seen_as = summary.ok_or_else(|| format!("run {run} has been deleted"))?.status;
        Ok(Self { seen_as, events: store.events_after(run, seq).map_err(|error| trouble(store, &error))? })
    }
}

impl Watched {
    pub fn load(store: &Store, run: &RunId) -> Result<Self, String> {
        let state = store.load(run).map_err(|error| trouble(store, &error))?;
        let news = News::read(store, run, state.seq)?;
        let mut watched = Self { status: state.status, attention: None, state };
        watched.hear(news)?;
        Ok(watched)
    }

    pub fn hear(&mut self, news: News) -> Result<Changed, String> {
        let before = (self.state.seq, self.status);
        for event in news.events.iter().filter(|event| event.seq > before.0) {
            self.state.apply(event).map_err(|misfit| misfit.to_string())?;
        }
        let is_ownerless = (self.state.status, news.seen_as) == (RunStatus::Running, RunStatus::Interrupted);
        self.status = if is_ownerless { news.seen_as } else { self.state.status };
        self.attention = self.view().attention();
        let touched = news.events.iter().map(|it| match &it.event {
            Event::TaskStarted { task, .. } | Event::TaskSettled { task, .. } => Some(*task),
            Event::EffectRequested { effect, .. }
            | Event::EffectStarted { effect }
            | Event::EffectEnded { effect, .. } => Some(self.state.effect(*effect)?.request.task),
            _ => None,
        });
        Ok(match touched.collect() {
            _ if before == (self.state.seq, self.status) => Changed::Nothing,
            Some(tasks) if before.1 == self.status => Changed::Tasks(tasks),
            _ => Changed::Anything,
        })
    }

    pub fn view(&self) -> RunView<'_> {
        RunView { state: &self.state, status: self.status }
    }

    /// The task that needs a person, or else one that failed.
    pub fn problem(&self) -> Option<TaskIx> {
        let named =
            self.attention.as_ref().and_then(|attention| self.state.plan.tasks.find(attention.task.as_ref()?.as_str()));
        named.or(self.state.failed.first().copied())
    }

    pub fn first_running(&self) -> Option<TaskIx> {
        self.first(|task| task.status() == TaskStatus::Running).or(self.state.waiting.first().copied())
    }

    /// The task to open on.
    pub fn opening(&self) -> Option<TaskIx> {
        let executed = self.state.tasks().filter(|(.., task)| task.provenance.is_none() && task.attempt > 0);
        let last_to_end = || executed.max_by_key(|(.., task)| task.ended_at).map(|(ix, ..)| ix);
        self.problem().or_else(|| self.first_running()).or_else(last_to_end)
    }

    fn first(&self, holds: impl Fn(&TaskRun) -> bool) -> Option<TaskIx> {
        self.state.tasks().find(|(.., task)| holds(task)).map(|(ix, ..)| ix)
    }
}

/// Nothing if the run has no source, or the source has been deleted.
pub fn changes_since_source(store: &Store, run: &RunId, task: TaskIx) -> Option<Sheet> {
    let run = store.load(run).ok()?;
    let source = store.load(run.header.source.as_ref()?).ok()?;
    let mut sheet = Sheet::default();
    sheet.tell(|it| it.changes("Changed since the source run", &crate::repair::changes(&source, &run, task)));
    Some(sheet)
}

pub fn edits_of(store: &Store, run: &RunId, task: TaskIx) -> ops::Result<Sheet> {
    Ok(RunView::of(store, &store.load(run)?)?.task(task).changes(store)?.into())
}
