//! The record of a task's climb up the recovery ladder.

use std::sync::LazyLock;

use regex::Regex;

use super::answer::Snapshot;
use super::failure::Failure;
use super::ids::{Lineage, RunId, Time};
use crate::workflow::schema::{choice, record};
use crate::workflow::{Digest, Task};

record! {
    /// What stays the same when the same thing goes wrong again.
    #[derive(Eq)]
    pub struct Signature {
        /// Twelve hex digits.
        pub id: String,
        pub text: String,
    }

    pub struct Ladder {
        pub failure: Failure,
        pub signature: Signature,
        /// The task's checkpoint as it was when the step began.
        pub checkpoint: Option<Snapshot>,
        pub rounds: Vec<Round>,
        /// Why it was handed to a person.
        pub escalation: Option<String>,
    }

    /// One try of an action.
    pub struct Round {
        pub action: String,
        pub source: ChoiceSource,
        pub report: Option<Report>,
    }

    #[derive(Eq)]
    pub struct Report {
        pub passed: bool,
        pub detail: String,
    }

    /// A validated round, as memory and promotion know it.
    #[derive(Eq)]
    pub struct Episode {
        /// Such as `7f3k2q9d-r41`: its run, and the number of the event that validated it.
        pub id: String,
        pub run_id: RunId,
        pub lineage: Lineage,
        pub at: Time,
        pub signature: Signature,
        pub action: String,
        pub source: ChoiceSource,
        /// The actions that its workflow allowed.
        pub allowed: Vec<String>,
        pub report: Report,
    }
}

choice! {
    /// Where the choice of an action came from, in order of preference.
    pub enum ChoiceSource in "snake_case" {
        Operator,
        Memory,
        Policy,
        Diagnostic,
    }
}

/// What varies between two occurrences of one fault, from the most particular pattern to the least. A random id
/// may happen to be all digits, so ids and numbers share a mask.
static MASKS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    [
        (r#"[^\s'"`(\[]*/[^\s'"`:,)\]]+"#, "<path>"),
        (r"\b(?:[\w-]*[A-Za-z][\w-]*\d|\d[\w-]*[A-Za-z][\w-]{3}|[a-f]{8})[\w-]*\b", "<n>"),
        (r"\d+(?:\.\d+)*", "<n>"),
    ]
    .map(|(pattern, mask)| (Regex::new(pattern).expect("the patterns are valid"), mask))
});

impl Signature {
    pub fn of(workflow: &str, task: &Task, failure: &Failure) -> Self {
        let code = failure.exit_code.map(|code| format!(" {code}")).unwrap_or_default();
        // The code is named once, and not masked.
        let said = failure.message.strip_prefix(&format!("exited{code}"));
        let said = said.map_or_else(|| format!(": {}", failure.message), str::to_owned);
        let said = MASKS.iter().fold(said, |text, (pattern, mask)| pattern.replace_all(&text, *mask).into_owned());
        // The items of a fan-out fail alike, and their ids differ only in what follows the parent's.
        let item_of = task.as_item().map(|origin| &origin.parent);
        let text = format!("{workflow}/{} {}{code}{said}", item_of.unwrap_or(&task.id), failure.kind);
        Self { id: Digest::of_bytes(&text).short(), text }
    }
}

impl Ladder {
    /// The round whose action has been chosen but not yet validated.
    pub fn open_round(&self) -> Option<&Round> {
        self.rounds.last().filter(|round| round.report.is_none())
    }
}
