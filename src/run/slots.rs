//! What becomes of the slots of a schedule that have come due.

use std::collections::{BTreeSet, VecDeque};

use crate::run::facts::Time;
use crate::workflow::calendar::Timetable;
use crate::workflow::schema::{CatchUp, Overlap, Schedule, choice};

const GRACE_SECONDS: u32 = 300;
/// The most slots that one look takes up. Any before those are missed, whatever `catchUp` says.
const MOST_SLOTS: usize = 1000;

choice! {
    pub enum SlotState in "snake_case" {
        /// It runs once those before it have finished.
        Queued,
        Started,
        /// The run of an earlier slot was unfinished.
        Skipped,
        /// It was too late.
        Missed,
        /// Its run could not be started.
        Refused,
    }
}

/// One slot, or several in a row that did not run for one reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slots {
    pub first: Time,
    pub last: Time,
    pub count: u64,
    pub state: SlotState,
}

impl Slots {
    pub fn one(slot: Time, state: SlotState) -> Self {
        Self { first: slot, last: slot, count: 1, state }
    }
}

/// Decides about the slots after `through` and up to `now`. `is_busy` says that an earlier slot is queued or unfinished.
/// Those that have been `started` already, by hand or while the clock was ahead, are left out.
pub fn come_due(
    schedule: &Schedule,
    timetable: &Timetable,
    through: Time,
    now: Time,
    is_busy: bool,
    started: &BTreeSet<Time>,
) -> Vec<Slots> {
    let (mut decided, mut due) = (Vec::new(), VecDeque::new());
    let mut decide = |slot, state| {
        if !started.contains(&slot) {
            add(&mut decided, slot, state)
        }
    };
    for slot in timetable.after(through.into()).map(Time::from).take_while(|slot| *slot <= now) {
        due.push_back(slot);
        due.drain(..due.len().saturating_sub(MOST_SLOTS)).for_each(|slot| decide(slot, SlotState::Missed));
    }
    let grace = u64::from(schedule.grace_seconds.unwrap_or(GRACE_SECONDS));
    let late = due.partition_point(|slot| now.millis_since(*slot) / 1000 > grace);
    let missed = match schedule.catch_up {
        CatchUp::None => late,
        CatchUp::Latest => late.saturating_sub(1),
        CatchUp::All => 0,
    };
    for (index, slot) in due.into_iter().enumerate() {
        // Slots that are being caught up take turns, and the first that is on time comes after them.
        let overlaps = is_busy || index > late;
        let state = match schedule.overlap {
            _ if index < missed => SlotState::Missed,
            Overlap::Skip if overlaps => SlotState::Skipped,
            _ => SlotState::Queued,
        };
        decide(slot, state);
    }
    decided
}

fn add(decided: &mut Vec<Slots>, slot: Time, state: SlotState) {
    match decided.last_mut().filter(|slots| slots.state == state && state != SlotState::Queued) {
        Some(slots) => (slots.last, slots.count) = (slot, slots.count + 1),
        None => decided.push(Slots::one(slot, state)),
    }
}
