//! An event that a hook has failed to take.

use super::description::{Description, Role, count, duration};
use crate::ops::{Undelivered, now};

pub fn describe_failed_hook(Undelivered { alert, tries, due, error }: &Undelivered) -> Description {
    let (mut it, name) = (Description::default(), alert.hook());
    it.heading(format!("{}  the `{name}` hook of {} failed", alert.id, alert.plan.name));
    it.detail("Hook", Role::Command, alert.plan.hooks.get(&name).map(|hook| hook.command.in_brief()));
    it.detail("Error", Role::Failed, error.as_ref());
    it.fact("Event", Role::Text, format!("{}: {}", alert.occasion, alert.message));
    let next = match due.map(|due| due.millis_since(now())) {
        Some(0) => "the scheduler or the next run tries again".to_owned(),
        Some(wait) => format!("the scheduler or a run tries again in {} or later", duration(wait)),
        None => "it is not tried again unasked".to_owned(),
    };
    it.fact("Tried", Role::Text, count(*tries as usize, "time")).then(Role::Muted, format!("; {next}"));
    it
}
