//! Delivers alerts to hooks, and notices the deaths that nobody was there to report.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use super::error::{Error, Result};
use super::lifecycle::Starting;
use super::owned::Owned;
use super::store::Store;
use crate::effects;
use crate::engine::{now, site};
use crate::ledger::{AlertLock, RunLock};
use crate::ops::Undelivered;
use crate::run::{Alert, Header, NextStep, Occasion, Refusal, RunId};
use crate::workflow::{Plan, TextOr, Workflow};

/// After this many tries an alert stays in the inbox, and only an operator tries it again.
const MOST_TRIES: u32 = 10;
const MINUTE_MS: u64 = 60_000;

/// Delivers on a thread of its own, so that a slow hook holds nothing up.
pub struct Courier {
    store: Store,
    working: Option<(Sender<()>, JoinHandle<Vec<String>>)>,
}

impl Courier {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), working: None }
    }

    /// Has whatever is due delivered. It tries each alert once.
    pub fn nudge(&mut self) {
        let (sender, _) = self.working.get_or_insert_with(|| {
            let ((sender, nudges), store) = (mpsc::channel(), self.store.clone());
            let deliver = move || {
                let (mut tried, mut troubles) = (BTreeSet::new(), Vec::new());
                for () in nudges {
                    troubles.extend(
                        store.deliver_due(&mut tried).unwrap_or_else(|error| vec![format!("no hook was run: {error}")]),
                    );
                }
                troubles
            };
            (sender, thread::spawn(deliver))
        });
        let _ = sender.send(());
    }

    /// Waits for it, and says what went wrong.
    pub fn finish(self) -> Vec<String> {
        let Some((sender, thread)) = self.working else { return Vec::new() };
        drop(sender);
        thread.join().unwrap_or_default()
    }
}

impl Store {
    pub fn has_alerts_due(&self) -> Result<bool> {
        Ok(!self.ledger()?.alerts_due(now())?.is_empty())
    }

    /// Blocks while hooks run, and says which of them failed. Those in `tried` are left out, and the rest added to it.
    pub fn deliver_due(&self, tried: &mut BTreeSet<String>) -> Result<Vec<String>> {
        let due = self.ledger()?.alerts_due(now())?.into_iter().filter(|id| tried.insert(id.clone()));
        due.filter_map(|id| self.deliver(&id, |it| it.due.is_some_and(|due| due <= now())).transpose()).collect()
    }

    /// Tries an alert now, however often it has failed, and says so if it fails again.
    pub fn retry_hook(&self, id: &str) -> Result<Option<String>> {
        self.failed_hook(id)?;
        self.deliver(id, |_| true)
    }

    /// Gives up on an alert.
    pub fn dismiss_hook(&self, id: &str) -> Result<()> {
        self.failed_hook(id)?;
        let writer = self.ledger()?.write()?;
        Ok(writer.close_alert(id).and_then(|()| writer.commit())?)
    }

    /// The newest first.
    pub fn failed_hooks(&self, limit: usize) -> Result<Vec<Undelivered>> {
        Ok(self.ledger_if_any()?.map_or(Ok(Vec::new()), |ledger| ledger.failed_alerts(limit))?)
    }

    pub fn failed_hook(&self, id: &str) -> Result<Undelivered> {
        Ok(self
            .ledger()?
            .undelivered(id)?
            .ok_or_else(|| Refusal::unknown("undelivered event", id, NextStep::ListHooks))?)
    }

    fn deliver(&self, id: &str, is_wanted: impl Fn(&Undelivered) -> bool) -> Result<Option<String>> {
        let (ledger, Some(_lock)) = (self.ledger()?, AlertLock::take(self.layout(), id)?) else { return Ok(None) };
        let Some(Undelivered { alert, tries, .. }) = ledger.undelivered(id)?.filter(is_wanted) else { return Ok(None) };
        let next = match &alert.next {
            TextOr::Text(typed) => typed.clone(),
            TextOr::Other(step) => self.for_any_folder().command_for(step).to_string(),
        };
        let failure = match alert.order(&next, self.layout().values()) {
            Ok((state, order)) => effects::run_aside(&site(&state), &order).failure(),
            Err(failure) => Some(failure),
        };
        let writer = ledger.write()?;
        match &failure {
            Some(failure) => {
                let due = (tries + 1 < MOST_TRIES).then(|| now().after(MINUTE_MS * ((1 << tries) - 1)));
                writer.note_failed_alert(id, &failure.message, due)?;
            }
            None => writer.close_alert(id)?,
        }
        writer.commit()?;
        Ok(failure.map(|why| format!("the `{}` hook of {} failed: {why}", alert.hook(), alert.plan.name)))
    }

    /// Records an alert for each run whose owner has died since anyone last looked.
    pub(super) fn notice_interruptions(&self) -> Result<()> {
        let (ledger, is_owned) = (self.ledger()?, |run: &RunId| RunLock::is_held(self.layout(), run));
        for run in ledger.runs_with_owner_watched()?.iter().filter(|run| !is_owned(run)) {
            // A run that cannot be read must not keep the others from starting. `doctor` reports it.
            let Ok(mut state) = ledger.load(run) else { continue };
            let writer = ledger.write()?;
            ledger.catch_up(&mut state)?;
            Alert::of_interruption(&state)
                .iter()
                .filter(|_| !is_owned(run))
                .try_for_each(|alert| writer.add_alert(alert))?;
            writer.commit()?;
        }
        Ok(())
    }

    /// As [`Self::start`], for a run that nobody may be watching: a refusal is told to the workflow's `failed` hook.
    pub fn start_or_alert(&self, workflow: Workflow, starting: Starting) -> Result<Owned> {
        let header =
            self.header_for(&workflow.file, &workflow.workspace, workflow.plan.schedule.as_ref(), starting.slot);
        let hooks = (!workflow.plan.hooks.is_empty()).then(|| workflow.plan.for_hooks());
        self.start(workflow, starting).inspect_err(|error| {
            let alert = hooks
                .filter(|_| error.ground().is_some())
                .and_then(|hooks| self.alert_of_refusal(&hooks, &header, error));
            // The refusal is what the caller must hear of, whatever becomes of telling the hook.
            let _ = alert.map(|alert| {
                self.create()
                    .and_then(|()| self.add_alert(&alert))
                    .and_then(|()| self.deliver_due(&mut BTreeSet::new()))
            });
        })
    }

    pub(super) fn alert_of_refusal(&self, hooks: &Plan, header: &Header, error: &Error) -> Option<Alert> {
        let next = TextOr::Text(self.for_any_folder().spell(&error.hint()));
        Alert::without_run(hooks, header, Occasion::Refused, error.to_string(), next)
    }

    pub(super) fn add_alert(&self, alert: &Alert) -> Result<()> {
        let writer = self.ledger()?.write()?;
        Ok(writer.add_alert(alert).and_then(|()| writer.commit())?)
    }
}
