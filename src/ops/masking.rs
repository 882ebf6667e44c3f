//! Takes a run's secrets out of what an operator hands in, before that is recorded.

use std::collections::{BTreeMap, BTreeSet};

use super::store::Store;
use crate::effects::{Masked, Redactor};
use crate::engine::site;
use crate::ledger::NoteParts;
use crate::run::{Note, Refusal, RunState, Vouched};

pub struct Masking(pub Redactor);

impl Masking {
    pub fn of(state: &RunState) -> Self {
        Self(site(state).redactor())
    }

    /// Whether this process has each secret as the run had it, and so can find it in a file of that time.
    pub(super) fn is_complete(store: &Store, state: &RunState) -> super::Result<bool> {
        let (ledger, secrets) = (store.ledger()?, BTreeSet::from_iter(state.secrets().iter().map(|it| it.name())));
        if secrets.is_empty() {
            return Ok(true);
        }
        let (notes, now) =
            (ledger.notes(&[&state.header.id], NoteParts::WithoutFiles)?, site(state).variables(&ledger.digest_key()?));
        let is_known = |note: &Note| {
            secrets.iter().all(|name| note.variables.get(name).is_none_or(|then| now.get(name) == Some(then)))
        };
        Ok(notes.iter().all(is_known))
    }

    pub fn text(&self, text: &str) -> String {
        self.0.text(text)
    }

    /// Tasks are handed these values as they are, so they can be neither masked nor stored with a secret in them.
    pub fn refuse_secrets(&self, values: &BTreeMap<String, String>) -> Result<(), Refusal> {
        let Some((name, _)) = values.iter().find(|(_, value)| self.text(value) != **value) else { return Ok(()) };
        let message = format!("the value of `{name}` holds one of the run's secrets, and would be stored");
        Err(Refusal::input("secret_given", message, "leave it out; a task takes a secret with `{ env: NAME }`"))
    }

    pub fn result(&self, result: &Vouched) -> Vouched {
        let mut masked = Masked::default();
        let value = self.0.value_noting(result.value.clone(), &mut masked);
        Vouched { value, masked: masked.flaw().or(result.masked.clone()) }
    }
}
