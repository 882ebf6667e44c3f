//! What needs a person, across all runs.

use indexmap::IndexMap;

use super::error::Result;
use super::store::Store;
use crate::ledger::{NoteKind, Summary};
use crate::ops::Undelivered;
use crate::run::{Attention, Cause, Need, Refusal, RunId, RunKind, RunState, RunStatus};

#[derive(Clone, Debug, PartialEq)]
pub struct InboxItem {
    pub run: Summary,
    pub attention: Attention,
    /// Set for a hook that failed. If that was about a run which never started, the ledger does not have `run`.
    pub alert: Option<String>,
}

impl Store {
    /// What the newest `limit` open runs need: the most pressing first, and then the newest.
    pub fn inbox(&self, limit: usize) -> Result<Vec<InboxItem>> {
        let open = self.open_runs(limit)?;
        // A repair that is under way, or that failed in its turn, speaks for its source.
        let speaks = |run: &&Summary| {
            run.status == RunStatus::Running || run.attention.as_ref().is_some_and(|it| it.need >= Need::Escalation)
        };
        let spoken_for = Vec::from_iter(
            open.iter().filter(|run| run.kind.mends()).filter(speaks).filter_map(|run| run.source.clone()),
        );
        let mut items: Vec<_> = open
            .into_iter()
            .filter_map(|run| Some(InboxItem { attention: run.attention.clone()?, run, alert: None }))
            .collect();
        let is_failure = |item: &InboxItem| item.attention.need >= Need::Escalation;
        items.retain(|item| !is_failure(item) || !spoken_for.contains(&item.run.id));
        let may_be_overtaken = |item: &&mut InboxItem| {
            item.attention.need > Need::Reconcile
                && item.run.kind != RunKind::Compensation
                && item.run.status != RunStatus::Running
        };
        let older = Vec::from_iter(items.iter_mut().filter(may_be_overtaken));
        let overtakers = self.ledger_if_any()?.map(|ledger| ledger.overtakers(older.iter().map(|item| &item.run.id)));
        for (item, later) in older.into_iter().zip(overtakers.transpose()?.unwrap_or_default()) {
            let Some(later) = later else { continue };
            item.attention.need = Need::Overtaken;
            item.attention.cause.iter_mut().for_each(|cause| cause.gist = format!("overtaken; {}", cause.gist));
            item.attention.text = format!("overtaken by run {later}; {}", item.attention.text);
        }
        for Undelivered { alert, error, .. } in self.failed_hooks(limit)? {
            let (step, gist) =
                (format!("its `{}` hook", alert.hook()), format!("failed: {}", error.unwrap_or_default()));
            let (text, likeness) = (format!("{step} {gist}"), gist.clone());
            let cause = Cause { step: Some(step), count: 1, gist, likeness };
            let unstarted = || Summary {
                status: RunStatus::Failed,
                ..Summary::of(&RunState::new(alert.header, alert.plan.into(), self.layout().values()))
            };
            let run = alert.run.map(|run| self.summary(&run)).transpose()?.flatten().unwrap_or_else(unstarted);
            items.push(InboxItem {
                run,
                attention: Attention { need: Need::Hook, task: None, text, cause: Some(cause) },
                alert: Some(alert.id),
            });
        }
        items.sort_by_key(|item| item.attention.need);
        Ok(items)
    }

    /// Takes a failure out of the inbox. Nothing else can be dismissed, only dealt with.
    pub fn dismiss(&self, run: &RunId, reason: Option<&str>) -> Result<()> {
        let note = self.new_note(NoteKind::Dismissal, &self.load(run)?, None, reason.unwrap_or_default());
        let writer = self.ledger()?.write()?;
        let attention = self.summary(run)?.and_then(|summary| summary.attention);
        if attention.is_none_or(|attention| attention.need < Need::Escalation) {
            let message = "only a failure can be dismissed";
            let hint = "deal with it, or cancel the run";
            return Err(Refusal::safety("not_dismissable", message, hint).into());
        }
        writer.dismiss(run)?;
        writer.add_run_note(&note)?;
        Ok(writer.commit()?)
    }
}

/// Puts together the items of one workflow that have the same need for the same cause, in the order of the first.
pub fn by_cause(items: Vec<InboxItem>) -> Vec<Vec<InboxItem>> {
    let mut groups: IndexMap<_, Vec<InboxItem>> = IndexMap::new();
    for (place, item) in items.into_iter().enumerate() {
        let Attention { need, cause, .. } = &item.attention;
        let cause = cause.as_ref().map(|cause| (item.run.name.clone(), cause.step.clone(), cause.likeness.clone()));
        groups.entry((*need as u8, cause.ok_or(place))).or_default().push(item);
    }
    groups.into_values().collect()
}
