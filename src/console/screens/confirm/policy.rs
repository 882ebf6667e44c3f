//! What to confirm for promoting an action into the recovery policy, and of rolling the policy back.

use super::choice::{Choice, Opening, Reason, Said};
use crate::console::look::format;
use crate::console::shell::Done;
use crate::ops::{self, Store, shown_path};
use crate::registry::{ChangeKind, Location, Version};
use crate::run::RUNS_TO_PROMOTE;

pub fn promote(store: &Store, signature: String) -> ops::Result<Opening> {
    let candidate = store.find_candidate(&signature)?;
    let promotion = candidate.promotion(RUNS_TO_PROMOTE);
    let action = promotion.as_ref().map_or("The action", |promotion| &promotion.action);
    let meaning =
        format!("{action} becomes the policy for this failure, in a new version. Running workflows see it at once.");
    let (line, subject) = (store.command("policy promote").arg(&signature), signature.as_str().into());
    let mut choice = Choice::new("promote", meaning, line, move |store, _| {
        let change = store.promote(&signature, RUNS_TO_PROMOTE, None)?;
        Ok(Done::saying(format!("the policy is now {}", change.version)))
    });
    choice.detail.tell(|it| it.signature(&candidate.signature));
    let registry = match store.registry() {
        Location::Folder(folder) => shown_path(&folder),
        server => server.to_string(),
    };
    choice.detail.fact("Registry", registry);
    choice.detail.tell(|it| it.evidence(&candidate.evidence));
    choice.obstacle = promotion.err().map(|obstacle| obstacle.to_string());
    Opening::choose(subject, vec![choice])
}

/// Every version but the active one, the newest first.
pub fn rollback(store: &Store) -> ops::Result<Opening> {
    let history = store.policy_history()?;
    let made = history.iter().rev().filter(|change| change.kind == ChangeKind::Promotion).map(|change| {
        let (action, signature) =
            (change.action.as_deref().unwrap_or_default(), change.signature.as_deref().unwrap_or_default());
        let when = format::moment(change.at.0, ops::now().0);
        (
            change.version,
            format!("the policy once {} had promoted {action} for {signature}, {when}", change.signed.actor),
        )
    });
    let mut versions: Vec<_> = made.chain([(Version::default(), "the empty policy".to_owned())]).collect();
    let active = history.last().map(|change| change.version);
    versions.retain(|(version, _)| Some(*version) != active);
    let choice = |(version, what): (Version, String)| {
        let line = store.command("policy rollback").arg(version);
        let choice = Choice::new(
            "roll back",
            format!("Go back to {version}, {what}."),
            line,
            move |store, Said { reason, .. }| {
                store
                    .roll_back(version, &reason.unwrap_or_default())
                    .map(|_| Done::saying(format!("the policy is now {version}")))
            },
        );
        Choice { name: version.to_string(), reason: Reason::Required, ..choice }
    };
    Opening::choose(
        format!("the policy from {}", active.unwrap_or_default()).into(),
        versions.into_iter().map(choice).collect(),
    )
}
