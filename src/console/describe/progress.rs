//! How far a run is, and how a workflow has fared.

use super::badges;
use crate::console::look::{Role, Words};
use crate::ops::{Awaited, BATCH_LOCK, Summary, TrackRecord, Underway};
use crate::run::{Counts, Time};
use crate::view::{duration, figure, short_time, standings};

const RECENT_OUTCOMES: usize = 7;

/// Whatever state any task is in has at least one cell, so that one failure among thousands shows.
pub fn bar(counts: &Counts, width: u16) -> Words {
    let (mut cells, mut tasks, mut bar) = (usize::from(width), counts.total as usize, Words::default());
    let parts = standings(counts);
    for ((role, count, _), later) in parts.clone().zip((0..parts.count()).rev()) {
        let share = (count * cells).div_ceil(tasks.max(1)).min(cells.saturating_sub(later)).max(cells.min(1));
        let is_idle = matches!(role, Role::Muted | Role::Pending);
        bar += if is_idle { Role::Border.say("─".repeat(share)) } else { role.say("━".repeat(share)) };
        (cells, tasks) = (cells - share, tasks.saturating_sub(count));
    }
    bar
}

/// `3,911 done · 857 not begun`
pub fn counts(counts: &Counts) -> Words {
    Words::join(standings(counts).map(|(role, count, word)| role.say(format!("{} {word}", figure(count)))), " · ")
}

/// `✓✓✓✓✗✓✓`, the latest last.
pub fn outcomes(record: &TrackRecord) -> Words {
    let mark = |run: &Summary| badges::in_record(run.status, record.repaired.contains(&run.id)).glyph();
    Words::join(record.runs.iter().take(RECENT_OUTCOMES).rev().map(mark), "")
}

/// `~11m`
pub fn roughly(millis: u64) -> String {
    match millis.div_ceil(1000) {
        seconds @ ..90 => format!("~{}s", seconds.max(1)),
        seconds @ ..5400 => format!("~{}m", (seconds + 30) / 60),
        seconds => format!("~{}h", (seconds + 1800) / 3600),
    }
}

/// What a running run waits for, or else how long it is likely to take yet.
pub fn outlook(underway: &Underway, now: Time) -> Words {
    match (&underway.run.awaits, underway.millis_left(now)) {
        (Some(Awaited::Lock(name)), _) if name.starts_with(BATCH_LOCK) => Role::Waiting.say("waits its turn"),
        (Some(Awaited::Lock(name)), _) => Role::Waiting.say(format!("for lock {name}")),
        (Some(Awaited::Signal(name)), _) => Role::Waiting.say(format!("for signal {name}")),
        (Some(Awaited::Time(until)), _) if until.millis_since(now) < 86_400_000 => {
            Role::Waiting.say(format!("waits {}", roughly(until.millis_since(now))))
        }
        (Some(Awaited::Time(until)), _) => Role::Waiting.say(format!("until {}", short_time(*until))),
        (None, Some(left)) => Role::Muted.say(format!("{} left", roughly(left))),
        (None, None) if underway.is_late(now) => Role::Warning.say("longer than usual"),
        (None, None) => Role::Muted.say(format!("for {}", duration(underway.run.millis_at(now)))),
    }
}
