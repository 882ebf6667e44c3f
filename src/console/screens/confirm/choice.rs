//! What a verb gives the wizard to walk through.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::console::look::Words;
use crate::console::shell::{Destination, Done};
use crate::console::widget::{Form, Sheet};
use crate::ops::{self, CommandLine, Store};

/// What the person filled in.
#[derive(Clone)]
pub struct Said {
    pub reason: Option<String>,
    pub values: BTreeMap<String, String>,
}

type ChoiceAction = Arc<dyn Fn(&Store, Said) -> ops::Result<Done> + Send + Sync>;

pub enum Opening {
    Here(Confirmation),
    /// It is another wizard's business.
    Elsewhere(Destination),
}

pub struct Confirmation {
    pub subject: Words,
    /// A page to read before the choice, if it is not empty.
    pub request: Sheet,
    /// The suggested one first. There is at least one.
    pub choices: Vec<Choice>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    NotAsked,
    /// It has no step of its own, unless a person asks to give one.
    OnRequest,
    Optional,
    Required,
}

pub struct Choice {
    pub name: String,
    /// What the footer calls the commit.
    pub verb: &'static str,
    /// Its consequence, in a sentence.
    pub meaning: String,
    /// The rest of the last page.
    pub detail: Sheet,
    /// Whether it lets the request go ahead, so that all of that must have been shown.
    pub allows_request: bool,
    /// The fields to fill in, if it has any, and how they are typed on the command line.
    pub values: Form,
    pub typed: fn(CommandLine, BTreeMap<String, String>) -> CommandLine,
    pub reason: Reason,
    /// Why it cannot be taken.
    pub obstacle: Option<String>,
    /// `None` if it would take several.
    pub line: Option<CommandLine>,
    pub deed: ChoiceAction,
}

impl Choice {
    pub fn new(
        verb: &'static str,
        meaning: impl Into<String>,
        line: impl Into<Option<CommandLine>>,
        deed: impl Fn(&Store, Said) -> ops::Result<Done> + Send + Sync + 'static,
    ) -> Self {
        let (name, meaning, detail) = (verb.to_owned(), meaning.into(), Sheet::default());
        Self {
            name,
            verb,
            meaning,
            detail,
            values: Form::default(),
            allows_request: false,
            typed: as_inputs,
            reason: Reason::NotAsked,
            obstacle: None,
            line: line.into(),
            deed: Arc::new(deed),
        }
    }
}

impl Opening {
    pub fn choose(subject: Words, choices: Vec<Choice>) -> ops::Result<Self> {
        Ok(Self::Here(Confirmation { subject, request: Sheet::default(), choices }))
    }
}

pub fn as_inputs(line: CommandLine, values: BTreeMap<String, String>) -> CommandLine {
    line.each("--input", values.into_iter().map(|(name, value)| format!("{name}={value}")))
}
