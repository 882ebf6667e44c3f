//! The rows that stand for a run and for a schedule. Each gives back the cells of its name.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use crate::console::describe::{badges, progress};
use crate::console::look::{Canvas, Role, Words, format};
use crate::ledger::Summary;
use crate::ops::{Underway, Upcoming};
use crate::run::{RunKind, Time};
use crate::view::{duration, in_a_line, short_time, telling_inputs};

/// The two cells before a row: whether it is selected, and whether it is marked.
pub fn draw_gutter(canvas: &mut Canvas<'_>, row: Rect, is_selected: bool, is_marked: bool) -> Rect {
    let (selected, marked) = (if is_selected { "▸" } else { " " }, if is_marked { "▌" } else { "" });
    canvas.put(row, &(Role::Focus.say(selected) + Role::Warning.say(marked)));
    Rect { x: row.x + 2, width: row.width.saturating_sub(3), ..row }
}

/// `name` is what the row calls the run, and `others` are the runs that its inputs tell it from.
pub fn draw_run(
    canvas: &mut Canvas<'_>,
    row: Rect,
    run: &Summary,
    (name, width): (Words, u16),
    others: &[Summary],
) -> Rect {
    /// Enough to tell which inputs vary.
    const COMPARED: usize = 100;
    let (badge, counts) = (badges::of_run(run.status), &run.counts);
    let about = match run.kind.mends() {
        true => {
            Role::Reused.say(format!("{} reused", counts.reused))
                + ", "
                + Role::Fresh.say(format!("{} fresh", counts.fresh))
        }
        false => telling_inputs(run, others.iter().take(COMPARED)).into(),
    };
    let trouble = run.attention.as_ref().map(|it| badge.role.say(in_a_line(it, 0))).unwrap_or_default();
    let (started, took) = (short_time(run.created_at), duration(run.millis_at(Time(canvas.now))));
    // Columns give way as the row narrows: the id, the count, the state's word and then the duration.
    let room = row.width.saturating_sub(width);
    let from = |least: u16, width: u16| Length(if room >= least { width } else { 0 });
    let columns = [
        (Length(1), badge.glyph()),
        (Length(width), name),
        (from(56, 11), badge.word()),
        (Fill(1), Words::join([about, trouble], "  ")),
        (from(84, 9), Role::Muted.say(format!("{:>9}", format!("{}/{}", counts.succeeded, counts.total)))),
        (from(44, 7), Role::Muted.say(format!("{took:>7}"))),
        (Length(12), Role::Muted.say(started)),
        (from(94, 8), Role::Muted.say(run.id.as_str())),
    ];
    canvas.put_columns(row, columns)[1]
}

/// The workflow's name, with the kind of a run that follows from another.
pub fn name_of(run: &Summary) -> Words {
    Words::from(&run.name)
        + if run.kind == RunKind::Run { Words::default() } else { Role::Muted.say(format!(" {}", run.kind)) }
}

pub fn draw_underway(canvas: &mut Canvas<'_>, row: Rect, underway: &Underway, names: u16, others: &[Underway]) -> Rect {
    const BAR: u16 = 8;
    let (run, outlook) = (&underway.run, progress::outlook(underway, Time(canvas.now)));
    let done = format!("{}/{}", run.counts.settled(), run.counts.total);
    let columns = [
        (Length(1), if run.awaits.is_some() { badges::WAITING } else { badges::RUNNING }.glyph()),
        (Length(names), Role::Strong.say(&run.name)),
        (Length(BAR), progress::bar(&run.counts, BAR)),
        (Length(done.len() as u16), done.into()),
        (Fill(1), Role::Muted.say(telling_inputs(run, others.iter().map(|it| &it.run)))),
        (Length(canvas.width(&outlook).min(row.width / 2)), outlook),
    ];
    canvas.put_columns(row, columns)[1]
}

pub fn draw_upcoming(canvas: &mut Canvas<'_>, row: Rect, upcoming: &Upcoming, names: u16) -> Rect {
    let now = Time(canvas.now);
    let (glyph, remark) = match (upcoming.is_overdue(now), upcoming.unrun_slot(now).and(upcoming.latest.as_ref())) {
        (true, _) => (Role::Warning.say("▲"), Role::Warning.say("no scheduler")),
        (_, Some(latest)) => (Role::Warning.say("▲"), Role::Warning.say(format!("last {}", latest.slots.state))),
        _ => (badges::PENDING.glyph(), Words::default()),
    };
    let usual = upcoming.record.usual_millis().map(progress::roughly).unwrap_or_default();
    let columns = [
        (Length(1), glyph),
        (Length(names), Role::Strong.say(&upcoming.name)),
        (Length(8), format::slot(upcoming.slot.0, canvas.now).into()),
        (Length(7), progress::outcomes(&upcoming.record)),
        (Fill(1), remark),
        (Length(5), Role::Muted.say(format!("{usual:>5}"))),
    ];
    canvas.put_columns(row, columns)[1]
}
