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

/// `name` is what the row calls the run, which may leave its kind for the row to say.
/// `others` are the runs that its inputs tell it from.
pub fn draw_run(
    canvas: &mut Canvas<'_>,
    row: Rect,
    run: &Summary,
    (name, width): (Words, u16),
    says_kind: bool,
    others: &[Summary],
) -> Rect {
    /// Enough to tell which inputs vary.
    const COMPARED: usize = 100;
    /// With less room than this, the cause is left to the preview.
    const LEGIBLE: u16 = 12;
    let (badge, counts) = (badges::of_run(run.status), &run.counts);
    let kind =
        Some(run.kind).filter(|kind| *kind != RunKind::Run && says_kind).map(|kind| Role::Muted.say(kind.to_string()));
    let inputs = Words::join([kind.unwrap_or_default(), telling_inputs(run, others.iter().take(COMPARED)).into()], " ");
    let about = match run.kind.mends() {
        true => {
            let (reused, fresh) = (format!("{} reused", counts.reused), format!("{} fresh", counts.fresh));
            Words::join([inputs, Role::Reused.say(reused) + ", " + Role::Fresh.say(fresh)], "  ")
        }
        false => inputs,
    };
    let took = duration(run.millis_at(Time(canvas.now)));
    // Columns give way as the row narrows: the id, the count, the state's word, the duration and then half of the time.
    let room = row.width.saturating_sub(width);
    let from = |least: u16, width: u16| if room >= least { width } else { 0 };
    let started =
        if room >= 44 { short_time(run.created_at) } else { format::day_or_time(run.created_at.0, canvas.now) };
    let [word, count, time, id] = [from(64, 11), from(90, 9), from(52, 6), from(100, 8)];
    let date = from(44, 12).max(6);
    let left = room.saturating_sub(word + count + time + date + id + 8 + canvas.width(&about));
    let trouble = run.attention.as_ref().filter(|_| left >= LEGIBLE).map(|it| badge.role.say(in_a_line(it, 0)));
    let about = Words::join([about, trouble.unwrap_or_default()], "  ");
    let cells = [
        (1, badge.glyph()),
        (width, name),
        (word, badge.word()),
        (0, about),
        (count, Role::Muted.say(format!("{:>9}", format!("{}/{}", counts.succeeded, counts.total)))),
        (time, Role::Muted.say(format!("{took:>6}"))),
        (date, Role::Muted.say(format!("{started:>6}"))),
        (id, Role::Muted.say(run.id.as_str())),
    ];
    let mut columns = cells.map(|(width, words)| (Length(width), words));
    columns[3].0 = Fill(1);
    canvas.put_columns(row, columns)[1]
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
    let usual = upcoming.record.usual_millis().filter(|_| remark.is_empty());
    let usual = usual.map(|millis| format!("takes {}", progress::roughly(millis))).unwrap_or_default();
    let columns = [
        (Length(1), glyph),
        (Length(names), Role::Strong.say(&upcoming.name)),
        (Length(8), format::slot(upcoming.slot.0, canvas.now).into()),
        (Length(7), progress::outcomes(&upcoming.record)),
        (Fill(1), remark),
        (Length(usual.len() as u16), Role::Muted.say(usual)),
    ];
    canvas.put_columns(row, columns)[1]
}
