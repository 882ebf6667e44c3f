//! The state of each task as the graph shows it, and the counts that stand for a fold.

use super::fold::Unit;
use crate::console::look::{Badge, Role, Words};

/// When a task ran, in milliseconds since the Unix epoch. One that still runs has no end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub start: i64,
    pub end: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeMark {
    pub badge: Badge,
    /// It stays in view when its fold is closed, and the key for the next problem stops at it.
    pub stands_out: bool,
    pub period: Option<Period>,
    /// The revision of the plan that recovered this task's failure.
    pub recovered_by: Option<u32>,
    /// Said in place of the badge's word: why it was skipped.
    pub reason: Option<Box<str>>,
    /// Its error, what it waits for, or how far its agent is.
    pub detail: Option<Box<str>>,
}

impl From<Badge> for NodeMark {
    fn from(badge: Badge) -> Self {
        Self { badge, stands_out: false, period: None, recovered_by: None, reason: None, detail: None }
    }
}

impl Period {
    pub fn millis(self, now: i64) -> u64 {
        (self.end.unwrap_or(now) - self.start).max(0).unsigned_abs()
    }
}

impl NodeMark {
    pub(super) fn word(&self) -> Words {
        match (self.recovered_by, &self.reason) {
            (Some(revision), _) => self.badge.word() + Role::Muted.say(format!("→r{revision}")),
            (_, Some(reason)) => self.badge.role.say(reason),
            _ => self.badge.word(),
        }
    }

    /// A superseded task's name is struck through with it.
    pub(super) fn name(&self, name: &str) -> Words {
        if self.badge.role == Role::Superseded { Role::Superseded.say(name) } else { name.into() }
    }
}

/// How many members of a fold are in each state, the most pressing first.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    counts: Vec<(Badge, usize)>,
    pub period: Option<Period>,
}

impl Tally {
    pub fn new(unit: &Unit, marks: &[NodeMark]) -> Self {
        let mut tally = Self::default();
        for mark in unit.members.iter().map(|member| &marks[*member]) {
            match tally.counts.iter_mut().find(|count| count.0 == mark.badge) {
                Some(count) => count.1 += 1,
                None => tally.counts.push((mark.badge, 1)),
            }
            tally.period = tally
                .period
                .into_iter()
                .chain(mark.period)
                .reduce(|a, b| Period { start: a.start.min(b.start), end: a.end.zip(b.end).map(|(a, b)| a.max(b)) });
        }
        let pressing = [Role::Failed, Role::Waiting, Role::Running, Role::Fresh, Role::Pending];
        tally
            .counts
            .sort_by_key(|(badge, _)| pressing.iter().position(|role| *role == badge.role).unwrap_or(usize::MAX));
        tally
    }

    pub fn counts(&self) -> &[(Badge, usize)] {
        &self.counts
    }

    /// `3 failed, 1997 done`
    pub fn in_words(&self) -> Words {
        Words::join(self.counts.iter().map(|(badge, count)| badge.role.say(format!("{count} {}", badge.word))), ", ")
    }

    /// `3✗ 1997✓`
    pub fn words(&self) -> Words {
        Words::join(self.counts.iter().map(|(badge, count)| badge.role.say(format!("{count}{}", badge.glyph))), " ")
    }
}
