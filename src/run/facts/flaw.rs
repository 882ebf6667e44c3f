//! Why a recorded value is not the true one. Such a value can be shown, but no task is ever handed it.

use derive_more::Display;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::workflow::schema::FailureKind;

/// What stands for a secret in logs and records.
pub const MASK: &str = "[REDACTED]";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    /// The size of the whole.
    #[display("it has {_0} bytes, too many to be kept whole as a value")]
    Cut(u64),
    #[display("it is not UTF-8 text")]
    NotUtf8,
    #[display("something that the command left in the background was still printing it")]
    Unfinished,
    /// Where the secrets came from.
    #[display("it held a secret from {_0}, which is never stored")]
    Masked(String),
}

impl Flaw {
    /// For text whose record does not say which secret it held.
    pub fn masked_by_any() -> Self {
        Self::Masked("among those that the workflow names".to_owned())
    }

    pub fn hint(&self) -> &'static str {
        match self {
            Self::Cut(_) => "have the command write a file, and hand on its path; the log has what it printed",
            Self::NotUtf8 => "convert it with `iconv` or `base64`, or hand it on in a file; the log has every byte",
            Self::Unfinished => "have the command wait for that process, or send what it prints to a file",
            Self::Masked(_) => {
                "hand it on in a file, or give the secret to this task in its own `env`; \
                 an `envFile` that holds none takes `secret: false`"
            }
        }
    }

    /// The failure of whatever needs `what`.
    pub fn failure(&self, what: &str) -> Failure {
        Failure::new(FailureKind::Validation, format!("{what} cannot be used: {self} ({})", self.hint()))
    }
}
