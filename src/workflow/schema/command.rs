//! What every command has: a program, an environment and a declared effect.

use std::collections::BTreeMap;
use std::fmt;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::form::{choice, section};
use crate::workflow::document::TextOr;

/// A string for the shell, or an argument list that no shell sees.
pub type Program = TextOr<Vec<String>>;
/// A variable's text, or where to find it if it is secret.
pub type EnvValue = TextOr<Secret>;
pub type Env = BTreeMap<String, EnvValue>;

/// Where a secret is found when it is needed. Its value is never stored or shown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "camelCase")]
pub enum Secret {
    /// An environment variable of the process that runs the task.
    #[display("the environment variable {_0}")]
    Env(String),
    /// A file, without the line ends after it.
    #[display("the file {_0}")]
    File(String),
    /// One field of a YAML or JSON file, named by a JSON pointer.
    #[display("{pointer} in {file}")]
    Field { file: String, pointer: String },
}

impl Secret {
    /// What a run's note of its variables calls it.
    pub fn name(&self) -> String {
        match self {
            Self::Env(name) | Self::File(name) => name.clone(),
            Self::Field { file, pointer } => format!("{file}#{pointer}"),
        }
    }

    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Env(_) => None,
            Self::File(file) | Self::Field { file, .. } => Some(file),
        }
    }
}

section! {
    /// A dotenv file, whose variables commands inherit. `path` alone may stand for the whole.
    #[derive(Eq, PartialOrd, Ord)]
    #[schemars(extend("type" = ["object", "string"]))]
    pub struct EnvFile {
        /// From the workspace.
        pub path: String,
        /// Unless this is false, its values of 8 bytes or more are masked.
        pub secret: Option<bool>,
    }
}

/// The program as one would type it.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(script) => f.write_str(script.trim_end()),
            Self::Other(words) => {
                let quoter = shlex::Quoter::new().allow_nul(true);
                f.write_str(&quoter.join(words.iter().map(String::as_str)).unwrap_or_default())
            }
        }
    }
}

choice! {
    /// What running a command twice would do.
    #[derive(Default, Hash)]
    pub enum Safety in "snake_case" {
        /// It changes nothing outside the run.
        None,
        /// Twice is the same as once.
        Idempotent,
        /// It must never happen twice.
        Once,
        /// Nothing was said, so it is taken for a mutation.
        #[default]
        Undeclared,
    }
}

impl Safety {
    /// Whether doing it twice does harm, or may.
    pub fn is_guarded(self) -> bool {
        matches!(self, Self::Once | Self::Undeclared)
    }
}
