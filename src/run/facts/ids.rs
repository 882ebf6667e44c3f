//! Names of runs, and of the things in them.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use derive_more::{Display, From};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::workflow::schema::record;

/// A run's short, random name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, From, Default)]
#[from(&str)]
pub struct RunId(Arc<str>);

impl RunId {
    /// Letters and digits that are not mistaken for one another. With no `l`, no id can be read as `last`.
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

    /// Eight characters from 40 of the given bits.
    pub fn from_random(bits: u64) -> Self {
        let letters = (0..8).map(|place| char::from(Self::ALPHABET[(bits >> (5 * place)) as usize % 32]));
        Self(letters.collect::<String>().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Shared by a run and all its repairs, retries, replays and compensations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Default)]
pub struct Lineage(pub String);

/// Declares a number that is unique in its run, and the id that it makes with the run's, such as `7f3k2q9d-e4`.
macro_rules! numbered {
    ($number:ident, $id:ident, $infix:literal) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $number(pub u32);

        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
        pub struct $id {
            pub run: RunId,
            pub number: $number,
        }

        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{}{}{}", self.run, $infix, self.number.0))
            }
        }

        impl FromStr for $id {
            type Err = MalformedId;

            fn from_str(text: &str) -> Result<Self, MalformedId> {
                let (run, number) = text.split_once($infix).ok_or(MalformedId)?;
                Ok(Self { run: run.into(), number: $number(number.parse().map_err(|_| MalformedId)?) })
            }
        }
    };
}

numbered!(EffectNo, EffectId, "-e");
numbered!(ApprovalNo, ApprovalId, "-a");

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("not an id")]
pub struct MalformedId;

/// Milliseconds since the Unix epoch, written as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[display("{}", jiff::Timestamp::from(*self))]
pub struct Time(pub i64);

impl From<jiff::Timestamp> for Time {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

impl From<Time> for jiff::Timestamp {
    fn from(time: Time) -> Self {
        Self::from_millisecond(time.0).unwrap_or_default()
    }
}

impl Time {
    pub fn after(self, millis: u64) -> Self {
        Self(self.0.saturating_add_unsigned(millis))
    }

    pub fn millis_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0).try_into().unwrap_or(0)
    }
}

record! {
    /// Who decided something, and why.
    #[derive(Default)]
    pub struct Signed {
        pub actor: String,
        pub reason: Option<String>,
    }
}

impl Signed {
    /// The reason of a cancel that Ctrl-C or TERM asked for.
    pub const BY_SIGNAL: &str = "interrupted by a signal";

    /// `None` if it is blank.
    pub fn stated_reason(&self) -> Option<&str> {
        self.reason.as_deref().filter(|reason| !reason.trim().is_empty())
    }
}

/// `ana`, or `ana: the bank has no such charge`.
impl fmt::Display for Signed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.actor, self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default())
    }
}
