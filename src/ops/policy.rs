//! Recovery policies: the evidence for each signature, and its promotion and rollback.

use std::num::NonZeroUsize;

use indexmap::IndexMap;

use super::error::Result;
use super::store::Store;
use crate::engine::now;
use crate::registry::{self, Activation, RecoveryPolicy, Registry, RegistryError, Version};
use crate::run::{Evidence, NextStep, Promotion, PromotionObstacle, Refusal, Signature, promotion};

/// A signature that the ledger has episodes of.
#[derive(Clone, Debug, PartialEq)]
pub struct PromotionCandidate {
    pub signature: Signature,
    /// Oldest first.
    pub evidence: Vec<Evidence>,
}

impl PromotionCandidate {
    /// What promoting it would record, or why it cannot be promoted.
    pub fn promotion(&self, runs: NonZeroUsize) -> std::result::Result<Promotion, PromotionObstacle> {
        promotion(&self.evidence, runs)
    }
}

impl Store {
    pub fn policy(&self) -> Result<RecoveryPolicy> {
        Ok(self.policies()?.active()?)
    }

    /// Oldest first.
    pub fn policy_history(&self) -> Result<Vec<Activation>> {
        Ok(self.policies()?.history()?)
    }

    /// Oldest first.
    pub fn episodes(&self) -> Result<Vec<Evidence>> {
        Ok(self.ledger_if_any()?.map_or(Ok(Vec::new()), |ledger| ledger.episodes(None))?)
    }

    /// In the order in which they were first seen.
    pub fn candidates(&self) -> Result<Vec<PromotionCandidate>> {
        let mut candidates = IndexMap::new();
        for evidence in self.episodes()? {
            let signature = &evidence.episode.signature;
            let fresh = || PromotionCandidate { signature: signature.clone(), evidence: Vec::new() };
            candidates.entry(signature.id.clone()).or_insert_with(fresh).evidence.push(evidence);
        }
        Ok(candidates.into_values().collect())
    }

    /// A signature by its id, or by any unique prefix of it.
    pub fn find_candidate(&self, name: &str) -> Result<PromotionCandidate> {
        let mut found = self.candidates()?;
        found.retain(|candidate| !name.is_empty() && candidate.signature.id.starts_with(name));
        if found.len() > 1 {
            let message = format!("`{name}` could be any of {} signatures", found.len());
            return Err(Refusal::input("ambiguous_id", message, "type more of the id").into());
        }
        Ok(found.pop().ok_or_else(|| Refusal::unknown("signature", name, NextStep::ListEpisodes))?)
    }

    /// Judges the ledger's evidence as it is now, whatever the operator was shown.
    pub fn promote(&self, signature: &str, runs: NonZeroUsize, reason: Option<&str>) -> Result<Activation> {
        let candidate = self.find_candidate(signature)?;
        let promotion = candidate.promotion(runs).map_err(|obstacle| {
            let message = format!("{} cannot be promoted: {obstacle}", candidate.signature.id);
            Refusal::safety(obstacle.code(), message, obstacle.hint())
        })?;
        Ok(self.policies()?.promote(&promotion, &self.signed(reason), now())?)
    }

    pub fn roll_back(&self, version: Version, reason: &str) -> Result<Activation> {
        Ok(self.policies()?.rollback(version, &self.signed(Some(reason)), now())?)
    }

    fn policies(&self) -> std::result::Result<Box<dyn Registry>, RegistryError> {
        registry::open(&self.registry())
    }
}
