//! Why something failed, and whether trying again could help.

use derive_more::Display;

use super::flaw::MASK;
use crate::workflow::schema::{FailureKind, record};
use crate::workflow::template::TemplateError;

/// Bytes from the end of a command's standard error that a failure keeps.
const TAIL_BYTES: usize = 2048;

record! {
    #[derive(Display)]
    #[display("{message}")]
    pub struct Failure {
        pub kind: FailureKind,
        pub message: String,
        pub exit_code: Option<i32>,
        /// The end of the command's standard error.
        pub stderr: Option<String>,
        /// How long the other side asked us to wait.
        pub retry_after_ms: Option<u64>,
    }
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), exit_code: None, stderr: None, retry_after_ms: None }
    }

    pub fn with_stderr(self, stderr: &str) -> Self {
        let tail = &stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(TAIL_BYTES))..];
        Self { stderr: (!tail.trim().is_empty()).then(|| tail.to_owned()), ..self }
    }

    /// Its message as a value for a task, which is never handed a mask. What it quotes is left out if it holds one.
    pub fn as_value(&self) -> &str {
        let before_mask = self.message.split_once(MASK).map(|(before, _)| before);
        before_mask.map_or(&self.message, |before| before.split_once(": ").map_or(before, |(head, _)| head))
    }

    /// Whether it is what a provider or a network says now and then for no fault of the caller's.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, FailureKind::Network | FailureKind::RateLimit | FailureKind::Server)
    }

    /// Whether the cause may pass. The effect table still has the last word.
    pub fn is_retryable(&self) -> bool {
        use FailureKind::*;
        match self.kind {
            Exit | Timeout | Signal | Lost | Spawn | Io | Network | RateLimit | Server => true,
            Template | Validation | Assertion | Policy | Budget | Limit | Provider | Payload | VerificationRejected
            | Rejected | Guard | Cancelled | Http => false,
        }
    }
}

impl From<TemplateError> for Failure {
    fn from(error: TemplateError) -> Self {
        Self::new(FailureKind::Template, format!("{} ({})", error.message, error.hint))
    }
}
