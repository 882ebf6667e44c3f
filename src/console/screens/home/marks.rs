//! The rows that are marked, and the verbs that apply to several at once.

use std::collections::HashSet;

use crate::console::describe::badges;
use crate::console::keys::{Action, Offers, require};
use crate::console::shell::{Afterwards, BatchVerb, Destination, SelectedTask};
use crate::ledger::Summary;
use crate::ops::InboxItem;
use crate::run::{Attention, Need, RunId, RunStatus};

const ONE_RUN: &str = "it takes one run at a time";

/// What a row stands for, or one of the several that it stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub run: RunId,
    pub status: RunStatus,
    pub attention: Option<Attention>,
    /// The event that a hook has failed to take, if the row is about that and not about the run.
    pub alert: Option<String>,
}

#[derive(Default)]
pub struct Marks(pub Vec<Target>);

impl From<&Summary> for Target {
    fn from(run: &Summary) -> Self {
        Self { run: run.id.clone(), status: run.status, attention: run.attention.clone(), alert: None }
    }
}

impl From<&InboxItem> for Target {
    fn from(item: &InboxItem) -> Self {
        Self { attention: Some(item.attention.clone()), alert: item.alert.clone(), ..(&item.run).into() }
    }
}

impl Target {
    pub fn need(&self) -> Option<Need> {
        self.attention.as_ref().map(|attention| attention.need)
    }

    pub fn selected(&self) -> SelectedTask {
        SelectedTask { run: self.run.clone(), task: self.attention.as_ref().and_then(|it| it.task.clone()) }
    }
}

impl Marks {
    pub fn has(&self, run: &RunId, alert: Option<&String>) -> bool {
        self.0.iter().any(|it| it.run == *run && it.alert.as_ref() == alert)
    }

    /// Marks these, or unmarks them if all are marked.
    pub fn toggle(&mut self, targets: Vec<Target>) {
        let key = |it: &Target| (it.run.clone(), it.alert.clone());
        let (meant, before) = (HashSet::<_>::from_iter(targets.iter().map(key)), self.0.len());
        self.0.retain(|it| !meant.contains(&key(it)));
        if before - self.0.len() < meant.len() {
            let mut seen = HashSet::new();
            self.0.extend(targets.into_iter().filter(|it| seen.insert(key(it))));
        }
    }
}

/// The verbs for several runs. Each leaves out, and names, those that it does not apply to.
pub fn offer(offers: &mut Offers, targets: &[Target]) {
    let runs = || targets.iter().filter(|it| it.alert.is_none());
    for (action, hint) in targets.iter().filter_map(|it| Some(badges::remedy(it.need()?, it.status))) {
        offers.show_if(action, hint, require(action != Action::Recover, ONE_RUN));
    }
    let any = |holds: fn(&Target) -> bool| require(runs().any(holds), "it applies to none of these runs");
    if runs().any(|it| matches!(it.status, RunStatus::Failed | RunStatus::Cancelled)) {
        offers.show(Action::Repair, "repair");
    }
    for action in [Action::Repair, Action::Retry] {
        offers.allow_if(action, any(|it| it.status != RunStatus::Running));
    }
    offers.allow_if(Action::Resume, any(|it| matches!(it.status, RunStatus::Paused | RunStatus::Interrupted)));
    offers.allow_if(Action::Cancel, any(|it| !it.status.is_finished()));
    for action in [Action::Reconcile, Action::Review] {
        offers.allow_if(action, any(|_| false));
    }
    for action in
        [Action::Recover, Action::Patch, Action::Fork, Action::Replay, Action::Compensate, Action::Note, Action::Report]
    {
        offers.refuse(action, ONE_RUN);
    }
}

pub fn route(action: Action, targets: &[Target]) -> Option<Destination> {
    let (hooks, runs): (Vec<_>, Vec<_>) = targets.iter().partition(|it| it.alert.is_some());
    let is_for_hooks = runs.iter().all(|it| action == Action::Review && it.need() != Some(Need::Review));
    let verb = match action {
        Action::Review | Action::Dismiss if !hooks.is_empty() && is_for_hooks => {
            return Some(Destination::Hooks(hooks.iter().filter_map(|it| it.alert.clone()).collect()));
        }
        Action::Reconcile => {
            return Some(Destination::Reconcile(runs.iter().map(|it| it.selected()).collect(), Afterwards::Watch));
        }
        Action::Repair => BatchVerb::Repair,
        Action::Retry => BatchVerb::Retry,
        Action::Review => BatchVerb::Review,
        Action::Resume => BatchVerb::Resume,
        Action::Cancel => BatchVerb::Cancel,
        Action::Dismiss => BatchVerb::Dismiss,
        _ => return None,
    };
    Some(Destination::Batch(verb, runs.iter().map(|it| it.run.clone()).collect()))
}
