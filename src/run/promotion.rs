//! The rule that says when episodes are enough to make an action the policy for a signature.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use super::facts::{Episode, Hint, NextStep, Signature};
use crate::workflow::Digest;
use crate::workflow::schema::record;

/// How many independent runs must have verified an action, unless the operator asks for another number.
pub const RUNS_TO_PROMOTE: NonZeroUsize = NonZeroUsize::new(2).unwrap();

/// An episode, with what the ledger knows of its integrity.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub episode: Episode,
    /// `Digest::of` the episode when it was written.
    pub recorded: Digest,
    /// Whether its run's events still say the same.
    pub authentic: bool,
}

record! {
    /// The action for a signature, and the episodes that earned it that place.
    pub struct Promotion {
        pub signature: Signature,
        pub action: String,
        pub evidence: Vec<Citation>,
    }

    pub struct Citation {
        pub id: String,
        pub digest: Digest,
    }
}

/// Why a signature cannot be promoted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PromotionObstacle {
    #[error("episode {episode} was altered after it was recorded")]
    Altered { episode: String },
    #[error("the verified episodes disagree on the action: {}", actions.join(", "))]
    Disagreement { actions: Vec<String> },
    #[error("{action} failed validation in episode {episode}, and has not passed since")]
    FailedValidator { action: String, episode: String },
    #[error("the workflow no longer allows the action {action}")]
    NotAllowed { action: String },
    #[error("it has {verified} of the {needed} verified episodes that promotion needs")]
    TooFew { verified: usize, needed: usize },
    #[error("its verified episodes come from {lineages} of the {needed} independent runs that promotion needs")]
    NotIndependent { lineages: usize, needed: usize },
}

impl Evidence {
    pub fn is_intact(&self) -> bool {
        self.authentic && Digest::of(&self.episode) == self.recorded
    }
}

impl PromotionObstacle {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Altered { .. } => "episode_altered",
            Self::Disagreement { .. } => "actions_disagree",
            Self::FailedValidator { .. } => "validator_failed",
            Self::NotAllowed { .. } => "action_not_allowed",
            Self::TooFew { .. } => "too_few_episodes",
            Self::NotIndependent { .. } => "episodes_not_independent",
        }
    }

    pub fn hint(&self) -> Hint {
        match self {
            Self::Altered { .. } => {
                NextStep::Delete.within("restore the ledger from a backup, or delete that run with {}")
            }
            Self::Disagreement { .. } => {
                NextStep::Delete.within("delete the runs whose action you do not want with {}")
            }
            Self::FailedValidator { .. } => {
                "fix the action or its validator, and promote once it has passed again".into()
            }
            Self::NotAllowed { .. } => {
                "put it back under `recovery.actions`, and promote after its next episode".into()
            }
            Self::TooFew { .. } => "promote once another run has recovered from the same failure".into(),
            Self::NotIndependent { .. } => {
                NextStep::Run { file: None }.within("a retry or repair counts as its source: start another with {}")
            }
        }
    }
}

