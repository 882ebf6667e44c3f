//! Fits a finished frame to a terminal without colour or without Unicode, so that no view has to know of either.

use ratatui::buffer::Buffer;
use ratatui::style::Color;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    On,
    Off,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Glyphs {
    #[default]
    Unicode,
    Ascii,
}

pub fn fit_to_terminal(frame: &mut Buffer, colour: Colour, glyphs: Glyphs) {
    for cell in &mut frame.content {
        if colour == Colour::Off {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
        if glyphs == Glyphs::Ascii
            && let Some(plain) = cell.symbol().chars().next().and_then(ascii)
        {
            cell.set_char(plain);
        }
    }
}

fn ascii(glyph: char) -> Option<char> {
    Some(match glyph {
        '─' | '╴' | '╶' | '−' | '⊘' => '-',
        '━' | '╸' | '╺' => '=',
        '│' | '╵' | '╷' => '|',
        '┃' | '╹' | '╻' | '█' => '#',
        '─'..='╿' | '✓' => '+',
        '✗' | '×' => 'x',
        '●' => '*',
        '○' => 'o',
        '◆' | '▲' => '!',
        '■' => '/',
        '◌' | '░' | '·' => '.',
        '▸' | '›' | '→' => '>',
        '←' => '<',
        '▾' | '↓' => 'v',
        '↑' => '^',
        '…' => '~',
        _ => return None,
    })
}
