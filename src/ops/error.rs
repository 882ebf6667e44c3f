//! Every way that a verb can fail. Each has a code for programs and a next step for people.

use crate::ledger::LedgerError;
use crate::registry::RegistryError;
use crate::run::{Ground, Hint, Refusal, Way};
use crate::workflow::Diagnostics;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A workflow, patch or result file is wrong.
    #[error("{}", first_of(.0))]
    Invalid(#[from] Diagnostics),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Registry(#[from] RegistryError),
}

fn first_of(diagnostics: &Diagnostics) -> String {
    let mut errors = diagnostics.errors();
    let Some(first) = errors.next() else { return String::new() };
    let line = first.position.as_ref().map(|at| format!(":{}", at.line)).unwrap_or_default();
    let more =
        Some(errors.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more)")).unwrap_or_default();
    format!("{}{line}: {}{more}", first.file, first.message)
}

impl Error {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal.code,
            Self::Invalid(diagnostics) if diagnostics.errors().any(|it| it.code.is_about_requirements()) => {
                "INVALID_TASK_REQUIREMENTS"
            }
            Self::Invalid(_) => "invalid_file",
            Self::Ledger(error) => error.code(),
            Self::Registry(error) => error.code(),
        }
    }

    pub fn hint(&self) -> Hint {
        match self {
            Self::Refused(refusal) => refusal.hint.clone(),
            Self::Invalid(diagnostics) => diagnostics.errors().next().map_or("", |first| &first.hint).into(),
            Self::Ledger(error) => error.hint(),
            Self::Registry(error) => error.hint(),
        }
    }

    /// The ways on, where there are several.
    pub fn ways(&self) -> &[Way] {
        match self {
            Self::Refused(refusal) => &refusal.ways,
            _ => &[],
        }
    }

    /// `None` if it is storage that failed.
    pub fn ground(&self) -> Option<Ground> {
        match self {
            Self::Refused(refusal) => Some(refusal.ground),
            Self::Invalid(_) => Some(Ground::Input),
            Self::Registry(RegistryError::Address(_) | RegistryError::NoReason) => Some(Ground::Input),
            Self::Registry(RegistryError::AlreadyPromoted { .. }) => Some(Ground::Safety),
            Self::Ledger(_) | Self::Registry(_) => None,
        }
    }
}
