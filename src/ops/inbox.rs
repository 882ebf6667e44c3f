//! What needs a person, across all runs.

use super::error::Result;
use super::store::Store;
use crate::ledger::Summary;
use crate::ops::Undelivered;
use crate::run::{Attention, Need, Refusal, RunId, RunKind, RunState, RunStatus};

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
        let mut items: Vec<_> = open
            .into_iter()
            .filter_map(|run| Some(InboxItem { attention: run.attention.clone()?, run, alert: None }))
            .collect();
        // A repair that failed in its turn speaks for its source.
        let is_failure = |item: &InboxItem| item.attention.need >= Need::Escalation;
        let spoken_for: Vec<RunId> = items
            .iter()
            .filter(|it| is_failure(it) && it.run.kind.mends())
            .filter_map(|it| it.run.source.clone())
            .collect();
        items.retain(|item| !is_failure(item) || !spoken_for.contains(&item.run.id));
        for item in items
            .iter_mut()
            .filter(|item| item.attention.need > Need::Reconcile && item.run.kind != RunKind::Compensation)
        {
            let Some(later) = self.ledger()?.overtaker(&item.run.id)?.filter(|_| item.run.status != RunStatus::Running)
            else {
                continue;
            };
            item.attention.need = Need::Overtaken;
            item.attention.text = format!("overtaken by run {later}; {}", item.attention.text);
        }
        for Undelivered { alert, error, .. } in self.failed_hooks(limit)? {
            let text = format!("its `{}` hook failed: {}", alert.occasion.hook(), error.unwrap_or_default());
            let unstarted = || Summary {
                status: RunStatus::Failed,
                ..Summary::of(&RunState::new(alert.header, alert.plan.into(), self.layout().values()))
            };
            let run = alert.run.map(|run| self.summary(&run)).transpose()?.flatten().unwrap_or_else(unstarted);
            items.push(InboxItem {
                run,
                attention: Attention { need: Need::Hook, task: None, text },
                alert: Some(alert.id),
            });
        }
        items.sort_by_key(|item| item.attention.need);
        Ok(items)
    }

    /// Takes a failure out of the inbox. Nothing else can be dismissed, only dealt with.
    pub fn dismiss(&self, run: &RunId) -> Result<()> {
        let writer = self.ledger()?.write()?;
        let attention = self.summary(run)?.and_then(|summary| summary.attention);
        if attention.is_none_or(|attention| attention.need < Need::Escalation) {
            let message = "only a failure can be dismissed";
            let hint = "deal with it, or cancel the run";
            return Err(Refusal::safety("not_dismissable", message, hint).into());
        }
        writer.dismiss(run)?;
        Ok(writer.commit()?)
    }
}
