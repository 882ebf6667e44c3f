//! How a task ended, and the proof that lets a later run reuse it.

use std::collections::{BTreeMap, BTreeSet};

use derive_more::From;
use serde::{Deserialize, Serialize};

use super::answer::Files;
use super::failure::Failure;
use super::ids::{EffectId, RunId, Signed};
use super::output::{BlobReader, Output, Unreadable};
use crate::workflow::Digest;
use crate::workflow::schema::{Data, FailureKind, OutcomeKind, choice, record};

/// The version of [`Proof`]. A record with any other is never reused.
pub const PROOF_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, From)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[from(Success)]
    Succeeded(Box<Success>),
    #[from(Failure)]
    Failed(Box<Failure>),
    Skipped(Skip),
    Cancelled,
}

record! {
    pub struct Success {
        pub output: Output,
        /// An agent's own words, where `output` is what was parsed from them.
        pub text: Option<String>,
        #[serde(default)]
        pub proof: Proof,
    }

    /// Every part is optional so that a damaged record blocks one task's reuse, not the reading of its run.
    #[derive(Default)]
    pub struct Proof {
        pub version: Option<u32>,
        /// What the task was given: its rendered work, and its needs' outputs.
        pub input: Option<Digest>,
        pub output: Option<Digest>,
        /// What it wrote to working memory.
        pub delta: Option<Data>,
        /// Present unless the delta is empty.
        pub delta_digest: Option<Digest>,
        /// What it read, as the task started.
        #[serde(default, skip_serializing_if = "Files::is_empty")]
        pub files: Files,
        #[serde(default, skip_serializing_if = "Files::is_empty")]
        pub artifacts: Files,
        /// What it wrote with `builtin.write` or an agent's file tools.
        #[serde(default, skip_serializing_if = "Files::is_empty")]
        pub written: Files,
        pub reach: Option<Box<Reach>>,
    }

    /// What an agent came into touch with.
    #[derive(Default)]
    pub struct Reach {
        /// The files and folders that its file tools read, and that its commands named.
        pub paths: BTreeSet<String>,
        pub ran_commands: bool,
    }

    /// A result that is kept although tasks before it run again: by an operator's word, or as that of an item.
    pub struct Kept {
        pub success: Success,
        pub assignee: Option<String>,
        pub provenance: Provenance,
        pub memory: Data,
        /// Set if it stands only while its item is unchanged. These are the files that the item names.
        pub item_files: Option<BTreeMap<String, Digest>>,
    }

    pub struct Skip {
        pub cause: SkipCause,
        /// A false condition or an untaken route explains itself here.
        pub output: Option<Output>,
    }

    /// Where a task's outcome came from, if it was not executed in this run.
    pub struct Provenance {
        pub disposition: Disposition,
        /// The run that executed it, however many repairs ago.
        pub run: RunId,
        pub attempt: u32,
        /// What executing it took, and so what each reuse saves.
        pub millis: u64,
        pub tokens: u64,
        /// The effect whose `applied` verdict gave the result.
        pub reconciled: Option<EffectId>,
        /// The effect that had the task's business key, and whose result it took.
        pub taken: Option<EffectId>,
        pub waiver: Option<Waiver>,
        /// Who supplied the result or waived the change.
        pub signed: Option<Signed>,
    }

    /// Covers one change and no other.
    pub struct Waiver {
        pub from: Digest,
        pub to: Digest,
    }
}

choice! {
    pub enum SkipCause in "snake_case" {
        Condition,
        Route,
        UpstreamSkipped,
        UpstreamFailed,
        Superseded,
        Drained,
        /// It is not on its fan-out's list, or no longer.
        Unlisted,
        /// Its fan-out had reached `maxFailures`.
        TooManyFailures,
    }

    pub enum Disposition in "snake_case" {
        /// The console says "fresh".
        Executed,
        Reused,
        Supplied,
        Replayed,
    }
}

impl Provenance {
    pub fn new(disposition: Disposition, run: RunId) -> Self {
        let (reconciled, taken, waiver, signed) = (None, None, None, None);
        Self { disposition, run, attempt: 0, millis: 0, tokens: 0, reconciled, taken, waiver, signed }
    }
}

impl Success {
    pub fn new(output: Output, input: Digest, delta: Data, blobs: &dyn BlobReader) -> Result<Self, Unreadable> {
        let proof = Proof {
            version: Some(PROOF_VERSION),
            input: Some(input),
            output: Some(output.digest(blobs)?),
            delta_digest: Self::digest_of_delta(&delta),
            delta: Some(delta),
            ..Proof::default()
        };
        Ok(Self { output, text: None, proof })
    }

    pub fn digest_of_delta(delta: &Data) -> Option<Digest> {
        (!delta.is_empty()).then(|| Digest::of(delta))
    }
}

impl SkipCause {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Condition => "its condition was false",
            Self::Route => "the router chose another way",
            Self::UpstreamSkipped => "a task that it needs was skipped",
            Self::UpstreamFailed => "a task that it needs did not succeed",
            Self::Superseded => "a patch has superseded it",
            Self::Drained => "the run was stopping",
            Self::Unlisted => "it is no longer listed",
            Self::TooManyFailures => "its fan-out had reached `maxFailures`",
        }
    }
}

impl Outcome {
    pub fn skipped(cause: SkipCause) -> Self {
        Self::Skipped(Skip { cause, output: None })
    }

    pub fn success(&self) -> Option<&Success> {
        if let Self::Succeeded(success) = self { Some(success) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self { Some(failure) } else { None }
    }

    pub fn skip_cause(&self) -> Option<SkipCause> {
        if let Self::Skipped(skip) = self { Some(skip.cause) } else { None }
    }

    pub fn output(&self) -> Option<&Output> {
        match self {
            Self::Succeeded(success) => Some(&success.output),
            Self::Skipped(skip) => skip.output.as_ref(),
            Self::Failed(_) | Self::Cancelled => None,
        }
    }

    /// Whether work was left undone, as opposed to being done or not wanted.
    pub fn is_broken(&self) -> bool {
        match self {
            Self::Succeeded(_) => false,
            Self::Skipped(skip) => {
                matches!(skip.cause, SkipCause::UpstreamFailed | SkipCause::Drained | SkipCause::TooManyFailures)
            }
            Self::Failed(_) | Self::Cancelled => true,
        }
    }

    /// The outcome as a replanner knows it.
    pub fn kind(&self) -> Option<OutcomeKind> {
        match self {
            Self::Succeeded(_) => Some(OutcomeKind::Success),
            Self::Failed(failure) if failure.kind == FailureKind::VerificationRejected => {
                Some(OutcomeKind::VerificationRejected)
            }
            Self::Failed(_) => Some(OutcomeKind::Failure),
            Self::Skipped(_) | Self::Cancelled => None,
        }
    }
}
