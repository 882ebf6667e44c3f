//! What a verb has to say before it is done.

use std::sync::Arc;

use crate::console::look::Words;
use crate::console::shell::{Destination, Done};
use crate::console::widget::Sheet;
use crate::ops::{self, CommandLine, Store};

/// It is handed the reason that the person gave.
type ChoiceAction = Arc<dyn Fn(&Store, Option<&str>) -> ops::Result<Done> + Send + Sync>;

pub enum Opening {
    Brief(Confirmation),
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
    pub reason: Reason,
    /// Why it cannot be taken.
    pub obstacle: Option<String>,
    pub line: CommandLine,
    pub deed: ChoiceAction,
}

impl Choice {
    pub fn new(
        verb: &'static str,
        meaning: impl Into<String>,
        line: CommandLine,
        deed: impl Fn(&Store, Option<&str>) -> ops::Result<Done> + Send + Sync + 'static,
    ) -> Self {
        let (name, meaning, detail) = (verb.to_owned(), meaning.into(), Sheet::default());
        Self { name, verb, meaning, detail, reason: Reason::NotAsked, obstacle: None, line, deed: Arc::new(deed) }
    }
}

impl Opening {
    pub fn choose(subject: Words, choices: Vec<Choice>) -> ops::Result<Self> {
        Ok(Self::Brief(Confirmation { subject, request: Sheet::default(), choices }))
    }
}
