//! The top of the run screen: which run it is, how it stands, and what it needs.

use ratatui::layout::{Margin, Rect};

use crate::console::describe::badges;
use crate::console::keys::Action;
use crate::console::look::{Canvas, Role, Words};
use crate::run::{Attention, RunState, RunStatus};
use crate::view::{RunView, duration, spending};

/// `release › repair 9d1x8m of 7f3k2q      ● running 12s    2 reused  3 fresh`
pub fn draw(canvas: &mut Canvas<'_>, row: Rect, view @ RunView { state: run, status }: RunView<'_>) {
    let (header, counts) = (&run.header, &run.counts);
    let row = row.inner(Margin::new(1, 0));
    let (title, source) = view.title();
    let name = Role::Strong.say(&run.plan.name) + Role::Muted.say(" › ") + title + Role::Muted.say(source);

    let mut badge = badges::of_run(status);
    if run.stop.is_some() && status == RunStatus::Running {
        badge.word = "stopping";
    }
    let status = badge.full() + " " + duration(view.millis());
    let count = |number: u32, word: &str, role: Role| {
        if number > 0 { role.say(format!("{number} {word}")) } else { Words::default() }
    };
    let superseded = run.revisions.iter().map(|(_, revision)| revision.superseded.len() as u32).sum();
    let unrecovered = run.failed.len() as u32;
    let mut parts = vec![status, count(unrecovered, "failed", Role::Failed)];
    if header.kind.mends() {
        parts.push(count(counts.reused, "reused", Role::Reused));
        parts.push(count(counts.fresh, "fresh", Role::Fresh));
    } else {
        parts.push(format!("{}/{} done", counts.succeeded, counts.total).into());
    }
    parts.push(count(counts.failed.saturating_sub(unrecovered), "recovered", Role::Muted));
    parts.push(count(superseded, "superseded", Role::Muted));
    if run.spent.usage.total_tokens() > 0 {
        parts.push(Role::Muted.say(spending(&run.spent.usage)));
    }
    // The last parts matter least, and give way to the name.
    let room = row.width.saturating_sub(canvas.width(&name).min(row.width / 2) + 2);
    while parts.len() > 1 && canvas.width(&Words::join(parts.clone(), "  ")) > room {
        parts.pop();
    }
    let rest = canvas.put_right(row, &Words::join(parts, "  "));
    canvas.put(rest, &name);
}

/// What the run needs or why it ended, when that is about no task and so in no task's details.
pub fn banner(run: &RunState, attention: Option<&Attention>) -> Option<Words> {
    match attention {
        Some(Attention { task: None, need, text, .. }) => {
            let (action, hint) = badges::remedy(*need, run.status);
            Some(badges::of_need(*need).glyph() + " " + text.as_str() + "  " + Words::hint(action, hint))
        }
        _ => run.error.as_ref().filter(|_| run.failed.is_empty()).map(|error| Role::Failed.say(error)),
    }
}

/// Which revision of the plan the graph shows, and why it was made.
pub fn revision(run: &RunState, number: usize) -> Words {
    let made = number.checked_sub(1).and_then(|index| run.revisions.get(index));
    let reason = made.map_or("the plan as it began", |(_, revision)| revision.patch.reason.trim());
    let place = Role::Warning.say(format!(" revision {number} of {} ", run.revisions.len()));
    Words::key(Action::OlderRevision) + place + Words::key(Action::NewerRevision) + "  " + reason
}
