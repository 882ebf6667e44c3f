//! What the probes have said of many effects in doubt, in three piles.

use indexmap::IndexMap;

use super::description::{Description, Role, figure};
use super::tally::Tally;
use crate::ops::{Inquiry, Pile};

/// Any further reasons for an unknown answer are left to the walk through them.
const MOST_REASONS: usize = 3;

/// With its name, its role and what follows from it.
pub const PILES: [(Pile, &str, Role, &str); 3] = [
    (Pile::Applied, "applied", Role::Succeeded, "They happened, and never run again."),
    (Pile::NotApplied, "not applied", Role::Warning, "They did not happen, and may run again, with the same keys."),
    (Pile::Unknown, "unknown", Role::Waiting, "They stay in doubt until a person gives each a verdict."),
];

impl Description {
    pub fn piles(&mut self, inquiries: &[Inquiry]) {
        for (pile, name, role, meaning) in PILES {
            let (mut tally, mut reasons, mut size) = (Tally::default(), IndexMap::new(), 0);
            for inquiry in inquiries {
                let tasks = &inquiry.state.plan.tasks;
                for (sounding, task) in inquiry.pile(pile).filter_map(|it| Some((it, &tasks[inquiry.task_of(it)?]))) {
                    size += 1;
                    tally.add_task(tasks, task);
                    let said = sounding.detail.rsplit('`').next().unwrap_or_default();
                    reasons.entry(said).or_insert_with(|| format!("{}: {}", task.name(), sounding.detail));
                }
            }
            self.heading("");
            self.line(if size > 0 { role } else { Role::Muted }, format!("{:>5} {name:<12} ", figure(size)));
            if size > 0 {
                self.then(Role::Strong, tally.in_full()).line(Role::Text, format!("      {meaning}"));
            }
            for reason in reasons.into_values().filter(|_| pile == Pile::Unknown).take(MOST_REASONS) {
                self.line(Role::Muted, format!("      {reason}"));
            }
        }
    }
}
