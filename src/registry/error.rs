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
        let (text, step) = match self {
            Self::Address(_) => ("give a folder, or postgres://USER@HOST:PORT/DATABASE", None),
            Self::Unreachable { .. } => (
                "check --registry or OMATUI_REGISTRY; for a private certificate, add sslrootcert=FILE to the URL",
                None,
            ),
            Self::Corrupt { .. } => {
                ("restore it from a backup, or activate a sound version with {}", Some(NextStep::RollBackPolicy))
            }
            Self::UnknownVersion(_) => ("{} lists the versions", Some(NextStep::ListPolicyVersions)),
            Self::AlreadyPromoted { .. } => ("{} lists the active rules", Some(NextStep::ShowPolicy)),
            Self::NoReason => ("say why with --reason", None),
        };
        Hint::new(text, Vec::from_iter(step))
    }
}