/// Judges the episodes of one signature. Those that failed validation support nothing.
pub fn promotion(evidence: &[Evidence], runs: NonZeroUsize) -> Result<Promotion, PromotionObstacle> {
    if let Some(altered) = evidence.iter().find(|each| !each.is_intact()) {
        return Err(PromotionObstacle::Altered { episode: altered.episode.id.clone() });
    }
    let needed = runs.get();
    let episodes = || evidence.iter().map(|each| &each.episode);
    let Some(latest) = episodes().max_by_key(|episode| episode.at) else {
        return Err(PromotionObstacle::TooFew { verified: 0, needed });
    };
    let verified: Vec<_> = episodes().filter(|episode| episode.report.passed).collect();
    let actions: BTreeSet<_> = verified.iter().map(|episode| &episode.action).collect();
    if actions.len() > 1 {
        return Err(PromotionObstacle::Disagreement { actions: actions.into_iter().cloned().collect() });
    }

    let action = actions.first().copied().unwrap_or(&latest.action).clone();
    let last_try = episodes().filter(|episode| episode.action == action).max_by_key(|episode| episode.at);
    if let Some(failed) = last_try.filter(|episode| !episode.report.passed) {
        return Err(PromotionObstacle::FailedValidator { action, episode: failed.id.clone() });
    }
    if !latest.allowed.contains(&action) {
        return Err(PromotionObstacle::NotAllowed { action });
    }
    if verified.len() < needed {
        return Err(PromotionObstacle::TooFew { verified: verified.len(), needed });
    }
    let lineages = verified.iter().map(|episode| &episode.lineage.0).collect::<BTreeSet<_>>().len();
    if lineages < needed {
        return Err(PromotionObstacle::NotIndependent { lineages, needed });
    }
    let cite = |episode: &&Episode| Citation { id: episode.id.clone(), digest: Digest::of(episode) };
    Ok(Promotion { signature: latest.signature.clone(), action, evidence: verified.iter().map(cite).collect() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::facts::{ChoiceSource, Lineage, Report, Time};

    fn episode(at: i64, lineage: &str, action: &str) -> Episode {
        Episode {
            id: format!("run{at}-r1"),
            run_id: format!("run{at}").as_str().into(),
            lineage: Lineage(lineage.to_owned()),
            at: Time(at),
            signature: Signature { id: "0123456789ab".to_owned(), text: "batch/train exit 1".to_owned() },
            action: action.to_owned(),
            source: ChoiceSource::Diagnostic,
            allowed: vec!["reindex".to_owned(), "resume".to_owned()],
            report: Report { passed: true, detail: String::new() },
        }
    }

    fn failed(episode: Episode) -> Episode {
        Episode { report: Report { passed: false, detail: String::new() }, ..episode }
    }

    fn recorded<const N: usize>(episodes: [Episode; N]) -> [Evidence; N] {
        episodes.map(|episode| Evidence { recorded: Digest::of(&episode), episode, authentic: true })
    }

    fn refusal(evidence: &[Evidence]) -> &'static str {
        promotion(evidence, RUNS_TO_PROMOTE).unwrap_err().code()
    }

    #[test]
    fn two_independent_verified_episodes_are_cited_by_id_and_hash() {
        let evidence =
            recorded([failed(episode(1, "a", "reindex")), episode(2, "b", "reindex"), episode(3, "c", "reindex")]);
        let promoted = promotion(&evidence, RUNS_TO_PROMOTE).unwrap();
        let cited: Vec<_> = promoted.evidence.iter().map(|each| (each.id.as_str(), each.digest)).collect();
        assert_eq!(promoted.action, "reindex");
        assert_eq!(cited, [("run2-r1", evidence[1].recorded), ("run3-r1", evidence[2].recorded)]);
    }

    #[test]
    fn one_episode_is_not_enough() {
        assert_eq!(refusal(&[]), "too_few_episodes");
        assert_eq!(refusal(&recorded([episode(1, "a", "reindex")])), "too_few_episodes");
    }

    #[test]
    fn episodes_of_one_lineage_count_once() {
        let evidence = recorded([episode(1, "a", "reindex"), episode(2, "a", "reindex")]);
        assert_eq!(refusal(&evidence), "episodes_not_independent");
    }

    #[test]
    fn a_majority_does_not_outvote_a_verified_rival() {
        let evidence = recorded([episode(1, "a", "reindex"), episode(2, "b", "resume"), episode(3, "c", "reindex")]);
        assert_eq!(refusal(&evidence), "actions_disagree");
    }

    #[test]
    fn a_failed_validation_supports_nothing() {
        let evidence = recorded([failed(episode(1, "a", "reindex")), episode(2, "b", "reindex")]);
        assert_eq!(refusal(&evidence), "too_few_episodes");
    }

    #[test]
    fn an_action_whose_last_try_failed_is_not_promoted() {
        let evidence =
            recorded([episode(1, "a", "reindex"), episode(2, "b", "reindex"), failed(episode(3, "c", "reindex"))]);
        assert_eq!(refusal(&evidence), "validator_failed");
    }

    #[test]
    fn an_action_that_the_workflow_dropped_is_not_promoted() {
        let later = Episode { allowed: vec!["resume".to_owned()], ..failed(episode(3, "c", "resume")) };
        let evidence = recorded([episode(1, "a", "reindex"), episode(2, "b", "reindex"), later]);
        assert_eq!(refusal(&evidence), "action_not_allowed");
    }

    #[test]
    fn an_episode_must_match_both_its_hash_and_its_events() {
        let mut edited = recorded([episode(1, "a", "reindex"), failed(episode(2, "b", "reindex"))]);
        edited[1].episode.report.passed = true;
        assert_eq!(refusal(&edited), "episode_altered");

        let mut rehashed = recorded([episode(1, "a", "reindex"), episode(2, "b", "reindex")]);
        rehashed[1].authentic = false;
        assert_eq!(refusal(&rehashed), "episode_altered");
    }
}
