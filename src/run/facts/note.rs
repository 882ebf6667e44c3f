//! What a run notes of its surroundings, when an owner starts on it and when that owner stops.

use std::collections::{BTreeMap, BTreeSet};

use super::ids::{Signed, Time};
use super::listing::Listing;
use crate::workflow::schema::record;

/// A keyed digest of each variable and secret, by its name. No value is kept.
pub type Variables = BTreeMap<String, String>;

/// Each glob of `--unrelated`, with what it matched.
pub type Unrelated = BTreeMap<String, BTreeSet<String>>;

record! {
    #[derive(Default)]
    pub struct Note {
        pub at: Time,
        /// Such a note has no variables.
        pub is_stop: bool,
        #[serde(skip)]
        pub files: Listing,
        /// The workspace was too large to be looked through, so `files` has only what is `named`.
        pub is_blind: bool,
        /// The files and folders that were looked at only because a task names them.
        pub named: BTreeSet<String>,
        /// Folders of that kind that were too large.
        pub unseen: BTreeSet<String>,
        /// The files that omatui's own output goes to.
        pub own_output: BTreeSet<String>,
        pub variables: BTreeMap<String, String>,
        /// The variables that whoever resumed the run said do not matter.
        pub unrelated: BTreeMap<String, BTreeSet<String>>,
        pub signed: Option<Signed>,
    }
}

impl Note {
    /// The one whose variables were in force at a moment. With no moment, or a very early one, that is the first.
    pub fn in_force(notes: &[Self], at: Option<Time>) -> Option<&Self> {
        let mut starts = notes.iter().filter(|note| !note.is_stop);
        starts.clone().rfind(|note| Some(note.at) <= at).or_else(|| starts.next())
    }

    /// The names of the variables that are not as they were then.
    pub fn differing(&self, now: &Variables) -> BTreeSet<String> {
        self.variables
            .keys()
            .chain(now.keys())
            .filter(|name| self.variables.get(*name) != now.get(*name))
            .cloned()
            .collect()
    }
}
