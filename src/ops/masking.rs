//! Takes a run's secrets out of what an operator hands in, before that is recorded.

use crate::effects::{Masked, Redactor};
use crate::engine::site;
use crate::run::{RunState, Vouched};

pub struct Masking(pub Redactor);

impl Masking {
    pub fn of(state: &RunState) -> Self {
        Self(site(state).redactor())
    }

    pub fn text(&self, text: &str) -> String {
        self.0.text(text)
    }

    pub fn result(&self, result: &Vouched) -> Vouched {
        let mut masked = Masked::default();
        let value = self.0.value_noting(result.value.clone(), &mut masked);
        Vouched { value, masked: masked.flaw().or(result.masked.clone()) }
    }
}
