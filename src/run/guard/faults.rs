//! Breaks one rule of the guard on this thread, so that the simulation can show that it would notice.

use std::cell::Cell;

use super::{Asker, Obstacle, Permit, Precedent, Question, RepeatRisk, Tie};

/// One answer of the guard. An unfinished run has no tie.
pub struct Weighed<'a> {
    pub tie: Option<Tie>,
    pub asker: Asker,
    pub risk: Option<RepeatRisk>,
    pub permit: &'a Permit,
}

/// Picks the answers that are to be wrong.
pub type BrokenRule = fn(Weighed<'_>) -> bool;

thread_local!(static FAULT: Cell<Option<BrokenRule>> = const { Cell::new(None) });

pub fn set(fault: BrokenRule) {
    FAULT.set(Some(fault));
}

/// Whether the ledger must also hand over a precedent that a sound guard would pass.
pub fn is_set() -> bool {
    FAULT.get().is_some()
}

pub(super) fn spoil(question: Question<'_>, precedent: Option<Precedent>, permit: Permit) -> Permit {
    let risk = precedent.as_ref().and_then(|it| it.past.risk(question.proposed.declared_for(&it.past).0));
    let weighed = Weighed { tie: precedent.as_ref().map(|it| it.tie), asker: question.asker, risk, permit: &permit };
    match (FAULT.get().is_some_and(|fault| fault(weighed)), precedent, &permit) {
        (false, ..) => permit,
        (true, Some(precedent), Permit::Run(_)) => Permit::Blocked(Obstacle::Effect {
            precedent: precedent.into(),
            risk: RepeatRisk::Duplicate,
            is_once: true,
        }),
        (true, ..) => Permit::Run(None),
    }
}
