//! Text from tasks, models and files is data. Nothing but its colour may reach the terminal as a control.

use std::borrow::Cow;
use std::fmt::Write;

use ansi_to_tui::IntoText;
use ratatui::style::Modifier;
use ratatui::text::Span;

const TAB: &str = "    ";

/// Characters that move the cursor, reorder the line, or take no room and so can hide a difference.
fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// One line of text, with each hidden character spelled out, as `<U+202E>`.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => shown.push_str(TAB),
            hidden if is_hidden(hidden) => _ = write!(shown, "<U+{:04X}>", u32::from(hidden)),
            plain => shown.push(plain),
        }
    }
    Cow::Owned(shown)
}

/// One line of a program's output: its colours kept, every other control dropped, and a line that was redrawn with
/// carriage returns in its last state.
pub fn coloured(line: &[u8]) -> Vec<Span<'static>> {
    let text = String::from_utf8_lossy(line).as_bytes().into_text().unwrap_or_default();
    let last_drawn = text.lines.into_iter().rfind(|line| !line.spans.is_empty()).unwrap_or_default();
    let clean = |span: Span<'_>| {
        let mut style = span.style;
        style.add_modifier -= Modifier::HIDDEN | Modifier::SLOW_BLINK | Modifier::RAPID_BLINK;
        Span::styled(span.content.replace('\t', TAB).replace(is_hidden, ""), style)
    };
    last_drawn.spans.into_iter().map(clean).collect()
}

#[cfg(test)]
mod tests {
    use ratatui::style::Stylize;

    use super::*;

    fn text_of(line: &[u8]) -> String {
        coloured(line).iter().map(|span| span.content.as_ref()).collect()
    }

    #[test]
    fn a_command_under_review_hides_nothing() {
        assert_eq!(visible("rm \u{202e}txt\x1b[2K\r\u{200b}"), "rm <U+202E>txt<U+001B>[2K<U+000D><U+200B>");
    }

    #[test]
    fn only_colour_gets_through_from_a_log() {
        assert_eq!(coloured(b"\x1b[31;8mred\x1b[0m plain"), ["red".red(), Span::raw(" plain")]);
        assert_eq!(text_of(b"a\x1b[2J\x1b[Hb\x1b]52;c;aGk=\x07c\0d\xffe\xc2\x9bf"), "abcd\u{fffd}ef");
    }

    #[test]
    fn a_progress_bar_shows_its_last_state() {
        assert_eq!(text_of(b"10%\r50%\r100%\r"), "100%");
    }
}
