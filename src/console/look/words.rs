//! A line of text in roles. It is the only way onto the screen, and it makes its text safe as it is built.

use std::ops::{Add, AddAssign};

use ratatui::style::Style;
use ratatui::text::Span;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Role;
use super::safe::visible;
use super::theme::Theme;
use crate::console::keys::{Action, Keymap};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Focus {
    Here,
    Elsewhere,
}

impl Focus {
    pub fn on<T: PartialEq>(pane: T, focused: T) -> Self {
        if pane == focused { Self::Here } else { Self::Elsewhere }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum WordsPiece {
    Text(Option<Role>, String),
    /// A task's output, in the colours that it chose.
    Output(Style, String),
    /// Whichever key is bound to the action when the line is drawn.
    Key(Action),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Words(Vec<WordsPiece>);

impl Role {
    pub fn say(self, text: impl AsRef<str>) -> Words {
        Words(vec![WordsPiece::Text(Some(self), visible(text.as_ref()).into_owned())])
    }
}

impl Words {
    pub fn key(action: Action) -> Self {
        Self(vec![WordsPiece::Key(action)])
    }

    /// A key and what it does: `r repair`.
    pub fn hint(action: Action, label: &str) -> Self {
        Self::key(action) + " " + label
    }

    /// The name of a tab. The open one is in brackets, which shows without colour.
    pub fn tab(name: &str, focus: Focus) -> Self {
        match focus {
            Focus::Here => Role::Key.say(format!("[{name}]")),
            Focus::Elsewhere => Role::Muted.say(format!(" {name} ")),
        }
    }

    pub fn output(spans: &[Span<'_>]) -> Self {
        Self(spans.iter().map(|span| WordsPiece::Output(span.style, visible(&span.content).into_owned())).collect())
    }

    /// Empty parts are left out.
    pub fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        parts.reduce(|joined, part| joined + Role::Muted.say(separator) + part).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, WordsPiece::Text(_, text) if text.is_empty()))
    }

    pub(super) fn spans(&self, theme: &Theme, keys: &Keymap) -> Vec<Span<'static>> {
        let span = |piece: &WordsPiece| match piece {
            WordsPiece::Text(role, text) => {
                Span::styled(text.clone(), role.map_or(Style::new(), |role| theme.style(role)))
            }
            WordsPiece::Output(style, text) => Span::styled(text.clone(), *style),
            WordsPiece::Key(action) => Span::styled(keys.label(*action), theme.style(Role::Key)),
        };
        self.0.iter().map(span).collect()
    }
}

impl<T: AsRef<str>> From<T> for Words {
    fn from(text: T) -> Self {
        Self(vec![WordsPiece::Text(None, visible(text.as_ref()).into_owned())])
    }
}

impl<T: Into<Words>> AddAssign<T> for Words {
    fn add_assign(&mut self, more: T) {
        self.0.extend(more.into().0);
    }
}

impl<T: Into<Words>> Add<T> for Words {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self += more;
        self
    }
}

/// Breaks a line into rows of at most `width` cells, after a space where there is one. It drops nothing.
pub fn wrap(spans: &[Span<'_>], width: usize) -> Vec<Vec<Span<'static>>> {
    let cells: Vec<(&str, Style)> =
        spans.iter().flat_map(|span| span.content.graphemes(true).map(|grapheme| (grapheme, span.style))).collect();
    let mut rows = Vec::new();
    let mut rest = cells.as_slice();
    loop {
        let mut used = 0;
        let overflow = rest.iter().position(|(grapheme, _)| {
            used += grapheme.width();
            used > width
        });
        let after_space = |end: usize| rest[..end].iter().rposition(|(grapheme, _)| *grapheme == " ").map(|at| at + 1);
        let end = overflow.map_or(rest.len(), |end| after_space(end).filter(|at| *at > end / 3).unwrap_or(end).max(1));
        let (row, after) = rest.split_at(end);
        let span = |run: &[(&str, Style)]| Span::styled(run.iter().map(|cell| cell.0).collect::<String>(), run[0].1);
        rows.push(row.chunk_by(|left, right| left.1 == right.1).map(span).collect());
        rest = after;
        if rest.is_empty() {
            return rows;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Badge {
    pub glyph: &'static str,
    pub word: &'static str,
    pub role: Role,
}

impl Badge {
    pub const fn new(glyph: &'static str, word: &'static str, role: Role) -> Self {
        Self { glyph, word, role }
    }

    pub fn glyph(self) -> Words {
        self.role.say(self.glyph)
    }

    pub fn word(self) -> Words {
        self.role.say(self.word)
    }

    pub fn full(self) -> Words {
        self.glyph() + " " + self.word()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str, width: usize) -> Vec<String> {
        let row = |spans: Vec<Span<'_>>| spans.iter().map(|span| span.content.as_ref()).collect();
        wrap(&[Span::raw(text)], width).into_iter().map(row).collect()
    }

    #[test]
    fn wrapping_breaks_after_a_space_and_drops_nothing() {
        assert_eq!(rows("one two three", 9), ["one two ", "three"]);
        assert_eq!(rows("abcdefgh", 3), ["abc", "def", "gh"]);
        assert_eq!(rows("", 0), [""]);
    }

    #[test]
    fn wide_characters_take_two_cells() {
        assert_eq!(rows("日本語x", 5), ["日本", "語x"]);
        assert_eq!(rows("日本", 1), ["日", "本"]);
    }
}
