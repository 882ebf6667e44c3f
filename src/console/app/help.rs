//! The keys that matter on a screen: in its footer, in help and in the manual. All are written from the command table.

use ratatui::layout::Constraint::Length;
use ratatui::layout::{Margin, Rect};
use unicode_width::UnicodeWidthStr;

use crate::console::describe::badges;
use crate::console::keys::{Action, Group, Key, Keymap, Offers};
use crate::console::look::{Canvas, ClickTarget, Focus, Role, Words, visible};
use crate::console::shell::Notice;
use crate::console::widget::{Pager, Sheet};

pub fn draw(canvas: &mut Canvas<'_>, area: Rect, pager: &mut Pager, offers: &Offers) {
    let area = area.centered(Length(area.width.min(80)), Length(area.height));
    canvas.clear(area);
    let inside = canvas.panel(area, "Keys on this screen", Focus::Here);
    let sheet = sheet(canvas.keys, offers);
    pager.draw(canvas, inside.inner(Margin::new(1, 0)), &sheet);
    canvas.footnote(area, pager.position());
}

fn sheet(keymap: &Keymap, offers: &Offers) -> Sheet {
    let column = |text: &str| text.to_owned() + &" ".repeat(14_usize.saturating_sub(text.width()).max(1));
    let mut sheet = Sheet::default();
    for group in Group::ALL {
        let is_offered = |action: &Action| offers.iter().any(|offer| offer.action == *action);
        let actions: Vec<Action> = actions_of(group).filter(is_offered).collect();
        if !actions.is_empty() {
            sheet.heading(group.to_string());
        }
        for action in actions {
            let keys = column(&keymap.keys(action).iter().map(Key::to_string).collect::<Vec<_>>().join(" "));
            let entry = action.entry();
            match offers.check(action) {
                Ok(()) => sheet.item(Role::Key.say(keys), entry.description),
                Err(reason) => sheet.item(Role::Muted.say(keys), Role::Muted.say(format!("{}: {reason}", entry.name))),
            }
        }
    }
    sheet.heading("States");
    for (badge, meaning) in badges::LEGEND {
        sheet.item(badge.full() + " ".repeat(17_usize.saturating_sub(badge.word.width())), Words::from(*meaning));
    }
    sheet
}

fn actions_of(group: Group) -> impl Iterator<Item = Action> {
    Action::ALL.iter().copied().filter(move |action| action.entry().group == group)
}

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

pub fn is_boxed(notice: &Notice, body: Rect) -> bool {
    let (Notice::Done(text) | Notice::Refused(text) | Notice::Failed(text)) = notice;
    text.contains('\n') || visible(text).width() + 6 > body.width.into()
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
    if !is_boxed(notice, body) {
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
    Pager::default().draw(canvas, inside.inner(Margin::new(1, 0)), &sheet);
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    fn reference() -> String {
        let mut text = String::new();
        for group in Group::ALL {
            write!(text, "\n### {}\n\n| Keys | Name | What it does |\n|---|---|---|\n", group).unwrap();
            for entry in actions_of(group).map(Action::entry) {
                writeln!(text, "| `{}` | {} | {} |", entry.keys.replace(' ', "` `"), entry.name, entry.description)
                    .unwrap();
            }
        }
        text
    }

    /// `OMATUI_BLESS=1 cargo test --lib the_manual` writes it anew.
    #[test]
    fn the_manual_lists_the_keys_of_the_command_table() {
        const MARK: &str = "<!-- The rest of this page is generated from src/console/keys/table.rs. -->\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/console.md");
        let page = std::fs::read_to_string(path).unwrap();
        let (written, generated) = page.split_once(MARK).unwrap();
        if std::env::var_os("OMATUI_BLESS").is_some() {
            return std::fs::write(path, [written, MARK, &reference()].concat()).unwrap();
        }
        assert_eq!(generated, reference(), "run this test with OMATUI_BLESS=1");
    }
}
