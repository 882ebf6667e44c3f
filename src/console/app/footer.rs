//! The bottom of the screen: the keys that matter here, and a notice when there is one.

use ratatui::layout::{Margin, Rect};

use crate::console::keys::{Action, Offers};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words};
use crate::console::shell::Notice;
use crate::console::widget::{Pager, Sheet};

const GAP: u16 = 3;

/// Shows as many hints as fit, in the order of the offers, and always the one for help.
pub fn draw_hints(canvas: &mut Canvas<'_>, row: Rect, offers: &Offers, is_usable: impl Fn(Action) -> bool) {
    let row = row.inner(Margin::new(1, 0));
    let hint = |action, label| match action {
        Action::Down => Words::key(Action::Up) + Words::hint(Action::Down, label),
        _ => Words::hint(action, label),
    };
    let hinted = offers.iter().filter(|offer| is_usable(offer.action));
    let mut hints: Vec<(Words, ClickTarget)> =
        hinted.filter_map(|offer| Some((hint(offer.action, offer.hint?), ClickTarget::Do(offer.action)))).collect();
    let width =
        |hints: &[(Words, ClickTarget)], gap: u16| hints.iter().map(|hint| canvas.width(&hint.0) + gap).sum::<u16>();
    while width(&hints, GAP - 1) > row.width + GAP - 1 {
        let Some(last) = hints.iter().rposition(|hint| hint.1 != ClickTarget::Do(Action::Help)) else { break };
        hints.remove(last);
    }
    let gap = if width(&hints, GAP) <= row.width + GAP { GAP } else { GAP - 1 };
    canvas.put_targets(row, gap, hints);
}

/// A short notice goes on the row above the hints, and a long one in a box over the foot of the screen.
pub fn draw_notice(canvas: &mut Canvas<'_>, body: Rect, notice: &Notice) {
    let (glyph, role, text) = match notice {
        Notice::Done(text) => ("✓ ", Role::Succeeded, text),
        Notice::Refused(text) => ("▲ ", Role::Warning, text),
        Notice::Failed(text) => ("✗ ", Role::Failed, text),
    };
    let line = role.say(format!(" {glyph}{text} "));
    let last_row = Rect { y: body.bottom() - 1, height: 1, ..body }.inner(Margin::new(1, 0));
    if !text.contains('\n') && canvas.width(&line) <= last_row.width {
        canvas.clear(Rect { width: canvas.width(&line), ..last_row });
        canvas.put(last_row, &line);
        return;
    }
    let rows: usize = text.lines().map(|line| 1 + line.len() / usize::from(body.width - 12)).sum();
    let height = (rows + 2).min(body.height.into()) as u16;
    let area = Rect { y: body.bottom() - height, height, ..body };
    let mut sheet = Sheet::default();
    sheet.text(role, text);
    canvas.clear(area);
    let inside = canvas.panel(area, role.say(glyph.trim_end()), Focus::Here);
    Pager::default().draw(canvas, inside.inner(Margin::new(1, 0)), sheet);
}
