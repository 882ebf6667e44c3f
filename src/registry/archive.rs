//! The rules of every registry, over a store that can read and amend its archive.

use std::collections::BTreeMap;

use super::error::RegistryError;
use super::policy::{Activation, ChangeKind, RecoveryPolicy, Version};
use crate::run::{Promotion, Signed, Time};
use crate::workflow::Digest;

/// Every call blocks, and reads the registry afresh.
pub trait Registry: Send + Sync {
    fn active(&self) -> Result<RecoveryPolicy, RegistryError>;

    /// Oldest first.
    fn history(&self) -> Result<Vec<Activation>, RegistryError>;

    /// Activates a new version: the active rules, and this one.
    fn promote(&self, promotion: &Promotion, signed: &Signed, now: Time) -> Result<Activation, RegistryError>;

    /// Activates an earlier version. This works while the active one is corrupt, as the way out of that.
    fn rollback(&self, version: Version, signed: &Signed, now: Time) -> Result<Activation, RegistryError>;
}

/// All that a store holds at one moment.
#[derive(Default)]
pub(super) struct Archive {
    pub location: String,
    pub history: Vec<Activation>,
    /// Still as JSON, so that one damaged version does not spoil the others.
    pub versions: BTreeMap<Version, Vec<u8>>,
    /// Why the store itself distrusts the active policy.
    pub fault: Option<String>,
}

/// A change, and the policy that it activates.
pub(super) struct Amendment {
    pub change: Activation,
    pub policy: RecoveryPolicy,
}

pub(super) type Decide<'a> = &'a (dyn Fn(&Archive) -> Result<Amendment, RegistryError> + Sync);

pub(super) trait ArchiveStore: Send + Sync {
    fn read(&self) -> Result<Archive, RegistryError>;

    /// Stores all that `decide` returns or none of it, with no other writer in between.
    fn amend(&self, decide: Decide<'_>) -> Result<Activation, RegistryError>;
}

impl Archive {
    /// `entries` are the history's JSON, oldest first.
    pub fn new<'a>(
        location: String,
        entries: impl Iterator<Item = &'a [u8]>,
        versions: BTreeMap<Version, Vec<u8>>,
    ) -> Result<Self, RegistryError> {
        let mut archive = Self { location, versions, ..Self::default() };
        for (number, entry) in (1..).zip(entries) {
            let change = serde_json::from_slice(entry)
                .map_err(|error| archive.corrupt(format!("entry {number} of its history does not load: {error}")))?;
            archive.history.push(change);
        }
        Ok(archive)
    }

    fn corrupt(&self, fault: String) -> RegistryError {
        RegistryError::Corrupt { location: self.location.clone(), fault }
    }

    fn active_version(&self) -> Version {
        self.history.last().map(|change| change.version).unwrap_or_default()
    }

    pub fn active(&self) -> Result<RecoveryPolicy, RegistryError> {
        match &self.fault {
            Some(fault) => Err(self.corrupt(fault.clone())),
            None => self.version(self.active_version()),
        }
    }

    fn version(&self, version: Version) -> Result<RecoveryPolicy, RegistryError> {
        if version == Version::default() {
            return Ok(RecoveryPolicy::default());
        }
        let made = self.history.iter().find(|change| change.version == version);
        let made = made.ok_or(RegistryError::UnknownVersion(version))?;
        let json = self.versions.get(&version).ok_or_else(|| self.corrupt(format!("{version} is missing")))?;
        let policy: RecoveryPolicy =
            serde_json::from_slice(json).map_err(|error| self.corrupt(format!("{version} does not load: {error}")))?;
        if Digest::of(&policy) != made.digest {
            return Err(self.corrupt(format!("{version} was edited after it was promoted")));
        }
        Ok(policy)
    }

    /// A number is never used twice, even if a crash left its version out of the history.
    fn next_version(&self) -> Version {
        let used = self.versions.keys().copied().chain(self.history.iter().map(|change| change.version));
        Version(used.max().unwrap_or_default().0.saturating_add(1))
    }

    fn activate(&self, kind: ChangeKind, policy: RecoveryPolicy, signed: &Signed, at: Time) -> Amendment {
        let change = Activation {
            kind,
            version: policy.version,
            previous: self.active_version(),
            digest: Digest::of(&policy),
            signature: None,
            action: None,
            at,
            signed: signed.clone(),
        };
        Amendment { change, policy }
    }
}

impl<S: ArchiveStore> Registry for S {
    fn active(&self) -> Result<RecoveryPolicy, RegistryError> {
        self.read()?.active()
    }

    fn history(&self) -> Result<Vec<Activation>, RegistryError> {
        Ok(self.read()?.history)
    }

    fn promote(&self, promotion: &Promotion, signed: &Signed, now: Time) -> Result<Activation, RegistryError> {
        let Promotion { signature, action, .. } = promotion;
        self.amend(&|archive| {
            let mut policy = archive.active()?;
            if policy.action(&signature.id) == Some(action) {
                return Err(RegistryError::AlreadyPromoted { version: policy.version, action: action.clone() });
            }
            policy.version = archive.next_version();
            policy.rules.insert(signature.id.clone(), promotion.clone());
            let mut amendment = archive.activate(ChangeKind::Promotion, policy, signed, now);
            amendment.change.signature = Some(signature.id.clone());
            amendment.change.action = Some(action.clone());
            Ok(amendment)
        })
    }

    fn rollback(&self, version: Version, signed: &Signed, now: Time) -> Result<Activation, RegistryError> {
        if signed.stated_reason().is_none() {
            return Err(RegistryError::NoReason);
        }
        self.amend(&|archive| Ok(archive.activate(ChangeKind::Rollback, archive.version(version)?, signed, now)))
    }
}
