//! A policy, and an entry in a registry's history. Both are stored as they are written here.

use std::collections::BTreeMap;
use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::run::{Promotion, Signed, Time};
use crate::workflow::Digest;
use crate::workflow::schema::{choice, record};

/// Written `v3`. The default, `v0`, is the empty policy that every registry has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecoveryPolicy {
    pub version: Version,
    /// By the id of their signature.
    pub rules: BTreeMap<String, Promotion>,
}

record! {
    /// A version became the active one.
    pub struct Activation {
        pub kind: ChangeKind,
        pub version: Version,
        pub previous: Version,
        /// Of the policy that became active, so that an edit to it is noticed.
        pub digest: Digest,
        /// What a promotion promoted.
        pub signature: Option<String>,
        pub action: Option<String>,
        pub at: Time,
        #[serde(flatten)]
        pub signed: Signed,
    }
}

choice! {
    pub enum ChangeKind in "snake_case" {
        Promotion,
        Rollback,
    }
}

impl RecoveryPolicy {
    pub fn action(&self, signature: &str) -> Option<&str> {
        self.rules.get(signature).map(|rule| rule.action.as_str())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("v{}", self.0))
    }
}

impl FromStr for Version {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.strip_prefix('v').unwrap_or(text).parse().map(Self)
    }
}
