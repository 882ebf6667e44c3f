//! What can go wrong with a registry, and what to do about it.

use super::policy::Version;
use crate::run::{Hint, NextStep};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    #[error("the policy registry's address is not valid: {0}")]
    Address(String),
    #[error("cannot use the policy registry at {location}: {cause}")]
    Unreachable { location: String, cause: String },
    #[error("the policy registry at {location} is corrupt: {fault}")]
    Corrupt { location: String, fault: String },
    #[error("the policy has no version {0}")]
    UnknownVersion(Version),
    #[error("the active policy, {version}, already gives that signature the action {action}")]
    AlreadyPromoted { version: Version, action: String },
    #[error("a rollback needs a reason")]
    NoReason,
}

impl RegistryError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Address(_) => "registry_address",
            Self::Unreachable { .. } => "registry_unreachable",
            Self::Corrupt { .. } => "registry_corrupt",
            Self::UnknownVersion(_) => "unknown_version",
            Self::AlreadyPromoted { .. } => "already_promoted",
            Self::NoReason => "reason_required",
        }
    }

    pub fn hint(&self) -> Hint {
        match self {
            Self::Address(_) => "give a folder, or postgres://USER@HOST:PORT/DATABASE".into(),
            Self::Unreachable { .. } => {
                "check --registry or OMATUI_REGISTRY; for a private certificate, add sslrootcert=FILE to the URL".into()
            }
            Self::Corrupt { .. } => {
                NextStep::RollBackPolicy.within("restore it from a backup, or activate a sound version with {}")
            }
            Self::UnknownVersion(_) => NextStep::ListPolicyVersions.within("{} lists the versions"),
            Self::AlreadyPromoted { .. } => NextStep::ShowPolicy.within("{} lists the active rules"),
            Self::NoReason => "say why with --reason".into(),
        }
    }
}
